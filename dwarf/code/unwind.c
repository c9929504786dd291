#include "dwarf/code/unwind.h"

#include "dwarf/binary/debuginfo.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define TABLE_START 12
#define ENTRY_SIZE 8

static void *open_eh_frame(struct binary *binary)
{
	bool has_one = binary->file && binary->kind != BINARY_MODULE &&
		       elffile_contents(elffile_section(binary->file, ".eh_frame")).size;

	return has_one ? dwarf_getcfi_elf(binary->file->elf) : NULL;
}

static void close_eh_frame(void *cfi)
{
	dwarf_cfi_end(cfi);
}

Dwarf_Frame *unwind_frame_at(struct binary *binary, uint64_t address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(binary_part(binary, open_eh_frame, close_eh_frame), address,
				&frame) == 0)
		return frame;

	struct debuginfo *info = binary_debuginfo(binary, NULL);

	return info && dwarf_cfi_addrframe(debuginfo_cfi(info), address, &frame) == 0 ? frame
										      : NULL;
}

static bool read_rule(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count || count > 2)
		return false;
	*rule = (struct frame_rule){ .is_indirect = count == 2 };
	if (dwarf_frame_info(frame, NULL, &rule->end, NULL) < 0)
		return false;
	if (ops[0].atom == DW_OP_bregx) {
		rule->reg = ops[0].number;
		rule->offset = (int64_t)ops[0].number2;
	} else if (ops[0].atom >= DW_OP_breg0 && ops[0].atom <= DW_OP_breg31) {
		rule->reg = ops[0].atom - DW_OP_breg0;
		rule->offset = (int64_t)ops[0].number;
	} else {
		return false;
	}
	return count == 1 || ops[1].atom == DW_OP_deref;
}

bool unwind_frame_rule(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
	g_autofree Dwarf_Frame *frame = unwind_frame_at(binary, address);

	return frame && read_rule(frame, rule);
}

/* libdw gives a rule as an expression that starts with DW_OP_call_frame_cfa. */
struct saved_register unwind_saved_register(struct binary *binary, uint64_t address, unsigned reg)
{
	g_autofree Dwarf_Frame *frame = unwind_frame_at(binary, address);
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!frame || dwarf_frame_register(frame, (int)reg, room, &ops, &count) || !count ||
	    count > 2)
		return (struct saved_register){ .place = SAVED_NOWHERE };

	const Dwarf_Op *last = &ops[count - 1];

	if (last->atom == DW_OP_regx)
		return (struct saved_register){ SAVED_IN_REGISTER, last->number, 0 };
	if (last->atom == DW_OP_plus_uconst)
		return (struct saved_register){ SAVED_AT_CFA, 0, (int64_t)last->number };
	if (last->atom >= DW_OP_breg0 && last->atom <= DW_OP_breg31)
		return (struct saved_register){ SAVED_AT_REGISTER, last->atom - DW_OP_breg0,
						(int64_t)last->number };
	return (struct saved_register){ .place = SAVED_NOWHERE };
}

/* The outermost frame has an undefined return address: DWARF 5, 6.4.4. */
static bool has_caller(const struct machine *machine, Dwarf_Frame *frame)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal_frame;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);

	/* A link register that has no rule yet looks undefined too. */
	return column >= 0 && !is_signal_frame &&
	       (!machine->pushes_return_address ||
		dwarf_frame_register(frame, column, room, &ops, &count) || count || !ops);
}

enum stack_state unwind_stack_at(struct binary *binary, uint64_t address)
{
	const struct machine *machine = binary->machine;
	g_autofree Dwarf_Frame *frame = unwind_frame_at(binary, address);
	struct frame_rule rule;

	if (frame && !has_caller(machine, frame))
		return STACK_NOT_AS_CALLED;
	if (!frame || !read_rule(frame, &rule))
		return STACK_UNKNOWN;
	return rule.reg == machine->stack_pointer && rule.offset == machine->entry_cfa_offset &&
			       !rule.is_indirect
		       ? STACK_AS_CALLED
		       : STACK_NOT_AS_CALLED;
}

static int32_t read_word(const struct binary *binary, const uint8_t *bytes)
{
	return (int32_t)machine_read(binary->machine, bytes, sizeof(int32_t));
}

bool unwind_function_range(struct binary *binary, uint64_t address, struct range *range)
{
	/* The only form that linkers write: a sorted table of 32-bit offsets from its header. */
	static const uint8_t form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const struct section *header =
		binary->file ? elffile_section(binary->file, ".eh_frame_hdr") : NULL;
	struct bytes table = elffile_contents(header);
	size_t low = 0;

	if (!header || table.size < TABLE_START || memcmp(table.data, form, sizeof(form)) != 0)
		return false;

	const uint8_t *entries = table.data + TABLE_START;
	uint64_t base = header->header.sh_addr;

	for (size_t high = MIN((uint32_t)read_word(binary, table.data + 8),
			       (table.size - TABLE_START) / ENTRY_SIZE);
	     low < high;) {
		size_t middle = low + (high - low) / 2;

		if (base + read_word(binary, entries + middle * ENTRY_SIZE) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;

	/* The entry's description goes on: length, parent, start as an offset from there, size. */
	const uint8_t *entry = entries + (low - 1) * ENTRY_SIZE;
	uint64_t description = base + read_word(binary, entry + 4);
	struct bytes bytes = binary_bytes_at(binary, description);

	range->start = base + read_word(binary, entry);
	if (bytes.size < 16 || description + 8 + read_word(binary, bytes.data + 8) != range->start)
		return false;
	range->end = range->start + (uint32_t)read_word(binary, bytes.data + 12);
	return address < range->end;
}
