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

static enum exit_kind kind_of_jump(struct function *function, const struct cfg *code,
				   const struct insn *jump)
{
	struct binary *binary = function->binary;

	if (binary->machine->has_cfi_in_epilogues &&
	    unwind_stack_at(binary, jump->address) == STACK_NOT_AS_CALLED)
		return EXIT_OTHER;
	if (jump->flow == FLOW_JUMP &&
	    (linkage_target(binary, jump) || linkage_callee(binary, jump) ||
	     !has_unreached_code(function, code)))
		return EXIT_TAIL_CALL;
	return EXIT_CONDITIONAL;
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

static GArray *own_exits(struct function *function)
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
			exit.kind = kind_of_jump(function, code, insn);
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

static bool jumps_into(const GArray *exits, const struct function *function)
{
	for (guint i = 0; i < exits->len; i++) {
		uint64_t target = g_array_index(exits, struct exit, i).target;

		if (target != function->entry && function_holds(function, target))
			return true;
	}
	return false;
}

/* The exits of `other`, if that runs in the frame of `function` or comes back into it. Else NULL.
 */
static GArray *exits_of_part(struct function *function, struct function *other, uint64_t target)
{
	g_autoptr(GArray) exits = other && !other->root ? own_exits(other) : NULL;

	if (!exits)
		return NULL;

	uint64_t start = other->symbol && other->role != ROLE_COLD ? other->entry : target;

	if (unwind_stack_at(other->binary, start) == STACK_NOT_AS_CALLED ||
	    jumps_into(exits, function))
		return g_steal_pointer(&exits);
	return NULL;
}

static bool is_in_any(const GPtrArray *functions, uint64_t address)
{
	for (guint i = 0; i < functions->len; i++)
		if (function_holds(functions->pdata[i], address))
			return true;
	return false;
}

GArray *exits_of(struct function *function)
{
	GArray *exits = own_exits(function);

	/* DWARF gives all the ranges of a function. */
	if (!exits || function->root)
		return exits;

	g_autoptr(GPtrArray) parts = g_ptr_array_new();

	g_ptr_array_add(parts, function);
	for (guint i = 0; i < exits->len && parts->len < MAX_FUNCTIONS_FOLLOWED; i++) {
		uint64_t target = g_array_index(exits, struct exit, i).target;
		struct function *other = target && !is_in_any(parts, target)
						 ? function_at(function->binary, target)
						 : NULL;
		g_autoptr(GArray) further = exits_of_part(function, other, target);

		if (!further)
			continue;
		g_ptr_array_add(parts, other);
		g_array_append_vals(exits, further->data, further->len);
	}
	for (guint left = exits->len; left--;) {
		uint64_t target = g_array_index(exits, struct exit, left).target;

		if (target != function->entry && is_in_any(parts, target))
			g_array_remove_index(exits, left);
	}
	return exits;
}

/* Takes over `address`. A jump to the function's own entry leaves it too, and is a new call. */
static struct value *is_outside(const struct function *function, struct value *address)
{
	g_autoptr(value) target = address;
	struct value *inside = value_constant(0);

	for (guint i = 0; i < function->ranges->len; i++) {
		struct range range = g_array_index(function->ranges, struct range, i);
		uint64_t before = range.start - (range.start != function->entry);
		struct value *is_within = value_operate(
			OP_AND, value_operate(OP_LESS, value_address(before), value_ref(target)),
			value_operate(OP_LESS, value_ref(target), value_address(range.end)));

		inside = value_operate(OP_OR, inside, is_within);
	}
	return value_operate(OP_EQUAL, inside, value_constant(0));
}

struct value *exits_condition(const struct exit *exit)
{
	struct binary *binary = exit->function->binary;
	const struct machine *machine = binary->machine;
	struct bytes code = binary_bytes_at(binary, exit->insn->address);

	if (exit->insn->flow == FLOW_BRANCH)
		return machine->branch_condition ? machine->branch_condition(code) : NULL;

	struct value *destination = machine->jump_destination(machine, code, exit->insn->address);

	/* A `switch` takes no single pointer at a fixed address, so such a jump always leaves. */
	if (destination && destination->kind == VALUE_LOAD &&
	    destination->left->kind == VALUE_ADDRESS) {
		value_unref(destination);
		return value_constant(1);
	}
	return destination ? is_outside(exit->function, destination) : NULL;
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

bool exits_never_returns(const struct exit *jump)
{
	g_auto(continuation) continuation = { 0 };

	exits_follow(jump, &continuation);
	return exits_ends_no_call(&continuation);
}

void exits_clear_continuation(struct continuation *continuation)
{
	g_clear_pointer(&continuation->returns, g_array_unref);
	g_clear_pointer(&continuation->functions, g_ptr_array_unref);
}
