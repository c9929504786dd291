/*
 * Steps through the DIEs of a unit and picks out those that the index may want. Which kind of DIE
 * comes next cannot be predicted, and a wrong guess costs more than the step itself, so the usual
 * step takes no branch: a table says how far to go, and whether to keep the DIE.
 */
#pragma once

#include "dwarf/read/rawdie.h"

#define SKIM_BATCH 8192
#define SKIM_MAX_UNIT_BYTES INT32_MAX
#define SKIM_HOPS (UINT8_MAX + 1)

/*
 * By a DIE's first byte. With `word` loaded from `word_at` and masked, the next DIE is at
 * `(offset & stays) + size + word`. Where all are zero, the DIE must be read to tell.
 */
struct skim_hops {
	uint8_t word_at[SKIM_HOPS]; /* DW_AT_sibling, a block's length, or nothing */
	uint32_t mask[SKIM_HOPS];
	uint32_t too_long[SKIM_HOPS]; /* the bit that says a length goes on in the next byte */
	uint32_t stays[SKIM_HOPS], size[SKIM_HOPS];
	int32_t descent[SKIM_HOPS];
	uint32_t wanted[SKIM_HOPS]; /* all ones, or zero */
};

struct skim_pick {
	uint32_t offset; /* in the unit */
	uint32_t depth; /* the root's children have 1 */
	uint32_t lowest; /* the least depth since the previous pick: all deeper scopes have ended */
};

struct skim {
	const struct rawunit *unit;
	struct cursor cursor; /* has failed if the unit is damaged */
	struct skim_pick place; /* of the next DIE */
	bool in_c;
	struct skim_hops hops;
};

void skim_begin(struct skim *skim, const struct rawunit *unit);
/* Returns how many it picked, and 0 at the end. */
size_t skim_next(struct skim *skim, struct skim_pick picks[SKIM_BATCH]);
