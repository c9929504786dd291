/*
 * A uprobe holds its inode, so no other file can be given that inode's number while the probe
 * exists. The same number with another build therefore means that the file was overwritten.
 */
#include "probe/install/freshness.h"

#include "dwarf/elf/elffile.h"
#include "dwarf/elf/rooted.h"
#include "probe/base/procs.h"
#include "tracefs/kernel.h"
#include "tracefs/tracefile.h"

#include <libdeflate.h>
#include <string.h>

#define NO_ROOT "/proc/0/root"
#define BLOCK_SIZE 65536

bool freshness_reaches(const char *path, uint64_t device, uint64_t inode)
{
	struct stat status;

	return path && stat(path, &status) == 0 && status.st_dev == device &&
	       status.st_ino == inode;
}

static uint32_t checksum_of(int fd)
{
	char block[BLOCK_SIZE];
	uint32_t checksum = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0; at += size)
		checksum = libdeflate_crc32(checksum, block, size);
	return checksum;
}

/* PIDs and namespace numbers are both used again, so the root folder itself is part of this. */
static char *realm_of(const char *root)
{
	g_autofree char *process = g_path_get_dirname(root);
	g_autofree char *link = g_build_filename(process, "ns/mnt", NULL);
	struct stat folder, namespace;

	if (stat(root, &folder))
		return NULL;
	return g_strdup_printf("%jx:%jx:%jx",
			       (uintmax_t)(stat(link, &namespace) ? 0 : namespace.st_ino),
			       (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino);
}

void freshness_note(struct plan_binary *binary, const char *path)
{
	g_autofree char *realm = binary->root ? realm_of(binary->root) : NULL;
	g_auto(descriptor) fd = binary->id.build_id[0] ? -1 : elffile_open_regular(path, NULL);

	g_strlcpy(binary->realm, realm ?: "", sizeof(binary->realm));
	binary->checksum = fd < 0 ? 0 : checksum_of(fd);
}

static bool is_in_realm(const char *root, const char *wanted)
{
	g_autofree char *realm = realm_of(root);

	return g_strcmp0(realm, wanted) == 0;
}

static char *find_root(const struct plan_binary *binary)
{
	if (is_in_realm(binary->root, binary->realm))
		return g_strdup(binary->root);

	g_autoptr(GArray) pids = procs_numbers_in("/proc");

	for (guint i = 0; i < pids->len; i++) {
		g_autofree char *root =
			g_strdup_printf("/proc/%d/root", g_array_index(pids, int, i));

		if (is_in_realm(root, binary->realm))
			return g_steal_pointer(&root);
	}
	/* The container has ended, but the file may have been one that it shared with the host. */
	if (freshness_reaches(binary->path, binary->id.device, binary->id.inode))
		return NULL;
	return g_strdup(NO_ROOT);
}

static bool has_build_id(int fd, const char *build_id)
{
	g_autoptr(elffile) file = elffile_adopt(dup(fd), "", NULL);

	return file && strcmp(file->id.build_id, build_id) == 0;
}

static enum event_state judge_file(const struct plan_binary *binary, int fd)
{
	struct identity now = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return EVENT_STALE;
	identity_set_file(&now, &status);
	if (binary->id.inode && !identity_same_inode(&now, &binary->id))
		return EVENT_STALE;
	if (binary->id.build_id[0])
		return has_build_id(fd, binary->id.build_id) ? EVENT_LIVE : EVENT_UNSAFE;
	if (!binary->id.inode || identity_same_build(&now, &binary->id))
		return EVENT_LIVE;
	/* `touch` changes the time too. */
	if (now.size == binary->id.size && binary->checksum && checksum_of(fd) == binary->checksum)
		return EVENT_LIVE;
	return EVENT_UNSAFE;
}

/* When a module is loaded again, the kernel puts its probes at their old offsets. */
static enum event_state judge_kernel(const struct plan_binary *binary)
{
	g_autofree char *running = kernel_build_id(binary->module);

	if (running && binary->id.build_id[0] && strcmp(running, binary->id.build_id) != 0)
		return EVENT_UNSAFE;
	return EVENT_LIVE;
}

enum event_state freshness_judge_at(const struct plan_binary *binary, const char *path)
{
	g_auto(descriptor) fd = elffile_open_regular(path, NULL);

	return judge_file(binary, fd);
}

enum event_state freshness_judge(struct plan_binary *binary)
{
	if (binary->kind != TARGET_USER)
		return judge_kernel(binary);
	if (binary->root) {
		char *root = find_root(binary);

		g_free(binary->root);
		binary->root = root;
	}

	g_auto(descriptor) fd = rooted_open(binary->root, binary->path, NULL);

	return judge_file(binary, fd);
}
