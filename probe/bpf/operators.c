#include "probe/bpf/operators.h"

#include "probe/bpf/record.h"

/* IEEE 754 */
#define SINGLE_FRACTION_BITS 23
#define SINGLE_BIAS 127
#define DOUBLE_FRACTION_BITS 52
#define DOUBLE_BIAS 1023
#define DOUBLE_INFINITY 0x7ff0000000000000

void operators_cut_bits(struct assembler *code, enum bpf_register number, unsigned shift,
			unsigned width, bool is_signed)
{
	if (width == 64)
		return;
	emit_alu_number(code, BPF_LSH, number, (int32_t)(64 - shift - width));
	emit_alu_number(code, is_signed ? BPF_ARSH : BPF_RSH, number, (int32_t)(64 - width));
}

void operators_extend(struct assembler *code, enum bpf_register number, unsigned size,
		      bool is_signed)
{
	operators_cut_bits(code, number, 0, 8 * size, is_signed);
}

/* Of a number and its negation, one has the top bit, unless it is 0. */
void operators_truth(struct assembler *code, enum bpf_register number, enum bpf_register spare)
{
	emit_alu(code, BPF_MOV, spare, number);
	emit_alu_number(code, BPF_NEG, spare, 0);
	emit_alu(code, BPF_OR, number, spare);
	emit_alu_number(code, BPF_RSH, number, 63);
}

/* Leaves the magnitude in `number`, and in `sign` all ones if it was negative. */
static void split_sign(struct assembler *code, enum bpf_register number, enum bpf_register sign)
{
	emit_alu(code, BPF_MOV, sign, number);
	emit_alu_number(code, BPF_ARSH, sign, 63);
	emit_alu(code, BPF_XOR, number, sign);
	emit_alu(code, BPF_SUB, number, sign);
}

static void divide(struct assembler *code, enum value_operation operation)
{
	emit_alu(code, BPF_MOV, R2, R1);
	operators_truth(code, R2, R3);
	emit_alu_number(code, BPF_XOR, R2, 1);
	emit_alu(code, BPF_OR, FAULT, R2);
	if (operation == OP_MODULO || operation == OP_DIVIDE_UNSIGNED) {
		emit_alu(code, operation == OP_MODULO ? BPF_MOD : BPF_DIV, R0, R1);
		return;
	}
	split_sign(code, R0, R2);
	split_sign(code, R1, R3);
	emit_alu(code, operation == OP_REMAINDER ? BPF_MOD : BPF_DIV, R0, R1);
	/* A remainder has the sign of the dividend. */
	if (operation == OP_DIVIDE)
		emit_alu(code, BPF_XOR, R2, R3);
	emit_alu(code, BPF_XOR, R0, R2);
	emit_alu(code, BPF_SUB, R0, R2);
}

/* BPF takes the distance modulo 64, where DWARF shifts everything out. */
static void shift(struct assembler *code, unsigned operation)
{
	emit_alu(code, BPF_MOV, R2, R1);
	emit_alu_number(code, BPF_RSH, R2, 6);
	operators_truth(code, R2, R3);
	emit_alu_number(code, BPF_NEG, R2, 0);
	emit_alu(code, BPF_OR, R1, R2);
	emit_alu_number(code, BPF_AND, R1, 63);
	emit_alu(code, operation, R0, R1);
	if (operation == BPF_ARSH)
		return;
	emit_alu_number(code, BPF_XOR, R2, -1);
	emit_alu(code, BPF_AND, R0, R2);
}

/* R2 = R0 < R1. Where their top bits differ those decide, and otherwise the difference's does. */
static void compare(struct assembler *code, bool is_signed)
{
	emit_alu(code, BPF_MOV, R2, R0);
	emit_alu(code, BPF_SUB, R2, R1);
	emit_alu(code, BPF_MOV, R3, R0);
	emit_alu(code, BPF_XOR, R3, R1);
	emit_alu(code, BPF_MOV, R4, is_signed ? R0 : R1);
	emit_alu(code, BPF_XOR, R4, R2);
	emit_alu(code, BPF_AND, R3, R4);
	emit_alu(code, BPF_XOR, R2, R3);
	emit_alu_number(code, BPF_RSH, R2, 63);
}

