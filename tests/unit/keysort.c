#include "dwarf/base/keysort.h"

#include <glib.h>
#include <string.h>

#define COUNT 5000

/* Items lie in an array in their first order, so a stable sort leaves equal ones by address. */
static void assert_ordered(const struct keyed *pair, int order)
{
	g_assert_true(order < 0 || (order == 0 && pair[0].item < pair[1].item));
}

static void test_numbers(void)
{
	static uint64_t numbers[COUNT];
	static struct keyed list[COUNT];
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);

	for (size_t i = 0; i < COUNT; i++) {
		numbers[i] = (uint64_t)g_rand_int_range(dice, 0, 600) << i % 55;
		list[i] = (struct keyed){ numbers[i], &numbers[i] };
	}
	keysort_numbers(list, COUNT);
	for (size_t i = 1; i < COUNT; i++) {
		g_assert_cmpuint(list[i].key, ==, *(const uint64_t *)list[i].item);
		assert_ordered(&list[i - 1],
			       (list[i - 1].key > list[i].key) - (list[i - 1].key < list[i].key));
	}
}

static void test_texts(void)
{
	static char *texts[COUNT];
	static struct keyed list[COUNT];
	g_autoptr(GRand) dice = g_rand_new_with_seed(2);

	for (size_t i = 0; i < COUNT; i++) {
		int length = g_rand_int_range(dice, 0, i % 2 ? 20 : 400);

		texts[i] = g_strnfill(length, 'm');
		if (length && i % 3)
			texts[i][g_rand_int_range(dice, 0, length)] = i % 5 ? 'a' : '\xe9';
		list[i].item = &texts[i];
	}
	keysort_texts(list, COUNT);
	for (size_t i = 1; i < COUNT; i++)
		assert_ordered(&list[i - 1], strcmp(*(char *const *)list[i - 1].item,
						    *(char *const *)list[i].item));
	for (size_t i = 0; i < COUNT; i++)
		g_free(texts[i]);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/keysort/numbers", test_numbers);
	g_test_add_func("/keysort/texts", test_texts);
	return g_test_run();
}
