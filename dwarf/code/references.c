#include "dwarf/code/references.h"

#include <dwarf.h>
#include <string.h>

/* Looking through more than this would hold up the start of a trace. */
#define MAX_SCANNED (16U << 20)
/* These say where each function is, and nothing is called by way of them. */
#define DESCRIPTIONS ".eh_frame .eh_frame_hdr .sframe .gcc_except_table*"

/* A bit for each address of the file's code. */
struct references {
	struct range code;
	uint8_t *is_named;
};

static void note(struct references *all, uint64_t address)
{
	uint64_t offset = address - all->code.start;

	if (offset < all->code.end - all->code.start)
		all->is_named[offset / 8] |= 1U << offset % 8;
}

static bool is_loaded(const struct section *section)
{
	return section->header.sh_flags & SHF_ALLOC && section->header.sh_type != SHT_NOBITS &&
	       !insn_is_listed(section->name, DESCRIPTIONS);
}

/*
 * An address is whole, or the distance from the word that holds it, or in code from that word's
 * end. That is the end of the instruction wherever an address is taken, and not read from.
 */
static void scan(struct binary *binary, const struct section *section, struct references *all)
{
	struct bytes bytes = elffile_contents(section);
	bool is_code = section->header.sh_flags & SHF_EXECINSTR;
	bool is_fixed = binary->file->header.e_type == ET_EXEC;

	for (size_t at = 0; at + sizeof(int32_t) <= bytes.size; at++) {
		uint64_t address = section->header.sh_addr + at;
		int32_t word;

		memcpy(&word, bytes.data + at, sizeof(word));
		word = GINT32_FROM_LE(word);
		if (!is_code || is_fixed)
			note(all, (uint32_t)word);
		if (!is_code && address % sizeof(word) == 0)
			note(all, address + word);
		if (is_code && at && binary->machine->may_take_address(bytes.data[at - 1]))
			note(all, address + sizeof(word) + word);
	}
}

static void *references_new(struct binary *binary)
{
	const struct elffile *file = binary->file;
	struct references all = { { UINT64_MAX, 0 }, NULL };
	uint64_t size = 0;

	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		size += is_loaded(&file->sections[i]) ? MIN(header->sh_size, MAX_SCANNED) : 0;
		if (!(header->sh_flags & SHF_EXECINSTR))
			continue;
		all.code.start = MIN(all.code.start, header->sh_addr);
		all.code.end = MAX(all.code.end, header->sh_addr + header->sh_size);
	}
	if (size >= MAX_SCANNED || all.code.end > UINT32_MAX || all.code.end <= all.code.start ||
	    all.code.end - all.code.start > 2ULL * MAX_SCANNED)
		return NULL;
	all.is_named = g_malloc0((all.code.end - all.code.start) / 8 + 1);
	note(&all, file->header.e_entry);
	for (size_t i = 0; i < file->section_count; i++)
		if (is_loaded(&file->sections[i]))
			scan(binary, &file->sections[i], &all);
	return g_memdup2(&all, sizeof(all));
}

static void references_free(void *data)
{
	g_free(((struct references *)data)->is_named);
	g_free(data);
}

/*
 * Go's runtime has tables of its own, assembly may run on into the next function, and a vtable may
 * hold distances from its start.
 */
static bool may_be_named(struct function *function)
{
	struct binary *binary = function->binary;

	if (binary->kind != BINARY_USER || !binary->machine->may_take_address || !function->root ||
	    function_is_assembly(function) || function_language(function)->has_own_compiler ||
	    dwarf_hasattr_integrate(&function->root->die, DW_AT_virtuality))
		return true;

	const struct references *all = binary_part(binary, references_new, references_free);
	uint64_t offset = all ? function->entry - all->code.start : 0;

	return !all || offset >= all->code.end - all->code.start ||
	       all->is_named[offset / 8] >> offset % 8 & 1;
}

GArray *references_all_callers(struct function *function)
{
	if (may_be_named(function))
		return NULL;

	g_autoptr(GArray) candidates = callers_candidates(function);
	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(struct caller));

	for (guint i = 0; i < candidates->len; i++) {
		struct caller caller = { 0 };
		const struct caller *last =
			callers->len ? &g_array_index(callers, struct caller, callers->len - 1)
				     : NULL;
		bool is_call =
			callers_confirm(function, g_array_index(candidates, uint64_t, i), &caller);

		/* Only code that has been decoded shows that the bytes are something else. */
		if (!caller.function)
			return NULL;
		if (is_call && !(last && last->function == caller.function &&
				 last->position == caller.position))
			g_array_append_val(callers, caller);
	}
	return callers->len ? g_steal_pointer(&callers) : NULL;
}
