/* Asks a binary much that a command could ask, for fuzz targets. Refusals are ignored. */
#pragma once

#include "dwarf/sites/site.h"

/* Takes over `image`. NULL when it is refused. */
struct binary *explore_open(GBytes *image);
void explore_variables(const struct site *site);
void explore_markers(struct binary *binary);
void explore_functions(struct binary *binary);
