#include "dwarf/read/lineheader.h"

struct parser {
	struct cursor cursor;
	struct form_sizes sizes;
	const struct sections *sections, *alt;
};

struct field {
	uint64_t content, form;
};

void lineheader_init(struct lineheader *header)
{
	*header = (struct lineheader){
		.directories = g_array_new(false, false, sizeof(struct lineheader_path)),
		.files = g_array_new(false, false, sizeof(struct lineheader_path)),
	};
}

void lineheader_clear(struct lineheader *header)
{
	g_clear_pointer(&header->directories, g_array_unref);
	g_clear_pointer(&header->files, g_array_unref);
}

static bool read_old_paths(struct cursor *cursor, GArray *paths, bool are_files)
{
	struct lineheader_path path = { 0 };

	while (paths->len < LINEHEADER_MAX_FILES) {
		g_array_append_val(paths, path);
		path.name = cursor_string(cursor);
		if (!path.name || !*path.name)
			return !cursor->failed;
		if (are_files) {
			path.directory = cursor_uleb(cursor);
			cursor_uleb(cursor); /* time */
			cursor_uleb(cursor); /* size */
		}
	}
	return false;
}

static const char *read_name(struct parser *parser, uint64_t form)
{
	if (form == DW_FORM_string)
		return cursor_string(&parser->cursor);

	uint64_t offset = cursor_number(&parser->cursor, parser->sizes.offset);

	if (form == DW_FORM_line_strp)
		return sections_string(parser->sections, SECTION_LINE_STR, offset);
	if (form == DW_FORM_strp)
		return sections_string(parser->sections, SECTION_STR, offset);
	if (form == DW_FORM_strp_sup || form == DW_FORM_GNU_strp_alt)
		return sections_string(parser->alt, SECTION_STR, offset);
	return NULL;
}

static bool read_path(struct parser *parser, const struct field *fields, unsigned count,
		      struct lineheader_path *path)
{
	*path = (struct lineheader_path){ 0 };
	for (const struct field *field = fields; field < fields + count; field++) {
		if (field->content == DW_LNCT_path) {
			path->name = read_name(parser, field->form);
			continue;
		}

		uint64_t value = form_read(&parser->cursor, field->form, parser->sizes);

		if (field->content == DW_LNCT_directory_index)
			path->directory = value;
	}
	return path->name && !parser->cursor.failed;
}

/* The two fields that GNU as writes. A kernel has 400,000 such entries. */
static bool read_usual_paths(const struct parser *parser, struct cursor *cursor, GArray *paths)
{
	struct cursor rest = *cursor;
	bool whole = true;

	for (guint i = 0; i < paths->len; i++) {
		struct lineheader_path *path = &g_array_index(paths, struct lineheader_path, i);

		path->name = sections_string(parser->sections, SECTION_LINE_STR,
					     cursor_number(&rest, 4));
		path->directory = cursor_uleb(&rest);
		whole &= path->name != NULL;
	}
	*cursor = rest;
	return whole && !rest.failed;
}

static bool read_paths(struct parser *parser, GArray *paths)
{
	static const struct field usual[] = { { DW_LNCT_path, DW_FORM_line_strp },
					      { DW_LNCT_directory_index, DW_FORM_udata } };
	struct cursor *cursor = &parser->cursor;
	struct field fields[16];
	unsigned field_count = cursor_byte(cursor);

	if (field_count > G_N_ELEMENTS(fields))
		return false;
	for (unsigned i = 0; i < field_count; i++) {
		fields[i].content = cursor_uleb(cursor);
		fields[i].form = cursor_uleb(cursor);
	}

	uint64_t count = cursor_uleb(cursor);

	if (count > MIN(LINEHEADER_MAX_FILES, cursor_left(cursor)))
		return false;
	g_array_set_size(paths, count);
	if (field_count == G_N_ELEMENTS(usual) && parser->sizes.offset == 4 &&
	    memcmp(fields, usual, sizeof(usual)) == 0)
		return read_usual_paths(parser, cursor, paths);
	for (uint64_t i = 0; i < count; i++)
		if (!read_path(parser, fields, field_count,
			       &g_array_index(paths, struct lineheader_path, i)))
			return false;
	return !cursor->failed;
}

static bool read_parameters(struct lineheader *header, struct cursor *cursor)
{
	header->instruction_size = cursor_byte(cursor);
	/* Several operations to an instruction is for VLIW machines, which have no probes. */
	if (header->sizes.version >= 4)
		cursor_byte(cursor);
	header->starts_as_statement = cursor_byte(cursor);
	header->line_base = (int8_t)cursor_byte(cursor);
	header->line_range = cursor_byte(cursor);
	header->opcode_base = cursor_byte(cursor);
	header->operand_counts = cursor->at;
	return header->line_range && header->opcode_base &&
	       cursor_skip(cursor, header->opcode_base - 1);
}

bool lineheader_read(struct lineheader *header, const struct sections *sections,
		     const struct sections *alt, uint64_t offset)
{
	struct cursor section = sections_cursor(sections, SECTION_LINE, offset);
	struct cursor *table = &header->program;

	g_array_set_size(header->directories, 0);
	g_array_set_size(header->files, 0);
	*table = cursor_take_unit(&section, &header->sizes.offset);

	uint64_t version = cursor_number(table, 2);

	header->sizes.version = version;
	if (version >= 5) {
		header->sizes.address = cursor_byte(table) == 4 ? 4 : 8;
		cursor_byte(table); /* the size of a segment selector */
	}

	struct parser parser = { cursor_take(table, cursor_number(table, header->sizes.offset)),
				 header->sizes, sections, alt };

	if (version < 2 || version > 5 || !read_parameters(header, &parser.cursor))
		return false;
	if (version < 5)
		return read_old_paths(&parser.cursor, header->directories, false) &&
		       read_old_paths(&parser.cursor, header->files, true);
	return read_paths(&parser, header->directories) && read_paths(&parser, header->files);
}
