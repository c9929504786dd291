#include "dwarf/lookup/instances.h"

#include "dwarf/base/progress.h"
#include "dwarf/code/flowgraph.h"
#include "dwarf/lookup/async.h"
#include "dwarf/lookup/forward.h"
#include "dwarf/lookup/missing.h"
#include "dwarf/lookup/pattern.h"
#include "dwarf/names/indexkey.h"

#include <string.h>

static void free_copy(void *data)
{
	g_free(((struct function_instance *)data)->name);
	g_free(((struct function_instance *)data)->folded_with);
	g_free(data);
}

void instances_clear(struct instances *found)
{
	g_clear_pointer(&found->all, g_ptr_array_unref);
}

/* People write `f()` for a function, whatever it takes. */
static bool search_without_parentheses(struct binary *binary, const struct instances_query *query,
				       struct instances *found, GPtrArray *notes, GError **error)
{
	struct instances_query bare = *query;
	g_autofree char *name = g_strndup(query->name, strlen(query->name) - strlen("()"));

	bare.name = name;
	return !*name || search_functions(binary, &bare, found, notes, error);
}

static bool is_declared_in(const struct function_instance *copy, const char *file)
{
	struct function *function = copy->function;

	if (!copy->scope)
		return false;

	const struct source_file *declared =
		die_file(function->binary, &copy->scope->die, DW_AT_decl_file);
	const struct line_row *row =
		declared ? NULL : function_row_at(function, copy->scope->entry);

	return pattern_matches_file(file, row ? function_row_file(function, row) : declared);
}

static void keep_if(GPtrArray *all, bool (*keep)(const struct function_instance *, const char *),
		    const char *text)
{
	guint kept = 0;

	for (guint i = 0; i < all->len; i++) {
		void *copy = all->pdata[i];

		if (keep(copy, text)) {
			all->pdata[i] = all->pdata[kept];
			all->pdata[kept++] = copy;
		}
	}
	g_ptr_array_set_size(all, (int)kept);
}

static bool is_out_of_line(const struct function_instance *copy, const char *unused G_GNUC_UNUSED)
{
	return !function_instance_is_inlined(copy);
}

static void leave_out_inlined(GPtrArray *all)
{
	g_autoptr(GHashTable) inlined = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < all->len; i++) {
		struct function_instance *copy = all->pdata[i];

		if (function_instance_is_inlined(copy) && !copy->continues)
			g_hash_table_add(inlined, copy->name);
	}
	for (guint i = 0; i < all->len; i++) {
		struct function_instance *copy = all->pdata[i];

		if (g_hash_table_contains(inlined, copy->name))
			copy->lacks_inlined_copies = "--no-inlines leaves out its inlined calls";
	}
	keep_if(all, is_out_of_line, NULL);
}

static bool narrow(struct binary *binary, const struct instances_query *query, GPtrArray *all,
		   GError **error)
{
	if (query->file) {
		if (!binary_debuginfo(binary, error))
			return false;
		keep_if(all, is_declared_in, query->file);
		if (!all->len)
			return fail(error, "'%s' is in %s, but is not declared in a file '%s'",
				    query->name, binary->path, query->file);
	}
	if (query->no_inlines)
		leave_out_inlined(all);
	return all->len ||
	       fail(error, "'%s' exists only as inlined copies, which --no-inlines leaves out",
		    query->name);
}

static uint64_t address_of(const struct function_instance *copy)
{
	return function_instance_is_inlined(copy) ? copy->scope->entry : copy->function->entry;
}

static unsigned position_of(const struct function_instance *copy)
{
	return copy->scope ? copy->scope->position : 0;
}

/* Of several at one address, the outer ones come first. */
static int compare_copies(const void *a, const void *b)
{
	const struct function_instance *first = *(struct function_instance *const *)a;
	const struct function_instance *second = *(struct function_instance *const *)b;

	if (address_of(first) != address_of(second))
		return address_of(first) > address_of(second) ? 1 : -1;
	return (position_of(first) > position_of(second)) -
	       (position_of(first) < position_of(second));
}

bool instances_find(struct binary *binary, const struct instances_query *query,
		    struct instances *found, GPtrArray *notes, GError **error)
{
	*found = (struct instances){ .all = g_ptr_array_new_with_free_func(free_copy) };
	if (!binary_check_debuginfo(binary, error))
		return false;
	/* Only these can be a name and still look like a glob. */
	if ((!name_is_glob(query->name) || strpbrk(query->name, "(<[{") ||
	     strstr(query->name, "operator")) &&
	    !search_functions(binary, query, found, notes, error))
		return false;
	if (!found->all->len && g_str_has_suffix(query->name, "()") &&
	    !search_without_parentheses(binary, query, found, notes, error))
		return false;
	found->by_glob = !found->all->len && name_is_glob(query->name);
	if (found->by_glob && !search_functions(binary, query, found, notes, error))
		return false;
	if (!found->all->len && found->by_glob && query->file)
		return binary_debuginfo(binary, error) &&
		       fail_as(FAILURE_NOT_FOUND, error,
			       "no function that matches '%s' is declared in a file '%s' of %s",
			       query->name, query->file, binary->path);
	if (!found->all->len)
		return error && missing_function(binary, query->name, error);
	forward_drop_go_wrappers(found->all);
	if (!narrow(binary, query, found->all, error))
		return false;
	g_ptr_array_sort(found->all, compare_copies);
	forward_mark(found->all);
	async_choose_entries(found->all);
	progress_end();
	return true;
}

GArray *instances_declared_like(struct function *function, struct scope *instance)
{
	struct binary *binary = function->binary;
	const char *name = die_name(&instance->die) ?: "";
	size_t length;
	const char *start = indexkey_find(name, &length);
	g_autofree char *key = g_strndup(start, length);
	GArray *entries = index_functions(debuginfo_index(binary->debuginfo), key);
	const struct source_file *file = die_file(binary, &instance->die, DW_AT_decl_file);
	uint64_t line = die_number(&instance->die, DW_AT_decl_line);
	guint kept = 0;

	for (guint i = 0; i < entries->len; i++) {
		struct index_function entry = g_array_index(entries, struct index_function, i);
		Dwarf_Die die;

		if (debuginfo_die(binary->debuginfo, entry.die, &die) &&
		    (die_origin(&die).addr == instance->origin ||
		     (die_number(&die, DW_AT_decl_line) == line &&
		      place_same_file(die_file(binary, &die, DW_AT_decl_file), file))))
			g_array_index(entries, struct index_function, kept++) = entry;
	}
	return g_array_set_size(entries, kept);
}
