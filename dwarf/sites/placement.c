#include "dwarf/sites/placement.h"

#include "dwarf/binary/kernel_patched.h"
#include "dwarf/binary/textrel.h"
#include "dwarf/code/atomic.h"

#include <inttypes.h>

#define MAX_STEPS 64

/*
 * Linux 6.18 to 7.2 turn a uprobe on a five-byte nop into a call (arch_uprobe_optimize()). That
 * pushes onto the 128 bytes below the stack pointer, where a leaf function keeps its locals:
 *     mov %rdi,-8(%rsp); nopl 0(%rax,%rax); mov -8(%rsp),%rax
 * In any function it can also crash a forked child. 7.3 fixes both (554ba38456da, d9a48e77f6fe).
 * Definitions travel between machines, so a site moves off such a nop whichever kernel runs here.
 * One that cannot move stays, with `is_on_wide_nop` for the caller to judge.
 */
static bool may_push(struct binary *binary, uint64_t address)
{
	return binary->kind == BINARY_USER && binary->machine->uprobe_may_push &&
	       binary->machine->uprobe_may_push(binary_bytes_at(binary, address));
}

static const char *firm_obstacle(struct binary *binary, const struct insn *insn)
{
	const struct machine *machine = binary->machine;
	bool is_user = binary->kind == BINARY_USER;
	const char *(*by_encoding)(const struct machine *, struct bytes) =
		is_user ? machine->uprobe_obstacle : machine->kprobe_obstacle;
	struct bytes code = binary_bytes_at(binary, insn->address);

	if (atomic_holds(binary, insn))
		return "is part of an atomic sequence, which would never complete under a probe";
	/*
	 * A probed instruction is run from a copy, in a page that the kernel adds to the process. A
	 * child of clone(), or a restarted system call, would resume in that page.
	 */
	if (is_user && insn->is_system_call)
		return "is a system call, which can kill or hang the program under a probe";
	/*
	 * The kernel makes a probed call itself, and pushes nothing onto the shadow stack. The
	 * callee's `ret` then faults, before "x86/uprobes: Keep shadow stack in sync for emulated
	 * CALLs".
	 */
	if (binary->may_have_shadow_stack && insn->flow == FLOW_CALL)
		return "is a call, where a probe kills a process that has a shadow stack";
	if (is_user && textrel_patches(binary, insn->address, insn->size))
		return "is patched by the dynamic linker, and a probe would run it as it is in the file";
	if (!is_user && machine->has_relative_patch_tables &&
	    (insn->flow == FLOW_STOP || kernel_patched_holds(binary, insn->address)))
		return "is one that the kernel patches or expects to fault, so it allows no probe there";
	return by_encoding && (is_user || code.size) ? by_encoding(machine, code) : NULL;
}

const char *placement_obstacle(struct binary *binary, const struct insn *insn)
{
	const char *obstacle = firm_obstacle(binary, insn);

	return !obstacle && may_push(binary, insn->address) ? PLACEMENT_WIDE_NOP : obstacle;
}

static void pass_over(struct site *site, const struct insn *insn)
{
	site->changed_registers |= insn->written;
	site->changed_vectors |= insn->vectors_written;
	site->changed_memory |= insn->writes_memory;
}

void placement_step_back(struct site *site, const struct insn *previous)
{
	site->address = previous->address;
	pass_over(site, previous);
}

/* Whether control goes from the instruction before `position` to it, and neither any other way. */
static bool is_straight(const struct site *site, const struct cfg *code, guint position)
{
	return position && position < cfg_count(code) && cfg_only_falls_into(code, position) &&
	       cfg_insn(code, position)->address != site->function->entry &&
	       (cfg_insn(code, position - 1)->flow == FLOW_NEXT ||
		(cfg_insn(code, position - 1)->flow == FLOW_JUMP &&
		 cfg_insn(code, position - 1)->target));
}

/* The instruction next to an atomic loop, if it runs exactly when the loop does. Else -1. */
static int beside_loop(const struct site *site, const struct cfg *code, struct atomic_loop loop,
		       enum direction direction)
{
	guint joint = direction == FORWARD ? loop.last + 1 : loop.first;

