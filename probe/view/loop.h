/* Prints the hits of a trace as they come, and accounts for those that were lost. */
#pragma once

#include "probe/trace/tracer.h"

/* Returns once the tracer has stopped. `max_hits` is 0 for no limit. */
bool loop_run(struct tracer *tracer, bool as_json, uint64_t max_hits, GError **error);
