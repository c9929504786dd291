/* The dominators and the loops of a graph. */
#pragma once

#include "dwarf/code/digraph.h"

#define NO_LOOP G_MAXUINT

struct loops;

/* Control enters at `entry`, and at each node that it does not lead to, such as a landing pad. */
struct loops *loops_new(const struct digraph *graph, guint entry);
void loops_free(struct loops *loops);
typedef struct loops loops;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loops, loops_free)

/* Whether every path to `node` passes `dominator`. A node dominates itself. */
bool loops_dominates(const struct loops *loops, guint dominator, guint node);
/* A node's rank in reverse postorder: every edge goes to a higher one, unless it closes a loop. */
guint loops_rank(const struct loops *loops, guint node);
bool loops_is_back_edge(const struct loops *loops, guint from, guint to);
/* The innermost loop that holds `node`, or NO_LOOP. A loop is named by its header. */
guint loops_innermost(const struct loops *loops, guint node);
/* Whether `node` is in `loop`, at any depth. NO_LOOP holds all. */
bool loops_holds(const struct loops *loops, guint loop, guint node);
/* The loop around `loop`, or NO_LOOP. */
guint loops_outer(const struct loops *loops, guint loop);
