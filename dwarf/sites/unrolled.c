#include "dwarf/sites/unrolled.h"

#define MAX_COMPARED 64

static bool is_same_place(struct function *function, const struct insn *a, const struct insn *b)
{
	const struct line_row *first = function_row_at(function, a->address);
	const struct line_row *second = function_row_at(function, b->address);

	return first && second && first->line == second->line && first->column == second->column &&
	       first->file == second->file;
}

/* A call's arguments are set up by like moves, so only what a statement is there for can tell. */
static bool is_same_deed(const struct cfg *code, const struct insn *a, const struct insn *b,
			 bool are_last)
{
	/* The last turn's call may have become a jump. */
	if (a->flow != FLOW_NEXT || b->flow != FLOW_NEXT)
		return a->flow != FLOW_NEXT && b->flow != FLOW_NEXT &&
		       (a->flow == FLOW_BRANCH
				? b->flow == FLOW_BRANCH && are_last
				: a->target == b->target && cfg_find(code, a->target) <= 0);
	return a->opcode == b->opcode && a->writes_memory == b->writes_memory && are_last;
}

bool unrolled_found(struct function *function, struct run_of_insns earlier,
		    struct run_of_insns later)
{
	const struct cfg *code = function_cfg(function);

	for (guint i = earlier.last - MIN(earlier.last - earlier.first, MAX_COMPARED);
	     i <= earlier.last; i++)
		for (guint j = later.last - MIN(later.last - later.first, MAX_COMPARED);
		     j <= later.last; j++)
			if (is_same_deed(code, cfg_insn(code, i), cfg_insn(code, j),
					 i == earlier.last && j == later.last) &&
			    is_same_place(function, cfg_insn(code, i), cfg_insn(code, j)))
				return true;
	return false;
}
