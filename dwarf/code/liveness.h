/* Whether the code makes use of what a register holds. */
#pragma once

#include "dwarf/code/callers.h"

/* In the order of their strength. */
enum use {
	USE_NONE,
	USE_POSSIBLE, /* it is left in place for a call or a return, or for code that is not
			 understood */
	USE_SURE,
};

/* Of what it has on entry. */
enum use liveness_at_entry(struct function *function, unsigned reg);
/* Of what a call has left in it. `returns_it` says whether the caller's own result may be there. */
enum use liveness_after(struct caller call, unsigned reg, bool returns_it);
/* Whether anything in the function, or what it calls or jumps to, may set it. */
bool liveness_may_set(struct function *function, unsigned reg);
/* Whether each way to a return sets it, or keeps a parameter in it. A call may count as setting it.
 */
bool liveness_is_set_at_returns(struct function *function, unsigned reg, bool counts_calls);
