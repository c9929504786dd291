/* Gives the events of a plan names that no event in the kernel has. */
#pragma once

#include "probe/plan/plan.h"

/*
 * An event that its binary already has is refused unless `force` is given. Any other name that is
 * taken gives way to STEM_1, STEM_2 and so on. The names in `plan->remove` count as free.
 */
bool claim_names(struct plan *plan, const GPtrArray *installed, bool force, GError **error);
