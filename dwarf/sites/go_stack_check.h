/* A Go function checks its stack first, and starts over after growing it. */
#pragma once

#include "dwarf/code/function.h"

/* The address after that check, and in `regrowth` the code that starts over. Else the entry. */
uint64_t go_stack_check_skip(struct function *function, struct range *regrowth);
