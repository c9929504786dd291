#include "probe/spec/spec.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/spec/filter.h"

#include <string.h>

#define SEED 20240229
#define ROUNDS 3000
#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

static void test_points(void)
{
	static const struct {
		const char *text, *name, *file;
		uint64_t number;
		enum spec_part part;
		unsigned arguments;
	} cases[] = {
		{ "  ship \t depth  it->id ", "ship", NULL, 0, PART_WHOLE, 2 },
		{ "ship@orders.c:6", "ship", "orders.c", 6, PART_LINE, 0 },
		{ "ship:6@orders.c", "ship", "orders.c", 6, PART_LINE, 0 },
		{ "@fs/open.c:010", "fs/open.c", NULL, 10, PART_LINE, 0 },
		{ "ship+0x10", "ship", NULL, 16, PART_OFFSET, 0 },
		{ "g:e=ship%return $retval", "ship", NULL, 0, PART_RETURN, 1 },
		{ "ship;x=f(* x", "ship", NULL, 0, PART_PATTERN, 1 },
		{ "knock\\@V1", "knock@V1", NULL, 0, PART_WHOLE, 0 },
		{ "c++/my\\ file.cc:3", "c++/my file.cc", NULL, 3, PART_LINE, 0 },
		{ "Cart::operator+ n", "Cart::operator+", NULL, 0, PART_WHOLE, 1 },
		{ "Cart::operator=:2", "Cart::operator=", NULL, 2, PART_LINE, 0 },
		{ "Cart::operator%%return", "Cart::operator%", NULL, 0, PART_RETURN, 0 },
		{ "Cart::operator<+4", "Cart::operator<", NULL, 4, PART_OFFSET, 0 },
		{ "operator new n", "operator new", NULL, 0, PART_WHOLE, 1 },
		{ "f<a::b, 3>(const char *) const s", "f<a::b, 3>(const char *) const", NULL, 0,
		  PART_WHOLE, 1 },
		{ "<Book as Show>::fmt self", "<Book as Show>::fmt", NULL, 0, PART_WHOLE, 1 },
		{ "main.(*T).M t.n", "main.(*T).M", NULL, 0, PART_WHOLE, 1 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(spec) spec = spec_parse(cases[i].text, &error);

		g_assert_no_error(error);
		g_assert_cmpstr(spec->name, ==, cases[i].name);
		g_assert_cmpstr(spec->file, ==, cases[i].file);
		g_assert_cmpint(spec->part, ==, cases[i].part);
		g_assert_cmpuint(spec->number, ==, cases[i].number);
		g_assert_cmpuint(spec->arguments->len, ==, cases[i].arguments);
	}
}

static void test_refusals(void)
{
	static const char *const cases[][2] = {
		{ "", "names no function" },
		{ "f:x", "must be a number" },
		{ "f:99999999999999999999", "too large" },
		{ "f:1+2", "only one of" },
		{ "f%ret", "only 'return'" },
		{ "f(int", "not closed" },
		{ "a-b=f", "only letters" },
		{ "f $retval", "only when a function returns" },
		{ "f a->", "expected '.member'" },

		{ "f a:float", "float" },
		{ "f n=$vars", "neither a name nor a type" },
		{ "0x10+4", "only '%return'" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		g_assert_null(spec_parse(cases[i][0], &error));
		g_assert_error(error, FAILURE, FAILURE_USAGE);
		if (!strstr(error->message, cases[i][1]))
			g_test_fail_printf("'%s' gave: %s", cases[i][0], error->message);
	}
}

static void test_line_ranges(void)
{
	g_autoptr(spec) counted = spec_parse_lines("f:10+3", NULL);
	g_autoptr(spec) bounded = spec_parse_lines("a.c:10-20", NULL);

	g_assert_cmpuint(counted->last_line, ==, 12);
	g_assert_cmpuint(bounded->last_line, ==, 20);
	g_assert_null(spec_parse_lines("f:10-9", NULL));
	g_assert_null(spec_parse_lines("f%return", NULL));
}

static char *random_spec(GRand *random)
{
	static const char *const events[] = { "", "", "e=", "g:e=" };
	static const char *const names[] = { "f",	    "a::b",
					     "v?_*",	    "x\\@V1",
					     "operator<<",  "T::operator()(int, long)",
					     "p.(*T).M",    "a\\ b.c",
					     "d/c\\+\\+.h", "<A as B>::f",
					     "t<u<int> >" };
	static const char *const parts[] = { "",       "",	 ":12",	 "+7",	      "%return",
					     ";*a=b*", ";x\\ y", "@a.c", "@a\\:b.c:3" };
	static const char *const arguments[] = { " v",
						 " n=a->b.c[2]:u8",
						 " *p",
						 " $vars",
						 " $params",
						 " %di:s32",
						 " +8(%si):string",
						 " @sym+4",
						 " ns::g",
						 " p->s:string@user",
						 " a[-1]",
						 " ((struct a *)p)->b",
						 " n=$len(*v)",
						 " *(ns::T<int, 2> *)%di:u8",
						 " v[(int)i]",
						 " b=x:b3@2/32",
						 " \\7" };
	GString *text = g_string_new(PICK(random, events));

	g_string_append(text, PICK(random, names));
	g_string_append(text, PICK(random, parts));
	for (int left = g_rand_int_range(random, 0, 4); left > 0; left--)
		g_string_append(text, PICK(random, arguments));
	return g_string_free(text, false);
}

static void test_prints_and_parses_back(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GError) error = NULL;
		g_autofree char *text = random_spec(random);
		g_autoptr(spec) first = spec_parse(text, &error);

		g_assert_no_error(error);

		g_autofree char *printed = spec_format(first);
		g_autoptr(spec) second = spec_parse(printed, &error);

		g_assert_no_error(error);

		g_autofree char *again = spec_format(second);

		g_assert_cmpstr(again, ==, printed);
		g_assert_cmpstr(second->name, ==, first->name);
		g_assert_cmpstr(second->file, ==, first->file);
		g_assert_cmpstr(second->pattern, ==, first->pattern);
		g_assert_cmpuint(second->number, ==, first->number);
		if (!strchr(text, '\\'))
			g_assert_cmpstr(printed, ==, text);
	}
}

