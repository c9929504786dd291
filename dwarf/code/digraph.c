#include "dwarf/code/digraph.h"

struct adjacency {
	guint *first; /* for each node, and one more, its first in `others` */
	guint *others;
};

struct digraph {
	guint count;
	struct adjacency adjacency[2]; /* by enum direction */
	guint *visited; /* holds `walks` for what the current walk has seen */
	guint *queue;
	guint walks;
};

static struct adjacency group_edges(const GArray *edges, guint count, enum direction direction)
{
	struct adjacency adjacency = { g_new0(guint, count + 2), g_new(guint, edges->len + 1) };

	for (guint i = 0; i < edges->len; i++) {
		struct edge edge = g_array_index(edges, struct edge, i);

		adjacency.first[(direction == FORWARD ? edge.from : edge.to) + 2]++;
	}
	for (guint i = 2; i < count + 2; i++)
		adjacency.first[i] += adjacency.first[i - 1];
	for (guint i = 0; i < edges->len; i++) {
		struct edge edge = g_array_index(edges, struct edge, i);

		adjacency.others[adjacency.first[(direction == FORWARD ? edge.from : edge.to) +
						 1]++] = direction == FORWARD ? edge.to : edge.from;
	}
	return adjacency;
}

struct digraph *digraph_new(guint count, const GArray *edges)
{
	struct digraph graph = {
		.count = count,
		.adjacency = { [FORWARD] = group_edges(edges, count, FORWARD),
			       [BACKWARD] = group_edges(edges, count, BACKWARD) },
		.visited = g_new0(guint, count + 1),
		.queue = g_new(guint, count + 1),
	};

	return g_memdup2(&graph, sizeof(graph));
}

void digraph_free(struct digraph *graph)
{
	if (!graph)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(graph->adjacency); i++) {
		g_free(graph->adjacency[i].first);
		g_free(graph->adjacency[i].others);
	}
	g_free(graph->visited);
	g_free(graph->queue);
	g_free(graph);
}

guint digraph_count(const struct digraph *graph)
{
	return graph->count;
}

static struct edges edges_of(const struct adjacency *adjacency, guint node)
{
	return (struct edges){ adjacency->others + adjacency->first[node],
			       adjacency->first[node + 1] - adjacency->first[node] };
}

struct edges digraph_successors(const struct digraph *graph, guint node)
{
	return edges_of(&graph->adjacency[FORWARD], node);
}

struct edges digraph_predecessors(const struct digraph *graph, guint node)
{
	return edges_of(&graph->adjacency[BACKWARD], node);
}

bool digraph_walk(struct digraph *graph, guint start, enum direction direction,
		  digraph_visitor visit, void *data)
{
	guint end = 1;

	graph->walks++;
	graph->queue[0] = start;
	for (guint head = 0; head < end; head++) {
		guint from = graph->queue[head];
		struct edges next = edges_of(&graph->adjacency[direction], from);

		for (guint i = 0; i < next.count; i++) {
			if (graph->visited[next.to[i]] == graph->walks)
				continue;

			enum visit verdict = visit(next.to[i], from, data);

			if (verdict == VISIT_FINISH)
				return true;
			if (verdict != VISIT_SKIP_EDGE)
				graph->visited[next.to[i]] = graph->walks;
			if (verdict == VISIT_GO_ON)
				graph->queue[end++] = next.to[i];
		}
	}
	return false;
}
