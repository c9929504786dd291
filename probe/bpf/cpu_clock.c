#include "probe/bpf/cpu_clock.h"

#include "probe/bpf/loader.h"

#define MAX_THREADS 65536
#define CLOCK(field) ((int)offsetof(struct clock, field))
/* The arguments of sched_switch. */
#define PREVIOUS_TASK 8
#define NEXT_TASK 16
#define WORD (-8)

struct clock {
	uint64_t off_cpu, left_at;
};

int cpu_clock_new_map(GError **error)
{
	return loader_hash(BPF_MAP_TYPE_HASH, sizeof(uint32_t), sizeof(struct clock), MAX_THREADS,
			   error);
}

bool cpu_clock_emit_read(struct assembler *code, const struct environment *environment, int room,
			 int key, GError **error)
{
	label found = assembler_label(code), failed = assembler_label(code);
	label done = assembler_label(code);

	if (!environment->task_offsets || environment->task_offsets(environment->kernel).pid < 0)
		return fail(error,
			    "takes the kernel's BTF, which says where a task has its number");
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_store(code, 4, FP, key, R0);
	record_call_map(code, BPF_FUNC_map_lookup_elem, environment->cpu_clocks, FP, key);
	emit_branch_number(code, BPF_JNE, R0, 0, found);
	/* The idle tasks share one number. */
	emit_load(code, 4, R0, FP, key);
	emit_branch_number(code, BPF_JEQ, R0, 0, failed);
	emit_store_number(code, 8, FP, room + CLOCK(off_cpu), 0);
	emit_store_number(code, 8, FP, room + CLOCK(left_at), 0);
	emit_address(code, R3, FP, room);
	emit_constant(code, R4, BPF_NOEXIST);
	record_call_map(code, BPF_FUNC_map_update_elem, environment->cpu_clocks, FP, key);
	record_call_map(code, BPF_FUNC_map_lookup_elem, environment->cpu_clocks, FP, key);
	emit_branch_number(code, BPF_JEQ, R0, 0, failed);
	assembler_place(code, found);
	emit_store(code, 8, FP, room, R0);
	/* The thread may be switched out between reading the sum and the time. */
	for (int tries = 0; tries < 2; tries++) {
		emit_load(code, 8, R0, FP, room);
		emit_load(code, 8, R0, R0, CLOCK(off_cpu));
		emit_store(code, 8, FP, room + 8, R0);
		emit_call(code, BPF_FUNC_ktime_get_ns);
		emit_load(code, 8, R1, FP, room);
		emit_load(code, 8, R1, R1, CLOCK(off_cpu));
		emit_alu(code, BPF_SUB, R0, R1);
		emit_load(code, 8, R2, FP, room + 8);
		emit_branch(code, BPF_JEQ, R1, R2, done);
	}
	assembler_place(code, failed);
	emit_alu_number(code, BPF_OR, FAULT, 1);
	assembler_place(code, done);
	return true;
}

/* To WORD. */
static void read_member(struct assembler *code, int task, int offset)
{
	emit_load(code, 8, R3, CONTEXT, task);
	emit_alu_number(code, BPF_ADD, R3, offset);
	emit_address(code, R1, FP, WORD);
	emit_constant(code, R2, sizeof(uint32_t));
	emit_call(code, BPF_FUNC_probe_read_kernel);
}

/* Into R7, with the time in R0. */
static void find_clock(struct assembler *code, const struct environment *environment, label none)
{
	record_call_map(code, BPF_FUNC_map_lookup_elem, environment->cpu_clocks, FP, WORD);
	emit_branch_number(code, BPF_JEQ, R0, 0, none);
	emit_alu(code, BPF_MOV, R7, R0);
	emit_call(code, BPF_FUNC_ktime_get_ns);
}

static void emit_switch(struct assembler *code, const struct environment *environment)
{
	struct task_offsets offsets = environment->task_offsets(environment->kernel);
	label next = assembler_label(code), done = assembler_label(code);

	emit_alu(code, BPF_MOV, CONTEXT, R1);
	read_member(code, PREVIOUS_TASK, offsets.pid);
	find_clock(code, environment, next);
	emit_store(code, 8, R7, CLOCK(left_at), R0);
	read_member(code, PREVIOUS_TASK, offsets.exit_state);
	emit_load(code, 4, R0, FP, WORD);
	emit_branch_number(code, BPF_JEQ, R0, 0, next);
	read_member(code, PREVIOUS_TASK, offsets.pid);
	record_call_map(code, BPF_FUNC_map_delete_elem, environment->cpu_clocks, FP, WORD);
	assembler_place(code, next);
	read_member(code, NEXT_TASK, offsets.pid);
	find_clock(code, environment, done);
	emit_load(code, 8, R1, R7, CLOCK(left_at));
	emit_branch_number(code, BPF_JEQ, R1, 0, done);
	emit_alu(code, BPF_SUB, R0, R1);
	emit_atomic(code, BPF_ADD, R7, CLOCK(off_cpu), R0);
	assembler_place(code, done);
	emit_return(code, 0);
	assembler_finish(code);
}

int cpu_clock_start(const struct environment *environment, GError **error)
{
	g_auto(assembler) code = assembler_new();

	emit_switch(&code, environment);
	return loader_attach_raw(&code, "sched_switch", error);
}
