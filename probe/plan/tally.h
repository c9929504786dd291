/* Hits that are counted together: those of one key, whose values lie between two powers of two. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A bucket's number is how many bits its values take. For negative ones it is that of their
 * complement, from TALLY_NEGATIVE on.
 */
#define TALLY_NEGATIVE 65
#define TALLY_NO_VALUE 130 /* for hits whose value could not be read, or was not asked for */

struct tally {
	uint64_t count;
	uint64_t low, high; /* the sums of the two halves of the values, so that none overflows */
	uint64_t min, max; /* all have one sign, so these compare as unsigned */
};

/* What the hits of one site are counted by, for an engine that can do it at the hit. */
struct tally_key {
	GArray *reads; /* of int */
	int value; /* a read, or -1 */
	bool is_signed;
};

static inline unsigned tally_bucket(uint64_t value, bool is_signed)
{
	bool is_negative = is_signed && (int64_t)value < 0;
	uint64_t magnitude = is_negative ? ~value : value;

	return (is_negative ? TALLY_NEGATIVE : 0) +
	       (magnitude ? 64 - __builtin_clzll(magnitude) : 0);
}

static inline struct tally tally_of(uint64_t value)
{
	return (struct tally){ 1, (uint32_t)value, value >> 32, value, value };
}
