/*
 * The kernel plants a uprobe in a process for as long as some perf event was made for one of its
 * threads (`hw.target`, in trace_uprobe.c). A child gets copies of its parent's events. But when
 * the scheduler goes between two tasks whose events are all copies of the same ones, it saves time
 * by having them trade those (perf_event_context_sched_out). If the child then ends, it takes with
 * it the event that was made for the parent, and the parent is never hit again. `perf record` has
 * this fault.
 *
 * Since Linux 6.12 one inherited event with PERF_SAMPLE_READ forbids such trades. Before that, a
 * thread here watches for forks, and opens each event once more for every new process. That one
 * stays until it is closed, and not being inherited, it also keeps later children from being true
 * copies. Only a process that both forks and sees an exit before its turn has come can lose hits,
 * and that is noticed.
 */
#include "probe/scope/anchor.h"

#include "dwarf/base/bisect.h"
#include "dwarf/base/failure.h"
#include "probe/base/procs.h"
#include "tracefs/perf/perfevent.h"
#include "tracefs/perf/perfring.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define RING_BYTES (256U << 10)

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

struct change {
	uint64_t time;
	struct task_record record;
};

struct process {
	uint64_t anchored; /* when */
	GArray *fds;
};

struct anchors {
	const struct stream *clock; /* of the records, which in a time namespace is not probe's */
	GArray *types;
	GArray *guards; /* the descriptors of the events that forbid trades */

	GMutex lock; /* of all that follows, once the thread runs */
	GHashTable *processes;
	GPtrArray *rings;
	GThread *thread;
	int wake;
	uint64_t risk_end; /* an exit before this time may have taken another process's event */
	bool is_in_doubt;
};

static void close_descriptor(void *fd)
{
	close(*(int *)fd);
}

static GArray *descriptor_array(void)
{
	GArray *fds = g_array_new(FALSE, FALSE, sizeof(int));

	g_array_set_clear_func(fds, close_descriptor);
	return fds;
}

static void free_process(void *data)
{
	g_array_unref(((struct process *)data)->fds);
	g_free(data);
}

struct anchors *anchors_new(const GArray *types, const struct stream *clock)
{
	struct anchors *anchors = g_new0(struct anchors, 1);

	anchors->types = g_array_copy((GArray *)types);
	anchors->clock = clock;
	anchors->guards = descriptor_array();
	anchors->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
	g_mutex_init(&anchors->lock);
	return anchors;
}

static void open_for(struct anchors *anchors, struct process *process, int pid, int type)
{
	int fd = perfring_open_event((struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
							       .config = type,
							       .disabled = 1 },
				     pid, -1);

	if (fd >= 0)
		g_array_append_val(process->fds, fd);
	anchors->is_in_doubt |= fd < 0 && errno != ESRCH;
}

static void anchor(struct anchors *anchors, int pid)
{
	struct process *process = g_new(struct process, 1);

	process->fds = descriptor_array();
	for (guint i = 0; i < anchors->types->len; i++)
		open_for(anchors, process, pid, g_array_index(anchors->types, int, i));
	process->anchored = stream_now(anchors->clock);
	g_hash_table_insert(anchors->processes, GINT_TO_POINTER(pid), process);
}

static void take_fork(struct anchors *anchors, const struct task_record *fork)
{
	const struct process *parent =
		g_hash_table_lookup(anchors->processes, GINT_TO_POINTER(fork->parent_pid));

	if (!parent)
		return;

	bool is_process = fork->pid == fork->tid;
	/* Only the first thread of a process has the events that are not inherited. */
	bool is_copy = fork->time < parent->anchored ||
		       (is_process && fork->parent_tid != fork->parent_pid);

	if (is_process)
		anchor(anchors, fork->pid);
	if (is_copy)
		anchors->risk_end = MAX(anchors->risk_end,
					is_process ? stream_now(anchors->clock) : parent->anchored);
}

static void take_exit(struct anchors *anchors, const struct task_record *exit)
{
	if (!g_hash_table_contains(anchors->processes, GINT_TO_POINTER(exit->pid)))
		return;
	anchors->is_in_doubt |= exit->time < anchors->risk_end;
	if (exit->pid == exit->tid && procs_live_thread(exit->pid) == exit->pid)
		g_hash_table_remove(anchors->processes, GINT_TO_POINTER(exit->pid));
}

static void collect(struct anchors *anchors, GArray *changes)
{
	for (guint i = 0; i < anchors->rings->len; i++) {
		struct perfring *ring = anchors->rings->pdata[i];

		for (const struct perf_event_header *header; (header = perfring_peek(ring));
		     perfring_pop(ring, header)) {
			const struct task_record *record = (const void *)header;

			anchors->is_in_doubt |= header->type == PERF_RECORD_LOST;
			if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
				g_array_append_vals(changes,
						    &((struct change){ record->time, *record }), 1);
		}
	}
}

