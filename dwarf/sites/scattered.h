/*
 * LLVM has no statement markers, and gcc has none in some code. There a row has is_stmt
 * whenever the line differs from that of the instruction before. Once the optimiser has moved the
 * instructions about, one statement has several pieces, and each looks like an arrival:
 *     line 9   lea name(%rip),%rbx      hoisted out of the `if`: it runs when line 9 does not
 *     line 8   test %eax,%eax; je 1f
 *     line 9   mov %rbx,%rdi            the arrival
 *     line 10  xor %ebp,%ebp
 *     line 9   call puts                resumed: the same pass of line 9 again
 */
#pragma once

#include "dwarf/sites/arrivals.h"

/* Of the arrivals of one region, keeps one for each pass through it. */
void scattered_drop_pieces(GArray *arrivals);
