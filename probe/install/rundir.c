#include "probe/install/rundir.h"

#include "dwarf/base/failure.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

bool rundir_is_trusted(void)
{
	struct stat status;

	return lstat(RUNDIR, &status) == 0 && S_ISDIR(status.st_mode) &&
	       status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool rundir_create(GError **error)
{
	if (g_mkdir_with_parents(RUNDIR, 0700))
		return fail(error, "cannot create " RUNDIR ": %s", g_strerror(errno));
	return rundir_is_trusted() ||
	       fail(error, RUNDIR " is not a folder that only this user can write to\nremove it");
}

bool rundir_link(const char *link, const char *target, GError **error)
{
	if (!rundir_create(error))
		return false;
	/* An earlier one may lead through a process that has ended. */
	unlink(link);
	if (g_mkdir_with_parents(PLAN_LINKS, 0700) || symlink(target, link))
		return fail(error, "cannot create %s: %s", link, g_strerror(errno));
	return true;
}

char *rundir_link_target(const char *link)
{
	if (!g_str_has_prefix(link, PLAN_LINKS "/") || !rundir_is_trusted())
		return NULL;

	g_autofree char *target = g_file_read_link(link, NULL);

	return target && !g_str_has_prefix(target, "/proc/") ? g_steal_pointer(&target) : NULL;
}

static void remove_unless(const char *folder, const char *pattern, GHashTable *kept)
{
	g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (g_pattern_match_simple(pattern, name) && !g_hash_table_contains(kept, path))
			unlink(path);
	}
}

void rundir_tidy(const struct event_list *listed)
{
	g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);

	if (!rundir_is_trusted())
		return;
	for (guint i = 0; i < listed->events->len; i++) {
		const struct listed_event *event = listed->events->pdata[i];

		for (guint j = 0; j < event->defs->len; j++) {
			const struct event_def *def = event->defs->pdata[j];

			if (def->path)
				g_hash_table_add(used, def->path);
		}
	}
	remove_unless(PLAN_LINKS, "*", used);
	/* g_file_set_contents() writes to NAME.XXXXXX first. */
	remove_unless(RUNDIR, "*.json.??????", used);
	rmdir(PLAN_LINKS);
}
