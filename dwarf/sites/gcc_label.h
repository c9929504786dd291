/*
 * A statement that has no instruction still gets a row from gcc. At the end of a block, that row
 * has the address of the label that follows, and the line table does not show labels:
 *     line 12      mov (%rsi),%eax        cell = cells[1];
 *     line 13                             break;
 *     line 17   1: test %eax,%eax         after the switch, where the other cases jump to
 * A probe at 1 would count line 13 for every case. This pass looks for a jump that must have landed
 * after the statement. The statement then lies only on the path that falls into the label.
 */
#pragma once

#include "dwarf/code/flowgraph.h"

/* Sets `is_before_label` in such statements, and connects the graph again. */
void gcc_label_find(struct flowgraph *graph);
/* For such a statement, the instruction that falls into the label. Else NULL. */
const struct insn *gcc_label_way_in(const struct flowgraph *graph,
				    const struct statement *statement);
