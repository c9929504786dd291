/*
 * Tests of a name that only probe can give to a number, as in `--where 'func:symbol ~ "tcp_*"'` or
 * `cgroup == /system.slice`. The first hit with some number is recorded. probe judges it, and
 * enters the number in one of the test's two tables, by which the kernel then judges the rest.
 *
 * A table is an array that both have mapped, and a number has one place in it. So an entry is one
 * word, which needs no lock, and a number that has lost its place is just taught again.
 */
#pragma once

#include "probe/bpf/compute.h"

GArray *verdicts_new_tests(void);
/* Adds those of the condition that are not there yet. */
void verdicts_collect(GArray *tests, const struct decoder *condition);
/* Creates the map of `environment->name_tests`. A descriptor, or -1. */
int verdicts_new_map(const struct environment *environment, uint64_t **words, GError **error);
size_t verdicts_size(const struct environment *environment);

/* Appends to `reads`, of int, those that the name of this input goes by, if any. */
void verdicts_collect_reads(const struct decoder *input, GArray *reads);

struct verdict_labels {
	label yes, no, failed;
};

/* For a VALUE_MATCH, with those readings in the record. Falls through if there is no verdict. */
void verdicts_emit(const struct emitter *emitter, const struct value *test,
		   struct verdict_labels to);
/* From a hit that was recorded. */
void verdicts_teach(const struct environment *environment, volatile uint64_t *words,
		    const struct decoder *condition, const struct decoder_source *source);
