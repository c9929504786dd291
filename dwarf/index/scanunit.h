/* One pass over the DIEs of a unit, which logs those that the index wants. */
#pragma once

#include "dwarf/index/scanlog.h"
#include "dwarf/read/rawreader.h"

#define SCANUNIT_MAX_DEPTH 1024

enum scan_outcome {
	SCAN_WHOLE,
	SCAN_NAMES_LOST, /* the rest of what was logged is good */
	SCAN_DAMAGED,
};

/* `file` tells what is code. Sets `has_code` if the unit has a live function. */
enum scan_outcome scanunit_walk(struct rawreader *reader, const struct rawunit *unit,
				const struct elffile *file, struct scanlog *log, bool *has_code);
/* Whether the root DIE's own ranges hold code, as those of an assembler unit do. */
bool scanunit_covers_code(struct rawreader *reader, const struct rawunit *unit,
			  const struct elffile *file);
