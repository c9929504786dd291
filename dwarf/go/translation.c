#include "dwarf/go/translation.h"

#include "dwarf/go/emit.h"
#include "dwarf/go/frame_writer.h"
#include "dwarf/go/inline_tree.h"
#include "dwarf/go/line_writer.h"

#include <dwarf.h>
#include <elf.h>

#define WORD 8
/* Go's own units say `regabi` where arguments are in registers. */
#define PRODUCER "Go runtime table; regabi"
/* Real programs take less than a byte for each byte of code. Offsets have 32 bits. */
#define MAX_BYTES_PER_CODE_BYTE 32
#define MAX_BYTES (1U << 30)

enum abbreviation {
	UNIT = 1,
	ORIGIN,
	ORIGIN_WITH_LINE,
	ASSEMBLY,
	FUNCTION,
	FUNCTION_WRAPPER,
	INLINED,
	INLINED_WRAPPER,
};

#define CODE DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4
#define SOURCE DW_AT_name, DW_FORM_strp, DW_AT_decl_file, DW_FORM_udata
#define COPY DW_AT_abstract_origin, DW_FORM_ref_addr
#define CALL                                                                                       \
	DW_AT_ranges, DW_FORM_sec_offset, DW_AT_call_file, DW_FORM_udata, DW_AT_call_line,         \
		DW_FORM_udata
#define ABSTRACT DW_AT_inline, DW_FORM_implicit_const, DW_INL_inlined
#define WRAPPER DW_AT_trampoline, DW_FORM_flag_present
#define END 0, 0

/* clang-format off */
static const uint8_t abbreviations[] = {
	UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes, DW_AT_producer, DW_FORM_string,
		DW_AT_language, DW_FORM_data1, DW_AT_stmt_list, DW_FORM_sec_offset, CODE, END,
	ORIGIN, DW_TAG_subprogram, DW_CHILDREN_no, SOURCE, ABSTRACT, END,
	ORIGIN_WITH_LINE, DW_TAG_subprogram, DW_CHILDREN_no, SOURCE, ABSTRACT,
		DW_AT_decl_line, DW_FORM_udata, END,
	ASSEMBLY, DW_TAG_subprogram, DW_CHILDREN_yes, SOURCE, CODE, END,
	FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes, COPY, CODE, END,
	FUNCTION_WRAPPER, DW_TAG_subprogram, DW_CHILDREN_yes, COPY, CODE, WRAPPER, END,
	INLINED, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, COPY, CALL, END,
	INLINED_WRAPPER, DW_TAG_inlined_subroutine, DW_CHILDREN_yes, COPY, CALL, WRAPPER, END,
	0
};
/* clang-format on */

struct writer {
	const struct pclntab *table;
	const struct machine *machine;
	GString **sections;
	struct line_writer *lines;
	GHashTable *origins; /* the name of a source function -> the offset of its DIE */

	/* The unit that is open, if its code has an end. */
	struct range unit_code;
	uint32_t unit;
	size_t unit_length, unit_size; /* where those fields are */

	/* The function in hand. */
	struct pclntab_function function;
	GArray *lists[PCLNTAB_LIST_COUNT];
};

/* A symbol whose name is at 0 has none, so the names follow one more zero. */
static void emit_name(GString *section, const struct pclntab_source *source)
{
	emit_number(section, source->name + 1, 4);
}

static void add_symbol(struct writer *writer, uint64_t size)
{
	GString *symtab = writer->sections[TRANSLATION_SYMTAB];

	emit_name(symtab, &writer->function.source);
	emit_number(symtab, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 2);
	emit_number(symtab, TRANSLATION_TEXT_SECTION, 2);
	emit_number(symtab, writer->function.range.start, WORD);
	emit_number(symtab, size, WORD);
}

static void close_unit(struct writer *writer)
{
	GString *info = writer->sections[TRANSLATION_INFO];

	if (!writer->unit_code.end)
		return;
	emit_byte(info, 0);
	emit_patch(info, writer->unit_size, writer->unit_code.end - writer->unit_code.start);
	emit_end_length(info, writer->unit_length);
	line_writer_flush(writer->lines, writer->sections[TRANSLATION_LINE]);
}

