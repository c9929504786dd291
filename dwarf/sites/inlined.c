#include "dwarf/sites/inlined.h"

#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/scattered.h"

/* How many unrelated instructions may lie between two of one inlined call. */
#define MAX_FOREIGN_INSNS 16

/* In a function that a macro defines, every statement is at the function's name, as its entry is.
 */
static bool is_from_macro(const struct flowgraph *graph, const struct statement *entry)
{
	const struct statement *end = statement_at(graph->statements, graph->statements->len);
	const struct statement *next = entry + 1;

	while (next < end && next->is_call)
		next++;
	return next == end || place_equal(&next->place, &entry->place);
}

static bool has_address(const GArray *arrivals, uint64_t address)
{
	for (guint i = 0; i < arrivals->len; i++)
		if (arrival_at(arrivals, i)->statement->address == address)
			return true;
	return false;
}

/*
 * When gcc peels or unrolls a loop, or threads a jump, it duplicates the code of a copy but not its
 * DIE. Each duplicate still opens with the marker at the function's name:
 *     line 3 (get)   mov (%rdi),%eax       DW_AT_entry_pc
 *     ...
 *     line 3 (get)   mov 4(%rdi),%eax      the second turn
 * A rejoined `.part` opens with that marker too, but is no arrival: it is reached from the head.
 */
static void add_gcc_duplicates(const struct region *region, const struct statement *entry,
			       GArray *arrivals)
{
	const struct flowgraph *graph = region->graph;
	const GArray *ranges = region->instance->ranges;

	for (guint r = 0; r < ranges->len; r++) {
		struct range range = g_array_index(ranges, struct range, r);
		guint end = flowgraph_first_statement(graph, range.end + 1);

		for (guint i = flowgraph_first_statement(graph, range.start); i < end; i++) {
			struct statement *statement = statement_at(graph->statements, i);
			struct arrival arrival = { .region = *region, .statement = statement };

			if (statement->owner == region->instance && !statement->merged_into &&
			    place_equal(&statement->place, &entry->place) &&
			    !has_address(arrivals, statement->address) &&
			    region_sides_before(region, statement->block) & SIDE_OUTSIDE)
				g_array_append_val(arrivals, arrival);
		}
	}
}

static GArray *marked_arrivals(const struct region *region, struct statement *entry)
{
	GArray *arrivals = g_array_new(false, false, sizeof(struct arrival));
	struct arrival arrival = { .region = *region, .statement = entry->merged_into ?: entry };

	g_array_append_val(arrivals, arrival);
	if (!entry->is_call && !is_from_macro(region->graph, entry))
		add_gcc_duplicates(region, entry, arrivals);
	return arrivals;
}

struct vicinity {
	const struct region *region;
	unsigned foreign_insns;
};

static bool has_merged_call(const struct scope *scope)
{
	for (; scope->parent; scope = scope->parent)
		if (scope->kind == SCOPE_INLINED && !scope->call_line)
			return true;
	return false;
}

static enum visit find_rest_of_call(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct vicinity *vicinity = data;
	const struct region *region = vicinity->region;

	if (region_holds(region, position))
		return VISIT_GO_ON;
	for (const struct scope *at = region->graph->sources[position].instance; at->parent;
	     at = at->parent)
		if (at->kind == SCOPE_INLINED && at->origin == region->instance->origin &&
		    !has_merged_call(at))
			return VISIT_FINISH;
	return ++vicinity->foreign_insns < MAX_FOREIGN_INSNS ? VISIT_GO_ON : VISIT_TURN_BACK;
}

/*
 * When newer LLVM merges like instructions of two copies, it describes them as a third copy, which
 * is called from line 0. That is no call of its own, if one of the others lies next to it:
 *     put(), called from line 8      mov $1,%edi; jmp 1f
 *     put(), called from line 10     mov $2,%edi
 *     put(), called from line 0   1: call write
 */
