#include "dwarf/vars/false_location.h"

#include "dwarf/types/dietype.h"
#include "dwarf/vars/expression.h"
#include "dwarf/vars/location.h"

/* How far the code around a site is followed. */
#define MAX_INSNS 1024

struct walk {
	const struct machine *machine;
	const struct cfg *cfg;
	unsigned reg, insns;
	const struct scope *instance;
	unsigned writes;
	const GArray *entries; /* of struct location_entry */
};

static enum visit count_writes(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct insn *insn = cfg_insn(walk->cfg, position);

	if (++walk->insns > MAX_INSNS || !scope_holds(walk->instance, insn->address))
		return VISIT_TURN_BACK;
	walk->writes += machine_surely_writes(walk->machine, insn, walk->reg);
	return walk->writes > 1 ? VISIT_FINISH : VISIT_GO_ON;
}

/*
 * When gcc has found only one place for a variable, it gives that for the whole function, and
 * forgets where the variable left it:
 *     mov %r13d,0x10(%rsp)       DW_AT_location: DW_OP_reg13
 *     xor %r13d,%r13d            now a temporary
 * A variable that is really assigned again gets a list. So one write may be its own, but not two.
 */
static bool is_gcc_reused_register(const struct site *site, Dwarf_Die *variable,
				   const struct value *value)
{
	if (value->kind != VALUE_REGISTER || !location_is_fixed(variable) ||
	    site->pc == site->function->entry || function_is_surely_unoptimised(site->function))
		return false;

	struct cfg *cfg = function_cfg(site->function);
	int position = cfg ? cfg_find(cfg, site->pc) : -1;
	struct walk walk = { site->binary->machine, cfg, value->number,
			     .instance = scope_instance(site->scope) };

	return position >= 0 && cfg_walk(cfg, position, BACKWARD, count_writes, &walk);
}

static bool is_stack_address(const struct value *value, unsigned stack_pointer)
{
	if (value->kind == VALUE_OPERATION && value->operation == OP_SUBTRACT &&
	    is_stack_address(value->right, stack_pointer))
		return false;
	if (value->kind == VALUE_OPERATION || value->kind == VALUE_BITS)
		return is_stack_address(value->left, stack_pointer);
	return value->kind == VALUE_REGISTER && value->number == stack_pointer;
}

/*
 * When LLVM 14 spills a register that a variable is computed from, it leaves out the DW_OP_deref:
 *     mov %eax,(%rsp)       DW_OP_breg7 0, DW_OP_convert, DW_OP_convert, DW_OP_stack_value
 * That describes a `bool` as the low bits of the stack pointer.
 */
static bool is_llvm_spill_address(const struct site *site, const struct value *value)
{
	enum type_kind kind = value->type->kind;

	return (kind == TYPE_INTEGER || kind == TYPE_BOOL || kind == TYPE_ENUM) &&
	       is_stack_address(value, site->binary->machine->stack_pointer);
}

static bool is_located(struct scope *copy, Dwarf_Die *parameter)
{
	GArray *variables = scope_variables(copy);

	for (guint i = 0; i < variables->len; i++) {
		Dwarf_Die *other = &g_array_index(variables, Dwarf_Die, i);

		if (die_origin(other).addr == die_origin(parameter).addr &&
		    dwarf_hasattr(other, DW_AT_location))
			return true;
	}
	return false;
}

static bool points_to(struct binary *binary, Dwarf_Die *parameter, const struct type *type)
{
	struct type *own = dietype_of(binary, parameter);
	Dwarf_Die pointer, target;

	return (own->kind == TYPE_POINTER || own->kind == TYPE_REFERENCE) &&
	       type_target(own) == type && die_follow(parameter, DW_AT_type, &pointer) &&
	       die_follow(&pointer, DW_AT_type, &target) && dwarf_tag(&target) != DW_TAG_const_type;
}

/* Whether `block` has an inlined call before the site that takes a pointer to `type` from nowhere.
 */