/*
 * The magnitudes of doubles are in the order of their bits, so this makes signed integers that
 * compare as the doubles do, with one zero. It sets the top bit of R5 for a NaN.
 */
static void order_real(struct assembler *code, enum bpf_register real)
{
	emit_alu(code, BPF_MOV, R2, real);
	emit_alu_number(code, BPF_ARSH, R2, 63);
	operators_cut_bits(code, real, 0, 63, false);
	emit_constant(code, R3, DOUBLE_INFINITY);
	emit_alu(code, BPF_SUB, R3, real);
	emit_alu(code, BPF_OR, R5, R3);
	emit_alu(code, BPF_XOR, real, R2);
	emit_alu(code, BPF_SUB, real, R2);
}

static void compare_reals(struct assembler *code, enum value_operation operation)
{
	emit_constant(code, R5, 0);
	order_real(code, R0);
	order_real(code, R1);
	if (operation == OP_REAL_AT_MOST)
		emit_alu_number(code, BPF_ADD, R1, 1);
	operators_apply(code, operation == OP_REAL_EQUAL ? OP_EQUAL : OP_LESS);
	emit_alu_number(code, BPF_RSH, R5, 63);
	emit_alu_number(code, BPF_XOR, R5, 1);
	emit_alu(code, BPF_AND, R0, R5);
}

/* R0 = the double that is nearest to R0 times two to the power of R2, with the bits of R5 set. */
static void make_real(struct assembler *code)
{
	const int excess = 63 - DOUBLE_FRACTION_BITS;

	emit_alu(code, BPF_MOV, R1, R0);
	operators_truth(code, R1, R3);
	/* Shifts the highest bit to the top, by a binary search. */
	for (int width = 32; width; width /= 2) {
		emit_alu(code, BPF_MOV, R3, R0);
		emit_alu_number(code, BPF_RSH, R3, 64 - width);
		emit_alu_number(code, BPF_SUB, R3, 1);
		emit_alu_number(code, BPF_ARSH, R3, 63);
		emit_alu(code, BPF_MOV, R4, R3);
		emit_alu_number(code, BPF_LSH, R4, __builtin_ctz((unsigned)width));
		emit_alu(code, BPF_ADD, R2, R4);
		emit_alu_number(code, BPF_NEG, R4, 0);
		emit_alu(code, BPF_LSH, R0, R4);
	}
	/* Rounds a tie to even. That top bit, and any carry, add to the exponent. */
	emit_alu(code, BPF_MOV, R3, R0);
	operators_cut_bits(code, R3, 0, excess, false);
	emit_alu_number(code, BPF_RSH, R0, excess);
	emit_alu(code, BPF_MOV, R4, R0);
	operators_cut_bits(code, R4, 0, 1, false);
	emit_alu(code, BPF_ADD, R3, R4);
	emit_alu_number(code, BPF_ADD, R3, (1 << (excess - 1)) - 1);
	emit_alu_number(code, BPF_RSH, R3, excess);
	emit_alu(code, BPF_ADD, R0, R3);
	emit_alu_number(code, BPF_ADD, R2, DOUBLE_BIAS + 63 - 1);
	emit_alu_number(code, BPF_LSH, R2, DOUBLE_FRACTION_BITS);
	emit_alu(code, BPF_ADD, R0, R2);
	emit_alu(code, BPF_MUL, R0, R1);
	emit_alu(code, BPF_OR, R0, R5);
}

static void real_of_integer(struct assembler *code, bool is_signed)
{
	emit_constant(code, R5, 0);
	if (is_signed) {
		split_sign(code, R0, R5);
		emit_alu_number(code, BPF_LSH, R5, 63);
	}
	emit_constant(code, R2, 0);
	make_real(code);
}

