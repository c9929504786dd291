#include "dwarf/vars/frame.h"

#include "dwarf/code/unwind.h"
#include "dwarf/sites/placement.h"

#define MAX_RULES 4096

static struct value *cfa_by(struct frame_rule rule, const struct machine *machine)
{
	struct value *sum = value_add(value_register(rule.reg), rule.offset);

	return rule.is_indirect ? value_load(sum, machine->word_size) : sum;
}

struct value *frame_cfa(const struct site *site)
{
	const struct machine *machine = site->binary->machine;
	struct frame_rule rule = { .reg = machine->stack_pointer,
				   .offset = machine->entry_cfa_offset };

	if (site->pc != site->function->entry && !unwind_frame_rule(site->binary, site->pc, &rule))
		return value_unavailable("is in a stack frame that no unwind table describes");
	return cfa_by(rule, machine);
}

struct value *frame_goroutine(const struct site *site)
{
	unsigned reg = site->binary->machine->go.goroutine;

	if (!function_language(site->function)->moves_stacks)
		return NULL;
	return reg ? value_register(reg)
		   : value_unavailable(
			     "is in a goroutine, which has no register on this processor");
}

/* A goroutine's `g` opens with the two ends of its stack, where assembly and cgo count on them. */
struct value *frame_stack_end(const struct site *site, bool is_upper)
{
	unsigned word = site->binary->machine->word_size;

	return value_load(value_add(frame_goroutine(site), is_upper ? word : 0), word);
}

bool frame_is_at_entry(const struct site *site)
{
	return site->role != SITE_RETURN && site->address == site->entry->address;
}

struct value *frame_keep(const struct site *site, struct value *earlier, uint64_t size)
{
	if (placement_disturbs(site->entry, earlier)) {
		value_unref(earlier);
		return value_unavailable(
			"may be changed by an instruction that the probe at the entry had to move past");
	}
	return frame_is_at_entry(site) ? earlier : value_at_entry(earlier, size);
}

/* The rule that covers the most code once the frame exists, of those that go by `reg`. */
static bool body_rule(struct function *function, uint64_t reg, struct frame_rule *body)
{
	const struct machine *machine = function->binary->machine;
	uint64_t address = function->entry, longest = 0;
	struct frame_rule rule;
	bool found = false;

	for (unsigned i = 0;
	     i < MAX_RULES && function_holds(function, address) &&
	     unwind_frame_rule(function->binary, address, &rule) && rule.end > address;
	     i++) {
		bool has_frame = rule.reg != machine->stack_pointer ||
				 rule.offset != machine->entry_cfa_offset;

		/* Once another register marks the frame, the stack pointer may move unrecorded. */
		if (reg == machine->stack_pointer && rule.reg != reg)
			return false;
		if (rule.reg == reg && !rule.is_indirect &&
		    (has_frame ? rule.end - address > longest : !found)) {
			*body = rule;
			longest = has_frame ? rule.end - address : 0;
			found = true;
		}
		address = rule.end;
	}
	return found;
}

/* The register holds the base only in the function's body, but its distance from the CFA is fixed.
 */
struct value *frame_base_in(const struct site *site, uint64_t reg)
{
	const struct machine *machine = site->binary->machine;
	struct frame_rule body, here;

	if (body_rule(site->function, reg, &body))
		return value_add(frame_cfa(site), -body.offset);

	bool is_gone = unwind_frame_rule(site->binary, site->pc, &here) &&
		       here.reg == machine->stack_pointer &&
		       here.offset == machine->entry_cfa_offset;

	if (is_gone || site->pc == site->function->entry ||
	    site->pc < frame_prologue_end(site->function))
		return value_unavailable("is in a stack frame that is not set up here");
	return value_register(reg);
}

/*
 * Where the prologue branches, clang 21 marks its end too soon. In a variadic function at -O0:
 *     test %al,%al; je 1f; movaps %xmm0,-0xa0(%rbp); ... 1: mov %edi,-0x4(%rbp)
 * the mark is on the test, with no column. The body starts at the next row.
 */
static bool is_early_mark(const struct function *function, const struct line_row *row)
{
	const struct machine *machine = function->binary->machine;

	return !row->column && machine->tests_vector_count &&
	       machine->tests_vector_count(binary_bytes_at(function->binary, row->address));
}

/* gcc marks none, but starts its second row there. */
uint64_t frame_prologue_end(struct function *function)
{
	const GArray *rows = function_rows(function);
	bool is_from_gcc = function->root && die_is_from_gcc(&function->root->die);
	uint64_t second = 0;

	for (guint i = function_first_row(function, function->start); i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);

		if (row->prologue_end && is_early_mark(function, row)) {
			second = 0;
			continue;
		}
		if (row->prologue_end)
			return row->address;
		if (second && is_from_gcc)
			break;
		if (!second && row->address > function->entry && row->line)
			second = row->address;
	}
	return second;
}

/* A prologue may branch and loop within itself, to save vector registers or to touch its pages. */
static bool is_passed_once(const struct cfg *code, guint end)
{
	for (guint i = 0; i <= end; i++) {
		struct edges before = cfg_predecessors(code, i), after = cfg_successors(code, i);

		for (guint e = 0; e < before.count; e++)
			if (before.to[e] >= end)
				return false;
		for (guint e = 0; i < end && e < after.count; e++)
			if (after.to[e] > end)
				return false;
	}
	return true;
}

bool frame_skip_prologue(struct site *site)
{
	struct function *function = site->function;

	if ((site->role != SITE_ENTRY && site->role != SITE_LINE) || site->pc != function->entry ||
	    !function_is_unoptimised(function))
		return false;

	struct site moved = *site;
	struct cfg *code = function_cfg(function);

	moved.address = moved.pc = frame_prologue_end(function);
	if (moved.pc <= function->entry)
		return false;

	int position = code ? cfg_find(code, moved.pc) : -1;

	/* The body may open with a loop. Parameters are then found by the calling convention. */
	if (position > 0 && !is_passed_once(code, position))
		return false;
	moved.changed_registers = moved.changed_vectors = 0;
	moved.changed_memory = false;
	if (!placement_settle(&moved, NULL) || moved.address != moved.pc)
		return false;
	*site = moved;
	return true;
}
