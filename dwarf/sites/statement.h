/*
 * Reads where statements begin in a function. What a row with is_stmt means depends on the
 * compiler.
 *
 * gcc 8 and later, when optimising, write a marker for each statement of the source, even one that
 * has no instruction. Several then share an address, and their rank there is the "view":
 *     line 5 is_stmt, line 6 is_stmt, line 9      mov (%rdi),%eax
 * The last row says where the instruction came from. The markers say what control has reached.
 *
 * LLVM, and gcc at -O0, set is_stmt wherever the line differs from that of the instruction before.
 * That depends on the layout, so statements are added here where a jump would miss one.
 */
#pragma once

#include "dwarf/code/flowgraph.h"
#include "dwarf/code/function.h"

/*
 * The flow graph of a function that has DWARF, with gcc's misplaced statements put right. It is
 * made on first use, and the function's binary owns it.
 */
struct flowgraph *statement_graph(struct function *function);
