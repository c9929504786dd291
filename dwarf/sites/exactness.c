#include "dwarf/sites/exactness.h"

#include "dwarf/sites/effects.h"

/* Each arrival takes a few walks of the graph. */
#define MAX_ARRIVALS 256
/*
 * If a line's first marker is this many columns right of the previous line's, the statement that
 * really opens the line has lost its marker.
 */
#define MAX_INDENT 12
#define NO_EFFECT "it has no call, store or branch that would show where it runs"

struct evidence {
	const struct region *region;
	struct flowgraph *graph;
	const struct loops *loops;
	const GArray *arrivals;
	GHashTable *sites; /* their blocks */
	GHashTable *site_leaders; /* their basic blocks */
	bool is_marked; /* they are gcc's markers */
};

static bool has(GHashTable *blocks, guint block)
{
	return g_hash_table_contains(blocks, GUINT_TO_POINTER(block));
}

struct walk {
	const struct evidence *evidence;
	GHashTable *leaders;
};

static enum visit find_entry(guint block, guint from G_GNUC_UNUSED, void *data)
{
	const struct walk *walk = data;

	if (has(walk->leaders, block))
		return VISIT_TURN_BACK;
	return block == walk->evidence->graph->entry ? VISIT_FINISH : VISIT_GO_ON;
}

/*
 * Whether every path from the function's entry to `block` crosses one of these basic blocks. The
 * order within a basic block means nothing, since the scheduler has chosen it.
 */
static bool cuts_off(const struct evidence *evidence, GHashTable *leaders, guint block)
{
	struct walk walk = { evidence, leaders };
	guint leader = flowgraph_basic_block(evidence->graph, block);
	enum visit verdict = find_entry(leader, leader, &walk);

	return verdict == VISIT_GO_ON
		       ? !digraph_walk(evidence->graph->edges, leader, BACKWARD, find_entry, &walk)
		       : verdict == VISIT_TURN_BACK;
}

struct inside {
	const struct evidence *evidence;
	guint site;
};

/*
 * Whether `block` closes a loop that is written on one line, and that the site lies before. gcov
 * counts each turn of it, but the site fires once.
 */
static bool closes_own_loop(const struct inside *inside, guint block)
{
	const struct evidence *evidence = inside->evidence;
	struct edges next = digraph_successors(evidence->graph->edges, block);
	guint end = flowgraph_block(evidence->graph, block)->end;

	for (guint i = 0; evidence->region->place.line && i < next.count; i++)
		if (loops_is_back_edge(evidence->loops, block, next.to[i]) &&
		    !loops_holds(evidence->loops, next.to[i], inside->site) && end &&
		    evidence->graph->sources[end - 1].instance == evidence->region->instance)
			return true;
	return false;
}

static enum visit find_repeat_within(guint block, guint from G_GNUC_UNUSED, void *data)
{
	const struct inside *inside = data;

	if (has(inside->evidence->sites, block))
		return VISIT_FINISH;
	if (region_side(inside->evidence->region, block) == SIDE_OUTSIDE)
		return VISIT_TURN_BACK;
	return closes_own_loop(inside, block) ? VISIT_FINISH : VISIT_GO_ON;
}

static enum visit find_site_in_turn(guint block, guint from, void *data)
{
	const struct evidence *evidence = data;

	if (loops_is_back_edge(evidence->loops, from, block))
		return VISIT_SKIP_EDGE;
	return has(evidence->sites, block) ? VISIT_FINISH : VISIT_GO_ON;
}

/*
 * No path crosses two sites: neither without leaving the region, nor in one turn of a loop. The
 * latter may be right, where a loop was unrolled, but looks the same where it is wrong.
 */
