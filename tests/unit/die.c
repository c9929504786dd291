#include "dwarf/lookup/instances.h"
#include "dwarf/lookup/pattern.h"

/* Listings fall back on the line table's file, so only a direct look shows this lookup failing. */
static void test_file_zero(void)
{
	const char *path = "build/fixtures/tables/clang-file0/tables";
	g_autoptr(binary) binary = binary_new(BINARY_USER, elffile_open(path, NULL), path,
					      &(struct search){ 0 }, NULL);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_auto(instances) found = { 0 };

	g_assert_true(instances_find(binary, &(struct instances_query){ .name = "main" }, &found,
				     notes, NULL));

	Dwarf_Die *die = &((struct function_instance *)found.all->pdata[0])->scope->die;
	const struct source_file *file = die_file(binary, die, DW_AT_decl_file);

	g_assert_true(dwarf_hasattr_integrate(die, DW_AT_decl_file));
	g_assert_cmpuint(die_number(die, DW_AT_decl_file), ==, 0);
	g_assert_true(pattern_matches_file("tables_?.c", file));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/die/file-zero", test_file_zero);
	return g_test_run();
}
