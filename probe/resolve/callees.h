/* The functions that one calls or jumps to directly, from its code. */
#pragma once

#include "dwarf/code/function.h"
#include "probe/resolve/targets.h"

/* A function, and the binary that has it. The kernel's may call into modules, and theirs into it.
 */
struct code {
	struct target *target;
	struct function *function;
};

struct callees;

struct callees *callees_new(struct targets *targets);
void callees_free(struct callees *callees);
/* Of struct code, with repeats. Calls into other files and of the compiler's helpers are left out.
 */
GArray *callees_of(struct callees *callees, struct code caller, GError **error);
