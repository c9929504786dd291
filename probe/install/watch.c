#include "probe/install/watch.h"

#include "dwarf/base/failure.h"
#include "probe/base/report.h"
#include "probe/install/freshness.h"
#include "probe/install/installed.h"

#define INTERVAL_US (G_USEC_PER_SEC / 2)

struct watch {
	GPtrArray *events; /* one for each file */
	gint64 next_check;
};

struct watch *watch_new(const struct plan *plan)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct watch *watch = g_new0(struct watch, 1);

	watch->events = plan_event_array();
	for (guint i = 0; i < plan->add->len; i++) {
		struct plan_event *event = plan->add->pdata[i];

		if (event->binary.kind == TARGET_USER &&
		    g_hash_table_add(seen, installed_binary_key(&event->binary)) &&
		    freshness_judge(&event->binary) == EVENT_LIVE)
			g_ptr_array_add(watch->events, plan_event_ref(event));
	}
	return watch;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	g_ptr_array_unref(watch->events);
	g_free(watch);
}

bool watch_check(struct watch *watch, GError **error)
{
	if (g_get_monotonic_time() < watch->next_check)
		return true;
	watch->next_check = g_get_monotonic_time() + INTERVAL_US;
	for (guint left = watch->events->len; left--;) {
		struct plan_binary *binary =
			&((struct plan_event *)watch->events->pdata[left])->binary;
		enum event_state state = freshness_judge(binary);

		if (state == EVENT_UNSAFE)
			return fail(
				error,
				"%s was overwritten, and the probes would corrupt its new code\n"
				"run the command again for the new file",
				binary->path);
		if (state == EVENT_LIVE)
			continue;
		report_warning(
			"%s was replaced or removed: only processes that already run it are seen",
			binary->path);
		g_ptr_array_remove_index(watch->events, left);
	}
	return true;
}
