/*
 * Steps through the DIEs of a unit and picks out those that the index may want. Which kind of DIE
 * comes next cannot be predicted, and a wrong guess costs more than the step itself, so the usual
 * step takes no branch: a table says how far to go, and whether to keep the DIE.
 */
#pragma once

#include "dwarf/rawdie.h"

#define SKIM_BATCH 256

struct skim_hop {
	uint8_t size; /* with the code; 0 when the DIE must be read to tell */
	uint8_t sibling_at; /* where its DW_AT_sibling is if its children are jumped over, else 0 */
	int8_t descent;
	bool wanted;
};

struct skim_pick {
	size_t offset; /* in the unit */
	uint32_t depth; /* the root's children have 1 */
	uint32_t lowest; /* the least depth since the previous pick: all deeper scopes have ended */
};

struct skim {
	const struct rawunit *unit;
	struct cursor cursor; /* has failed if the unit is damaged */
	struct skim_pick place; /* of the next DIE */
	bool in_c;
	struct skim_hop hops[UINT8_MAX + 1]; /* by a DIE's first byte */
};

void skim_begin(struct skim *skim, const struct rawunit *unit);
/* Returns how many it picked, and 0 at the end. */
size_t skim_next(struct skim *skim, struct skim_pick picks[SKIM_BATCH]);
