#include "dwarf/sites/placement.h"

#include "dwarf/sites/kernel_patched.h"

#include <inttypes.h>

#define MAX_STEPS 64

const char *placement_obstacle(struct binary *binary, const struct insn *insn)
{
	const struct machine *machine = binary->machine;
	bool is_user = binary->kind == BINARY_USER;
	const char *(*by_encoding)(const struct machine *, struct bytes) =
		is_user ? machine->uprobe_obstacle : machine->kprobe_obstacle;
	struct bytes code = binary_bytes_at(binary, insn->address);

	/* A trap clears the reservation, so the store fails and the loop around it never ends. */
	if (insn->is_exclusive)
		return "is part of an atomic sequence, which would never complete under a probe";
	/* A probed instruction runs from a page of the kernel's, where a child of clone() or a
	 * restarted call would go on. */
	if (is_user && insn->is_system_call)
		return "is a system call, which can kill or hang the program under a probe";
	if (!is_user && machine->has_relative_patch_tables &&
	    (insn->flow == FLOW_STOP || kernel_patched_holds(binary, insn->address)))
		return "is one that the kernel patches or expects to fault, so it allows no probe there";
	return by_encoding && (is_user || code.size) ? by_encoding(machine, code) : NULL;
}

static void pass_over(struct site *site, const struct insn *insn)
{
	site->changed_registers |= insn->written;
	site->changed_memory |= insn->writes_memory;
}

void placement_step_back(struct site *site, const struct insn *previous)
{
	site->address = previous->address;
	pass_over(site, previous);
}

static bool move(struct site *site, struct cfg *code, guint position, enum direction direction)
{
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		guint earlier = direction == FORWARD ? position : position - 1;

		if (earlier >= cfg_count(code) - 1 || !cfg_only_falls_into(code, earlier + 1) ||
		    cfg_insn(code, earlier)->flow != FLOW_NEXT ||
		    cfg_insn(code, earlier + 1)->address == site->function->entry)
			return false;
		pass_over(site, cfg_insn(code, earlier));
		position = direction == FORWARD ? earlier + 1 : earlier;
		site->address = cfg_insn(code, position)->address;
		if (!placement_obstacle(site->binary, cfg_insn(code, position)))
			return true;
	}
	return false;
}

static unsigned loss(const struct site *site)
{
	return __builtin_popcount(site->changed_registers) + (site->changed_memory ? 8 : 0);
}

static bool move_either_way(struct site *site, struct cfg *code, guint position)
{
	struct site after = *site, before = *site;
	bool can_go_on = move(&after, code, position, FORWARD);
	bool can_go_back = move(&before, code, position, BACKWARD);

	if (!can_go_on && !can_go_back)
		return false;
	*site = can_go_on && (!can_go_back || loss(&after) <= loss(&before)) ? after : before;
	/* A return probe takes the return address from the top of the stack. */
	return site->role != SITE_RETURN ||
	       !(site->changed_registers & 1U << site->binary->machine->stack_pointer);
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

static bool settle_blindly(const struct site *site, GError **error)
{
	const char *obstacle =
		placement_obstacle(site->binary, &(struct insn){ .address = site->address });

	/* The kernel checks the boundary for its own probes. */
	if (site->binary->kind == BINARY_USER && !is_vouched_for(site)) {
		g_autofree char *label = site_label(site);

		return fail(error,
			    "cannot tell whether an instruction starts at %s: neither capstone "
			    "nor objdump can decode the function\n"
			    "install binutils, or probe the function's entry or a line",
			    label);
	}
	return !obstacle || refuse_obstacle(site, obstacle, NULL, error);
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

	const char *obstacle = placement_obstacle(site->binary, cfg_insn(code, position));
	struct site moved = *site;

	if (obstacle && (site->role == SITE_OFFSET || !move_either_way(&moved, code, position)))
		return refuse_obstacle(site, obstacle, code, error);
	*site = moved;
	return true;
}

static bool is_changed(const struct value *node, const void *data)
{
	const struct site *site = data;

	if (node->kind == VALUE_REGISTER)
		return node->number < 32 && site->changed_registers & 1U << node->number;
	return node->kind == VALUE_LOAD && site->changed_memory;
}

bool placement_disturbs(const struct site *site, const struct value *value)
{
	return value_any(value, is_changed, site);
}
