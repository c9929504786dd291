/* The records' forms are those of perf_event_open(2). */
#include "tracefs/sideband.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DATA_PAGES 64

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
	GPtrArray *rings; /* of struct perf_event_mmap_page */
	GQueue events;
	bool lost;
};

static size_t ring_size(void)
{
	return (size_t)getpagesize() * (DATA_PAGES + 1);
}

static void unmap_ring(void *ring)
{
	munmap(ring, ring_size());
}

/* The mapping keeps the event alive. */
static void *open_ring(int cpu)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return NULL;

	void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	close(fd);
	return ring == MAP_FAILED ? NULL : ring;
}

struct sideband *sideband_open(void)
{
	struct sideband *sideband = g_new0(struct sideband, 1);
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	sideband->rings = g_ptr_array_new_with_free_func(unmap_ring);
	for (int cpu = 0; cpu < cpus; cpu++) {
		void *ring = open_ring(cpu);

		if (ring)
			g_ptr_array_add(sideband->rings, ring);
	}
	return sideband;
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

static void drain(struct sideband *sideband, struct perf_event_mmap_page *ring)
{
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	size_t size = head - ring->data_tail, start = ring->data_tail % ring->data_size;
	size_t before_wrap = MIN(size, ring->data_size - start);
	const char *data = (const char *)ring + ring->data_offset;

	if (!size)
		return;

	g_autofree char *records = g_malloc(size);

	memcpy(records, data + start, before_wrap);
	memcpy(records + before_wrap, data, size - before_wrap);
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	for (size_t at = 0; at < size;) {
		const struct perf_event_header *header = (const void *)(records + at);

		take_record(sideband, header);
		at += header->size;
	}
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
