#include "dwarf/elf/rooted.h"

#include "dwarf/elf/elffile.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int rooted_open(const char *root, const char *path, GError **error)
{
	if (!root)
		return elffile_open_regular(path, error);

	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int handle = top < 0 ? -1 : (int)syscall(SYS_openat2, top, path, &how, sizeof(how));
	int cause = errno;

	if (top >= 0)
		close(top);
	if (handle < 0) {
		g_set_error(error, FAILURE, cause == ENOENT ? FAILURE_NOT_FOUND : FAILURE_REFUSED,
			    "cannot open %s under %s: %s", path, root,
			    cause == ENOSYS
				    ? "this kernel has no openat2(), which came in Linux 5.6"
				    : g_strerror(cause));
		return -1;
	}

	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
	int fd = elffile_open_regular(link, NULL);

	close(handle);
	if (fd < 0)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s under %s is not a regular file that can be read", path, root);
	return fd;
}

char *rooted_path_of(const char *root, int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *path = g_file_read_link(link, NULL);
	g_autofree char *top = root ? g_file_read_link(root, NULL) : NULL;

	if (path && top && strcmp(top, "/") != 0 && g_str_has_prefix(path, top))
		return g_strdup(path + strlen(top));
	return g_steal_pointer(&path);
}
