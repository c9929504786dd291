/* The records of trace events, as samples in perf's buffers on all CPUs, in the order of their
 * times. */
#pragma once

#include "tracefs/perf/perfring.h"
#include "tracefs/record.h"

#include <stdbool.h>

struct sample_options {
	bool is_in_namespace; /* of PIDs, other than the first */
	bool has_large_records;
	bool needs_names; /* of threads, for events that do not record them */
	bool with_stacks;
	uint64_t register_mask; /* for those, as perf numbers the registers; may be 0 */
	const char *register_order;
};

struct samples;

struct samples *samples_open(const struct sample_options *options, GError **error);
void samples_close(struct samples *samples);

/* For perfevent.c: what its events must ask for, and the rings that they write to. */
void samples_fill_in(const struct samples *samples, struct perf_event_attr *attributes);
const GPtrArray *samples_rings(const struct samples *samples);

/* Starts a pass over what has been recorded up to the time `horizon`. */
void samples_begin_pass(struct samples *samples, uint64_t horizon);
/* NULL at the end of the pass. The record is valid until the next call. */
const struct record *samples_next(struct samples *samples);

/* How many the kernel has written, and how many it has said that it had no room for. */
/* How many of the hits that perf has `counted` have not come. */
uint64_t samples_missing(const struct samples *samples, uint64_t counted);
uint64_t samples_dropped(const struct samples *samples);
