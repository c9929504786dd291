#include "dwarf/sites/exactness_calls.h"

#include "dwarf/code/loops.h"
#include "dwarf/lookup/async.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/sites/effects.h"
#include "dwarf/sites/go_stack_check.h"

enum weight {
	WEIGHT_NONE,
	WEIGHT_STORE, /* through a pointer: in the caller, that may be a local which nothing reads
		       */
	WEIGHT_LASTING, /* a store to a global, or a call */
};

static enum weight weigh_insn(struct function *function, const struct cfg *cfg, guint position)
{
	const struct elffile *layout = binary_layout(function->binary);
	const struct insn *insn = cfg_insn(cfg, position);
	unsigned effects = effects_of_insn(cfg, position);

	if (effects & EFFECT_STORE)
		return insn->reference && elffile_section_at(layout, insn->reference) &&
				       !elffile_is_code(layout, insn->reference)
			       ? WEIGHT_LASTING
			       : WEIGHT_STORE;
	/* The kernel's calls of __fentry__ and jumps to __x86_return_thunk are not the source's. */
	if (!(effects & EFFECT_CALL) || function->binary->kind != BINARY_USER)
		return WEIGHT_NONE;
	/*
	 * A call that never returns, such as __assert_fail(), does not count: the compiler drops it
	 * wherever it can prove the condition.
	 */
	return insn->flow != FLOW_CALL || cfg_successors(cfg, position).count ? WEIGHT_LASTING
									      : WEIGHT_NONE;
}

/* The strongest reason that the compiler had for keeping the calls of `instance`. */
static enum weight weigh(struct function *function, const struct scope *instance)
{
	if (function->binary->kind != BINARY_USER && instance->has_call_site)
		return WEIGHT_LASTING;

	const struct cfg *cfg = function_cfg(function);
	enum weight weight = WEIGHT_NONE;
	struct range regrowth;

	/* An inlined copy lacks the call that grows the stack in Go. */
	go_stack_check_skip(function, &regrowth);
	for (guint r = 0; cfg && r < instance->ranges->len; r++) {
		struct range range = g_array_index(instance->ranges, struct range, r);

		for (int i = cfg_before(cfg, range.end - 1);
		     weight < WEIGHT_LASTING && i >= 0 && cfg_insn(cfg, i)->address >= range.start;
		     i--) {
			uint64_t address = cfg_insn(cfg, i)->address;
			enum weight own = address >= regrowth.start && address < regrowth.end
						  ? WEIGHT_NONE
						  : weigh_insn(function, cfg, i);

			weight = MAX(weight, own);
		}
	}
	return weight;
}

/*
 * gcc and Go describe a function by an abstract origin once they have inlined it, even if no
 * instruction of the copy is left. LLVM drops such a copy without a trace.
 */
static bool was_never_inlined(struct function *function, struct scope *instance)
{
	return !dwarf_hasattr(&instance->die, DW_AT_abstract_origin) &&
	       (die_is_from_gcc(&instance->die) || function_language(function)->has_own_compiler);
}

/*
 * A call without side effects is deleted if its result is unused or known, and two such calls
 * become one. Go's compiler does neither. An inlined copy also vanishes if its stores are dead, or
 * are merged with the caller's, though gcc's markers mostly survive that.
 */
static const char *check_deletion(struct function *function, struct scope *instance,
				  bool is_at_marker)
{
	bool is_whole = was_never_inlined(function, instance);

	if (is_whole && function_language(function)->has_own_compiler)
		return NULL;

	enum weight weight = weigh(function, instance);

	if (weight == WEIGHT_NONE)
		return "the compiler may have deleted calls of the function, as it has no effect";
	if (weight == WEIGHT_STORE && !is_whole && !is_at_marker)
		return "the function makes no call, so inlined copies of it may have left no trace";
	return NULL;
}

/* Of struct line_row: the statements of the first line after the function's opening brace. */
static GPtrArray *first_line_rows(struct function *function, bool *comes_again)
{
	const GArray *rows = function_rows(function);
	guint opening = function_first_row(function, function->start);
	GPtrArray *first = g_ptr_array_new();
	bool has_gone_on = false;

	for (guint i = 0; opening < rows->len && i < rows->len; i++) {
		const struct line_row *brace = &g_array_index(rows, struct line_row, opening);
		const struct line_row *row = &g_array_index(rows, struct line_row, i);
		unsigned line = first->len ? ((struct line_row *)first->pdata[0])->line : UINT_MAX;

		if (!row->is_statement || row->file != brace->file || row->line <= brace->line)
			continue;
		if (row->line < line) {
			g_ptr_array_set_size(first, 0);
			has_gone_on = *comes_again = false;
		}
		has_gone_on |= row->line > line;
		*comes_again |= has_gone_on && row->line == line;
		if (row->line <= line)
			g_ptr_array_add(first, (void *)row);
	}
	return first;
}

