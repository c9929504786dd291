/* From -x, -k, -m, -p and --target-ns to the binary that is meant. */
#pragma once

#include "probe/base/report.h"
#include "probe/resolve/targets.h"

/*
 * Calls `attempt` on what the request targets. A process has several binaries, and the running
 * kernel has modules, which may define `function`: the next is tried while attempts fail with
 * FAILURE_NOT_FOUND.
 */
bool target_try(struct targets *targets, const struct request *request, const char *function,
		target_attempt attempt, void *data, GError **error);
/* Just the first of those. */
struct target *target_first(struct targets *targets, const struct request *request, GError **error);
/* Whether the request is for a program or library. */
bool target_is_user(const struct query *query, const struct request *request);

/* A program or library at exactly this path. `root` may be NULL. */
struct target *target_at_path(struct targets *targets, const char *root, const char *path,
			      GError **error);
struct mapping;
/* A file that process `pid` has mapped. */
struct target *target_of_mapping(struct targets *targets, int pid, const struct mapping *mapping,
				 GError **error);
