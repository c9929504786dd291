#include "dwarf/code/atomic.h"

/* Arm promises progress only for sequences of up to 128 bytes. */
#define MAX_INSNS 32
#define MAX_VISITS 256

struct walk {
	const struct cfg *code;
	enum direction direction;
	unsigned visits;
};

/* Going back this looks for the load, and going on for the store. The other one ends the path. */
static enum visit find_end(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct insn *insn = cfg_insn(walk->code, position);

	if (walk->direction == FORWARD ? insn->stores_exclusive : insn->loads_exclusive)
		return VISIT_FINISH;
	return insn_is_exclusive(insn) || insn->flow == FLOW_CALL || ++walk->visits > MAX_VISITS
		       ? VISIT_TURN_BACK
		       : VISIT_GO_ON;
}

static bool reaches_end(struct cfg *code, guint position, enum direction direction)
{
	return cfg_walk(code, position, direction, find_end, &(struct walk){ code, direction, 0 });
}

/* Where the whole function cannot be decoded, instructions of one size still can, one by one. */
static bool follows_load(struct binary *binary, uint64_t address)
{
	unsigned size = binary->machine->insn_size;
	struct insn insn;

	for (unsigned back = 1; size && back <= MAX_INSNS; back++) {
		if (!decode_one(binary, address - back * size, &insn))
			continue;
		if (insn_is_exclusive(&insn) || insn.flow == FLOW_RETURN)
			return insn.loads_exclusive;
	}
	return false;
}

bool atomic_holds(struct binary *binary, const struct insn *insn)
{
	if (insn_is_exclusive(insn) || !binary->machine->mnemonics.exclusive_loads)
		return insn_is_exclusive(insn);

	struct function *function = function_at(binary, insn->address);
	struct cfg *code = function ? function_cfg(function) : NULL;
	int position = code ? cfg_find(code, insn->address) : -1;

	if (position < 0)
		return follows_load(binary, insn->address);
	return reaches_end(code, position, BACKWARD) && reaches_end(code, position, FORWARD);
}

static bool all_within(struct edges edges, guint first, guint last)
{
	for (guint i = 0; i < edges.count; i++)
		if (edges.to[i] < first || edges.to[i] > last)
			return false;
	return true;
}

bool atomic_find_loop(const struct cfg *code, guint position, struct atomic_loop *loop)
{
	guint first = position, last = position;

	for (; !cfg_insn(code, first)->loads_exclusive; first--)
		if (position - first == MAX_INSNS || !cfg_only_falls_into(code, first) ||
		    cfg_insn(code, first - 1)->flow != FLOW_NEXT)
			return false;
	for (; cfg_insn(code, last)->target != cfg_insn(code, first)->address; last++)
		if (last - first == MAX_INSNS || last + 1 == cfg_count(code))
			return false;
	for (guint i = first; i <= last; i++)
		if (!all_within(cfg_successors(code, i), first, last + 1) ||
		    (i > first && !all_within(cfg_predecessors(code, i), first, last)))
			return false;
	*loop = (struct atomic_loop){ first, last };
	/* A branch back that comes before any store is a loop of the source's, which waits for a
	 * lock. */
	return last > first && cfg_insn(code, last - 1)->stores_exclusive;
}

bool atomic_opens(struct function *function)
{
	struct cfg *code = function_cfg(function);
	int entry = code ? cfg_find(code, function->entry) : -1;
	struct atomic_loop loop;

	return entry >= 0 && cfg_insn(code, entry)->loads_exclusive &&
	       atomic_find_loop(code, entry, &loop) &&
	       all_within(cfg_predecessors(code, entry), loop.first, loop.last);
}
