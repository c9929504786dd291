/* What conditions mean, and what of them the kernel's own filters get. */
#include "dwarf/arch/processors.h"
#include "probe/spec/parser.h"
#include "probe/trace/event_filter.h"
#include "tests/support/fake_site.h"

#include <string.h>

struct memory {
	int32_t depth, mode;
	uint64_t huge, error;
	uint32_t mask;
	float low;
	bool armed;
	char name[16], counted[4];
};

#define AT(member) value_constant(FAKE_MEMORY + offsetof(struct memory, member))
#define MEMBER(member, type)                                                                       \
	value_typed(value_load(AT(member), G_SIZEOF_MEMBER(struct memory, member)), type)

static GPtrArray *sample_fields(void)
{
	static const struct enumerator modes[] = { { "IDLE", 0 }, { "RUNNING", 5 }, { "LAST", 5 } };
	static struct type mode = { .kind = TYPE_ENUM, .name = "mode", .size = 4 };
	GPtrArray *fields = field_array();

	mode.enumerators = mode.enumerators
				   ?: g_array_append_vals(g_array_new(false, false, sizeof(*modes)),
							  modes, G_N_ELEMENTS(modes));
	fake_site_add_field(fields, "depth", MEMBER(depth, type_integer(4, true)));
	fake_site_add_field(fields, "mode", MEMBER(mode, &mode));
	fake_site_add_field(fields, "huge", MEMBER(huge, type_integer(8, false)));
	fake_site_add_field(fields, "error",
			    MEMBER(error, type_pointer_to(type_integer(4, true), 8)));
	fake_site_add_field(fields, "mask", MEMBER(mask, type_integer(4, false)));
	fake_site_add_field(fields, "low", MEMBER(low, arithmetic_real_type(sizeof(float))));
	fake_site_add_field(
		fields, "armed",
		MEMBER(armed, type_intern((struct type){ .kind = TYPE_BOOL, .size = 1 })));
	fake_site_add_field(
		fields, "name",
		value_typed(AT(name), type_intern((struct type){ .kind = TYPE_STRING })));
	fake_site_add_field(fields, "counted",
			    value_typed(value_slice(AT(counted), value_constant(3)),
					type_array_of(type_integer(1, false), 0, DISPLAY_TEXT)));
	fake_site_add_field(fields, "lost",
			    value_typed(value_load(value_constant(0), 4), type_integer(4, true)));
	return fields;
}

static void assert_all(const char *const *conditions, enum outcome expected, bool holds)
{
	g_autoptr(GPtrArray) fields = sample_fields();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct fake_hit hit;

	fake_hit_fill(&hit, processors_of_kernel("x86_64", NULL), random);
	memcpy(hit.memory,
	       &(struct memory){ -4, 5, UINT64_MAX, -22, 0x80000000, 0.1F, true, "an-x.png",
				 "a\0b" },
	       sizeof(struct memory));
	for (; *conditions; conditions++) {
		g_autoptr(fake_site) site = fake_site_new(hit.machine, true);
		g_autoptr(decoder) condition =
			fake_site_condition(site, site->by_bpf, fields, *conditions);
		uint64_t truth = 0;

		if (!condition || fake_site_judge(site, &hit, condition, &truth) != expected ||
		    (expected == OUTCOME_KNOWN && truth != holds))
			g_test_fail_printf("%s", *conditions);
		else if (expected == OUTCOME_KNOWN &&
			 (fake_site_run_bpf(site, &hit, condition).size > 0) != holds)
			g_test_fail_printf("in the kernel: %s", *conditions);
	}
}

