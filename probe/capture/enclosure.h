/*
 * Which call a hit has come in. A call that longjmp() or an exception has ended still seems open,
 * and so does one whose fiber is suspended. So a call counts only if the hit's stack has its frame.
 */
#pragma once

#include "probe/capture/calltree.h"

struct enclosure {
	struct open_call call;
	guint frames; /* of the stack, from the innermost, that are that call's or below it */
	bool has_own_frame; /* the last of them is of its function, which has made no tail call */
	bool is_sure; /* else the stack is cut below where that frame would be */
};

/* `calls` is from calltree_open_calls(). False if none has the hit. */
bool enclosure_find(const GArray *calls, const struct stack *stack, bool wants_outermost,
		    struct enclosure *found);
