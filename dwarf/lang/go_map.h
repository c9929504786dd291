/* Go's maps: buckets up to Go 1.23, and Swiss tables from 1.24. For Go's table. */
#pragma once

#include "dwarf/lang/pretty.h"

/* `object` is a pointer. NULL if it is no map. */
struct pretty *go_map_prettify(const struct machine *machine, const struct value *object,
			       unsigned depth);
