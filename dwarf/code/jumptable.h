/* Where a function's indirect jumps can go, from the tables that its code names. */
#pragma once

#include "dwarf/code/cfg.h"

/* Whether the instruction at `position` is an indirect jump that goes by a table's entry. */
bool jumptable_is_used_at(const struct cfg *code, guint position);
/* Appends a struct edge for each target of `jumps`, which are positions. In doubt, too many. */
void jumptable_add_edges(const struct cfg *code, struct binary *binary, const GArray *jumps,
			 GArray *edges);
