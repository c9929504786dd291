/* The records in a BPF ring buffer, which all CPUs share. */
#pragma once

#include "probe/bpf/record.h"
#include "tracefs/record.h"

struct ring;

struct ring *ring_open(const struct environment *environment, GError **error);
void ring_close(struct ring *ring);

/* Returns early if the buffer is filling up. */
void ring_wait(struct ring *ring, int ms);
/* Starts a pass over what has been recorded up to the time `horizon`. */
void ring_begin_pass(struct ring *ring, uint64_t horizon);
/* NULL at the end of the pass. The record is valid until the next call, and its `type` is its tag.
 */
const struct record *ring_next(struct ring *ring);
