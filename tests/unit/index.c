/* Compares the index and the line tables with libdw: on every fixture, or on the files named. */
#include "dwarf/binary/debuginfo.h"
#include "dwarf/names/indexkey.h"
#include "tests/support/oracle.h"
#include "tests/support/scratch.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#define SAMPLES 500

struct subject {
	struct elffile *file;
	struct debuginfo *info;
	const struct index *index;
	struct oracle oracle;
};

typedef GArray *(*lookup)(const struct index *index, const char *key);

static void assert_same(GArray *found, GArray *expected, const char *what)
{
	size_t size = g_array_get_element_size(expected);

	if (found->len != expected->len ||
	    (found->len && memcmp(found->data, expected->data, found->len * size) != 0))
		g_error("'%s': the index has %u DIEs and libdw %u, or they differ", what,
			found->len, expected->len);
}

static void assert_named(struct subject *subject, die_ref ref, const char *key)
{
	Dwarf_Die die;
	size_t length;

	g_assert_true(debuginfo_die(subject->info, ref, &die));
	g_assert_nonnull(dwarf_diename(&die));

	const char *start = indexkey_find(dwarf_diename(&die), &length);

	g_assert_cmpmem(start, length, key, strlen(key));
}

/* Checks each linkage name against libdw's, and clears it, as the oracle has none. */
static void check_symbols(struct subject *subject, GArray *functions)
{
	for (guint i = 0; i < functions->len; i++) {
		struct index_function *function =
			&g_array_index(functions, struct index_function, i);
		const char *symbol = debuginfo_symbol(subject->info, function);
		Dwarf_Attribute attribute;
		Dwarf_Die die;

		g_assert_true(debuginfo_die(subject->info, function->die, &die));
		if (symbol)
			g_assert_cmpstr(symbol, ==,
					dwarf_formstring(dwarf_attr_integrate(
						&die, DW_AT_linkage_name, &attribute)));
		function->symbol = 0;
	}
}

/* Returns the number of keys that have DIEs. */
static size_t compare_names(struct subject *subject, GHashTable *table, lookup look_up)
{
	GHashTableIter all;
	GArray *expected;
	size_t count = 0;
	char *key;

	g_hash_table_iter_init(&all, table);
	while (g_hash_table_iter_next(&all, (void **)&key, (void **)&expected)) {
		g_autoptr(GArray) found = look_up(subject->index, key);

		if (look_up == index_functions)
			check_symbols(subject, found);
		assert_same(found, expected, key);
		if (found->len)
			assert_named(subject, *(die_ref *)found->data, key);
		count += found->len > 0;
	}
	return count;
}

static void compare_keys(const struct subject *subject, size_t expected_count)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	struct index_keys place = { 0 };

	for (const char *key; (key = index_next_key(subject->index, &place));) {
		const GArray *expected = g_hash_table_lookup(subject->oracle.functions, key);

		g_assert_true(expected && expected->len);
		g_hash_table_add(seen, (void *)key);
	}
	g_assert_cmpuint(g_hash_table_size(seen), ==, expected_count);
}

static void compare_address(const struct subject *subject, uint64_t address)
{
	g_autoptr(GArray) found = index_functions_at(subject->index, address);
	g_autoptr(GArray) expected = g_array_new(false, false, sizeof(die_ref));
	die_ref last = 0;

	for (guint i = 0; i < subject->oracle.ranges->len; i++) {
		const struct oracle_range *range =
			&g_array_index(subject->oracle.ranges, struct oracle_range, i);

		if (range->start <= address && address < range->end && range->die != last) {
			last = range->die;
			g_array_append_val(expected, last);
		}
	}
	assert_same(found, expected, "an address");
}

/* The DIEs that debuginfo_die() gives must lead libdw to the same addresses. */
static void assert_has_range(struct subject *subject, const struct oracle_range *range)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t at = 0;
	Dwarf_Die die;

	g_assert_true(debuginfo_die(subject->info, range->die, &die));
	do {
		at = dwarf_ranges(&die, at, &base, &start, &end);
		g_assert_cmpint(at, >, 0);
	} while (start != range->start || end != range->end);
}

static void compare_ranges(struct subject *subject)
{
	const GArray *ranges = subject->oracle.ranges;

	for (guint i = 0; i < ranges->len; i++) {
		const struct oracle_range *range = &g_array_index(ranges, struct oracle_range, i);

		assert_has_range(subject, range);
		if (i % (ranges->len / SAMPLES + 1))
			continue;
		compare_address(subject, range->start - 1);
		compare_address(subject, range->start);
		compare_address(subject, range->end - 1);
		compare_address(subject, range->end);
	}
}

