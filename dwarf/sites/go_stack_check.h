/*
 * A Go function first checks that its stack has room. If not, it grows the stack and starts over:
 *     f:   cmp 0x10(%r14),%rsp; jbe 1f
 *          push %rbp                           the body
 *     1:   call runtime.morestack; jmp f       the regrowth
 * A probe on the check would fire twice for such a call. So the sites of the entry and of its line
 * go to the body, and the regrowth gets none.
 */
#pragma once

#include "dwarf/code/function.h"

/* The address of the body, and the code of the regrowth. 0 if `cfg` has no such check. */
uint64_t go_stack_check_find(const struct cfg *cfg, struct range *regrowth);
/* The same for any function; without a check, its entry and an empty range. */
uint64_t go_stack_check_skip(struct function *function, struct range *regrowth);
