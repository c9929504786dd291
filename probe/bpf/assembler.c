#include "probe/bpf/assembler.h"

/*
 * The verifier comes back to each branch, and gives up when 8192 are waiting for that. With this
 * weight, a bound on its steps is one on those too.
 */
#define STEPS_PER_BRANCH 24

/* BPF_JCOND, which the headers of Debian 12 lack. */
#define JUMP_IF_EXHAUSTED 0xe0

struct fixup {
	guint position;
	label target;
};

struct assembler assembler_new(void)
{
	struct assembler code = { .insns = g_array_new(false, false, sizeof(struct bpf_insn)),
				  .labels = g_array_new(false, true, sizeof(guint)),
				  .jumps = g_array_new(false, false, sizeof(struct fixup)) };

	code.function = assembler_label(&code);
	return code;
}

void assembler_clear(struct assembler *code)
{
	g_array_unref(code->insns);
	g_array_unref(code->labels);
	g_array_unref(code->jumps);
}

label assembler_label(struct assembler *code)
{
	return g_array_set_size(code->labels, code->labels->len + 1)->len - 1;
}

void assembler_place(struct assembler *code, label target)
{
	g_array_index(code->labels, guint, target) = code->insns->len;
}

static struct bpf_insn *insn_at(const struct assembler *code, guint position)
{
	return &g_array_index(code->insns, struct bpf_insn, position);
}

static bool is_wide(const struct bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_LD;
}

/* bpf_jit_blind_insn() in kernel/bpf/core.c, which leaves out only a few of these. */
static unsigned blinding_of(const struct bpf_insn *insn)
{
	unsigned class = BPF_CLASS(insn->code), operation = BPF_OP(insn->code);

	if (is_wide(insn))
		return 3;
	if (class == BPF_JMP &&
	    (operation == BPF_JA || operation == BPF_CALL || operation == BPF_EXIT))
		return 0;
	if (class == BPF_ALU64 || class == BPF_JMP)
		return BPF_SRC(insn->code) == BPF_K ? 2 : 0;
	return class == BPF_ST ? 2 : 0;
}

unsigned assembler_length(const struct assembler *code, bool is_blinded)
{
	unsigned length = code->insns->len;

	for (guint i = 0; is_blinded && i < code->insns->len; i++)
		length += blinding_of(insn_at(code, i));
	return length;
}

/* A jump back goes only to what has been reached already, so one pass finds all. */
static bool *find_reached(const struct assembler *code)
{
	bool *is_reached = g_new0(bool, code->insns->len + 1);
	guint next_jump = 0;

	is_reached[0] = true;
	for (guint i = 0; i < code->insns->len; i++) {
		const struct fixup *jump =
			next_jump < code->jumps->len
				? &g_array_index(code->jumps, struct fixup, next_jump)
				: NULL;
		uint8_t opcode = insn_at(code, i)->code;

		if (jump && jump->position == i) {
			is_reached[g_array_index(code->labels, guint, jump->target)] |=
				is_reached[i];
			next_jump++;
		}
		is_reached[i + 1] |= is_reached[i] && opcode != (BPF_JMP | BPF_JA) &&
				     opcode != (BPF_JMP | BPF_EXIT);
	}
	return is_reached;
}

void assembler_finish(struct assembler *code)
{
	g_autofree bool *is_reached = find_reached(code);
	g_autofree guint *moved_to = g_new(guint, code->insns->len + 1);
	guint kept = 0;

	for (guint i = 0; i <= code->insns->len; kept += is_reached[i++])
		moved_to[i] = kept;
	for (guint i = 0; i < code->jumps->len; i++) {
		struct fixup jump = g_array_index(code->jumps, struct fixup, i);
		struct bpf_insn *insn = insn_at(code, jump.position);
		int distance = (int)(moved_to[g_array_index(code->labels, guint, jump.target)] -
				     moved_to[jump.position] - 1);

		if (is_wide(insn) || insn->code == (BPF_JMP | BPF_CALL))
			insn->imm = distance;
		else
			insn->off = (int16_t)distance;
	}
	for (guint i = 0; i < code->insns->len; i++)
		if (is_reached[i])
			*insn_at(code, moved_to[i]) = *insn_at(code, i);
	g_array_set_size(code->insns, moved_to[code->insns->len]);
}

