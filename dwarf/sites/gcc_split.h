/*
 * gcc's -fpartial-inlining splits f() into a head, which it inlines, and the rest, f.part.0. It may
 * then inline that part into the head again ("rejoined"). The markers of the statements at the cut
 * stay in the head, and stand in the part as well:
 *     f:          line 5   test %edi,%edi; je 1f
 *                 line 7   jmp f.part.0
 *     f.part.0:   line 7   push %rbx
 * One pass of line 7 crosses both, so only one of them may be a site.
 */
#pragma once

#include "dwarf/sites/arrivals.h"

/* `arrivals` are those at one line, in all functions. Drops those that would count a pass again. */
void gcc_split_drop_repeats(GArray *arrivals);
/*
 * The cut can also go through a function that is inlined into f(). Its rest then has a DIE of its
 * own at the start of the part, without an entry marker. Tells whether `copy` is such a rest.
 */
bool gcc_split_continues_copy(const struct flowgraph *graph, struct scope *copy);
