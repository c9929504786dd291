/* The scanner on DWARF that no compiler here writes: rare forms, damage, and traps. */
#include "dwarf/index/scanunit.h"
#include "tests/support/sample.h"
#include "tests/support/scratch.h"

#include <sys/stat.h>
#include <unistd.h>

#define FREE SAMPLE_FIRST_FREE_CODE
#define INFO(sample) ((sample).sections[SECTION_INFO])
#define ABBREV(sample) ((sample).sections[SECTION_ABBREV])

static void assert_says(const char *message, const char *part)
{
	if (!message || !strstr(message, part))
		g_error("'%s' is not in: %s", part, message ?: "no message");
}

static void put_inlined(GByteArray *info, uint32_t origin)
{
	SAMPLE_PUT(info, SAMPLE_INLINED);
	sample_put_number(info, origin, 4);
	sample_put_number(info, SAMPLE_CODE, 8);
	SAMPLE_PUT(info, 1);
}

/* A function after a DIE of each form is found only if that form's size is right. */
static void test_every_form(void)
{
	static const struct {
		uint8_t form, size, value[17];
	} forms[] = {
		{ DW_FORM_addr, 8, { 9 } },
		{ DW_FORM_block2, 4, { 2, 0, 9, 9 } },
		{ DW_FORM_block4, 5, { 1, 0, 0, 0, 9 } },
		{ DW_FORM_data2, 2, { 9, 9 } },
		{ DW_FORM_data4, 4, { 9 } },
		{ DW_FORM_data8, 8, { 9 } },
		{ DW_FORM_string, 2, { 9, 0 } },
		{ DW_FORM_block, 4, { 0x82, 0, 9, 9 } },
		{ DW_FORM_block1, 2, { 1, 9 } },
		{ DW_FORM_data1, 1, { 9 } },
		{ DW_FORM_flag, 1, { 9 } },
		{ DW_FORM_sdata, 2, { 0xff, 0x7f } },
		{ DW_FORM_strp, 4, { 9 } },
		{ DW_FORM_udata, 3, { 0x80, 0x80, 9 } },
		{ DW_FORM_ref_addr, 4, { 9 } },
		{ DW_FORM_ref1, 1, { 9 } },
		{ DW_FORM_ref2, 2, { 9 } },
		{ DW_FORM_ref4, 4, { 9 } },
		{ DW_FORM_ref8, 8, { 9 } },
		{ DW_FORM_ref_udata, 2, { 0x80, 9 } },
		{ DW_FORM_indirect, 3, { DW_FORM_data2, 9, 9 } },
		{ DW_FORM_sec_offset, 4, { 9 } },
		{ DW_FORM_exprloc, 2, { 1, 9 } },
		{ DW_FORM_flag_present, 0, { 0 } },
		{ DW_FORM_strx, 2, { 0x80, 9 } },
		{ DW_FORM_addrx, 2, { 0x80, 9 } },
		{ DW_FORM_strp_sup, 4, { 9 } },
		{ DW_FORM_data16, 16, { 9 } },
		{ DW_FORM_line_strp, 4, { 9 } },
		{ DW_FORM_ref_sig8, 8, { 9 } },
		{ DW_FORM_loclistx, 2, { 0x80, 9 } },
		{ DW_FORM_rnglistx, 2, { 0x80, 9 } },
		{ DW_FORM_strx1, 1, { 9 } },
		{ DW_FORM_strx2, 2, { 9 } },
		{ DW_FORM_strx3, 3, { 9 } },
		{ DW_FORM_strx4, 4, { 9 } },
		{ DW_FORM_addrx1, 1, { 9 } },
		{ DW_FORM_addrx2, 2, { 9 } },
		{ DW_FORM_addrx3, 3, { 9 } },
		{ DW_FORM_addrx4, 4, { 9 } },
	};
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);

	size_t unit = sample_begin_unit(&dwarf);

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		/* The codes fall, and have gaps. */
		uint8_t code = 120 - 2 * i;

		SAMPLE_PUT(ABBREV(dwarf), code, DW_TAG_label, DW_CHILDREN_no, DW_AT_description,
			   forms[i].form, 0, 0);
		SAMPLE_PUT(INFO(dwarf), code);
		g_byte_array_append(INFO(dwarf), forms[i].value, forms[i].size);
		sample_begin_function(&dwarf, "after", SAMPLE_CODE);
		SAMPLE_PUT(INFO(dwarf), 0);
	}
	sample_end_unit(&dwarf, unit);

	g_auto(view) opened = sample_view(&dwarf);

	g_assert_cmpuint(sample_count_functions(&opened, "after"), ==, G_N_ELEMENTS(forms));
	g_assert_null(debuginfo_gap(opened.info));
}