static const char *check_at_most_once(const struct evidence *evidence,
				      const struct arrival *arrival)
{
	struct digraph *edges = evidence->graph->edges;
	guint block = arrival->statement->block;

	if (arrival->statement->is_before_label &&
	    insn_forks(flowgraph_last_insn(evidence->graph, block)))
		return "it has no instruction of its own, and other paths cross its site";
	if (digraph_walk(edges, block, FORWARD, find_repeat_within,
			 &(struct inside){ evidence, block }))
		return "its code has a loop, or runs into a duplicate of itself";
	if (evidence->arrivals->len > 1 &&
	    digraph_walk(edges, block, FORWARD, find_site_in_turn, (void *)evidence))
		return "its code is in several pieces, and one path can cross two of them";
	return NULL;
}

static bool has_site_in(const struct evidence *evidence, guint loop)
{
	for (guint i = 0; i < evidence->arrivals->len; i++)
		if (loops_holds(evidence->loops, loop,
				arrival_at(evidence->arrivals, i)->statement->block))
			return true;
	return false;
}

/*
 * With gcc's markers, only a line's calls, stores and branches must come after a site, as other
 * instructions are often hoisted above it. Without markers, all of them must.
 */
static const char *check_insn(const struct evidence *evidence, guint position, guint *checked)
{
	const struct region *region = evidence->region;
	guint leader = flowgraph_basic_block(evidence->graph, evidence->graph->block_of[position]);
	guint loop = loops_innermost(evidence->loops, leader);

	if (region->place.line && evidence->graph->sources[position].instance == region->instance &&
	    !has_site_in(evidence, loop))
		return "it has code in a loop that no site is in";
	if (leader == *checked || ((evidence->is_marked || !region->place.line) &&
				   !effects_of_insn(evidence->graph->cfg, position)))
		return NULL;
	*checked = leader;
	return cuts_off(evidence, evidence->site_leaders, leader)
		       ? NULL
		       : "some of its code can run without crossing a site";
}

/* No path runs the region's code without having crossed a site. */
static const char *check_at_least_once(const struct evidence *evidence)
{
	const struct cfg *cfg = evidence->graph->cfg;
	const GArray *ranges = evidence->region->instance->ranges;
	guint checked = G_MAXUINT;
	const char *why = NULL;

	for (guint r = 0; r < ranges->len; r++) {
		struct range range = g_array_index(ranges, struct range, r);

		for (int i = cfg_before(cfg, range.end - 1);
		     !why && i >= 0 && cfg_insn(cfg, i)->address >= range.start; i--)
			if (!cfg_insn(cfg, i)->is_padding && region_holds(evidence->region, i))
				why = check_insn(evidence, i, &checked);
	}
	return why;
}

/* The lines next to the region's in the source of its instance. 0 where there is none. */
struct neighbours {
	struct place previous, next;
	/* The nearest that are indented no further, where markers tell where statements start. */
	struct place previous_outer, next_outer;
	unsigned column; /* the region's own first */
};

static void keep_nearest(struct place *nearest, const struct place *place, bool is_before)
{
	if (!nearest->line ||
	    (place->line == nearest->line ? place->column < nearest->column
					  : (place->line > nearest->line) == is_before))
		*nearest = *place;
}

static struct neighbours find_neighbours(const struct region *region)
{
	const GPtrArray *owned = flowgraph_owned(region->graph, region->instance);
	struct neighbours found = { .column = UINT_MAX };

	for (guint i = 0; i < owned->len; i++) {
		const struct place *place = &((const struct statement *)owned->pdata[i])->place;

		if (place->line == region->place.line && place->column)
			found.column = MIN(found.column, place->column);
	}
	for (guint i = 0; i < owned->len; i++) {
		const struct place *place = &((const struct statement *)owned->pdata[i])->place;
		bool is_before = place->line < region->place.line;

		if (place->line == region->place.line)
			continue;
		keep_nearest(is_before ? &found.previous : &found.next, place, is_before);
		if (place->column && place->column <= found.column)
			keep_nearest(is_before ? &found.previous_outer : &found.next_outer, place,
				     is_before);
	}
	return found;
}

/* The basic blocks that have a statement of this line of the region's instance. */
static GHashTable *leaders_of_line(const struct region *region, unsigned line)
{
	const GPtrArray *owned = flowgraph_owned(region->graph, region->instance);
	GHashTable *leaders = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < owned->len; i++) {
		const struct statement *statement = owned->pdata[i];

		if (statement->place.line == line)
			g_hash_table_add(leaders, GUINT_TO_POINTER(flowgraph_basic_block(
							  region->graph, statement->block)));
	}
	return leaders;
}

