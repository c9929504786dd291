/* The instructions of a binary that call a function, or jump to it, by its address or its name. */
#pragma once

#include "dwarf/code/function.h"

struct caller {
	struct function *function;
	guint position; /* in its control-flow graph */
};

/*
 * Of uint64_t, in order: the places whose bytes could be such an instruction. Finding them decodes
 * nothing. Calls through a pointer, and those from other files, are not among them.
 */
GArray *callers_candidates(const struct function *callee);
/* Whether any bytes outside the function could be a jump to this address within it. */
bool callers_may_jump_into(const struct function *function, uint64_t address);
/* False unless decoding the function around the candidate bears it out. */
bool callers_confirm(const struct function *callee, uint64_t candidate, struct caller *caller);
