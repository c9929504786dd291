/*
 * A trace event opened through perf. Enabled in a tracefs instance, a uprobe's breakpoint is put
 * in every process that maps the file. Opened for a thread, it is put only in that thread's process
 * and in its children to come, and it goes when the descriptors close, however this process ends.
 */
#pragma once

#include "tracefs/perf/samples.h"

enum perfevent_use {
	PERFEVENT_SAMPLE,
	PERFEVENT_COUNT,
	PERFEVENT_INTERRUPT, /* a timer or a breakpoint, which is no trace event */
	PERFEVENT_PLANT, /* only has the probe planted, for a BPF program to run at */
};

struct perfevent;

/* `type` is the event's id. `samples` is for PERFEVENT_SAMPLE, and `filter` may be NULL. */
struct perfevent *perfevent_new(int type, enum perfevent_use use, const struct samples *samples,
				const char *filter);
/* One on each CPU, for a BPF program to run at. `period` is in nanoseconds. */
struct perfevent *perfevent_new_timer(uint64_t period);
/* In the processor's debug registers: on writes to so many bytes, or with 0 on an instruction. */
struct perfevent *perfevent_new_breakpoint(uint64_t address, unsigned size);
void perfevent_close(struct perfevent *event);

/* Opens it for threads and all that they start, or with NULL for everybody. Some may have ended. */
bool perfevent_follow(struct perfevent *event, const GArray *tids, GError **error);
/* Has the program run at each hit. It must have been opened for somebody. */
bool perfevent_run(struct perfevent *event, int program, GError **error);
/* The same for an interrupt: in these threads and those that they start, or with NULL on each CPU.
 */
bool perfevent_run_in(struct perfevent *event, int program, const GArray *tids, GError **error);
/* Has the thread get a signal at each hit. */
bool perfevent_signal(struct perfevent *event, int tid, int signal, GError **error);
/* Stops it, and returns how many hits passed its filter. */
uint64_t perfevent_stop(struct perfevent *event);

/* Says why perf_event_open(2) has just failed, and returns false. */
bool perfevent_explain(GError **error);
