#include "dwarf/sites/arrivals.h"

enum side region_side(const struct region *region, guint block)
{
	const struct statement *any = flowgraph_block(region->graph, block)->statement;
	const struct statement *statement = flowgraph_statement(region->graph, block);

	if (any && any->enters == region->instance && !any->merged_into && !region->place.line)
		return SIDE_INSIDE;
	/*
	 * statement.c repeats the statement of an inlined call at each jump target inside the copy.
	 * Such a repeat does not mean that control has left the copy.
	 */
	if (!statement || (statement->enters && !statement->is_marker &&
			   scope_is_within(region->instance, statement->enters)))
		return SIDE_NEITHER;
	if (statement->owner != region->instance)
		return scope_is_within(statement->owner, region->instance) ? SIDE_NEITHER
									   : SIDE_OUTSIDE;
	return !region->place.line || place_same_line(&statement->place, &region->place)
		       ? SIDE_INSIDE
		       : SIDE_OUTSIDE;
}

bool region_holds(const struct region *region, guint position)
{
	const struct insn_source *source = &region->graph->sources[position];
	unsigned call_line = 0;

	if (!scope_is_within(source->instance, region->instance))
		return false;
	if (!region->place.line)
		return true;
	if (source->instance == region->instance)
		return place_same_line(&source->place, &region->place);
	for (struct scope *at = source->instance; at != region->instance;
	     at = scope_instance(at->parent))
		call_line = at->call_line;
	return call_line == region->place.line;
}

struct walk {
	const struct region *region;
	unsigned sides;
	GHashTable *arrivals;
	guint origin;
};

static enum visit find_sides(guint block, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	enum side side = region_side(walk->region, block);

	walk->sides |= side;
	if (side != SIDE_NEITHER)
		return VISIT_TURN_BACK;
	if (flowgraph_is_way_in(walk->region->graph, block))
		walk->sides |= SIDE_OUTSIDE;
	return VISIT_GO_ON;
}

unsigned region_sides_before(const struct region *region, guint block)
{
	struct walk walk = { .region = region,
			     .sides = flowgraph_is_way_in(region->graph, block) ? SIDE_OUTSIDE
										: SIDE_NEITHER };

	digraph_walk(region->graph->edges, block, BACKWARD, find_sides, &walk);
	return walk.sides;
}

GArray *arrivals_among(const struct region *region, const GPtrArray *statements)
{
	GArray *arrivals = g_array_new(false, false, sizeof(struct arrival));

	for (guint i = 0; i < statements->len; i++) {
		struct arrival arrival = { .region = *region, .statement = statements->pdata[i] };

		if (!arrival.statement->merged_into &&
		    region_sides_before(region, arrival.statement->block) & SIDE_OUTSIDE)
			g_array_append_val(arrivals, arrival);
	}
	return arrivals;
}

GHashTable *arrivals_by_block(const GArray *arrivals)
{
	GHashTable *by_block = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < arrivals->len; i++)
		g_hash_table_insert(by_block,
				    GUINT_TO_POINTER(arrival_at(arrivals, i)->statement->block),
				    arrival_at(arrivals, i));
	return by_block;
}

void arrivals_keep(GArray *arrivals, GHashTable *by_block)
{
	guint kept = 0;

	for (guint i = 0; i < arrivals->len; i++)
		if (g_hash_table_contains(
			    by_block, GUINT_TO_POINTER(arrival_at(arrivals, i)->statement->block)))
			*arrival_at(arrivals, kept++) = *arrival_at(arrivals, i);
	g_array_set_size(arrivals, kept);
}

static enum visit find_way_past(guint block, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;

	if (block == walk->origin || region_side(walk->region, block) == SIDE_OUTSIDE)
		return VISIT_FINISH;
	if (g_hash_table_contains(walk->arrivals, GUINT_TO_POINTER(block))) {
		walk->sides = SIDE_INSIDE;
		return VISIT_TURN_BACK;
	}
	return flowgraph_is_way_out(walk->region->graph, block) ? VISIT_FINISH : VISIT_GO_ON;
}

/*
 * Without optimising, gcc starts a `while` loop with a jump to its test. Both are arrivals, but the
 * test counts for the jump as well:
 *     line 4      jmp 2f
 *     line 5   1: call step
 *     line 4   2: cmpl $0,more; jne 1b
 */
void arrivals_drop_leading(GArray *arrivals)
{
	g_autoptr(GHashTable) kept = arrivals_by_block(arrivals);

	for (guint i = 0; arrivals->len > 1 && i < arrivals->len; i++) {
		const struct arrival *arrival = arrival_at(arrivals, i);
		struct flowgraph *graph = arrival->region.graph;
		struct walk walk = { &arrival->region, SIDE_NEITHER, kept,
				     arrival->statement->block };

		if (!flowgraph_is_way_out(graph, walk.origin) &&
		    !digraph_walk(graph->edges, walk.origin, FORWARD, find_way_past, &walk) &&
		    walk.sides)
			g_hash_table_remove(kept, GUINT_TO_POINTER(walk.origin));
	}
	arrivals_keep(arrivals, kept);
}
