/*
 * Landings (dwarf/sites/landings.h) that are learned while a trace runs. The caller may have gone
 * through a pointer, or be in another file, so only a departure's return address shows where it is.
 *
 *     f:      jmp *%rax      CLAIM_MAKE: nobody awaits this call, so it leaves a claim on the
 * return, and is recorded. probe holds that hit back, and adds these two sites: caller: call
 * *8(%rbx)  CLAIM_WATCH mov %eax,%ebp  CLAIM_LAND
 *
 * From then on each call is watched from its start, and its departure only marks it as awaited. A
 * process that lacks the new probes watches none, so nothing depends on their being everywhere.
 *
 * The call that made the claim is older than those sites. It may have returned unseen, and what
 * lands may be a later call from the same place. So the claim holds only if the stack position and
 * the preserved registers are the same, f has not been seen to end since (CLAIM_DROP), and the
 * operand of the call instruction, read again, leads to f.
 *
 * probe withdraws the claim of a call that is over, and shows its departure. It and the landing
 * each try to enter a verdict under the claim's serial number, and the first to do so has the hit.
 */
#pragma once

#include "dwarf/values/value.h"

/* For one thread and return address. Later departures are hits at once, which can be counted in the
 * kernel. */
#define CLAIM_MAX_PER_LANDING 16

enum claim_action {
	CLAIM_NONE,
	CLAIM_MAKE,
	CLAIM_DROP,
	CLAIM_WATCH,
	CLAIM_BYPASS, /* another way to the landing than by that call */
	CLAIM_LAND,
};

/* The `int`s are of the site's reads. */
struct claim_notes {
	enum claim_action action;
	uint32_t id; /* of the function */
	int position, mark; /* the second is a hash of the registers, plus the return address */
	/* Of a departure. The serial number is 0 unless it has made a claim. */
	int serial, return_address, function;
	int64_t distance; /* of an approach, from the landing that the reads are written for */
	const struct value *callee; /* of a landing; NULL if no claim can hold there */
};
