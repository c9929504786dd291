/* What gcc, in splitting a function, leaves both in its head and at the start of its `.part`.
 */
#pragma once

#include "dwarf/sites/site.h"

/* The sites from `first` on are the arrivals at one line. Drops those that would count one again.
 */
void gcc_split_drop_repeats(GPtrArray *sites, guint first);
/* Whether this is the rest of an inlined copy that was entered in the head. */
bool gcc_split_continues_copy(struct function *function, struct scope *copy);
