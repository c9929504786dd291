/* Which engine reads each site. */
#pragma once

#include "probe/trace/engine.h"

struct choice {
	struct environment environment;
	struct captures *captures;
	GPtrArray *engines; /* those that have captures */
	struct engine *bpf; /* that one of them, or NULL */
	bool reads_by_cpu; /* some hits come by perf's events, which are opened for each CPU */
};

/* Changes nothing. `choice` must not move, and is to be cleared even after a failure. */
bool choice_make(struct choice *choice, const struct subjects *subjects,
		 const struct trace_request *request, GError **error);
void choice_clear(struct choice *choice);
