/* Which scope a statement stands in. A row of the line table does not say. */
#pragma once

#include "dwarf/code/flowgraph.h"
#include "dwarf/code/function.h"

/* Sets `owner` in each of `statements`, which were made from the function's rows, in their order.
 */
void statement_scope_find_owners(struct function *function, GArray *statements);
/* The innermost lexical block of its owner that is open at the statement, or else that owner. */
struct scope *statement_scope_block(struct function *function, const struct statement *statement);
