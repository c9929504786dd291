/*
 * A function's basic blocks, cut again wherever a statement begins, with the place in the source
 * of each instruction. Sites are chosen on this graph. It is plain data, which a test can write by
 * hand; sites/statement.c makes it from a binary.
 *
 *     line 7, line 8   test %edi,%edi      block 0: statement 7, no instruction
 *                      je 1f               block 1: statement 8, test and je
 *                      call g              block 2: no statement, call
 *     line 9        1: ret                 block 3: statement 9, ret
 */
#pragma once

#include "dwarf/code/cfg.h"
#include "dwarf/code/loops.h"
#include "dwarf/code/scope.h"

struct place {
	const struct source_file *file;
	unsigned line, column;
};

/* Where the code of a statement begins, or goes on after that of another. */
struct statement {
	uint64_t address;
	unsigned view; /* its rank among the rows at that address */
	struct place place; /* line 0 where it only tells that a copy is entered */
	struct scope *owner; /* the function or inlined copy in whose source it stands */
	struct scope *enters; /* the inlined copy that may be entered here, or NULL */
	bool is_call; /* made from the DIE of an inlined copy, for the line that calls it */
	/*
	 * gcc's statement markers (-gstatement-frontiers) stay in the order of the source, wherever
	 * the instructions go. Without them, this is only where the instructions' line changes.
	 */
	bool is_marker;
	bool is_before_label; /* jumps to its address land behind it: see sites/gcc_label.c */
	struct statement *merged_into; /* what counts in its place: see sites/gcc_tail_merge.c */
	guint block; /* the one that it begins */
};

struct block {
	struct statement *statement; /* that begins it, or NULL */
	guint first, end; /* positions of its instructions; the same when it has none */
	guint leader; /* see flowgraph_basic_block() */
};

struct insn_source {
	struct place place; /* line 0 when unknown */
	struct scope *instance; /* the function or innermost inlined copy */
};

struct flowgraph {
	struct cfg *cfg; /* borrowed; NULL if undecodable, and the statements then form one path */
	struct insn_source *sources; /* one for each instruction */
	GArray *statements; /* by address, and then in the order that control passes them */
	struct scope *root;
	uint64_t start;
	bool is_from_gcc, has_markers;
	bool is_unoptimised; /* for certain */
	bool is_part; /* of a function that gcc has split: see sites/gcc_split.c */
	bool is_scheduled; /* the compiler may have mixed the instructions of different lines */
	/*
	 * Go gives a spill, a reload or a move between registers the line of some use of the value,
	 * wherever it puts the instruction. Its DWARF flags those as no statements; its own table
	 * does not.
	 */
	bool has_stray_rows;
	struct function *function; /* NULL when written by hand */

	/* Made by flowgraph_connect(). */
	GArray *blocks;
	struct digraph *edges;
	guint entry; /* the block at `start` */
	guint *block_of; /* for each instruction */

	/* Private. */
	struct loops *loops;
	GHashTable *entering, *owned; /* scope -> statements */
};

/* Makes the blocks and edges; again, after a change to `is_before_label`. */
void flowgraph_connect(struct flowgraph *graph);
void flowgraph_free(struct flowgraph *graph);
typedef struct flowgraph flowgraph;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flowgraph, flowgraph_free)

static inline struct statement *statement_at(const GArray *statements, guint position)
{
	return &g_array_index(statements, struct statement, position);
}

static inline const struct block *flowgraph_block(const struct flowgraph *graph, guint block)
{
	return &g_array_index(graph->blocks, struct block, block);
}

/* The statement that control passes at the start of `block`, if it is one that counts. */
static inline struct statement *flowgraph_statement(const struct flowgraph *graph, guint block)
{
	struct statement *statement = flowgraph_block(graph, block)->statement;

	return statement && statement->place.line && !statement->merged_into ? statement : NULL;
}

/* The position of the first statement at or after `address`. */
guint flowgraph_first_statement(const struct flowgraph *graph, uint64_t address);
/* Of struct statement, by address: those that enter `copy`. NULL when there are none. */
const GPtrArray *flowgraph_entering(const struct flowgraph *graph, const struct scope *copy);
/* The same for those that `instance` owns. */
const GPtrArray *flowgraph_owned(const struct flowgraph *graph, const struct scope *instance);
const struct loops *flowgraph_loops(struct flowgraph *graph);

/* The block in which jumps to the instruction at `position` land. */
guint flowgraph_label(const struct flowgraph *graph, guint position);
/* The instruction that has just run when control leaves `block`; NULL without a cfg. */
const struct insn *flowgraph_last_insn(const struct flowgraph *graph, guint block);
/* Whether control can come to `block` from outside the function, or by ways that are unknown. */
bool flowgraph_is_way_in(const struct flowgraph *graph, guint block);
/* Whether control can leave the function at the end of `block`. */
bool flowgraph_is_way_out(const struct flowgraph *graph, guint block);
/* Whether `block` follows the one before it and no other, which has no other way to go. */
bool flowgraph_runs_on(const struct flowgraph *graph, guint block);
/* The first of the blocks that make up the basic block of `block`. */
guint flowgraph_basic_block(const struct flowgraph *graph, guint block);

bool place_same_file(const struct source_file *a, const struct source_file *b);
bool place_same_line(const struct place *a, const struct place *b);
bool place_equal(const struct place *a, const struct place *b);
