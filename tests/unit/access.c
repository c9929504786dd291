/* Places that take arithmetic to find: each tree is run on made-up registers and memory. */
#include "dwarf/lang/access.h"
#include "dwarf/arch/processors.h"
#include "dwarf/vars/operand.h"

#define VTABLE 0x9000
#define OBJECT 0x5000

/* Register N holds N * 0x1000, but for register 2, whose low half is -2. */
static uint64_t run(const struct value *tree)
{
	uint64_t result = 0;

	switch (tree->kind) {
	case VALUE_CONSTANT:
		return tree->number;
	case VALUE_REGISTER:
		return tree->number == 2 ? 0x7fffffffe : tree->number * 0x1000;
	case VALUE_BITS:
		return run(tree->left) >> tree->number & ((1ULL << tree->size) - 1);
	case VALUE_LOAD:
		result = run(tree->left);
		g_assert_true(result == OBJECT || result == VTABLE - 24);
		return result == OBJECT ? VTABLE : (uint64_t)-48;
	default:
		g_assert_cmpint(tree->kind, ==, VALUE_OPERATION);
		g_assert_true(operation_compute(tree->operation, run(tree->left), run(tree->right),
						&result));
		return result;
	}
}

static void test_indexed_operands(void)
{
	static const struct {
		const char *machine;
		const char *operand;
		uint64_t address;
	} cases[] = {
		{ "x86_64", "(%rdi,%rsi,4)", 0x5000 + 4 * 0x4000 },
		{ "x86_64", "-8(%rdi,%rsi)", 0x5000 + 0x4000 - 8 },
		{ "x86_64", "64(,%rsi,8)", 64 + 8 * 0x4000 },
		{ "aarch64", "[x1, 12]", 0x1000 + 12 },
		{ "aarch64", "[x1, x3]", 0x1000 + 0x3000 },
		{ "aarch64", "[x1, x3, lsl 2]", 0x1000 + 4 * 0x3000 },
		{ "aarch64", "[x1, w2, sxtw #3]", 0x1000 - 16 },
		{ "aarch64", "[x1, w2, uxtw]", 0x1000 + 0xfffffffeULL },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(value) read = operand_read(
			&(struct binary){ .machine = processors_of_kernel(cases[i].machine, NULL) },
			cases[i].operand, 4);

		g_assert_cmpint(read->kind, ==, VALUE_LOAD);
		g_assert_cmphex(run(read->left), ==, cases[i].address);
	}
}

static void test_virtual_base(void)
{
	const struct machine *machine = processors_of_kernel("x86_64", NULL);
	struct type class = { .kind = TYPE_STRUCT, .size = 16 };
	struct member base = { .kind = MEMBER_VIRTUAL_BASE, .type = &class, .vtable_slot = -24 };
	struct member field = { .type = type_integer(4, true), .bit_offset = 64 };
	g_autoptr(value) object = value_typed(value_load(value_register(5), class.size), &class);
	g_autoptr(value) part = access_member(machine, object, &base);
	g_autoptr(value) number = access_member(machine, part, &field);

	g_assert_cmpint(number->kind, ==, VALUE_LOAD);
	g_assert_cmphex(run(number->left), ==, OBJECT - 48 + 8);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/access/indexed-operands", test_indexed_operands);
	g_test_add_func("/access/virtual-base", test_virtual_base);
	return g_test_run();
}
