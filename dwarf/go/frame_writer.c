/*
 * Go saves no registers across calls, and moves the stack pointer by known amounts. Where a call
 * pushes nothing, a function that has a frame keeps its return address at the bottom of that.
 */
#include "dwarf/go/frame_writer.h"

#include "dwarf/go/emit.h"

#include <dwarf.h>

static void emit_rule(GString *section, uint8_t opcode, uint64_t first, int64_t second)
{
	emit_byte(section, opcode);
	emit_uleb(section, first);
	emit_sleb(section, second);
}

static void emit_plain_rule(GString *section, uint8_t opcode, uint64_t operand)
{
	emit_byte(section, opcode);
	emit_uleb(section, operand);
}

static void end_entry(GString *section, size_t length)
{
	while (section->len % sizeof(uint64_t))
		emit_byte(section, DW_CFA_nop);
	emit_end_length(section, length);
}

void frame_writer_begin(GString *section, const struct machine *machine)
{
	size_t length = emit_begin_length(section);

	emit_number(section, UINT32_MAX, 4);
	/* The version, no augmentation, and both factors of alignment. */
	emit_bytes(section, (uint8_t[]){ 3, 0, 1, 1 }, 4);
	emit_uleb(section, machine->go.return_column);
	emit_rule(section, DW_CFA_def_cfa_sf, machine->stack_pointer, machine->entry_cfa_offset);
	if (machine->pushes_return_address)
		emit_rule(section, DW_CFA_offset_extended_sf, machine->go.return_column,
			  -(int64_t)machine->entry_cfa_offset);
	end_entry(section, length);
}

void frame_writer_add(GString *section, const struct machine *machine,
		      const struct pclntab_function *function, const GArray *sizes)
{
	const struct pclntab_run *runs = (const struct pclntab_run *)sizes->data;
	const unsigned column = machine->go.return_column;

	/* Its sizes are false once it has loaded the stack pointer, and nothing says when that is.
	 */
	if (function->switches_stack && !function->is_outermost)
		return;

	size_t length = emit_begin_length(section);

	emit_number(section, 0, 4);
	emit_number(section, function->range.start, sizeof(uint64_t));
	emit_number(section, runs[sizes->len - 1].end, sizeof(uint64_t));
	if (function->is_outermost)
		emit_plain_rule(section, DW_CFA_undefined, column);
	for (guint i = 0; i < sizes->len; i++) {
		int64_t size = runs[i].value;

		if (i) {
			emit_byte(section, DW_CFA_advance_loc4);
			emit_number(section, runs[i - 1].end - (i > 1 ? runs[i - 2].end : 0), 4);
		}
		emit_byte(section, DW_CFA_def_cfa_offset_sf);
		emit_sleb(section, size + machine->entry_cfa_offset);
		if (machine->pushes_return_address || function->is_outermost)
			continue;
		if (size > 0)
			emit_rule(section, DW_CFA_offset_extended_sf, column, -size);
		else
			emit_plain_rule(section, DW_CFA_same_value, column);
	}
	end_entry(section, length);
}
