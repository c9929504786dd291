/* The C++ containers that find an element from its index, but are no arrays: deque and
 * vector<bool>. */
#pragma once

#include "dwarf/lang/pretty.h"

/* NULL for any other. */
struct pretty *cxx_blocks_prettify(const struct machine *machine, const struct value *object,
				   unsigned depth);
