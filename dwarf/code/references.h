/*
 * Whether a function can be reached only by its direct calls. Nothing is decoded for that: any
 * bytes that could be its address count as that, in data, relocations, dynamic symbols and code.
 */
#pragma once

#include "dwarf/code/callers.h"

/* Of struct caller: every instruction that leads to the function. NULL unless those are known. */
GArray *references_all_callers(struct function *function);
