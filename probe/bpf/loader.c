#include "probe/bpf/loader.h"

#include "probe/base/limits.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/bpf/offsets.h"
#include "probe/bpf/paging.h"
#include "probe/plan/regs.h"
#include "tracefs/features.h"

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
#define FUNCTION_COUNT 3

/* The type ids are those of the program, of its global function, and of that one's callback. */
static struct btf *describe_functions(struct bpf_func_info functions[FUNCTION_COUNT])
{
	struct btf *btf = btf__new_empty();
	int word = btf__add_int(btf, "word", sizeof(uint64_t), 0);
	int pointer = btf__add_ptr(btf, word);
	int plain = btf__add_func_proto(btf, word);
	int loading = btf__add_func_proto(btf, word);

	btf__add_func_param(btf, "to", pointer);
	btf__add_func_param(btf, "size", word);
	btf__add_func_param(btf, "from", word);
	functions[0].type_id = btf__add_func(btf, NAME, BTF_FUNC_GLOBAL, plain);
	functions[1].type_id = btf__add_func(btf, "load", BTF_FUNC_GLOBAL, loading);
	functions[2].type_id = btf__add_func(btf, "copy_pager", BTF_FUNC_STATIC, plain);
	return btf;
}

/* False for a program without functions. */
static bool find_functions(const GArray *insns, struct bpf_func_info functions[FUNCTION_COUNT])
{
	for (guint i = 0; i < insns->len; i++) {
		const struct bpf_insn *insn = &g_array_index(insns, struct bpf_insn, i);

		if (insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL)
			functions[1].insn_off = i + 1 + insn->imm;
		if (insn->code == (BPF_LD | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC)
			functions[2].insn_off = i + 1 + insn->imm;
	}
	return functions[1].insn_off;
}

static int load(const struct assembler *code, enum bpf_prog_type type, unsigned attach_type,
		bool may_sleep, char *log)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = may_sleep ? BPF_F_SLEEPABLE : 0,
		    .expected_attach_type = attach_type, .log_buf = log,
		    .log_size = log ? LOG_SIZE : 0, .log_level = log != NULL);
	struct bpf_func_info functions[FUNCTION_COUNT] = { 0 };
	struct btf *btf =
		find_functions(code->insns, functions) ? describe_functions(functions) : NULL;
	int result = btf ? btf__load_into_kernel(btf) : 0;

	if (btf) {
		options.prog_btf_fd = btf__fd(btf);
		options.func_info = functions;
		options.func_info_cnt = FUNCTION_COUNT;
		options.func_info_rec_size = sizeof(*functions);
	}
	if (!result)
		result = bpf_prog_load(type, NAME, LICENCE, (const void *)code->insns->data,
				       code->insns->len, &options);
	btf__free(btf);
	return result;
}

static int refuse_with(GError **error, const char *what, int result)
{
	if (result < 0)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot %s: %s%s", what,
			    g_strerror(-result),
			    result == -EMFILE ? "\nraise the limit with `ulimit -n`" : "");
	return MAX(result, -1);
}

