/* The inlined calls of one Go function, each with the code that it and those within it have. */
#pragma once

#include "dwarf/go/pclntab.h"

struct inline_node {
	struct pclntab_call call; /* of the root, only `callee` */
	struct inline_node *parent, *first_child, *last_child, *next;
	unsigned depth;
	GArray *ranges; /* of struct range, in order; NULL for the root */
	uint32_t own_position; /* of its first instruction that is in no call within it */
};

/*
 * Of struct inline_node, each after its parent: so the first is the function itself. `calls` is its
 * PCLNTAB_INLINED_CALLS. NULL where the table is damaged.
 */
GPtrArray *inline_tree_read(const struct pclntab *table, const struct pclntab_function *function,
			    const GArray *calls);
