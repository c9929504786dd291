#include "probe/handler/watchpoint.h"

#include "probe/bpf/operators.h"

#define SLOT R8
#define SLOT_FIELD(field) ((int)offsetof(struct watch_slot, field))
#define WORD COMPUTE_SAVED(0)
#define EARLIER COMPUTE_SAVED(1)
#define MAX_COPIES 8

#define AARCH64_REGISTERS 31 /* the next number is the stack pointer, or zero */

/* `size` bytes at R3, into R0. */
static void load(const struct emitter *emitter, unsigned size, label failed)
{
	struct assembler *code = emitter->code;

	emit_address(code, R1, FP, WORD);
	emit_constant(code, R2, size);
	emit_call(code, emitter->site->where.binary->kind == BINARY_USER
				? BPF_FUNC_probe_read_user
				: BPF_FUNC_probe_read_kernel);
	emit_branch_number(code, BPF_JNE, R0, 0, failed);
	emit_load(code, size, R0, FP, WORD);
}

/*
 * Into R0. Another thread may write meanwhile, and nothing promises that the kernel copies in one
 * go. It nearly always does so with an aligned word, and two of those have to agree.
 */
static void read_variable(const struct emitter *emitter, unsigned size, label failed)
{
	struct assembler *code = emitter->code;
	label agreed = assembler_label(code);

	for (int copies = 0; copies < MAX_COPIES; copies++) {
		emit_load(code, 8, R3, SLOT, SLOT_FIELD(address));
		emit_alu_number(code, BPF_AND, R3, -8);
		load(emitter, 8, failed);
		emit_load(code, 8, R1, SLOT, SLOT_FIELD(address));
		operators_cut_bits(code, R1, 0, 3, false);
		emit_alu_number(code, BPF_MUL, R1, 8);
		emit_alu(code, BPF_RSH, R0, R1);
		operators_extend(code, R0, size, false);
		if (copies) {
			emit_load(code, 8, R1, FP, EARLIER);
			emit_branch(code, BPF_JEQ, R0, R1, agreed);
		}
		emit_store(code, 8, FP, EARLIER, R0);
	}
	emit_jump(code, failed);
	assembler_place(code, agreed);
}

static void after_write(const struct emitter *emitter, unsigned size, label done)
{
	struct assembler *code = emitter->code;
	label known = assembler_label(code);

	emit_store_number(code, 8, FP, COMPUTE_WATCH_OLD, 0);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_FAULTS,
			  COMPUTE_WATCH_LACKS_OLD | COMPUTE_WATCH_LACKS_NEW);
	read_variable(emitter, size, done);
	emit_store(code, 8, FP, COMPUTE_WATCH_NEW, R0);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_FAULTS, COMPUTE_WATCH_LACKS_OLD);
	emit_load(code, 8, R1, SLOT, SLOT_FIELD(has_last));
	emit_atomic(code, BPF_XCHG, SLOT, SLOT_FIELD(last), R0);
	emit_store_number(code, 8, SLOT, SLOT_FIELD(has_last), 1);
	emit_branch_number(code, BPF_JNE, R1, 0, known);
	emit_load(code, 8, R1, SLOT, SLOT_FIELD(has_initial));
	emit_branch_number(code, BPF_JEQ, R1, 0, done);
	emit_load(code, 8, R0, SLOT, SLOT_FIELD(initial));
	assembler_place(code, known);
	emit_store(code, 8, FP, COMPUTE_WATCH_OLD, R0);
}

/* R0 = the register that the instruction in R9 names at bit `shift`, of the first `count`; or 0. */
static void select_register(struct assembler *code, unsigned shift, int count)
{
	emit_alu(code, BPF_MOV, R3, R9);
	operators_cut_bits(code, R3, shift, 5, false);
	emit_constant(code, R2, 1);
	emit_alu(code, BPF_LSH, R2, R3);
	emit_constant(code, R0, 0);
	for (int number = 0; number < count; number++) {
		emit_alu(code, BPF_MOV, R3, R2);
		operators_cut_bits(code, R3, number, 1, false);
		emit_load(code, 8, R1, CONTEXT, 8 * number);
		emit_alu(code, BPF_MUL, R1, R3);
		emit_alu(code, BPF_OR, R0, R1);
	}
}

/* R4 = the offset from its base register. Goes to `other` unless R9 is such a store of that size.
 */
