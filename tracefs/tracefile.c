#include "tracefs/tracefile.h"

#include "tracefs/kernel.h"
#include "tracefs/refusal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <tracefs.h>

#define READ_SIZE 16384
#define NEEDS_ROOT "run probe as root; -D, -L, -V and -F need no privileges"

static const char *root;

static bool refuse_lockdown(GError **error)
{
	return refuse(error,
		      "the kernel is locked down, and allows no probes\n"
		      "boot it with lockdown=integrity in place of lockdown=confidentiality");
}

static bool refuse_no_tracefs(GError **error)
{
	g_autofree char *known = NULL;

	if (g_file_get_contents("/proc/filesystems", &known, NULL, NULL) &&
	    !strstr(known, "\ttracefs\n"))
		return refuse(error,
			      "this kernel has no tracefs, so it offers no probes\n"
			      "use one built with CONFIG_UPROBE_EVENTS and CONFIG_KPROBE_EVENTS");
	if (geteuid())
		return refuse(error,
			      "tracefs is not mounted, and only root may mount it\n" NEEDS_ROOT);
	return refuse(error, "tracefs is not mounted, and mounting it failed\n"
			     "mount it with `mount -t tracefs tracefs /sys/kernel/tracing`; "
			     "a container must be privileged for that");
}

static bool refuse_access(const char *path, int cause, GError **error)
{
	if (kernel_locked_down())
		return refuse_lockdown(error);
	if (cause == ENOENT)
		return refuse(error,
			      "this kernel offers no probes: %s does not exist\n"
			      "use Linux 5.10 or later, built with CONFIG_UPROBE_EVENTS or "
			      "CONFIG_KPROBE_EVENTS, and not locked down",
			      path);
	if (cause == EROFS)
		return refuse(error,
			      "tracefs is mounted read-only at %s\n"
			      "remount it with `mount -o remount,rw %s`",
			      root, root);
	/* Permission bits give EACCES. Lockdown, which only securityfs would confirm, gives this.
	 */
	if (cause == EPERM && !geteuid())
		return refuse(
			error,
			"the kernel does not let root open %s\n"
			"it is probably locked down: boot it without lockdown=confidentiality",
			path);
	return refuse(error, "cannot open %s: %s\n%s", path, g_strerror(cause),
		      geteuid() ? NEEDS_ROOT
				: "see whether a security policy keeps root from tracefs");
}

bool tracefile_check(GError **error)
{
	if (!root)
		root = tracefs_tracing_dir();
	if (!root)
		return refuse_no_tracefs(error);

	g_autofree char *path = tracefile_path("dynamic_events");
	g_auto(descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 || refuse_access(path, errno, error);
}

char *tracefile_path(const char *name)
{
	return g_build_filename(root, name, NULL);
}

bool tracefile_exists(const char *name)
{
	g_autofree char *path = tracefile_path(name);

	/* Plain access(2) would go by the real user, and leave out this process's capabilities. */
	return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) == 0 || errno != ENOENT;
}

static bool refuse_errno(const char *action, const char *name, GError **error)
{
	int cause = errno;
	g_autofree char *path = tracefile_path(name);

	if (cause == EACCES || cause == EROFS)
		refuse_access(path, cause, error);
	else
		g_set_error(error, REFUSAL, cause == ENOENT ? REFUSAL_GONE : REFUSAL_OTHER,
			    "cannot %s %s: %s", action, path, g_strerror(cause));
	errno = cause;
	return false;
}

int tracefile_open(const char *name, int flags, GError **error)
{
	g_autofree char *path = tracefile_path(name);
	int fd = open(path, (flags & ~O_TRUNC) | O_CLOEXEC);

	if (fd < 0)
		refuse_errno("open", name, error);
	return fd;
}

char *tracefile_read(const char *name, GError **error)
{
	g_auto(descriptor) fd = tracefile_open(name, O_RDONLY, error);
	char block[READ_SIZE];
	ssize_t size;

	if (fd < 0)
		return NULL;

	GString *text = g_string_new(NULL);

	while ((size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0)
		g_string_append_len(text, block, size);
	if (size < 0)
		refuse_errno("read", name, error);
	return g_string_free(text, size < 0);
}

bool tracefile_write_to(int fd, const char *text)
{
	size_t size = strlen(text);
	/* Not retried: here EINTR is the kernel's way to say that perf holds a uprobe. */
	ssize_t written = write(fd, text, size);

	if (written >= 0 && (size_t)written != size)
		errno = EIO;
	return (size_t)written == size;
}

bool tracefile_write(const char *name, const char *text, GError **error)
{
	g_auto(descriptor) fd = tracefile_open(name, O_WRONLY | O_APPEND, error);

	return fd >= 0 && (tracefile_write_to(fd, text) || refuse_errno("write to", name, error));
}

GPtrArray *tracefile_folders(const char *name)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *path = tracefile_path(name);
	DIR *folder = opendir(path);

	if (!folder)
		return names;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			g_ptr_array_add(names, g_strdup(entry->d_name));
	closedir(folder);
	return names;
}
