#include "dwarf/code/cfg.h"

#include "dwarf/base/bisect.h"
#include "dwarf/binary/die.h"
#include "dwarf/binary/linkage.h"
#include "dwarf/code/jumptable.h"
#include "dwarf/code/unwind.h"

#include <fnmatch.h>

#define MAX_STRAIGHT_INSNS 64

struct cfg {
	GArray *insns;
	struct digraph *edges;
};

guint cfg_count(const struct cfg *cfg)
{
	return cfg->insns->len;
}

const struct insn *cfg_insn(const struct cfg *cfg, guint position)
{
	return &g_array_index(cfg->insns, struct insn, position);
}

int cfg_before(const struct cfg *cfg, uint64_t address)
{
	return (int)bisect_array(cfg->insns, struct insn, address + 1) - 1;
}

int cfg_find(const struct cfg *cfg, uint64_t address)
{
	return insn_position(cfg->insns, address);
}

static void add_edge(GArray *edges, guint from, int to)
{
	struct edge edge = { from, to };

	if (to >= 0)
		g_array_append_val(edges, edge);
}

/* An indirect jump is a switch if the frame still stands: a tail call comes after it is gone. */
static bool has_frame(struct binary *binary, const struct insn *insn)
{
	const struct moduledata *go = binary_go_module(binary);
	struct frame_rule rule;

	/* Go's rules are true at every instruction, on any processor. */
	return binary->kind == BINARY_USER &&
	       (binary->machine->has_cfi_in_epilogues ||
		(go && pclntab_is_go(&go->table, insn->address))) &&
	       unwind_frame_rule(binary, insn->address, &rule) &&
	       (rule.reg != binary->machine->stack_pointer ||
		rule.offset != binary->machine->entry_cfa_offset);
}

static void add_switch_edges(const struct cfg *cfg, struct binary *binary, GArray *edges)
{
	g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(guint));

	for (guint i = 0; i < cfg_count(cfg); i++) {
		struct insn *insn = &g_array_index(cfg->insns, struct insn, i);

		if (insn->flow != FLOW_JUMP || insn->target)
			continue;
		insn->is_switch = has_frame(binary, insn);
		if (insn->is_switch || jumptable_is_used_at(cfg->insns, i))
			g_array_append_val(jumps, i);
	}
	if (jumps->len)
		jumptable_add_edges(cfg->insns, binary, jumps, edges);
}

static bool is_declared_noreturn(struct binary *binary, uint64_t address)
{
	struct debuginfo *info = binary_debuginfo(binary, NULL);
	g_autoptr(GArray) refs = info ? index_functions_at(debuginfo_index(info), address) : NULL;
	Dwarf_Die die;

	return refs && refs->len == 1 &&
	       debuginfo_die(info, g_array_index(refs, die_ref, 0), &die) &&
	       die_flag(&die, DW_AT_noreturn);
}

