#include "probe/resolve/globals.h"

#include "probe/base/naming.h"
#include "probe/base/procs.h"
#include "probe/resolve/arguments.h"
#include "tracefs/kallsyms.h"

struct search_job {
	const struct query *query;
	const struct spec *spec;
	struct global *found;
};

void globals_free(struct global *global)
{
	g_clear_pointer(&global->field, field_free);
	definition_free(global->place.def);
	g_free(global->given_name);
	g_free(global);
}

GPtrArray *globals_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)globals_free);
}

static struct global *new_global(struct target *target, int pid)
{
	struct binary *binary = target->binary;
	bool is_user = binary->kind == BINARY_USER;
	const struct symbol *text =
		binary->kind == BINARY_KERNEL
			? symtab_named(binary_symtab(binary), kallsyms_text_name(), NULL)
			: NULL;
	struct global global = { target,
				 is_user ? pid : 0,
				 { binary, .role = SITE_OFFSET, .is_outside_code = true },
				 .place.def =
					 definition_new(is_user ? EVENT_UPROBE : EVENT_KPROBE) };

	global.place.def->module = g_strdup(target->record.module);
	if (text) {
		global.place.def->symbol = g_strdup(text->name);
		global.site.address = global.site.pc = text->address;
	}
	return g_memdup2(&global, sizeof(global));
}

static bool attempt(struct target *target, void *data, GError **error)
{
	struct search_job *job = data;
	const struct argument *argument = job->spec->arguments->pdata[0];
	struct global *global = new_global(target, job->query->pid);
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) none = naming_set();
	struct typing_place place = { &global->site, .warnings = warnings, .has_decoder = true,
				      .is_pretty = job->query->is_pretty };
	g_autoptr(GPtrArray) fields = arguments_at(job->spec, &place, error);

	global->field = fields ? g_ptr_array_steal_index(fields, 0) : NULL;
	global->given_name = g_strdup(argument->name);
	if (global->field && !global->field->problem) {
		report_warnings(warnings);
		job->found = global;
		return true;
	}
	if (global->field)
		g_set_error_literal(error, FAILURE,
				    typing_names_variable(&global->site, argument->expression, none)
					    ? FAILURE_REFUSED
					    : FAILURE_NOT_FOUND,
				    global->field->problem);
	globals_free(global);
	return false;
}

static bool resolve_one(struct targets *targets, const struct request *request,
			const struct spec *spec, GPtrArray *globals, GError **error)
{
	const struct argument *argument = spec->arguments->pdata[0];
	g_autofree char *name = argument_default_name(argument->expression);
	struct search_job job = { targets->query, spec, NULL };

	if (!target_try(targets, request, name, attempt, &job, error))
		return false;
	g_ptr_array_add(globals, job.found);
	return true;
}

bool globals_resolve(struct targets *targets, const struct request *request, GPtrArray *globals,
		     GError **error)
{
	const struct query *all = targets->query;
	g_autofree char *text = g_strstrip(g_strdup(request->text));
	g_autoptr(spec) spec = spec_parse_arguments("", error);
	struct argument *argument = argument_parse_alone(text, error);
	bool is_resolved = true;

	if (!argument)
		return false;
	g_ptr_array_add(spec->arguments, argument);
	if (argument->kind != ARGUMENT_VALUE)
		return fail_as(FAILURE_USAGE, error, "%s is of a function, so it takes --trace",
			       text);
	if (!all->pids || !target_is_user(all, request))
		return resolve_one(targets, request, spec, globals, error);
	for (guint i = 0; is_resolved && i < all->pids->len; i++) {
		struct query one = *all;

		one.pid = g_array_index(all->pids, int, i);
		one.is_one_of_several = true;
		targets->query = &one;
		is_resolved = resolve_one(targets, request, spec, globals, error);
		targets->query = all;
	}
	return is_resolved;
}

/* By where its code is, as a mapping may start before its segment does. */
bool globals_find_bias(struct targets *targets, const struct global *global, int pid,
		       uint64_t *bias, GError **error)
{
	const struct target *target = global->target;
	const struct section *text = elffile_section(target->binary->file, ".text");
	uint64_t address = text ? text->header.sh_addr : target->binary->file->header.e_entry,
		 offset;
	g_autoptr(GPtrArray) mappings = procs_mappings(pid);
	unsigned count = 0;

	if (!elffile_offset_of(target->binary->file, address, &offset))
		return fail(error, "%s has no code, by which to find it in a process",
			    target->binary->path);
	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *mapping = mappings->pdata[i];

		if (offset - mapping->offset >= mapping->end - mapping->start ||
		    (mapping->inode != target->record.id.inode &&
		     !g_str_has_prefix(mapping->path, target->binary->path)) ||
		    target_of_mapping(targets, pid, mapping, NULL) != target)
			continue;
		*bias = mapping->start + offset - mapping->offset - address;
		count++;
	}
	if (count > 1)
		return fail(error, "process %d has loaded %s twice, and so has two of '%s'", pid,
			    target->binary->path, global->field->text);
	return count || fail_as(FAILURE_NOT_FOUND, error, "process %d has not loaded %s", pid,
				target->binary->path);
}