	if (!joint || joint == cfg_count(code) ||
	    cfg_insn(code, joint)->address == site->function->entry)
		return -1;

	struct edges before = cfg_predecessors(code, joint);

	for (guint i = 0; i < before.count; i++)
		if (before.to[i] > loop.last || before.to[i] + (direction == BACKWARD) < loop.first)
			return -1;
	if (direction == FORWARD)
		return (int)joint;
	return cfg_insn(code, joint - 1)->flow == FLOW_NEXT ? (int)joint - 1 : -1;
}

/* The nearest instruction that way which runs exactly when the one at `position` does. Or -1. */
static int neighbour(const struct site *site, const struct cfg *code, guint position,
		     enum direction direction)
{
	struct atomic_loop loop;

	if (atomic_holds(site->binary, cfg_insn(code, position)))
		return atomic_find_loop(code, position, &loop)
			       ? beside_loop(site, code, loop, direction)
			       : -1;
	/* A system call may take long, or come back twice or never. */
	if (direction == FORWARD)
		return is_straight(site, code, position + 1) &&
				       !cfg_insn(code, position)->is_system_call
			       ? (int)position + 1
			       : -1;
	return is_straight(site, code, position) && !cfg_insn(code, position - 1)->is_system_call
		       ? (int)position - 1
		       : -1;
}

static bool move(struct site *site, struct cfg *code, guint position, enum direction direction)
{
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		int next = neighbour(site, code, position, direction);

		if (next < 0)
			return false;
		for (guint i = MIN(position, (guint)next); i < MAX(position, (guint)next); i++)
			pass_over(site, cfg_insn(code, i));
		position = next;
		site->address = cfg_insn(code, position)->address;
		if (!placement_obstacle(site->binary, cfg_insn(code, position)) &&
		    !cfg_insn(code, position)->is_repeated)
			return true;
	}
	return false;
}

static unsigned loss(const struct site *site)
{
	return __builtin_popcount(site->changed_registers) + (site->changed_memory ? 8 : 0);
}

/* The sites of returns and tail calls know their call by these registers. */
static bool keeps_call(const struct site *site)
{
	const struct machine *machine = site->binary->machine;
	uint32_t needed = 1U << machine->stack_pointer;

	if (site_role_is_of_tail_call(site->role))
		needed |= machine->preserved_registers |
			  (machine->link_register ? 1U << machine->link_register : 0);
	else if (site->role != SITE_RETURN)
		return true;
	return !(site->changed_registers & needed);
}

static bool move_either_way(struct site *site, struct cfg *code, guint position)
{
	struct site after = *site, before = *site;
	bool can_go_on = move(&after, code, position, FORWARD);
	bool can_go_back = move(&before, code, position, BACKWARD);

	if (!can_go_on && !can_go_back)
		return false;
	*site = can_go_on && (!can_go_back || loss(&after) <= loss(&before)) ? after : before;
	return keeps_call(site);
}

static char *label_at(const struct site *site, uint64_t address)
{
	struct site other = *site;

	other.address = address;
	return site_label(&other);
}

static bool refuse_middle(const struct site *site, struct cfg *code, GError **error)
{
	int before = cfg_before(code, site->address);
	g_autofree char *label = site_label(site);

	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "%s is in the middle of an instruction, where a probe would corrupt the code",
		    label);
	if (before < 0)
		return false;

	g_autofree char *below = label_at(site, cfg_insn(code, before)->address);
	g_autofree char *above = before + 1 < (int)cfg_count(code)
					 ? label_at(site, cfg_insn(code, before + 1)->address)
					 : NULL;

	failure_hint(error, "the nearest instruction boundaries: %s%s%s", below,
		     above ? " and " : "", above ?: "");
	return false;
}

