/* Go's own table says of a stripped program what Go's DWARF says of the same program. */
#include "dwarf/code/function.h"
#include "dwarf/code/unwind.h"
#include "dwarf/vars/go_values.h"

struct twins {
	struct binary *full, *stripped;
	unsigned functions, rows, copies;
};

static struct binary *open_build(const char *variant, const char *name)
{
	g_autofree char *path =
		g_build_filename(g_getenv("PROBE_FIXTURES"), "quay", variant, name, NULL);
	struct elffile *file = elffile_open(path, NULL);

	g_assert_nonnull(file);
	return binary_new(BINARY_USER, file, path, &(struct search){ 0 }, NULL);
}

/* Before Go 1.21 the table has `[...]` for the arguments of a generic function. */
static void compare_names(Dwarf_Die *full, Dwarf_Die *stripped)
{
	const char *expected = die_name(full), *found = die_name(stripped);
	g_autofree char *start = g_strndup(found, strcspn(found, "[") + 1);

	/* The linker writes a middle dot as a full stop in one of them. */
	if (!g_str_is_ascii(expected) || !g_str_is_ascii(found))
		return;
	if (strstr(found, "[...]"))
		g_assert_true(g_str_has_prefix(expected, start));
	else
		g_assert_cmpstr(found, ==, expected);
}

static void compare_calls(struct twins *twins, struct scope *full, struct scope *stripped)
{
	for (; full->parent; full = scope_instance(full->parent), stripped = stripped->parent) {
		g_assert_nonnull(stripped->parent);
		compare_names(&full->die, &stripped->die);
		g_assert_cmpuint(stripped->call_line, ==, full->call_line);
		g_assert_cmpstr(die_file(twins->stripped, &stripped->die, DW_AT_call_file)->path,
				==, die_file(twins->full, &full->die, DW_AT_call_file)->path);
		twins->copies++;
	}
	g_assert_null(stripped->parent);
}

/* 1 if the return address is in no slot of the stack. */
static int64_t return_slot(struct binary *binary, uint64_t address)
{
	g_autofree Dwarf_Frame *frame = unwind_frame_at(binary, address);
	Dwarf_Op room[3], *ops;
	size_t count;

	g_assert_cmpint(dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), room,
					     &ops, &count),
			==, 0);
	return count == 2 ? (int64_t)ops[1].number : 1;
}

static void compare_frames(struct twins *twins, uint64_t address)
{
	struct frame_rule expected, found;

	g_assert_true(unwind_frame_rule(twins->full, address, &expected));
	g_assert_true(unwind_frame_rule(twins->stripped, address, &found));
	g_assert_cmpuint(found.reg, ==, expected.reg);
	g_assert_cmpint(found.offset, ==, expected.offset);
	g_assert_cmpint(return_slot(twins->stripped, address), ==,
			return_slot(twins->full, address));
}

static void compare_function(struct twins *twins, const struct pclntab_function *record)
{
	struct function *full = function_at(twins->full, record->range.start);
	struct function *stripped = function_at(twins->stripped, record->range.start);

	if (!full || !full->root || die_language(&full->root->die) != &go_language)
		return;
	g_assert_nonnull(stripped->root);
	g_assert_true(function_language(stripped) == &go_language);
	compare_names(&full->root->die, &stripped->root->die);
	g_assert_cmpmem(stripped->ranges->data, stripped->ranges->len * sizeof(struct range),
			full->ranges->data, full->ranges->len * sizeof(struct range));
	g_assert_true(go_values_follows_convention(full) ||
		      !go_values_follows_convention(stripped));
	twins->functions++;

	const GArray *rows = function_rows(full);

	for (guint i = 0; i < rows->len; i++) {
		uint64_t address = g_array_index(rows, struct line_row, i).address;
		const struct line_row *expected = function_row_at(full, address);
		const struct line_row *found = function_row_at(stripped, address);

		g_assert_cmpuint(found->line, ==, expected->line);
		g_assert_cmpstr(function_row_file(stripped, found)->path, ==,
				function_row_file(full, expected)->path);
		/* The DWARF of generated code, and of a package's `init`, has no inlined calls. */
		if (scope_list(full->scopes)->len > 1 && !record->source.is_wrapper)
			compare_calls(twins, scope_instance(scope_at(full->scopes, address)),
				      scope_at(stripped->scopes, address));
		if (!record->switches_stack && !record->is_outermost)
			compare_frames(twins, address);
		twins->rows++;
	}
}

static void compare_goid(const struct twins *twins)
{
	uint64_t address = symtab_named(binary_symtab(twins->full), "main.main", NULL)->address;
	g_autoptr(value) expected = go_values_goid(&(struct site){
		.binary = twins->full, .function = function_at(twins->full, address) });
	g_autoptr(value) found = go_values_goid(&(struct site){
		.binary = twins->stripped, .function = function_at(twins->stripped, address) });

	g_assert_cmpint(found->kind, ==, VALUE_LOAD);
	g_assert_true(value_equal(found, expected));
}

static void test_twins(const void *variant)
{
	g_autoptr(binary) full = open_build(variant, "full");
	g_autoptr(binary) stripped = open_build(variant, "quay");
	struct twins twins = { .full = full, .stripped = stripped };
	struct pclntab_function record;

	g_assert_false(binary_has_only_go_table(full, NULL));
	g_assert_true(binary_has_only_go_table(stripped, NULL));
	for (uint32_t i = 0; pclntab_function(&binary_go_module(stripped)->table, i, &record); i++)
		compare_function(&twins, &record);
	compare_goid(&twins);
	g_assert_cmpuint(twins.functions, >, 1000);
	g_assert_cmpuint(twins.rows, >, 20000);
	g_assert_cmpuint(twins.copies, >, 5000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/pclntab/plain", "go-stripped", test_twins);
	g_test_add_data_func("/pclntab/pie", "go-stripped-pie", test_twins);
	g_test_add_data_func("/pclntab/cgo", "go-stripped-cgo", test_twins);
	g_test_add_data_func("/pclntab/aarch64", "go-stripped-aarch64", test_twins);
	return g_test_run();
}
