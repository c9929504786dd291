/*
 * Many uprobes by one BPF link, from Linux 6.6. tracefs compares each new uprobe with all the
 * others, and waits for several grace periods to close an event. But a link is for one process or
 * for all, and does not follow forks, so it serves only a trace of every process.
 */
#pragma once

#include "probe/plan/plan.h"

bool links_are_offered(void);
/* `program` is from loader_load_for_link(). Returns the link's descriptor, or -1. */
int links_attach(int program, const struct plan_event *event, GError **error);
