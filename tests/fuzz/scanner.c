/* The DWARF scanner, the index that it makes, and line tables. */
#include "dwarf/index/index.h"
#include "dwarf/index/scan.h"
#include "dwarf/read/linetab.h"
#include "tests/fuzz/fuzz.h"

/* An input is a byte for the byte order, then the sections by number with this between them. */
#define SEPARATOR "<section>"

static void split_sections(const uint8_t *data, size_t size, struct sections *sections)
{
	for (enum section_id id = 0; id < SECTION_COUNT && size; id++) {
		const uint8_t *separator = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
		size_t length = separator ? (size_t)(separator - data) : size;
		size_t used = separator ? length + strlen(SEPARATOR) : size;

		/* As sections_open() does. */
		while ((id == SECTION_STR || id == SECTION_LINE_STR) && length && data[length - 1])
			length--;
		sections->bytes[id] = (struct bytes){ g_memdup2(data, length), length };
		sections->stored_size += length;
		data += used;
		size -= used;
	}
}

static void read_line_tables(const struct elffile *file, const struct sections *sections)
{
	struct cursor section = sections_cursor(sections, SECTION_LINE, 0);
	struct linetab_source source = { .file = file, .sections = sections };
	uint8_t offset_size;
	size_t count;

	for (; cursor_left(&section); cursor_take_unit(&section, &offset_size)) {
		source.offset = sections->bytes[SECTION_LINE].size - cursor_left(&section);

		struct linetab *table = linetab_open(&source);

		if (!table)
			continue;
		for (size_t i = 0; i <= linetab_file_count(table); i++)
			linetab_file(table, i);

		const struct line_row *rows = linetab_rows(table, &count);

		g_assert_true(!count || rows[count - 1].end_sequence);
		linetab_free(table);
	}
}

static void check_index(struct scan *found)
{
	struct index *index = index_open(found->parts, found->count);
	struct index_keys place = { 0 };

	g_assert_nonnull(index);
	for (const char *key; (key = index_next_key(index, &place));) {
		g_autoptr(GArray) functions = index_functions(index, key);

		g_assert_cmpuint(functions->len, >, 0);
	}
	index_free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct section code = { .header = { .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					    .sh_addr = 1,
					    .sh_size = INT32_MAX } };
	struct elffile file = { .path = "input", .sections = &code, .section_count = 1 };
	struct sections sections = { .path = file.path, .big_endian = size && data[0] == 'B' };

	if (!size)
		return 0;
	split_sections(data + 1, size - 1, &sections);

	/* The file is its own dwz companion. */
	g_autoptr(unitlist) alt = unitlist_read(&sections, REF_FILE_ALT, NULL);
	g_autoptr(unitlist) units = unitlist_read(&sections, REF_FILE_MAIN, alt);
	g_autoptr(scan) found = scan_run(&file, units, NULL);

	if (found)
		check_index(found);
	read_line_tables(&file, &sections);
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		g_free((void *)sections.bytes[id].data);
	return 0;
}
