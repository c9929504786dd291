/* -a and -d. */
#include "probe/cli/change.h"
#include "probe/cli/cmd_cache.h"
#include "probe/cli/commands.h"
#include "probe/resolve/define.h"
#include "probe/resolve/saved.h"
#include "probe/spec/filter.h"

#include <string.h>

static bool matches_leftover(const struct filter *filter, const GPtrArray *leftovers)
{
	for (guint i = 0; i < leftovers->len; i++) {
		g_auto(GStrv) name = g_strsplit(leftovers->pdata[i], ":", 2);

		if (filter_matches_event(filter, name[0], name[1]))
			return true;
	}
	return false;
}

static bool choose_removals(const char *glob, const struct apply *apply, GHashTable *chosen,
			    struct plan *plan, GError **error)
{
	g_autoptr(filter) filter = filter_parse(glob, error);
	const GPtrArray *installed = apply_installed(apply);
	bool has_match = filter && matches_leftover(filter, apply_leftovers(apply));

	for (guint i = 0; filter && i < installed->len; i++) {
		struct plan_event *event = installed->pdata[i];

		if (!filter_matches_event(filter, event->group, event->name))
			continue;
		has_match = true;
		if (g_hash_table_add(chosen, event))
			g_ptr_array_add(plan->remove, plan_event_ref(event));
	}
	return filter &&
	       (has_match || fail(error, "no event matches '%s'\n`probe -l` lists them", glob));
}

static char *family_of(const struct plan_event *event)
{
	return event->spec ? g_strjoin("\n", event->group, event->stem, event->spec,
				       event->binary.id.build_id, event->binary.path, NULL)
			   : NULL;
}

static void warn_of_siblings(const GPtrArray *installed, GHashTable *chosen, struct plan *plan)
{
	g_autoptr(GHashTable) families =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < plan->remove->len; i++)
		if (((struct plan_event *)plan->remove->pdata[i])->spec)
			g_hash_table_add(families, family_of(plan->remove->pdata[i]));
	for (guint i = 0; i < installed->len; i++) {
		const struct plan_event *event = installed->pdata[i];
		g_autofree char *family = family_of(event);

		if (family && !g_hash_table_contains(chosen, event) &&
		    g_hash_table_contains(families, family))
			plan_warn(
				plan,
				"%s:%s, of the same spec, remains\nremove it with `probe -d %s:%s`",
				event->group, event->name, event->group, event->name);
	}
}

static bool plan_removals(const GPtrArray *globs, const struct apply *apply, struct plan *plan,
			  GError **error)
{
	g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < globs->len; i++)
		if (!choose_removals(globs->pdata[i], apply, chosen, plan, error))
			return false;
	warn_of_siblings(apply_installed(apply), chosen, plan);
	return true;
}

static bool change_kernel(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(plan) plan = plan_new();

	if (!define_requests(targets, options->requests, plan, error) ||
	    (options->cache && !saved_check(plan->add, error)))
		return false;

	g_autoptr(apply) apply = change_begin(options, error);

	if (!apply || (!options->cache && !plan_removals(options->deletions, apply, plan, error)) ||
	    !change_commit(options, apply, plan, error))
		return false;
	change_report(options, plan);

	g_autoptr(GError) unsaved = NULL;

	/* The probes are in place by now, so the command has not failed. */
	if (options->cache && !saved_store(plan->add, &unsaved))
		report_warning("%s", unsaved->message);
	else if (options->cache && !options->json)
		report_line("Saved, in place of any saved probe of the same name or spec.");
	return true;
}

int cmd_change(const struct options *options, struct targets *targets, GError **error)
{

	if (options->cache && options->deletions->len && !cmd_cache_delete(options, error))
		return EXIT_FAILURE;
	return exit_status((options->cache && !options->requests->len) ||
			   change_kernel(options, targets, error));
}
