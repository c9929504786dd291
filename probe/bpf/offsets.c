#include "probe/bpf/offsets.h"

#include "probe/bpf/assembler.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define START_BITS 16

/* An `id` below 1 is of a struct that was not found. */
static int member_offset(const struct btf *btf, int64_t id, const char *path)
{
	if (id < 1)
		return -1;

	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));
	size_t length = strcspn(path, ".");

	for (uint16_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_members(type)[i].name_off);
		bool is_named = strncmp(name, path, length) == 0 && !name[length];
		int inner = is_named && !path[length] ? 0
			    : is_named || !*name
				    ? member_offset(btf, btf_members(type)[i].type,
						    is_named ? path + length + 1 : path)
				    : -1;

		if (inner >= 0)
			return (int)(btf_member_bit_offset(type, i) / 8) + inner;
	}
	return -1;
}

static int struct_named(const struct btf *btf, const char *name)
{
	return btf ? btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT) : -1;
}

static bool has_xsave(void)
{
#if defined(__x86_64__)
	unsigned ignored, features = 0;

	return __get_cpuid(1, &ignored, &ignored, &features, &ignored) && features & bit_OSXSAVE;
#else
	return false;
#endif
}

static struct vector_offsets find_vectors(const struct btf *btf, int task)
{
	struct vector_offsets found = { member_offset(btf, task, "thread_info.flags"),
					member_offset(btf, task, "thread.sve_state"),
					member_offset(btf, task, "thread.fp_type"),
					member_offset(btf, task, "thread.vl"),
					member_offset(btf, task, "thread.svcr"),
					member_offset(btf, task, "thread.uw.fpsimd_state.vregs"),
					has_xsave() };
	int in_fpu = member_offset(btf, struct_named(btf, "fpu"), "fpstate");

	if (task > 0 && in_fpu >= 0) {
		found.start = member_offset(btf, struct_named(btf, "fpstate"), "regs");
		found.state = member_offset(btf, task, "thread.fpu.fpstate");
		/* From Linux 6.16 the struct fpu follows the task: see x86_task_fpu(). */
		if (found.state < 0)
			found.state = (int)btf__type_by_id(btf, task)->size + in_fpu;
	} else if (found.state < 0 || found.sve_length < 0) {
		found.start = -1;
	}
	if (found.flags < 0)
		found.start = -1;
	return found;
}

struct task_offsets offsets_in_task(const struct machine *kernel)
{
	static struct task_offsets offsets;

	if (offsets.thread_pointer)
		return offsets;

	struct btf *btf = btf__parse_raw(KERNEL_BTF);
	int task = kernel->tls.task_member ? struct_named(btf, "task_struct") : -1;

	offsets.thread_pointer = member_offset(btf, task, kernel->tls.task_member);
	/* Linux 7.3 has the second. */
	offsets.robust_list = MAX(member_offset(btf, task, "robust_list"),
				  member_offset(btf, task, "futex.robust_list"));
	offsets.signal_stack = member_offset(btf, task, "sas_ss_sp");
	offsets.signal_stack_size = member_offset(btf, task, "sas_ss_size");
	offsets.pid = member_offset(btf, task, "pid");
	offsets.exit_state = member_offset(btf, task, "exit_state");
	offsets.leader = member_offset(btf, task, "group_leader");
	offsets.start_time = member_offset(btf, task, "start_time");
	offsets.exec_count = member_offset(btf, task, "self_exec_id");
	offsets.vectors = find_vectors(btf, task);
	btf__free(btf);
	return offsets;
}

/*
 * Loads a program that returns the size and the start of the first member of `outer`, once the
 * kernel has relocated it to its own types (CO-RE). libbpf has no call that passes relocations on.
 */
static int load_relocated(struct btf *btf, uint32_t outer)
{
	g_auto(assembler) code = assembler_new();
	uint32_t access = btf__add_str(btf, "0:0");
	int prototype = btf__add_func_proto(btf, btf__add_int(btf, "int", sizeof(int), 0));
	struct bpf_func_info function = { 0,
					  btf__add_func(btf, "probe", BTF_FUNC_GLOBAL, prototype) };
	struct bpf_core_relo relocations[] = {
		{ 0, outer, access, BPF_CORE_FIELD_BYTE_SIZE },
		{ 2 * sizeof(struct bpf_insn), outer, access, BPF_CORE_FIELD_BYTE_OFFSET },
	};
	union bpf_attr request;

	if (btf__load_into_kernel(btf))
		return -1;
	emit_alu_number(&code, BPF_MOV, R0, 0);
	emit_alu_number(&code, BPF_LSH, R0, START_BITS);
	emit_alu_number(&code, BPF_OR, R0, 0);
	emit_exit(&code);
	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_SYSCALL;
	request.prog_flags = BPF_F_SLEEPABLE;
	request.license = (uintptr_t) "";
	request.insns = (uintptr_t)code.insns->data;
	request.insn_cnt = code.insns->len;
	request.prog_btf_fd = btf__fd(btf);
	request.func_info = (uintptr_t)&function;
	request.func_info_cnt = 1;
	request.func_info_rec_size = sizeof(function);
	request.core_relos = (uintptr_t)relocations;
	request.core_relo_cnt = G_N_ELEMENTS(relocations);
	request.core_relo_rec_size = sizeof(*relocations);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

bool offsets_of_struct(const char *outer, const char *member, unsigned *start, unsigned *size)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct btf *btf = btf__new_empty();
	int empty = btf__add_struct(btf, NULL, 0), holder = btf__add_struct(btf, outer, 0);

	btf__add_field(btf, member, empty, 0, 0);

	int program = load_relocated(btf, holder);
	bool has_run = program >= 0 && !bpf_prog_test_run_opts(program, &run);

	if (program >= 0)
		close(program);
	btf__free(btf);
	*start = run.retval & ((1U << START_BITS) - 1);
	*size = run.retval >> START_BITS;
	return has_run;
}