static void test_dropped_and_nested_functions(void)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);

	size_t unit = sample_begin_unit(&dwarf);
	size_t outer = sample_begin_function(&dwarf, "outer", SAMPLE_CODE);
	size_t dropped = sample_begin_function(&dwarf, "dropped", 0);

	put_inlined(INFO(dwarf), outer);
	sample_begin_function(&dwarf, "inner", SAMPLE_CODE + 16);
	SAMPLE_PUT(INFO(dwarf), 0, 0);
	put_inlined(INFO(dwarf), dropped);
	SAMPLE_PUT(INFO(dwarf), 0);
	sample_end_unit(&dwarf, unit);

	g_auto(view) opened = sample_view(&dwarf);
	g_autoptr(GArray) copies = index_functions(debuginfo_index(opened.info), "dropped");

	g_assert_cmpuint(sample_count_functions(&opened, "outer"), ==, 1);
	g_assert_cmpuint(sample_count_functions(&opened, "inner"), ==, 1);
	g_assert_cmpuint(copies->len, ==, 1);
	g_assert_cmpuint(g_array_index(copies, struct index_function, 0).outer, ==, outer);
}

static void test_reference_cycle(void)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);

	size_t unit = sample_begin_unit(&dwarf);

	sample_begin_function(&dwarf, "sound", SAMPLE_CODE);
	put_inlined(INFO(dwarf), INFO(dwarf)->len);
	SAMPLE_PUT(INFO(dwarf), 0);
	sample_end_unit(&dwarf, unit);

	g_auto(view) opened = sample_view(&dwarf);

	g_assert_cmpuint(sample_count_functions(&opened, "sound"), ==, 1);
	assert_says(debuginfo_gap(opened.info), "names in the unit at offset 0");
}

static void test_damaged_unit_is_left_out(void)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);

	size_t unit = sample_begin_unit(&dwarf);

	sample_begin_function(&dwarf, "lost", SAMPLE_CODE);
	SAMPLE_PUT(INFO(dwarf), 99);
	sample_end_unit(&dwarf, unit);
	sample_add_unit(&dwarf, "kept", SAMPLE_CODE + 16);

	g_auto(view) opened = sample_view(&dwarf);

	g_assert_cmpuint(sample_count_functions(&opened, "lost"), ==, 0);
	g_assert_cmpuint(sample_count_functions(&opened, "kept"), ==, 1);

	struct index_keys place = { 0 };

	g_assert_nonnull(index_next_key(debuginfo_index(opened.info), &place));
	g_assert_null(index_next_key(debuginfo_index(opened.info), &place));
	assert_says(debuginfo_gap(opened.info), "the unit at offset 0 cannot be read");
}

/* Types are told apart by their bytes before they are read, where only some bytes count. */
static void test_types_alike(void)
{
	static const struct {
		uint8_t name, size, file, line;
	} types[] = {
		{ 1, 8, 1, 7 }, { 1, 8, 2, 7 }, { 1, 9, 1, 7 }, { 1, 8, 1, 6 }, { 2, 8, 1, 7 }
	};
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	SAMPLE_PUT(dwarf.sections[SECTION_STR], 0, 'a', 'b', 0);
	SAMPLE_PUT(ABBREV(dwarf), FREE, DW_TAG_structure_type, DW_CHILDREN_no, DW_AT_name,
		   DW_FORM_strp, DW_AT_byte_size, DW_FORM_data1, DW_AT_decl_file, DW_FORM_data1,
		   DW_AT_decl_line, DW_FORM_data1, 0, 0);
	for (unsigned copy = 0; copy < 2; copy++) {
		size_t unit = sample_begin_unit(&dwarf);

		for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
			SAMPLE_PUT(INFO(dwarf), FREE, types[i].name, 0, 0, 0, types[i].size,
				   types[i].file, types[i].line);
		sample_begin_function(&dwarf, "after", SAMPLE_CODE);
		SAMPLE_PUT(INFO(dwarf), 0);
		sample_end_unit(&dwarf, unit);
	}

	g_auto(view) opened = sample_view(&dwarf);
	g_autoptr(GArray) whole_name = index_types(debuginfo_index(opened.info), "ab");
	g_autoptr(GArray) its_tail = index_types(debuginfo_index(opened.info), "b");

	g_assert_cmpuint(whole_name->len, ==, 3);
	g_assert_cmpuint(its_tail->len, ==, 1);
}

