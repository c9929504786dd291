#include "probe/handler/membership.h"

#include "probe/bpf/compute.h"

#define MAX_CGROUP_LEVELS 32

/* Turns the pid in `pid` into a pointer to its byte in that map. */
static void find_task(struct assembler *code, int map, enum bpf_register pid, label unknown)
{
	emit_branch_number(code, BPF_JGE, pid, RECORD_MAX_PIDS, unknown);
	emit_map_value(code, R1, map, 0);
	emit_alu(code, BPF_ADD, pid, R1);
}

static void get_tgid(struct assembler *code)
{
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_alu_number(code, BPF_RSH, R0, 32);
}

void membership_emit_check(struct assembler *code, const struct environment *environment,
			   label outside)
{
	label known = assembler_label(code);

	get_tgid(code);
	find_task(code, environment->tasks, R0, outside);
	emit_load(code, 1, R0, R0, 0);
	if (environment->pid_namespace.inode) {
		emit_branch_number(code, BPF_JNE, R0, MEMBERSHIP_UNKNOWN, known);
		record_local_numbers(code, environment, FP, COMPUTE_SAVED(0));
		emit_load(code, 4, R0, FP,
			  COMPUTE_SAVED(0) + (int)offsetof(struct bpf_pidns_info, tgid));
		find_task(code, environment->local_tasks, R0, outside);
		emit_load(code, 1, R0, R0, 0);
	}
	assembler_place(code, known);
	emit_branch_number(code, BPF_JNE, R0, MEMBERSHIP_IN, outside);
}

void membership_emit_own(struct assembler *code, const struct environment *environment, label own)
{
	get_tgid(code);
	record_load_global(code, environment, R1, offsetof(struct globals, own_tgid));
	emit_branch(code, BPF_JEQ, R0, R1, own);
}

/* In a cgroup namespace the level of the one in scope is unknown. Below the task's, ids are 0. */
void membership_emit_cgroup(struct assembler *code, const struct environment *environment,
			    label outside, label unknown)
{
	label next = assembler_label(code), found = assembler_label(code);

	emit_constant(code, R8, 0);
	assembler_place(code, next);
	emit_alu(code, BPF_MOV, R1, R8);
	emit_call(code, BPF_FUNC_get_current_ancestor_cgroup_id);
	emit_constant(code, R1, environment->cgroup);
	emit_branch(code, BPF_JEQ, R0, R1, found);
	emit_branch_number(code, BPF_JEQ, R0, 0, outside);
	emit_alu_number(code, BPF_ADD, R8, 1);
	emit_branch_number(code, BPF_JLT, R8, MAX_CGROUP_LEVELS, next);
	emit_jump(code, unknown);
	assembler_place(code, found);
	emit_constant(code, R8, 0);
}

/* Every new pid is written, so none needs to be cleared when its task ends. */
void membership_emit_fork(struct assembler *code, const struct environment *environment,
			  unsigned offset)
{
	label outside = assembler_label(code), leave = assembler_label(code);

	emit_load(code, 4, R6, R1, (int)offset);
	find_task(code, environment->tasks, R6, leave);
	membership_emit_check(code, environment, outside);
	emit_store_number(code, 1, R6, 0, MEMBERSHIP_IN);
	emit_jump(code, leave);
	assembler_place(code, outside);
	record_load_global(code, environment, R0, offsetof(struct globals, of_strangers));
	emit_store(code, 1, R6, 0, R0);
	/* With 0, no other reader of the tracepoint would see this fork. */
	assembler_place(code, leave);
	emit_return(code, 1);
	assembler_finish(code);
}
