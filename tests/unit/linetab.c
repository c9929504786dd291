/* What libdw cannot vouch for in a line table: views, dropped sequences, and clean paths. */
#include "dwarf/base/bisect.h"
#include "tests/support/sample.h"

#define LINE_BASE 0
#define LINE_RANGE 4
#define OPCODE_BASE 13
#define SPECIAL(addresses, lines) (OPCODE_BASE + LINE_RANGE * (addresses) + (lines))
#define END_SEQUENCE 0, 1, DW_LNE_end_sequence

static GByteArray *begin_table(struct sample *dwarf)
{
	static const char paths[] = "../include\0/usr//lib/.\0\0"
				    "./main.c\0\0\0\0"
				    "a/../b.h\0\1\0\0"
				    "c.h\0\2\0\0"
				    "../../../d.h\0\0\0\0";

	sample_init(dwarf, true);
	sample_add_unit(dwarf, "f", SAMPLE_CODE);

	GByteArray *lines = dwarf->sections[SECTION_LINE];

	SAMPLE_PUT(lines, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 1, true, LINE_BASE, LINE_RANGE,
		   OPCODE_BASE);
	SAMPLE_PUT(lines, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1);
	g_byte_array_append(lines, (const uint8_t *)paths, sizeof(paths));
	sample_end_length(lines, 6);
	return lines;
}

static void set_address(GByteArray *lines, uint64_t address)
{
	SAMPLE_PUT(lines, 0, 9, DW_LNE_set_address);
	sample_put_number(lines, address, 8);
}

static struct linetab *open_table(struct sample *dwarf, struct sample_view *opened)
{
	Dwarf_Die die;

	sample_end_length(dwarf->sections[SECTION_LINE], 0);
	*opened = sample_view(dwarf);

	g_autoptr(GArray) units = index_units_with_file(debuginfo_index(opened->info), "b.h");

	g_assert_cmpuint(units->len, ==, 1);
	g_assert_true(debuginfo_die(opened->info, g_array_index(units, die_ref, 0), &die));
	return debuginfo_lines(opened->info, die.cu);
}

/* Each row is written as OFFSET.VIEW:LINE. */
static void assert_rows(struct linetab *table, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);
	size_t count;
	const struct line_row *rows = linetab_rows(table, &count);

	for (const struct line_row *row = rows; row < rows + count; row++)
		g_string_append_printf(text, "%d.%u:%u%s", (int)(row->address - SAMPLE_CODE),
				       row->view, row->line, row->end_sequence ? ";" : " ");
	g_assert_cmpstr(text->str, ==, expected);
}

static void test_views(void)
{
	g_auto(sample) dwarf;
	g_auto(view) opened;
	GByteArray *lines = begin_table(&dwarf);

	set_address(lines, SAMPLE_CODE);
	SAMPLE_PUT(lines, DW_LNS_copy, SPECIAL(0, 1), DW_LNS_advance_pc, 0, DW_LNS_copy);
	SAMPLE_PUT(lines, SPECIAL(2, 1), DW_LNS_fixed_advance_pc, 3, 0, DW_LNS_copy);
	set_address(lines, SAMPLE_CODE + 5);
	SAMPLE_PUT(lines, DW_LNS_copy, DW_LNS_const_add_pc, DW_LNS_copy, DW_LNS_advance_pc, 1,
		   END_SEQUENCE);
	assert_rows(open_table(&dwarf, &opened),
		    "0.0:1 0.1:2 0.2:2 2.0:3 5.1:3 5.0:3 65.0:3 66.0:3;");
}

static void test_sequences(void)
{
	static const uint64_t starts[] = { SAMPLE_CODE + 8, 0, SAMPLE_CODE, UINT64_MAX };
	g_auto(sample) dwarf;
	g_auto(view) opened;
	GByteArray *lines = begin_table(&dwarf);

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		set_address(lines, starts[i]);
		/* The dropped ones run on into real code. */
		SAMPLE_PUT(lines, SPECIAL(0, i), DW_LNS_advance_pc, 0x80, 0x20, DW_LNS_copy,
			   END_SEQUENCE);
	}

	struct linetab *table = open_table(&dwarf, &opened);

	assert_rows(table, "0.0:3 4096.0:3 4096.1:3;8.0:1 4104.0:1 4104.1:1;");
	g_assert_true(linetab_is_complete(table));
}

static void test_unfinished_sequence(void)
{
	g_auto(sample) dwarf;
	g_auto(view) opened;
	GByteArray *lines = begin_table(&dwarf);

	set_address(lines, SAMPLE_CODE);
	SAMPLE_PUT(lines, DW_LNS_copy, SPECIAL(1, 1));

	struct linetab *table = open_table(&dwarf, &opened);

	assert_rows(table, "");
	g_assert_false(linetab_is_complete(table));
}

