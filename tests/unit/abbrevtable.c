/* An abbreviation from the pool is the one that compiling its bytes gives. */
#include "dwarf/read/abbrevtable.h"
#include "tests/support/sample.h"

#define TABLES 400
#define PER_TABLE 50

static uint8_t pick(GRand *dice, const uint8_t *choices, size_t count)
{
	return choices[g_rand_int_range(dice, 0, (int)count)];
}

/* Few choices, so that many repeat; and zeros in all the places that can have them. */
static void put_abbrev(GByteArray *bytes, GRand *dice)
{
	static const uint8_t tags[] = { DW_TAG_subprogram, DW_TAG_structure_type };
	static const uint8_t names[] = { DW_AT_name, DW_AT_byte_size, 0 };
	static const uint8_t forms[] = { DW_FORM_strp, DW_FORM_implicit_const, DW_FORM_exprloc };
	static const uint8_t constants[] = { 0, DW_FORM_implicit_const };
	static const uint8_t counts[] = { 0, 1, 2, 3, 30 };

	SAMPLE_PUT(bytes, pick(dice, tags, sizeof(tags)), g_rand_boolean(dice));
	for (unsigned left = pick(dice, counts, sizeof(counts)); left; left--) {
		const uint8_t form = pick(dice, forms, sizeof(forms));

		SAMPLE_PUT(bytes, pick(dice, names, sizeof(names)), form);
		if (form == DW_FORM_implicit_const)
			SAMPLE_PUT(bytes, pick(dice, constants, sizeof(constants)));
	}
	SAMPLE_PUT(bytes, 0, 0);
}

static void assert_same(const struct abbrev *found, const struct abbrev *expected)
{
	g_assert_cmpuint(found->slots, ==, expected->slots);
	g_assert_cmpuint(found->role, ==, expected->role);
	g_assert_cmpuint(found->children, ==, expected->children);
	g_assert_cmpuint(found->fixed_size, ==, expected->fixed_size);
	g_assert_cmpuint(found->step_count, ==, expected->step_count);
	for (unsigned i = 0; i < found->step_count; i++) {
		g_assert_cmpuint(found->steps[i].form, ==, expected->steps[i].form);
		g_assert_cmpuint(found->steps[i].at, ==, expected->steps[i].at);
		g_assert_cmpint(found->steps[i].constant, ==, expected->steps[i].constant);
	}
}

static void test_pool(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(GHashTable) distinct = g_hash_table_new(NULL, NULL);
	struct abbrev_pool pool;

	for (unsigned table = 0; table < TABLES; table++) {
		for (uint8_t code = 1; code <= PER_TABLE; code++)
			put_abbrev(SAMPLE_PUT(bytes, code), dice);
		SAMPLE_PUT(bytes, 0);
	}
	abbrevtable_init_pool(&pool);
	for (struct cursor all = cursor_at((struct bytes){ bytes->data, bytes->len }, 0, false);
	     cursor_left(&all);) {
		const struct form_sizes sizes = { 5, 8, g_rand_boolean(dice) ? 4 : 8 };
		struct cursor again = all;
		g_autofree struct abbrev_table *table = abbrevtable_read(&pool, &all, sizes);

		g_assert_cmpuint(table->count, ==, PER_TABLE);
		for (uint64_t code; (code = cursor_uleb(&again));) {
			assert_same(abbrevtable_find(table, code),
				    abbrev_compile(&again, sizes, &pool.abbrevs));
			g_hash_table_add(distinct, (void *)abbrevtable_find(table, code));
		}
		g_assert_true(again.at == all.at);
	}
	g_assert_cmpuint(g_hash_table_size(distinct), <, TABLES * PER_TABLE * 2 / 3);
	abbrevtable_clear_pool(&pool);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/abbrevtable/pool", test_pool);
	return g_test_run();
}
