/* A debug file for a stripped Go program, made in memory from the runtime's table. */
#pragma once

#include "dwarf/go/moduledata.h"

/* See translation.h for what it has. A message completes "the table ...". */
struct elffile *companion_make(const struct moduledata *module, GError **error);
