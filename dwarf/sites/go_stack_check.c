#include "dwarf/sites/go_stack_check.h"

uint64_t go_stack_check_find(const struct cfg *cfg, struct range *regrowth)
{
	struct edges back = cfg_count(cfg) ? cfg_predecessors(cfg, 0) : (struct edges){ 0 };
	bool calls = false;

	if (back.count != 1)
		return 0;

	guint first = back.to[0];

	for (; cfg_only_falls_into(cfg, first); first--)
		calls |= cfg_insn(cfg, first - 1)->flow == FLOW_CALL;

	/* A large frame takes two checks. */
	struct edges checks = cfg_predecessors(cfg, first);
	guint last_check = 0;

	for (guint i = 0; i < checks.count; i++)
		if (cfg_insn(cfg, checks.to[i])->flow == FLOW_BRANCH)
			last_check = MAX(last_check, checks.to[i]);
	if (!calls || !last_check || last_check >= first)
		return 0;
	*regrowth = (struct range){ cfg_insn(cfg, first)->address,
				    cfg_insn(cfg, back.to[0])->address + 1 };
	return cfg_insn(cfg, last_check + 1)->address;
}

uint64_t go_stack_check_skip(struct function *function, struct range *regrowth)
{
	const struct cfg *cfg =
		function_language(function)->moves_stacks ? function_cfg(function) : NULL;

	*regrowth = (struct range){ 0 };
	return (cfg ? go_stack_check_find(cfg, regrowth) : 0) ?: function->entry;
}
