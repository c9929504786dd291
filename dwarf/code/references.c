#include "dwarf/code/references.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/code/exits.h"
#include "dwarf/code/unwind.h"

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

static const struct references *references_of(struct binary *binary)
{
	return binary->kind == BINARY_USER && binary->machine->may_take_address
		       ? binary_part(binary, references_new, references_free)
		       : NULL;
}

static bool is_named(const struct references *all, uint64_t address)
{
	uint64_t offset = all ? address - all->code.start : 0;

	return !all || offset >= all->code.end - all->code.start ||
	       all->is_named[offset / 8] >> offset % 8 & 1;
}

/*
 * Go's runtime has tables of its own, assembly may run on into the next function, and a vtable may
 * hold distances from its start.
 */
static bool may_be_named(struct function *function)
{
	return !function->root || function_is_assembly(function) ||
	       function_language(function)->has_own_compiler ||
	       dwarf_hasattr_integrate(&function->root->die, DW_AT_virtuality) ||
	       is_named(references_of(function->binary), function->entry);
}

GArray *references_all_callers(struct function *function, unsigned most)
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
		if (!caller.function || callers->len > most)
			return NULL;
		if (is_call && !(last && last->function == caller.function &&
				 last->position == caller.position))
			g_array_append_val(callers, caller);
	}
	return callers->len ? g_steal_pointer(&callers) : NULL;
}

static bool is_among(const GPtrArray *functions, uint64_t entry)
{
	for (guint i = 0; i < functions->len; i++)
		if (((const struct function *)functions->pdata[i])->entry == entry)
			return true;
	return false;
}

static bool leaves_only_for(struct function *jumper, const GPtrArray *targets)
{
	g_autoptr(GArray) exits = exits_of(jumper);

	for (guint i = 0; exits && i < exits->len; i++) {
		const struct exit *exit = &g_array_index(exits, struct exit, i);

		if (exit->kind == EXIT_RETURN ||
		    (!is_among(targets, exit->target) && !exits_never_returns(exit)))
			return false;
	}
	return exits;
}

/* Those whose every call ends in the first, if it ends. */
static GPtrArray *sure_ones(GPtrArray *functions)
{
	GPtrArray *sure = g_ptr_array_copy(functions, NULL, NULL);

	for (guint i = 1; i < sure->len; i++) {
		if (leaves_only_for(sure->pdata[i], sure))
			continue;
		g_ptr_array_remove_index(sure, i);
		i = 0;
	}
	return sure;
}

GArray *references_leading_calls(struct function *function, unsigned most)
{
	g_autoptr(GPtrArray) callees = g_ptr_array_new();
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct leading_call));

	g_ptr_array_add(callees, function);
	for (guint i = 0; i < callees->len; i++) {
		g_autoptr(GArray) callers = references_all_callers(callees->pdata[i], most);

		for (guint j = 0; callers && j < callers->len; j++) {
			struct caller each = g_array_index(callers, struct caller, j);
			const struct insn *insn =
				cfg_insn(function_cfg(each.function), each.position);

			if (insn->flow == FLOW_CALL)
				g_array_append_vals(calls, &(struct leading_call){ .call = each },
						    1);
			else if (each.function == function ||
				 unwind_stack_at(function->binary, insn->address) ==
					 STACK_NOT_AS_CALLED)
				return NULL;
			else if (!g_ptr_array_find(callees, each.function, NULL))
				g_ptr_array_add(callees, each.function);
		}
		if (!callers || calls->len + callees->len > most)
			return NULL;
	}

	g_autoptr(GPtrArray) sure = sure_ones(callees);

	for (guint i = 0; i < calls->len; i++) {
		struct leading_call *each = &g_array_index(calls, struct leading_call, i);

		each->may_end_otherwise = !is_among(
			sure,
			cfg_insn(function_cfg(each->call.function), each->call.position)->target);
	}
	return g_steal_pointer(&calls);
}

static bool has_computed_jump(struct function *function, const struct cfg *code)
{
	for (guint i = 0; i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (insn->flow == FLOW_JUMP && !insn->target &&
		    !linkage_slot_used(function->binary, insn))
			return true;
	}
	return false;
}

/* As if there were a table of distances from that address, for as long as they lead into code. */
static void mark_table(struct binary *binary, uint64_t table, const struct cfg *code,
		       bool *is_target)
{
	struct range all = references_of(binary)->code;
	struct bytes bytes = binary_bytes_at(binary, table);

	for (size_t at = 0; at + sizeof(int32_t) <= bytes.size; at += sizeof(int32_t)) {
		uint64_t target = table + (int32_t)machine_read(binary->machine, bytes.data + at,
								sizeof(int32_t));
		int position = cfg_find(code, target);

		if (target < all.start || target > all.end || target == table)
			break;
		if (position >= 0)
			is_target[position] = true;
	}
}

bool *references_computed_targets(struct function *function)
{
	const struct cfg *code = function_cfg(function);
	bool *is_target = g_new0(bool, cfg_count(code) + 1);

	if (!has_computed_jump(function, code))
		return is_target;

	/* i386 and Go have tables of other kinds. */
	const struct references *all =
		function->binary->machine->word_size == sizeof(uint64_t) &&
				!function_language(function)->has_own_compiler
			? references_of(function->binary)
			: NULL;

	for (guint i = 0; i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		/* A program may add distances of its own to the address of a label. */
		if (!all || function_holds(function, insn->reference))
			return memset(is_target, true, cfg_count(code));
		is_target[i] |= is_named(all, insn->address);
		if (insn->reference)
			mark_table(function->binary, insn->reference, code, is_target);
	}
	return is_target;
}
