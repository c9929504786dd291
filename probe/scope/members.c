#include "probe/scope/members.h"

#include "dwarf/base/failure.h"
#include "probe/base/cgroups.h"
#include "probe/base/procs.h"
#include "probe/scope/anchor.h"
#include "tracefs/perf/perfevent.h"

/* Longer than a child is in the cgroup before perf tells of its fork. */
#define LOOK_EVERY_US 100000
#define MAX_ROUNDS 8

struct planting {
	GPtrArray *events; /* of struct perfevent */
	struct anchors *anchors;
};

struct members {
	const char *cgroup;
	GArray *types;
	struct blindspots *spots;
	const struct stream *clock;
	struct planting planting;
	GHashTable *seen; /* the processes at the last look */
	gint64 next_look;
	bool has_gaps;
};

static void uproot(struct members *members, struct planting planting)
{
	members->has_gaps |= planting.anchors && !anchors_close(planting.anchors);
	if (planting.events)
		g_ptr_array_unref(planting.events);
}

static bool plant_in(struct members *members, const GArray *tids, GError **error)
{
	const GPtrArray *events = members->planting.events;
	g_autoptr(GArray) processes = g_array_new(false, false, sizeof(int));

	/* Nothing would clear the number of another thread when that ends. */
	for (guint i = 0; i < tids->len; i++)
		if (procs_tgid(g_array_index(tids, int, i)) == g_array_index(tids, int, i))
			g_array_append_vals(processes, &g_array_index(tids, int, i), 1);
	blindspots_follow(members->spots, processes);
	if (!anchors_follow(members->planting.anchors, tids, error))
		return false;
	for (guint i = 0; i < events->len; i++)
		if (!perfevent_follow(events->pdata[i], tids, error))
			return false;
	return true;
}

/* A thread may start another before its turn has come, so look again. */
static bool plant_in_all(struct members *members, GError **error)
{
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);

	for (unsigned round = 0; round < MAX_ROUNDS; round++) {
		g_autoptr(GArray) tids = cgroups_threads(members->cgroup);

		for (guint left = tids->len; left--;) {
			int tid = g_array_index(tids, int, left);

			if (!tid)
				blindspots_doubt(
					members->spots,
					"the cgroup has processes outside this PID namespace, which get no probes");
			if (!tid || !g_hash_table_add(known, GINT_TO_POINTER(tid)))
				g_array_remove_index_fast(tids, left);
		}
		if (!tids->len)
			return true;
		if (!plant_in(members, tids, error))
			return false;
	}
	members->has_gaps = true;
	return true;
}

static bool plant(struct members *members, GError **error)
{
	struct planting old = members->planting;

	members->planting =
		(struct planting){ g_ptr_array_new_with_free_func((GDestroyNotify)perfevent_close),
				   anchors_new(members->types, members->clock) };
	for (guint i = 0; i < members->types->len; i++)
		g_ptr_array_add(members->planting.events,
				perfevent_new(g_array_index(members->types, int, i),
					      PERFEVENT_PLANT, NULL, NULL));

	bool is_planted = plant_in_all(members, error);

	uproot(members, old);
	return is_planted;
}

/* One that is exiting has given its memory up before perf says so, or the cgroup forgets it. */
static bool is_running(int pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", procs_live_thread(pid));
	g_autofree char *program = g_file_read_link(link, NULL);

	return program;
}

/* Whether any process has joined or left since the last look. Only a thorough one judges those that
 * are new. */
static bool look(struct members *members, bool is_thorough)
{
	g_autoptr(GArray) pids = cgroups_processes(members->cgroup);
	g_autoptr(GHashTable) before = members->seen;
	GHashTableIter gone;
	bool has_changed = false;

	/* After the listing, so that the forks of those in it are known, however late probe is. */
	blindspots_look(members->spots, stream_now(members->clock));
	members->seen = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < pids->len; i++) {
		int pid = g_array_index(pids, int, i);

		g_hash_table_add(members->seen, GINT_TO_POINTER(pid));
		if ((g_hash_table_remove(before, GINT_TO_POINTER(pid)) || is_thorough) &&
		    !blindspots_follows(members->spots, pid) && is_running(pid))
			blindspots_expect(members->spots, pid);
	}
	g_hash_table_iter_init(&gone, before);
	for (void *pid; g_hash_table_iter_next(&gone, &pid, NULL);) {
		if (!is_running(GPOINTER_TO_INT(pid)))
			continue;
		blindspots_expect(members->spots, GPOINTER_TO_INT(pid));
		blindspots_forget(members->spots, GPOINTER_TO_INT(pid));
		has_changed = true;
	}
	return blindspots_take_stranger(members->spots) || has_changed;
}

struct members *members_new(const char *cgroup, GArray *types, struct blindspots *spots,
			    const struct stream *clock, GError **error)
{
	struct members *members = g_new(struct members, 1);

	*members = (struct members){ cgroup, g_array_ref(types), spots, clock,
				     .seen = g_hash_table_new(NULL, NULL) };
	if (plant(members, error))
		return members;
	members_close(members);
	return NULL;
}

bool members_close(struct members *members)
{
	uproot(members, members->planting);

	bool is_sure = !members->has_gaps;

	g_hash_table_unref(members->seen);
	g_array_unref(members->types);
	g_free(members);
	return is_sure;
}

bool members_keep_up(struct members *members, GError **error)
{
	if (g_get_monotonic_time() < members->next_look)
		return true;

	bool has_changed = look(members, false);

	/* Planting makes all look as if they had been followed. */
	if (has_changed)
		look(members, true);

	bool is_current = !has_changed || plant(members, error);

	members->next_look = g_get_monotonic_time() + LOOK_EVERY_US;
	return is_current;
}

bool members_add(struct members *members, int type, GError **error)
{
	g_array_append_val(members->types, type);
	look(members, true);
	return plant(members, error);
}

void members_look_last(struct members *members)
{
	look(members, true);
}
