/* The sites that fire each time control arrives at a line from another line, as gcov counts. */
#pragma once

#include "dwarf/sites/arrivals.h"
#include "dwarf/sites/site.h"

/* Appends the arrivals at a line in one function. `scopes` are the instances meant; NULL means all.
 */
void line_sites_choose(struct flowgraph *graph, struct place place, GHashTable *scopes,
		       GArray *arrivals);
/* Appends the sites of a line. `functions` are those that are known to have it. */
bool line_sites_add(struct place place, const GPtrArray *functions, GHashTable *scopes,
		    GPtrArray *sites, GError **error);
