#include "probe/capture/subjects.h"

#include "dwarf/base/failure.h"
#include "probe/install/installed.h"
#include "probe/resolve/adopt.h"
#include "probe/resolve/imported.h"
#include "probe/resolve/processes.h"
#include "probe/resolve/saved.h"
#include "probe/resolve/target.h"
#include "probe/resolve/target_kernel.h"
#include "tracefs/events.h"
#include "tracefs/tracefile.h"

#include <fnmatch.h>
#include <string.h>

/* In a spec, a number follows a function's name and a colon. */
#define EVENT_FORM "^\\s*([\\w-]+):([A-Za-z_*?[][\\w*?[\\]-]*)(\\s+\\S.*)?\\s*$"

static void free_hidden(void *data)
{
	struct hidden_fields *hidden = data;

	g_clear_pointer(&hidden->condition, value_unref);
	g_ptr_array_unref(hidden->keys);
	g_free(hidden);
}

static void free_lending(struct lending *lending)
{
	g_array_unref(lending->lenders);
	g_ptr_array_unref(lending->names);
	g_ptr_array_unref(lending->terms);
	g_free(lending);
}

struct subjects subjects_new(void)
{
	return (struct subjects){ g_ptr_array_new_with_free_func((GDestroyNotify)resolve_free),
				  g_ptr_array_new_with_free_func((GDestroyNotify)existing_free),
				  plan_event_array(),
				  g_hash_table_new_full(NULL, NULL, NULL, free_hidden),
				  .parts = g_hash_table_new(NULL, NULL),
				  .keys = g_hash_table_new(NULL, NULL),
				  .unshown = field_array() };
}

void subjects_clear(struct subjects *subjects)
{
	g_hash_table_unref(subjects->hidden);
	g_hash_table_unref(subjects->parts);
	g_hash_table_unref(subjects->keys);
	g_ptr_array_unref(subjects->unshown);
	g_clear_pointer(&subjects->of_beginnings, free_lending);
	g_clear_pointer(&subjects->of_calls, free_lending);
	g_ptr_array_unref(subjects->resolutions);
	g_ptr_array_unref(subjects->existing);
	g_ptr_array_unref(subjects->borrowed);
}

static bool add_stored(struct subjects *subjects, struct targets *targets,
		       const struct request *request, const struct plan *plan, GError **error)
{
	if (target_is_user(targets->query, request) &&
	    !processes_check_alike(targets->query, error))
		return false;
	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];
		struct target *target = event->binary.kind == TARGET_USER && event->binary.reach
						? target_first(targets, request, error)
						: imported_target(targets, request, event, error);

		if (!target)
			return false;
		g_ptr_array_add(subjects->resolutions, resolve_stored(target, event));
	}
	return true;
}

bool subjects_add_plan(struct subjects *subjects, struct targets *targets,
		       const struct request *request, GError **error)
{
	g_autoptr(plan) stored = imported_read(targets, request, error);

	return stored && add_stored(subjects, targets, request, stored, error);
}

static const struct plan_event *find_installed(const GPtrArray *installed, const char *group,
					       const char *name)
{
	for (guint i = 0; i < installed->len; i++) {
		const struct plan_event *event = installed->pdata[i];

		if (g_str_equal(event->group, group) && g_str_equal(event->name, name))
			return event;
	}
	return NULL;
}

/* The file that an installed probe is on, if it is a uprobe and that file is still at its path. */
static struct target *target_of(struct targets *targets, const struct plan_event *event)
{
	struct target *target =
		event->binary.kind == TARGET_USER && event->state == EVENT_LIVE &&
				event->binary.path
			? target_at_path(targets, event->binary.root, event->binary.path, NULL)
			: NULL;

	if (!target || target->is_cached_copy ||
	    (event->binary.id.inode && target->record.id.inode != event->binary.id.inode))
		return NULL;
	return target;
}

/*
 * A uprobe of probe's own is traced by a copy of it. That reads its values as truly as a spec
 * does, and leaves the original free to be removed meanwhile.
 */
