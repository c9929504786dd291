/* The sites that fire once for each call of a function. */
#pragma once

#include "dwarf/copy.h"
#include "dwarf/site.h"

/* Appends those of one copy to `sites`. */
bool entry_add_sites(const struct copy *copy, GPtrArray *sites, GError **error);

/* Whether the function's first instruction runs more than once in a call. */
bool entry_is_loop_head(struct function *function);
/*
 * Go checks its stack first, and starts over after growing it. Returns the address after that
 * check, and in `regrowth` the code that starts over. For any other function, its entry.
 */
uint64_t entry_after_stack_check(struct function *function, struct range *regrowth);