static void test_conditions(void)
{
	assert_all((const char *const[]){ "depth==-4",
					  " depth < 0 ",
					  "depth > -4.5",
					  "huge > 1",
					  "huge == -1",
					  "huge < 0",
					  "huge & 0x10",
					  "mode == RUNNING",
					  "mode == LAST",
					  "mode == \"LAST\"",
					  "mode > IDLE",
					  "mode >= 5",
					  "armed == true",
					  "armed",
					  "low == 0.1",
					  "low * 20 > 1.5",
					  "name ~ \"an*\"",
					  "name ~ '!b*'",
					  "name != anvil",
					  "name == an-x.png",
					  "(name ~ *.png)&&armed",
					  "!(depth > 0)",
					  "depth > 0 && huge == 0 || mode == 5",
					  "lost == 0 || armed == 1",
					  "armed || lost",
					  "name != a&b",
					  "mode==5|0",
					  "\"an-x.png\" == name",
					  "armed ? 1 : 1 / 0",
					  "!(lost && !armed)",
					  "(armed ? 1 : lost) == 1",
					  "mask < 0",
					  "0 > mask",
					  "mask > 0",
					  "!mask & 1",
					  "error == -EINVAL",
					  "error < 0",
					  "error > -5000",
					  "error != NULL",
					  "depth < 0x80000000",
					  "depth > 1u",
					  "counted ~ a?b",
					  "counted != a",
					  "name == (name)",
					  "counted == (counted)",
					  "(depth)-1 == -5",
					  "(depth)*(depth) == 16",
					  "(u8)-depth == 4",
					  "1ms == 1000000",
					  "'a' + 1 == 'b'",
					  "'\\n' == 10",
					  "comm == ab && tid == 2 && tgid == 1",
					  "sizeof(depth) == sizeof(int)",
					  NULL },
		   OUTCOME_KNOWN, true);
	assert_all((const char *const[]){ "depth == 18446744073709551612", "depth == 0xfffffffc",
					  "mode == IDLE", "armed == 0",
					  "depth > 0 && (huge == 0 || mode == 5)", "!depth == -4",
					  "mask >= 0", "error >= 0", "counted == a",
					  "name == x|armed", "name ~ kworker/0:1", "lost && !armed",
					  "low > 0.1", "depth < -4.5", "name == (counted)",
					  "name != (name)", NULL },
		   OUTCOME_KNOWN, false);
	assert_all((const char *const[]){ "lost == 0", "!(lost == 0)", "missing != 1",
					  "lost && armed", "depth / (mode - 5)", "lost ? 1 : 1",
					  NULL },
		   OUTCOME_FAILED, false);
}

static void test_refuses_bad_syntax(void)
{
	g_autofree char *deep = g_strnfill(EXPRESSION_MAX_DEPTH + 1, '!');
	g_autofree char *too_deep = g_strconcat(deep, "a", NULL);
	const char *const texts[] = { "",
				      "depth = 4",
				      "depth >",
				      "(a == 1",
				      "a == 1 b",
				      "a == \"x",
				      "a == 1 &&",
				      "a ? b",
				      "a[1",
				      "a > 1x",
				      "a > 18446744073709551616",
				      "f(1)",
				      "$list(a)",
				      "a:nothing",
				      too_deep };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_assert_null(parser_parse(texts[i], PLACE_OPTION, NULL, NULL));
}

/* The kernel is taken to know only the fields that start with k. */
static void test_the_kernel_never_drops_a_match(void)
{
	const char *const cases[][2] = {
		{ "k1 > 0 && !(k2 > 0 || k1 == -3)", "(v2 > 0 && (!(v3 > 0) && !(v2 == -3)))" },
		{ "k1 > 0 && a > 0", "v2 > 0" },
		{ "k1 > 0 || a > 0", NULL },
		{ "!(k1 > 0 && a > 0)", NULL },
		{ "k1 > 0 && a > 0 || k2 > 0", "(v2 > 0 || v3 > 0)" },
		{ "k2 == 4294967296", NULL },
		{ "k2 & 6", "v2 & 6" },
	};
	g_autoptr(GPtrArray) fields = field_array();

	fake_site_add_field(fields, "k1", value_typed(value_register(0), type_integer(4, true)));
	fake_site_add_field(fields, "k2", value_typed(value_register(1), type_integer(4, false)));
	fake_site_add_field(fields, "a",
			    value_typed(value_context(CONTEXT_CPU), type_integer(4, true)));
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(fake_site) site =
			fake_site_new(processors_of_kernel("x86_64", NULL), true);
		g_autoptr(decoder) condition =
			fake_site_condition(site, site->by_tracefs, fields, cases[i][0]);
		g_autofree char *filter =
			event_filter_of(&(struct capture){ .site = &(struct resolved_site){ 0 },
							   .reader = site->by_tracefs,
							   .condition = condition,
							   .may_drop_hits = true });

		g_assert_cmpstr(filter, ==, cases[i][1]);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/where/conditions", test_conditions);
	g_test_add_func("/where/bad-syntax", test_refuses_bad_syntax);
	g_test_add_func("/where/kernel", test_the_kernel_never_drops_a_match);
	return g_test_run();
}
