/*
 * --where as instructions, from the tree of its decoder. `&&`, `||` and `!` become branches, so a
 * test is made only if it can still matter. What the instructions cannot judge passes, such as a
 * name that they have yet to be taught, since probe evaluates the same tree for every hit that it
 * gets.
 */
#pragma once

#include "probe/bpf/reads.h"

/*
 * In one program. The x86 JIT shortens the backward jumps of only some twenty loops in each of its
 * passes, and with 200 loops fails with "unexpected jump padding". So each counts for at least
 * FILTER_LOOP_STEPS.
 */
#define FILTER_MAX_LOOPS 64
#define FILTER_LOOP_STEPS ASSEMBLER_LOOP_STEPS

/* Adds those that the condition has, and that are not there yet. */
void filter_collect_patterns(const struct decoder *condition, GPtrArray *patterns);
/* How many words of struct globals their tables take, and those words. */
size_t filter_table_words(const GPtrArray *patterns);
void filter_fill_tables(const GPtrArray *patterns, uint64_t *words);

/* A few numbers need no record, so a hit that fails them is spared the buffer. */
bool filter_drops_early(const struct reader *site, const struct decoder *condition);
/* Whether it has others, which need a record but no vector register. */
bool filter_drops_before_saving(const struct reader *site, const struct decoder *condition);
/* Whether the early ones are all that it has. */
bool filter_decides_early(const struct reader *site, const struct decoder *condition);
/* Of int, some of them twice: those that a record must have by the time of the tests. */
GArray *filter_reads(const struct decoder *condition);

struct filter_cost {
	unsigned loop_steps; /* of the verifier */
	bool has_failed; /* some test is more than BPF can compute */
};

/*
 * Goes to `drop` unless the hit may pass. If `unsure` is given, it goes there unless the hit is
 * sure to. The emitter says whether there is a record.
 */
struct filter_cost filter_emit(const struct emitter *emitter, const struct decoder *condition,
			       label drop, const label *unsure);
