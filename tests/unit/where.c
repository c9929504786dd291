#include "probe/hit/verdict.h"

#include <string.h>

static GArray *sample_fields(void)
{
	GArray *fields = hit_value_array();

	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_SIGNED, "depth", .number = (uint64_t)-4 };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_UNSIGNED, "huge", .number = UINT64_MAX, .size = 8 };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_SIGNED, "mode", .number = 5, .label = "RUNNING" };
	*hit_value_add(fields, NULL) = (struct hit_value){ HIT_VALUE_BOOL, "armed", .number = 1 };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_FLOAT, "low", .real = 0.1F, .is_single = true };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_TEXT, "name",
				    .text = g_string_new("an\033vil\xc2\x9b\xff\"é") };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ .kind = HIT_VALUE_FAULT, .name = "lost" };
	return fields;
}

static const struct hit_value *find(const char *name, void *context)
{
	const GArray *fields = context;

	for (guint i = 0; i < fields->len; i++)
		if (g_str_equal(g_array_index(fields, struct hit_value, i).name, name))
			return &g_array_index(fields, struct hit_value, i);
	return NULL;
}

static void assert_all(const char *const *conditions, bool expected)
{
	g_autoptr(GArray) fields = sample_fields();

	for (; *conditions; conditions++) {
		g_autoptr(where) parsed = where_parse(*conditions, NULL);

		g_test_message("%s", *conditions);
		g_assert_true((verdict_of(parsed, find, fields) == TRUTH_TRUE) == expected);
	}
}

static void test_conditions(void)
{
	assert_all((const char *const[]){ "depth==-4", " depth < 0 ", "depth > -4.5", "huge > 1",
					  "huge == -1", "huge < 0", "huge & 0x10",
					  "mode == RUNNING", "mode >= 5", "armed == true",
					  "low == 0.1", "name ~ \"an*\"", "name ~ '!b*'",
					  "name != anvil", "!(depth > 0)",
					  "depth > 0 && huge == 0 || mode == 5",
					  "lost == 0 || armed == 1", NULL },
		   true);
	assert_all((const char *const[]){ "depth == 18446744073709551612", "mode == IDLE",
					  "armed == 0", "depth > 0 && (huge == 0 || mode == 5)",
					  "lost == 0", "!(lost == 0)", "missing != 1",
					  "!depth == -4", NULL },
		   false);
}

static void test_refuses_bad_syntax(void)
{
	g_autofree char *deep = g_strnfill(WHERE_MAX_DEPTH + 1, '(');
	const char *const texts[] = { "",	  "depth",    "depth = 4", "depth >", "(a == 1",
				      "a == 1 b", "a == \"x", "a == 1 &&", "a && b",  deep };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_assert_null(where_parse(texts[i], NULL));
}

/* The kernel is taken to know only the fields that start with k. */
static char *translate(const struct comparison *comparison, void *context G_GNUC_UNUSED)
{
	return *comparison->field == 'k' ? g_strdup(comparison->field) : NULL;
}

static void test_the_kernel_never_drops_a_match(void)
{
	const char *const cases[][2] = {
		{ "k1 > 0 && !(k2 > 0 || k3 > 0)", "(k1 && !((k2 || k3)))" },
		{ "k1 > 0 && a > 0", "k1" },
		{ "k1 > 0 || a > 0", NULL },
		{ "!(k1 > 0 && a > 0)", NULL },
		{ "k1 > 0 && a > 0 || k2 > 0", "(k1 || k2)" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(where) parsed = where_parse(cases[i][0], NULL);
		g_autofree char *filter = where_for_kernel(parsed, translate, NULL);

		g_assert_cmpstr(filter, ==, cases[i][1]);
	}
}

static void test_printing(void)
{
	g_autoptr(GArray) fields = sample_fields();
	g_autoptr(GString) text = g_string_new(NULL);
	json_object *object = hit_value_json_fields(fields);

	hit_value_print_fields(text, fields);
	g_assert_cmpstr(text->str, ==,
			" depth=-4 huge=18446744073709551615 mode=RUNNING armed=true low=0.1 "
			"name=\"an\\x1bvil\\xc2\\x9b\\xff\\\"é\" lost=(fault)");
	g_assert_cmpstr(
		json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN), ==,
		"{\"depth\":-4,\"huge\":18446744073709551615,\"mode\":\"RUNNING\",\"armed\":true,"
		"\"low\":0.1,\"name\":\"an\\u001bvil\xc2\x9b\xef\xbf\xbd\\\"é\",\"lost\":null}");
	json_object_put(object);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/where/conditions", test_conditions);
	g_test_add_func("/where/bad-syntax", test_refuses_bad_syntax);
	g_test_add_func("/where/kernel", test_the_kernel_never_drops_a_match);
	g_test_add_func("/value/printing", test_printing);
	return g_test_run();
}
