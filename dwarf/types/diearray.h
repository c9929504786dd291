/* Array types from DWARF: their bounds, and the order of their elements. */
#pragma once

#include "dwarf/binary/die.h"
#include "dwarf/values/type.h"

/* An array of arrays, with the first index outermost. `owner` is as for type_new(). */
struct type *diearray_read(GPtrArray *owner, Dwarf_Die *die, const struct language *language,
			   struct type *element);
