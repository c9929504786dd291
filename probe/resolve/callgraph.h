/* --calls: the functions below one, each resolved at its entry and its returns. */
#pragma once

#include "probe/resolve/resolve.h"

struct callgraph_request {
	const struct request *top;
	const GPtrArray *also; /* of globs */
	unsigned depth;
};

/*
 * Appends a resolution for each function to `resolutions`, which own their `call`. A reason for
 * each function that had to be left out goes to `left_out`, by its name.
 */
bool callgraph_resolve(struct targets *targets, const struct callgraph_request *request,
		       GPtrArray *resolutions, GTree *left_out, GError **error);
