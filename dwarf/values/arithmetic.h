/*
 * C's conversions and operators (C17 6.3 and 6.5), from typed numbers to the trees that compute
 * them. Only as many low bytes of a typed value count as its type has, so a sum needs no
 * conversion at all, and an operand is extended only where its upper bits could matter.
 *
 * These borrow their operands, and return typed values.
 */
#pragma once

#include "dwarf/values/value.h"

enum operator_kind {
	OPERATOR_ADD,
	OPERATOR_SUBTRACT,
	OPERATOR_MULTIPLY,
	OPERATOR_DIVIDE,
	OPERATOR_REMAINDER,
	OPERATOR_AND,
	OPERATOR_OR,
	OPERATOR_XOR,
	OPERATOR_SHIFT_LEFT,
	OPERATOR_SHIFT_RIGHT,
	OPERATOR_BOTH,
	OPERATOR_EITHER,
	/* The comparisons. */
	OPERATOR_EQUAL,
	OPERATOR_UNEQUAL,
	OPERATOR_LESS,
	OPERATOR_AT_MOST,
	OPERATOR_GREATER,
	OPERATOR_AT_LEAST,
	OPERATOR_MATCHES,
	/* Those with one operand. */
	OPERATOR_NOT,
	OPERATOR_NEGATE,
	OPERATOR_PLUS,
	OPERATOR_COMPLEMENT,
	OPERATOR_DEREFERENCE,
	OPERATOR_ADDRESS,
	OPERATOR_COUNT,
};

/* Under the names that C has for them. */
struct type *arithmetic_integer_type(unsigned size, bool is_signed);
struct type *arithmetic_real_type(unsigned size);
struct type *arithmetic_int(void);

/* An integer, a pointer, a float or a double: what the rest takes. */
bool arithmetic_is_number(const struct type *type);
bool arithmetic_is_integer(const struct type *type);

/* The type that "the usual arithmetic conversions" give both. A pointer counts as unsigned. */
struct type *arithmetic_common_type(const struct value *left, const struct value *right);
struct value *arithmetic_convert(const struct value *number, struct type *type);
/* On 64 bits, after a conversion to `type`. A float becomes a double. */
struct value *arithmetic_widened(const struct value *number, struct type *type);

/* Takes over a tree that is 0 or 1, and makes an int of it. */
struct value *arithmetic_truth(struct value *tree);
/* Takes over one such. */
struct value *arithmetic_opposite(struct value *truth);
/* 1 unless the number is 0. */
struct value *arithmetic_is_set(const struct value *number);
/* Whether it can only be 0 or 1, as a comparison is. */
bool arithmetic_is_truth(const struct value *tree);
/* Whether it is the opposite of its `left`. */
bool arithmetic_is_opposite(const struct value *tree);

/* For NEGATE, PLUS and COMPLEMENT; and for ADD to SHIFT_RIGHT. NULL where C has no such thing. */
struct value *arithmetic_unary(enum operator_kind kind, const struct value *number);
struct value *arithmetic_binary(enum operator_kind kind, const struct value *left,
				const struct value *right);
/* `truth ? yes : no`. Likewise. */
struct value *arithmetic_choose(const struct value *truth, const struct value *yes,
				const struct value *no);
