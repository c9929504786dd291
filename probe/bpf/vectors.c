#include "probe/bpf/vectors.h"

#include "dwarf/base/failure.h"
#include "probe/bpf/loader.h"
#include "probe/bpf/operators.h"

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORD (-8) /* a slot of the stack */
#define REGISTER_SIZE 16
/* The wake-up comes by an interrupt, which may be late for the first. */
#define SAVE_TRIES 4
#define PROOF_TRIES 20

/* In the area of XSAVE: Intel SDM, volume 1, section 13.4. */
#define XSAVE_XMM0 160
#define XSAVE_COMPONENTS 512
#define XSAVE_SSE_BIT 1
#define XSAVE_LOW_REGISTERS 16

#define AARCH64_TIF_SVE 23
#define AARCH64_FP_STATE_SVE 1 /* the bit of that value, 2, in enum fp_type */

static bool is_x86(const struct environment *environment)
{
	return environment->kernel->elf_machine == EM_X86_64;
}

bool vectors_check(const struct environment *environment, const struct machine *machine,
		   uint64_t reg, GError **error)
{
	int number = machine_vector(machine, reg);

	if (number < 0 || machine != environment->kernel)
		return fail(error, "is in a floating-point register that no probe can read");
	if (is_x86(environment) && number >= XSAVE_LOW_REGISTERS)
		return fail(error, "is in a register of AVX-512, which no probe can read");
	if (!environment->can_sleep)
		return fail(error, "is in a vector register, which takes Linux 6.0");
	if (!environment->task_offsets ||
	    environment->task_offsets(environment->kernel).vectors.start < 0)
		return fail(error, "is in a vector register, which takes the kernel's BTF");
	return true;
}

/* Into R0, from the address in R3. */
static void load(struct assembler *code, unsigned size)
{
	emit_address(code, R1, FP, WORD);
	emit_constant(code, R2, size);
	emit_call(code, BPF_FUNC_probe_read_kernel);
	emit_load(code, size, R0, FP, WORD);
}

static void load_from_task(struct assembler *code, int offset, unsigned size)
{
	emit_call(code, BPF_FUNC_get_current_task);
	emit_address(code, R3, R0, offset);
	load(code, size);
}

/* R0 is then 0 unless the flag is set. */
static void test_flag(struct assembler *code, const struct environment *environment)
{
	load_from_task(code, environment->task_offsets(environment->kernel).vectors.flags, 4);
	emit_alu_number(code, BPF_AND, R0, (int32_t)environment->saved_flag);
}

void vectors_emit_save(struct assembler *code, const struct environment *environment, int address)
{
	label done = assembler_label(code);

	for (int tries = 0; tries < SAVE_TRIES; tries++) {
		test_flag(code, environment);
		emit_branch_number(code, BPF_JNE, R0, 0, done);
		emit_call(code, BPF_FUNC_get_smp_processor_id);
		emit_store(code, 8, FP, WORD, R0);
		record_call_map(code, BPF_FUNC_map_lookup_elem, environment->preemptors, FP, WORD);
		emit_branch_number(code, BPF_JEQ, R0, 0, done);
		emit_alu(code, BPF_MOV, R1, R0);
		emit_address(code, R2, FP, WORD);
		emit_constant(code, R3, 1);
		emit_constant(code, R4, BPF_RB_FORCE_WAKEUP);
		emit_call(code, BPF_FUNC_ringbuf_output);
		/* The ring is full while probe is stopped. */
		emit_branch_number(code, BPF_JNE, R0, 0, done);
		emit_call(code, BPF_FUNC_get_current_task_btf);
		emit_alu(code, BPF_MOV, R4, R0);
		emit_address(code, R1, FP, WORD);
		emit_constant(code, R2, 1);
		emit_load(code, 8, R3, FP, address);
		emit_constant(code, R5, 0);
		emit_call(code, BPF_FUNC_copy_from_user_task);
	}
	assembler_place(code, done);
}

/* Of a component in its initial state, all zeros, the processor saves only that it is. */
static void read_xsave(struct assembler *code, struct vector_offsets offsets, int number, int spare)
{
	load_from_task(code, offsets.state, 8);
	emit_store(code, 8, FP, spare, R0);
	emit_address(code, R3, R0, offsets.start + XSAVE_COMPONENTS);
	load(code, 1);
	operators_cut_bits(code, R0, XSAVE_SSE_BIT, 1, false);
	emit_alu_number(code, BPF_OR, R0, !offsets.has_xsave);
	emit_load(code, 8, R3, FP, spare);
	emit_store(code, 8, FP, spare, R0);
	emit_alu_number(code, BPF_ADD, R3, offsets.start + XSAVE_XMM0 + number * REGISTER_SIZE);
	load(code, 8);
	emit_load(code, 8, R1, FP, spare);
	emit_alu(code, BPF_MUL, R0, R1);
}

/*
 * A thread that has used SVE since its last system call has the registers in a buffer of their
 * own, where each is as long as its vectors are. In SME's streaming mode the length is another.
 */
