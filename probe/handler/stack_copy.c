#include "probe/handler/stack_copy.h"

#include <signal.h>
#include <string.h>

#define HEADER(field) ((int)offsetof(struct record_header, field))
#define STACK(field) ((int)offsetof(struct record_stack, field))
#define WINDOW(index, field) (STACK(windows[0].field) + 16 * (int)(index))
#define GO_MARK(mark) (STACK(go_marks) + 8 * (mark))

/* The stack slots. */
#define LINK COMPUTE_SAVED(0) /* a frame pointer */
#define FIRST COMPUTE_SAVED(1) /* the bounds of the window that it is followed through */
#define LENGTH COMPUTE_SAVED(2)
#define SIGNAL_STACK COMPUTE_SAVED(3)
#define SIGNAL_STACK_SIZE COMPUTE_SAVED(4)
#define ROOM COMPUTE_SAVED(5) /* the most that the stack can have above its pointer */
#define SAVED_STACK_T COMPUTE_SAVED(7)
#define COPIED COMPUTE_SAVED(8) /* the bytes of all windows so far */

#define MAX_LINKS 128
#define MAX_FRAME (8 << 20)
#define SAVED_BELOW_LINK 256 /* a function may push registers after the frame pointer */
/* Above a signal's frame are the vector registers, which with AMX take 11 KiB. */
#define MAX_SIGNAL_FRAME (16 << 10)
#define SIGNAL_FRAME_ALIGNMENT 16

enum {
	WINDOW_TOP,
	WINDOW_OTHER_STACK,
	WINDOW_FAR,
};

static const int32_t window_pages[STACK_WINDOWS] = { 16, 8, 4, 4 };

void stack_copy_emit_marks(const struct emitter *emitter, struct value *const *marks)
{
	struct emitter resident = *emitter;

	resident.is_resident = true;
	for (int i = 0; i < GO_MARK_COUNT; i++) {
		if (!marks || !compute_value(&resident, marks[i], sizeof(uint64_t), NULL))
			emit_constant(emitter->code, R0, 0);
		emit_store(emitter->code, 8, RECORD, RECORD_BEFORE(go_marks) + 8 * i, R0);
	}
}

static void copy_registers(struct assembler *code, const struct environment *environment,
			   bool is_user)
{
	int count = 1;

	for (const char *at = environment->kernel->kernel_registers.frame_order; *at; at++)
		count += *at == ' ';
	for (int i = 0; is_user && i < count; i++) {
		emit_load(code, 8, R0, CONTEXT, 8 * i);
		emit_store(code, 8, R9, STACK(registers) + 8 * i, R0);
	}
	if (is_user)
		return;
	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit_alu(code, BPF_MOV, R1, R0);
	emit_call(code, BPF_FUNC_task_pt_regs);
	emit_alu(code, BPF_MOV, R3, R0);
	emit_address(code, R1, R9, STACK(registers));
	emit_constant(code, R2, 8ULL * count);
	emit_call(code, BPF_FUNC_probe_read_kernel);
}

static void load_register(struct assembler *code, const struct environment *environment,
			  unsigned number)
{
	g_autofree char *name = regs_name(environment->kernel, number);

	emit_load(code, 8, R0, R9, STACK(registers) + record_register(environment, name + 1));
}

/* From the address in R3 plus `offset`, to a stack slot. A failure leaves zeros. */
static void read_to(struct assembler *code, enum bpf_func_id helper, int slot, unsigned size,
		    int32_t offset)
{
	emit_alu_number(code, BPF_ADD, R3, offset);
	emit_address(code, R1, FP, slot);
	emit_constant(code, R2, size);
	emit_call(code, helper);
}

