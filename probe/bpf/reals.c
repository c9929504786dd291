#include "probe/bpf/reals.h"

#include "probe/bpf/operators.h"
#include "probe/bpf/record.h"

struct format {
	int fraction_bits, exponent_bits;
};

static const struct format binary32 = { 23, 8 }, binary64 = { 52, 11 };

/* Added to the exponent of an infinity, which then overflows again unless it is divided by. */
#define INFINITE_EXPONENT_BITS 13
/* What a significand leaves free of a register. */
#define HEADROOM 11

static int bias(struct format format)
{
	return (1 << (format.exponent_bits - 1)) - 1;
}

static uint64_t infinity(struct format format)
{
	return ((1ULL << format.exponent_bits) - 1) << format.fraction_bits;
}

/* `to` = `from` `operation` `number` */
static void derive(struct assembler *code, enum bpf_register to, enum bpf_register from,
		   unsigned operation, int32_t number)
{
	emit_alu(code, BPF_MOV, to, from);
	emit_alu_number(code, operation, to, number);
}

static void is_zero(struct assembler *code, enum bpf_register number, enum bpf_register spare)
{
	operators_truth(code, number, spare);
	emit_alu_number(code, BPF_XOR, number, 1);
}

/* Signed. Changes R3 and R4, of which `number` is neither. */
static void at_most(struct assembler *code, enum bpf_register number, uint64_t most)
{
	emit_constant(code, R4, most);
	emit_alu(code, BPF_SUB, number, R4);
	derive(code, R3, number, BPF_ARSH, 63);
	emit_alu(code, BPF_AND, number, R3);
	emit_alu(code, BPF_ADD, number, R4);
}

/* The lowest bit then says whether any was shifted out, which rounding needs. Changes R3 and R4. */
static void shift_sticky(struct assembler *code, enum bpf_register number,
			 enum bpf_register distance)
{
	at_most(code, distance, 63);
	emit_alu(code, BPF_MOV, R3, number);
	emit_alu(code, BPF_RSH, number, distance);
	emit_alu(code, BPF_MOV, R4, number);
	emit_alu(code, BPF_LSH, R4, distance);
	emit_alu(code, BPF_XOR, R3, R4);
	operators_truth(code, R3, R4);
	emit_alu(code, BPF_OR, number, R3);
}

/* Its magnitude is then `real` times two to the power of `exponent`. Changes R3 and R4. */
static void unpack(struct assembler *code, struct format format, enum bpf_register real,
		   enum bpf_register exponent)
{
	emit_alu(code, BPF_MOV, exponent, real);
	operators_cut_bits(code, exponent, format.fraction_bits, format.exponent_bits, false);
	operators_cut_bits(code, real, 0, format.fraction_bits, false);
	/* An exponent of 0 counts as 1, without the leading bit that the others imply. */
	emit_alu(code, BPF_MOV, R3, exponent);
	operators_truth(code, R3, R4);
	derive(code, R4, exponent, BPF_ADD, 1);
	emit_alu_number(code, BPF_RSH, R4, format.exponent_bits);
	emit_alu_number(code, BPF_LSH, R4, INFINITE_EXPONENT_BITS);
	emit_alu(code, BPF_ADD, exponent, R4);
	emit_alu(code, BPF_SUB, exponent, R3);
	emit_alu_number(code, BPF_ADD, exponent, 1 - bias(format) - format.fraction_bits);
	emit_alu_number(code, BPF_LSH, R3, format.fraction_bits);
	emit_alu(code, BPF_OR, real, R3);
}

/* Shifts the highest bit to the top, by a binary search. Changes R3. */
static void normalise(struct assembler *code, enum bpf_register significand,
		      enum bpf_register exponent)
{
	for (int width = 32; width; width /= 2) {
		derive(code, R3, significand, BPF_RSH, 64 - width);
		emit_alu_number(code, BPF_SUB, R3, 1);
		emit_alu_number(code, BPF_RSH, R3, 63);
		emit_alu_number(code, BPF_MUL, R3, width);
		emit_alu(code, BPF_SUB, exponent, R3);
		emit_alu(code, BPF_LSH, significand, R3);
	}
}