static bool never_returns(struct binary *binary, const struct insn *call)
{
	static const char *const patterns[] = {
		"abort",
		"exit",
		"_exit",
		"__assert*fail*",
		"__stack_chk_fail*",
		"*longjmp*",
		"__cxa_throw",
		"__cxa_rethrow",
		"_Unwind_Resume",
		"_ZSt*__throw_*",
		"_ZSt9terminatev",
		"_*4core9panicking*",
		"_*4core*_failed*",
		"runtime.panic*",
		"runtime.goPanic*",
		"runtime.gopanic",
		"runtime.throw",
	};
	const char *name = linkage_callee(binary, call);
	uint64_t target = name ? 0 : linkage_target(binary, call);
	const struct symbol *symbol =
		target ? symtab_function_at(binary_symtab(binary), target) : NULL;

	name = symbol ? symbol->name : name;
	for (size_t i = 0; name && i < G_N_ELEMENTS(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return symbol && symbol->address == target && is_declared_noreturn(binary, target);
}

static bool leads_to_label(const struct cfg *cfg, const bool *is_target, guint position)
{
	while (position < cfg_count(cfg) && !is_target[position] &&
	       cfg_insn(cfg, position)->is_padding)
		position++;
	return is_target[position];
}

static void add_fall_through_edges(const struct cfg *cfg, struct binary *binary, GArray *edges)
{
	g_autofree bool *is_target = g_new0(bool, cfg_count(cfg) + 1);
	bool is_reached = true;

	for (guint i = 0; i < edges->len; i++)
		is_target[g_array_index(edges, struct edge, i).to] = true;
	for (guint i = 0; i + 1 < cfg_count(cfg); i++) {
		const struct insn *insn = cfg_insn(cfg, i);

		is_reached = (is_reached || is_target[i] || !insn->is_padding) &&
			     insn->flow < FLOW_JUMP &&
			     cfg_insn(cfg, i + 1)->address == insn->address + insn->size;
		/* After a call that never returns comes a label, so only there is the callee looked
		 * up. */
		if (insn->flow == FLOW_CALL && binary->kind == BINARY_USER &&
		    leads_to_label(cfg, is_target, i + 1) && never_returns(binary, insn))
			is_reached = false;
		if (is_reached)
			add_edge(edges, i, (int)i + 1);
	}
}

struct cfg *cfg_new_with_edges(GArray *insns, const GArray *edges)
{
	struct cfg cfg = { insns, digraph_new(insns->len, edges) };

	return g_memdup2(&cfg, sizeof(cfg));
}

struct cfg *cfg_new(struct binary *binary, GArray *insns)
{
	const struct cfg *cfg = &(struct cfg){ .insns = insns };
	g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));

	for (guint i = 0; i < insns->len; i++) {
		const struct insn *insn = cfg_insn(cfg, i);
		/* In a module, a jump to another file points at the next instruction until loaded.
		 */
		bool is_unlinked = binary->kind == BINARY_MODULE && insn->size >= 5 &&
				   insn->target == insn->address + insn->size;

		if ((insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) && !is_unlinked)
			add_edge(edges, i, cfg_find(cfg, insn->target));
	}
	add_switch_edges(cfg, binary, edges);
	add_fall_through_edges(cfg, binary, edges);
	return cfg_new_with_edges(insns, edges);
}

void cfg_free(struct cfg *cfg)
{
	if (!cfg)
		return;
	g_array_unref(cfg->insns);
	digraph_free(cfg->edges);
	g_free(cfg);
}

const struct digraph *cfg_edges(const struct cfg *cfg)
{
	return cfg->edges;
}

struct edges cfg_successors(const struct cfg *cfg, guint position)
{
	return digraph_successors(cfg->edges, position);
}

struct edges cfg_predecessors(const struct cfg *cfg, guint position)
{
	return digraph_predecessors(cfg->edges, position);
}

bool cfg_only_falls_into(const struct cfg *cfg, guint position)
{
	struct edges before = cfg_predecessors(cfg, position);

	return before.count == 1 && before.to[0] + 1 == position;
}

uint64_t cfg_straight_end(const struct cfg *cfg, guint position)
{
	guint last = MIN(position, cfg_count(cfg) - 1);

	while (last - position < MAX_STRAIGHT_INSNS && last + 1 < cfg_count(cfg) &&
	       cfg_insn(cfg, last)->flow <= FLOW_CALL &&
	       (last == position || cfg_only_falls_into(cfg, last)))
		last++;
	return cfg_insn(cfg, last)->address;
}

bool cfg_leaves(const struct cfg *cfg, guint position)
{
	const struct insn *insn = cfg_insn(cfg, position);

	if (insn->flow == FLOW_JUMP)
		return !insn->is_switch && !cfg_successors(cfg, position).count;
	return insn->flow == FLOW_BRANCH && cfg_find(cfg, insn->target) < 0;
}

bool cfg_walk(struct cfg *cfg, guint start, enum direction direction, digraph_visitor visit,
	      void *data)
{
	return digraph_walk(cfg->edges, start, direction, visit, data);
}
