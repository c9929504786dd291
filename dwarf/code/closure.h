/*
 * Go's function literals, and the bodies of its loops over a function. One that is inlined uses
 * the variables of the function that it is written in, and does not describe them again.
 */
#pragma once

#include "dwarf/code/function.h"

/* Whether `instance` is written in the function of this name, at any depth. */
bool closure_is_in(struct scope *instance, const char *function);
/*
 * The scope that an inlined closure is written in, and at which `line`. NULL for any other scope,
 * and where that one is not among the closure's callers.
 */
struct scope *closure_surroundings(struct function *function, struct scope *copy, unsigned *line);
