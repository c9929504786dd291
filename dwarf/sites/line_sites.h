/* The sites that fire each time control arrives at a line from another line, as gcov counts. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/sites/statement.h"

/* `positions` are those of the line's marks in `function`, in order. Appends to `sites`. */
bool arrival_add_sites(struct function *function, const GArray *positions, GPtrArray *sites,
		       GError **error);
/* Whether control can come to the mark from a statement outside the copy that owns it. */
bool arrival_enters_owner(struct function *function, guint position);
