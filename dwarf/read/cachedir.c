#include "dwarf/read/cachedir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MIB_SHIFT 20

struct stored {
	char *name;
	uint64_t size;
	struct timespec used;
};

bool cachedir_is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo, HOME may still be the user's, where root must not leave folders. */
static bool may_create(const char *path)
{
	g_autofree char *parent = g_canonicalize_filename(path, NULL);
	struct stat status;

	while (stat(parent, &status)) {
		g_autofree char *child = parent;

		parent = g_path_get_dirname(child);
		if (g_str_equal(parent, child))
			return false;
	}
	return status.st_uid == geteuid() || status.st_uid == 0;
}

int cachedir_open(void)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	g_autofree char *path = g_strdup(g_getenv("PROBE_CACHE_DIR"))
					?: g_build_filename(g_get_user_cache_dir(), "probe", NULL);
	struct stat status;

	if (!*path)
		return -1;

	int folder = open(path, flags);

	if (folder < 0 && errno == ENOENT && may_create(path) &&
	    g_mkdir_with_parents(path, 0700) == 0)
		folder = open(path, flags);
	if (folder >= 0 && (fstat(folder, &status) || !cachedir_is_private(&status))) {
		close(folder);
		return -1;
	}
	return folder;
}

static uint64_t size_bound(void)
{
	const char *text = g_getenv("PROBE_CACHE_MIB");
	guint64 mib;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &mib, NULL))
		mib = CACHEDIR_DEFAULT_MIB;
	return mib << MIB_SHIFT;
}

static void stored_clear(void *data)
{
	g_free(((struct stored *)data)->name);
}

static int compare_use(const void *left, const void *right)
{
	const struct timespec *a = &((const struct stored *)left)->used;
	const struct timespec *b = &((const struct stored *)right)->used;

	if (a->tv_sec != b->tv_sec)
		return a->tv_sec < b->tv_sec ? -1 : 1;
	return (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* A draft is locked for as long as its writer lives. */
static bool is_abandoned(int folder, const char *name)
{
	if (!g_str_has_suffix(name, CACHEDIR_DRAFT_SUFFIX))
		return false;

	int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return false;

	bool is_free = flock(fd, LOCK_SH | LOCK_NB) == 0;

	close(fd);
	return is_free;
}

/* Also removes the drafts that killed processes left. */
static GArray *list_entries(int folder)
{
	GArray *entries = g_array_new(false, false, sizeof(struct stored));
	struct dirent **names = NULL;
	int count = scandirat(folder, ".", &names, NULL, NULL);

	g_array_set_clear_func(entries, stored_clear);
	for (int i = 0; i < count; i++) {
		g_autofree struct dirent *item = names[i];
		struct stat status;

		if (!g_str_has_suffix(item->d_name, CACHEDIR_SUFFIX) ||
		    fstatat(folder, item->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    (is_abandoned(folder, item->d_name) && !unlinkat(folder, item->d_name, 0)))
			continue;

		struct stored entry = { g_strdup(item->d_name), status.st_size, status.st_atim };

		g_array_append_val(entries, entry);
	}
	g_free(names);
	return entries;
}

static bool evict_down_to(int folder, uint64_t bound)
{
	g_autoptr(GArray) entries = list_entries(folder);
	uint64_t total = 0;

	for (guint i = 0; i < entries->len; i++)
		total += g_array_index(entries, struct stored, i).size;
	g_array_sort(entries, compare_use);
	for (guint i = 0; i < entries->len && total > bound; i++) {
		const struct stored *entry = &g_array_index(entries, struct stored, i);

		if (unlinkat(folder, entry->name, 0) == 0 || errno == ENOENT)
			total -= entry->size;
	}
	return total <= bound;
}

/* A cache must never be what fills a disk: an entry may take a quarter of what is free. */
static bool disk_has_room(int folder, uint64_t size)
{
	struct statvfs disk;

	/* A file system without a size, such as ramfs, reports no blocks at all. */
	return fstatvfs(folder, &disk) == 0 &&
	       (!disk.f_blocks || size <= (uint64_t)disk.f_bavail * disk.f_frsize / 4);
}

bool cachedir_make_room(int folder, uint64_t size)
{
	uint64_t bound = size_bound();
	struct rlimit file_limit;

	/* Writing past this limit raises SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &file_limit) || size > file_limit.rlim_cur)
		return false;
	return size <= bound && evict_down_to(folder, bound - size) && disk_has_room(folder, size);
}