static void test_operator_ends_where_it_did(void)
{
	static const char *const cases[][2] = {
		{ "Cart::operator\\++6", "Cart::\\operator\\++6" },
		{ "f@operator\\++6", "f@\\operator\\++6" },
		{ "operator\\ bool;f(*", "\\operator\\ bool;f(*" },
		{ "Cart::operator+++6", "Cart::operator+++6" },
		{ "Cart::operator+:6 n", "Cart::operator+:6 n" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(spec) first = spec_parse(cases[i][0], NULL);
		g_autofree char *printed = spec_format(first);
		g_autoptr(spec) second = spec_parse(printed, NULL);

		g_assert_cmpstr(printed, ==, cases[i][1]);
		g_assert_cmpstr(second->name, ==, first->name);
		g_assert_cmpstr(second->file, ==, first->file);
		g_assert_cmpint(second->part, ==, first->part);
	}
}

static void test_filters(void)
{
	g_autoptr(filter) names = filter_parse(" a* & !(*x | ?[0-9]) | z ", NULL);
	g_autoptr(filter) events = filter_parse("probe_*:f | g", NULL);

	g_assert_true(filter_matches(names, "ab"));
	g_assert_true(filter_matches(names, "z"));
	g_assert_false(filter_matches(names, "abx"));
	g_assert_false(filter_matches(names, "a1"));
	g_assert_true(filter_matches_event(events, "probe_x", "f"));
	g_assert_true(filter_matches_event(events, "probe", "g"));
	g_assert_false(filter_matches_event(events, "probe", "f"));
	g_assert_null(filter_parse("a &", NULL));
	g_assert_null(filter_parse("(a", NULL));
	g_assert_null(filter_parse("a b", NULL));
}

static void test_names(void)
{
	g_autofree char *method = naming_identifier("main.(*Tank).Fill");
	g_autofree char *one = naming_fit("a_name_that_is_too_long_1", "__return", 24);
	g_autofree char *other = naming_fit("a_name_that_is_too_long_2", "__return", 24);
	g_autofree char *group = naming_group("/lib/libstdc++.so.6");

	g_assert_cmpstr(method, ==, "main_Tank_Fill");
	g_assert_cmpuint(strlen(one), ==, 24);
	g_assert_true(g_str_has_suffix(one, "__return"));
	g_assert_cmpstr(one, !=, other);
	g_assert_cmpstr(group, ==, "probe_libstdc");
}

static void test_spaces_before_const(void)
{
	g_autoptr(spec) parsed = spec_parse("total(int) \t const count", NULL);

	g_assert_true(g_str_has_suffix(parsed->name, "const"));
	g_assert_cmpuint(parsed->arguments->len, ==, 1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/spec/points", test_points);
	g_test_add_func("/spec/refusals", test_refusals);
	g_test_add_func("/spec/line-ranges", test_line_ranges);
	g_test_add_func("/spec/prints-and-parses-back", test_prints_and_parses_back);
	g_test_add_func("/spec/operator-ends-where-it-did", test_operator_ends_where_it_did);
	g_test_add_func("/spec/filters", test_filters);
	g_test_add_func("/spec/names", test_names);
	g_test_add_func("/spec/spaces-before-const", test_spaces_before_const);
	return g_test_run();
}
