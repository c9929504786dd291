/* What the inner nodes of a value tree do, on 64 bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum value_operation {
	OP_ADD,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE, /* signed */
	OP_MODULO, /* unsigned */
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_SHIFT_RIGHT_SIGNED,
	OP_EQUAL,
	OP_LESS, /* signed */
	OP_WITHIN, /* `left` if it is below `right`, unsigned; else a failed read */
	OP_IF, /* `right` unless `left` is 0; else 0, whether or not `right` can be read */
	OP_CHECKED, /* `left`, if `right` can be read. A probe that is added does not check */
	OP_DIVIDE_UNSIGNED,
	OP_REMAINDER, /* signed */
	OP_BELOW, /* unsigned */
	/* Of two truths, 0 or 1. Either of them may decide alone, even if the other cannot be read.
	 */
	OP_BOTH,
	OP_EITHER,
	/* From here on, on the bits of doubles. A conversion ignores `right`. All NaNs that come
	 * out are alike. */
	OP_REAL_EQUAL,
	OP_REAL_LESS,
	OP_REAL_AT_MOST,
	OP_REAL_FROM_SIGNED,
	OP_REAL_FROM_UNSIGNED,
	OP_REAL_FROM_SINGLE,
	OP_REAL_ADD,
	OP_REAL_SUBTRACT,
	OP_REAL_MULTIPLY,
	OP_REAL_DIVIDE,
	OP_REAL_TO_SINGLE,
	OP_REAL_TO_INTEGER,
};

/* False for a division by zero, and for what is not within its bound. */
bool operation_compute(enum value_operation operation, uint64_t left, uint64_t right,
		       uint64_t *result);

uint64_t operation_bits_of(double real);
double operation_real_of(uint64_t bits);
