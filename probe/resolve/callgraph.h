/*
 * A function whose calls are followed, and those below it. Each is the spec `NAME%return
 * result=$retval`, paired with an entry that has the parameters, or the top one's own arguments.
 */
#pragma once

#include "probe/resolve/resolve.h"

struct callgraph_request {
	const char *option; /* for messages */
	const struct request *top;
	const GPtrArray *also; /* of globs; may be NULL */
	unsigned depth;
	bool has_no_parameters; /* so the top function has only the arguments that it is given */
};

/*
 * Appends a resolution for each function to `resolutions`, which is empty. They own their `call`. A
 * reason for each function that had to be left out goes to `left_out`, by its name. At depth 1 none
 * has.
 */
bool callgraph_resolve(struct targets *targets, const struct callgraph_request *request,
		       GPtrArray *resolutions, GTree *left_out, GError **error);
