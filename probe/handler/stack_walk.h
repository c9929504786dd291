/*
 * Walks a program's stack in the kernel, by a table of rules from the call-frame information:
 *
 *     (process, return address) -> the CFA is %rsp + 48, and %rbp is saved 24 below that
 *
 * The table starts empty. A walk that comes to an address without a rule gives up, and the hit
 * takes a copy of the stack instead (stack_copy.h). probe unwinds that, and enters the rule of each
 * frame on its way. So the table holds only code that runs, and probe's unwinder stays the one
 * judge of what a frame is: signal frames, Go's switches of stack and code without rules are always
 * copied.
 */
#pragma once

#include "dwarf/code/unwinder.h"
#include "probe/bpf/compute.h"

/* Whether the kernel says enough of its tasks. */
bool stack_walk_is_possible(const struct environment *environment);
size_t stack_walk_table_size(void);

/* Fills in `walk` and `steps` of the scratch buffer. Changes R8 and R9. */
void stack_walk_emit(struct assembler *code, const struct environment *environment, bool is_user,
		     bool has_kernel_frames);

/* `table` is the environment's `rules`, mapped. False if it had that rule, or cannot hold it. */
bool stack_walk_teach(void *table, uint64_t space, uint64_t address, bool is_first,
		      const struct plain_rule *rule);
/* Makes all rules void, as when some process has other code at an address that has one. */
void stack_walk_forget(volatile struct globals *globals);
