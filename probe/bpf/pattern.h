/*
 * A glob, or plain text, as an automaton that one 64-bit word holds (Baeza-Yates and Gonnet's
 * shift-and). Bit N of the state says that the first N characters of the pattern, not counting its
 * stars, can match what has been read. For each byte of the text:
 *     state = (state & takes[byte]) << 1 | (state & stars)
 */
#pragma once

#include "probe/spec/where.h"

#define PATTERN_BYTES 256

struct pattern {
	uint64_t takes[PATTERN_BYTES];
	uint64_t stars; /* the states that a star follows */
	unsigned length; /* the bit of the state that means a match */
	bool is_partial; /* it was too long, and its end stands as a star: a match may be none */
	bool is_negated;
};

/* Of a comparison of text. */
void pattern_compile(const struct comparison *comparison, struct pattern *pattern);
