#include "dwarf/sites/gcc_split.h"

#define MAX_STRAIGHT_BLOCKS 128

struct cuts {
	GHashTable *parts; /* the flow graphs of `.part` functions, by their start */
	GHashTable *in_heads; /* the statements from which the line runs on into a part */
	GHashTable *in_parts; /* those at which it does so there */
	bool is_conditional; /* control can also leave one of the former for another line */
};

/* From one arrival on. */
struct walk {
	struct cuts *cuts;
	const struct region *region;
	bool crosses, escapes;
};

/* Whether `part`, which starts at `block`, has the line before it has a branch or a label. */
static bool opens_with_line(struct walk *walk, const struct flowgraph *graph,
			    const struct scope *part, guint block)
{
	uint64_t end = cfg_straight_end(graph->cfg, flowgraph_block(graph, block)->first);

	for (; block < graph->blocks->len; block++) {
		struct statement *statement = flowgraph_statement(graph, block);

		if (statement && statement->address > end)
			break;
		if (statement && statement->owner == part &&
		    place_same_line(&statement->place, &walk->region->place)) {
			g_hash_table_add(walk->cuts->in_parts, statement);
			return walk->crosses = true;
		}
	}
	return false;
}

/*
 * The part may open with a loop, `do { f(key); } while (...)`, whose first markers gcc 16 leaves in
 * the head too. Those in the part count every turn, so only the head's may be dropped.
 */
static bool opens_with_loop_at_line(struct walk *walk, const struct flowgraph *part)
{
	uint64_t label = cfg_straight_end(part->cfg, flowgraph_block(part, part->entry)->first);
	int position = cfg_find(part->cfg, label);

	if (position < 0 || cfg_insn(part->cfg, position)->flow > FLOW_CALL)
		return false;

	const GArray *statements = part->statements;
	uint64_t end = cfg_straight_end(part->cfg, position);
	guint first = flowgraph_first_statement(part, label);

	for (guint i = first; i < statements->len; i++) {
		const struct statement *statement = statement_at(statements, i);

		if (statement->address > end ||
		    statement->address != statement_at(statements, first)->address)
			break;
		if (statement->is_marker && !statement->is_before_label &&
		    statement->owner == part->root &&
		    place_same_line(&statement->place, &walk->region->place))
			return walk->crosses = true;
	}
	return false;
}

static bool calls_part_with_line(struct walk *walk, const struct insn *insn)
{
	const struct flowgraph *part = g_hash_table_lookup(walk->cuts->parts, &insn->target);

	return part && (opens_with_line(walk, part, part->root, part->entry) ||
			opens_with_loop_at_line(walk, part));
}

static bool is_own_part(const struct region *region, struct scope *scope)
{
	return scope->is_rejoined_part && scope_instance(scope->parent) == region->instance;
}

/* Such as the stack protector's `call __stack_chk_fail`, which it checks before a tail call. */
static bool only_aborts(const struct flowgraph *graph, guint block)
{
	const struct block *own = flowgraph_block(graph, block);

	return own->first < own->end && cfg_insn(graph->cfg, own->first)->flow == FLOW_CALL &&
	       !digraph_successors(graph->edges, block).count;
}

/*
 * The head may keep the markers of the lines that follow, too. They have no code there, so there is
 * no branch and no other call between them and the part.
 */
static bool leads_straight_to_part(struct walk *walk, guint block)
{
	const struct flowgraph *graph = walk->region->graph;

	for (unsigned steps = 0; steps < MAX_STRAIGHT_BLOCKS; steps++) {
		const struct statement *statement = flowgraph_statement(graph, block);
		const struct block *own = flowgraph_block(graph, block);
		struct edges next = digraph_successors(graph->edges, block);
		bool is_check = next.count == 2 && only_aborts(graph, MAX(next.to[0], next.to[1]));

		if (statement && is_own_part(walk->region, statement->owner))
			return opens_with_line(walk, graph, statement->owner, block);
		if (statement && !scope_is_within(statement->owner, walk->region->instance))
			return false;
		for (guint i = own->first; i < own->end; i++) {
			const struct insn *insn = cfg_insn(graph->cfg, i);

			if (insn_forks(insn) && !is_check)
				return false;
			if (insn->flow == FLOW_CALL || cfg_leaves(graph->cfg, i))
				return calls_part_with_line(walk, insn);
		}
		if (next.count != 1 && !is_check)
			break;
		block = is_check ? MIN(next.to[0], next.to[1]) : next.to[0];
	}
	return false;
}

