/*
 * Where control enters an inlined copy. gcc says so, with a marker that DW_AT_entry_pc points at.
 * LLVM gives only the copy's ranges, so its entries are the arrivals at those.
 */
#pragma once

#include "dwarf/sites/arrivals.h"

/* Of struct arrival, by address. Empty if the copy is only a piece of other copies. */
GArray *inlined_arrivals(struct flowgraph *graph, struct scope *copy);
/*
 * A probe at the statement itself fires too often if the copy opens with a loop, or if the
 * statement lies before a label. Then this returns the instructions that lead to it, else NULL.
 *
 *        mov %rdi,%rbx       the way in
 *     1: call step           the entry of the copy, and the head of its loop
 *        jne 1b
 */
GPtrArray *inlined_ways_in(const struct arrival *arrival);