static void read_fpsimd(struct assembler *code, struct vector_offsets offsets, int number,
			int spare)
{
	const int plain = spare, in_sve = spare - 8;

	if (offsets.streaming >= 0) {
		load_from_task(code, offsets.streaming, 1);
		emit_alu_number(code, BPF_AND, R0, 1);
		emit_alu(code, BPF_OR, FAULT, R0);
	}
	emit_call(code, BPF_FUNC_get_current_task);
	emit_alu_number(code, BPF_ADD, R0, offsets.start + number * REGISTER_SIZE);
	emit_store(code, 8, FP, plain, R0);
	load_from_task(code, offsets.sve_length, 4);
	emit_alu_number(code, BPF_MUL, R0, number);
	emit_store(code, 8, FP, in_sve, R0);
	load_from_task(code, offsets.state, 8);
	emit_load(code, 8, R1, FP, in_sve);
	emit_alu(code, BPF_ADD, R0, R1);
	emit_store(code, 8, FP, in_sve, R0);
	/* Linux 6.2 added a member to say which it is. */
	load_from_task(code, offsets.format >= 0 ? offsets.format : offsets.flags, 4);
	operators_cut_bits(code, R0, offsets.format >= 0 ? AARCH64_FP_STATE_SVE : AARCH64_TIF_SVE,
			   1, false);
	emit_load(code, 8, R1, FP, plain);
	emit_load(code, 8, R3, FP, in_sve);
	emit_alu(code, BPF_SUB, R3, R1);
	emit_alu(code, BPF_MUL, R3, R0);
	emit_alu(code, BPF_ADD, R3, R1);
	load(code, 8);
}

/* Only the return to the program clears the flag, so the copy stays current once it is set. */
void vectors_emit_read(struct assembler *code, const struct environment *environment, uint64_t reg,
		       int spare)
{
	struct vector_offsets offsets = environment->task_offsets(environment->kernel).vectors;

	test_flag(code, environment);
	operators_truth(code, R0, R1);
	emit_alu_number(code, BPF_XOR, R0, 1);
	emit_alu(code, BPF_OR, FAULT, R0);
	(is_x86(environment) ? read_xsave : read_fpsimd)(
		code, offsets, machine_vector(environment->kernel, reg), spare);
}

/* The context of the program that proves a flag. */
struct trial {
	uint64_t address, flag_before, fault, value;
};

#define TRIAL(field) ((int)offsetof(struct trial, field))
#define TRIAL_REGISTER 7

static int load_trial(const struct environment *environment)
{
	const int address = WORD - 8;
	g_auto(assembler) code = assembler_new();

	emit_alu(&code, BPF_MOV, CONTEXT, R1);
	test_flag(&code, environment);
	emit_store(&code, 8, CONTEXT, TRIAL(flag_before), R0);
	record_copy_words(&code, FP, address, CONTEXT, TRIAL(address), 8);
	vectors_emit_save(&code, environment, address);
	emit_constant(&code, FAULT, 0);
	vectors_emit_read(&code, environment,
			  environment->kernel->first_float_register + TRIAL_REGISTER, address);
	emit_store(&code, 8, CONTEXT, TRIAL(value), R0);
	emit_store(&code, 8, CONTEXT, TRIAL(fault), FAULT);
	emit_return(&code, 0);
	assembler_finish(&code);
	return loader_load(&code, BPF_PROG_TYPE_SYSCALL, true, NULL);
}

/* With `bits` in TRIAL_REGISTER, which any function between here and the kernel might change. */
static long run_with_register(union bpf_attr *request, uint64_t bits)
{
#if defined(__x86_64__)
	long result = SYS_bpf;

	__asm__ volatile("movq %1, %%xmm7; syscall"
			 : "+a"(result)
			 : "r"(bits), "D"(BPF_PROG_TEST_RUN), "S"(request), "d"(sizeof(*request))
			 : "rcx", "r11", "xmm7", "memory");
	return result;
#elif defined(__aarch64__)
	register long result __asm__("x0") = BPF_PROG_TEST_RUN;
	register union bpf_attr *attributes __asm__("x1") = request;
	register long size __asm__("x2") = sizeof(*request);
	register long call __asm__("x8") = SYS_bpf;

	__asm__ volatile("fmov d7, %1; svc #0"
			 : "+r"(result)
			 : "r"(bits), "r"(attributes), "r"(size), "r"(call)
			 : "v7", "memory");
	return result;
#else
	(void)request;
	(void)bits;
	return -1;
#endif
}

/* The flag has to be clear while the thread runs, and to be set with the true value in the copy. */
static bool passes_trial(int program)
{
	for (int tries = 0; tries < PROOF_TRIES; tries++) {
		uint64_t bits = RECORD_GOLDEN_RATIO * g_random_int();
		struct trial trial = { .address = (uintptr_t)&trial };
		union bpf_attr request;

		memset(&request, 0, sizeof(request));
		request.test.prog_fd = program;
		request.test.ctx_in = (uintptr_t)&trial;
		request.test.ctx_size_in = sizeof(trial);
		if (run_with_register(&request, bits))
			return false;
		if (!trial.fault && (!trial.flag_before || trial.value != bits))
			return trial.value == bits;
	}
	return false;
}

bool vectors_prove(struct environment *environment)
{
	/* TIF_NEED_FPU_LOAD, which Linux 6.18 moved, and TIF_FOREIGN_FPSTATE. */
	static const uint32_t on_x86[] = { 1U << 14, 1U << 19, 0 }, on_aarch64[] = { 1U << 3, 0 };

	for (const uint32_t *flag = is_x86(environment) ? on_x86 : on_aarch64; *flag; flag++) {
		environment->saved_flag = *flag;

		int program = load_trial(environment);
		bool has_passed = program >= 0 && passes_trial(program);

		if (program >= 0)
			close(program);
		if (has_passed)
			return true;
	}
	environment->saved_flag = 0;
	return false;
}
