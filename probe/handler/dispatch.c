#include "probe/handler/dispatch.h"

#include "dwarf/base/bisect.h"

struct branch {
	uint64_t key;
	label site;
};

static void search(struct assembler *code, const struct branch *branches, size_t count,
		   label unknown)
{
	label upper = assembler_label(code);

	if (count == 1) {
		emit_branch_number(code, BPF_JEQ, R0, (int32_t)branches->key, branches->site);
		emit_jump(code, unknown);
		return;
	}
	emit_branch_number(code, BPF_JGE, R0, (int32_t)branches[count / 2].key, upper);
	search(code, branches, count / 2, unknown);
	assembler_place(code, upper);
	search(code, branches + count / 2, count - count / 2, unknown);
}

label *dispatch_emit(struct assembler *code, const struct environment *environment,
		     const GArray *sites, bool is_user, label unknown)
{
	const struct machine *kernel = environment->kernel;
	g_autoptr(GArray) branches = g_array_new(false, false, sizeof(struct branch));
	label *starts = g_new(label, sites->len);

	for (guint i = 0; i < sites->len; i++) {
		const struct program_site *site = &g_array_index(sites, struct program_site, i);

		starts[i] = assembler_label(code);
		for (unsigned k = 0; k < site->key_count; k++)
			g_array_append_vals(branches,
					    &((struct branch){ site->keys[k], starts[i] }), 1);
	}
	if (sites->len == 1)
		return starts;
	/* At a return the program counter is the caller's. */
	if (g_array_index(sites, struct program_site, 0).reader->where.is_return) {
		emit_alu(code, BPF_MOV, R1, CONTEXT);
		emit_call(code, BPF_FUNC_get_func_ip);
	} else {
		emit_load(code, 8, R0, CONTEXT,
			  record_register(environment, kernel->kernel_registers.program_counter));
		emit_alu_number(code, BPF_SUB, R0, is_user ? 0 : (int32_t)kernel->kprobe_pc_excess);
	}
	emit_alu_number(code, BPF_AND, R0, PROGRAM_KEY_MASK);
	g_array_sort(branches, bisect_compare);
	search(code, (const void *)branches->data, branches->len, unknown);
	return starts;
}
