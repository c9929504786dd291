/*
 * LLVM gives all the turns of an unrolled loop the same lines and the same inlined copy, so that
 * they look like the pieces of one statement (see scattered.h). Two turns:
 *
 *     line 5:3   call step
 *     line 4     inc %ebx
 *     line 5:3   call step
 *
 * Two pieces of one statement:
 *
 *     line 5:8   mov %ebx,%edi
 *     line 4     inc %ebx
 *     line 5:3   call step
 *
 * Turns do the same thing for the same line and column. Pieces do different things.
 */
#pragma once

#include "dwarf/sites/arrivals.h"

/* Whether the code that follows these two arrivals of one region is that of two turns. */
bool unrolled_are_turns(const struct arrival *earlier, const struct arrival *later);
