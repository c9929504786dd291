/* Hands the hits of a trace to a view as they come, and accounts for those that were lost. */
#pragma once

#include "probe/trace/tracer.h"
#include "probe/view/view.h"

struct loop_limits {
	uint64_t max_hits; /* 0 for none */
	double interval; /* in seconds; likewise */
};

/* Returns once the tracer has stopped. */
bool loop_run(struct tracer *tracer, struct view *view, struct loop_limits limits, GError **error);
