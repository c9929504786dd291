/* The sites that fire once for each call of a function. */
#pragma once

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/site.h"

/* Appends those of one copy to `sites`. */
bool entry_add_sites(const struct copy *copy, GPtrArray *sites, GError **error);

/* Whether the function's first instruction runs more than once in a call. */
bool entry_is_loop_head(struct function *function);
