/*
 * What a value tree comes to in probe itself. bpf/compute emits the same for the kernel.
 *
 * The arithmetic is done here. The leaves are the caller's: for a hit they are what an engine has
 * read.
 */
#pragma once

#include "dwarf/values/value.h"

/* In this order, the worse of two is the greater. */
enum outcome {
	OUTCOME_KNOWN,
	OUTCOME_FAILED, /* a read failed, or a divisor was 0 */
	OUTCOME_UNDECIDED, /* there is a value, but too little was read to tell it */
};

/* For any node but a constant, an operation, bits, or VALUE_UNKNOWN. */
typedef enum outcome (*leaf_evaluator)(const struct value *leaf, const void *context,
				       uint64_t *number);

enum outcome evaluate_tree(const struct value *tree, leaf_evaluator leaf, const void *context,
			   uint64_t *number);
/* Whether it has a node that no engine can make a reading of, such as a test of text. */
bool evaluate_is_needed(const struct value *tree);
