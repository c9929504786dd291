/* usage: TARGET RUNS FILE...   Runs a target on each file, then on seeded mutations of them. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <string.h>

#define SEED 1
#define MAX_EDITS 4
#define MAX_RUN 16

static void edit(GByteArray *input, GRand *dice)
{
	guint at = g_rand_int_range(dice, 0, (int)input->len);
	guint from = g_rand_int_range(dice, 0, (int)input->len);
	guint wish = g_rand_int_range(dice, 1, MAX_RUN);
	guint run = MIN(wish, input->len - MAX(at, from));

	switch (g_rand_int_range(dice, 0, 8)) {
	case 0:
		g_byte_array_remove_range(input, at, run);
		break;
	case 1:
		memmove(input->data + at, input->data + from, run);
		break;
	case 2:
		memset(input->data + at, from % 2 ? UINT8_MAX : 0, run);
		break;
	case 3:
		input->data[at] = input->data[from];
		break;
	default:
		input->data[at] ^= 1 << from % 8;
	}
}

static void run(GBytes *seed, GRand *dice, int edits)
{
	g_autoptr(GByteArray) input = g_bytes_unref_to_array(g_bytes_ref(seed));

	for (; edits && input->len; edits--)
		edit(input, dice);

	g_autofree uint8_t *exact = g_memdup2(input->data, input->len);

	LLVMFuzzerTestOneInput(exact ?: (const uint8_t *)"", input->len);
}

int main(int argc, char **argv)
{
	g_autoptr(GPtrArray) seeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	g_autoptr(GRand) dice = g_rand_new_with_seed(SEED);

	g_assert_cmpint(argc, >, 2);
	for (int i = 2; i < argc; i++) {
		char *contents;
		size_t size;

		g_assert_true(g_file_get_contents(argv[i], &contents, &size, NULL));
		g_ptr_array_add(seeds, g_bytes_new_take(contents, size));
	}

	const guint64 total = seeds->len + g_ascii_strtoull(argv[1], NULL, 10);

	for (guint64 i = 0; i < total; i++)
		run(seeds->pdata[i % seeds->len], dice,
		    i < seeds->len ? 0 : g_rand_int_range(dice, 1, MAX_EDITS + 1));
	printf("%" G_GUINT64_FORMAT " runs\n", total);
	return 0;
}
