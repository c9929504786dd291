/*
 * Evidence that the arrivals at a region count it exactly (see arrivals.h).
 *
 * A compiler that loses or misplaces a row leaves no trace of that, so faults cannot be looked for.
 * Instead the rows must be borne out by what it cannot move: the region's own calls, stores and
 * branches, and the order of the lines around it. `scripts/bench exactness` measures how often a
 * region that passes is wrong all the same.
 */
#pragma once

#include "dwarf/sites/arrivals.h"

/*
 * `arrivals` are all those at one region, and not none. Returns NULL if they are exact, and else a
 * clause that tells the user why they may not be.
 */
const char *exactness_of_region(const GArray *arrivals);
