/* The containers of C++'s standard library that keep each element in a node of its own. */
#pragma once

#include "dwarf/lang/pretty.h"

/* NULL for any other object. */
struct pretty *cxx_nodes_prettify(const struct machine *machine, const struct value *object,
				  unsigned depth);
