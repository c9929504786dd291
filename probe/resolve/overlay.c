#include "probe/resolve/overlay.h"

#include "dwarf/elf/elffile.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Documentation/admin-guide/mm/pagemap.rst */
#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_OF_FILE (1ULL << 61)
#define PAGE_FRAME_MASK ((1ULL << 55) - 1)

/* Of each segment. */
#define MAX_PAGES_TRIED 16

enum verdict {
	PAGES_UNKNOWN,
	PAGES_SAME,
	PAGES_DIFFERENT,
};

static bool read_of(int pid, const char *name, uint64_t at, void *into, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_read = fd >= 0 && pread(fd, into, size, (off_t)at) == (ssize_t)size;

	if (fd >= 0)
		close(fd);
	return is_read;
}

/* 0 unless the page is a file's own. Reading a byte of it brings it in. */
static uint64_t page_frame(int pid, uint64_t address)
{
	uint64_t entry = 0;
	char byte;

	if (!read_of(pid, "mem", address, &byte, 1) ||
	    !read_of(pid, "pagemap", address / getpagesize() * sizeof(entry), &entry,
		     sizeof(entry)))
		return 0;
	return entry & PAGE_IS_PRESENT && entry & PAGE_IS_OF_FILE ? entry & PAGE_FRAME_MASK : 0;
}

static enum verdict compare_segment(int pid, const struct mapping *mapping, int fd)
{
	size_t size = MIN(mapping->end - mapping->start, (size_t)MAX_PAGES_TRIED * getpagesize());
	char *own = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)mapping->offset);
	enum verdict verdict = PAGES_UNKNOWN;

	if (own == MAP_FAILED)
		return verdict;
	for (size_t at = 0; verdict == PAGES_UNKNOWN && at < size; at += getpagesize()) {
		uint64_t theirs = page_frame(pid, mapping->start + at);
		uint64_t ours = page_frame(getpid(), (uintptr_t)own + at);

		/* The kernel may move a page at any time. */
		if (theirs && ours && theirs == page_frame(pid, mapping->start + at))
			verdict = theirs == ours ? PAGES_SAME : PAGES_DIFFERENT;
	}
	munmap(own, size);
	return verdict;
}

/*
 * A page with a breakpoint in it is a private copy, and on Linux 6.18 stays one when the breakpoint
 * has gone. That may be all the code there is, so the file's other segments are asked too.
 */
static enum verdict compare_pages(int pid, const struct mapping *mapping, int fd)
{
	enum verdict verdict = compare_segment(pid, mapping, fd);
	g_autoptr(GPtrArray) segments =
		verdict == PAGES_UNKNOWN ? procs_mappings_around(pid, mapping) : NULL;

	for (guint i = 0; verdict == PAGES_UNKNOWN && i < segments->len; i++)
		verdict = compare_segment(pid, segments->pdata[i], fd);
	return verdict;
}

bool overlay_is_copied_up(int pid, const struct mapping *mapping, int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
	       compare_pages(pid, mapping, fd) == PAGES_DIFFERENT;
}

/* The layers are named as whoever mounted them saw them, which for a container is as seen from
 * here. */
static char *find_in_layers(int pid, const struct mapping *mapping, const char *options,
			    const char *within)
{
	g_auto(GStrv) words = g_strsplit_set(options, ",:=", -1);

	for (char **word = words; *word; word++) {
		g_autofree char *layer = g_strcompress(*word);
		g_autofree char *path = g_build_filename(layer, within, NULL);
		int fd = *layer == '/' ? elffile_open_regular(path, NULL) : -1;
		bool is_it = fd >= 0 && compare_pages(pid, mapping, fd) == PAGES_SAME;

		if (fd >= 0)
			close(fd);
		if (is_it)
			return g_steal_pointer(&path);
	}
	return NULL;
}

/* `36 25 0:32 / /merged rw - overlay overlay rw,lowerdir=/a:/b,upperdir=/u,workdir=/w` */
static char *find_in_mount(int pid, const struct mapping *mapping, const char *path,
			   const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", 6);

	if (g_strv_length(words) < 6 || !strstr(words[5], " - overlay "))
		return NULL;

	g_autofree char *root = g_strcompress(words[3]);
	g_autofree char *point = g_strcompress(words[4]);
	g_autofree char *within = g_str_has_prefix(path, point)
					  ? g_build_filename(root, path + strlen(point), NULL)
					  : NULL;

	return within ? find_in_layers(pid, mapping, strrchr(line, ' ') + 1, within) : NULL;
}

char *overlay_find_lower(int pid, const struct mapping *mapping, const char *path)
{
	g_autofree char *name = g_strdup_printf("/proc/%d/mountinfo", pid);
	g_autofree char *text = NULL;
	char *lower = NULL;

	g_file_get_contents(name, &text, NULL, NULL);
	for (char *rest = text, *line; !lower && (line = strsep(&rest, "\n"));)
		lower = find_in_mount(pid, mapping, path, line);
	return lower;
}
