/*
 * The instructions that an optimiser may not run more or less often than the source says: calls,
 * stores, and the branches that decide on them. They show where a region really runs.
 */
#pragma once

#include "dwarf/sites/arrivals.h"

enum effect {
	EFFECT_CALL = 1 << 0, /* a tail call too */
	EFFECT_STORE = 1 << 1,
	EFFECT_BRANCH = 1 << 2,
};

/* Each of these returns effects, or-ed together. */
unsigned effects_of_insn(const struct cfg *cfg, guint position);
/* Those of the region's own instructions in `block`. */
unsigned effects_in_block(const struct region *region, guint block);
/* Whether the region has one from `block` on, before control leaves it. */
bool effects_follow(const struct region *region, guint block);

/*
 * Whether `loop` belongs to the region. For an inlined copy, all of the loop's effects are the
 * copy's. A line has a branch out of the loop, and no earlier line has a branch in it: it is the
 * `for` or `while`.
 */
bool effects_control_loop(const struct region *region, guint loop);
/* Whether all the effects in `loop` are the region's, so that the loop is a part of it. */
bool effects_fill_loop(const struct region *region, guint loop);
