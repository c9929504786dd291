#include "dwarf/sites/gcc_label.h"

#define MAX_BLOCKS_BACK 128
#define MAX_JUMPS 256

/* An instruction that control comes to in several ways, and the statements at its address. */
struct join {
	const struct flowgraph *graph;
	guint position;
	guint first_block, last_block;
};

/*
 * The last statement that control has passed when it leaves `block`; with `owner`, the last that is
 * not of a function inlined into that. NULL when it depends on the way there.
 */
static const struct statement *last_passed(const struct flowgraph *graph, guint block,
					   const struct scope *owner)
{
	for (unsigned steps = 0; steps < MAX_BLOCKS_BACK; steps++) {
		const struct statement *statement = flowgraph_block(graph, block)->statement;
		struct edges before = digraph_predecessors(graph->edges, block);

		/* The statements of a merged tail are yet to be passed, at the jump's target. */
		if (statement &&
		    (statement->merged_into || (statement->place.line && !statement->is_marker)))
			break;
		if (statement && statement->place.line &&
		    (!owner || statement->owner == owner ||
		     !scope_is_within(statement->owner, owner)))
			return statement;
		if (before.count != 1)
			break;
		block = before.to[0];
	}
	return NULL;
}

static bool is_duplicate(const struct statement *a, const struct statement *b)
{
	return a && a->address != b->address && a->owner == b->owner &&
	       place_equal(&a->place, &b->place);
}

/*
 * First evidence: a statement does not run twice in a row. So if control that leaves `block` has
 * just passed a duplicate of it, the jump lands after the statement. Statements at the jump's own
 * address count as passed.
 */
static bool comes_from_duplicate(const struct join *join, guint block,
				 const struct statement *statement)
{
	const struct flowgraph *graph = join->graph;
	guint last = flowgraph_block(graph, block)->end - 1;

	for (guint at = block + 1; cfg_insn(graph->cfg, last)->flow == FLOW_JUMP && at-- > 0 &&
				   flowgraph_block(graph, at)->first == last;)
		if (is_duplicate(flowgraph_statement(graph, at), statement))
			return true;
	return is_duplicate(last_passed(graph, block, NULL), statement);
}

/*
 * Second evidence: the order of the source. Control that leaves `block` from line 15 does not go
 * back to line 13 only to be at line 17 before any instruction has run. Nor does it skip ahead to a
 * line only to be back at line 15 at once.
 */
static bool is_out_of_order(const struct join *join, guint block, const struct statement *statement)
{
	const struct statement *passed = last_passed(join->graph, block, statement->owner);
	const struct place *own = &statement->place;

	if (!passed || passed->owner != statement->owner ||
	    !place_same_file(passed->place.file, own->file))
		return false;

	unsigned from = passed->place.line;

	for (guint at = statement->block + 1; at <= join->last_block; at++) {
		const struct statement *later = flowgraph_statement(join->graph, at);

		if (later && later->owner == statement->owner &&
		    (own->line < from ? later->place.line >= from
				      : own->line > from && later->place.line == from))
			return true;
	}

	const struct place *code = &join->graph->sources[join->position].place;

	return own->line < from && code->line > from && place_same_file(code->file, own->file);
}

typedef bool (*evidence)(const struct join *join, guint block, const struct statement *statement);

/*
 * Counts the jumps that, by the test `shows`, land after the statement. Returns 0 if the test says
 * the same of the path that falls through to it.
 */
static guint count_jumps_after(const struct join *join, const struct statement *statement,
			       evidence shows)
{
	struct edges before = digraph_predecessors(join->graph->edges, join->first_block);
	guint jumps = 0;
	bool falls_in = false;

	for (guint i = 0; i < before.count; i++) {
		bool is_after = shows(join, before.to[i], statement);

		if (before.to[i] + 1 == join->first_block)
			falls_in = !is_after;
		else
			jumps += is_after;
	}
	return falls_in ? jumps : 0;
}

/* The label stands after the last statement for which there is evidence. */
static bool place_label(const struct join *join, guint jumps)
{
	bool is_before = false;

	for (guint at = join->last_block + 1; at-- > join->first_block;) {
		const struct statement *statement = flowgraph_statement(join->graph, at);

		is_before = is_before ||
			    (statement && statement->is_marker &&
			     (count_jumps_after(join, statement, comes_from_duplicate) == jumps ||
			      count_jumps_after(join, statement, is_out_of_order) > 0));
		if (is_before)
			flowgraph_block(join->graph, at)->statement->is_before_label = true;
	}
	return is_before;
}

void gcc_label_find(struct flowgraph *graph)
{
	bool has_found = false;

	for (guint i = 0; graph->cfg && i < graph->blocks->len; i++) {
		guint ways = digraph_predecessors(graph->edges, i).count;
		guint position = flowgraph_block(graph, i)->first;

		if (ways > 1 && ways <= MAX_JUMPS)
			has_found |= place_label(
				&(struct join){ graph, position, i, graph->block_of[position] },
				ways - 1);
	}
	if (has_found)
		flowgraph_connect(graph);
}

const struct insn *gcc_label_way_in(const struct flowgraph *graph,
				    const struct statement *statement)
{
	return statement->is_before_label ? flowgraph_last_insn(graph, statement->block) : NULL;
}