/* From the page of the address in R0. */
static void copy_window(struct assembler *code, unsigned index)
{
	int32_t length = window_pages[index] * RECORD_PAGE;
	label full = assembler_label(code), done = assembler_label(code);

	emit_alu_number(code, BPF_AND, R0, -RECORD_PAGE);
	emit_store(code, 8, R9, WINDOW(index, start), R0);
	emit_store(code, 8, FP, FIRST, R0);
	emit_store_number(code, 8, FP, LENGTH, length);
	emit_load(code, 8, R8, FP, COPIED);
	emit_branch_number(code, BPF_JGT, R8, RECORD_STACK_PAGES * RECORD_PAGE - length, done);
	for (int32_t at = 0; at < length; at += RECORD_PAGE) {
		label next = assembler_label(code);

		if (index == WINDOW_TOP && at) {
			emit_load(code, 8, R1, FP, ROOM);
			emit_branch_number(code, BPF_JLT, R1, at - RECORD_PAGE, full);
		}
		emit_address(code, R1, R9, STACK(pages) + at);
		emit_alu(code, BPF_ADD, R1, R8);
		emit_constant(code, R2, RECORD_PAGE);
		emit_load(code, 8, R3, FP, FIRST);
		emit_alu_number(code, BPF_ADD, R3, at);
		emit_call(code, BPF_FUNC_probe_read_user);
		emit_branch_number(code, BPF_JNE, R0, 0, next);
		emit_store_number(code, 8, R9, WINDOW(index, size), at + RECORD_PAGE);
		assembler_place(code, next);
	}
	assembler_place(code, full);
	emit_load(code, 8, R0, R9, WINDOW(index, size));
	emit_alu(code, BPF_ADD, R8, R0);
	emit_store(code, 8, FP, COPIED, R8);
	assembler_place(code, done);
}

static int32_t place_in_signal_frame(const struct machine *machine, unsigned number)
{
	const uint8_t *order = machine->signal_frame.order;
	const uint8_t *found =
		order ? memchr(order, (int)number, machine->signal_frame.count) : NULL;

	return (int32_t)(machine->signal_frame.offset + 8 * (found ? found - order : number));
}

/* R3 becomes the address that is R8 bytes below the top of the alternate stack. */
static void below_top(struct assembler *code)
{
	emit_load(code, 8, R3, FP, SIGNAL_STACK);
	emit_load(code, 8, R0, FP, SIGNAL_STACK_SIZE);
	emit_alu(code, BPF_ADD, R3, R0);
	emit_alu_number(code, BPF_AND, R3, -SIGNAL_FRAME_ALIGNMENT);
	emit_alu(code, BPF_SUB, R3, R8);
}

/*
 * On an alternate stack, goes to `found` with the interrupted stack pointer in R0. The signal's
 * frame is known by the stack_t in it.
 */