static int compare_rows(const void *left, const void *right)
{
	return memcmp(left, right, offsetof(struct line_row, end_sequence));
}

static struct line_row row_of(Dwarf_Line *line)
{
	struct line_row row = { 0 };
	Dwarf_Files *files;
	int number, column;
	size_t file;

	dwarf_lineaddr(line, &row.address);
	dwarf_lineno(line, &number);
	dwarf_linecol(line, &column);
	dwarf_line_file(line, &files, &file);
	dwarf_linebeginstatement(line, &row.is_statement);
	dwarf_lineprologueend(line, &row.prologue_end);
	dwarf_lineendsequence(line, &row.end_sequence);
	row.line = number;
	row.column = column;
	row.file = file;
	return row;
}

/* libdw keeps the rows of dropped functions, and cannot tell which they are. */
static void compare_lines(const struct subject *subject, Dwarf_Die *unit, struct linetab *table)
{
	g_autoptr(GArray) ours = g_array_new(false, false, sizeof(struct line_row));
	g_autoptr(GArray) theirs = g_array_new(false, false, sizeof(struct line_row));
	bool has_dropped = false;
	size_t count, matched = 0;
	const struct line_row *rows = linetab_rows(table, &count);
	Dwarf_Lines *lines;

	g_assert_true(linetab_is_complete(table));
	g_array_append_vals(ours, rows, count);
	for (guint i = 0; i < ours->len; i++)
		g_array_index(ours, struct line_row, i).view = 0;
	g_assert_cmpint(dwarf_getsrclines(unit, &lines, &count), ==, 0);
	for (size_t i = 0; i < count; i++) {
		struct line_row row = row_of(dwarf_onesrcline(lines, i));

		has_dropped |= !row.end_sequence && !elffile_is_code(subject->file, row.address);
		/* Go writes sequences that are only their end. */
		has_dropped |= row.end_sequence &&
			       (!i || row_of(dwarf_onesrcline(lines, i - 1)).end_sequence);
		g_array_append_val(theirs, row);
	}
	g_array_sort(ours, compare_rows);
	g_array_sort(theirs, compare_rows);
	for (guint i = 0; i < theirs->len && matched < ours->len; i++)
		matched += !compare_rows(&g_array_index(theirs, struct line_row, i),
					 &g_array_index(ours, struct line_row, matched));
	g_assert_cmpuint(matched, ==, ours->len);
	if (!has_dropped)
		g_assert_cmpuint(ours->len, ==, theirs->len);
}

static void note_file(GHashTable *units_by_file, const char *path, die_ref root)
{
	const char *base_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	GArray *units = g_hash_table_lookup(units_by_file, base_name);

	if (!units) {
		units = g_array_new(false, false, sizeof(die_ref));
		g_hash_table_insert(units_by_file, (void *)base_name, units);
	}
	if (!units->len || g_array_index(units, die_ref, units->len - 1) != root)
		g_array_append_val(units, root);
}

static void compare_files(struct oracle_unit *unit, struct linetab *table,
			  GHashTable *units_by_file)
{
	Dwarf_Files *files;
	size_t count;

	g_assert_cmpint(dwarf_getsrcfiles(&unit->die, &files, &count), ==, 0);
	g_assert_cmpuint(linetab_file_count(table), ==, count);
	for (size_t i = 0; i < count; i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL);
		const struct source_file *file = linetab_file(table, i);

		if (!file) {
			g_assert_cmpstr(path, ==, "???");
			continue;
		}
		note_file(units_by_file, path, unit->root);
		g_assert_true(g_str_has_suffix(file->path, file->name));
		if (g_path_is_absolute(path) || g_path_is_absolute(file->directory)) {
			g_autofree char *expected = g_canonicalize_filename(
				path, g_path_is_absolute(path) ? NULL : file->directory);

			g_assert_cmpstr(file->path, ==, expected);
		}
	}
}

/* elfutils 0.192 and 0.196 call the 64-bit line tables of clang 19 and 21 invalid. */
static bool is_beyond_libdw(Dwarf_Die *unit)
{
	uint8_t offset_size = 0;
	Dwarf_Lines *lines;
	size_t count;

	dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
	return offset_size == 8 && dwarf_getsrclines(unit, &lines, &count);
}