static bool always_follows(const struct evidence *evidence, guint block, const struct place *other)
{
	g_autoptr(GHashTable) leaders = leaders_of_line(evidence->region, other->line);

	return !other->line || cuts_off(evidence, leaders, block);
}

static bool always_precedes(const struct evidence *evidence, const struct place *other)
{
	g_autoptr(GHashTable) leaders = leaders_of_line(evidence->region, other->line);
	GHashTableIter each;
	void *leader;

	for (g_hash_table_iter_init(&each, leaders); g_hash_table_iter_next(&each, &leader, NULL);)
		if (!cuts_off(evidence, evidence->site_leaders, GPOINTER_TO_UINT(leader)))
			return false;
	return true;
}

static enum visit find_later_line(guint block, guint from, void *data)
{
	const struct evidence *evidence = data;
	const struct statement *statement = flowgraph_statement(evidence->graph, block);

	if (loops_is_back_edge(evidence->loops, block, from))
		return VISIT_SKIP_EDGE;
	if (region_side(evidence->region, block) != SIDE_OUTSIDE)
		return VISIT_GO_ON;
	return statement->owner == evidence->region->instance &&
			       statement->place.line > evidence->region->place.line
		       ? VISIT_FINISH
		       : VISIT_TURN_BACK;
}

static unsigned effects_in_basic_block(const struct region *region, guint leader)
{
	unsigned effects = effects_in_block(region, leader);

	for (guint block = leader + 1; flowgraph_runs_on(region->graph, block); block++)
		effects |= effects_in_block(region, block);
	return effects;
}

/*
 * Among stray rows, only the region's own call, store, branch or return shows that it runs where
 * its site is. This is a spill for a later line, in a loop that the line is not in:
 *     line 661   1: mov %rsi,0x30(%rsp)
 *     line 640      cmp $0xa,%r8d
 */
static const char *check_stray(const struct region *region, const struct statement *statement)
{
	struct flowgraph *graph = region->graph;
	guint leader = flowgraph_basic_block(graph, statement->block), last = leader;

	if (!graph->has_stray_rows || effects_in_basic_block(region, leader))
		return NULL;
	while (flowgraph_runs_on(graph, last + 1))
		last++;

	guint end = flowgraph_block(graph, last)->end;

	return end && cfg_insn(graph->cfg, end - 1)->flow == FLOW_RETURN &&
			       region_holds(region, end - 1)
		       ? NULL
		       : NO_EFFECT;
}

static bool is_at_label(const struct evidence *evidence, const struct statement *statement)
{
	guint leader = flowgraph_basic_block(evidence->graph, statement->block);

	return statement->is_marker &&
	       digraph_predecessors(evidence->graph->edges, leader).count > 1 &&
	       flowgraph_block(evidence->graph, leader)->first ==
		       flowgraph_block(evidence->graph, statement->block)->first;
}

/* A marker at a label may lie before it (see gcc_label.h), unless its own instruction is there. */
static const char *check_label(const struct evidence *evidence, const struct statement *statement)
{
	guint position = flowgraph_block(evidence->graph, statement->block)->first;

	if (is_at_label(evidence, statement) &&
	    (!region_holds(evidence->region, position) ||
	     cfg_insn(evidence->graph->cfg, position)->is_padding))
		return "its site is where paths join, and the debug info does not say which of them run it";
	return NULL;
}

/*
 * A call or a store is on every path that runs its line. A test is not: where its outcome is known
 * on some path, jump threading takes that path around it, and drops the row.
 *     line 38   if (!a) pass = false; else pass = !strcmp(a, b);
 *     line 39   if (pass)        runs only after strcmp()
 * The line that follows is then reached without crossing the site. A line without any effect has
 * only its neighbours to show where it belongs.
 */
