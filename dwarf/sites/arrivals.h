/*
 * The one rule for choosing sites.
 *
 * A region is a piece of the source in one function or inlined copy: a line, or the whole copy.
 * A set of sites counts it exactly when every path that runs it crosses exactly one of them. So
 * the sites are its arrivals: those of its statements that control can reach from a statement
 * outside it. That is also what gcov counts for a line.
 *
 *     line 4      xor %ebx,%ebx       for (i = 0; ...    an arrival, from line 3
 *     line 5   1: call step
 *     line 4      inc %ebx            ...; i++)          an arrival, from line 5
 *     line 4      cmp %ebp,%ebx       ...; i < n; ...    none: control was on line 4 already
 *                 jl 1b
 *
 * Compilers leave line tables in which this goes wrong, and one pass mends each quirk:
 *
 *     before the rule   gcc_tail_merge   a statement stands both before a jump and at its target
 *                       gcc_label        a statement has a label's address, but lies before it
 *     after the rule    scattered        a statement's instructions lie in several pieces
 *                       unrolled         such pieces are the turns of a loop after all
 *                       inlined          a copy is entered at a duplicate, or at a loop's head
 *                       gcc_split        a line stands in both halves of a split function
 *                       go_stack_check   a function starts over
 *
 * exactness.h then looks for evidence that the result is exact.
 */
#pragma once

#include "dwarf/code/flowgraph.h"

struct region {
	struct flowgraph *graph;
	struct scope *instance;
	struct place place; /* the line; line 0 stands for all of `instance` */
};

enum side {
	SIDE_NEITHER, /* control stays on the side that it is on */
	SIDE_INSIDE = 1 << 0,
	SIDE_OUTSIDE = 1 << 1,
};

/* Where control is once it has entered `block`. Code that is inlined into the region is neither. */
enum side region_side(const struct region *region, guint block);
/* The sides, or-ed together, from which control can come to `block`. */
unsigned region_sides_before(const struct region *region, guint block);
/* Whether the instruction at `position` is the region's, or that of a function inlined into it. */
bool region_holds(const struct region *region, guint position);

struct arrival {
	struct region region;
	struct statement *statement;
	/* The instruction that leads to the statement, if the probe belongs there. Else NULL. */
	const struct insn *way;
	const char *why_approximate; /* as in struct site */
};

static inline struct arrival *arrival_at(const GArray *arrivals, guint position)
{
	return &g_array_index(arrivals, struct arrival, position);
}

/* Of struct arrival: those of the region's `statements` that control can reach from outside. */
GArray *arrivals_among(const struct region *region, const GPtrArray *statements);
/* Drops those from which every path comes to another without leaving the region. */
void arrivals_drop_leading(GArray *arrivals);
/* Maps the block of each arrival to that arrival. Good until `arrivals` changes. */
GHashTable *arrivals_by_block(const GArray *arrivals);
/* Keeps those whose block is still in `by_block`. */
void arrivals_keep(GArray *arrivals, GHashTable *by_block);