/* Without decoding: false only if no bytes of the function could be a jump to `target`. */
static bool may_jump_to(struct function *function, uint64_t target)
{
	const struct machine *machine = function->binary->machine;

	for (guint r = 0; machine->may_jump_to && r < function->ranges->len; r++) {
		struct range range = g_array_index(function->ranges, struct range, r);
		struct bytes code = binary_bytes_at(function->binary, range.start);

		code.size = MIN(code.size, range.end - range.start);
		if (machine->may_jump_to(code, range.start, target))
			return true;
	}
	return !machine->may_jump_to;
}

/*
 * gcc and LLVM turn a function's last call of itself into a jump back to its first statement, which
 * does not pass the entry. Nothing tells that from a loop that opens the function in the source.
 *     walk:   push %rbx
 *     1:      mov (%rdi),%rbx; call visit; mov %rbx,%rdi      return walk(node->next);
 *             test %rbx,%rbx; jne 1b
 */
static const char *check_recursion(struct function *function)
{
	bool comes_again = false;
	g_autoptr(GPtrArray) rows = first_line_rows(function, &comes_again);

	/*
	 * Decoding takes most of the time for a glob in the kernel. With markers, a loop would jump
	 * exactly to the first statement, which a scan of the bytes can rule out.
	 */
	if (!rows->len || function_language(function)->has_own_compiler ||
	    (function_has_markers(function) && !comes_again &&
	     !may_jump_to(function, ((struct line_row *)rows->pdata[0])->address)))
		return NULL;

	const struct cfg *cfg = function_cfg(function);

	if (!cfg)
		return "its code could not be decoded";

	g_autoptr(loops) loops = loops_new(cfg_edges(cfg), MAX(cfg_find(cfg, function->start), 0));

	for (guint i = 0; i < rows->len; i++) {
		int position = cfg_find(cfg, ((struct line_row *)rows->pdata[i])->address);

		if (position >= 0 && loops_innermost(loops, position) != NO_LOOP)
			return "it opens with a loop, which the compiler may have made from recursive calls";
	}
	return NULL;
}

static bool is_assembly(struct function *function)
{
	return g_str_has_prefix(die_producer(&function->root->die), "GNU AS");
}

static bool is_llvm_coroutine(struct scope *instance)
{
	GArray *variables =
		die_language(&instance->die)->has_coroutines ? scope_variables(instance) : NULL;

	for (guint i = 0; variables && i < variables->len; i++)
		if (g_strcmp0(die_name(&g_array_index(variables, Dwarf_Die, i)), "__promise") == 0)
			return true;
	return false;
}

const char *exactness_calls_of_entry(const struct function_instance *instance)
{
	struct function *function = instance->function;

	if (!instance->scope)
		return "without debug info, calls that the compiler has inlined cannot be seen";
	if (!function_has_all_rows(function))
		return WHY_DAMAGED_LINES;
	if (function_language(function)->moves_stacks && !function_cfg(function))
		return "its code could not be decoded, so a call that grows the stack may count twice";
	if (function_instance_is_inlined(instance) && is_llvm_coroutine(instance->scope))
		return "it is an inlined coroutine, whose calls cannot be told from its resumptions";
	if (is_assembly(function) || function_is_surely_unoptimised(function))
		return NULL;
	return check_deletion(function, instance->scope, false)
		       ?: function_instance_is_inlined(instance) ? NULL
								 : check_recursion(function);
}

const char *exactness_calls_of_line(struct function *function, struct scope *instance)
{
	if (!function_has_all_rows(function))
		return WHY_DAMAGED_LINES;
	if (function_instance_resumes(function, instance) || is_llvm_coroutine(instance) ||
	    async_is_poll(&instance->die))
		return "it is in a coroutine, which comes back to a line when it is resumed";
	if (is_assembly(function) || function_is_surely_unoptimised(function))
		return NULL;
	return check_deletion(function, instance, function_has_markers(function));
}

const char *exactness_calls_of_lookup(const GPtrArray *instances)
{
	for (guint i = 0; i < instances->len; i++) {
		const struct function_instance *instance = instances->pdata[i];

		if (instance->folded_with)
			return WHY_FOLDED;
		if (!function_instance_is_inlined(instance) &&
		    fold_may_hide_another(instance->function))
			return "mold has discarded a function of the same size, perhaps by folding it into this one";
		if (instance->is_ifunc_choice)
			return "it is an IFUNC, whose implementations may be called by other names too";
		if (instance->lacks_inlined_copies)
			return instance->lacks_inlined_copies;
	}
	return NULL;
}

const char *exactness_calls_of_binary(struct binary *binary)
{
	return binary_debuginfo_gap(binary)
		       ? "part of the debug info is missing, so inlined copies may be missed"
		       : NULL;
}