static void open_unit(struct writer *writer)
{
	GString *info = writer->sections[TRANSLATION_INFO];

	writer->unit = writer->function.unit;
	writer->unit_code = writer->function.range;
	writer->unit_length = emit_begin_length(info);
	emit_bytes(info, (uint8_t[]){ 5, 0, DW_UT_compile, WORD, 0, 0, 0, 0, UNIT }, 9);
	emit_bytes(info, PRODUCER, sizeof(PRODUCER));
	emit_byte(info, DW_LANG_Go);
	emit_number(info, writer->sections[TRANSLATION_LINE]->len, 4);
	emit_number(info, writer->unit_code.start, WORD);
	writer->unit_size = emit_begin_length(info);
}

static void emit_file_at(struct writer *writer, uint32_t position)
{
	emit_uleb(writer->sections[TRANSLATION_INFO],
		  line_writer_file_at(writer->lines, &writer->function, writer->lists, position));
}

static uint32_t origin_of(const struct writer *writer, const struct inline_node *node)
{
	return GPOINTER_TO_UINT(
		g_hash_table_lookup(writer->origins, GUINT_TO_POINTER(node->call.callee.name)));
}

static void add_origin(struct writer *writer, const struct inline_node *node)
{
	GString *info = writer->sections[TRANSLATION_INFO];
	const struct pclntab_source *source = &node->call.callee;

	if (origin_of(writer, node))
		return;
	g_hash_table_insert(writer->origins, GUINT_TO_POINTER(source->name),
			    GSIZE_TO_POINTER(info->len));
	emit_byte(info, source->start_line ? ORIGIN_WITH_LINE : ORIGIN);
	emit_name(info, source);
	emit_file_at(writer, node->own_position);
	if (source->start_line)
		emit_uleb(info, source->start_line);
}

static void add_ranges(struct writer *writer, const GArray *ranges)
{
	GString *lists = writer->sections[TRANSLATION_RNGLISTS];

	emit_number(writer->sections[TRANSLATION_INFO], lists->len, 4);
	for (guint i = 0; i < ranges->len; i++) {
		struct range range = g_array_index(ranges, struct range, i);

		emit_byte(lists, DW_RLE_offset_pair);
		emit_uleb(lists, range.start - writer->unit_code.start);
		emit_uleb(lists, range.end - writer->unit_code.start);
	}
	emit_byte(lists, DW_RLE_end_of_list);
}

static void add_children(struct writer *writer, const struct inline_node *parent)
{
	GString *info = writer->sections[TRANSLATION_INFO];

	for (const struct inline_node *node = parent->first_child; node; node = node->next) {
		const struct pclntab_run *line =
			pclntab_run_at(writer->lists[PCLNTAB_LINES], node->call.position);

		emit_byte(info, node->call.callee.is_wrapper ? INLINED_WRAPPER : INLINED);
		emit_number(info, origin_of(writer, node), 4);
		add_ranges(writer, node->ranges);
		emit_file_at(writer, node->call.position);
		emit_uleb(info, line ? MAX(line->value, 0) : 0);
		add_children(writer, node);
	}
	emit_byte(info, 0);
}

static void add_dies(struct writer *writer, const GPtrArray *nodes, uint32_t size)
{
	GString *info = writer->sections[TRANSLATION_INFO];
	const struct pclntab_function *function = &writer->function;

	for (guint i = function->is_assembly; i < nodes->len; i++)
		add_origin(writer, nodes->pdata[i]);
	if (function->is_assembly) {
		emit_byte(info, ASSEMBLY);
		emit_name(info, &function->source);
		emit_file_at(writer, 0);
	} else {
		emit_byte(info, function->source.is_wrapper ? FUNCTION_WRAPPER : FUNCTION);
		emit_number(info, origin_of(writer, nodes->pdata[0]), 4);
	}
	emit_number(info, function->range.start, WORD);
	emit_number(info, size, 4);
	add_children(writer, nodes->pdata[0]);
}

