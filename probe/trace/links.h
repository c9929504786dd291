/*
 * Many uprobes by one BPF link, from Linux 6.6. tracefs compares each new uprobe with all the
 * others, and waits for several grace periods to close an event. But a link is for one process or
 * for all, and does not follow forks. So it serves a trace of every process, or of one that is not
 * expected to fork; scope/blindspots notices if that does all the same.
 */
#pragma once

#include "dwarf/binary/binary.h"
#include "probe/plan/plan.h"
#include "probe/trace/request.h"

/* Whether they can serve for the uprobes in this file. */
bool links_can_serve(const struct trace_request *request, struct binary *binary);
/*
 * `program` is from loader_load_for_link(), and `process` is 0 for all. Returns the link's
 * descriptor, or -1.
 */
int links_attach(int program, const struct plan_event *event, int process, GError **error);
