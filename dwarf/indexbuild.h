/* Turns what a scan found into an index image. */
#pragma once

#include "dwarf/region.h"
#include "dwarf/scan.h"

/* False when there is no memory for it. */
bool indexbuild_image(struct scan *scan, struct region *image);
