#include "probe/bpf/paging.h"

#include <errno.h>

#define TO R6
#define SIZE R7
#define FROM R8
#define TRIES R9
#define PAGER (-8)
#define MAX_TRIES 4

bool paging_is_safe(const struct environment *environment)
{
	return !environment->can_sleep || environment->pager_offset() != PAGER_UNKNOWN;
}

bool paging_needs_function(const struct environment *environment)
{
	return environment->can_sleep && environment->pager_offset() >= 0;
}

static void copy(struct assembler *code, enum bpf_func_id helper)
{
	emit_alu(code, BPF_MOV, R1, TO);
	emit_alu(code, BPF_MOV, R2, SIZE);
	emit_alu(code, BPF_MOV, R3, FROM);
	emit_call(code, helper);
}

/* Leaves the result of bpf_find_vma() in R0. */
static void find_pager(struct assembler *code, bool of_last_byte, label callback)
{
	emit_store_number(code, 8, FP, PAGER, 0);
	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit_alu(code, BPF_MOV, R1, R0);
	emit_address(code, R2, FROM, of_last_byte ? -1 : 0);
	if (of_last_byte)
		emit_alu(code, BPF_ADD, R2, SIZE);
	emit_function_address(code, R3, callback);
	emit_address(code, R4, FP, PAGER);
	emit_constant(code, R5, 0);
	emit_call(code, BPF_FUNC_find_vma);
}

/*
 * bpf_find_vma() gives up while another thread changes the mappings. A page fault waits for that to
 * end, so this causes one, at an address where nothing is mapped.
 */
static void wait_for_mappings(struct assembler *code)
{
	emit_address(code, R1, FP, PAGER);
	emit_constant(code, R2, 1);
	emit_constant(code, R3, 0);
	emit_call(code, BPF_FUNC_copy_from_user);
}

void paging_emit_function(struct assembler *code, int pager_offset)
{
	label again = assembler_label(code), not_found = assembler_label(code);
	label failed = assembler_label(code), done = assembler_label(code);
	label callback = assembler_label(code);

	assembler_place(code, code->function);
	emit_branch_number(code, BPF_JEQ, R1, 0, failed);
	emit_branch_number(code, BPF_JGT, R2, sizeof(uint64_t), failed);
	emit_alu(code, BPF_MOV, TO, R1);
	emit_alu(code, BPF_MOV, SIZE, R2);
	emit_alu(code, BPF_MOV, FROM, R3);
	emit_call(code, BPF_FUNC_probe_read_user);
	emit_branch_number(code, BPF_JEQ, R0, 0, done);
	emit_constant(code, TRIES, MAX_TRIES);
	assembler_place(code, again);
	for (int end = 0; end < 2; end++) {
		find_pager(code, end, callback);
		emit_branch_number(code, BPF_JNE, R0, 0, not_found);
		emit_load(code, 8, R0, FP, PAGER);
		emit_branch_number(code, BPF_JNE, R0, 0, failed);
	}
	copy(code, BPF_FUNC_copy_from_user);
	assembler_place(code, done);
	emit_exit(code);

	assembler_place(code, not_found);
	emit_branch_number(code, BPF_JNE, R0, -EBUSY, failed);
	wait_for_mappings(code);
	emit_alu_number(code, BPF_SUB, TRIES, 1);
	emit_branch_number(code, BPF_JNE, TRIES, 0, again);
	assembler_place(code, failed);
	emit_return(code, -EFAULT);

	/* It is given the task, the mapping, and where to put the mapping's userfaultfd. */
	assembler_place(code, callback);
	emit_alu(code, BPF_MOV, R1, R3);
	emit_address(code, R3, R2, pager_offset);
	emit_constant(code, R2, sizeof(uint64_t));
	emit_call(code, BPF_FUNC_probe_read_kernel);
	emit_return(code, 0);
}