static bool refuse_obstacle(const struct site *site, const char *obstacle, struct cfg *code,
			    GError **error)
{
	g_autofree char *label = site_label(site);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "the instruction at %s %s", label, obstacle);
	for (guint i = code ? cfg_find(code, site->address) : 0; code && i < cfg_count(code); i++) {
		if (placement_obstacle(site->binary, cfg_insn(code, i)))
			continue;

		g_autofree char *next = label_at(site, cfg_insn(code, i)->address);

		failure_hint(error, "the next that can take a probe is %s; --disasm shows them all",
			     next);
		break;
	}
	return false;
}

/* Without a disassembler, only symbols, the line table and notes say where instructions start. */
static bool is_vouched_for(const struct site *site)
{
	unsigned insn_size = site->binary->machine->insn_size;

	if (site->role == SITE_MARKER || !site->function)
		return site->role == SITE_MARKER;
	if (site->address == site->function->entry || (insn_size && site->address % insn_size == 0))
		return true;

	const struct line_row *row = function_row_at(site->function, site->address);

	return (row && row->address == site->address) || site->role == SITE_INLINED;
}

bool placement_check_bytes(struct site *site, GError **error)
{
	struct insn insn = { .address = site->address, .size = 1 };

	decode_one(site->binary, site->address, &insn);

	const char *obstacle = firm_obstacle(site->binary, &insn);

	site->is_on_wide_nop = may_push(site->binary, site->address);
	return !obstacle || refuse_obstacle(site, obstacle, NULL, error);
}

static bool settle_blindly(struct site *site, GError **error)
{
	/* The kernel checks the boundary for its own probes. */
	if (site->binary->kind == BINARY_USER && !is_vouched_for(site)) {
		g_autofree char *label = site_label(site);

		return fail(error,
			    "cannot tell whether an instruction starts at %s: neither capstone "
			    "nor objdump can decode the function\n"
			    "install binutils, or probe the function's entry or a line",
			    label);
	}
	return placement_check_bytes(site, error);
}

bool placement_settle(struct site *site, GError **error)
{
	if (site->binary->kind == BINARY_USER && !binary_bytes_at(site->binary, site->address).size)
		return fail(error,
			    "%s does not hold the code at 0x%" PRIx64
			    "\nif it is a separate debug file, name the program itself",
			    site->binary->path, site->address);
	/* The kernel's own entries are always good, and not decoding them saves time. */
	if (site->binary->kind != BINARY_USER && site->function &&
	    site->address == site->function->entry &&
	    !kernel_patched_holds(site->binary, site->address))
		return true;

	struct cfg *code = site->function ? function_cfg(site->function) : NULL;

	if (!code)
		return settle_blindly(site, error);

	int position = cfg_find(code, site->address);

	if (position < 0)
		return refuse_middle(site, code, error);

	const char *obstacle = firm_obstacle(site->binary, cfg_insn(code, position));
	struct site moved = *site;
	/* A uprobe steps over one turn of `rep stos`, and then traps again on the same instruction.
	 */
	bool repeats = cfg_insn(code, position)->is_repeated && site->role != SITE_OFFSET &&
		       site->binary->kind == BINARY_USER;

	if (!obstacle && !repeats && !may_push(site->binary, site->address))
		return true;
	/* An offset means that very instruction, unless it is a nop and the next will do as well.
	 */
	if (site->role != SITE_OFFSET ? move_either_way(&moved, code, position)
				      : !obstacle && move(&moved, code, position, FORWARD) &&
						loss(&moved) == loss(site)) {
		*site = moved;
		return true;
	}
	if (repeats)
		site->why_approximate =
			"its site is a repeated string instruction, which fires for each element";
	site->is_on_wide_nop = !obstacle && !repeats;
	return !obstacle || refuse_obstacle(site, obstacle, code, error);
}

static bool is_changed(const struct value *node, const void *data)
{
	const struct site *site = data;

	if (node->kind == VALUE_REGISTER)
		return machine_is_among(site->binary->machine, node->number,
					site->changed_registers, site->changed_vectors);
	return node->kind == VALUE_LOAD && site->changed_memory;
}

bool placement_disturbs(const struct site *site, const struct value *value)
{
	return value_any(value, is_changed, site);
}
