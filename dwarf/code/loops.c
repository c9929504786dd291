#include "dwarf/code/loops.h"

#define UNKNOWN G_MAXUINT
/* Compilers' graphs settle in two or three rounds. One that does not is given no dominators. */
#define MAX_ROUNDS 16

struct node {
	guint rank;
	guint descendants; /* in the depth-first search: they have the ranks that follow its own */
	guint dominator; /* the immediate one */
	guint first, size; /* its interval in a preorder of the dominator tree */
	guint loop; /* the innermost; a header's is its own */
	guint outer; /* for a header, the loop around its own */
	bool is_seen, is_root;
};

/* One more node, of rank 0, stands above all the roots. */
struct loops {
	struct node *nodes;
	guint *by_rank;
	guint count;
};

struct frame {
	guint node, next_edge, rank_before;
};

/* Hands out the ranks below `*rank`, in postorder. */
static void search(struct loops *loops, const struct digraph *graph, guint root, guint *rank,
		   struct frame *stack)
{
	guint depth = 0;

	if (loops->nodes[root].is_seen)
		return;
	loops->nodes[root].is_seen = loops->nodes[root].is_root = true;
	stack[depth++] = (struct frame){ root, 0, *rank };
	while (depth) {
		struct frame *top = &stack[depth - 1];
		struct edges next = digraph_successors(graph, top->node);

		if (top->next_edge == next.count) {
			loops->nodes[top->node].descendants = top->rank_before - *rank;
			loops->nodes[top->node].rank = --*rank;
			loops->by_rank[*rank] = top->node;
			depth--;
			continue;
		}

		guint to = next.to[top->next_edge++];

		if (!loops->nodes[to].is_seen)
			stack[depth++] = (struct frame){ to, 0, *rank };
		loops->nodes[to].is_seen = true;
	}
}

static void rank_nodes(struct loops *loops, const struct digraph *graph, guint entry)
{
	g_autofree struct frame *stack = g_new(struct frame, loops->count + 1);
	guint rank = loops->count + 1;

	if (entry < loops->count)
		search(loops, graph, entry, &rank, stack);
	for (guint i = 0; i < loops->count; i++)
		if (!digraph_predecessors(graph, i).count)
			search(loops, graph, i, &rank, stack);
	for (guint i = 0; i < loops->count; i++)
		search(loops, graph, i, &rank, stack);
	loops->by_rank[0] = loops->count;
}

static guint common_dominator(const struct node *nodes, guint a, guint b)
{
	while (a != b) {
		if (nodes[a].rank > nodes[b].rank)
			a = nodes[a].dominator;
		else
			b = nodes[b].dominator;
	}
	return a;
}

/* One round of Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". */
static bool improve_dominators(struct loops *loops, const struct digraph *graph)
{
	struct node *nodes = loops->nodes;
	bool has_changed = false;

	for (guint rank = 1; rank <= loops->count; rank++) {
		guint node = loops->by_rank[rank];
		struct edges before = digraph_predecessors(graph, node);
		guint best = nodes[node].is_root ? loops->count : UNKNOWN;

		for (guint i = 0; i < before.count; i++)
			if (nodes[before.to[i]].dominator != UNKNOWN)
				best = best == UNKNOWN
					       ? before.to[i]
					       : common_dominator(nodes, best, before.to[i]);
		has_changed |= nodes[node].dominator != best;
		nodes[node].dominator = best;
	}
	return has_changed;
}

static void find_dominators(struct loops *loops, const struct digraph *graph)
{
	struct node *nodes = loops->nodes;
	g_autofree guint *used = g_new0(guint, loops->count + 1);
	unsigned rounds = 0;

	while (rounds < MAX_ROUNDS && improve_dominators(loops, graph))
		rounds++;
	for (guint rank = loops->count; rank > 0; rank--) {
		struct node *node = &nodes[loops->by_rank[rank]];

		if (rounds == MAX_ROUNDS)
			node->dominator = loops->count;
		nodes[node->dominator].size += ++node->size;
	}
	for (guint rank = 1; rank <= loops->count; rank++) {
		struct node *node = &nodes[loops->by_rank[rank]];

		node->first = nodes[node->dominator].first + 1 + used[node->dominator];
		used[node->dominator] += node->size;
	}
}

