#include "dwarf/code/liveness.h"

#include <string.h>

struct walk {
	const struct cfg *code;
	uint32_t bit;
	bool is_argument, is_result;
	enum use use;
};

static enum visit find_use(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct insn *insn = cfg_insn(walk->code, position);
	bool leaves = insn->flow == FLOW_CALL || cfg_leaves(walk->code, position);
	bool is_understood = insn->written != ALL_REGISTERS || insn->flow != FLOW_NEXT;

	if (insn->read & walk->bit) {
		walk->use = is_understood ? USE_SURE : MAX(walk->use, USE_POSSIBLE);
		return is_understood ? VISIT_FINISH : VISIT_TURN_BACK;
	}
	if ((leaves && walk->is_argument) || (insn->flow == FLOW_RETURN && walk->is_result))
		walk->use = MAX(walk->use, USE_POSSIBLE);
	if (insn->flow == FLOW_CALL ||
	    (insn->flow == FLOW_NEXT && is_understood && insn->written & walk->bit))
		return VISIT_TURN_BACK;
	return VISIT_GO_ON;
}

static struct walk walk_for(struct function *function, unsigned reg)
{
	const struct machine *machine = function->binary->machine;

	return (struct walk){ function_cfg(function), 1U << reg,
			      .is_argument = memchr(machine->arguments, (int)reg,
						    machine->argument_count) ||
					     (reg && reg == machine->result_address_register) };
}

enum use liveness_at_entry(struct function *function, unsigned reg)
{
	struct walk walk = walk_for(function, reg);
	int first = walk.code ? cfg_find(walk.code, function->entry) : -1;

	if (first < 0 || !function->binary->machine->finds_reads)
		return USE_POSSIBLE;
	if (find_use(first, first, &walk) == VISIT_GO_ON)
		cfg_walk(function_cfg(function), first, FORWARD, find_use, &walk);
	return walk.use;
}

enum use liveness_after(struct caller call, unsigned reg, bool returns_it)
{
	struct walk walk = walk_for(call.function, reg);

	if (cfg_insn(walk.code, call.position)->flow != FLOW_CALL)
		return returns_it ? USE_POSSIBLE : USE_NONE;
	walk.is_result = returns_it;
	cfg_walk(function_cfg(call.function), call.position, FORWARD, find_use, &walk);
	return walk.use;
}

bool liveness_may_set(struct function *function, unsigned reg)
{
	struct cfg *code = function_cfg(function);

	for (guint i = 0; code && i < cfg_count(code); i++)
		if (cfg_leaves(code, i) || (cfg_insn(code, i)->written & 1U << reg &&
					    cfg_insn(code, i)->flow != FLOW_RETURN))
			return true;
	return !code;
}

struct gap {
	const struct cfg *code;
	uint32_t bit;
	bool is_passed, is_set_by_calls, is_found;
};

static enum visit find_gap(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct gap *gap = data;
	const struct insn *insn = cfg_insn(gap->code, position);

	if (insn->flow == FLOW_CALL ? gap->is_set_by_calls
				    : insn->written != ALL_REGISTERS && insn->written & gap->bit)
		return VISIT_TURN_BACK;
	gap->is_found = insn->flow == FLOW_CALL ||
			(!gap->is_passed && !cfg_predecessors(gap->code, position).count);
	return gap->is_found ? VISIT_FINISH : VISIT_GO_ON;
}

bool liveness_is_set_at_returns(struct function *function, unsigned reg, bool counts_calls)
{
	struct gap gap = { function_cfg(function), 1U << reg,
			   liveness_at_entry(function, reg) == USE_SURE, counts_calls, false };

	for (guint i = 0; gap.code && i < cfg_count(gap.code) && !gap.is_found; i++)
		if (cfg_insn(gap.code, i)->flow == FLOW_RETURN)
			cfg_walk(function_cfg(function), i, BACKWARD, find_gap, &gap);
	return gap.code && !gap.is_found;
}
