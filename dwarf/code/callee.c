#include "dwarf/code/callee.h"

#include "dwarf/binary/linkage.h"

/* Of instructions that are looked at, on all paths together. */
#define MAX_STEPS 256

struct slice {
	struct binary *binary;
	const struct cfg *code;
	unsigned steps;
};

/* Just before an instruction, with what has happened from there to the call. */
struct moment {
	guint position;
	uint32_t written;
	bool has_stored;
};

static struct value *rewritten(struct slice *slice, const struct value *tree, struct moment now);

static struct value *register_at(struct slice *slice, unsigned reg, struct moment now);

static struct value *register_after(struct slice *slice, unsigned reg, guint position,
				    struct moment later)
{
	const struct insn *insn = cfg_insn(slice->code, position);
	bool only_branches = insn->flow == FLOW_BRANCH || insn->flow == FLOW_JUMP;
	struct moment now = { position, later.written | insn->written,
			      later.has_stored || (insn->writes_memory && !only_branches) };

	if (!(insn->written & 1U << reg))
		return register_at(slice, reg, now);

	g_auto(effects) effects = { 0 };

	if (insn->writes_memory ||
	    !decode_effects(slice->binary, insn->address, &(struct insn){ 0 }, &effects))
		return NULL;
	for (unsigned i = 0; i < effects.count; i++)
		if (effects.moves[i].to->kind == VALUE_REGISTER &&
		    effects.moves[i].to->number == reg && effects.moves[i].from)
			return rewritten(slice, effects.moves[i].from, now);
	return NULL;
}

/* All the ways to that moment have to agree. */
static struct value *register_at(struct slice *slice, unsigned reg, struct moment now)
{
	const struct machine *machine = slice->binary->machine;
	struct edges ways = cfg_predecessors(slice->code, now.position);
	g_autoptr(value) agreed = NULL;

	if ((machine->preserved_registers | 1U << machine->stack_pointer) & ~now.written &
	    1U << reg)
		return value_register(reg);
	for (guint i = 0; now.position && i < ways.count; i++) {
		g_autoptr(value) found = slice->steps++ < MAX_STEPS
						 ? register_after(slice, reg, ways.to[i], now)
						 : NULL;

		if (!found || (agreed && !value_equal(agreed, found)))
			return NULL;
		agreed = agreed ?: g_steal_pointer(&found);
	}
	return g_steal_pointer(&agreed);
}

/* `table[next++]()` stores after it has loaded, and reading again would give the next function. */
static struct value *rewritten(struct slice *slice, const struct value *tree, struct moment now)
{
	if (tree->kind == VALUE_REGISTER)
		return tree->number < 32 ? register_at(slice, tree->number, now) : NULL;
	if (!tree->left)
		return value_ref(tree);

	g_autoptr(value) left = rewritten(slice, tree->left, now);

	if (tree->kind == VALUE_LOAD)
		return left && !now.has_stored ? value_load(g_steal_pointer(&left), tree->size)
					       : NULL;

	struct value *right = left && tree->right ? rewritten(slice, tree->right, now) : NULL;

	if (!left || (tree->right && !right))
		return NULL;
	return value_with_operands(tree, g_steal_pointer(&left), right);
}

struct value *callee_of(struct caller call)
{
	struct slice slice = { call.function->binary, function_cfg(call.function), 0 };
	const struct machine *machine = slice.binary->machine;
	const struct insn *insn = cfg_insn(slice.code, call.position);
	uint64_t slot = linkage_slot_used(slice.binary, insn);

	if (slot)
		return value_load(value_address(slot), machine->word_size);
	if (insn->target)
		return value_address(insn->target);

	g_autoptr(value) destination =
		machine->jump_destination
			? machine->jump_destination(machine,
						    binary_bytes_at(slice.binary, insn->address),
						    insn->address)
			: NULL;

	return destination ? rewritten(&slice, destination,
				       (struct moment){ .position = call.position })
			   : NULL;
}