static bool has_lost_pointer(const struct site *site, struct scope *block, const struct type *type)
{
	const GPtrArray *scopes = scope_list(site->function->scopes);

	for (guint i = block->position + 1;
	     i < scopes->len && ((struct scope *)scopes->pdata[i])->depth > block->depth; i++) {
		struct scope *copy = scopes->pdata[i];
		GArray *variables =
			copy->kind == SCOPE_INLINED && copy->entry < site->pc &&
					scope_instance(copy->parent) == scope_instance(block)
				? scope_variables(copy)
				: NULL;

		for (guint v = 0; variables && v < variables->len; v++) {
			Dwarf_Die *parameter = &g_array_index(variables, Dwarf_Die, v);

			if (dwarf_tag(parameter) == DW_TAG_formal_parameter &&
			    points_to(site->binary, parameter, type) &&
			    !is_located(copy, parameter))
				return true;
		}
	}
	return false;
}

/*
 * LLVM 14 can lose an assignment that an inlined function makes through a pointer:
 *     size_t size = 0;           DW_OP_lit0, to the end of the function
 *     get_size(file, &size);     inlined; the pointer has no location, since `size` has no address
 *     terminate(text, size);     inlined; its parameter is DW_AT_const_value 0 too
 * So a constant is false if a variable in scope has it, and may have been assigned in this way.
 */
static bool is_llvm_stale_constant(const struct site *site, const struct value *value)
{
	for (struct scope *block = site->scope; value->kind == VALUE_CONSTANT && block;
	     block = block->parent) {
		GArray *variables = scope_variables(block);

		for (guint i = 0; i < variables->len; i++) {
			Dwarf_Die *variable = &g_array_index(variables, Dwarf_Die, i);

			if (dietype_of(site->binary, variable) != value->type)
				continue;

			g_autoptr(value) own = expression_locate(site, variable, 0);

			if (value_equal(own, value) && has_lost_pointer(site, block, value->type))
				return true;
		}
	}
	return false;
}

static const struct location_entry *entry_at(const GArray *entries, uint64_t address)
{
	for (guint i = 0; i < entries->len; i++) {
		const struct location_entry *entry =
			&g_array_index(entries, struct location_entry, i);

		if (entry->range.start <= address && address < entry->range.end)
			return entry;
	}
	return NULL;
}

static enum visit find_return_to_register(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct insn *insn = cfg_insn(walk->cfg, position);
	const struct location_entry *entry = entry_at(walk->entries, insn->address);

	if (entry && entry->reg == (int)walk->reg)
		return VISIT_FINISH;
	return ++walk->insns > MAX_INSNS || machine_may_write(walk->machine, insn, walk->reg)
		       ? VISIT_TURN_BACK
		       : VISIT_GO_ON;
}

/*
 * Where LLVM has lost an assignment, the variable seems to fall back on its old copy in the stack:
 *     mov 0x64(%rsp),%ebx       in %ebx
 *     add %ebx,%ebx             h *= 2;
 *     cmp %r9d,%ebx             in 0x64(%rsp), and some way on in %ebx again
 * Nothing has loaded the register in between, so that held the variable all along.
 */
static bool is_llvm_stale_spill(const struct site *site, struct cfg *cfg, const GArray *entries)
{
	const struct location_entry *here = entry_at(entries, site->pc);
	const struct location_entry *before =
		here ? entry_at(entries, here->range.start - 1) : NULL;
	int first = before && before->reg >= 0 ? cfg_find(cfg, here->range.start) : -1;
	int position = cfg_find(cfg, site->pc);

	if (first <= 0 || position < 0 || !cfg_only_falls_into(cfg, first) ||
	    !machine_surely_writes(site->binary->machine, cfg_insn(cfg, first - 1), before->reg))
		return false;
	for (int i = first; i <= position; i++)
		if (machine_may_write(site->binary->machine, cfg_insn(cfg, i), before->reg))
			return false;
	return cfg_walk(
		cfg, position, FORWARD, find_return_to_register,
		&(struct walk){ site->binary->machine, cfg, before->reg, .entries = entries });
}

