#include "tracefs/rebind.h"

#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Any folder that exists will do: only the child sees what is mounted on it. */
#define STAGE "/sys"
#define STAGED_PROC "/.proc"

static bool write_definition(int events, const struct event_def *def)
{
	g_autofree char *text = definition_format(def);
	g_autofree char *line = g_strconcat(text, "\n", NULL);

	return tracefile_write_to(events, line);
}

/*
 * This writes a definition that must fail. The kernel first refuses a second semaphore for an
 * inode and offset, with EINVAL, and then a return probe among entry probes, with EEXIST.
 */
bool rebind_is_on(const struct event_def *def, int file, bool *answer, GError **error)
{
	g_auto(descriptor) events = tracefile_open("dynamic_events", O_WRONLY | O_APPEND, error);
	g_autoptr(event_def) question = definition_copy(def);

	if (events < 0)
		return false;
	g_free(question->path);
	question->path = g_strdup_printf("/proc/self/fd/%d", file);
	question->semaphore += sizeof(uint16_t);
	question->is_return = !def->is_return;
	g_ptr_array_set_size(question->args, 0);

	int cause = write_definition(events, question) ? 0 : errno;

	if (!cause) {
		/* Someone removed the event just now, so the question became one. */
		g_autofree char *removal = g_strdup_printf("-:%s/%s\n", def->group, def->name);

		tracefile_write_to(events, removal);
	}
	*answer = cause == EINVAL;
	return !cause || cause == EINVAL || cause == EEXIST ||
	       refuse(error, "cannot learn which file %s:%s is on: %s", def->group, def->name,
		      g_strerror(cause));
}

/* A deleted file cannot be mounted or linked anywhere, but /proc still leads to it. */
static bool stage_path(const char *path, int file)
{
	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *target = g_strdup_printf(STAGED_PROC "/self/fd/%d", file);

	return !unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !mount("probe", STAGE, "tmpfs", 0, NULL) && !mkdir(STAGE STAGED_PROC, 0700) &&
	       !mount("/proc", STAGE STAGED_PROC, NULL, MS_BIND | MS_REC, NULL) && !chroot(STAGE) &&
	       !chdir("/") && !g_mkdir_with_parents(folder, 0700) && !symlink(target, path);
}

/* The kernel does not enable a probe past the end of its file. Zeros take no memory. */
static int create_placeholder(const GPtrArray *defs)
{
	int file = memfd_create("probe-placeholder", 0);
	uint64_t last = 0;

	for (guint i = 0; i < defs->len; i++)
		last = MAX(last, ((const struct event_def *)defs->pdata[i])->offset);
	return file < 0 || ftruncate(file, (off_t)MIN(last, INT64_MAX - 1) + 1) ? -1 : file;
}

/* Returns an errno. */
static int add_in_child(const GPtrArray *defs, int file, int events)
{
	const struct event_def *first = defs->pdata[0];

	if (file < 0)
		file = create_placeholder(defs);
	if (file < 0 || !stage_path(first->path, file))
		return errno;
	for (guint i = 0; i < defs->len; i++)
		if (!write_definition(events, defs->pdata[i]))
			return errno;
	return 0;
}

bool rebind_add(const GPtrArray *defs, int file, GError **error)
{
	g_auto(descriptor) events = tracefile_open("dynamic_events", O_WRONLY | O_APPEND, error);
	int status;

	if (events < 0)
		return false;

	pid_t child = fork();

	if (!child)
		_exit(add_in_child(defs, file, events));
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return refuse(error, "%s", g_strerror(errno));
	return !status || refuse(error, "%s",
				 WIFEXITED(status) ? g_strerror(WEXITSTATUS(status))
						   : g_strsignal(WTERMSIG(status)));
}
