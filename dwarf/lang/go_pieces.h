/* Mends the pieces in which Go's compiler describes a variable that it has taken apart. */
#pragma once

#include "dwarf/values/value.h"

/* For Go's table. Takes over `location`, and returns one whose pieces are where they belong. */
struct value *go_pieces_mend(struct value *location, struct type *type);