static enum visit follow_line(guint block, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct flowgraph *graph = walk->region->graph;
	const struct statement *statement = flowgraph_statement(graph, block);
	const struct block *own = flowgraph_block(graph, block);

	if (only_aborts(graph, block))
		return VISIT_TURN_BACK;
	if (region_side(walk->region, block) == SIDE_OUTSIDE ||
	    (statement && is_own_part(walk->region, statement->owner))) {
		walk->escapes |= !leads_straight_to_part(walk, block);
		return VISIT_TURN_BACK;
	}
	for (guint i = own->first; i < own->end; i++)
		if (calls_part_with_line(walk, cfg_insn(graph->cfg, i)))
			return cfg_insn(graph->cfg, i)->flow == FLOW_BRANCH ? VISIT_GO_ON
									    : VISIT_TURN_BACK;
	walk->escapes |= flowgraph_is_way_out(graph, block);
	return VISIT_GO_ON;
}

static void find_cut(struct cuts *cuts, const struct arrival *arrival)
{
	struct walk walk = { .cuts = cuts, .region = &arrival->region };
	guint block = arrival->statement->block;

	if (arrival->region.graph->cfg && follow_line(block, block, &walk) == VISIT_GO_ON)
		digraph_walk(arrival->region.graph->edges, block, FORWARD, follow_line, &walk);
	if (!walk.crosses)
		return;
	g_hash_table_add(cuts->in_heads, arrival->statement);
	cuts->is_conditional |= walk.escapes;
}

void gcc_split_drop_repeats(GArray *arrivals)
{
	g_autoptr(GHashTable) parts = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) in_heads = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) in_parts = g_hash_table_new(NULL, NULL);
	struct cuts cuts = { parts, in_heads, in_parts, false };
	bool has_rejoined = false;

	for (guint i = 0; i < arrivals->len; i++) {
		const struct region *region = &arrival_at(arrivals, i)->region;

		if (region->graph->is_part && region->graph->cfg)
			g_hash_table_insert(parts, &region->graph->start, region->graph);
		has_rejoined |= region->instance->is_rejoined_part;
	}
	if (!has_rejoined && !g_hash_table_size(parts))
		return;
	for (guint i = 0; i < arrivals->len; i++)
		find_cut(&cuts, arrival_at(arrivals, i));

	/*
	 * If the line always runs on into the part, the part's site is kept: it serves every
	 * inlined head, and has the variables. Otherwise the heads' sites are kept.
	 */
	GHashTable *repeats = cuts.is_conditional ? in_parts : in_heads;

	for (guint i = arrivals->len; i-- > 0;)
		if (g_hash_table_contains(repeats, arrival_at(arrivals, i)->statement))
			g_array_remove_index(arrivals, i);
}

bool gcc_split_continues_copy(const struct flowgraph *graph, struct scope *copy)
{
	struct scope *part = copy;

	while (part->kind == SCOPE_INLINED && !part->has_entry_pc && !part->is_rejoined_part)
		part = scope_instance(part->parent);
	if (part == copy || !graph->has_markers ||
	    !(part == graph->root ? graph->is_part : part->has_entry_pc && part->is_rejoined_part))
		return false;

	uint64_t start = part == graph->root ? graph->start : part->entry;
	int first = graph->cfg ? cfg_find(graph->cfg, start) : -1;

	return copy->entry >= start &&
	       copy->entry <= (first < 0 ? start : cfg_straight_end(graph->cfg, first));
}
