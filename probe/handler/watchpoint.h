/*
 * The first step of the program of a watchpoint. It leaves `old` and `new` on the stack, where
 * compute.c finds them, whether or not the hit is then dropped.
 *
 * x86 traps after the write, so `new` is read, and exchanged with the value that was last seen.
 * aarch64 traps before it, so `old` is read, and `new` is taken from the register that a plain
 * store names.
 */
#pragma once

#include "probe/bpf/compute.h"

/* In the map `watches`, by tag. */
struct watch_slot {
	uint64_t address, bias; /* probe fills these in before it arms the watchpoint... */
	uint64_t initial, has_initial; /* ...and these after that, so no write falls between */
	uint64_t last, has_last;
	uint64_t runs;
	uint64_t is_exclusive; /* it has trapped a store-exclusive, which then fails and is tried
				  again */
};

/* Goes to `unwritten` where the trap has kept the write from being made. */
void watchpoint_emit(const struct emitter *emitter, uint32_t tag, unsigned size, label unwritten);
