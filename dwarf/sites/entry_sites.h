/* The sites that fire once for each call of a function. */
#pragma once

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/site.h"

/* Appends those of one copy to `sites`. */
bool entry_sites_add(const struct function_instance *copy, GPtrArray *sites, GError **error);

/* The one site that each call of this very code passes, be it a clone or a part of a function. */
struct site *entry_sites_of_code(struct function *function, GError **error);

/* Whether the function's first instruction runs more than once in a call. */
bool entry_sites_is_loop_head(struct function *function);
