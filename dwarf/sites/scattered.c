#include "dwarf/sites/scattered.h"

#include "dwarf/sites/effects.h"
#include "dwarf/sites/unrolled.h"

/* Comparing pieces takes a walk for each. A region that has more is left as it is. */
#define MAX_PIECES 256

/* The code from an arrival on, until control leaves the region. */
struct code_piece {
	const struct arrival *arrival;
	guint block, rank;
	bool has_effect;
	bool is_dropped;
	/*
	 * The first piece with a call, store or branch in the same execution of the line. It may be
	 * this one, or NULL.
	 */
	const struct code_piece *anchor;
};

struct pieces {
	const struct region *region;
	const struct loops *loops;
	GArray *all; /* of struct code_piece, by rank */
	GHashTable *by_block;
};

static struct code_piece *piece_at(const struct pieces *pieces, guint position)
{
	return &g_array_index(pieces->all, struct code_piece, position);
}

/* Which pieces come before or after one, without going round a loop. */
struct walk {
	const struct pieces *pieces;
	const struct code_piece *start;
	enum direction direction;
	bool only_with_effect; /* else only those that are not dropped */
	guint loop; /* the search ends where a path leaves it */

	struct code_piece *met; /* the nearest */
	bool has_way_past; /* some path meets none */
};

static bool is_end_of_path(const struct walk *walk, guint block)
{
	const struct flowgraph *graph = walk->pieces->region->graph;

	return walk->direction == FORWARD ? flowgraph_is_way_out(graph, block)
					  : flowgraph_is_way_in(graph, block);
}

static enum visit visit(guint block, guint from, void *data)
{
	struct walk *walk = data;
	const struct pieces *pieces = walk->pieces;
	const bool is_forward = walk->direction == FORWARD;
	struct code_piece *piece = g_hash_table_lookup(pieces->by_block, GUINT_TO_POINTER(block));
	guint rank = loops_rank(pieces->loops, block);

	if (loops_is_back_edge(pieces->loops, is_forward ? from : block,
			       is_forward ? block : from)) {
		walk->has_way_past |=
			is_forward && loops_holds(pieces->loops, block, walk->start->block);
		return VISIT_SKIP_EDGE;
	}
	if (rank < piece_at(pieces, 0)->rank ||
	    rank > piece_at(pieces, pieces->all->len - 1)->rank ||
	    !loops_holds(pieces->loops, walk->loop, block)) {
		walk->has_way_past = true;
		return VISIT_TURN_BACK;
	}
	if (piece && (walk->only_with_effect ? piece->has_effect : !piece->is_dropped)) {
		if (!walk->met || (rank < walk->met->rank) == is_forward)
			walk->met = piece;
		return VISIT_TURN_BACK;
	}
	walk->has_way_past |= is_end_of_path(walk, block);
	return VISIT_GO_ON;
}

static struct walk look(const struct pieces *pieces, const struct code_piece *start,
			enum direction direction, bool only_with_effect, guint loop)
{
	struct walk walk = { pieces, start, direction, only_with_effect, loop, NULL, false };

	walk.has_way_past = is_end_of_path(&walk, start->block);
	digraph_walk(pieces->region->graph->edges, start->block, direction, visit, &walk);
	return walk;
}

/*
 * A piece without an effect may have been moved, so it is dropped if it runs more or less often
 * than a piece with one on the same path. But the start of a `for` line rightly comes before its
 * loop.
 */
static bool is_moved(const struct pieces *pieces, const struct code_piece *piece)
{
	const struct loops *loops = pieces->loops;
	guint own = loops_innermost(loops, piece->block);
	struct walk ahead = look(pieces, piece, FORWARD, true, NO_LOOP);
	guint its = ahead.met ? loops_innermost(loops, ahead.met->block) : own;

	if (ahead.met && its == own && !ahead.has_way_past)
		return false;
	if (ahead.met && its != own && loops_holds(loops, own, ahead.met->block))
		return !effects_control_loop(pieces->region, its);
	return ahead.met || look(pieces, piece, BACKWARD, true, NO_LOOP).met;
}

/* The innermost loop around the piece that is not a part of an inlined copy in the region. */
static guint loop_around(const struct pieces *pieces, const struct code_piece *piece)
{
	guint loop = loops_innermost(pieces->loops, piece->block);

	while (loop != NO_LOOP && piece->arrival->statement->enters &&
	       effects_fill_loop(pieces->region, loop))
		loop = loops_outer(pieces->loops, loop);
	return loop;
}

