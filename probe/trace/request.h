/* What of the command line bears on a trace. All of it is borrowed. */
#pragma once

#include "probe/spec/selection.h"

struct targets;

enum engine_choice {
	ENGINE_AUTO,
	ENGINE_BPF,
	ENGINE_TRACEFS,
};

struct trace_request {
	enum engine_choice engine;
	const struct selection *selection;
	bool is_summary;
	bool may_tally; /* that needs nothing of a hit but its keys and value */
	bool only_counts, with_stacks, force;
	unsigned call_depth; /* of the trees, where calls are followed; else 0 */
	bool has_watchpoints;
	bool is_profile; /* so the other hits are samples of those calls */
	char *const *command; /* may be NULL */
	bool keeps_stdout; /* for probe's own output, so the command's goes to stderr */
	const GArray *pids; /* of int; may be NULL */
	const char *cgroup; /* its folder, or NULL. Then `pids` were in it at first */
	double duration; /* 0 when not given, as is the next */
	uint64_t max_rate;
	struct targets *targets; /* for the files that stacks lead into */
};

/* To some tasks and their descendants. */
static inline bool request_is_scoped(const struct trace_request *request)
{
	return request->command || (request->pids && !request->cgroup);
}
