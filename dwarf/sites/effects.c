#include "dwarf/sites/effects.h"

unsigned effects_of_insn(const struct cfg *cfg, guint position)
{
	const struct insn *insn = cfg_insn(cfg, position);

	if (insn->flow == FLOW_CALL || cfg_leaves(cfg, position))
		return EFFECT_CALL;
	if (insn_forks(insn))
		return EFFECT_BRANCH;
	/* An instruction that is not understood is said to write everything. */
	return insn->writes_memory && insn->written != ALL_REGISTERS ? EFFECT_STORE : 0;
}

static bool may_be_stray(const struct flowgraph *graph, guint position)
{
	const struct insn *insn = cfg_insn(graph->cfg, position);

	return graph->has_stray_rows && insn->flow == FLOW_NEXT && insn->stores_to_stack;
}

unsigned effects_in_block(const struct region *region, guint block)
{
	const struct block *own = flowgraph_block(region->graph, block);
	unsigned effects = 0;

	for (guint i = own->first; i < own->end; i++)
		if (region_holds(region, i) && !may_be_stray(region->graph, i))
			effects |= effects_of_insn(region->graph->cfg, i);
	return effects;
}

struct loop_search {
	const struct region *region;
	const struct loops *loops;
	guint loop;
	bool (*matches)(const struct loop_search *search, guint block);
};

static enum visit visit_loop(guint block, guint from G_GNUC_UNUSED, void *data)
{
	const struct loop_search *search = data;

	if (!loops_holds(search->loops, search->loop, block))
		return VISIT_TURN_BACK;
	return search->matches(search, block) ? VISIT_FINISH : VISIT_GO_ON;
}

static bool any_in_loop(const struct region *region, guint loop,
			bool (*matches)(const struct loop_search *search, guint block))
{
	struct loop_search search = { region, flowgraph_loops(region->graph), loop, matches };

	return digraph_walk(region->graph->edges, loop, FORWARD, visit_loop, &search);
}

static bool has_own_exit(const struct loop_search *search, guint block)
{
	struct edges next = digraph_successors(search->region->graph->edges, block);

	for (guint i = 0; i < next.count; i++)
		if (!loops_holds(search->loops, search->loop, next.to[i]))
			return effects_in_block(search->region, block) & EFFECT_BRANCH;
	return false;
}

static bool has_earlier_branch(const struct loop_search *search, guint block)
{
	const struct region *region = search->region;
	const struct block *own = flowgraph_block(region->graph, block);

	if (own->first == own->end || !insn_forks(cfg_insn(region->graph->cfg, own->end - 1)))
		return false;

	const struct insn_source *source = &region->graph->sources[own->end - 1];

	return source->instance == region->instance && source->place.line &&
	       source->place.line < region->place.line;
}

bool effects_control_loop(const struct region *region, guint loop)
{
	if (!region->place.line)
		return effects_fill_loop(region, loop);
	return any_in_loop(region, loop, has_own_exit) &&
	       !any_in_loop(region, loop, has_earlier_branch);
}

static bool has_foreign_effect(const struct loop_search *search, guint block)
{
	const struct flowgraph *graph = search->region->graph;
	const struct block *own = flowgraph_block(graph, block);

	for (guint i = own->first; i < own->end; i++)
		if (graph->sources[i].place.line && !region_holds(search->region, i) &&
		    effects_of_insn(graph->cfg, i))
			return true;
	return false;
}

bool effects_fill_loop(const struct region *region, guint loop)
{
	return !any_in_loop(region, loop, has_foreign_effect);
}

static enum visit find_effect(guint block, guint from G_GNUC_UNUSED, void *data)
{
	const struct region *region = data;

	if (region_side(region, block) == SIDE_OUTSIDE)
		return VISIT_TURN_BACK;
	return effects_in_block(region, block) ? VISIT_FINISH : VISIT_GO_ON;
}

bool effects_follow(const struct region *region, guint block)
{
	return effects_in_block(region, block) ||
	       digraph_walk(region->graph->edges, block, FORWARD, find_effect, (void *)region);
}
