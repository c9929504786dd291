#include "probe/handler/stack_walk.h"

#include "probe/bpf/operators.h"
#include "probe/plan/regs.h"

#define BUCKET_BITS 14
#define WAYS 4
/* A hit's own address is no return address, so its rule may differ from that of one. */
#define FIRST_FRAME (1ULL << 63)

/* A rule is one word: two flags, and then the numbers of struct plain_rule. */
#define RULE_IS_OUTERMOST 1
#define RULE_IS_BY_FRAME_POINTER 2
#define OFFSET_BITS 20
#define CFA_SHIFT 2
#define RETURN_SHIFT (CFA_SHIFT + OFFSET_BITS)
#define FRAME_SHIFT (RETURN_SHIFT + OFFSET_BITS)

/* The stack slots. R8 counts the frames, and R9 is the address of the one in hand. */
#define WORD COMPUTE_SAVED(0)
#define SPACE COMPUTE_SAVED(1)
#define STACK_POINTER COMPUTE_SAVED(2)
#define FRAME_POINTER COMPUTE_SAVED(3)
#define SAVED_AT COMPUTE_SAVED(4) /* where that is to be read from first; or 0 */
#define LINK COMPUTE_SAVED(5)
#define RULE COMPUTE_SAVED(6)

#define WALK(field) RECORD_BEFORE(walk.field)

/* probe writes while programs read, and one that sees half an entry finds that the key differs. */
struct entry {
	uint64_t key_xor_rule, rule;
};

bool stack_walk_is_possible(const struct environment *environment)
{
	struct task_offsets offsets = environment->task_offsets(environment->kernel);

	return environment->has_task_registers && offsets.leader >= 0 && offsets.start_time >= 0 &&
	       offsets.exec_count >= 0;
}

size_t stack_walk_table_size(void)
{
	return WAYS * sizeof(struct entry) << BUCKET_BITS;
}

/* Into `hash`. Changes R5. */
static void mix(struct assembler *code, enum bpf_register hash, enum bpf_register word)
{
	emit_alu(code, BPF_XOR, hash, word);
	emit_constant(code, R5, RECORD_GOLDEN_RATIO);
	emit_alu(code, BPF_MUL, hash, R5);
	emit_alu(code, BPF_MOV, R5, hash);
	emit_alu_number(code, BPF_RSH, R5, 32);
	emit_alu(code, BPF_XOR, hash, R5);
}

static void digest(struct assembler *code, enum bpf_register word)
{
	emit_load(code, 8, R4, RECORD, WALK(digest));
	mix(code, R4, word);
	emit_store(code, 8, RECORD, WALK(digest), R4);
}

/* A pid is used again, and exec() maps other files. Leaves the task in R0. */
static void identify_space(struct assembler *code, const struct environment *environment)
{
	struct task_offsets offsets = environment->task_offsets(environment->kernel);

	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit_load(code, 8, R2, R0, offsets.leader);
	emit_load(code, 8, R3, R2, offsets.start_time);
	emit_load(code, 4, R1, R2, offsets.pid);
	emit_alu_number(code, BPF_LSH, R1, 40);
	mix(code, R3, R1);
	emit_load(code, 4, R1, R0, offsets.exec_count);
	record_load_global(code, environment, R2, offsetof(struct globals, epoch));
	emit_alu_number(code, BPF_LSH, R2, 32);
	emit_alu(code, BPF_OR, R1, R2);
	mix(code, R3, R1);
	emit_store(code, 8, RECORD, WALK(space), R3);
	emit_store(code, 8, RECORD, WALK(digest), R3);
	emit_constant(code, R1, FIRST_FRAME);
	emit_alu(code, BPF_XOR, R3, R1);
	emit_store(code, 8, FP, SPACE, R3);
}

static void take_register(struct assembler *code, const struct environment *environment,
			  enum bpf_register registers, unsigned number, int slot)
{
	g_autofree char *name = regs_name(environment->kernel, number);

	emit_load(code, 8, R1, registers, record_register(environment, name + 1));
	emit_store(code, 8, FP, slot, R1);
}

static void take_registers(struct assembler *code, const struct environment *environment,
			   enum bpf_register registers)
{
	const struct machine *machine = environment->kernel;

	take_register(code, environment, registers, machine->stack_pointer, STACK_POINTER);
	take_register(code, environment, registers, machine->frame_pointer, FRAME_POINTER);
	if (!machine->pushes_return_address)
		take_register(code, environment, registers, machine->link_register, LINK);
	emit_load(code, 8, R9, registers,
		  record_register(environment, machine->kernel_registers.program_counter));
	/* Not a constant, which the verifier would follow as a case of its own. */
	emit_load(code, 4, R1, RECORD, WALK(is_whole));
	emit_store(code, 8, FP, SAVED_AT, R1);
}

