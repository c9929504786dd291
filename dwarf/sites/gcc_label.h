/* gcc's marks at the end of a block have the address of the label that follows it. */
#pragma once

#include "dwarf/code/function.h"

/*
 * If no jump to `address` passes the mark at `view` there, returns the instruction that falls into
 * it. Else NULL.
 */
const struct insn *gcc_label_only_way_in(struct function *function, uint64_t address,
					 unsigned view);
