#include "dwarf/code/liveness.h"

#define MAX_CALLEES 16

struct walk {
	struct function *function;
	unsigned reg;
	bool is_result;
	unsigned *callees; /* that have been looked into */
	enum use use;
};

static enum use use_at_entry(struct function *function, unsigned reg, unsigned *callees);

/*
 * Few functions take a float, so that one is left in place for a call shows nothing, unless the
 * callee is seen to read it.
 */
static enum use use_by_callee(const struct walk *walk, const struct insn *call)
{
	struct binary *binary = walk->function->binary;

	if (!machine_is_argument(binary->machine, walk->reg))
		return USE_NONE;
	if (machine_vector(binary->machine, walk->reg) < 0)
		return USE_POSSIBLE;

	struct function *callee = call->target ? function_at(binary, call->target) : NULL;

	if (!callee || callee->entry != call->target || ++*walk->callees > MAX_CALLEES)
		return USE_NONE;
	return use_at_entry(callee, walk->reg, walk->callees) == USE_SURE ? USE_SURE : USE_NONE;
}

static enum visit find_use(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct machine *machine = walk->function->binary->machine;
	struct cfg *code = function_cfg(walk->function);
	const struct insn *insn = cfg_insn(code, position);
	bool is_understood = insn->written != ALL_REGISTERS || insn->flow != FLOW_NEXT ||
			     machine_vector(machine, walk->reg) >= 0;
	enum use use = USE_NONE;

	if (machine_is_among(machine, walk->reg, insn->read, insn->vectors_read)) {
		walk->use = is_understood ? USE_SURE : MAX(walk->use, USE_POSSIBLE);
		return is_understood ? VISIT_FINISH : VISIT_TURN_BACK;
	}
	if (insn->flow == FLOW_CALL || cfg_leaves(code, position))
		use = use_by_callee(walk, insn);
	else if (insn->flow == FLOW_RETURN && walk->is_result)
		use = USE_POSSIBLE;
	walk->use = MAX(walk->use, use);
	if (insn->flow == FLOW_CALL || (insn->flow == FLOW_NEXT && is_understood &&
					machine_may_write(machine, insn, walk->reg)))
		return VISIT_TURN_BACK;
	return VISIT_GO_ON;
}

static enum use use_at_entry(struct function *function, unsigned reg, unsigned *callees)
{
	struct walk walk = { function, reg, .callees = callees };
	struct cfg *code = function_cfg(function);
	int first = code ? cfg_find(code, function->entry) : -1;

	if (first < 0 || !function->binary->machine->finds_reads)
		return USE_POSSIBLE;
	if (find_use(first, first, &walk) == VISIT_GO_ON)
		cfg_walk(code, first, FORWARD, find_use, &walk);
	return walk.use;
}

enum use liveness_at_entry(struct function *function, unsigned reg)
{
	return use_at_entry(function, reg, &(unsigned){ 0 });
}

enum use liveness_after(struct caller call, unsigned reg, bool returns_it)
{
	struct walk walk = { call.function, reg, returns_it, &(unsigned){ 0 }, USE_NONE };

	if (cfg_insn(function_cfg(call.function), call.position)->flow != FLOW_CALL)
		return returns_it ? USE_POSSIBLE : USE_NONE;
	cfg_walk(function_cfg(call.function), call.position, FORWARD, find_use, &walk);
	return walk.use;
}

bool liveness_may_set(struct function *function, unsigned reg)
{
	struct cfg *code = function_cfg(function);

	for (guint i = 0; code && i < cfg_count(code); i++)
		if (cfg_leaves(code, i) ||
		    (machine_may_write(function->binary->machine, cfg_insn(code, i), reg) &&
		     cfg_insn(code, i)->flow != FLOW_RETURN))
			return true;
	return !code;
}

struct gap {
	const struct machine *machine;
	const struct cfg *code;
	unsigned reg;
	bool is_passed, is_set_by_calls, is_found;
};

static enum visit find_gap(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct gap *gap = data;
	const struct insn *insn = cfg_insn(gap->code, position);

	if (insn->flow == FLOW_CALL ? gap->is_set_by_calls
				    : machine_surely_writes(gap->machine, insn, gap->reg))
		return VISIT_TURN_BACK;
	gap->is_found = insn->flow == FLOW_CALL ||
			(!gap->is_passed && !cfg_predecessors(gap->code, position).count);
	return gap->is_found ? VISIT_FINISH : VISIT_GO_ON;
}

bool liveness_is_set_at_returns(struct function *function, unsigned reg, bool counts_calls)
{
	struct gap gap = { function->binary->machine,
			   function_cfg(function),
			   reg,
			   liveness_at_entry(function, reg) == USE_SURE,
			   counts_calls,
			   false };

	for (guint i = 0; gap.code && i < cfg_count(gap.code) && !gap.is_found; i++)
		if (cfg_insn(gap.code, i)->flow == FLOW_RETURN)
			cfg_walk(function_cfg(function), i, BACKWARD, find_gap, &gap);
	return gap.code && !gap.is_found;
}
