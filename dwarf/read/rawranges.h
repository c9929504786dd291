/* Walks the address ranges of a raw DIE. */
#pragma once

#include "dwarf/read/rawdie.h"

struct rawranges {
	uint64_t start, end; /* the current range, which may be empty */
	struct cursor list; /* has failed if the ranges are damaged */
	const struct rawunit *unit;
	uint64_t base;
	bool single, done;
};

void rawranges_begin(struct rawranges *ranges, const struct rawunit *unit,
		     const struct rawdie *die);
/* An entry that only sets the base address comes out as an empty range. */
bool rawranges_next(struct rawranges *ranges);
/* Where the DIE's list starts in its section. */
bool rawranges_offset(const struct rawunit *unit, const struct rawdie *die, uint64_t *offset);
