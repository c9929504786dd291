#include "dwarf/sites/go_stack_check.h"

uint64_t go_stack_check_skip(struct function *function, struct range *regrowth)
{
	struct cfg *code =
		function_language(function)->moves_stacks ? function_cfg(function) : NULL;
	struct edges back =
		code && cfg_count(code) ? cfg_predecessors(code, 0) : (struct edges){ 0 };
	bool calls = false;

	*regrowth = (struct range){ 0 };
	if (back.count != 1)
		return function->entry;

	guint first = back.to[0];

	for (; cfg_only_falls_into(code, first); first--)
		calls |= cfg_insn(code, first - 1)->flow == FLOW_CALL;

	struct edges checks = cfg_predecessors(code, first);
	guint last_check = 0;

	for (guint i = 0; i < checks.count; i++)
		if (cfg_insn(code, checks.to[i])->flow == FLOW_BRANCH)
			last_check = MAX(last_check, checks.to[i]);
	if (!calls || !last_check || last_check >= first)
		return function->entry;
	*regrowth = (struct range){ cfg_insn(code, first)->address,
				    cfg_insn(code, back.to[0])->address + 1 };
	return cfg_insn(code, last_check + 1)->address;
}
