/*
 * Go's function literals, and the bodies of its loops over a function. One that is inlined uses
 * the variables of the function that it is written in, and does not describe them again.
 */
#pragma once

#include "dwarf/code/function.h"

/* The line that a closure starts on is one of these. Before 1.21 Go does not say which. */
struct closure_start {
	unsigned earliest, latest;
};

bool closure_is(struct scope *instance);
/* Whether `instance` is a closure in the function of this name, at any depth. */
bool closure_is_in(struct scope *instance, const char *function);
/*
 * The scope that an inlined closure is written in. NULL for any other scope, and where that one is
 * not among the closure's callers.
 */
struct scope *closure_surroundings(struct function *function, struct scope *copy,
				   struct closure_start *start);
/* How much of the name of a Go function is its package, with the dot. */
size_t closure_package_length(const char *function);
