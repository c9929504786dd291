#include "dwarf/sites/gcc_tail_merge.h"

#define MAX_MERGED_STATEMENTS 64
/* Before the jump, gcc may move a few values to the registers in which the kept tail has them. */
#define MAX_MOVES 3

/* Statements that follow each other at one address. */
struct run {
	struct statement *first;
	guint count;
};

static struct run run_at(const struct flowgraph *graph, uint64_t address)
{
	guint first = flowgraph_first_statement(graph, address);

	return (struct run){ statement_at(graph->statements, first),
			     flowgraph_first_statement(graph, address + 1) - first };
}

static struct run last_of(struct run run, guint count)
{
	return (struct run){ run.first + run.count - count, count };
}

static bool starts_with(struct run run, struct run start)
{
	for (guint i = 0; i < start.count; i++)
		if (!place_equal(&run.first[i].place, &start.first[i].place))
			return false;
	return true;
}

/* The jump that ends `block`, if nothing but moves between registers come before it. */
static const struct insn *bare_jump(const struct flowgraph *graph, const struct block *block)
{
	if (block->first == block->end || block->end - block->first > MAX_MOVES + 1)
		return NULL;
	for (guint i = block->first; i + 1 < block->end; i++)
		if (cfg_insn(graph->cfg, i)->flow != FLOW_NEXT ||
		    cfg_insn(graph->cfg, i)->writes_memory)
			return NULL;

	const struct insn *last = cfg_insn(graph->cfg, block->end - 1);

	return last->flow == FLOW_JUMP && last->target ? last : NULL;
}

static bool has_own_code(const struct flowgraph *graph, const struct block *block, struct run run)
{
	for (guint i = block->first; i + 1 < block->end; i++)
		for (guint s = 0; s < run.count; s++)
			if (place_same_line(&run.first[s].place, &graph->sources[i].place))
				return true;
	return false;
}

/*
 * Finds `tail` at the start of the statements at the target, or else at their end, after those of
 * the block that falls into the target. A match at the end could also be a second call of an
 * inlined function. So it needs a tail of several statements, with none of their code before the
 * jump.
 */
static struct statement *find_again(const struct flowgraph *graph, const struct block *block,
				    struct run tail, struct run target)
{
	if (starts_with(target, tail))
		return target.first;
	target = last_of(target, tail.count);
	return tail.count > 1 && starts_with(target, tail) && !has_own_code(graph, block, tail)
		       ? target.first
		       : NULL;
}

static void merge(const struct flowgraph *graph, const struct block *block, uint64_t address)
{
	struct run own = run_at(graph, block->statement->address), target = run_at(graph, address);

	for (guint count = MIN(MIN(own.count, target.count), MAX_MERGED_STATEMENTS); count > 0;
	     count--) {
		struct run tail = last_of(own, count);
		struct statement *again = find_again(graph, block, tail, target);

		for (guint i = 0; again && i < count; i++)
			tail.first[i].merged_into = &again[i];
		if (again)
			return;
	}
}

void gcc_tail_merge_find(struct flowgraph *graph)
{
	for (guint i = 0; i < graph->blocks->len; i++) {
		const struct block *block = flowgraph_block(graph, i);
		const struct insn *jump = block->statement && block->statement->is_marker
						  ? bare_jump(graph, block)
						  : NULL;

		if (jump && jump->target != block->statement->address)
			merge(graph, block, jump->target);
	}
}
