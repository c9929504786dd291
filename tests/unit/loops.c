#include "dwarf/code/loops.h"

#define NODES 12

static struct digraph *graph_of(const struct edge *list, guint count, guint nodes)
{
	g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));

	g_array_append_vals(edges, list, count);
	return digraph_new(nodes, edges);
}

static void test_nesting(void)
{
	static const struct edge edges[] = { { 0, 1 }, { 1, 2 }, { 2, 2 },
					     { 2, 3 }, { 3, 1 }, { 3, 4 } };
	struct digraph *graph = graph_of(edges, G_N_ELEMENTS(edges), 5);
	g_autoptr(loops) loops = loops_new(graph, 0);
	const guint innermost[] = { NO_LOOP, 1, 2, 1, NO_LOOP };

	for (guint i = 0; i < G_N_ELEMENTS(innermost); i++)
		g_assert_cmpuint(loops_innermost(loops, i), ==, innermost[i]);
	g_assert_cmpuint(loops_outer(loops, 2), ==, 1);
	g_assert_true(loops_holds(loops, 1, 2));
	g_assert_false(loops_holds(loops, 2, 3));
	g_assert_true(loops_is_back_edge(loops, 3, 1));
	g_assert_false(loops_is_back_edge(loops, 1, 2));
	digraph_free(graph);
}

struct path {
	guint goal, avoided;
};

static enum visit find_goal(guint node, guint from G_GNUC_UNUSED, void *data)
{
	const struct path *path = data;

	if (node == path->avoided)
		return VISIT_TURN_BACK;
	return node == path->goal ? VISIT_FINISH : VISIT_GO_ON;
}

static bool leads_to(struct digraph *graph, guint from, guint goal, guint avoided)
{
	return digraph_walk(graph, from, FORWARD, find_goal, &(struct path){ goal, avoided });
}

/* Against the definitions, on graphs whose loops may have several ways in. */
static void test_random(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);

	for (unsigned round = 0; round < 300; round++) {
		struct edge edges[2 * NODES];
		guint count = 0, more = g_rand_int_range(dice, 0, NODES);

		for (int to = 1; to < NODES; to++)
			edges[count++] = (struct edge){ g_rand_int_range(dice, 0, to), to };
		while (more--)
			edges[count++] = (struct edge){ g_rand_int_range(dice, 0, NODES),
							g_rand_int_range(dice, 0, NODES) };

		struct digraph *graph = graph_of(edges, count, NODES);
		g_autoptr(loops) loops = loops_new(graph, 0);

		for (guint node = 1; node < NODES; node++) {
			g_assert_cmpint(loops_innermost(loops, node) != NO_LOOP, ==,
					leads_to(graph, node, node, NODES));
			for (guint other = 1; other < NODES; other++)
				g_assert_cmpint(loops_dominates(loops, other, node), ==,
						!leads_to(graph, 0, node, other));
		}
		digraph_free(graph);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/loops/nesting", test_nesting);
	g_test_add_func("/loops/random", test_random);
	return g_test_run();
}
