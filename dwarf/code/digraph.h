/* A directed graph on the numbers from 0, which stand for instructions or for blocks. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct digraph;

struct edge {
	guint from, to;
};

struct edges {
	const guint *to;
	guint count;
};

/* `edges` is an array of struct edge. */
struct digraph *digraph_new(guint count, const GArray *edges);
void digraph_free(struct digraph *graph);

guint digraph_count(const struct digraph *graph);
struct edges digraph_successors(const struct digraph *graph, guint node);
struct edges digraph_predecessors(const struct digraph *graph, guint node);

enum visit {
	VISIT_GO_ON,
	VISIT_TURN_BACK, /* leave this path */
	VISIT_FINISH, /* end the whole walk */
	VISIT_SKIP_EDGE, /* as if this edge were not there: another may lead to the node again */
};

enum direction {
	FORWARD,
	BACKWARD,
};

/*
 * Visits, once each, what can be reached from `start`: that itself only by way of a cycle. `from`
 * is the neighbour that led to `node`. True when a visit finished the walk. A visitor must not
 * start another walk of the same graph.
 */
typedef enum visit (*digraph_visitor)(guint node, guint from, void *data);
bool digraph_walk(struct digraph *graph, guint start, enum direction direction,
		  digraph_visitor visit, void *data);
