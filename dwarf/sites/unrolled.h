/* Telling the turns of an unrolled loop from the pieces of one statement, which look alike in
 * DWARF. */
#pragma once

#include "dwarf/code/function.h"

/* Positions of instructions, both included. */
struct run_of_insns {
	guint first, last;
};

/* Whether the two do the same for the same place in the source, as pieces of one statement do not.
 */
bool unrolled_found(struct function *function, struct run_of_insns earlier,
		    struct run_of_insns later);
