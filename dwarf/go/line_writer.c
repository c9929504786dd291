#include "dwarf/go/line_writer.h"

#include "dwarf/go/emit.h"

#include <dwarf.h>

#define LINE_BASE (-3)
#define LINE_RANGE 10
#define OPCODE_BASE (DW_LNS_set_file + 1)

struct line_writer {
	const struct pclntab *table;
	GString *program;
	GArray *paths; /* of uint32_t, for the files from 1 on */
	GHashTable *numbers; /* of those paths */
};

struct row {
	uint32_t position;
	unsigned file;
	int64_t line;
};

struct line_writer *line_writer_new(const struct pclntab *table)
{
	struct line_writer writer = { table, g_string_new(NULL),
				      g_array_new(false, false, sizeof(uint32_t)),
				      g_hash_table_new(NULL, NULL) };

	return g_memdup2(&writer, sizeof(writer));
}

void line_writer_free(struct line_writer *writer)
{
	g_string_free(writer->program, true);
	g_array_unref(writer->paths);
	g_hash_table_unref(writer->numbers);
	g_free(writer);
}

static unsigned file_number(struct line_writer *writer, const struct pclntab_function *function,
			    int32_t value)
{
	uint32_t path = pclntab_file(writer->table, function, value);
	unsigned number =
		GPOINTER_TO_UINT(g_hash_table_lookup(writer->numbers, GUINT_TO_POINTER(path)));

	if (number || path == PCLNTAB_NONE)
		return number;
	g_array_append_val(writer->paths, path);
	g_hash_table_insert(writer->numbers, GUINT_TO_POINTER(path),
			    GUINT_TO_POINTER(writer->paths->len));
	return writer->paths->len;
}

unsigned line_writer_file_at(struct line_writer *writer, const struct pclntab_function *function,
			     GArray *const *lists, uint32_t position)
{
	const struct pclntab_run *run = pclntab_run_at(lists[PCLNTAB_FILES], position);

	return run ? file_number(writer, function, run->value) : 0;
}

static void emit_row(GString *program, const struct row *before, const struct row *row)
{
	int64_t lines = row->line - before->line;
	uint64_t bytes = row->position - before->position;

	if (row->file != before->file) {
		emit_byte(program, DW_LNS_set_file);
		emit_uleb(program, row->file);
	}
	if (lines < LINE_BASE || lines >= LINE_BASE + LINE_RANGE) {
		emit_byte(program, DW_LNS_advance_line);
		emit_sleb(program, lines);
		lines = 0;
	}
	if (bytes >= (UINT8_MAX - OPCODE_BASE) / LINE_RANGE) {
		emit_byte(program, DW_LNS_advance_pc);
		emit_uleb(program, bytes);
		bytes = 0;
	}
	emit_byte(program, OPCODE_BASE + bytes * LINE_RANGE + lines - LINE_BASE);
}

/* The value at `position`, which only grows between calls. Lowers `end` to where that ends. */
static int32_t advance(const GArray *runs, guint *next, uint32_t position, uint32_t *end)
{
	for (; *next < runs->len; ++*next) {
		const struct pclntab_run *run = &g_array_index(runs, struct pclntab_run, *next);

		if (run->end > position) {
			*end = MIN(*end, run->end);
			return run->value;
		}
	}
	return -1;
}

/* A row starts wherever the file, the line or the inlined call changes. */
void line_writer_add(struct line_writer *writer, const struct pclntab_function *function,
		     GArray *const *lists, uint32_t size)
{
	GString *program = writer->program;
	guint next[PCLNTAB_LIST_COUNT] = { 0 };
	struct row before = { .file = 1, .line = 1 };
	int32_t known_file = -1;
	unsigned number = 0;

	emit_bytes(program, (uint8_t[]){ 0, 1 + sizeof(uint64_t), DW_LNE_set_address }, 3);
	emit_number(program, function->range.start, sizeof(uint64_t));
	for (uint32_t position = 0, end = size; position < size; position = end, end = size) {
		int32_t values[PCLNTAB_LIST_COUNT];

		for (int list = PCLNTAB_FILES; list <= PCLNTAB_INLINED_CALLS; list++)
			values[list] = advance(lists[list], &next[list], position, &end);
		if (values[PCLNTAB_FILES] != known_file)
			number = file_number(writer, function, values[PCLNTAB_FILES]);
		known_file = values[PCLNTAB_FILES];

		struct row row = { position, number, number ? MAX(values[PCLNTAB_LINES], 0) : 0 };

		emit_row(program, &before, &row);
		before = row;
	}
	emit_byte(program, DW_LNS_advance_pc);
	emit_uleb(program, size - before.position);
	emit_bytes(program, (uint8_t[]){ 0, 1, DW_LNE_end_sequence }, 3);
}

void line_writer_flush(struct line_writer *writer, GString *section)
{
	static const uint8_t parameters[] = {
		/* The instruction's size, its operations, and is_stmt. */
		1, 1, 1, (uint8_t)LINE_BASE, LINE_RANGE, OPCODE_BASE,
		/* The operands of each opcode. */
		0, 1, 1, 1,
		/* One directory, with an empty name. */
		1, DW_LNCT_path, DW_FORM_string, 1, 0,
		/* The form of a file. */
		1, DW_LNCT_path, DW_FORM_line_strp
	};
	size_t length = emit_begin_length(section);

	emit_number(section, 5, 2);
	emit_number(section, sizeof(uint64_t), 2);

	size_t header_length = emit_begin_length(section);

	emit_bytes(section, parameters, sizeof(parameters));
	emit_uleb(section, writer->paths->len + 1);
	emit_number(section, writer->table->files.size - 1, 4); /* file 0 has an empty name */
	for (guint i = 0; i < writer->paths->len; i++)
		emit_number(section, g_array_index(writer->paths, uint32_t, i), 4);
	emit_end_length(section, header_length);
	emit_bytes(section, writer->program->str, writer->program->len);
	emit_end_length(section, length);

	g_string_truncate(writer->program, 0);
	g_array_set_size(writer->paths, 0);
	g_hash_table_remove_all(writer->numbers);
}
