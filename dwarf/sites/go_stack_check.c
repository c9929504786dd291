#include "dwarf/sites/go_stack_check.h"

uint64_t gostack_skip_check(struct function *function, struct range *regrowth)
{
	struct code *code =
		function_language(function) == LANGUAGE_GO ? function_code(function) : NULL;
	struct edges back =
		code && code_count(code) ? code_predecessors(code, 0) : (struct edges){ 0 };
	bool calls = false;

	*regrowth = (struct range){ 0 };
	if (back.count != 1)
		return function->entry;

	guint first = back.to[0];

	for (; code_only_falls_into(code, first); first--)
		calls |= code_insn(code, first - 1)->flow == FLOW_CALL;

	struct edges checks = code_predecessors(code, first);
	guint last_check = 0;

	for (guint i = 0; i < checks.count; i++)
		if (code_insn(code, checks.to[i])->flow == FLOW_BRANCH)
			last_check = MAX(last_check, checks.to[i]);
	if (!calls || !last_check || last_check >= first)
		return function->entry;
	*regrowth = (struct range){ code_insn(code, first)->address,
				    code_insn(code, back.to[0])->address + 1 };
	return code_insn(code, last_check + 1)->address;
}