static bool is_next_turn(const struct pieces *pieces, const struct code_piece *earlier,
			 const struct code_piece *piece, guint loop)
{
	const struct code_piece *model = earlier->anchor ?: earlier;

	return loop == loops_innermost(pieces->loops, piece->block) &&
	       model->has_effect == piece->has_effect &&
	       unrolled_are_turns(model->arrival, piece->arrival);
}

/*
 * Where one path crosses two pieces, the later is dropped. But if other paths cross only the later,
 * and the earlier always leads to it, then the later alone is crossed exactly once.
 */
static void drop_resumed(const struct pieces *pieces, struct code_piece *piece)
{
	guint loop = loop_around(pieces, piece);

	while (!piece->is_dropped) {
		struct walk back = look(pieces, piece, BACKWARD, false, loop);

		if (!back.met || is_next_turn(pieces, back.met, piece, loop))
			return;
		if (back.has_way_past &&
		    !look(pieces, back.met, FORWARD, false, NO_LOOP).has_way_past) {
			back.met->is_dropped = true;
		} else {
			piece->is_dropped = true;
			back.met->anchor = back.met->anchor ?: piece->anchor;
		}
	}
}

/*
 * Unoptimised code comes back to a line when a statement spans several, as the arguments of a call
 * can. gcov counts that only if it is in another basic block.
 */
static bool resumes_in_basic_block(const struct code_piece *earlier, const struct code_piece *piece)
{
	const struct region *region = &piece->arrival->region;
	guint block = piece->block;

	while (flowgraph_runs_on(region->graph, block) &&
	       region_side(region, block - 1) != SIDE_INSIDE)
		block--;
	return flowgraph_runs_on(region->graph, block) &&
	       (region->graph->is_unoptimised ||
		!unrolled_are_turns(earlier->arrival, piece->arrival));
}

static int compare_ranks(const void *a, const void *b)
{
	return (int)((const struct code_piece *)a)->rank -
	       (int)((const struct code_piece *)b)->rank;
}

static void list_pieces(struct pieces *pieces, const GArray *arrivals)
{
	for (guint i = 0; i < arrivals->len; i++) {
		const struct arrival *arrival = arrival_at(arrivals, i);
		guint block = arrival->statement->block;
		/* A marker is not moved, so it is as good as an effect. */
		struct code_piece piece = { .arrival = arrival,
					    .block = block,
					    .rank = loops_rank(pieces->loops, block),
					    .has_effect = arrival->statement->is_marker ||
							  effects_follow(pieces->region, block) };

		g_array_append_val(pieces->all, piece);
	}
	g_array_sort(pieces->all, compare_ranks);
	for (guint i = 0; i < pieces->all->len; i++) {
		struct code_piece *piece = piece_at(pieces, i);

		piece->anchor = piece->has_effect ? piece : NULL;
		g_hash_table_insert(pieces->by_block, GUINT_TO_POINTER(piece->block), piece);
	}
}

void scattered_drop_pieces(GArray *arrivals)
{
	if (arrivals->len < 2 || arrivals->len > MAX_PIECES ||
	    !arrival_at(arrivals, 0)->region.graph->cfg)
		return;

	const struct region *region = &arrival_at(arrivals, 0)->region;
	const bool is_scheduled = region->graph->is_scheduled || !region->place.line;
	g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct code_piece));
	g_autoptr(GHashTable) by_block = g_hash_table_new(NULL, NULL);
	struct pieces pieces = { region, flowgraph_loops(region->graph), all, by_block };

	list_pieces(&pieces, arrivals);
	for (guint i = 0; i < all->len; i++) {
		struct code_piece *piece = piece_at(&pieces, i);

		piece->is_dropped = is_scheduled ? !piece->has_effect && is_moved(&pieces, piece)
						 : i && resumes_in_basic_block(piece - 1, piece);
	}
	for (guint i = 1; is_scheduled && i < all->len; i++)
		drop_resumed(&pieces, piece_at(&pieces, i));
	for (guint i = 0; i < all->len; i++)
		if (piece_at(&pieces, i)->is_dropped)
			g_hash_table_remove(by_block,
					    GUINT_TO_POINTER(piece_at(&pieces, i)->block));
	arrivals_keep(arrivals, by_block);
}