static void compare_units(struct subject *subject)
{
	g_autoptr(GHashTable) units_by_file =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
	GHashTableIter all;
	GArray *expected;
	char *base_name;

	for (guint i = 0; i < subject->oracle.units->len; i++) {
		struct oracle_unit *unit =
			&g_array_index(subject->oracle.units, struct oracle_unit, i);
		Dwarf_Die root;

		g_assert_true(debuginfo_die(subject->info, unit->root, &root));

		struct linetab *table = debuginfo_lines(subject->info, root.cu);

		g_assert_nonnull(table);
		if (is_beyond_libdw(&unit->die))
			continue;
		compare_files(unit, table, units_by_file);
		compare_lines(subject, &unit->die, table);
	}
	g_hash_table_iter_init(&all, units_by_file);
	while (g_hash_table_iter_next(&all, (void **)&base_name, (void **)&expected)) {
		g_autoptr(GArray) found = index_units_with_file(subject->index, base_name);

		assert_same(found, expected, base_name);
	}
}

static void compare_all(struct subject *subject, struct elffile *alt)
{
	g_autoptr(GError) error = NULL;
	/* A module's DWARF is moved out of its file, and the oracle still reads its own. */
	g_autoptr(elffile) file = elffile_open(subject->file->path, NULL);

	subject->info = debuginfo_open(file, alt, &error);
	g_assert_no_error(error);
	subject->index = debuginfo_index(subject->info);
	compare_keys(subject, compare_names(subject, subject->oracle.functions, index_functions));
	compare_names(subject, subject->oracle.variables, index_variables);
	compare_names(subject, subject->oracle.types, index_types);
	compare_ranges(subject);
	compare_units(subject);
	g_assert_cmpstr(debuginfo_gap(subject->info), ==, NULL);
	debuginfo_free(subject->info);
}

/* elfutils 0.188 cannot inflate zstd, so it gets a plain copy. */
static int open_for_libdw(const char *path, const char *folder)
{
	g_autofree char *copy = g_build_filename(folder, "plain", NULL);

	if (!strstr(path, "/zstd/"))
		return open(path, O_RDONLY);
	scratch_run("objcopy", "--decompress-debug-sections", path, copy, NULL);
	return open(copy, O_RDONLY);
}

static struct elffile *open_companion(Dwarf *dwarf)
{
	const void *build_id;
	const char *path;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &build_id) > 0 ? elffile_open(path, NULL)
									 : NULL;
}

static void test_file(const void *path)
{
	g_autoptr(scratch) folder = scratch_new();
	g_autoptr(elffile) file = elffile_open(path, NULL);
	struct subject subject = { .file = file };
	int fd = open_for_libdw(path, folder);
	Dwarf *own = dwarf_begin(fd, DWARF_C_READ);
	Dwarf_Addr bias;

	g_assert_nonnull(file);

	Dwarf *dwarf = file->module ? dwfl_module_getdwarf(file->module, &bias) : own;
	g_autoptr(elffile) alt = open_companion(dwarf);

	oracle_walk(&subject.oracle, dwarf, file);
	/* A library written in assembly may have only its variables described. */
	g_assert_true(subject.oracle.ranges->len || g_hash_table_size(subject.oracle.variables));
	g_setenv("PROBE_CACHE_DIR", folder, true);
	compare_all(&subject, alt);
	/* Once more, which for a large file is from the cache. */
	compare_all(&subject, alt);
	oracle_clear(&subject.oracle);
	dwarf_end(own);
	close(fd);
}

static void add_test(const char *path)
{
	g_autofree char *name = g_strconcat("/index/", g_path_skip_root(path) ?: path, NULL);

	g_test_add_data_func(name, g_intern_string(path), test_file);
}

static void add_fixtures(void)
{
	glob_t found;

	g_assert_cmpint(glob("build/fixtures/*/*/*", 0, NULL, &found), ==, 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		bool is_part = g_regex_match_simple(
			"(\\.o|\\.dwo|/dwp[^/]*/.*|/dwz5/.*|/common\\.debug)$", path, 0, 0);
		g_autoptr(elffile) file = is_part ? NULL : elffile_open(path, NULL);

		if (file && elffile_has_dwarf(file))
			add_test(path);
	}
	globfree(&found);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	for (int i = 1; i < argc; i++)
		add_test(argv[i]);
	if (argc == 1)
		add_fixtures();
	return g_test_run();
}
