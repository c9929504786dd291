/* --where as instructions. What they cannot judge passes, since probe tests every hit again. */
#pragma once

#include "probe/bpf/pattern.h"
#include "probe/bpf/reads.h"

/*
 * In one program. The x86 JIT shortens the backward jumps of only some twenty loops in each of its
 * passes, and with 200 loops fails with "unexpected jump padding". So each counts for at least
 * FILTER_LOOP_STEPS.
 */
#define FILTER_MAX_LOOPS 64
#define FILTER_LOOP_STEPS ASSEMBLER_LOOP_STEPS

/* How many words of struct globals the patterns take, and those words. */
size_t filter_table_words(const struct where *where);
void filter_fill_tables(const struct where *where, uint64_t *words);

/*
 * `tests` has one for each comparison. If they need a record, it must have the reads and the header
 * fields that they name. A few numbers need none, so a hit that fails is spared the buffer.
 */
bool filter_needs_record(const struct reader *site, const struct where *where,
			 const struct test *tests);
/*
 * Goes to `drop` unless the hit may pass. If `unsure` is given, it goes there unless the hit is
 * sure to. Returns how many instructions the verifier will walk in its loops.
 */
unsigned filter_emit(const struct emitter *emitter, const struct where *where,
		     const struct test *tests, label drop, const label *unsure);
