#include "probe/bpf/loader.h"

#include "probe/base/limits.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/plan/regs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAME "probe"
/* The kernel lets only programs under a licence like its own read memory. */
#define LICENCE "GPL"
#define LOG_SIZE (16U << 20)

static int load(const struct assembler *code, enum bpf_prog_type type, bool may_sleep, char *log)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = may_sleep ? BPF_F_SLEEPABLE : 0,
		    .log_buf = log, .log_size = log ? LOG_SIZE : 0, .log_level = log != NULL);

	return bpf_prog_load(type, NAME, LICENCE, (const void *)code->insns->data, code->insns->len,
			     &options);
}

static int refuse_with(GError **error, const char *what, int result)
{
	if (result < 0)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot %s: %s%s", what,
			    g_strerror(-result),
			    result == -EMFILE ? "\nraise the limit with `ulimit -n`" : "");
	return MAX(result, -1);
}

int loader_load(const struct assembler *code, enum bpf_prog_type type, bool may_sleep,
		GError **error)
{
	int program = load(code, type, may_sleep, NULL);

	if (program >= 0 || program == -EMFILE || program == -ENOMEM || program == -EPERM)
		return refuse_with(error, "load a BPF program", program);

	g_autofree char *log = g_malloc0(LOG_SIZE);

	program = load(code, type, may_sleep, log);
	if (program >= 0)
		return program;
	for (char *rest = log, *line; (line = strsep(&rest, "\n"));)
		report_verbose("verifier: %s", line);
	g_set_error(
		error, FAILURE, FAILURE_REFUSED,
		"the kernel rejected a BPF program (%s), which is a bug in probe\n-v shows the verifier's log; --engine=tracefs does without BPF",
		g_strerror(-program));
	return -1;
}

/* Returns an errno: whether a program that calls `helper` with its context alone can be loaded. */
static int try_helper(enum bpf_func_id helper, bool may_sleep)
{
	g_auto(assembler) code = assembler_new();

	emit_call(&code, helper);
	emit_return(&code, 0);

	int program = load(&code, BPF_PROG_TYPE_KPROBE, may_sleep, NULL);

	if (program >= 0)
		close(program);
	return -MIN(program, 0);
}

static int member_offset(const struct btf *btf, uint32_t id, const char *path)
{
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

static struct task_offsets task_offsets(const struct machine *kernel)
{
	static struct task_offsets offsets;

	if (offsets.thread_pointer)
		return offsets;

	struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	int task = btf && kernel->tls.task_member
			   ? btf__find_by_name_kind(btf, "task_struct", BTF_KIND_STRUCT)
			   : -1;

	offsets.thread_pointer = task > 0 ? member_offset(btf, task, kernel->tls.task_member) : -1;
	/* Linux 7.3 has the second. */
	offsets.robust_list = task > 0 ? MAX(member_offset(btf, task, "robust_list"),
					     member_offset(btf, task, "futex.robust_list"))
				       : -1;
	btf__free(btf);
	return offsets;
}

bool loader_inspect(struct environment *environment, GError **error)
{
	procs_pid_namespace(&environment->pid_namespace.device, &environment->pid_namespace.inode);
	environment->kernel = regs_kernel_machine();
	environment->task_offsets = task_offsets;
	if (!environment->kernel || !environment->kernel->kernel_registers.frame_order)
		return fail(error, "probe makes no BPF programs for this processor");
	libbpf_set_print(NULL);
	limits_raise();
	environment->can_sleep = !try_helper(BPF_FUNC_get_current_task, true);

	int cause = environment->can_sleep ? 0 : try_helper(BPF_FUNC_get_current_task, false);

	if (cause)
		return fail(error,
			    cause == EPERM || cause == EACCES
				    ? "BPF is forbidden here: %s"
				    : "this kernel runs no BPF programs at probes: %s",
			    g_strerror(cause));
	environment->has_task_registers =
		environment->can_sleep || !try_helper(BPF_FUNC_get_func_ip, false);
	return true;
}

static int create(enum bpf_map_type type, unsigned key_size, size_t value_size, size_t count,
		  uint32_t flags, GError **error)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);

	return refuse_with(error, "create a BPF map",
			   bpf_map_create(type, NAME, key_size, value_size, count, &options));
}

int loader_array(size_t value_size, unsigned count, GError **error)
{
	return create(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), value_size, count, 0, error);
}

int loader_hash(enum bpf_map_type type, unsigned key_size, size_t value_size, unsigned count,
		GError **error)
{
	return create(type, key_size, value_size, count, 0, error);
}

int loader_ring(size_t size, GError **error)
{
	return create(BPF_MAP_TYPE_RINGBUF, 0, 0, size, 0, error);
}

int loader_shared(size_t size, void **value, GError **error)
{
	int map = create(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), size, 1, BPF_F_MMAPABLE, error);
	void *mapped =
		map < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);

	if (mapped != MAP_FAILED) {
		*value = mapped;
		return map;
	}
	if (map >= 0) {
		refuse_with(error, "map a BPF array", -errno);
		close(map);
	}
	return -1;
}

uint64_t loader_skipped(int program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(program, &info, &size) ? 0 : info.recursion_misses;
}
