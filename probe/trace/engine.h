/*
 * An engine is what runs at each hit, together with the buffer that brings its records here. All
 * have their probes defined through tracefs, so that naming, safety checks and clean-up are in one
 * place. Each is given its captures, and then goes through its operations in order.
 */
#pragma once

#include "probe/capture/capture.h"
#include "probe/handler/summing.h"
#include "probe/trace/session.h"
#include "probe/trace/tables.h"
#include "probe/trace/watchpoints.h"

struct losses {
	uint64_t lost; /* hits in scope that found no room */
	uint64_t runs; /* of the programs of tracepoints, for any process; only with --max-rate */
};

/* Is given hits that were counted in the kernel. Of `record`, only what they were counted by is
 * set. */
struct tally_taker {
	void (*take)(const struct capture *capture, const struct summed *summed, void *context);
	struct reading *readings; /* which are filled in first */
	void *context;
};

struct engine {
	const struct engine_operations *operations;
	const struct trace_request *request;
	const GPtrArray *by_tag; /* the captures of the whole trace */
	GPtrArray *captures; /* its own */
};

struct engine_operations {
	/* Adds the events that it needs. */
	void (*define)(struct engine *engine, struct plan *plan);
	/* Once those exist. Some may have lost their sites. */
	bool (*open)(struct engine *engine, const struct session *session, GError **error);
	bool (*follow)(struct engine *engine, struct tasks tasks, GError **error);
	/* After the last task. What was hit before it returns need not be counted. */
	bool (*start)(struct engine *engine, GError **error);
	/* A pass gives the records up to the time `horizon`, in order. Each is valid until the
	 * next. */
	void (*begin_pass)(struct engine *engine, uint64_t horizon);
	const struct record *(*next)(struct engine *engine, struct capture **capture);
	/* Disarms its probes. What they have recorded can still be read. */
	void (*stop)(struct engine *engine);
	/* So far. They are complete once it has stopped, and all has been read. */
	struct losses (*losses)(struct engine *engine, bool is_drained);
	void (*free)(struct engine *engine);
	/* Hands over what it has counted since the last time. NULL if it counts nothing. */
	void (*collect)(struct engine *engine, const struct tally_taker *taker);
	/* The hits so far, of any process, that the kernel ran no program for. May be NULL. */
	uint64_t (*skipped)(struct engine *engine);
	/* Sleeps for at most so long, and less if it has much to read. May be NULL. */
	void (*wait)(struct engine *engine, int ms);
};

/* Programs, which write to a BPF ring buffer or only count. */
struct engine *engine_new_bpf(const struct environment *environment);
/* A site that is added while the trace runs. It has the reads of `capture`, at another place. */
struct added_site {
	const struct capture *capture;
	struct lowering where;
	struct site_notes notes;
};

/* Arms an event of the session for these threads, or all. `sites` go with those of the event. */
bool engine_add_to_bpf(struct engine *engine, struct plan_event *event, const GArray *sites,
		       const GArray *tids, GError **error);
/* Its maps, once it is open. */
struct tables *engine_tables_of_bpf(struct engine *engine);
/* Likewise. They are not armed by `start`. */
struct watchpoints *engine_watchpoints_of_bpf(struct engine *engine);
struct reader *engine_new_bpf_reader(const struct resolved_site *site, unsigned tag,
				     const void *environment);
struct reader *engine_new_tracepoint_reader(const struct existing *tracepoint,
					    const void *environment);
/* The kernel's fetches, and the events that it already has, as samples of perf events. */
struct engine *engine_new_sampler(bool with_stacks);
/* The kernel's fetches, in the session's own ftrace buffer, where they are too large for perf. */
struct engine *engine_new_ftrace(void);
