/* The sites that fire each time control arrives at a line from another line, as gcov counts. */
#pragma once

#include "dwarf/sites/arrivals.h"
#include "dwarf/sites/site.h"

/* `statements` are those of one line in `graph`, in order. Appends to `arrivals`. */
void line_sites_choose(struct flowgraph *graph, const GPtrArray *statements, GArray *arrivals);
/* Appends a site for each of `arrivals` to `sites`. */
bool line_sites_add(const GArray *arrivals, GPtrArray *sites, GError **error);