/* R0 = what is nearest to R0 times two to the power of R2, with the bits of R5 set. */
static void pack(struct assembler *code, struct format format)
{
	const int excess = 63 - format.fraction_bits;

	normalise(code, R0, R2);
	/* One less than the exponent's field, since the top bit is added to that. A zero has 0. */
	emit_alu_number(code, BPF_ADD, R2, bias(format) + 63 - 1);
	derive(code, R1, R0, BPF_RSH, 63);
	emit_alu(code, BPF_MUL, R2, R1);
	/* Below the least exponent, the significand shrinks instead. */
	emit_alu(code, BPF_MOV, R1, R2);
	at_most(code, R1, 0);
	emit_alu(code, BPF_SUB, R2, R1);
	emit_alu_number(code, BPF_NEG, R1, 0);
	shift_sticky(code, R0, R1);
	/* Rounds a tie to even. A carry adds to the exponent. */
	emit_alu(code, BPF_MOV, R3, R0);
	operators_cut_bits(code, R3, 0, excess, false);
	emit_alu_number(code, BPF_RSH, R0, excess);
	derive(code, R4, R0, BPF_AND, 1);
	emit_alu(code, BPF_ADD, R3, R4);
	emit_constant(code, R4, (1ULL << (excess - 1)) - 1);
	emit_alu(code, BPF_ADD, R3, R4);
	emit_alu_number(code, BPF_RSH, R3, excess);
	emit_alu(code, BPF_ADD, R0, R3);
	at_most(code, R2, 2ULL * bias(format));
	emit_alu_number(code, BPF_LSH, R2, format.fraction_bits);
	emit_alu(code, BPF_ADD, R0, R2);
	at_most(code, R0, infinity(format));
	emit_alu(code, BPF_OR, R0, R5);
}

/* Makes the sign in R5 a whole quiet NaN, if R3 is above an infinity of `from`. Changes R4. */
static void mark_nan(struct assembler *code, struct format from, struct format to)
{
	emit_constant(code, R4, infinity(from));
	emit_alu(code, BPF_SUB, R4, R3);
	emit_alu_number(code, BPF_ARSH, R4, 63);
	emit_constant(code, R3, infinity(to) | 1ULL << (to.fraction_bits - 1));
	emit_alu(code, BPF_XOR, R3, R5);
	emit_alu(code, BPF_AND, R3, R4);
	emit_alu(code, BPF_XOR, R5, R3);
}

static void take_sign(struct assembler *code, enum bpf_register real, enum bpf_register sign)
{
	derive(code, sign, real, BPF_RSH, 63);
	emit_alu_number(code, BPF_LSH, sign, 63);
	emit_alu(code, BPF_XOR, real, sign);
}

static void convert(struct assembler *code, struct format from, struct format to)
{
	int width = from.fraction_bits + from.exponent_bits;

	emit_alu(code, BPF_MOV, R5, R0);
	operators_cut_bits(code, R5, width, 1, false);
	emit_alu_number(code, BPF_LSH, R5, to.fraction_bits + to.exponent_bits);
	operators_cut_bits(code, R0, 0, width, false);
	emit_alu(code, BPF_MOV, R3, R0);
	mark_nan(code, from, to);
	unpack(code, from, R0, R2);
	pack(code, to);
}

static void from_integer(struct assembler *code, bool is_signed)
{
	emit_constant(code, R5, 0);
	if (is_signed) {
		operators_split_sign(code, R0, R5);
		emit_alu_number(code, BPF_LSH, R5, 63);
	}
	emit_constant(code, R2, 0);
	pack(code, binary64);
}

/* It fails outside of [-2^63, 2^64). */
static void to_integer(struct assembler *code)
{
	derive(code, R5, R0, BPF_ARSH, 63);
	operators_cut_bits(code, R0, 0, 63, false);
	emit_constant(code, R3, operation_bits_of(0x1p63) - (operation_bits_of(0x1p64) - 1));
	emit_alu(code, BPF_AND, R3, R5);
	emit_constant(code, R4, operation_bits_of(0x1p64) - 1);
	emit_alu(code, BPF_ADD, R3, R4);
	emit_alu(code, BPF_SUB, R3, R0);
	emit_alu_number(code, BPF_RSH, R3, 63);
	emit_alu(code, BPF_OR, FAULT, R3);
	unpack(code, binary64, R0, R2);
	emit_alu_number(code, BPF_LSH, R0, HEADROOM);
	emit_constant(code, R1, HEADROOM);
	emit_alu(code, BPF_SUB, R1, R2);
	operators_shift(code, BPF_RSH);
	emit_alu(code, BPF_XOR, R0, R5);
	emit_alu(code, BPF_SUB, R0, R5);
}

/* Exchanges R0 and R1 where the mask in R3 is set. */
static void exchange(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R4, R0);
	emit_alu(code, BPF_XOR, R4, R1);
	emit_alu(code, BPF_AND, R4, R3);
	emit_alu(code, BPF_XOR, R0, R4);
	emit_alu(code, BPF_XOR, R1, R4);
}

/* R3 = a mask of whether R0 is of less magnitude than R1. Magnitudes are in their bits' order. */
static void compare_magnitudes(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R3, R0);
	operators_cut_bits(code, R3, 0, 63, false);
	emit_alu(code, BPF_MOV, R4, R1);
	operators_cut_bits(code, R4, 0, 63, false);
	emit_alu(code, BPF_SUB, R3, R4);
	emit_alu_number(code, BPF_ARSH, R3, 63);
}