static void add_copy(struct subjects *subjects, struct target *target,
		     const struct plan_event *event)
{
	struct resolution *copy = resolve_stored(target, event);

	for (guint i = 0; i < copy->sites->len; i++) {
		struct event_def *def = ((struct resolved_site *)copy->sites->pdata[i])->place->def;

		g_free(def->path);
		def->path = g_strdup(target->binary->location);
	}
	g_ptr_array_add(subjects->resolutions, copy);
}

/* GROUP:PATTERN ARG..., and what the kernel has been told to add. */
struct wanted {
	const char *group;
	const struct spec *arguments;
	GPtrArray *installed;
	const char *dynamic; /* the text of dynamic_events */
};

/* The kernel lists them all alike, but runs a tracepoint's program at no other kind of event. */
static bool is_tracepoint(const struct wanted *wanted, const char *name)
{
	g_autofree char *definition = g_strdup_printf(":%s/%s", wanted->group, name);

	if (g_str_equal(wanted->group, "ftrace") || g_str_has_prefix(wanted->group, "user_events"))
		return false;
	for (const char *at = wanted->dynamic; (at = strstr(at, definition)); at++)
		if (g_ascii_isspace(at[strlen(definition)]))
			return false;
	return true;
}

static bool has_cast(const struct spec *spec)
{
	for (guint i = 0; i < spec->arguments->len; i++) {
		const GPtrArray *terms =
			((const struct argument *)spec->arguments->pdata[i])->expression->nodes;

		for (guint j = 0; j < terms->len; j++)
			if (((const struct term *)terms->pdata[j])->kind == TERM_CAST)
				return true;
	}
	return false;
}

/* The kernel's types take a while to read. */
static bool add_arguments(struct existing *event, struct targets *targets, const struct spec *spec,
			  GError **error)
{
	const struct target *kernel =
		has_cast(spec) ? target_kernel_open(targets, NULL, NULL) : NULL;

	if (kernel)
		event->site.binary = kernel->binary;
	return !spec->arguments->len || existing_take_arguments(event, spec, targets->query, error);
}

static bool add_event(struct subjects *subjects, struct targets *targets,
		      const struct wanted *wanted, const char *name, GError **error)
{
	const char *group = wanted->group;
	const struct plan_event *probe = find_installed(wanted->installed, group, name);

	if (wanted->arguments->arguments->len && !is_tracepoint(wanted, name))
		return fail(error,
			    "%s:%s is an event with fields of its own, and takes no arguments",
			    group, name);
	if (probe && probe->state == EVENT_UNSAFE)
		return fail(
			error,
			"%s was overwritten after %s:%s was added, so enabling that could corrupt its code\n"
			"`probe --refresh` moves it to the new file",
			probe->binary.path, group, name);
	if (probe && !adopt_check_seccomp(probe, targets->query, error))
		return false;

	struct target *target = probe ? target_of(targets, probe) : NULL;

	if (target && !targets->query->force &&
	    !adopt_check_instructions(target->binary, probe, error))
		return false;
	if (target && probe->spec) {
		add_copy(subjects, target, probe);
		return true;
	}

	struct existing *event = existing_open(group, name, probe, is_tracepoint(wanted, name),
					       targets->query->is_pretty, error);

	if (event)
		g_ptr_array_add(subjects->existing, event);
	if (event && target)
		g_ptr_array_add(subjects->borrowed, plan_event_new(&target->record));
	return event && add_arguments(event, targets, wanted->arguments, error);
}

static bool add_events(struct subjects *subjects, struct targets *targets, const char *group,
		       const char *pattern, const char *arguments, const GPtrArray *names,
		       GError **error)
{
	g_autoptr(spec) spec = spec_parse_arguments(arguments, error);
	g_autoptr(GPtrArray) installed = spec ? installed_read(error) : NULL;
	g_autofree char *dynamic = installed ? tracefile_read("dynamic_events", error) : NULL;
	struct wanted wanted = { group, spec, installed, dynamic };
	bool is_found = false;

	if (!dynamic)
		return false;
	for (guint i = 0; i < names->len; i++) {
		if (fnmatch(pattern, names->pdata[i], 0) != 0)
			continue;
		if (!add_event(subjects, targets, &wanted, names->pdata[i], error))
			return false;
		is_found = true;
	}
	return is_found ||
	       fail_as(FAILURE_NOT_FOUND, error,
		       "the kernel has no event %s:%s\n"
		       "`probe -l` lists the probes, and available_events in tracefs the tracepoints",
		       group, pattern);
}

