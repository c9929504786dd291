/*
 * When two blocks end in the same instructions, gcc's cross-jumping keeps them once and lets the
 * other block jump there. It leaves the statement markers of the deleted tail before the jump:
 *     line 20      jmp 1f
 *     line 20   1: call flush
 *     line 21      ret
 * That path passes line 20 twice. The marker at the target counts for both paths, so the one before
 * the jump must not count.
 */
#pragma once

#include "dwarf/code/flowgraph.h"

/* Sets `merged_into` in such statements. */
void gcc_tail_merge_find(struct flowgraph *graph);
