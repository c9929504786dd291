#include "probe/install/watch.h"

#include "dwarf/base/failure.h"
#include "dwarf/elf/elffile.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/install/freshness.h"
#include "probe/install/installed.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define INTERVAL_US (G_USEC_PER_SEC / 2)

struct file {
	struct plan_event *event; /* any one that is on it */
	int lease; /* a descriptor, or -1 */
	bool is_at_path, was_renewed;
};

struct watch {
	GArray *files;
	bool force;
	GHashTable *seen; /* their keys */
	gint64 next_check;
};

static void clear_file(void *data)
{
	struct file *file = data;

	if (file->lease >= 0)
		close(file->lease);
	plan_event_unref(file->event);
}

/* The lease is asked for its state, so its signal is one that is ignored by default. */
static bool take_lease(int fd)
{
	return !fcntl(fd, F_SETSIG, SIGURG) && !fcntl(fd, F_SETLEASE, F_RDLCK);
}

static int open_inode(const struct plan_binary *binary)
{
	const char *const paths[] = { binary->reach, binary->path };

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		if (freshness_reaches(paths[i], binary->id.device, binary->id.inode))
			return elffile_open_regular(paths[i], NULL);
	return -1;
}

static bool add_file(struct watch *watch, struct plan_event *event, GError **error)
{
	struct plan_binary *binary = &event->binary;
	struct file file = { plan_event_ref(event), open_inode(binary), false, false };
	int writer = 0;

	/* NFS gives that error too, for a file that nobody writes. */
	if (file.lease >= 0 && !take_lease(file.lease)) {
		writer = errno == EAGAIN && !watch->force
				 ? procs_writer_of(binary->id.device, binary->id.inode)
				 : 0;
		close(file.lease);
		file.lease = -1;
	}
	file.is_at_path = freshness_judge(binary) != EVENT_STALE;
	g_array_append_val(watch->files, file);
	return !writer ||
	       fail(error,
		    "process %d has %s open for writing, and probes would corrupt any code that it writes\n"
		    "wait until it is done, or trace all the same with -f",
		    writer, binary->path);
}

struct watch *watch_new(bool force)
{
	struct watch watch = { g_array_new(false, false, sizeof(struct file)), force,
			       .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							     NULL) };

	g_array_set_clear_func(watch.files, clear_file);
	return g_memdup2(&watch, sizeof(watch));
}

bool watch_add(struct watch *watch, const GPtrArray *events, GError **error)
{
	for (guint i = 0; i < events->len; i++) {
		struct plan_event *event = events->pdata[i];
		g_autofree char *key = installed_binary_key(&event->binary);

		if (event->binary.kind != TARGET_USER || g_hash_table_contains(watch->seen, key))
			continue;
		if (!add_file(watch, event, error))
			return false;
		g_hash_table_add(watch->seen, g_steal_pointer(&key));
	}
	return true;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	g_array_unref(watch->files);
	g_hash_table_unref(watch->seen);
	g_free(watch);
}

/*
 * An open that will not wait, such as that of touch(1), fails and still breaks the lease. No lease
 * is granted while somebody waits to write, so asking again tells the two apart. That is done once,
 * so that a writer which tries again does get in.
 */
static bool has_writer(struct file *file)
{
	if (file->lease < 0 || fcntl(file->lease, F_GETLEASE) == F_RDLCK)
		return false;
	if (file->was_renewed)
		return true;
	file->was_renewed = true;
	return !take_lease(file->lease) || fcntl(file->lease, F_SETLEASE, F_UNLCK) ||
	       !take_lease(file->lease);
}

static bool check_contents(struct file *file, GError **error)
{
	struct plan_binary *binary = &file->event->binary;
	enum event_state state = freshness_judge(binary);

	if (state == EVENT_UNSAFE)
		return fail(error,
			    "%s was overwritten, and the probes would corrupt its new code\n"
			    "run the command again for the new file",
			    binary->path);
	file->is_at_path = state == EVENT_LIVE;
	if (!file->is_at_path)
		report_warning(
			"%s was replaced or removed: only processes that already run it are seen",
			binary->path);
	return true;
}

bool watch_check(struct watch *watch, GError **error)
{
	bool is_due = g_get_monotonic_time() >= watch->next_check;

	if (is_due)
		watch->next_check = g_get_monotonic_time() + INTERVAL_US;
	for (guint i = 0; i < watch->files->len; i++) {
		struct file *file = &g_array_index(watch->files, struct file, i);

		if (has_writer(file))
			return fail(error,
				    "%s is being overwritten, so the probes were taken out first\n"
				    "run the command again for the new file",
				    file->event->binary.path);
		if (is_due && file->is_at_path && !check_contents(file, error))
			return false;
	}
	return true;
}