static uint32_t end_of(const GArray *runs)
{
	return runs->len ? g_array_index(runs, struct pclntab_run, runs->len - 1).end : 0;
}

static bool add_function(struct writer *writer)
{
	const struct pclntab_function *function = &writer->function;

	for (int list = 0; list < PCLNTAB_LIST_COUNT; list++)
		if (!pclntab_read_list(writer->table, function, list, writer->lists[list]))
			return false;

	/* Only the lists tell where the code ends and the padding starts. */
	uint32_t size = end_of(writer->lists[PCLNTAB_FRAME_SIZES]);

	add_symbol(writer, size ?: function->range.end - function->range.start);
	/* C that Go's own linker has taken in has only a name. */
	if (!size)
		return true;

	const GArray *calls = writer->lists[PCLNTAB_INLINED_CALLS];
	g_autoptr(GPtrArray) nodes = inline_tree_read(writer->table, function, calls);

	if (!nodes || end_of(calls) > size)
		return false;
	if (!writer->unit_code.end || writer->unit != function->unit) {
		close_unit(writer);
		open_unit(writer);
	}
	writer->unit_code.end = function->range.start + size;
	add_dies(writer, nodes, size);
	line_writer_add(writer->lines, function, writer->lists, size);
	frame_writer_add(writer->sections[TRANSLATION_FRAME], writer->machine, function,
			 writer->lists[PCLNTAB_FRAME_SIZES]);
	return true;
}

static bool add_functions(struct writer *writer, GError **error)
{
	struct range code = pclntab_range(writer->table);
	uint64_t limit = MIN((code.end - code.start) * MAX_BYTES_PER_CODE_BYTE, MAX_BYTES);

	for (uint32_t i = 0; i < writer->table->count; i++)
		if (!pclntab_function(writer->table, i, &writer->function) ||
		    !add_function(writer) || writer->sections[TRANSLATION_INFO]->len > limit ||
		    writer->sections[TRANSLATION_RNGLISTS]->len > limit)
			return fail(error, "is damaged at function %u", i);
	close_unit(writer);
	return writer->unit_code.end || fail(error, "describes no code");
}

bool translation_make(const struct pclntab *table, const struct machine *machine,
		      struct translation *translation, GError **error)
{
	GString **sections = translation->sections;
	g_autoptr(GHashTable) origins = g_hash_table_new(NULL, NULL);
	struct writer writer = { .table = table,
				 .machine = machine,
				 .sections = sections,
				 .lines = line_writer_new(table),
				 .origins = origins };

	for (int id = 0; id < TRANSLATION_SECTION_COUNT; id++)
		sections[id] = g_string_new(NULL);
	for (int list = 0; list < PCLNTAB_LIST_COUNT; list++)
		writer.lists[list] = g_array_new(false, false, sizeof(struct pclntab_run));
	emit_bytes(sections[TRANSLATION_ABBREV], abbreviations, sizeof(abbreviations));
	emit_byte(sections[TRANSLATION_STR], 0);
	emit_bytes(sections[TRANSLATION_STR], table->names.data, table->names.size);
	emit_bytes(sections[TRANSLATION_LINE_STR], table->files.data, table->files.size);
	emit_bytes(sections[TRANSLATION_SYMTAB], &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	frame_writer_begin(sections[TRANSLATION_FRAME], machine);

	size_t length = emit_begin_length(sections[TRANSLATION_RNGLISTS]);

	emit_bytes(sections[TRANSLATION_RNGLISTS], (uint8_t[]){ 5, 0, WORD, 0, 0, 0, 0, 0 }, 8);

	bool is_done = add_functions(&writer, error);

	emit_end_length(sections[TRANSLATION_RNGLISTS], length);
	for (int list = 0; list < PCLNTAB_LIST_COUNT; list++)
		g_array_unref(writer.lists[list]);
	line_writer_free(writer.lines);
	return is_done;
}

void translation_clear(struct translation *translation)
{
	for (int id = 0; id < TRANSLATION_SECTION_COUNT; id++)
		if (translation->sections[id])
			g_string_free(g_steal_pointer(&translation->sections[id]), true);
}