static void decode_store(struct assembler *code, unsigned size, label other)
{
	/* STR with an unsigned offset, STUR and STLR: the Arm ARM, section C4.1. */
	static const struct {
		uint32_t mask, pattern;
		unsigned shift, width; /* of the offset */
		bool is_scaled;
	} stores[] = { { 0x3fc00000, 0x39000000, 10, 12, true },
		       { 0x3fe00c00, 0x38000000, 12, 9, false },
		       { 0x3ffffc00, 0x089ffc00, 0, 0, false } };
	label decoded = assembler_label(code);

	emit_alu(code, BPF_MOV, R0, R9);
	emit_alu_number(code, BPF_RSH, R0, 30);
	emit_branch_number(code, BPF_JNE, R0, __builtin_ctz(size), other);
	for (size_t i = 0; i < G_N_ELEMENTS(stores); i++) {
		emit_alu(code, BPF_MOV, R4, R9);
		if (stores[i].width)
			operators_cut_bits(code, R4, stores[i].shift, stores[i].width,
					   !stores[i].is_scaled);
		emit_alu_number(code, BPF_MUL, R4,
				stores[i].is_scaled ? (int32_t)size : stores[i].width > 0);
		emit_alu(code, BPF_MOV, R0, R9);
		emit_alu_number(code, BPF_AND, R0, (int32_t)stores[i].mask);
		emit_branch_number(code, BPF_JEQ, R0, (int32_t)stores[i].pattern, decoded);
	}
	emit_jump(code, other);
	assembler_place(code, decoded);
}

/* STXR and STXP, with or without release, in R9. */
static void check_exclusive(struct assembler *code, label unwritten)
{
	label other = assembler_label(code);

	emit_alu(code, BPF_MOV, R0, R9);
	emit_alu_number(code, BPF_AND, R0, 0x3fc00000);
	emit_branch_number(code, BPF_JNE, R0, 0x08000000, other);
	/* CASP is among them, with bit 21 and without bit 31. */
	emit_alu(code, BPF_MOV, R0, R9);
	emit_alu_number(code, BPF_RSH, R0, 21);
	emit_alu_number(code, BPF_AND, R0, 0x401);
	emit_branch_number(code, BPF_JEQ, R0, 1, other);
	emit_store_number(code, 8, SLOT, SLOT_FIELD(is_exclusive), 1);
	emit_jump(code, unwritten);
	assembler_place(code, other);
}

static void before_write(const struct emitter *emitter, unsigned size, label done, label unwritten)
{
	struct assembler *code = emitter->code;
	const struct environment *environment = emitter->environment;

	emit_store_number(code, 8, FP, COMPUTE_WATCH_OLD, 0);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_FAULTS,
			  COMPUTE_WATCH_LACKS_OLD | COMPUTE_WATCH_LACKS_NEW);
	read_variable(emitter, size, done);
	emit_store(code, 8, FP, COMPUTE_WATCH_OLD, R0);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_FAULTS, COMPUTE_WATCH_LACKS_NEW);
	emit_load(code, 8, R3, CONTEXT,
		  record_register(environment,
				  environment->kernel->kernel_registers.program_counter));
	load(emitter, sizeof(uint32_t), done);
	emit_alu(code, BPF_MOV, R9, R0);
	check_exclusive(code, unwritten);
	decode_store(code, size, done);
	select_register(code, 5, AARCH64_REGISTERS + 1);
	emit_alu(code, BPF_ADD, R0, R4);
	emit_load(code, 8, R1, SLOT, SLOT_FIELD(address));
	emit_branch(code, BPF_JNE, R0, R1, done);
	select_register(code, 0, AARCH64_REGISTERS);
	emit_store(code, 8, FP, COMPUTE_WATCH_NEW, R0);
}

void watchpoint_emit(const struct emitter *emitter, uint32_t tag, unsigned size, label unwritten)
{
	struct assembler *code = emitter->code;
	label done = assembler_label(code);

	emit_map_value(code, SLOT, emitter->environment->watches, tag * sizeof(struct watch_slot));
	emit_constant(code, R0, 1);
	emit_atomic(code, BPF_ADD, SLOT, SLOT_FIELD(runs), R0);
	record_copy_words(code, FP, COMPUTE_WATCH_BIAS, SLOT, SLOT_FIELD(bias), 8);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_NEW, 0);
	if (emitter->environment->kernel->watches_before_write)
		before_write(emitter, size, done, unwritten);
	else
		after_write(emitter, size, done);
	emit_store_number(code, 8, FP, COMPUTE_WATCH_FAULTS, 0);
	assembler_place(code, done);
}