/* Appends a sequence of random steps to the program, and the rows that it means to `expected`. */
static void put_long_sequence(GRand *random, GByteArray *lines, uint64_t start, GArray *expected)
{
	struct line_row row = { .address = start, .line = 1, .is_statement = true };

	set_address(lines, start);
	for (unsigned i = 0; i < 1500; i++) {
		unsigned bytes = g_rand_int_range(random, 0, 4) == 0;
		unsigned down = g_rand_int_range(random, 0, LINE_RANGE);

		if (g_rand_int_range(random, 0, 50) == 0) {
			row.column = g_rand_int_range(random, 0, 100);
			row.is_statement = !row.is_statement;
			SAMPLE_PUT(lines, DW_LNS_set_column, row.column, DW_LNS_negate_stmt);
		}
		SAMPLE_PUT(lines, SPECIAL(bytes, down));
		row.address += bytes;
		row.line += down;
		row.view = bytes || !i ? 0 : row.view + 1;
		g_array_append_val(expected, row);
	}
	SAMPLE_PUT(lines, END_SEQUENCE);
}

static char *rows_within(const struct line_row *rows, size_t count, uint64_t start, uint64_t end)
{
	GString *text = g_string_new(NULL);

	for (const struct line_row *row = rows; row < rows + count; row++)
		if (row->address >= start && row->address < end && !row->end_sequence)
			g_string_append_printf(
				text, "%d.%u:%u:%u%s ", (int)(row->address - SAMPLE_CODE),
				row->view, row->line, row->column, row->is_statement ? "s" : "");
	return g_string_free(text, false);
}

static void test_part_of_long_sequences(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GArray) expected = g_array_new(false, false, sizeof(struct line_row));
	g_auto(sample) dwarf;
	g_auto(view) opened;
	GByteArray *lines = begin_table(&dwarf);

	put_long_sequence(random, lines, SAMPLE_CODE + 500, expected);
	put_long_sequence(random, lines, SAMPLE_CODE, expected);
	g_array_sort(expected, bisect_compare);

	struct linetab *table = open_table(&dwarf, &opened);

	for (uint64_t i = 0; i < 1000; i++) {
		/* Every start comes once, out of order. */
		uint64_t start = SAMPLE_CODE + i * 377 % 1000;
		uint64_t end = start + g_rand_int_range(random, 1, 20);
		size_t count;
		const struct line_row *rows = linetab_rows_around(table, start, end, &count);
		g_autofree char *found = rows_within(rows, count, start, end);
		g_autofree char *meant =
			rows_within((void *)expected->data, expected->len, start, end);

		g_assert_cmpstr(found, ==, meant);
		g_assert_cmpuint(count, <, expected->len / 4);
	}
}

static void test_a_sequence_that_goes_backwards(void)
{
	g_auto(sample) dwarf;
	g_auto(view) opened;
	GByteArray *lines = begin_table(&dwarf);
	size_t count;

	for (uint64_t start = SAMPLE_CODE; start < SAMPLE_CODE + 40; start += 10) {
		set_address(lines, start);
		SAMPLE_PUT(lines, DW_LNS_copy, SPECIAL(1, 1));
		for (unsigned i = 0; start == SAMPLE_CODE + 30 && i < 2000; i++) {
			set_address(lines, 1);
			SAMPLE_PUT(lines, DW_LNS_copy);
		}
		SAMPLE_PUT(lines, END_SEQUENCE);
	}

	const struct line_row *rows = linetab_rows_around(
		open_table(&dwarf, &opened), SAMPLE_CODE + 10, SAMPLE_CODE + 20, &count);
	g_autofree char *found = rows_within(rows, count, 0, UINT64_MAX);

	g_assert_cmpstr(found, ==, "0.0:1:0s 1.0:2:0s 10.0:1:0s 11.0:2:0s ");
}

static void test_paths(void)
{
	g_auto(sample) dwarf;
	g_auto(view) opened;

	begin_table(&dwarf);

	struct linetab *table = open_table(&dwarf, &opened);

	g_assert_cmpuint(linetab_file_count(table), ==, 5);
	g_assert_null(linetab_file(table, 0));
	g_assert_cmpstr(linetab_file(table, 1)->name, ==, "main.c");
	g_assert_cmpstr(linetab_file(table, 1)->path, ==, "/src/build/main.c");
	g_assert_cmpstr(linetab_file(table, 1)->directory, ==, "/src/build");
	g_assert_cmpstr(linetab_file(table, 2)->name, ==, "/src/include/b.h");
	g_assert_cmpstr(linetab_file(table, 3)->path, ==, "/usr/lib/c.h");
	g_assert_cmpstr(linetab_file(table, 4)->path, ==, "/d.h");
	g_assert_null(linetab_file(table, 5));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/linetab/views", test_views);
	g_test_add_func("/linetab/sequences", test_sequences);
	g_test_add_func("/linetab/unfinished-sequence", test_unfinished_sequence);
	g_test_add_func("/linetab/part-of-long-sequences", test_part_of_long_sequences);
	g_test_add_func("/linetab/a-sequence-that-goes-backwards",
			test_a_sequence_that_goes_backwards);
	g_test_add_func("/linetab/paths", test_paths);
	return g_test_run();
}
