/*
 * Load-linked, store-conditional sequences, such as aarch64's
 *     1: ldxr w1, [x0]; add w1, w1, #1; stxr w2, w1, [x0]; cbnz w2, 1b
 * Any trap between the load and the store makes the store fail. With a probe there, the loop never
 * ends. The kernel keeps its own probes out of them, but not uprobes.
 */
#pragma once

#include "dwarf/code/function.h"

/* Positions of instructions, both included: from the load to the branch that tries again. */
struct atomic_loop {
	guint first, last;
};

/* Whether a probe on the instruction would break such a sequence. */
bool atomic_holds(struct binary *binary, const struct insn *insn);
/*
 * The loop that opens with a straight line to `position`, if control enters it only at its load
 * and leaves it only to the instruction after it. To the source it is one operation.
 */
bool atomic_find_loop(const struct cfg *code, guint position, struct atomic_loop *loop);
/* Whether the function starts with an exclusive load, and only retries lead back there. */
bool atomic_opens(struct function *function);
