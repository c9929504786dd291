/* Turns what a scan found into a part of an index. */
#pragma once

#include "dwarf/base/region.h"
#include "dwarf/index/scanlog.h"

/* Both return false when there is no memory for it. */
bool indexbuild_part(const struct scanlog *log, struct region *part);
/* The last part, which only says why some units are missing. */
bool indexbuild_gap(const char *gap, struct region *part);
