#include "dwarf/code/flowgraph.h"

#include "dwarf/base/bisect.h"

#include <string.h>

bool place_same_file(const struct source_file *a, const struct source_file *b)
{
	return a && b && (a == b || strcmp(a->path, b->path) == 0);
}

bool place_same_line(const struct place *a, const struct place *b)
{
	return a->line == b->line && place_same_file(a->file, b->file);
}

bool place_equal(const struct place *a, const struct place *b)
{
	return a->column == b->column && place_same_line(a, b);
}

static guint count_insns(const struct flowgraph *graph)
{
	return graph->cfg ? cfg_count(graph->cfg) : 0;
}

static void add_edge(GArray *edges, guint from, guint to)
{
	g_array_append_vals(edges, &((struct edge){ from, to }), 1);
}

/* An empty block at the instruction at `position`. It follows the one before, if that is empty. */
static void add_block(struct flowgraph *graph, GArray *edges, struct statement *statement,
		      guint position)
{
	guint count = graph->blocks->len;

	if (count && flowgraph_block(graph, count - 1)->first == position)
		add_edge(edges, count - 1, count);
	if (statement)
		statement->block = count;
	g_array_append_vals(graph->blocks,
			    &((struct block){ statement, position, position, count }), 1);
}

static bool begins_basic_block(const struct cfg *cfg, guint position)
{
	return !cfg_only_falls_into(cfg, position) || cfg_insn(cfg, position - 1)->flow > FLOW_CALL;
}

static void cut_blocks(struct flowgraph *graph, GArray *edges)
{
	const GArray *statements = graph->statements;
	guint next = 0;

	for (guint i = 0; i < count_insns(graph); i++) {
		uint64_t address = cfg_insn(graph->cfg, i)->address;
		bool needs_block = begins_basic_block(graph->cfg, i);

		if (address == graph->start)
			graph->entry = graph->blocks->len;
		for (; next < statements->len && statement_at(statements, next)->address <= address;
		     next++) {
			add_block(graph, edges, statement_at(statements, next), i);
			needs_block = statement_at(statements, next)->is_before_label;
		}
		if (needs_block)
			add_block(graph, edges, NULL, i);
		graph->block_of[i] = graph->blocks->len - 1;
		g_array_index(graph->blocks, struct block, graph->block_of[i]).end++;
	}
	for (; next < statements->len; next++)
		add_block(graph, edges, statement_at(statements, next), count_insns(graph));
}

/* The first of the blocks that start at the instruction at `position`, which begins one. */
static guint first_block_at(const struct flowgraph *graph, guint position)
{
	return position ? graph->block_of[position - 1] + 1 : 0;
}

guint flowgraph_label(const struct flowgraph *graph, guint position)
{
	guint block = MIN(first_block_at(graph, position), graph->block_of[position]);

	while (flowgraph_block(graph, block)->statement &&
	       flowgraph_block(graph, block)->statement->is_before_label)
		block++;
	return block;
}

static void add_insn_edges(const struct flowgraph *graph, GArray *edges)
{
	for (guint i = 0; i < count_insns(graph); i++) {
		guint block = graph->block_of[i];

		if (flowgraph_block(graph, block)->end != i + 1)
			continue;

		struct edges next = cfg_successors(graph->cfg, i);

		for (guint e = 0; e < next.count; e++)
			add_edge(edges, block,
				 next.to[e] == i + 1 ? first_block_at(graph, i + 1)
						     : flowgraph_label(graph, next.to[e]));
	}
}

static void list_under(GHashTable *lists, struct scope *scope, struct statement *statement)
{
	GPtrArray *list = g_hash_table_lookup(lists, scope);

	if (!list)
		g_hash_table_insert(lists, scope, list = g_ptr_array_new());
	g_ptr_array_add(list, statement);
}

static void list_by_scope(struct flowgraph *graph)
{
	graph->entering =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	graph->owned = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	for (guint i = 0; i < graph->statements->len; i++) {
		struct statement *statement = statement_at(graph->statements, i);

		if (statement->enters)
			list_under(graph->entering, statement->enters, statement);
		if (statement->place.line)
			list_under(graph->owned, statement->owner, statement);
	}
}

static void disconnect(struct flowgraph *graph)
{
	g_clear_pointer(&graph->blocks, g_array_unref);
	g_clear_pointer(&graph->edges, digraph_free);
	g_clear_pointer(&graph->block_of, g_free);
	g_clear_pointer(&graph->loops, loops_free);
}

void flowgraph_connect(struct flowgraph *graph)
{
	g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));

	disconnect(graph);
	graph->blocks = g_array_new(false, false, sizeof(struct block));
	graph->block_of = g_new0(guint, count_insns(graph) + 1);
	cut_blocks(graph, edges);
	add_insn_edges(graph, edges);
	graph->edges = digraph_new(graph->blocks->len, edges);
	for (guint i = 1; i < graph->blocks->len; i++)
		if (flowgraph_runs_on(graph, i))
			g_array_index(graph->blocks, struct block, i).leader =
				flowgraph_basic_block(graph, i - 1);
	if (!graph->entering)
		list_by_scope(graph);
}

void flowgraph_free(struct flowgraph *graph)
{
	if (!graph)
		return;
	disconnect(graph);
	g_clear_pointer(&graph->entering, g_hash_table_unref);
	g_clear_pointer(&graph->owned, g_hash_table_unref);
	g_array_unref(graph->statements);
	g_free(graph->sources);
	g_free(graph);
}

guint flowgraph_first_statement(const struct flowgraph *graph, uint64_t address)
{
	return bisect_array(graph->statements, struct statement, address);
}

const GPtrArray *flowgraph_entering(const struct flowgraph *graph, const struct scope *copy)
{
	return g_hash_table_lookup(graph->entering, copy);
}

const GPtrArray *flowgraph_owned(const struct flowgraph *graph, const struct scope *instance)
{
	return g_hash_table_lookup(graph->owned, instance);
}

const struct loops *flowgraph_loops(struct flowgraph *graph)
{
	if (!graph->loops)
		graph->loops = loops_new(graph->edges, graph->entry);
	return graph->loops;
}

const struct insn *flowgraph_last_insn(const struct flowgraph *graph, guint block)
{
	guint end = flowgraph_block(graph, block)->end;

	return end ? cfg_insn(graph->cfg, end - 1) : NULL;
}

bool flowgraph_is_way_in(const struct flowgraph *graph, guint block)
{
	return block == graph->entry || !digraph_predecessors(graph->edges, block).count;
}

bool flowgraph_is_way_out(const struct flowgraph *graph, guint block)
{
	const struct block *own = flowgraph_block(graph, block);

	return !digraph_successors(graph->edges, block).count ||
	       (own->first < own->end && cfg_leaves(graph->cfg, own->end - 1));
}

bool flowgraph_runs_on(const struct flowgraph *graph, guint block)
{
	if (!block || block >= graph->blocks->len)
		return false;

	struct edges before = digraph_predecessors(graph->edges, block);

	return before.count == 1 && before.to[0] == block - 1 &&
	       digraph_successors(graph->edges, block - 1).count == 1 &&
	       !flowgraph_is_way_out(graph, block - 1);
}

guint flowgraph_basic_block(const struct flowgraph *graph, guint block)
{
	return flowgraph_block(graph, block)->leader;
}