/* Leaves the greater magnitude in R0 and the lesser in R1, with their signs in R5 and R2. */
static void sort_operands(struct assembler *code)
{
	compare_magnitudes(code);
	exchange(code);
	take_sign(code, R0, R5);
	take_sign(code, R1, R2);
}

/* R3 = whether R0 and R1 are equal. */
static void are_equal(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R3, R0);
	emit_alu(code, BPF_XOR, R3, R1);
	is_zero(code, R3, R4);
}

static void add(struct assembler *code, int signs, int difference)
{
	sort_operands(code);
	emit_alu(code, BPF_XOR, R2, R5);
	emit_alu_number(code, BPF_ARSH, R2, 63);
	emit_store(code, 8, FP, difference, R2);
	/* Operands that cancel out give +0, or a NaN if they are infinite. */
	are_equal(code);
	emit_alu(code, BPF_AND, R3, R2);
	derive(code, R4, R3, BPF_SUB, 1);
	emit_alu(code, BPF_AND, R5, R4);
	emit_alu(code, BPF_ADD, R3, R0);
	mark_nan(code, binary64, binary64);
	emit_store(code, 8, FP, signs, R5);
	unpack(code, binary64, R0, R2);
	unpack(code, binary64, R1, R5);
	emit_alu(code, BPF_SUB, R5, R2);
	emit_alu_number(code, BPF_NEG, R5, 0);
	emit_alu_number(code, BPF_LSH, R0, HEADROOM - 1);
	emit_alu_number(code, BPF_LSH, R1, HEADROOM - 1);
	emit_alu_number(code, BPF_SUB, R2, HEADROOM - 1);
	shift_sticky(code, R1, R5);
	emit_load(code, 8, R3, FP, difference);
	emit_alu(code, BPF_XOR, R1, R3);
	emit_alu(code, BPF_SUB, R1, R3);
	emit_alu(code, BPF_ADD, R0, R1);
	emit_load(code, 8, R5, FP, signs);
	pack(code, binary64);
}

/* Gives R0 and R1 exactly 53 bits each, and R2 their exponents, joined by `operation`. */
static void unpack_factors(struct assembler *code, unsigned operation)
{
	const enum bpf_register exponents[] = { [R0] = R2, [R1] = R5 };

	for (enum bpf_register real = R0; real <= R1; real++) {
		unpack(code, binary64, real, exponents[real]);
		normalise(code, real, exponents[real]);
		emit_alu_number(code, BPF_RSH, real, HEADROOM);
		emit_alu_number(code, BPF_ADD, exponents[real], HEADROOM);
	}
	emit_alu(code, operation, R2, R5);
}

/* By halves of 32 bits. Of the product's 106 bits, the low 42 only count as a sticky one. */
static void multiply(struct assembler *code, int signs, int exponent)
{
	const int dropped = 42;

	sort_operands(code);
	emit_alu(code, BPF_XOR, R5, R2);
	emit_alu(code, BPF_MOV, R3, R1);
	is_zero(code, R3, R4);
	emit_alu(code, BPF_ADD, R3, R0);
	mark_nan(code, binary64, binary64);
	emit_store(code, 8, FP, signs, R5);
	unpack_factors(code, BPF_ADD);
	emit_alu_number(code, BPF_ADD, R2, dropped);
	emit_store(code, 8, FP, exponent, R2);
	derive(code, R2, R0, BPF_RSH, 32);
	derive(code, R3, R1, BPF_RSH, 32);
	operators_cut_bits(code, R0, 0, 32, false);
	operators_cut_bits(code, R1, 0, 32, false);
	/* R4 gets the low product, R1 the sum of the middle ones, and R2 the high one. */
	emit_alu(code, BPF_MOV, R4, R0);
	emit_alu(code, BPF_MUL, R4, R1);
	emit_alu(code, BPF_MUL, R1, R2);
	emit_alu(code, BPF_MUL, R0, R3);
	emit_alu(code, BPF_MUL, R2, R3);
	emit_alu(code, BPF_ADD, R1, R0);
	derive(code, R0, R4, BPF_RSH, 32);
	emit_alu(code, BPF_ADD, R1, R0);
	derive(code, R0, R1, BPF_RSH, dropped - 32);
	emit_alu_number(code, BPF_LSH, R2, 64 - dropped);
	emit_alu(code, BPF_ADD, R0, R2);
	emit_alu_number(code, BPF_LSH, R4, 32);
	emit_alu_number(code, BPF_LSH, R1, 64 - (dropped - 32));
	emit_alu(code, BPF_OR, R4, R1);
	operators_truth(code, R4, R3);
	emit_alu(code, BPF_OR, R0, R4);
	emit_load(code, 8, R2, FP, exponent);
	emit_load(code, 8, R5, FP, signs);
	pack(code, binary64);
}

