#include "dwarf/sites/disasm.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/lookup/instances.h"
#include "dwarf/sites/placement.h"

#include <inttypes.h>

static void clear_line(void *data)
{
	struct disasm_line *line = data;

	g_free(line->text);
	g_free(line->inlined);
}

static char *name_of_code(struct function *function, uint64_t address)
{
	const struct symbol *symbol = symtab_function_at(binary_symtab(function->binary), address);

	if (!symbol || !elffile_is_code(binary_layout(function->binary), address))
		return NULL;

	g_autofree char *name = demangle_name(symbol->name, false);

	if (address == symbol->address)
		return g_steal_pointer(&name);
	return g_strdup_printf("%s+%" PRIu64, name, address - symbol->address);
}

static char *name_of_operand(struct function *function, const struct insn *insn)
{
	struct binary *binary = function->binary;
	const char *import = linkage_callee(binary, insn);

	if (import)
		return demangle_name(import, false);
	if (insn->target)
		return name_of_code(function, insn->target);

	const struct section *section = elffile_section_at(binary->file, insn->reference);

	/* Per-CPU variables are linked from 0 up, where any small constant would seem to be one. */
	if (!section || !section->header.sh_addr || binary->kind == BINARY_MODULE)
		return NULL;

	const struct symbol *data = symtab_data_at(binary_symtab(binary), insn->reference);

	return data ? demangle_name(data->name, false) : name_of_code(function, insn->reference);
}

static char *inline_chain(struct function *function, uint64_t address)
{
	GString *chain = g_string_new(NULL);

	for (struct scope *at = function->root ? scope_at(function->scopes, address) : NULL; at;
	     at = at->parent) {
		if (at->kind != SCOPE_INLINED)
			continue;

		g_autofree char *name = function_instance_name(function, at);

		if (chain->len)
			g_string_prepend(chain, " > ");
		g_string_prepend(chain, name ?: "?");
	}
	return g_string_free(chain, !chain->len);
}

GArray *disasm_function(struct function *function, const char *objdump, bool *by_objdump,
			GError **error)
{
	struct decode_options options = { function->symbol && function->symbol->is_thumb, true,
					  .objdump = objdump };
	g_autoptr(GArray) insns =
		decode_ranges(function->binary, function->ranges, &options, by_objdump, error);

	if (!insns)
		return NULL;

	GArray *lines = g_array_new(false, false, sizeof(struct disasm_line));

	g_array_set_clear_func(lines, clear_line);
	for (guint i = 0; i < insns->len; i++) {
		const struct insn *insn = &g_array_index(insns, struct insn, i);
		const struct line_row *row = function_row_at(function, insn->address);
		g_autofree char *operand = name_of_operand(function, insn);
		struct disasm_line line = {
			.address = insn->address,
			.text = operand ? g_strdup_printf("%s <%s>", insn->text, operand)
					: g_strdup(insn->text),
			.file = row && row->line ? function_row_file(function, row) : NULL,
			.line = row ? row->line : 0,
			.inlined = inline_chain(function, insn->address),
			.obstacle = placement_obstacle(function->binary, insn),
		};

		g_array_append_val(lines, line);
	}
	return lines;
}
