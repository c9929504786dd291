/*
 * Signs that a call does more than run and return. The kernel's return probe replaces the return
 * address with that of a trampoline, and keeps the true ones on one list for each thread, in the
 * order of the calls (prepare_uretprobe() in kernel/events/uprobes.c). Whatever reads that address,
 * or returns in another order, is misled or killed.
 *
 * So a call is harmless only if all the code that it can reach is known, and shows none of these.
 * That is the code behind its direct calls, and a list of the C library's functions. Anything else
 * is HAZARD_UNKNOWN_CODE. The symbols of the binary add what concerns the whole program.
 */
#pragma once

#include "dwarf/code/exits.h"

enum hazard {
	HAZARD_MOVES_STACK = 1 << 0,
	HAZARD_READS_RETURN = 1 << 1,
	HAZARD_SWITCHES_STACK = 1 << 2,
	HAZARD_THROWS = 1 << 3,
	HAZARD_WALKS_STACK = 1 << 4,
	HAZARD_CANCELS = 1 << 5,
	HAZARD_SIGNAL_STACK = 1 << 6,
	HAZARD_SECCOMP = 1 << 7, /* of the running kernel, so no search here finds it */
	HAZARD_CANCELLATION_POINT = 1 << 8,
	HAZARD_UNKNOWN_CODE = 1 << 9,
	/* The kernel's probe does no harm with these. */
	HAZARD_RECURSES = 1 << 10,
	HAZARD_LONG_JUMPS = 1 << 11,
};

#define HAZARDS_HARMFUL (HAZARD_RECURSES - 1U)

/*
 * A set of enum hazard: of a whole call, or of what follows one jump out of it. The search ends at
 * the first that is among `wanted`.
 */
unsigned return_hazards_of_call(struct function *function, unsigned wanted);
unsigned return_hazards_after(const struct exit *exit, unsigned wanted);
/* Those that the binary's symbols show, which a signal handler could bring to any call. */
unsigned return_hazards_of_binary(struct binary *binary);
/* Those that show in the function's own instructions. */
unsigned return_hazards_within(struct function *function);
/* The gravest of the harmful ones, as a clause about the function for a message. */
const char *return_hazards_describe(unsigned hazards);