/* Long division, with as many bits at a step as the remainder has room for. It fails by zero. */
static void divide(struct assembler *code, int signs)
{
	const int steps = 5;

	take_sign(code, R0, R5);
	take_sign(code, R1, R2);
	emit_alu(code, BPF_XOR, R5, R2);
	emit_alu(code, BPF_MOV, R3, R1);
	is_zero(code, R3, R4);
	emit_alu(code, BPF_OR, FAULT, R3);
	emit_alu(code, BPF_MOV, R3, R1);
	mark_nan(code, binary64, binary64);
	are_equal(code);
	emit_alu(code, BPF_ADD, R3, R0);
	mark_nan(code, binary64, binary64);
	emit_store(code, 8, FP, signs, R5);
	unpack_factors(code, BPF_SUB);
	emit_alu(code, BPF_MOV, R5, R0);
	emit_constant(code, R0, 0);
	for (int i = 0; i < steps; i++) {
		emit_alu_number(code, BPF_LSH, R5, HEADROOM);
		emit_alu(code, BPF_MOV, R3, R5);
		emit_alu(code, BPF_DIV, R3, R1);
		emit_alu_number(code, BPF_LSH, R0, HEADROOM);
		emit_alu(code, BPF_ADD, R0, R3);
		emit_alu(code, BPF_MUL, R3, R1);
		emit_alu(code, BPF_SUB, R5, R3);
	}
	operators_truth(code, R5, R3);
	emit_alu_number(code, BPF_LSH, R0, 1);
	emit_alu(code, BPF_OR, R0, R5);
	emit_alu_number(code, BPF_SUB, R2, steps * HEADROOM + 1);
	emit_load(code, 8, R5, FP, signs);
	pack(code, binary64);
}

/* Makes a signed integer that compares as the double does. Sets the top bit of R5 for a NaN. */
static void order(struct assembler *code, enum bpf_register real)
{
	derive(code, R2, real, BPF_ARSH, 63);
	operators_cut_bits(code, real, 0, 63, false);
	emit_constant(code, R3, infinity(binary64));
	emit_alu(code, BPF_SUB, R3, real);
	emit_alu(code, BPF_OR, R5, R3);
	emit_alu(code, BPF_XOR, real, R2);
	emit_alu(code, BPF_SUB, real, R2);
}

static void compare(struct assembler *code, enum value_operation operation)
{
	emit_constant(code, R5, 0);
	order(code, R0);
	order(code, R1);
	if (operation == OP_REAL_AT_MOST)
		emit_alu_number(code, BPF_ADD, R1, 1);
	operators_apply(code, operation == OP_REAL_EQUAL ? OP_EQUAL : OP_LESS);
	emit_alu_number(code, BPF_RSH, R5, 63);
	emit_alu_number(code, BPF_XOR, R5, 1);
	emit_alu(code, BPF_AND, R0, R5);
}

/* Packing a NaN leaves more bits set than the evaluator's one NaN has. */
static void unify_nan(struct assembler *code, struct format format)
{
	emit_alu(code, BPF_MOV, R5, R0);
	emit_alu(code, BPF_MOV, R3, R0);
	operators_cut_bits(code, R3, 0, format.fraction_bits + format.exponent_bits, false);
	mark_nan(code, format, format);
	emit_alu(code, BPF_MOV, R0, R5);
}

void reals_apply(struct assembler *code, enum value_operation operation, int spare)
{
	switch (operation) {
	case OP_REAL_FROM_SIGNED:
	case OP_REAL_FROM_UNSIGNED:
		from_integer(code, operation == OP_REAL_FROM_SIGNED);
		return;
	case OP_REAL_TO_INTEGER:
		to_integer(code);
		return;
	case OP_REAL_FROM_SINGLE:
		convert(code, binary32, binary64);
		break;
	case OP_REAL_TO_SINGLE:
		convert(code, binary64, binary32);
		break;
	case OP_REAL_SUBTRACT:
		emit_constant(code, R2, 1ULL << 63);
		emit_alu(code, BPF_XOR, R1, R2);
		G_GNUC_FALLTHROUGH;
	case OP_REAL_ADD:
		add(code, spare, spare - 8);
		break;
	case OP_REAL_MULTIPLY:
		multiply(code, spare, spare - 8);
		break;
	case OP_REAL_DIVIDE:
		divide(code, spare);
		break;
	default:
		compare(code, operation);
		return;
	}
	unify_nan(code, operation == OP_REAL_TO_SINGLE ? binary32 : binary64);
}
