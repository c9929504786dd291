/* A .dwp package holds the sections of many .dwo files end to end, and an index of their parts. */
#pragma once

#include "dwarf/read/sections.h"

/* The sections that the .dwo file with this id had, with the type units that it refers to. */
struct sections *dwp_extract(const char *path, uint64_t id, GError **error);
