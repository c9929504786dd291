/* Lookups that read few symbols answer as those do that have read them all. */
#include "dwarf/elf/symtab.h"

#define SAMPLES 150

static struct symtab *open_symtab(const struct elffile *file)
{
	struct symtab *symtab = symtab_new();

	symtab_read(symtab, file, file, SHT_DYNSYM);
	symtab_read(symtab, file, file, SHT_SYMTAB);
	return symtab;
}

static void assert_same(const struct symbol *found, const struct symbol *expected)
{
	g_assert_cmpstr(found ? found->name : NULL, ==, expected ? expected->name : NULL);
	g_assert_cmpuint(found ? found->address : 0, ==, expected ? expected->address : 0);
}

static void compare_names(struct symtab *fresh, struct symtab *whole, const char *name)
{
	size_t total, matches = 0;
	const struct symbol *all = symtab_all(whole, &total);
	const char *part = name + strlen(name) / 2;
	g_autoptr(GPtrArray) found = symtab_containing(fresh, part);
	unsigned count, expected_count;

	assert_same(symtab_named(fresh, name, &count), symtab_named(whole, name, &expected_count));
	g_assert_cmpuint(count, ==, expected_count);
	for (size_t i = 0; i < total; i++) {
		if (all[i].kind == SYMBOL_OTHER || !strstr(all[i].name, part))
			continue;
		g_assert_cmpuint(matches, <, found->len);
		assert_same(found->pdata[matches++], &all[i]);
	}
	g_assert_cmpuint(matches, ==, found->len);
}

static void compare_address(struct symtab *fresh, struct symtab *whole, uint64_t address)
{
	size_t total, starting = 0;
	const struct symbol *all = symtab_all(whole, &total);
	g_autoptr(GPtrArray) found = symtab_starting_at(fresh, address);

	assert_same(symtab_function_at(fresh, address), symtab_function_at(whole, address));
	for (size_t i = 0; i < total; i++)
		starting += all[i].kind == SYMBOL_FUNCTION && all[i].address == address;
	g_assert_cmpuint(found->len, ==, starting);
}

static void test_file(const void *path)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	g_autoptr(elffile) file = elffile_open(path, NULL);
	struct symtab *whole = open_symtab(file);
	size_t total;
	const struct symbol *all = symtab_all(whole, &total);

	/* No function is below this address, so all get sorted. */
	g_assert_null(symtab_function_at(whole, 0));
	for (unsigned i = 0; i < SAMPLES; i++) {
		const struct symbol *symbol = &all[g_rand_int_range(dice, 0, (int)total)];
		struct symtab *fresh = open_symtab(file);

		compare_names(fresh, whole, symbol->name);
		compare_address(fresh, whole, symbol->address);
		compare_address(fresh, whole, symbol->address + symbol->size);
		symtab_free(fresh);
	}
	symtab_free(whole);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	/* This program has thousands of symbols, some of them with versions in their names. */
	g_test_add_data_func("/symtab/own", argv[0], test_file);
	g_test_add_data_func("/symtab/rust", "build/fixtures/ledger/rust-O1/ledger", test_file);
	return g_test_run();
}
