/*
 * A program may serve its own page faults, by userfaultfd(2). A probe that reads a missing page
 * then waits for that program, while the kernel holds up the other hits on its CPU. If the serving
 * thread has one, both wait for ever. BPF programs keep off such pages (bpf/paging.h). The kernel's
 * own fetches cannot, and are refused.
 */
#pragma once

#include "probe/plan/plan.h"

/* Sets the error for such a read. `who` is "process 12" or a file. Returns false. */
bool pager_refuse(const char *who, GError **error);
/* Of events that are to be added: fails if one reads memory in a process that does so now. */
bool pager_check(const GPtrArray *events, GError **error);