static void digest_kernel_frames(struct assembler *code)
{
	label next = assembler_label(code), done = assembler_label(code);

	emit_alu(code, BPF_MOV, R1, CONTEXT);
	emit_address(code, R2, RECORD, RECORD_BEFORE(kernel_frames));
	emit_constant(code, R3, G_SIZEOF_MEMBER(struct scratch, kernel_frames));
	emit_constant(code, R4, 0);
	emit_call(code, BPF_FUNC_get_stack);
	emit_constant(code, R8, 0);
	assembler_place(code, next);
	emit_alu(code, BPF_MOV, R1, RECORD);
	emit_alu(code, BPF_ADD, R1, R8);
	emit_load(code, 8, R1, R1, RECORD_BEFORE(kernel_frames));
	emit_branch_number(code, BPF_JEQ, R1, 0, done);
	digest(code, R1);
	emit_alu_number(code, BPF_ADD, R8, sizeof(uint64_t));
	emit_branch_number(code, BPF_JLT, R8, G_SIZEOF_MEMBER(struct scratch, kernel_frames), next);
	assembler_place(code, done);
}

static void add_step(struct assembler *code)
{
	emit_alu(code, BPF_MOV, R2, R8);
	emit_alu_number(code, BPF_MUL, R2, sizeof(struct stack_step));
	emit_alu(code, BPF_ADD, R2, RECORD);
	emit_store(code, 8, R2, RECORD_BEFORE(steps[0].address), R9);
	emit_load(code, 8, R1, FP, STACK_POINTER);
	emit_store(code, 8, R2, RECORD_BEFORE(steps[0].stack_pointer), R1);
	emit_alu_number(code, BPF_ADD, R8, 1);
	emit_store(code, 4, RECORD, WALK(count), R8);
	digest(code, R9);
}

/* Into R3. */
static void find_rule(struct assembler *code, const struct environment *environment, label unknown)
{
	label found = assembler_label(code);

	emit_load(code, 8, R1, FP, SPACE);
	emit_alu(code, BPF_XOR, R9, R1);
	emit_constant(code, R1, RECORD_GOLDEN_RATIO);
	emit_alu(code, BPF_MUL, R1, R9);
	emit_alu_number(code, BPF_RSH, R1, 64 - BUCKET_BITS);
	emit_alu_number(code, BPF_MUL, R1, WAYS * sizeof(struct entry));
	emit_map_value(code, R0, environment->rules, 0);
	emit_alu(code, BPF_ADD, R0, R1);
	for (int at = 0; at < WAYS * (int)sizeof(struct entry); at += sizeof(struct entry)) {
		emit_load(code, 8, R1, R0, at + (int)offsetof(struct entry, key_xor_rule));
		emit_load(code, 8, R3, R0, at + (int)offsetof(struct entry, rule));
		emit_alu(code, BPF_XOR, R1, R3);
		emit_alu(code, BPF_XOR, R1, R9);
		emit_branch_number(code, BPF_JEQ, R1, 0, found);
	}
	emit_jump(code, unknown);
	assembler_place(code, found);
	emit_store(code, 8, FP, RULE, R3);
	emit_load(code, 8, R1, RECORD, WALK(space));
	emit_store(code, 8, FP, SPACE, R1);
}

static void offset_of_rule(struct assembler *code, enum bpf_register to, unsigned shift)
{
	emit_load(code, 8, to, FP, RULE);
	operators_cut_bits(code, to, shift, OFFSET_BITS, false);
}

/* From the address in R3. */
static void read_word(struct assembler *code, int slot, label failed)
{
	emit_address(code, R1, FP, slot);
	emit_constant(code, R2, sizeof(uint64_t));
	emit_call(code, BPF_FUNC_probe_read_user);
	emit_branch_number(code, BPF_JNE, R0, 0, failed);
}

/* Into R9. Most code saves the frame pointer and never needs it, so it is read only here. */
static void find_cfa(struct assembler *code, label failed)
{
	label by_frame = assembler_label(code), is_read = assembler_label(code);
	label based = assembler_label(code);

	emit_branch_number(code, BPF_JSET, R3, RULE_IS_BY_FRAME_POINTER, by_frame);
	emit_load(code, 8, R9, FP, STACK_POINTER);
	emit_jump(code, based);
	assembler_place(code, by_frame);
	emit_load(code, 8, R3, FP, SAVED_AT);
	emit_branch_number(code, BPF_JEQ, R3, 0, is_read);
	read_word(code, FRAME_POINTER, failed);
	assembler_place(code, is_read);
	emit_load(code, 8, R9, FP, FRAME_POINTER);
	assembler_place(code, based);
	offset_of_rule(code, R1, CFA_SHIFT);
	emit_alu(code, BPF_ADD, R9, R1);
}

