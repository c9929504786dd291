/* Follows Go's runtime from one of a thread's stacks to the other, which its tables do not tell. */
#pragma once

#include "dwarf/code/unwinder.h"
#include "probe/decode/codemap.h"

/* Where each stack goes on, beyond the frames that the walk has had. 0 if that is not known. */
struct go_switches {
	uint64_t user_stack, user_pc, system_stack, vdso_stack, vdso_pc;
};

/* `marks` are a sample's. */
struct go_switches go_switch_begin(const uint64_t *marks);
/* Whether a frame of this function, which may be NULL, is for go_switch_step(). */
bool go_switch_is_in(const char *function);
/* `place` is that of the frame, and has a binary. */
enum unwound go_switch_step(struct go_switches *switches, const char *function,
			    struct unwinder *state, struct code_place place);
