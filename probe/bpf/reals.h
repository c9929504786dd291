/*
 * Floating point as instructions. BPF has none, so these work on the bits of doubles, and round to
 * nearest as IEEE 754 does. Like the other operators they never branch: a condition is a mask or a
 * factor.
 */
#pragma once

#include "dwarf/values/operation.h"
#include "probe/bpf/assembler.h"

/*
 * As operators_apply(), for the operations from OP_REAL_EQUAL on. It also changes R5, and the slot
 * of the stack at `spare` with the one below.
 */
void reals_apply(struct assembler *code, enum value_operation operation, int spare);
