#include "probe/resolve/processes.h"

#include "dwarf/base/failure.h"
#include "probe/base/cgroups.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/resolve/pages.h"
#include "probe/resolve/target.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_once(GArray *pids, int pid)
{
	for (guint i = 0; i < pids->len; i++)
		if (g_array_index(pids, int, i) == pid)
			return;
	g_array_append_val(pids, pid);
}

bool processes_find(struct query *query, const GPtrArray *words, GError **error)
{
	if (!words->len)
		return true;
	query->pids = g_array_new(false, false, sizeof(int));
	for (guint i = 0; i < words->len; i++) {
		uint64_t number;

		if (g_ascii_string_to_unsigned(words->pdata[i], 10, 1, INT_MAX, &number, NULL)) {
			add_once(query->pids, (int)number);
			continue;
		}

		g_autoptr(GArray) named = procs_named(words->pdata[i]);

		if (!named->len)
			return fail(
				error,
				"no process is called '%s'\n-p takes a number, or a name as `ps -e` shows it",
				(const char *)words->pdata[i]);
		for (guint j = 0; j < named->len; j++)
			add_once(query->pids, g_array_index(named, int, j));
	}
	query->pid = g_array_index(query->pids, int, 0);
	return true;
}

bool processes_find_cgroup(struct query *query, const char *name, GError **error)
{
	query->cgroup = cgroups_find(name, error);
	if (!query->cgroup)
		return false;

	g_autoptr(GArray) pids = cgroups_processes(query->cgroup);

	for (guint left = pids->len; left--;)
		if (!g_array_index(pids, int, left) || g_array_index(pids, int, left) == getpid())
			g_array_remove_index(pids, left);
	query->pid = pids->len ? g_array_index(pids, int, 0) : 0;
	query->pids = pids->len ? g_steal_pointer(&pids) : NULL;
	return true;
}

/* A file's inode number alone says too little across file systems. */
static char *identify(const struct mapping *mapping)
{
	struct stat status = { 0 };

	stat(mapping->reach, &status);
	return g_strdup_printf("%" PRIu64 ":%" PRIu64, (uint64_t)status.st_dev, mapping->inode);
}

/* One process for each set of files that any of them has mapped. */
static GArray *processes_of_each_kind(const struct query *query)
{
	g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GArray *chosen = g_array_new(false, false, sizeof(int));

	for (guint i = 0; i < query->pids->len; i++) {
		int pid = g_array_index(query->pids, int, i);
		g_autoptr(GPtrArray) mappings = procs_mappings_with_displaced(pid);
		GString *kind = g_string_new(NULL);

		for (guint j = 0; j < mappings->len; j++) {
			const struct mapping *each = mappings->pdata[j];
			g_autofree char *file = identify(each);

			g_string_append_printf(kind, "%s %" PRIu64 " %" PRIu64 " %d\n", file,
					       each->offset, each->end - each->start,
					       each->takes_uprobes);
		}
		/* In a cgroup, some process may have ended since it was listed. */
		if (g_hash_table_add(kinds, g_string_free(kind, false)) &&
		    (mappings->len || !query->cgroup))
			g_array_append_val(chosen, pid);
	}
	return chosen;
}

bool processes_check_alike(const struct query *query, GError **error)
{
	g_autoptr(GArray) kinds =
		query->pids && query->pids->len > 1 ? processes_of_each_kind(query) : NULL;

	return !kinds || kinds->len <= 1 ||
	       fail(error,
		    "processes %d and %d run different files, which only --trace SPEC can take together\nname one of them with -p",
		    g_array_index(kinds, int, 0), g_array_index(kinds, int, 1));
}

/* What pages_note() has found was of another process. */
static void forget_pages(void *key G_GNUC_UNUSED, void *target, void *unused G_GNUC_UNUSED)
{
	g_clear_pointer(&((struct target *)target)->run_offsets, g_array_unref);
}

static struct resolution *resolve_for(struct targets *targets, int pid,
				      const struct request *request, GError **error)
{
	const struct query *all = targets->query;
	struct query one = *all;

	one.pid = pid;
	one.is_one_of_several = true;
	targets->query = &one;
	g_hash_table_foreach(targets->open, forget_pages, NULL);

	struct resolution *resolution = resolve_request(targets, request, error);

	targets->query = all;
	return resolution;
}

/*
 * Takes over `resolution`. Two probes on one file would count each hit twice, and overlayfs shows
 * one file as a different one in each container.
 */
static bool add_if_new(GPtrArray *found, struct resolution *taken, int pid, GError **error)
{
	g_autoptr(resolution) resolution = taken;
	const struct target *target = resolution->located.target;
	const struct identity *id = &target->record.id;

	for (guint i = 0; i < found->len; i++) {
		const struct identity *known =
			&((const struct resolution *)found->pdata[i])->located.target->record.id;

		if (known->device == id->device && known->inode == id->inode)
			return pages_are_all_run(target) ||
			       fail(error,
				    "process %d does not run all of %s from the file\ntrace it alone",
				    pid, target->binary->path);
		if (known->device != id->device && g_str_equal(known->build_id, id->build_id))
			return fail(
				error,
				"cannot tell whether %s in process %d is the file that another of the processes runs, or a copy\ntrace it alone",
				target->binary->path, pid);
	}
	resolution->is_sequel = found->len;
	g_ptr_array_add(found, g_steal_pointer(&resolution));
	return true;
}

bool processes_resolve(struct targets *targets, const struct request *request,
		       GPtrArray *resolutions, GError **error)
{
	const struct query *query = targets->query;
	g_autoptr(GArray) kinds =
		query->pids && query->pids->len > 1 && target_is_user(query, request)
			? processes_of_each_kind(query)
			: NULL;
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)resolve_free);
	int lacking = 0;

	for (guint i = 0; kinds && i < kinds->len; i++) {
		int pid = g_array_index(kinds, int, i);
		g_autoptr(GError) cause = NULL;
		struct resolution *resolution = resolve_for(targets, pid, request, &cause);

		if (resolution && !add_if_new(found, resolution, pid, error))
			return false;
		if (!resolution && cause->code != FAILURE_NOT_FOUND &&
		    (!query->cgroup || procs_tgid(pid))) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return false;
		}
		lacking = resolution ? lacking : pid;
	}
	if (found->len && lacking && !query->cgroup)
		report_warning("'%s' is not in process %d", request->text, lacking);
	if (!found->len) {
		struct resolution *resolution = resolve_request(targets, request, error);

		if (!resolution)
			return false;
		g_ptr_array_add(found, resolution);
	}
	g_ptr_array_extend_and_steal(resolutions, g_steal_pointer(&found));
	return true;
}
