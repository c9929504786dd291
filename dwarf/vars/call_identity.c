#include "dwarf/vars/call_identity.h"

#include "dwarf/code/unwind.h"
#include "dwarf/vars/frame.h"

/* Any odd number with well-mixed bits will do. One of 31 bits fits into a BPF instruction. */
#define HASH_FACTOR 0x61c88647

/* Whether the probe fires in the caller, where the return address is not on the stack. */
static bool is_in_caller(const struct site *site)
{
	return site->role == SITE_RETURN || site->role == SITE_LANDING ||
	       site->role == SITE_APPROACH;
}

/* Whether it fires before the function has made its frame, or after it has taken that down. */
static bool has_no_frame(const struct site *site)
{
	struct insn insn;

	if (site_role_is_of_tail_call(site->role) || is_in_caller(site) ||
	    site->address == site->function->entry)
		return true;
	/* Go's entry site comes after the check for room on the stack. */
	if (site->role == SITE_ENTRY && site->address == site->pc &&
	    function_language(site->function)->moves_stacks &&
	    unwind_stack_at(site->binary, site->pc) != STACK_NOT_AS_CALLED)
		return true;
	return decode_one(site->binary, site->address, &insn) && insn.flow == FLOW_RETURN;
}

static struct value *cfa_at_probe(const struct site *site)
{
	struct site here = *site;

	if (is_in_caller(site))
		return value_register(site->binary->machine->stack_pointer);
	here.pc = has_no_frame(site) ? site->function->entry : site->address;
	return frame_cfa(&here);
}

struct value *call_identity_position(const struct site *site)
{
	if (!function_language(site->function)->moves_stacks)
		return cfa_at_probe(site);
	return value_operate(OP_SUBTRACT, cfa_at_probe(site), frame_stack_end(site, true));
}

struct value *call_identity_register(const struct site *site, unsigned reg)
{
	unsigned word = site->binary->machine->word_size;

	if (has_no_frame(site))
		return value_register(reg);

	struct saved_register saved = unwind_saved_register(site->binary, site->address, reg);

	switch (saved.place) {
	case SAVED_IN_REGISTER:
		return value_register(saved.reg);
	case SAVED_AT_CFA:
		return value_load(value_add(cfa_at_probe(site), saved.offset), word);
	case SAVED_AT_REGISTER:
		return value_load(value_add(value_register(saved.reg), saved.offset), word);
	default:
		return value_register(reg);
	}
}

struct value *call_identity_return_address(const struct site *site)
{
	const struct machine *machine = site->binary->machine;

	if (site->landing)
		return value_address(site->landing);
	if (site->is_unplaced) {
		g_autofree char *name =
			g_strconcat("%", machine->kernel_registers.program_counter, NULL);

		return value_kernel_name(name);
	}
	if (site->role == SITE_RETURN)
		return value_unavailable("is replaced by the kernel's return probe");
	if (machine->pushes_return_address)
		return value_load(value_add(cfa_at_probe(site), -(int64_t)machine->word_size),
				  machine->word_size);
	return machine->link_register ? call_identity_register(site, machine->link_register)
				      : value_unavailable("is not known on this processor");
}

static void *new_unit_table(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new(NULL, NULL);
}

/* Interpreters such as PHP's keep their state so: `register zend_op *opline asm("r15")`. */
static uint32_t global_registers(struct function *function)
{
	GHashTable *by_unit =
		binary_part(function->binary, new_unit_table, (GDestroyNotify)g_hash_table_unref);
	Dwarf_Die origin = die_origin(&function->root->die), unit;
	uint32_t registers = 0;
	void *known;

	if (!die_is_from_gcc(&origin) || !dwarf_diecu(&origin, &unit, NULL, NULL))
		return 0;
	if (g_hash_table_lookup_extended(by_unit, unit.addr, NULL, &known))
		return GPOINTER_TO_UINT(known);
	die_for_each_child(child, &unit) {
		Dwarf_Attribute location;
		Dwarf_Block block;

		if (dwarf_tag(&child) == DW_TAG_variable &&
		    dwarf_attr(&child, DW_AT_location, &location) &&
		    !dwarf_formblock(&location, &block) && block.length == 1 &&
		    block.data[0] >= DW_OP_reg0 && block.data[0] <= DW_OP_reg31)
			registers |= 1U << (block.data[0] - DW_OP_reg0);
	}
	g_hash_table_insert(by_unit, unit.addr, GUINT_TO_POINTER(registers));
	return registers;
}

static uint32_t preserved_registers(struct function *function)
{
	uint32_t preserved = function->binary->machine->preserved_registers;

	if (function->binary->kind != BINARY_USER || function_language(function)->has_own_compiler)
		return 0;
	if (!function->root)
		return preserved;
	/* Such as clang's preserve_none. Assembly may have conventions of its own too. */
	if (die_number(&function->root->die, DW_AT_calling_convention) >= DW_CC_lo_user ||
	    function_is_assembly(function))
		return 0;
	return preserved & ~global_registers(function);
}

struct value *call_identity_registers(const struct site *site)
{
	uint32_t registers = preserved_registers(site->function);
	struct value *hash = NULL;

	for (unsigned reg = 0; reg < 32; reg++) {
		if (!(registers & 1U << reg))
			continue;

		struct value *one = call_identity_register(site, reg);

		if (hash)
			one = value_operate(
				OP_XOR,
				value_operate(OP_MULTIPLY, hash, value_constant(HASH_FACTOR)), one);
		hash = one;
	}
	return hash;
}
