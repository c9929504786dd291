/* --cache with -l and -d. */
#include "probe/cli/cmd_cache.h"

#include "probe/base/json.h"
#include "probe/cli/change.h"
#include "probe/plan/planfile.h"
#include "probe/resolve/saved.h"

#include <string.h>

static void print_events(const GPtrArray *events)
{
	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];
		const struct plan_binary *binary = &event->binary;
		g_autoptr(spec) spec = event->spec ? spec_parse(event->spec, NULL) : NULL;

		if (!i ||
		    strcmp(binary->id.build_id,
			   ((struct plan_event *)events->pdata[i - 1])->binary.id.build_id) != 0)
			report_output("%s (%s):", binary->path ?: binary->module ?: "[kernel.kallsyms]", binary->id.build_id);
		if (spec) {
			g_clear_pointer(&spec->group, g_free);
			g_clear_pointer(&spec->event, g_free);
		}

		g_autofree char *text = spec ? spec_format(spec) : NULL;

		report_output("%s:%s=%s", event->group, event->name, text ?: "?");
	}
}

bool cmd_cache_list(const struct options *options, const struct filter *filter, GError **error)
{
	g_autoptr(GPtrArray) paths = saved_paths();
	g_autoptr(GPtrArray) chosen = plan_event_array();

	for (guint p = 0; p < paths->len; p++) {
		g_autoptr(GPtrArray) events = saved_read(paths->pdata[p], error);

		if (!events)
			return false;
		for (guint i = 0; i < events->len; i++) {
			struct plan_event *event = events->pdata[i];

			if (filter_matches_event(filter, event->group, event->name))
				g_ptr_array_add(chosen, plan_event_ref(event));
		}
	}
	if (options->json)
		json_print(planfile_format(chosen, false));
	else
		print_events(chosen);
	return true;
}

static bool take_matches(const char *glob, const GPtrArray *files, GPtrArray *removed,
			 GHashTable *changed, GError **error)
{
	g_autoptr(filter) filter = filter_parse(glob + (*glob == '%'), error);
	guint before = removed->len;

	for (guint f = 0; filter && f < files->len; f++) {
		GPtrArray *events = files->pdata[f];

		for (guint i = 0; i < events->len; i++) {
			struct plan_event *event = events->pdata[i];

			if (!filter_matches_event(filter, event->group, event->name))
				continue;
			g_ptr_array_add(removed, g_ptr_array_steal_index(events, i--));
			g_hash_table_add(changed, events);
		}
	}
	return filter &&
	       (removed->len > before ||
		fail(error, "no saved probe matches '%s'\n`probe --cache -l` lists them", glob));
}

bool cmd_cache_delete(const struct options *options, GError **error)
{
	if (!saved_lock(error))
		return false;

	g_autoptr(GPtrArray) paths = saved_paths();
	g_autoptr(GPtrArray) files =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GPtrArray) removed = plan_event_array();
	g_autoptr(GHashTable) changed = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < paths->len; i++) {
		GPtrArray *events = saved_read(paths->pdata[i], error);

		if (!events)
			return false;
		g_ptr_array_add(files, events);
	}
	for (guint i = 0; i < options->deletions->len; i++)
		if (!take_matches(options->deletions->pdata[i], files, removed, changed, error))
			return false;
	if (options->json && !change_write_events(removed, error))
		return false;
	for (guint i = 0; !options->dry_run && i < files->len; i++)
		if (g_hash_table_contains(changed, files->pdata[i]) &&
		    !saved_write(paths->pdata[i], files->pdata[i], error))
			return false;
	for (guint i = 0; !options->json && i < removed->len; i++)
		report_line("Removed cached event: %s:%s",
			    ((struct plan_event *)removed->pdata[i])->group,
			    ((struct plan_event *)removed->pdata[i])->name);
	return true;
}
