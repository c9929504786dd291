/* The records in an instance's ring buffers, from all CPUs, in the order of their times. */
#pragma once

#include "tracefs/instance.h"
#include "tracefs/record.h"

#include <stdint.h>

struct stream;

/* When a buffer is full, new records are dropped and counted. */
struct stream *stream_open(const struct instance *instance, GError **error);
void stream_close(struct stream *stream);
typedef struct stream stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(stream, stream_close)

/* Makes the buffers large enough for hits, and not only for marks. */
bool stream_enlarge(const struct stream *stream, GError **error);

/* On the clock of the records, once a mark has been read. */
uint64_t stream_now(const struct stream *stream);
/* Starts a pass over what has been recorded up to the time `horizon`. */
void stream_begin_pass(struct stream *stream, uint64_t horizon);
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
