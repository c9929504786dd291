/*
 * Whether a function can be reached only by its direct calls. Nothing is decoded for that: any
 * bytes that could be its address count as that, in data, relocations, dynamic symbols and code.
 */
#pragma once

#include "dwarf/code/callers.h"

/*
 * Of struct caller: every instruction that leads to the function. NULL unless those are known, and
 * about `most` at most.
 */
GArray *references_all_callers(struct function *function, unsigned most);

/* A call that may end with a return of the function: its own, or that of one that jumps to it. */
struct leading_call {
	struct caller call;
	bool may_end_otherwise;
};

/* Of those. NULL unless all are known, there are at most `most`, and none ends two of its calls. */
GArray *references_leading_calls(struct function *function, unsigned most);
/*
 * For each of the function's instructions, whether a computed jump could lead there. That errs the
 * other way than its graph, which may lack some targets of a `switch`.
 */
bool *references_computed_targets(struct function *function);
