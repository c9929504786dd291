#include "probe/plan/lower.h"

#include "dwarf/arch/processors.h"
#include "dwarf/lang/access.h"

#include <string.h>

enum {
	RDX = 1,
	RSI = 4,
	RDI = 5,
	XMM0 = 17
};

/* Takes over `untyped`. `expected` is the whole argument, or after a `!` words of the refusal. */
static void check_on(const char *machine, struct value *untyped, struct type *type,
		     const char *cast, const char *expected)
{
	g_autoptr(binary) binary = binary_new_bare(
		BINARY_KERNEL, processors_of_kernel(machine, NULL), "kernel", symtab_new(), "");
	g_autoptr(value) value = value_typed(untyped, type);
	g_autoptr(GError) error = NULL;
	struct lowered lowered;

	if (!lower_value(&(struct lowering){ .binary = binary }, value, cast, &lowered, &error)) {
		if (expected[0] != '!' || !strstr(error->message, expected + 1))
			g_test_fail_printf("expected %s, but it %s", expected, error->message);
		return;
	}

	g_autofree char *fetch = lowered.fetch;
	g_autofree char *shown = lowered.type;
	g_autofree char *text = g_strconcat(fetch, ":", shown, NULL);

	g_assert_cmpstr(text, ==, expected);
}

static void check(struct value *untyped, struct type *type, const char *cast, const char *expected)
{
	check_on("x86_64", untyped, type, cast, expected);
}

static void test_computed_is_never_a_load(void)
{
	struct type *word = type_integer(8, true);

	check(value_add(value_register(RDI), 16), word, NULL, "!only computed");
	check(value_load(value_add(value_register(RDI), 16), 8), word, NULL, "+16(%di):s64");
	check(value_load(value_add(value_add(value_register(RDI), 16), -24), 8), word, NULL,
	      "-8(%di):s64");
	check(value_load(value_operate(OP_ADD, value_register(RDI), value_register(RSI)), 8), word,
	      NULL, "!must be computed");
}

static void test_sizes(void)
{
	check(value_register(RSI), type_integer(4, true), "s64", "%si:s32");
	check(value_register(RSI), type_integer(2, false), "s32", "%si:u16");
	check(value_load(value_register(RSI), 1), type_integer(4, true), NULL, "+0(%si):u8");
	check(value_load(value_load(value_register(RSI), 4), 4), type_integer(4, true), NULL,
	      "!narrower than a pointer");
	check(value_load(value_add(value_register(RSI), 1LL << 32), 4), type_integer(4, true), NULL,
	      "!too far");
	check(value_register(XMM0), type_integer(8, false), NULL, "!vector register");
	check_on("s390x", value_load(value_register(2), 8), type_integer(8, false), "u16",
		 "+6(%r2):u16");
	check_on("i686", value_register(0), type_integer(8, false), NULL, "!wider");
}

static void check_field(const char *machine, struct value *object, uint64_t offset, unsigned width,
			const char *expected)
{
	struct type whole = { .kind = TYPE_STRUCT, .size = 8 };
	struct member member = { .type = type_integer(4, false),
				 .bit_offset = offset,
				 .bit_size = width };
	g_autoptr(value) typed = value_typed(object, &whole);

	check_on(machine, access_member(processors_of_kernel(machine, NULL), typed, &member),
		 member.type, NULL, expected);
}

static void test_parts(void)
{
	check_field("x86_64", value_register(RDX), 32, 0, "%dx:b32@32/64");
	check_field("x86_64", value_load(value_register(RDI), 8), 35, 5, "+4(%di):b5@3/32");
	check_field("x86_64", value_load(value_register(RDI), 8), 30, 7, "+3(%di):b7@6/32");
	check_field("ppc64", value_load(value_register(3), 8), 35, 5, "+4(%gpr3):b5@24/32");
	check_field("x86_64", value_constant(0xab00), 8, 4, "\\11:x32");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/lower/computed-is-never-a-load", test_computed_is_never_a_load);
	g_test_add_func("/lower/sizes", test_sizes);
	g_test_add_func("/lower/parts", test_parts);
	return g_test_run();
}