static int load_or_explain(const struct assembler *code, enum bpf_prog_type type,
			   unsigned attach_type, bool may_sleep, GError **error)
{
	int program = load(code, type, attach_type, may_sleep, NULL);

	if (program >= 0 || program == -EMFILE || program == -ENOMEM || program == -EPERM)
		return refuse_with(error, "load a BPF program", program);

	g_autofree char *log = g_malloc0(LOG_SIZE);

	program = load(code, type, attach_type, may_sleep, log);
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

int loader_load(const struct assembler *code, enum bpf_prog_type type, bool may_sleep,
		GError **error)
{
	return load_or_explain(code, type, 0, may_sleep, error);
}

int loader_load_for_link(const struct assembler *code, bool may_sleep, GError **error)
{
	return load_or_explain(code, BPF_PROG_TYPE_KPROBE, LOADER_UPROBE_MULTI, may_sleep, error);
}

int loader_attach_raw(const struct assembler *code, const char *tracepoint, GError **error)
{
	int program = loader_load(code, BPF_PROG_TYPE_RAW_TRACEPOINT, false, error);

	if (program < 0)
		return -1;

	g_autofree char *what = g_strconcat("attach to the tracepoint ", tracepoint, NULL);
	int link = refuse_with(error, what, bpf_raw_tracepoint_open(tracepoint, program));

	close(program);
	return link;
}

static bool read_info(int program, struct bpf_prog_info *info)
{
	uint32_t size = sizeof(*info);

	*info = (struct bpf_prog_info){ 0 };
	return !bpf_obj_get_info_by_fd(program, info, &size);
}

/*
 * Returns an errno: whether a program that calls `helper` with its context alone can be loaded.
 * Its length then shows whether the kernel blinds constants, which no container can read in /proc.
 */
static int try_helper(struct environment *environment, enum bpf_func_id helper, bool may_sleep)
{
	const unsigned constants = 16;
	g_auto(assembler) code = assembler_new();
	struct bpf_prog_info info;

	emit_call(&code, helper);
	for (unsigned i = 0; i < constants; i++)
		emit_alu_number(&code, BPF_ADD, R0, 1);
	emit_return(&code, 0);

	int program = load(&code, BPF_PROG_TYPE_KPROBE, 0, may_sleep, NULL);

	if (program < 0)
		return -program;
	environment->blinds_constants =
		!read_info(program, &info) || !info.xlated_prog_len ||
		info.xlated_prog_len / sizeof(struct bpf_insn) >= code.insns->len + constants;
	close(program);
	return 0;
}

static bool loads_open_loop(void)
{
	g_auto(assembler) code = assembler_new();
	label again = assembler_label(&code), done = assembler_label(&code);

	assembler_place(&code, again);
	emit_may_goto(&code, done);
	emit_jump(&code, again);
	assembler_place(&code, done);
	emit_return(&code, 0);
	assembler_finish(&code);

	int program = load(&code, BPF_PROG_TYPE_KPROBE, 0, false, NULL);

	if (program >= 0)
		close(program);
	return program >= 0;
}

static bool has_open_loops(void)
{
	static bool is_asked, has;

	has = is_asked ? has : loads_open_loop();
	is_asked = true;
	return has;
}

/* A callback takes Linux 5.17, the kernel's BTF and its JIT compiler. */
static bool can_look_at_mappings(int offset)
{
	g_auto(assembler) code = assembler_new();

	emit_constant(&code, R1, 0);
	emit_constant(&code, R2, 0);
	emit_constant(&code, R3, 0);
	emit_call_function(&code);
	emit_return(&code, 0);
	paging_emit_function(&code, offset);
	assembler_finish(&code);

	int program = load(&code, BPF_PROG_TYPE_KPROBE, 0, true, NULL);

	if (program >= 0)
		close(program);
	return program >= 0;
}

static int pager_offset(void)
{
	static int offset;

	if (offset)
		return offset;

	unsigned start, size;
	bool is_found = offsets_of_struct("vm_area_struct", "vm_userfaultfd_ctx", &start, &size);

	/* Without CONFIG_USERFAULTFD that struct is empty. With it, it holds one pointer. */
	if (is_found && !size)
		offset = PAGER_NONE;
	else if (is_found && size == sizeof(uint64_t) && can_look_at_mappings((int)start))
		offset = (int)start;
	else
		offset = PAGER_UNKNOWN;
	return offset;
}

bool loader_inspect(struct environment *environment, GError **error)
{
	procs_pid_namespace(&environment->pid_namespace.device, &environment->pid_namespace.inode);
	environment->kernel = regs_kernel_machine();
	environment->task_offsets = offsets_in_task;
	environment->pager_offset = pager_offset;
	environment->has_open_loops = has_open_loops;
	if (!environment->kernel || !environment->kernel->kernel_registers.frame_order)
		return fail(error, "probe makes no BPF programs for this processor");
	libbpf_set_print(NULL);
	limits_raise();
	environment->can_sleep = !try_helper(environment, BPF_FUNC_get_current_task, true);

	int cause = environment->can_sleep
			    ? 0
			    : try_helper(environment, BPF_FUNC_get_current_task, false);

	if (cause)
		return fail(error,
			    cause == EPERM || cause == EACCES
				    ? "BPF is forbidden here: %s"
				    : "this kernel runs no BPF programs at probes: %s",
			    g_strerror(cause));
	if (environment->cgroup &&
	    try_helper(environment, BPF_FUNC_get_current_ancestor_cgroup_id, false))
		return fail(error, "--cgroup takes Linux 5.15");
	environment->has_task_registers =
		environment->can_sleep || !try_helper(environment, BPF_FUNC_get_func_ip, false);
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

int loader_growing_hash(unsigned key_size, size_t value_size, unsigned count, GError **error)
{
	return create(BPF_MAP_TYPE_HASH, key_size, value_size, count,
		      features_has_quirk(QUIRK_PROBES_CANNOT_ALLOCATE) ? 0 : BPF_F_NO_PREALLOC,
		      error);
}

int loader_ring(size_t size, GError **error)
{
	return create(BPF_MAP_TYPE_RINGBUF, 0, 0, size, 0, error);
}

int loader_rings(unsigned count, GError **error)
{
	int model = loader_ring(getpagesize(), error);

	if (model < 0)
		return -1;

	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = model);
	int map = refuse_with(error, "create a BPF map",
			      bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NAME, sizeof(uint32_t),
					     sizeof(uint32_t), count, &options));

	close(model);
	return map;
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

bool loader_insert(int map, const void *key, const void *value, GError **error)
{
	return !refuse_with(error, "fill a BPF map", bpf_map_update_elem(map, key, value, BPF_ANY));
}

uint64_t loader_skipped(int program)
{
	struct bpf_prog_info info;

	return read_info(program, &info) ? info.recursion_misses : 0;
}
