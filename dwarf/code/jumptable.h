/* Where a function's indirect jumps can go, from the tables that its code names. */
#pragma once

#include "dwarf/code/decode.h"
#include "dwarf/code/digraph.h"

/* Whether the instruction at `position` is an indirect jump that goes by a table's entry. */
bool jumptable_is_used_at(const GArray *insns, guint position);
/* Appends a struct edge for each target of `jumps`, which are positions. In doubt, too many. */
void jumptable_add_edges(const GArray *insns, struct binary *binary, const GArray *jumps,
			 GArray *edges);