static bool add_any(struct subjects *subjects, struct targets *targets,
		    const struct request *request, GError **error)
{
	g_auto(GStrv) parts = g_regex_split_simple(EVENT_FORM, request->text, G_REGEX_RAW, 0);

	bool may_be_event = g_strv_length(parts) > 1;
	g_autoptr(GPtrArray) in_group =
		may_be_event && tracefile_check(NULL) ? events_names_in(parts[1]) : NULL;

	if (in_group && in_group->len)
		return add_events(subjects, targets, parts[1], parts[2], parts[3], in_group, error);

	g_autoptr(GError) cause = NULL;
	bool is_resolved = processes_resolve(targets, request, subjects->resolutions, &cause);
	g_autoptr(plan) saved = plan_new();

	if (may_be_event && !is_resolved)
		failure_hint(
			&cause,
			"as GROUP:EVENT it needs root, and a group '%s' among the kernel's events",
			parts[1]);
	return is_resolved || (saved_replay(targets, request, saved, cause, error) &&
			       add_stored(subjects, targets, request, saved, error));
}

static bool add_watchpoints(struct subjects *subjects, struct targets *targets,
			    const struct request *request, GError **error)
{
	g_autoptr(GPtrArray) globals = globals_array();

	if (!globals_resolve(targets, request, globals, error))
		return false;
	for (bool is_sequel = false; globals->len; is_sequel = true) {
		struct existing *event =
			existing_watchpoint(g_ptr_array_steal_index(globals, 0), error);

		if (!event)
			return false;
		event->is_sequel = is_sequel;
		g_ptr_array_add(subjects->existing, event);
	}
	return true;
}

static void give_part(struct subjects *subjects, const GPtrArray *added, guint first,
		      enum request_use use)
{
	for (guint i = first; i < added->len && (use == REQUEST_FROM || use == REQUEST_TO); i++)
		g_hash_table_insert(
			subjects->parts, added->pdata[i],
			GINT_TO_POINTER(use == REQUEST_FROM ? SUBJECT_BEGINNING : SUBJECT_END));
}

bool subjects_add(struct subjects *subjects, struct targets *targets, const struct request *request,
		  GError **error)
{
	guint resolutions = subjects->resolutions->len, existing = subjects->existing->len;

	if (request->use == REQUEST_WATCH)
		return add_watchpoints(subjects, targets, request, error);
	if (!add_any(subjects, targets, request, error))
		return false;
	give_part(subjects, subjects->resolutions, resolutions, request->use);
	give_part(subjects, subjects->existing, existing, request->use);
	return true;
}

enum subject_part subjects_part_of_site(const struct subjects *subjects,
					const struct resolution *resolution,
					const struct resolved_site *site)
{
	bool is_entry = site->site && !site->entry && !site_role_is_return(site->site->role) &&
			resolution->entries->len &&
			g_ptr_array_find(resolution->entries, site, NULL);

	if (resolution->call)
		return SUBJECT_CALL;
	if (site->site && site_role_is_auxiliary(site->site->role))
		return SUBJECT_PARTNER;
	if (subjects->span_key == SPAN_BY_CALL)
		return is_entry ? SUBJECT_BEGINNING : SUBJECT_END;
	return is_entry ? SUBJECT_PARTNER
			: GPOINTER_TO_INT(g_hash_table_lookup(subjects->parts, resolution));
}

enum subject_part subjects_part_of_event(const struct subjects *subjects,
					 const struct existing *event)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(subjects->parts, event));
}

bool subjects_check_size(const struct subjects *subjects, const struct query *query, GError **error)
{
	uint64_t sites = subjects->existing->len;

	for (guint i = 0; i < subjects->resolutions->len; i++)
		sites += resolve_count_sites(subjects->resolutions->pdata[i]);
	return resolve_check_size(query, sites, error);
}
