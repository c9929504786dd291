#include "tracefs/perf/perfring.h"

#include "tracefs/refusal.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int open_event(struct perf_event_attr attributes, int owner, int cpu, unsigned long flags)
{
	attributes.size = sizeof(attributes);
	attributes.use_clockid = 1;
	attributes.clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, &attributes, owner, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int perfring_open_event(struct perf_event_attr attributes, int tid, int cpu)
{
	return open_event(attributes, tid, cpu, 0);
}

static void close_ring(void *data)
{
	struct perfring *ring = data;

	if (ring->page != MAP_FAILED)
		munmap(ring->page, ring->size + getpagesize());
	if (ring->fd >= 0)
		close(ring->fd);
	g_byte_array_unref(ring->copy);
	g_free(ring);
}

static void explain(const struct perfring *ring, GError **error)
{
	int cause = errno;
	const char *remedy = "";

	if (ring->fd >= 0 && cause == EPERM)
		remedy =
			"\nit must be locked in memory: give probe CAP_IPC_LOCK, or raise `ulimit -l`";
	else if (cause == EPERM || cause == EACCES)
		remedy = "\nrun probe as root, and in a container with CAP_SYS_ADMIN";
	g_set_error(error, REFUSAL, REFUSAL_OTHER, "cannot open a perf buffer on CPU %d: %s%s",
		    ring->cpu, g_strerror(cause), remedy);
}

GPtrArray *perfring_open_all(struct perf_event_attr attributes, int cgroup, size_t size,
			     GError **error)
{
	g_autoptr(GPtrArray) rings = g_ptr_array_new_with_free_func(close_ring);
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	attributes.sample_id_all = 1;
	attributes.sample_type = PERF_SAMPLE_TIME;
	/* Unless somebody waits for them, wake-ups are kept as rare as they can be. */
	attributes.watermark = 1;
	attributes.wakeup_watermark = attributes.wakeup_watermark ?: size;
	for (int cpu = 0; cpu < cpus; cpu++) {
		struct perfring ring = { cpu,
					 open_event(attributes, cgroup, cpu,
						    cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP),
					 MAP_FAILED, size, NULL };

		if (ring.fd < 0 && errno == ENODEV)
			continue;
		if (ring.fd >= 0)
			ring.page = mmap(NULL, size + getpagesize(), PROT_READ | PROT_WRITE,
					 MAP_SHARED, ring.fd, 0);
		if (ring.page == MAP_FAILED)
			explain(&ring, error);
		ring.copy = g_byte_array_new();
		g_ptr_array_add(rings, g_memdup2(&ring, sizeof(ring)));
		if (ring.page == MAP_FAILED)
			return NULL;
	}
	return g_steal_pointer(&rings);
}

const struct perf_event_header *perfring_peek(struct perfring *ring)
{
	const uint8_t *data = (const uint8_t *)ring->page + ring->page->data_offset;
	size_t start = ring->page->data_tail % ring->size;

	if (__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) == ring->page->data_tail)
		return NULL;

	const struct perf_event_header *record = (const void *)(data + start);

	if (start + record->size <= ring->size)
		return record;
	g_byte_array_set_size(ring->copy, 0);
	g_byte_array_append(ring->copy, data + start, ring->size - start);
	g_byte_array_append(ring->copy, data, start + record->size - ring->size);
	return (const void *)ring->copy->data;
}

void perfring_pop(struct perfring *ring, const struct perf_event_header *record)
{
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + record->size,
			 __ATOMIC_RELEASE);
}