static void find_interrupted(struct assembler *code, const struct environment *environment,
			     label found)
{
	const struct machine *machine = environment->kernel;
	struct task_offsets offsets = environment->task_offsets(machine);
	label next = assembler_label(code), none = assembler_label(code);

	if (offsets.signal_stack < 0 || offsets.signal_stack_size < 0 ||
	    !machine->signal_frame.stack_offset)
		return;
	emit_call(code, BPF_FUNC_get_current_task);
	emit_alu(code, BPF_MOV, R8, R0);
	emit_alu(code, BPF_MOV, R3, R8);
	read_to(code, BPF_FUNC_probe_read_kernel, SIGNAL_STACK, 8, offsets.signal_stack);
	emit_alu(code, BPF_MOV, R3, R8);
	read_to(code, BPF_FUNC_probe_read_kernel, SIGNAL_STACK_SIZE, 8, offsets.signal_stack_size);
	load_register(code, environment, machine->stack_pointer);
	emit_load(code, 8, R1, FP, SIGNAL_STACK);
	emit_alu(code, BPF_SUB, R0, R1);
	emit_load(code, 8, R1, FP, SIGNAL_STACK_SIZE);
	emit_branch(code, BPF_JGE, R0, R1, none);
	emit_constant(code, R8, 0);
	assembler_place(code, next);
	emit_alu_number(code, BPF_ADD, R8, SIGNAL_FRAME_ALIGNMENT);
	emit_branch_number(code, BPF_JGT, R8, MAX_SIGNAL_FRAME, none);
	below_top(code);
	read_to(code, BPF_FUNC_probe_read_user, SAVED_STACK_T, sizeof(stack_t),
		(int32_t)machine->signal_frame.stack_offset);
	emit_load(code, 8, R0, FP, SAVED_STACK_T + (int)offsetof(stack_t, ss_sp));
	emit_load(code, 8, R1, FP, SIGNAL_STACK);
	emit_alu(code, BPF_XOR, R0, R1);
	emit_load(code, 8, R2, FP, SAVED_STACK_T + (int)offsetof(stack_t, ss_size));
	emit_load(code, 8, R1, FP, SIGNAL_STACK_SIZE);
	emit_alu(code, BPF_XOR, R2, R1);
	emit_alu(code, BPF_OR, R0, R2);
	emit_branch_number(code, BPF_JNE, R0, 0, next);
	below_top(code);
	emit_alu(code, BPF_MOV, R8, R3);
	read_to(code, BPF_FUNC_probe_read_user, LINK, 8,
		place_in_signal_frame(machine, machine->frame_pointer));
	emit_alu(code, BPF_MOV, R3, R8);
	read_to(code, BPF_FUNC_probe_read_user, FIRST, 8,
		place_in_signal_frame(machine, machine->stack_pointer));
	emit_load(code, 8, R0, FP, FIRST);
	emit_jump(code, found);
	assembler_place(code, none);
}

static void copy_other_stack(struct assembler *code, const struct environment *environment)
{
	label found = assembler_label(code), none = assembler_label(code);

	find_interrupted(code, environment, found);
	emit_load(code, 8, R0, R9, GO_MARK(GO_MARK_OTHER_STACK));
	emit_branch_number(code, BPF_JEQ, R0, 0, none);
	assembler_place(code, found);
	copy_window(code, WINDOW_OTHER_STACK);
	assembler_place(code, none);
}

/* Follows the frame pointers out of the last window, and copies one where they then lead. */
static void copy_far_frames(struct assembler *code, unsigned index, label none)
{
	label next = assembler_label(code), outside = assembler_label(code);

	emit_constant(code, R8, 0);
	assembler_place(code, next);
	emit_load(code, 8, R3, FP, LINK);
	emit_load(code, 8, R0, FP, FIRST);
	emit_alu(code, BPF_MOV, R2, R3);
	emit_alu(code, BPF_SUB, R2, R0);
	emit_branch_number(code, BPF_JGT, R2, MAX_FRAME, none);
	emit_alu_number(code, BPF_ADD, R2, 2 * sizeof(uint64_t));
	emit_load(code, 8, R0, FP, LENGTH);
	emit_branch(code, BPF_JGT, R2, R0, outside);
	read_to(code, BPF_FUNC_probe_read_user, LINK, 8, 0);
	emit_alu_number(code, BPF_ADD, R8, 1);
	emit_branch_number(code, BPF_JLT, R8, MAX_LINKS, next);
	emit_jump(code, none);
	assembler_place(code, outside);
	emit_address(code, R0, R3, -SAVED_BELOW_LINK);
	copy_window(code, index);
}

/* The C library has a thread's own record just above its stack, and beyond that is another's. */
static void measure_room(struct assembler *code, const struct environment *environment)
{
	int thread_pointer = environment->task_offsets(environment->kernel).thread_pointer;

	emit_store_number(code, 8, FP, ROOM, -1);
	if (thread_pointer < 0 || environment->kernel->tls.is_saved_late)
		return;
	emit_call(code, BPF_FUNC_get_current_task);
	emit_alu(code, BPF_MOV, R3, R0);
	read_to(code, BPF_FUNC_probe_read_kernel, ROOM, 8, thread_pointer);
	load_register(code, environment, environment->kernel->stack_pointer);
	emit_load(code, 8, R1, FP, ROOM);
	emit_alu(code, BPF_SUB, R1, R0);
	emit_store(code, 8, FP, ROOM, R1);
}