static bool is_llvm_shared_piece(const struct region *region)
{
	const struct flowgraph *graph = region->graph;
	int start = graph->cfg && !graph->is_from_gcc && has_merged_call(region->instance)
			    ? cfg_find(graph->cfg, region->instance->entry)
			    : -1;
	struct vicinity ahead = { .region = region }, behind = ahead;

	return start >= 0 && (cfg_walk(graph->cfg, start, FORWARD, find_rest_of_call, &ahead) ||
			      cfg_walk(graph->cfg, start, BACKWARD, find_rest_of_call, &behind));
}

GArray *inlined_arrivals(struct flowgraph *graph, struct scope *copy)
{
	const struct region region = { .graph = graph, .instance = copy };
	const GPtrArray *entering = flowgraph_entering(graph, copy);

	if (!entering || is_llvm_shared_piece(&region))
		return g_array_new(false, false, sizeof(struct arrival));

	struct arrival first = { .region = region, .statement = entering->pdata[0] };

	if (first.statement->is_marker && copy->has_entry_pc)
		return marked_arrivals(&region, first.statement);

	GArray *arrivals = arrivals_among(&region, entering);

	scattered_drop_pieces(arrivals);
	arrivals_drop_leading(arrivals);
	if (!arrivals->len)
		g_array_append_val(arrivals, first);
	return arrivals;
}

struct own_loop {
	const struct region *region;
	guint head;
	GHashTable *body; /* blocks */
};

/* `first` is the position of an instruction in the block. */
static bool has_foreign_code(const struct region *region, guint block, guint first)
{
	const struct flowgraph *graph = region->graph;

	for (guint i = first; i < flowgraph_block(graph, block)->end; i++)
		if (!region_holds(region, i) && graph->sources[i].place.line &&
		    !cfg_insn(graph->cfg, i)->is_padding)
			return true;
	return false;
}

/*
 * Collects the copy's own loop. It stops at any instruction or marker of the caller, since a loop
 * through those is the caller's.
 */
static enum visit stay_in_copy(guint block, guint from G_GNUC_UNUSED, void *data)
{
	struct own_loop *loop = data;
	const struct block *own = flowgraph_block(loop->region->graph, block);

	if (block == loop->head || has_foreign_code(loop->region, block, own->first) ||
	    (region_side(loop->region, block) == SIDE_OUTSIDE && own->statement->is_marker))
		return VISIT_TURN_BACK;
	g_hash_table_add(loop->body, GUINT_TO_POINTER(block));
	return VISIT_GO_ON;
}

GPtrArray *inlined_ways_in(const struct arrival *arrival)
{
	const struct flowgraph *graph = arrival->region.graph;
	const struct insn *before_label = gcc_label_way_in(graph, arrival->statement);
	int position = graph->cfg ? cfg_find(graph->cfg, arrival->statement->address) : -1;
	g_autoptr(GPtrArray) ways = g_ptr_array_new();

	if (before_label) {
		g_ptr_array_add(ways, (void *)before_label);
		return g_steal_pointer(&ways);
	}
	if (position < 0 || cfg_only_falls_into(graph->cfg, position) ||
	    has_foreign_code(&arrival->region, graph->block_of[position], position + 1))
		return NULL;

	g_autoptr(GHashTable) body = g_hash_table_new(NULL, NULL);
	struct own_loop loop = { &arrival->region, flowgraph_label(graph, position), body };
	struct edges before = digraph_predecessors(graph->edges, loop.head);

	g_hash_table_add(body, GUINT_TO_POINTER(graph->block_of[position]));
	digraph_walk(graph->edges, graph->block_of[position], FORWARD, stay_in_copy, &loop);
	for (guint i = 0; i < before.count; i++)
		if (!g_hash_table_contains(body, GUINT_TO_POINTER(before.to[i])))
			g_ptr_array_add(ways, (void *)flowgraph_last_insn(graph, before.to[i]));
	return ways->len < before.count ? g_steal_pointer(&ways) : NULL;
}