static void emit(struct assembler *code, unsigned opcode, unsigned destination, unsigned source,
		 int offset, int32_t immediate)
{
	struct bpf_insn insn = { opcode, destination, source, (int16_t)offset, immediate };

	g_array_append_val(code->insns, insn);
	code->loop_steps += code->turns;
}

void emit_alu(struct assembler *code, unsigned operation, enum bpf_register to,
	      enum bpf_register from)
{
	emit(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void emit_alu_number(struct assembler *code, unsigned operation, enum bpf_register to,
		     int32_t number)
{
	emit(code, BPF_ALU64 | operation | BPF_K, to, 0, 0, number);
}

static void emit_wide(struct assembler *code, enum bpf_register to, unsigned kind, uint32_t low,
		      uint32_t high)
{
	emit(code, BPF_DW | BPF_IMM, to, kind, 0, (int32_t)low);
	emit(code, 0, 0, 0, 0, (int32_t)high);
}

void emit_constant(struct assembler *code, enum bpf_register to, uint64_t number)
{
	if ((int64_t)number == (int32_t)number)
		emit_alu_number(code, BPF_MOV, to, (int32_t)number);
	else
		emit_wide(code, to, 0, number, number >> 32);
}

void emit_address(struct assembler *code, enum bpf_register to, enum bpf_register base,
		  int32_t offset)
{
	emit_alu(code, BPF_MOV, to, base);
	emit_alu_number(code, BPF_ADD, to, offset);
}

void emit_map(struct assembler *code, enum bpf_register to, int map)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_FD, map, 0);
}

void emit_map_value(struct assembler *code, enum bpf_register to, int map, uint32_t offset)
{
	emit_wide(code, to, BPF_PSEUDO_MAP_VALUE, map, offset);
}

static unsigned width(unsigned size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

void emit_load(struct assembler *code, unsigned size, enum bpf_register to, enum bpf_register base,
	       int offset)
{
	emit(code, BPF_LDX | BPF_MEM | width(size), to, base, offset, 0);
}

void emit_store(struct assembler *code, unsigned size, enum bpf_register base, int offset,
		enum bpf_register from)
{
	emit(code, BPF_STX | BPF_MEM | width(size), base, from, offset, 0);
}

void emit_store_number(struct assembler *code, unsigned size, enum bpf_register base, int offset,
		       int32_t number)
{
	emit(code, BPF_ST | BPF_MEM | width(size), base, 0, offset, number);
}

void emit_atomic(struct assembler *code, unsigned operation, enum bpf_register base, int offset,
		 enum bpf_register with)
{
	emit(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, with, offset, (int32_t)operation);
}

static void note_jump(struct assembler *code, label target)
{
	struct fixup jump = { code->insns->len, target };

	g_array_append_val(code->jumps, jump);
	code->loop_steps += (uint64_t)code->turns * STEPS_PER_BRANCH;
}

void emit_jump(struct assembler *code, label target)
{
	emit_branch_number(code, BPF_JA, R0, 0, target);
}

void emit_may_goto(struct assembler *code, label target)
{
	emit_branch_number(code, JUMP_IF_EXHAUSTED, R0, 0, target);
}

void emit_branch(struct assembler *code, unsigned condition, enum bpf_register left,
		 enum bpf_register right, label target)
{
	note_jump(code, target);
	emit(code, BPF_JMP | condition | BPF_X, left, right, 0, 0);
}

void emit_branch_number(struct assembler *code, unsigned condition, enum bpf_register left,
			int32_t number, label target)
{
	note_jump(code, target);
	emit(code, BPF_JMP | condition | BPF_K, left, 0, 0, number);
}

void emit_call(struct assembler *code, enum bpf_func_id helper)
{
	emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void emit_call_function(struct assembler *code)
{
	g_array_append_vals(code->jumps, &((struct fixup){ code->insns->len, code->function }), 1);
	emit(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
	code->calls_function = true;
}

void emit_function_address(struct assembler *code, enum bpf_register to, label function)
{
	note_jump(code, function);
	emit_wide(code, to, BPF_PSEUDO_FUNC, 0, 0);
}

void emit_exit(struct assembler *code)
{
	emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

void emit_return(struct assembler *code, int32_t result)
{
	emit_alu_number(code, BPF_MOV, R0, result);
	emit_exit(code);
}
