/* -l. */
#include "probe/base/json.h"
#include "probe/cli/change.h"
#include "probe/cli/cmd_cache.h"
#include "probe/cli/commands.h"
#include "probe/install/installed.h"
#include "probe/plan/planfile.h"
#include "probe/resolve/foreign.h"
#include "probe/spec/filter.h"

#include <string.h>

static int compare_events(const void *first, const void *second)
{
	const struct plan_event *a = *(struct plan_event *const *)first,
				*b = *(struct plan_event *const *)second;

	return (a->binary.kind == TARGET_USER) - (b->binary.kind == TARGET_USER) ?: strcmp(a->group, b->group) ?: strcmp(a->name, b->name);
}

/* The paths at which the probes are on more than one build. */
static GHashTable *find_shared_paths(const GPtrArray *events)
{
	g_autoptr(GHashTable) first_at = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *shared = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < events->len; i++) {
		struct plan_binary *binary = &((struct plan_event *)events->pdata[i])->binary;
		const struct plan_binary *first =
			binary->path ? g_hash_table_lookup(first_at, binary->path) : NULL;

		if (first && !identity_agree(&first->id, &binary->id))
			g_hash_table_add(shared, binary->path);
		else if (!first && binary->path)
			g_hash_table_insert(first_at, binary->path, binary);
	}
	return shared;
}

static void print_event(const struct plan_event *event, GHashTable *shared)
{
	static const char *const states[] = {
		[EVENT_LIVE] = "", [EVENT_STALE] = " [stale]", [EVENT_UNSAFE] = " [unsafe]"
	};
	const char *place = change_event_place(event);
	bool is_known = event->binary.id.build_id[0] || event->binary.id.inode;
	bool needs_build = place && is_known &&
			   (event->state != EVENT_LIVE || g_hash_table_contains(shared, place));
	g_autofree char *build = identity_label(&event->binary.id);
	g_autofree char *where =
		needs_build ? g_strdup_printf("%s [%s]", place, build) : g_strdup(place);

	for (guint i = 0; i < event->sites->len; i++) {
		const struct plan_site *site = event->sites->pdata[i];
		g_autofree char *fields = change_field_names(site->def);
		/* Someone else's event may have its sites in several files. */
		g_autofree char *line = change_event_line(
			event, site->point ?: "<unresolved>",
			i && !event->spec && site->def->path &&
					!g_str_has_prefix(site->def->path, "/run/probe/")
				? site->def->path
				: where,
			fields);

		report_output("%s%s", line, states[event->state]);
	}
}

static void warn_of_states(const GPtrArray *events)
{
	unsigned stale = 0;

	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];

		stale += event->state == EVENT_STALE;
		if (event->state == EVENT_UNSAFE)
			report_warning(
				"UNSAFE: %s was overwritten, and %s:%s can CORRUPT the new code when it is enabled\n"
				"remove it now with `probe -d %s:%s`, or move it with `probe --refresh`",
				change_event_place(event), event->group, event->name, event->group,
				event->name);
	}
	if (stale)
		report_warning(
			"a stale probe's file was replaced or removed: it fires only in processes that still run the old one\n"
			"`probe --refresh` moves it to the new file");
}

static bool list_installed(const struct options *options, struct targets *targets,
			   const struct filter *filter, GError **error)
{
	g_autoptr(GPtrArray) installed = installed_read(error);
	g_autoptr(GPtrArray) chosen = g_ptr_array_new();

	if (!installed)
		return false;
	g_ptr_array_sort(installed, compare_events);
	for (guint i = 0; i < installed->len; i++) {
		struct plan_event *event = installed->pdata[i];

		if (!filter_matches_event(filter, event->group, event->name))
			continue;
		if (!event->spec)
			foreign_describe(targets, event);
		g_ptr_array_add(chosen, event);
	}

	g_autoptr(GHashTable) shared = find_shared_paths(installed);

	if (options->json)
		json_print(planfile_format(chosen, true));
	for (guint i = 0; !options->json && i < chosen->len; i++)
		print_event(chosen->pdata[i], shared);
	warn_of_states(chosen);
	return true;
}

int cmd_list(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(filter) filter = filter_parse(options_request(options, 0)->text ?: "*", error);

	if (!filter ||
	    (options->query.vmlinux && !target_first(targets, &(struct request){ 0 }, error)))
		return EXIT_FAILURE;
	return exit_status(options->cache ? cmd_cache_list(options, filter, error)
					  : list_installed(options, targets, filter, error));
}
