/*
 * A thread of a Go program has a system stack, for the runtime and for C, beside that of its
 * goroutine. The runtime notes where it has left the one that is not in use.
 */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/values/value.h"

enum go_mark {
	GO_MARK_USER_STACK, /* m.curg.sched.sp */
	GO_MARK_USER_PC, /* m.curg.sched.pc */
	GO_MARK_SYSTEM_STACK, /* m.g0.sched.sp */
	GO_MARK_VDSO_STACK, /* m.vdsoSP: 0 unless it has gone to the system stack to read a clock */
	GO_MARK_VDSO_PC, /* m.vdsoPC */
	GO_MARK_OTHER_STACK, /* whichever of the two the calls under way may go on in; or 0 */
	GO_MARK_COUNT,
};

/* The binary keeps them. NULL unless it has Go's runtime, with debug info, and `g` can be found. */
struct value *const *go_stacks_marks(struct binary *binary, bool is_in_go_code);

/*
 * As frame_goroutine() and call_identity_position(), as if the calls of C were on the stack of the
 * goroutine that has made them. `binary` has Go's runtime.
 */
struct value *go_stacks_goroutine(struct binary *binary, const struct site *site);
/* The first, for any place in the process or the kernel. */
struct value *go_stacks_goroutine_of_thread(struct binary *binary);
struct value *go_stacks_position(struct binary *binary, const struct site *site);
