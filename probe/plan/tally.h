/* Hits that are counted together: those of one key, whose values are within an eighth of each
 * other. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A value's rank is how many bits it takes. For a negative one it is that of its complement, from
 * TALLY_NEGATIVE on. Its bucket is the rank, and then the bits that follow its highest.
 */
#define TALLY_FINE_BITS 3
#define TALLY_NEGATIVE 65
/* For hits whose value could not be read, or was not asked for. */
#define TALLY_NO_VALUE (2 * TALLY_NEGATIVE << TALLY_FINE_BITS)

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
	bool has_ticket; /* its own, or that of its span's beginning: see ticket.h */
};

static inline unsigned tally_bucket(uint64_t value, bool is_signed)
{
	bool is_negative = is_signed && (int64_t)value < 0;
	uint64_t magnitude = is_negative ? ~value : value;
	unsigned bits = magnitude ? 64 - __builtin_clzll(magnitude) : 0;
	uint64_t fine = bits ? magnitude << (64 - bits) << 1 >> (64 - TALLY_FINE_BITS) : 0;

	return ((is_negative ? TALLY_NEGATIVE : 0) + bits) << TALLY_FINE_BITS | fine;
}

static inline struct tally tally_of(uint64_t value)
{
	return (struct tally){ 1, (uint32_t)value, value >> 32, value, value };
}
