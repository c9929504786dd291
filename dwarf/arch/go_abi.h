/*
 * Go's own calling convention, ABIInternal (cmd/compile/abi-internal.md in Go's source). A value
 * takes one register for each of its scalar parts if they all fit, and else goes on the stack
 * whole. Results start again at the first register. The caller's frame has, each aligned to a word:
 *
 *     | parameters on the stack | results on the stack | room to spill the other parameters |
 */
#pragma once

#include "dwarf/arch/machine.h"

/* Start one as { machine }, and give it all parameters in order, and then all results. */
struct go_abi {
	const struct machine *machine;
	unsigned integers, floats; /* the registers that are taken */
	uint64_t stack_size, spill_size;
	bool is_at_results;
};

void go_abi_add_parameter(struct go_abi *call, struct type *type);
/* Its pieces, not typed. NULL if it is on the stack instead, `offset` bytes from the CFA. */
struct value *go_abi_add_result(struct go_abi *call, struct type *type, uint64_t *offset);
/* Of all three parts of the caller's frame. */
uint64_t go_abi_size(const struct go_abi *call);
