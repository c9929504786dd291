/* The records' forms are those of perf_event_open(2). */
#include "tracefs/perf/sideband.h"

#include "tracefs/perf/perfring.h"

#include <string.h>

#define RING_SIZE (256U << 10)

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

/* A fork or an exit. A new name, as at an exec, starts with the same `pid`. */
struct task_record {
	struct perf_event_header header;
	uint32_t pid, parent, tid;
};

struct sideband {
	GPtrArray *rings; /* of struct perfring */
	GQueue events;
	bool lost;
};

struct sideband *sideband_open(int cgroup)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	struct perf_event_attr wanted = {
		.mmap = 1, .mmap2 = 1, .comm = 1, .comm_exec = 1, .task = 1
	};

	sideband->rings = perfring_open_all(wanted, cgroup, RING_SIZE, NULL) ?: g_ptr_array_new();
	return sideband;
}

bool sideband_is_open(const struct sideband *sideband)
{
	return sideband->rings->len;
}

void sideband_close(struct sideband *sideband)
{
	if (!sideband)
		return;
	g_ptr_array_unref(sideband->rings);
	g_queue_clear_full(&sideband->events, g_free);
	g_free(sideband);
}

static struct sideband_event *decode_map(const struct mmap2_record *record)
{
	size_t size = strlen(record->path) + 1;
	struct sideband_event *event = g_malloc0(sizeof(*event) + size);

	event->kind = SIDEBAND_MAP;
	event->pid = (int)record->pid;
	event->start = record->start;
	event->size = record->size;
	event->offset = record->offset;
	event->inode = record->inode;
	memcpy(event->path, record->path, size);
	return event;
}

/* NULL for what concerns only a thread. */
static struct sideband_event *decode_task(const struct task_record *record)
{
	struct sideband_event event = { .pid = (int)record->pid, .parent = (int)record->parent };
	unsigned type = record->header.type;

	if (type == PERF_RECORD_COMM && (record->header.misc & PERF_RECORD_MISC_COMM_EXEC))
		event.kind = SIDEBAND_EXEC;
	else if (type == PERF_RECORD_FORK && record->pid == record->tid)
		event.kind = SIDEBAND_FORK;
	else if (type == PERF_RECORD_EXIT && record->pid == record->tid)
		event.kind = SIDEBAND_EXIT;
	else
		return NULL;
	return g_memdup2(&event, sizeof(event));
}

static void take_record(struct sideband *sideband, const struct perf_event_header *header)
{
	struct sideband_event *event = header->type == PERF_RECORD_MMAP2
					       ? decode_map((const struct mmap2_record *)header)
					       : decode_task((const struct task_record *)header);

	sideband->lost |= header->type == PERF_RECORD_LOST;
	if (!event)
		return;
	memcpy(&event->time, (const char *)header + header->size - sizeof(event->time),
	       sizeof(event->time));
	g_queue_push_tail(&sideband->events, event);
}

static void drain(struct sideband *sideband, struct perfring *ring)
{
	for (const struct perf_event_header *record; (record = perfring_peek(ring));
	     perfring_pop(ring, record))
		take_record(sideband, record);
}

static int compare_times(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
	const struct sideband_event *a = left, *b = right;

	return (a->time > b->time) - (a->time < b->time);
}

void sideband_collect(struct sideband *sideband)
{
	guint before = sideband->events.length;

	for (guint i = 0; i < sideband->rings->len; i++)
		drain(sideband, sideband->rings->pdata[i]);
	if (sideband->events.length != before)
		g_queue_sort(&sideband->events, compare_times, NULL);
}

struct sideband_event *sideband_next(struct sideband *sideband, uint64_t time)
{
	const struct sideband_event *oldest = g_queue_peek_head(&sideband->events);

	return oldest && oldest->time <= time ? g_queue_pop_head(&sideband->events) : NULL;
}

bool sideband_exec_follows(const struct sideband *sideband, int pid)
{
	for (const GList *link = sideband->events.head; link; link = link->next) {
		const struct sideband_event *event = link->data;

		if (event->kind == SIDEBAND_EXEC && event->pid == pid)
			return true;
	}
	return false;
}

bool sideband_take_loss(struct sideband *sideband)
{
	bool lost = sideband->lost;

	sideband->lost = false;
	return lost;
}