/* With 32 bits to tell them apart, some of these would be taken for others. */
static void test_many_instances(void)
{
	const unsigned count = 200000;
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	SAMPLE_PUT(ABBREV(dwarf), FREE, DW_TAG_structure_type, DW_CHILDREN_no, DW_AT_name,
		   DW_FORM_string, DW_AT_byte_size, DW_FORM_data1, 0, 0);

	size_t unit = sample_begin_unit(&dwarf);

	for (unsigned i = 0; i < count; i++) {
		g_autofree char *name = g_strdup_printf("Box<%u>", i);

		sample_put_string(SAMPLE_PUT(INFO(dwarf), FREE), name);
		SAMPLE_PUT(INFO(dwarf), 4);
	}
	sample_end_unit(&dwarf, unit);

	g_auto(view) opened = sample_view(&dwarf);
	g_autoptr(GArray) found = index_types(debuginfo_index(opened.info), "Box");

	g_assert_cmpuint(found->len, ==, count);
}

static void test_unit_longer_than_its_section(void)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	sample_add_unit(&dwarf, "kept", SAMPLE_CODE);
	sample_add_unit(&dwarf, "lost", SAMPLE_CODE);
	g_byte_array_set_size(INFO(dwarf), INFO(dwarf)->len - 1);

	g_auto(view) opened = sample_view(&dwarf);

	g_assert_cmpuint(sample_count_functions(&opened, "kept"), ==, 1);
	assert_says(debuginfo_gap(opened.info), "only its first 1 units");
}

static void test_nesting_limit(void)
{
	for (unsigned depth = SCANUNIT_MAX_DEPTH; depth <= SCANUNIT_MAX_DEPTH + 1; depth++) {
		g_auto(sample) dwarf;

		sample_init(&dwarf, false);

		size_t unit = sample_begin_unit(&dwarf);

		for (unsigned i = 0; i < depth; i++)
			sample_begin_function(&dwarf, "deep", SAMPLE_CODE);
		sample_end_unit(&dwarf, unit);

		g_auto(view) opened = sample_view(&dwarf);

		g_assert_cmpuint(sample_count_functions(&opened, "deep"), ==,
				 depth == SCANUNIT_MAX_DEPTH ? depth : 0);
	}
}

static void test_one_long_range_list_for_all(void)
{
	g_auto(sample) dwarf;

	sample_init(&dwarf, false);
	SAMPLE_PUT(ABBREV(dwarf), FREE, DW_TAG_subprogram, DW_CHILDREN_no, DW_AT_ranges,
		   DW_FORM_sec_offset, 0, 0);

	size_t unit = sample_begin_unit(&dwarf);

	for (unsigned i = 0; i < 10000; i++) {
		SAMPLE_PUT(INFO(dwarf), FREE, 0, 0, 0, 0);
		sample_put_number(dwarf.sections[SECTION_RANGES], SAMPLE_CODE, 8);
		sample_put_number(dwarf.sections[SECTION_RANGES], SAMPLE_CODE + 1, 8);
	}
	SAMPLE_PUT(dwarf.sections[SECTION_RANGES], [15] = 0);
	sample_end_unit(&dwarf, unit);

	g_auto(view) opened = sample_view(&dwarf);

	g_assert_null(opened.info);
	assert_says(opened.error->message, "expands to over 256 times its size");
}

