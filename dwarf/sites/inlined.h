/* Where control enters an inlined copy. */
#pragma once

#include "dwarf/code/function.h"

struct inlined_entry {
	uint64_t address;
	unsigned view;
};

/* Of struct inlined_entry: control passes exactly one of them for each call. */
GArray *inlined_entries(struct function *function, struct scope *copy);