static void real_of_single(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R5, R0);
	emit_alu_number(code, BPF_RSH, R5, 31);
	emit_alu_number(code, BPF_LSH, R5, 63);
	emit_alu(code, BPF_MOV, R2, R0);
	operators_cut_bits(code, R2, SINGLE_FRACTION_BITS, 8, false);
	operators_cut_bits(code, R0, 0, SINGLE_FRACTION_BITS, false);
	/* The greatest exponent stays that, and a NaN becomes a quiet one. */
	emit_alu(code, BPF_MOV, R3, R0);
	operators_truth(code, R3, R4);
	emit_alu_number(code, BPF_LSH, R3, DOUBLE_FRACTION_BITS - 1);
	emit_constant(code, R4, DOUBLE_INFINITY);
	emit_alu(code, BPF_OR, R3, R4);
	emit_address(code, R4, R2, 1);
	emit_alu_number(code, BPF_RSH, R4, 8);
	emit_alu(code, BPF_MUL, R3, R4);
	emit_alu(code, BPF_OR, R5, R3);
	/* An exponent of 0 counts as 1, without the leading bit that the others imply. */
	emit_alu(code, BPF_MOV, R3, R2);
	operators_truth(code, R3, R4);
	emit_alu(code, BPF_SUB, R2, R3);
	emit_alu_number(code, BPF_ADD, R2, 1 - SINGLE_BIAS - SINGLE_FRACTION_BITS);
	emit_alu_number(code, BPF_LSH, R3, SINGLE_FRACTION_BITS);
	emit_alu(code, BPF_OR, R0, R3);
	make_real(code);
}

static const uint8_t plain[] = {
	[OP_ADD] = BPF_ADD,	   [OP_SUBTRACT] = BPF_SUB,    [OP_MULTIPLY] = BPF_MUL,
	[OP_AND] = BPF_AND,	   [OP_OR] = BPF_OR,	       [OP_XOR] = BPF_XOR,
	[OP_SHIFT_LEFT] = BPF_LSH, [OP_SHIFT_RIGHT] = BPF_RSH, [OP_SHIFT_RIGHT_SIGNED] = BPF_ARSH,
};

void operators_apply(struct assembler *code, enum value_operation operation)
{
	switch (operation) {
	case OP_DIVIDE:
	case OP_DIVIDE_UNSIGNED:
	case OP_MODULO:
	case OP_REMAINDER:
		divide(code, operation);
		break;
	case OP_SHIFT_LEFT:
	case OP_SHIFT_RIGHT:
	case OP_SHIFT_RIGHT_SIGNED:
		shift(code, plain[operation]);
		break;
	case OP_EQUAL:
		emit_alu(code, BPF_XOR, R0, R1);
		operators_truth(code, R0, R1);
		emit_alu_number(code, BPF_XOR, R0, 1);
		break;
	case OP_LESS:
	case OP_BELOW:
		compare(code, operation == OP_LESS);
		emit_alu(code, BPF_MOV, R0, R2);
		break;
	case OP_WITHIN:
		compare(code, false);
		emit_alu_number(code, BPF_XOR, R2, 1);
		emit_alu(code, BPF_OR, FAULT, R2);
		break;
	case OP_REAL_EQUAL:
	case OP_REAL_LESS:
	case OP_REAL_AT_MOST:
		compare_reals(code, operation);
		break;
	case OP_REAL_FROM_SIGNED:
	case OP_REAL_FROM_UNSIGNED:
		real_of_integer(code, operation == OP_REAL_FROM_SIGNED);
		break;
	case OP_REAL_FROM_SINGLE:
		real_of_single(code);
		break;
	case OP_CHECKED:
		break;
	default:
		emit_alu(code, plain[operation], R0, R1);
	}
}

void operators_apply_constant(struct assembler *code, enum value_operation operation,
			      uint64_t right)
{
	if (operation >= OP_SHIFT_LEFT && operation <= OP_SHIFT_RIGHT_SIGNED && right < 64) {
		emit_alu_number(code, plain[operation], R0, (int32_t)right);
		return;
	}
	emit_constant(code, R1, right);
	operators_apply(code, operation);
}
