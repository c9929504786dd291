#include "dwarf/code/exits.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/unwind.h"

/* Without DWARF, each block of -fbasic-block-sections is a function. */
#define MAX_FUNCTIONS_FOLLOWED 128

/*
 * A retpoline jumps by a `ret` that is no return:
 *     call 1f; 2: pause; jmp 2b; 1: mov %rax,(%rsp); ret
 * A call of the very next instruction is only how i386 learns its address.
 */
static bool calls_its_middle(const struct function *function, const struct insn *insn)
{
	return insn->flow == FLOW_CALL && insn->target != function->entry &&
	       insn->target != insn->address + insn->size && function_holds(function, insn->target);
}

/* Such code is the target of some jump whose targets are not known. */
static bool has_unreached_code(const struct function *function, const struct cfg *code)
{
	for (guint i = 0; i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (!insn->is_padding && insn->flow != FLOW_STOP &&
		    insn->address != function->entry && !cfg_predecessors(code, i).count)
			return true;
	}
	return false;
}

static bool is_tail_call(struct function *function, const struct cfg *code, const struct insn *jump)
{
	struct binary *binary = function->binary;

	if (jump->flow != FLOW_JUMP ||
	    (binary->machine->has_cfi_in_epilogues &&
	     unwind_stack_at(binary, jump->address) == STACK_NOT_AS_CALLED))
		return false;
	return linkage_target(binary, jump) || linkage_callee(binary, jump) ||
	       !has_unreached_code(function, code);
}

/* A stub leads to whichever definition the dynamic linker picks. */
static uint64_t target_in_binary(struct binary *binary, const struct insn *jump)
{
	uint64_t target = linkage_target(binary, jump);

	return target && !linkage_is_stub(binary, target) ? target : 0;
}

/* glibc's __memcpy_chk is `cmp %rdx,%rcx; jb __chk_fail`, and then padding up to memcpy. */
static void add_running_on(struct function *function, const struct cfg *code, GArray *exits)
{
	guint count = cfg_count(code);
	struct insn next;

	while (count && cfg_insn(code, count - 1)->is_padding)
		count--;

	const struct insn *last = count ? cfg_insn(code, count - 1) : NULL;

	if (!last || (last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH) ||
	    (function->root && !function_is_assembly(function)))
		return;

	uint64_t target = last->address + last->size;

	while (decode_one(function->binary, target, &next) && next.is_padding)
		target += next.size;
	g_array_append_vals(exits, &(struct exit){ EXIT_OTHER, function, last, target }, 1);
}

GArray *exits_of(struct function *function)
{
	struct binary *binary = function->binary;
	struct cfg *code = binary->machine->finds_all_returns ? function_cfg(function) : NULL;

	if (!code)
		return NULL;

	g_autoptr(GArray) exits = g_array_new(false, false, sizeof(struct exit));

	for (guint i = 0; i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);
		struct exit exit = { EXIT_RETURN, function, insn, 0 };

		if (calls_its_middle(function, insn))
			return NULL;
		if (cfg_leaves(code, i)) {
			exit.target = target_in_binary(binary, insn);
			exit.kind =
				is_tail_call(function, code, insn) ? EXIT_TAIL_CALL : EXIT_OTHER;
		} else if (insn->flow != FLOW_RETURN) {
			continue;
		}
		/* glibc's atomics jump over a `lock` prefix, into the middle of an instruction. */
		if (!exit.target || !function_holds(function, exit.target))
			g_array_append_val(exits, exit);
	}
	add_running_on(function, code, exits);
	return g_steal_pointer(&exits);
}

static bool ends_the_program(const struct exit *exit)
{
	const char *import =
		exit->target ? NULL : linkage_callee(exit->function->binary, exit->insn);

	return import && insn_is_listed(import, "abort exit _exit __chk_fail __stack_chk_fail");
}

static void follow(const struct function *origin, const struct exit *exit,
		   struct continuation *continuation)
{
	if (continuation->lost_at.insn || ends_the_program(exit))
		return;
	if (function_holds(origin, exit->target)) {
		continuation->reenters |= exit->target == origin->entry;
		continuation->rejoins |= exit->target != origin->entry;
		return;
	}

	struct function *next = exit->target ? function_at(origin->binary, exit->target) : NULL;

	if (next && g_ptr_array_find(continuation->functions, next, NULL))
		return;

	g_autoptr(GArray) exits = next && continuation->functions->len < MAX_FUNCTIONS_FOLLOWED
					  ? exits_of(next)
					  : NULL;

	if (!exits) {
		continuation->lost_at = *exit;
		return;
	}
	g_ptr_array_add(continuation->functions, next);
	for (guint i = 0; i < exits->len; i++) {
		const struct exit *further = &g_array_index(exits, struct exit, i);

		if (further->kind == EXIT_RETURN)
			g_array_append_vals(continuation->returns, further, 1);
		else
			follow(origin, further, continuation);
	}
}

void exits_follow(const struct exit *exit, struct continuation *continuation)
{
	*continuation = (struct continuation){
		.returns = g_array_new(false, false, sizeof(struct exit)),
		.functions = g_ptr_array_new(),
	};
	follow(exit->function, exit, continuation);
}

bool exits_ends_no_call(const struct continuation *continuation)
{
	return !continuation->lost_at.insn && !continuation->returns->len &&
	       !continuation->reenters;
}

void exits_clear_continuation(struct continuation *continuation)
{
	g_clear_pointer(&continuation->returns, g_array_unref);
	g_clear_pointer(&continuation->functions, g_ptr_array_unref);
}