static const char *check_order(const struct evidence *evidence, const struct neighbours *around,
			       const struct statement *statement)
{
	static const char *const skipped = "the compiler may have taken some paths around it";
	static const char *const merged =
		"the compiler may have merged its code with that of another line";
	guint block = statement->block, leader = flowgraph_basic_block(evidence->graph, block);
	unsigned effects = effects_in_basic_block(evidence->region, leader);
	bool is_anchored = effects & (EFFECT_CALL | EFFECT_STORE);
	bool has_columns = statement->is_marker && around->column != UINT_MAX;
	g_autoptr(GHashTable) previous = leaders_of_line(evidence->region, around->previous.line);

	if (digraph_walk(evidence->graph->edges, block, BACKWARD, find_later_line,
			 (void *)evidence))
		return "the compiler has put it after a later line";
	if (has_columns && around->previous.column &&
	    around->column > around->previous.column + MAX_INDENT)
		return "the debug info has only a later statement of the line";
	if (!effects && !evidence->graph->has_stray_rows && leader != evidence->graph->entry &&
	    !has(previous, leader))
		return NO_EFFECT;
	/* gcc merges equal ends of paths, and seldom a test, whose two ways on would have to be
	 * equal. */
	if (is_at_label(evidence, statement) && !(effects & EFFECT_BRANCH) &&
	    !always_follows(evidence, block, &around->previous_outer))
		return merged;
	/* A line that only calls an inlined function may have lost the first part of that. */
	if (statement->is_call && !always_follows(evidence, block, &around->previous))
		return skipped;
	if ((!is_anchored || statement->is_call) && !always_precedes(evidence, &around->next))
		return skipped;
	if (!is_anchored && has_columns && around->next_outer.column == around->column &&
	    !always_precedes(evidence, &around->next_outer))
		return skipped;
	/*
	 * No later line can confirm a function's last one, and gcc merges its `return X` with any
	 * other `return X`.
	 */
	if (!is_anchored && statement->is_marker && !around->next.line &&
	    leader != evidence->graph->entry)
		return merged;
	return NULL;
}

static const char *check_optimised(const struct evidence *evidence)
{
	const struct region *region = evidence->region;
	const struct neighbours around =
		region->place.line ? find_neighbours(region) : (struct neighbours){ 0 };
	const char *why = check_at_least_once(evidence);

	for (guint i = 0; !why && i < evidence->arrivals->len; i++) {
		const struct statement *statement = arrival_at(evidence->arrivals, i)->statement;

		why = check_label(evidence, statement) ?: check_stray(region, statement);
		if (!why && region->place.line)
			why = check_order(evidence, &around, statement);
	}
	return why;
}

const char *exactness_of_region(const GArray *arrivals)
{
	const struct arrival *first = arrival_at(arrivals, 0);
	struct flowgraph *graph = first->region.graph;

	/* A damaged row can lie behind the last instruction. */
	if (!graph->cfg ||
	    flowgraph_block(graph, arrival_at(arrivals, arrivals->len - 1)->statement->block)
			    ->first == cfg_count(graph->cfg))
		return "its code could not be decoded";
	if (arrivals->len > MAX_ARRIVALS)
		return "its code is in too many pieces to follow";

	g_autoptr(GHashTable) sites = arrivals_by_block(arrivals);
	g_autoptr(GHashTable) site_leaders = g_hash_table_new(NULL, NULL);
	const struct evidence evidence = { .region = &first->region,
					   .graph = graph,
					   .loops = flowgraph_loops(graph),
					   .arrivals = arrivals,
					   .sites = sites,
					   .site_leaders = site_leaders,
					   .is_marked = first->statement->is_marker };
	const char *why = NULL;

	for (guint i = 0; !why && i < arrivals->len; i++) {
		const struct arrival *arrival = arrival_at(arrivals, i);

		g_hash_table_add(site_leaders, GUINT_TO_POINTER(flowgraph_basic_block(
						       graph, arrival->statement->block)));
		why = check_at_most_once(&evidence, arrival);
	}
	return why || graph->is_unoptimised ? why : check_optimised(&evidence);
}
