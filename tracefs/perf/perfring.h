/* The ring buffer of a perf event on one CPU, as perf_event_open(2) describes it. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

struct perfring {
	int cpu, fd;
	struct perf_event_mmap_page *page;
	size_t size;
	GByteArray *copy; /* of a record that wraps round the end */
};

/* Times are on the monotonic clock. Returns -1 on failure, with the cause in errno. */
int perfring_open_event(struct perf_event_attr attributes, int tid, int cpu);

/*
 * Of struct perfring, one for each CPU that is online, each of `size` bytes, a power of two. They
 * belong to events that count nothing, and get what `attributes` asks to be told of all processes,
 * or of those in and below the folder that `cgroup` has open, unless that is -1.
 */
GPtrArray *perfring_open_all(struct perf_event_attr attributes, int cgroup, size_t size,
			     GError **error);

/* The oldest record, or NULL. It is valid until perfring_pop(). */
const struct perf_event_header *perfring_peek(struct perfring *ring);
void perfring_pop(struct perfring *ring, const struct perf_event_header *record);