static void take_changes(struct anchors *anchors)
{
	g_autoptr(GMutexLocker) lock G_GNUC_UNUSED = g_mutex_locker_new(&anchors->lock);
	g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));

	/* Twice, as the birth of a task that forked on one CPU may have just come on another. */
	collect(anchors, changes);
	collect(anchors, changes);
	g_array_sort(changes, bisect_compare);
	for (guint i = 0; i < changes->len; i++) {
		const struct task_record *record = &g_array_index(changes, struct change, i).record;

		(record->header.type == PERF_RECORD_FORK ? take_fork : take_exit)(anchors, record);
	}
}

static void *watch(void *data)
{
	struct anchors *anchors = data;
	guint count = anchors->rings->len;
	g_autofree struct pollfd *fds = g_new0(struct pollfd, count + 1);

	for (guint i = 0; i <= count; i++)
		fds[i] = (struct pollfd){
			.fd = i < count ? ((struct perfring *)anchors->rings->pdata[i])->fd
					: anchors->wake,
			.events = POLLIN
		};
	while (!fds[count].revents) {
		poll(fds, count + 1, -1);
		take_changes(anchors);
	}
	return NULL;
}

static bool start_watching(struct anchors *anchors, GError **error)
{
	anchors->rings =
		perfring_open_all((struct perf_event_attr){ .task = 1, .wakeup_watermark = 1 }, -1,
				  RING_BYTES, error);
	if (!anchors->rings)
		return false;
	anchors->wake = eventfd(0, EFD_CLOEXEC);
	if (anchors->wake < 0)
		return fail(error, "cannot watch for new processes: %s", g_strerror(errno));
	anchors->thread = g_thread_new("probe", watch, anchors);
	return true;
}

/* False, with EINVAL in errno, if the kernel has no such events. */
static bool forbid_trades(struct anchors *anchors, const GArray *tids)
{
	const struct perf_event_attr guard = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_DUMMY,
					       .disabled = 1,
					       .inherit = 1,
					       .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID };

	for (guint i = 0; i < tids->len; i++) {
		int fd = perfring_open_event(guard, g_array_index(tids, int, i), -1);

		if (fd < 0 && errno != ESRCH)
			return false;
		if (fd >= 0)
			g_array_append_val(anchors->guards, fd);
	}
	return true;
}

bool anchors_follow(struct anchors *anchors, const GArray *tids, GError **error)
{
	if (!anchors->types->len || (!anchors->thread && forbid_trades(anchors, tids)))
		return true;
	if (!anchors->thread && errno != EINVAL)
		return perfevent_explain(error);
	if (!anchors->thread && !start_watching(anchors, error))
		return false;

	g_autoptr(GMutexLocker) lock G_GNUC_UNUSED = g_mutex_locker_new(&anchors->lock);

	for (guint i = 0; i < tids->len; i++) {
		int tid = g_array_index(tids, int, i);

		if (procs_tgid(tid) == tid &&
		    !g_hash_table_contains(anchors->processes, GINT_TO_POINTER(tid)))
			anchor(anchors, tid);
	}
	return true;
}

void anchors_add(struct anchors *anchors, int type)
{
	g_autoptr(GMutexLocker) lock G_GNUC_UNUSED = g_mutex_locker_new(&anchors->lock);
	GHashTableIter each;

	g_array_append_val(anchors->types, type);
	g_hash_table_iter_init(&each, anchors->processes);
	for (void *pid, *process; g_hash_table_iter_next(&each, &pid, &process);)
		open_for(anchors, process, GPOINTER_TO_INT(pid), type);
}

bool anchors_are_in_doubt(struct anchors *anchors)
{
	g_autoptr(GMutexLocker) lock G_GNUC_UNUSED = g_mutex_locker_new(&anchors->lock);

	return anchors->is_in_doubt;
}

bool anchors_close(struct anchors *anchors)
{
	if (anchors->thread) {
		eventfd_write(anchors->wake, 1);
		g_thread_join(anchors->thread);
		close(anchors->wake);
	}

	bool is_sure = !anchors->is_in_doubt;

	g_hash_table_unref(anchors->processes);
	g_clear_pointer(&anchors->rings, g_ptr_array_unref);
	g_array_unref(anchors->guards);
	g_array_unref(anchors->types);
	g_mutex_clear(&anchors->lock);
	g_free(anchors);
	return is_sure;
}
