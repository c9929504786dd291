#include "probe/base/cgroups.h"

#include "dwarf/base/failure.h"

#include <dirent.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LISTED 10
#define MAX_REMEMBERED 65536
/* As Docker, containerd, CRI-O and Podman name theirs. */
#define CONTAINER "^(?:(?:docker|cri-containerd|crio|libpod)-)?(?=[0-9a-f]{64}(?:\\.scope)?$)"

static char *find_mount(GError **error)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	char *folder = NULL;
	bool has_version_1 = false;

	for (const struct mntent *each; mounts && !folder && (each = getmntent(mounts));) {
		folder = g_str_equal(each->mnt_type, "cgroup2") ? g_strdup(each->mnt_dir) : NULL;
		has_version_1 |= g_str_equal(each->mnt_type, "cgroup");
	}
	if (mounts)
		endmntent(mounts);
	if (!folder)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "--cgroup takes cgroup v2, and %s",
			    has_version_1 ? "only cgroup v1 is mounted" : "that is not mounted");
	return folder;
}

/* It goes below a folder only if `visit` returns true. */
static void walk(const char *folder, bool (*visit)(const char *folder, void *context),
		 void *context)
{
	DIR *entries = visit(folder, context) ? opendir(folder) : NULL;

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_type != DT_DIR || g_str_equal(entry->d_name, ".") ||
		    g_str_equal(entry->d_name, ".."))
			continue;

		g_autofree char *below = g_build_filename(folder, entry->d_name, NULL);

		walk(below, visit, context);
	}
	closedir(entries);
}

struct search {
	size_t root_length;
	GRegex *unit, *container;
	GPtrArray *found;
};

static bool try_folder(const char *folder, void *context)
{
	struct search *search = context;
	bool is_it = g_regex_match(search->unit, folder + search->root_length, 0, NULL) ||
		     g_regex_match(search->container, strrchr(folder, '/') + 1, 0, NULL);

	if (is_it)
		g_ptr_array_add(search->found, g_strdup(folder));
	return !is_it;
}

static char *at_path(const char *root, const char *path)
{
	g_autofree char *whole = g_canonicalize_filename(path, NULL);
	g_autofree char *folder = g_str_has_prefix(whole, root)
					  ? g_strdup(whole)
					  : g_build_filename(root, whole, NULL);
	g_autofree char *members = g_build_filename(folder, "cgroup.threads", NULL);

	return g_file_test(members, G_FILE_TEST_EXISTS) ? g_steal_pointer(&folder) : NULL;
}

char *cgroups_find(const char *name, GError **error)
{
	g_autofree char *root = find_mount(error);
	char *folder = root && *name == '/' ? at_path(root, name) : NULL;

	if (!root || folder)
		return folder;

	g_autofree char *literal = g_regex_escape_string(name, -1);
	g_autofree char *as_unit = g_strconcat("/", literal, "(?:\\.service)?$", NULL);
	g_autofree char *as_container = g_strconcat(CONTAINER, literal, NULL);
	g_autoptr(GRegex) unit = g_regex_new(as_unit, G_REGEX_RAW, 0, NULL);
	g_autoptr(GRegex) container = g_regex_new(as_container, G_REGEX_RAW, 0, NULL);
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);

	if (*name && unit && container)
		walk(root, try_folder, &(struct search){ strlen(root), unit, container, found });
	if (found->len == 1)
		return g_ptr_array_steal_index(found, 0);
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    found->len ? "'%s' could be any of these cgroups:"
			       : "no cgroup, running unit or container is called '%s'",
		    name);
	for (guint i = 0; i < MIN(found->len, MAX_LISTED); i++)
		failure_hint(error, "%s", (const char *)found->pdata[i] + strlen(root));
	if (found->len > MAX_LISTED)
		failure_hint(error, "and %u more", found->len - MAX_LISTED);
	return NULL;
}

uint64_t cgroups_id(const char *folder)
{
	struct stat status;

	return stat(folder, &status) ? 0 : status.st_ino;
}

struct index {
	GHashTable *paths; /* by id */
	size_t root_length;
};

static bool remember(const char *folder, void *context)
{
	const struct index *index = context;
	const char *path = folder + index->root_length;

	g_hash_table_insert(index->paths,
			    g_memdup2(&(uint64_t){ cgroups_id(folder) }, sizeof(uint64_t)),
			    g_strdup(*path ? path : "/"));
	return true;
}

char *cgroups_path_of(uint64_t id)
{
	static GHashTable *paths;

	paths = paths ?: g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
	if (g_hash_table_contains(paths, &id))
		return g_strdup(g_hash_table_lookup(paths, &id));

	g_autofree char *root = find_mount(NULL);

	if (g_hash_table_size(paths) > MAX_REMEMBERED)
		g_hash_table_remove_all(paths);
	g_hash_table_insert(paths, g_memdup2(&id, sizeof(id)), NULL);
	if (root)
		walk(root, remember, &(struct index){ paths, strlen(root) });
	return g_strdup(g_hash_table_lookup(paths, &id));
}

struct listing {
	const char *file;
	GArray *numbers;
};

static bool add_members(const char *folder, void *context)
{
	const struct listing *listing = context;
	g_autofree char *path = g_build_filename(folder, listing->file, NULL);
	g_autofree char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
		g_array_append_vals(listing->numbers, &(int){ (int)strtol(line, NULL, 10) }, 1);
	return true;
}

static GArray *list(const char *folder, const char *file)
{
	struct listing listing = { file, g_array_new(false, false, sizeof(int)) };

	walk(folder, add_members, &listing);
	return listing.numbers;
}

GArray *cgroups_processes(const char *folder)
{
	return list(folder, "cgroup.procs");
}

GArray *cgroups_threads(const char *folder)
{
	return list(folder, "cgroup.threads");
}