static void copy_windows(struct assembler *code, const struct environment *environment)
{
	label done = assembler_label(code);

	measure_room(code, environment);
	load_register(code, environment, environment->kernel->frame_pointer);
	emit_store(code, 8, FP, LINK, R0);
	load_register(code, environment, environment->kernel->stack_pointer);
	copy_window(code, WINDOW_TOP);
	copy_other_stack(code, environment);
	for (unsigned index = WINDOW_FAR; index < STACK_WINDOWS; index++)
		copy_far_frames(code, index, done);
	assembler_place(code, done);
}

/* Goes to `copied` if the walk was whole, so that its steps are all that it takes. */
static void copy_steps(struct assembler *code, label copied)
{
	label unwalked = assembler_label(code);

	emit_load(code, 4, R0, RECORD, RECORD_BEFORE(walk.is_whole));
	emit_branch_number(code, BPF_JEQ, R0, 0, unwalked);
	emit_load(code, 4, R2, RECORD, RECORD_BEFORE(walk.count));
	emit_branch_number(code, BPF_JGT, R2, RECORD_WALKED_FRAMES, unwalked);
	emit_alu_number(code, BPF_MUL, R2, sizeof(struct stack_step));
	emit_store(code, 8, FP, COPIED, R2);
	emit_address(code, R1, R9, STACK(pages));
	emit_address(code, R3, RECORD, RECORD_BEFORE(steps));
	emit_call(code, BPF_FUNC_probe_read_kernel);
	emit_jump(code, copied);
	assembler_place(code, unwalked);
}

void stack_copy_emit(struct assembler *code, const struct environment *environment, bool is_user,
		     bool has_kernel_frames)
{
	label copied = assembler_label(code), done = assembler_label(code);

	emit_alu_number(code, BPF_ADD, R8, 7);
	emit_alu_number(code, BPF_AND, R8, ~7);
	emit_store(code, 4, RECORD, HEADER(size), R8);
	emit_alu(code, BPF_MOV, R9, RECORD);
	emit_alu(code, BPF_ADD, R9, R8);
	emit_constant(code, R0, 0);
	emit_store(code, 8, FP, COPIED, R0);
	if (has_kernel_frames) {
		emit_alu(code, BPF_MOV, R1, CONTEXT);
		emit_address(code, R2, R9, STACK(kernel));
		emit_constant(code, R3, G_SIZEOF_MEMBER(struct record_stack, kernel));
		emit_constant(code, R4, 0);
		emit_call(code, BPF_FUNC_get_stack);
	}
	emit_store(code, 4, RECORD, HEADER(kernel_size), R0);
	for (unsigned index = 0; index < STACK_WINDOWS; index++)
		emit_store_number(code, 8, R9, WINDOW(index, size), 0);
	for (int mark = 0; mark < GO_MARK_COUNT; mark++) {
		emit_load(code, 8, R0, RECORD, RECORD_BEFORE(go_marks) + 8 * mark);
		emit_store(code, 8, R9, GO_MARK(mark), R0);
	}
	record_copy_words(code, R9, STACK(walk), RECORD, RECORD_BEFORE(walk),
			  sizeof(struct record_walk));
	if (is_user || environment->has_task_registers) {
		copy_registers(code, environment, is_user);
		copy_steps(code, copied);
		copy_windows(code, environment);
	}
	assembler_place(code, copied);
	emit_load(code, 4, R0, RECORD, HEADER(size));
	emit_load(code, 8, R8, FP, COPIED);
	emit_alu(code, BPF_ADD, R8, R0);
	emit_branch_number(code, BPF_JLE, R8,
			   (int32_t)environment->capacity + 8 + RECORD_STACK_PAGES * RECORD_PAGE,
			   done);
	emit_constant(code, R8, 0);
	assembler_place(code, done);
	emit_alu_number(code, BPF_ADD, R8, sizeof(struct record_stack));
}
