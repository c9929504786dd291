/* The records in an instance's ring buffers, from all CPUs, in the order of their times. */
#pragma once

#include "tracefs/instance.h"

#include <stdint.h>

struct record {
	uint64_t time; /* in nanoseconds, on the monotonic clock */
	int cpu;
	int type; /* the id of its event */
	int pid; /* of the thread, in the first PID namespace */
	const uint8_t *data;
	size_t size;
};

struct stream;

/* When a buffer is full, new records are dropped and counted. */
struct stream *stream_open(const struct instance *instance, GError **error);
void stream_close(struct stream *stream);
typedef struct stream stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream, stream_close)

/*
 * Starts a pass over what has been recorded. A record that is only moments old is left for a later
 * pass, as another CPU may yet commit an older one, unless this pass is the `last`.
 */
void stream_begin_pass(struct stream *stream, bool last);
/* The time of the latest record that this pass may give. */
uint64_t stream_horizon(const struct stream *stream);
/* NULL at the end of the pass. The record is valid until the next call. */
const struct record *stream_next(struct stream *stream);
/* How many records have been dropped so far. `exact` also asks about CPUs that seemed quiet. */
uint64_t stream_dropped(struct stream *stream, bool exact);

/*
 * Inside a container, getpid() is not the number that tracefs knows a process by. To learn that,
 * the process calls stream_mark() while nothing else is enabled, and then the owner reads it.
 */
bool stream_mark(const struct stream *stream);
bool stream_read_mark(struct stream *stream, int *pid, GError **error);