struct nesting {
	struct node *nodes;
	guint *merged; /* leads to the header of the outermost loop so far that holds a node */
	GArray **side_entries; /* for a header, the nodes that jump into the middle of its loop */
	GArray *pending;
};

static guint outermost(guint *merged, guint node)
{
	while (merged[node] != node)
		node = merged[node] = merged[merged[node]];
	return node;
}

/* `before` lead to a member of the loop at `header`. Those that descend from that are members too.
 */
static void add_members(struct nesting *nesting, guint header, struct edges before,
			bool may_be_side)
{
	struct node *nodes = nesting->nodes;

	for (guint i = 0; i < before.count; i++) {
		guint member = outermost(nesting->merged, before.to[i]);

		if (nodes[member].rank - nodes[header].rank > nodes[header].descendants) {
			GArray **side = &nesting->side_entries[header];

			if (may_be_side)
				*side = g_array_append_val(
					*side ?: g_array_new(false, false, sizeof(guint)), member);
			continue;
		}
		nodes[header].loop = header;
		if (member == header)
			continue;
		if (nodes[member].loop == member)
			nodes[member].outer = header;
		else
			nodes[member].loop = header;
		nesting->merged[member] = header;
		g_array_append_val(nesting->pending, member);
	}
}

/* From the inside out, as in Havlak, "Nesting of Reducible and Irreducible Loops". */
static void find_loops(struct loops *loops, const struct digraph *graph)
{
	g_autofree guint *merged = g_new(guint, loops->count + 1);
	g_autofree GArray **side_entries = g_new0(GArray *, loops->count + 1);
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(guint));
	struct nesting nesting = { loops->nodes, merged, side_entries, pending };

	for (guint i = 0; i <= loops->count; i++)
		merged[i] = i;
	for (guint rank = loops->count; rank > 0; rank--) {
		guint header = loops->by_rank[rank];

		g_array_set_size(pending, 0);
		add_members(&nesting, header, digraph_predecessors(graph, header), false);
		for (guint i = 0; i < pending->len; i++) {
			guint member = g_array_index(pending, guint, i);
			g_autoptr(GArray) side = g_steal_pointer(&side_entries[member]);

			add_members(&nesting, header, digraph_predecessors(graph, member), true);
			if (side)
				add_members(&nesting, header,
					    (struct edges){ (guint *)side->data, side->len }, true);
		}
	}
	for (guint i = 0; i < loops->count; i++)
		g_clear_pointer(&side_entries[i], g_array_unref);
}

struct loops *loops_new(const struct digraph *graph, guint entry)
{
	struct loops *loops = g_new(struct loops, 1);
	guint count = digraph_count(graph);

	*loops = (struct loops){ g_new(struct node, count + 1), g_new(guint, count + 1), count };
	for (guint i = 0; i <= count; i++)
		loops->nodes[i] =
			(struct node){ .dominator = UNKNOWN, .loop = NO_LOOP, .outer = NO_LOOP };
	rank_nodes(loops, graph, entry);
	find_dominators(loops, graph);
	find_loops(loops, graph);
	return loops;
}

void loops_free(struct loops *loops)
{
	if (!loops)
		return;
	g_free(loops->nodes);
	g_free(loops->by_rank);
	g_free(loops);
}

bool loops_dominates(const struct loops *loops, guint dominator, guint node)
{
	return loops->nodes[node].first - loops->nodes[dominator].first <
	       loops->nodes[dominator].size;
}

guint loops_rank(const struct loops *loops, guint node)
{
	return loops->nodes[node].rank;
}

bool loops_is_back_edge(const struct loops *loops, guint from, guint to)
{
	return loops->nodes[to].rank <= loops->nodes[from].rank;
}

guint loops_innermost(const struct loops *loops, guint node)
{
	return loops->nodes[node].loop;
}

bool loops_holds(const struct loops *loops, guint loop, guint node)
{
	guint at = loops->nodes[node].loop;

	while (at != loop && at != NO_LOOP)
		at = loops->nodes[at].outer;
	return at == loop;
}

guint loops_outer(const struct loops *loops, guint loop)
{
	return loops->nodes[loop].outer;
}
