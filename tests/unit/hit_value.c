#include "probe/hit/hit_value.h"

#include "probe/base/json.h"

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

static void test_json_is_the_same_either_way(void)
{
	g_autoptr(GArray) fields = sample_fields();
	g_autoptr(GString) built = g_string_new(NULL), written = g_string_new(NULL);

	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_SIGNED, "a \"b\"\x7f", .number = 1ULL << 63 };
	*hit_value_add(fields, NULL) = (struct hit_value){ HIT_VALUE_POINTER, "é", .number = 255 };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_TEXT, "path", .text = g_string_new("/a/{") };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_TEXT, "cut", .text = g_string_new("a"),
				    .is_cut = true };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_STRUCT, "inner", .parts = sample_fields() };
	*hit_value_add(fields, NULL) =
		(struct hit_value){ HIT_VALUE_STRUCT, "empty", .parts = hit_value_array() };
	json_append(built, hit_value_json_fields(fields));
	hit_value_write_json_fields(written, fields);
	g_assert_cmpstr(written->str, ==, built->str);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/value/printing", test_printing);
	g_test_add_func("/value/json", test_json_is_the_same_either_way);
	return g_test_run();
}
