/* From the registers and the copy of a stack, or the steps that the kernel has walked, to frames.
 */
#pragma once

#include "dwarf/code/unwinder.h"
#include "probe/decode/codemap.h"
#include "probe/hit/hit.h"
#include "probe/resolve/resolve.h"

/* The rule of one frame, for probe/handler/stack_walk.h. */
struct stack_lesson {
	uint64_t address;
	bool is_first;
	struct plain_rule rule;
};

struct stack_request {
	const struct resolved_site *site; /* NULL for an event that the kernel already had */
	const struct target *target; /* likewise */
	const GArray
		*shortcuts; /* of struct shortcut, if the probe is at one of those; else NULL */
	bool skips_kernel; /* whose frames take a while to name */
	bool is_interrupted; /* by a timer, so its first address is that of an instruction */
	bool is_after_write; /* so the instruction before that is the one to name */
	GArray *lessons; /* gets those that would have let the kernel walk it; may be NULL */
};

struct stack stack_of(struct codemap *map, const struct record *record,
		      const struct stack_request *request);
/* Of struct frame: just the innermost, and the calls inlined there, of a watchpoint's hit at `pc`.
 */
GArray *stack_of_writer(struct codemap *map, const struct record *record, uint64_t pc);
