#include "probe/resolve/callees.h"

#include "dwarf/binary/linkage.h"
#include "probe/resolve/target_kernel.h"
#include "tracefs/kallsyms.h"
#include "tracefs/kcore.h"

#define MAX_LIVE_BYTES (1U << 20)
/* What compilers and the kernel's hardening put into every function. The source calls none. */
#define PLUMBING                                                                                   \
	"__fentry__ mcount _mcount __stack_chk_fail* __x86_return_thunk __x86_indirect_* "         \
	"__x86.get_pc_thunk.* __SCT__* srso_* retbleed_* its_return_thunk runtime.morestack* "     \
	"runtime.gcWriteBarrier* gcWriteBarrier runtime.duff*"

struct callees {
	struct targets *targets;
	struct kcore *core; /* once it is needed */
};

struct callees *callees_new(struct targets *targets)
{
	return g_memdup2(&(struct callees){ targets, NULL }, sizeof(struct callees));
}

void callees_free(struct callees *callees)
{
	g_clear_pointer(&callees->core, kcore_close);
	g_free(callees);
}

static void add(GArray *found, struct target *target, uint64_t address)
{
	struct code callee = { target, function_at(target->binary, address) };

	if (callee.function &&
	    !(target->binary->file && linkage_is_stub(target->binary, address)) &&
	    (address == callee.function->entry || address == callee.function->start ||
	     callee.function->role == ROLE_COLD) &&
	    !(callee.function->symbol && insn_is_listed(callee.function->symbol->name, PLUMBING)))
		g_array_append_val(found, callee);
}

static bool add_from_file(GArray *found, struct code caller, GError **error)
{
	const struct cfg *cfg = function_cfg(caller.function);

	for (guint i = 0; cfg && i < cfg_count(cfg); i++) {
		const struct insn *insn = cfg_insn(cfg, i);
		uint64_t address = insn->flow == FLOW_CALL || cfg_leaves(cfg, i)
					   ? linkage_likely_target(caller.target->binary, insn)
					   : 0;

		if (address)
			add(found, caller.target, address);
	}
	return cfg || fail(error, "it has instructions that cannot be decoded");
}

static void add_live(struct callees *callees, GArray *found, uint64_t address)
{
	const struct kallsym *live = kallsyms_at(address);
	struct target *target = live && live->address == address
					? target_kernel_open(callees->targets, live->module, NULL)
					: NULL;
	unsigned count = 0;
	const struct symbol *linked =
		target && target->binary->file
			? symtab_named(binary_symtab(target->binary), live->name, &count)
			: NULL;

	if (target && (!target->binary->file || count == 1))
		add(found, target, linked ? linked->address : address);
}

/* A bare kernel has no file, and a module's calls are filled in only when it is loaded. */
static bool add_from_kernel(struct callees *callees, GArray *found, struct code caller,
			    GError **error)
{
	const struct function *function = caller.function;
	const struct range *range = &g_array_index(function->ranges, struct range, 0);
	unsigned count = 1;
	uint64_t start = range->start, size = MIN(range->end - range->start, MAX_LIVE_BYTES);

	if (caller.target->binary->file) {
		const struct kallsym *live = function->symbol
						     ? kallsyms_find(caller.target->record.module,
								     function->symbol->name, &count)
						     : NULL;

		if (!live || count != 1)
			return fail(error, "the kernel has no symbol of its own for it");
		start = live->address;
		size = MIN(function->symbol->size, MAX_LIVE_BYTES);
	}

	g_autofree uint8_t *bytes = g_malloc(size);

	callees->core = callees->core ?: kcore_open(error);
	if (!callees->core || !kcore_read(callees->core, start, bytes, size, error))
		return false;

	g_autoptr(GArray) insns = decode_bytes(function->binary->machine,
					       (struct bytes){ bytes, size }, start, error);

	for (guint i = 0; insns && i < insns->len; i++) {
		const struct insn *insn = insn_at(insns, i);

		if (insn->target && (insn->flow == FLOW_CALL || insn->target - start >= size))
			add_live(callees, found, insn->target);
	}
	return insns;
}

GArray *callees_of(struct callees *callees, struct code caller, GError **error)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct code));
	const struct binary *binary = caller.target->binary;

	return (binary->file && binary->kind != BINARY_MODULE
			? add_from_file(found, caller, error)
			: add_from_kernel(callees, found, caller, error))
		       ? g_steal_pointer(&found)
		       : NULL;
}
