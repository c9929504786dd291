/*
 * Keeps an eye on the files that a session's probes are in, which may be upgraded meanwhile.
 *
 * A uprobe stays at its offset when its file is overwritten, as cp(1) does, and then runs the old
 * instruction in the new program. So each file gets a read lease (fcntl(2)): whoever opens it for
 * writing waits until the lease is given up, which is once the probes are disarmed. A file system
 * without leases leaves only looking at the file now and then.
 */
#pragma once

#include "probe/plan/plan.h"

struct watch;

/* `force` accepts a file that has a writer. */
struct watch *watch_new(bool force);
/* The programs and libraries of `events`, before those are armed. */
bool watch_add(struct watch *watch, const GPtrArray *events, GError **error);
/* Lets the writers go on. */
void watch_free(struct watch *watch);

/* Warns once of each that is replaced. Fails for one that is being written. Cheap to call often. */
bool watch_check(struct watch *watch, GError **error);
