/* Keeps the probes in all the tasks of the scope, and knows when some may have been without. */
#pragma once

#include "probe/trace/choice.h"

struct coverage;

/* `uprobes` has the ids of those events, as int. The rest must outlive the result. */
struct coverage *coverage_new(const struct trace_request *request, const struct choice *choice,
			      GArray *uprobes, bool has_links, const struct stream *clock,
			      GError **error);
void coverage_free(struct coverage *coverage);

/* Before the engines follow these threads. */
bool coverage_follow(struct coverage *coverage, const GArray *tids, GError **error);
/* One more uprobe event, before an engine opens that. */
bool coverage_add(struct coverage *coverage, int uprobe, GError **error);
void coverage_start(struct coverage *coverage, uint64_t now);
/* Call it often, with a time up to which the kernel's buffers are complete. Failing ends the trace.
 */
bool coverage_keep_up(struct coverage *coverage, uint64_t horizon, GError **error);
/* Before the engines stop. */
void coverage_stop(struct coverage *coverage, uint64_t end);
/* After that, or in its place: closes the probes' events that it has opened. */
void coverage_release(struct coverage *coverage);
/* Why hits may have been missed so far, or NULL. */
const char *coverage_doubt(const struct coverage *coverage);
