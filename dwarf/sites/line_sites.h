/* The sites that fire each time control arrives at a line from another line, as gcov counts. */
#pragma once

#include "dwarf/sites/site.h"
#include "dwarf/sites/statement.h"

/* `positions` are those of the line's marks in `function`, in order. Appends to `sites`. */
bool line_sites_add(struct function *function, const GArray *positions, GPtrArray *sites,
		    GError **error);
/* Whether control can come to the mark from a statement outside the copy that owns it. */
bool line_sites_enters_owner(struct function *function, guint position);
