#include "dwarf/sites/unrolled.h"

#define MAX_COMPARED 64

/* Positions of instructions. */
struct run {
	guint first, end;
};

/* The region's instructions from the arrival on, up to a label or to a statement outside it. */
static struct run run_from(const struct arrival *arrival)
{
	const struct flowgraph *graph = arrival->region.graph;
	guint first = arrival->statement->block, last = first;

	while (last + 1 < graph->blocks->len &&
	       digraph_predecessors(graph->edges, last + 1).count == 1 &&
	       digraph_predecessors(graph->edges, last + 1).to[0] == last &&
	       region_side(&arrival->region, last + 1) != SIDE_OUTSIDE)
		last++;

	guint end = flowgraph_block(graph, last)->end;

	if (end && cfg_insn(graph->cfg, end - 1)->flow == FLOW_JUMP &&
	    !cfg_leaves(graph->cfg, end - 1))
		end--;
	return (struct run){
		MAX(flowgraph_block(graph, first)->first, end - MIN(end, MAX_COMPARED)), end
	};
}

/*
 * The moves that set up a call's arguments look alike even within one statement. So only calls are
 * compared, and the last instruction, which is what the statement is there for.
 */
static bool do_the_same(const struct cfg *cfg, const struct insn *a, const struct insn *b,
			bool are_last)
{
	if (a->flow == FLOW_NEXT || b->flow == FLOW_NEXT)
		return are_last && a->opcode == b->opcode && a->writes_memory == b->writes_memory;
	if (a->flow == FLOW_BRANCH)
		return are_last && b->flow == FLOW_BRANCH;
	/* The last turn's call may have become a jump, but not one within the function. */
	return a->target == b->target && cfg_find(cfg, a->target) <= 0;
}

bool unrolled_are_turns(const struct arrival *earlier, const struct arrival *later)
{
	const struct flowgraph *graph = earlier->region.graph;
	struct run first = run_from(earlier), second = run_from(later);

	for (guint i = first.first; i < first.end; i++)
		for (guint j = second.first; j < second.end; j++)
			if (do_the_same(graph->cfg, cfg_insn(graph->cfg, i),
					cfg_insn(graph->cfg, j),
					i + 1 == first.end && j + 1 == second.end) &&
			    graph->sources[i].instance == graph->sources[j].instance &&
			    place_equal(&graph->sources[i].place, &graph->sources[j].place))
				return true;
	return false;
}
