#include "probe/bpf/operators.h"

#include "probe/bpf/record.h"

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

void operators_split_sign(struct assembler *code, enum bpf_register number, enum bpf_register sign)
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
	operators_split_sign(code, R0, R2);
	operators_split_sign(code, R1, R3);
	emit_alu(code, operation == OP_REMAINDER ? BPF_MOD : BPF_DIV, R0, R1);
	/* A remainder has the sign of the dividend. */
	if (operation == OP_DIVIDE)
		emit_alu(code, BPF_XOR, R2, R3);
	emit_alu(code, BPF_XOR, R0, R2);
	emit_alu(code, BPF_SUB, R0, R2);
}

/* BPF takes the distance modulo 64, where DWARF shifts everything out. */
void operators_shift(struct assembler *code, unsigned operation)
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
		operators_shift(code, plain[operation]);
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