/*
 * Without gcc's views, a line's site may come after the line's first assignment, if that took no
 * instruction. Its variable then gets a new location between two instructions of the line:
 *     line 82     add $-2,%r14       on one path only, so not the site
 *     line 82  1: movb $0,(%r14)     ch = *s, *s = 0;       `ch` is in %al from here on
 */
static bool is_assigned_by_line(const struct site *site, const struct cfg *cfg,
				const GArray *entries)
{
	const struct location_entry *here = entry_at(entries, site->pc);
	int position = here && here->range.start == site->pc ? cfg_find(cfg, site->pc) : -1;
	struct edges before = position < 0 ? (struct edges){ 0 } : cfg_predecessors(cfg, position);

	for (guint i = 0; i < before.count; i++) {
		const struct line_row *row =
			function_row_at(site->function, cfg_insn(cfg, before.to[i])->address);

		if (row && row->line == site->line &&
		    !entry_at(entries, cfg_insn(cfg, before.to[i])->address))
			return true;
	}
	return false;
}

/*
 * The reverse: the scheduler has put the line's first instruction before the line above is done.
 *     line 23   mov %rbx,%rdi        the site; `length` is still the constant 0
 *     line 22   add $2,%r12          length = ...;       it is in %r12 from here on
 * A constant cannot be overwritten, so the variable has not moved but been assigned.
 */
static bool is_assigned_late(const struct site *site, const struct cfg *cfg, const GArray *entries,
			     const struct value *value)
{
	const struct location_entry *here = entry_at(entries, site->pc);
	int first = cfg_find(cfg, site->pc);

	if (!here || first < 0 || here->range.end > cfg_straight_end(cfg, first) ||
	    !entry_at(entries, here->range.end))
		return false;

	const struct insn *last = cfg_insn(cfg, cfg_before(cfg, here->range.end - 1));
	const struct line_row *row = function_row_at(site->function, last->address);

	return row && row->line && row->line < site->line &&
	       scope_instance(scope_at(site->function->scopes, last->address)) ==
		       scope_instance(site->scope) &&
	       value->kind == VALUE_CONSTANT;
}

/* At one of gcc's markers, the views in a location list tell what is true of each statement. */
static bool is_at_marker(const struct site *site)
{
	const GArray *rows = function_rows(site->function);
	guint at = function_first_row(site->function, site->pc) + site->view;

	return function_has_markers(site->function) && at < rows->len &&
	       g_array_index(rows, struct line_row, at).is_statement;
}

static const char *list_reason(const struct site *site, Dwarf_Die *variable,
			       const struct value *value, bool is_from_gcc)
{
	bool is_line = site->role == SITE_LINE && !is_at_marker(site);
	bool may_be_spill =
		!is_from_gcc && value->kind == VALUE_LOAD && site->pc != site->function->entry;
	g_autoptr(GArray) entries =
		is_line || may_be_spill ? location_entries(site, variable) : NULL;
	struct cfg *cfg = entries ? function_cfg(site->function) : NULL;

	if (cfg && may_be_spill && is_llvm_stale_spill(site, cfg, entries))
		return "is described by an old copy on the stack here";
	if (cfg && is_line && is_assigned_by_line(site, cfg, entries))
		return "has already been assigned by this line at its site; probe the next line";
	if (cfg && is_line && is_assigned_late(site, cfg, entries, value))
		return "has yet to be assigned by an earlier line here; probe a later line";
	return NULL;
}

const char *false_location_reason(const struct site *site, Dwarf_Die *variable,
				  const struct value *value)
{
	if (value->kind == VALUE_UNAVAILABLE || function_language(site->function)->has_own_compiler)
		return NULL;

	bool is_from_gcc = die_is_from_gcc(&site->function->root->die);

	if (is_from_gcc && is_gcc_reused_register(site, variable, value))
		return "is described as in a register that the code has since used for others";
	if (!is_from_gcc && is_llvm_spill_address(site, value))
		return "is described as a stack address here, by a fault of the compiler's";
	if (!is_from_gcc && is_llvm_stale_constant(site, value))
		return "is described as a constant, but an inlined function may have changed it";
	return list_reason(site, variable, value, is_from_gcc);
}
