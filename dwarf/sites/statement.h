/* Reads where statements begin in a function, from its line table and its inlined copies. */
#pragma once

#include "dwarf/code/flowgraph.h"
#include "dwarf/code/function.h"

/*
 * The flow graph of a function that has DWARF, with gcc's misplaced statements put right. It is
 * made on first use, and the function's binary owns it.
 */
struct flowgraph *statement_graph(struct function *function);