static void step_to_caller(struct assembler *code, const struct environment *environment,
			   label failed)
{
	label unsaved = assembler_label(code), in_link = assembler_label(code);
	label arrived = assembler_label(code);

	find_cfa(code, failed);
	emit_store(code, 8, FP, STACK_POINTER, R9);
	offset_of_rule(code, R1, FRAME_SHIFT);
	emit_branch_number(code, BPF_JEQ, R1, 0, unsaved);
	emit_alu(code, BPF_MOV, R2, R9);
	emit_alu(code, BPF_SUB, R2, R1);
	emit_store(code, 8, FP, SAVED_AT, R2);
	assembler_place(code, unsaved);
	offset_of_rule(code, R1, RETURN_SHIFT);
	if (!environment->kernel->pushes_return_address)
		emit_branch_number(code, BPF_JEQ, R1, 0, in_link);
	emit_alu(code, BPF_MOV, R3, R9);
	emit_alu(code, BPF_SUB, R3, R1);
	read_word(code, WORD, failed);
	emit_load(code, 8, R9, FP, WORD);
	if (environment->kernel->pushes_return_address)
		return;
	emit_jump(code, arrived);
	assembler_place(code, in_link);
	emit_load(code, 8, R9, FP, LINK);
	assembler_place(code, arrived);
	emit_constant(code, R1, unwinder_address_mask());
	emit_alu(code, BPF_AND, R9, R1);
}

void stack_walk_emit(struct assembler *code, const struct environment *environment, bool is_user,
		     bool has_kernel_frames)
{
	label next = assembler_label(code), whole = assembler_label(code);
	label done = assembler_label(code);

	emit_store_number(code, 8, RECORD, WALK(is_whole), 0);
	if (environment->rules < 0) {
		emit_store_number(code, 8, RECORD, WALK(space), 0);
		return;
	}
	identify_space(code, environment);
	if (!is_user) {
		emit_alu(code, BPF_MOV, R1, R0);
		emit_call(code, BPF_FUNC_task_pt_regs);
	}
	take_registers(code, environment, is_user ? CONTEXT : R0);
	if (has_kernel_frames && environment->ticket_key_size)
		digest_kernel_frames(code);
	emit_constant(code, R8, 0);
	/* A thread of the kernel's own has zeros for registers. */
	emit_branch_number(code, BPF_JEQ, R9, 0, whole);
	assembler_place(code, next);
	add_step(code);
	find_rule(code, environment, done);
	emit_branch_number(code, BPF_JSET, R3, RULE_IS_OUTERMOST, whole);
	step_to_caller(code, environment, done);
	emit_branch_number(code, BPF_JLT, R8, RECORD_WALKED_FRAMES, next);
	emit_jump(code, done);
	assembler_place(code, whole);
	emit_store_number(code, 4, RECORD, WALK(is_whole), 1);
	assembler_place(code, done);
}

bool stack_walk_teach(void *table, uint64_t space, uint64_t address, bool is_first,
		      const struct plain_rule *rule)
{
	uint64_t key = address ^ space ^ (is_first ? FIRST_FRAME : 0);
	uint64_t word = rule->is_outermost * RULE_IS_OUTERMOST |
			rule->is_by_frame_pointer * RULE_IS_BY_FRAME_POINTER |
			rule->cfa_offset << CFA_SHIFT | rule->return_address << RETURN_SHIFT |
			rule->frame_pointer << FRAME_SHIFT;
	volatile struct entry *bucket =
		(struct entry *)table + WAYS * (key * RECORD_GOLDEN_RATIO >> (64 - BUCKET_BITS));
	int way = 0;

	if ((rule->cfa_offset | rule->return_address | rule->frame_pointer) >> OFFSET_BITS)
		return false;
	for (; way < WAYS && bucket[way].key_xor_rule; way++)
		if ((bucket[way].key_xor_rule ^ bucket[way].rule) == key)
			return false;
	/* Nothing says which rules are of processes that have ended. */
	if (way == WAYS)
		way = g_random_int_range(0, WAYS);
	bucket[way] = (struct entry){ key ^ word, word };
	return true;
}

void stack_walk_forget(volatile struct globals *globals)
{
	globals->epoch++;
}