static void test_false_inflated_sizes(void)
{
	static const struct {
		uint64_t size;
		const char *reason;
	} claims[] = {
		{ 1, "cannot be inflated" },
		{ INFLATE_FREE_BYTES, "cannot be inflated" },
		{ INFLATE_FREE_BYTES + 1, "past the limit of 100 times" },
		{ UINT64_MAX, "past the limit" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(claims); i++) {
		g_auto(sample) dwarf;

		sample_init(&dwarf, false);
		sample_add_unit(&dwarf, "f", SAMPLE_CODE);
		dwarf.compressed = true;
		dwarf.claimed_size = claims[i].size;

		g_auto(view) opened = sample_view(&dwarf);

		g_assert_null(opened.info);
		assert_says(opened.error->message, claims[i].reason);
	}
}

static void assert_split_state(const char *program, const char *gap)
{
	g_auto(view) opened = sample_view_file(program);

	g_assert_cmpuint(sample_count_functions(&opened, "main"), ==, !gap);
	if (gap)
		assert_says(debuginfo_gap(opened.info), gap);
	else
		g_assert_null(debuginfo_gap(opened.info));
}

static void compile_split(const char *folder, const char *source)
{
	g_autofree char *path = g_build_filename(folder, "a.c", NULL);

	g_assert_true(g_file_set_contents(path, source, -1, NULL));
	scratch_run("env", "-C", folder, "gcc", "-g", "-gsplit-dwarf", "-c", "a.c", NULL);
}

static void test_finding_split_files(void)
{
	g_autoptr(scratch) built = scratch_new();
	g_autoptr(scratch) installed = scratch_new();
	g_autofree char *program = g_build_filename(installed, "program", NULL);
	g_autofree char *original = g_build_filename(built, "a.dwo", NULL);
	g_autofree char *beside = g_build_filename(installed, "a.dwo", NULL);
	g_autofree char *package = g_strconcat(program, ".dwp", NULL);

	compile_split(built, "int main(void) { return 0; }");
	scratch_run("env", "-C", built, "gcc", "a.o", "-o", program, NULL);
	assert_split_state(program, NULL);
	scratch_run("objcopy", "--compress-debug-sections=zstd", original, beside, NULL);
	unlink(original);
	assert_split_state(program, NULL);
	unlink(beside);
	assert_split_state(program, "a.dwo is missing");
	scratch_run("touch", package, NULL);
	assert_split_state(program, "program.dwp is damaged");
	compile_split(built, "int main(int count, char **words) { return count; }");
	assert_split_state(program, "from another build");
	unlink(original);
	g_assert_cmpint(mkfifo(original, 0600), ==, 0);
	assert_split_state(program, "not a regular file");
}

/* libdw alone cannot open any of these, so it cannot serve as their oracle. */
static void test_rare_split_forms(void)
{
	static const char *const commands[][3] = {
		{ "g++", "-gdwarf-5", "-fdebug-types-section" },
		{ "g++", "-gdwarf-4", "-fdebug-types-section" },
		{ "clang++", "-gdwarf-5", "-gsplit-dwarf=single" },
		{ "clang++", "-gdwarf-4", "-fsplit-dwarf-inlining" },
	};
	const char *text = "struct Cart { int items[3]; } cart;\n"
			   "static inline int first() { return cart.items[0]; }\n"
			   "int main() { return first(); }\n";

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autoptr(scratch) folder = scratch_new();
		g_autofree char *source = g_build_filename(folder, "a.cc", NULL);
		g_autofree char *program = g_build_filename(folder, "a.out", NULL);
		const char *const *command = commands[i];
		Dwarf_Addr address;
		Dwarf_Die die;

		g_assert_true(g_file_set_contents(source, text, -1, NULL));
		scratch_run("env", "-C", folder, command[0], "-O1", "-gsplit-dwarf", command[1],
			    command[2], "-c", "a.cc", NULL);
		scratch_run("env", "-C", folder, "gcc", "a.o", NULL);

		g_auto(view) opened = sample_view_file(program);
		g_autoptr(GArray) copies = index_functions(debuginfo_index(opened.info), "first");
		g_autoptr(GArray) types = index_types(debuginfo_index(opened.info), "Cart");

		g_assert_true(copies->len == 1 && types->len == 1);
		g_assert_true(debuginfo_die(opened.info, g_array_index(types, die_ref, 0), &die));
		g_assert_cmpint(dwarf_bytesize(&die), ==, 3 * sizeof(int));
		g_assert_true(debuginfo_die(
			opened.info, g_array_index(copies, struct index_function, 0).outer, &die));
		g_assert_cmpstr(dwarf_diename(&die), ==, "main");
		g_assert_true(dwarf_lowpc(&die, &address) == 0 &&
			      elffile_is_code(opened.file, address));

		struct linetab *lines = debuginfo_lines(opened.info, die.cu);

		g_assert_cmpstr(linetab_file(lines, linetab_file_count(lines) - 1)->name, ==,
				"a.cc");
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/scan/every-form", test_every_form);
	g_test_add_func("/scan/dropped-and-nested", test_dropped_and_nested_functions);
	g_test_add_func("/scan/reference-cycle", test_reference_cycle);
	g_test_add_func("/scan/damaged-unit", test_damaged_unit_is_left_out);
	g_test_add_func("/scan/types-alike", test_types_alike);
	g_test_add_func("/scan/many-instances", test_many_instances);
	g_test_add_func("/scan/cut-section", test_unit_longer_than_its_section);
	g_test_add_func("/scan/nesting-limit", test_nesting_limit);
	g_test_add_func("/scan/shared-range-list", test_one_long_range_list_for_all);
	g_test_add_func("/scan/false-inflated-sizes", test_false_inflated_sizes);
	g_test_add_func("/scan/split-files", test_finding_split_files);
	g_test_add_func("/scan/rare-split-forms", test_rare_split_forms);
	return g_test_run();
}
