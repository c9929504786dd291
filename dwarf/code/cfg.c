#include "dwarf/code/cfg.h"

#include "dwarf/base/bisect.h"
#include "dwarf/binary/linkage.h"
#include "dwarf/code/jumptable.h"
#include "dwarf/code/unwind.h"

#include <fnmatch.h>

struct adjacency {
	guint *first; /* for each instruction, and one more, its first in `others` */
	guint *others;
};

struct cfg {
	GArray *insns;
	struct adjacency successors, predecessors;
	guint *visited; /* holds `walks` for what the current walk has seen */
	guint walks;
};

guint cfg_count(const struct cfg *code)
{
	return code->insns->len;
}

const struct insn *cfg_insn(const struct cfg *code, guint position)
{
	return &g_array_index(code->insns, struct insn, position);
}

int cfg_before(const struct cfg *code, uint64_t address)
{
	return (int)bisect_array(code->insns, struct insn, address + 1) - 1;
}

int cfg_find(const struct cfg *code, uint64_t address)
{
	return insn_position(code->insns, address);
}

static void add_edge(GArray *edges, guint from, int to)
{
	struct edge edge = { from, to };

	if (to >= 0)
		g_array_append_val(edges, edge);
}

/* A tail call comes only after the frame is gone. */
static bool has_frame(struct binary *binary, const struct insn *insn)
{
	struct frame_rule rule;

	return binary->kind == BINARY_USER && binary->machine->has_cfi_in_epilogues &&
	       unwind_frame_rule(binary, insn->address, &rule) &&
	       (rule.reg != binary->machine->stack_pointer ||
		rule.offset != binary->machine->entry_cfa_offset);
}

static void add_switch_edges(const struct cfg *code, struct binary *binary, GArray *edges)
{
	g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(guint));

	for (guint i = 0; i < cfg_count(code); i++) {
		struct insn *insn = &g_array_index(code->insns, struct insn, i);

		if (insn->flow != FLOW_JUMP || insn->target)
			continue;
		insn->is_switch = has_frame(binary, insn);
		if (insn->is_switch || jumptable_is_used_at(code->insns, i))
			g_array_append_val(jumps, i);
	}
	if (jumps->len)
		jumptable_add_edges(code->insns, binary, jumps, edges);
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
	return false;
}

static void add_fall_through_edges(const struct cfg *code, struct binary *binary, GArray *edges)
{
	g_autofree bool *is_target = g_new0(bool, cfg_count(code) + 1);
	bool is_reached = true;

	for (guint i = 0; i < edges->len; i++)
		is_target[g_array_index(edges, struct edge, i).to] = true;
	for (guint i = 0; i + 1 < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		is_reached = (is_reached || is_target[i] || !insn->is_padding) &&
			     insn->flow < FLOW_JUMP &&
			     cfg_insn(code, i + 1)->address == insn->address + insn->size;
		/* What follows such a call is another path's, so only there is the callee worth a
		 * look. */
		if (insn->flow == FLOW_CALL && is_target[i + 1] && binary->kind == BINARY_USER &&
		    never_returns(binary, insn))
			is_reached = false;
		if (is_reached)
			add_edge(edges, i, (int)i + 1);
	}
}

static struct adjacency group_edges(const GArray *edges, guint count, enum direction direction)
{
	struct adjacency adjacency = { g_new0(guint, count + 2), g_new(guint, edges->len + 1) };

	for (guint i = 0; i < edges->len; i++) {
		struct edge edge = g_array_index(edges, struct edge, i);

		adjacency.first[(direction == FORWARD ? edge.from : edge.to) + 2]++;
	}
	for (guint i = 2; i < count + 2; i++)
		adjacency.first[i] += adjacency.first[i - 1];
	for (guint i = 0; i < edges->len; i++) {
		struct edge edge = g_array_index(edges, struct edge, i);

		adjacency.others[adjacency.first[(direction == FORWARD ? edge.from : edge.to) +
						 1]++] = direction == FORWARD ? edge.to : edge.from;
	}
	return adjacency;
}

struct cfg *cfg_new(struct binary *binary, GArray *insns)
{
	struct cfg *code = g_new0(struct cfg, 1);
	g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));

	code->insns = insns;
	for (guint i = 0; i < insns->len; i++) {
		const struct insn *insn = cfg_insn(code, i);
		/* In a module, a jump to another file points at the next instruction until loaded.
		 */
		bool is_unlinked = binary->kind == BINARY_MODULE && insn->size >= 5 &&
				   insn->target == insn->address + insn->size;

		if ((insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH) && !is_unlinked)
			add_edge(edges, i, cfg_find(code, insn->target));
	}
	add_switch_edges(code, binary, edges);
	add_fall_through_edges(code, binary, edges);
	code->successors = group_edges(edges, insns->len, FORWARD);
	code->predecessors = group_edges(edges, insns->len, BACKWARD);
	code->visited = g_new0(guint, insns->len + 1);
	return code;
}

void cfg_free(struct cfg *code)
{
	if (!code)
		return;
	g_array_unref(code->insns);
	g_free(code->successors.first);
	g_free(code->successors.others);
	g_free(code->predecessors.first);
	g_free(code->predecessors.others);
	g_free(code->visited);
	g_free(code);
}

static struct edges edges_of(const struct adjacency *adjacency, guint position)
{
	return (struct edges){ adjacency->others + adjacency->first[position],
			       adjacency->first[position + 1] - adjacency->first[position] };
}

struct edges cfg_successors(const struct cfg *code, guint position)
{
	return edges_of(&code->successors, position);
}

struct edges cfg_predecessors(const struct cfg *code, guint position)
{
	return edges_of(&code->predecessors, position);
}

bool cfg_only_falls_into(const struct cfg *code, guint position)
{
	struct edges before = cfg_predecessors(code, position);

	return before.count == 1 && before.to[0] + 1 == position;
}

bool cfg_leaves(const struct cfg *code, guint position)
{
	const struct insn *insn = cfg_insn(code, position);

	if (insn->flow == FLOW_JUMP)
		return !insn->is_switch && !cfg_successors(code, position).count;
	return insn->flow == FLOW_BRANCH && cfg_find(code, insn->target) < 0;
}

bool cfg_walk(struct cfg *code, guint start, enum direction direction, cfg_visitor visit,
	      void *data)
{
	const struct adjacency *adjacency =
		direction == FORWARD ? &code->successors : &code->predecessors;
	g_autoptr(GArray) queue = g_array_new(false, false, sizeof(guint));

	code->walks++;
	g_array_append_val(queue, start);
	for (guint head = 0; head < queue->len; head++) {
		guint from = g_array_index(queue, guint, head);
		struct edges next = edges_of(adjacency, from);

		for (guint i = 0; i < next.count; i++) {
			if (code->visited[next.to[i]] == code->walks)
				continue;
			code->visited[next.to[i]] = code->walks;

			enum visit verdict = visit(next.to[i], from, data);

			if (verdict == VISIT_FINISH)
				return true;
			if (verdict == VISIT_GO_ON)
				g_array_append_vals(queue, &next.to[i], 1);
		}
	}
	return false;
}
