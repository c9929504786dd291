/* A reader that makes its reads itself, from memory as it is at that moment, and needs no probe. */
#pragma once

#include "probe/memory/memory.h"
#include "probe/plan/read.h"
#include "probe/resolve/globals.h"

/* For the variables of `global` in a process, or with 0 in the kernel. `unpack` needs no record. */
struct reader *snapshot_new(struct targets *targets, const struct global *global, int pid,
			    GError **error);
const struct memory *snapshot_memory(const struct reader *snapshot);
