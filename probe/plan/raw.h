/*
 * From the kernel's fetch syntax to a value tree. Only what arrives as such text is read here: a
 * raw argument of a spec, a stored plan and an installed probe.
 */
#pragma once

#include "probe/plan/lower.h"
#include "tracefs/definition.h"

/* Typed as `arg` says, and unavailable if the kernel would refuse it. */
struct value *raw_value(const struct lowering *where, const struct event_arg *arg);
/* Whether the running kernel would follow its pointers truly. The error completes "it ...". */
bool raw_check_loads(const struct lowering *where, const char *fetch, GError **error);

/* The same fetch for a probe at another address: one that counts from the program counter changes.
 */
char *raw_move(const struct lowering *from, const struct lowering *to, const char *text,
	       GError **error);
