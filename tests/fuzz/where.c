/* The expressions of arguments and options: parsed, and typed over a few fields. */
#include "dwarf/arch/processors.h"
#include "probe/base/naming.h"
#include "probe/spec/parser.h"
#include "probe/typing/typing.h"
#include "tests/fuzz/fuzz.h"

static void ignore(void *context G_GNUC_UNUSED, size_t start G_GNUC_UNUSED,
		   const GError *why_not G_GNUC_UNUSED)
{
}

static void add_field(GPtrArray *fields, const char *name, struct type *type)
{
	struct field field = { g_strdup(name),
			       .value = value_typed(
				       value_load(value_register(fields->len), type->size), type) };

	g_ptr_array_add(fields, g_memdup2(&field, sizeof(field)));
}

static struct type *node_type(void)
{
	static struct type node = { .kind = TYPE_STRUCT, .name = "node", .size = 16 };
	const struct member members[] = {
		{ .name = "next", .type = type_pointer_to(&node, 8) },
		{ .name = "n", .type = type_integer(4, true), .bit_offset = 64, .bit_size = 5 }
	};

	node.members = node.members
			       ?: g_array_append_vals(g_array_new(false, false, sizeof(*members)),
						      members, G_N_ELEMENTS(members));
	return &node;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = fuzz_text(data, size);
	g_autoptr(GPtrArray) fields = field_array(),
			     warnings = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) names = naming_set();
	struct binary binary = { .kind = BINARY_KERNEL,
				 .machine = processors_of_kernel("x86_64", NULL) };
	struct surroundings surroundings = { fields, names, .note = ignore };
	struct typing_place place = { &(struct site){ .binary = &binary }, NULL, &surroundings,
				      warnings, .has_decoder = true };

	add_field(fields, "a", type_integer(4, true));
	add_field(fields, "u", type_integer(1, false));
	add_field(fields, "f", arithmetic_real_type(sizeof(float)));
	add_field(fields, "p", type_pointer_to(node_type(), 8));
	add_field(fields, "v", type_array_of(type_integer(2, false), 8, DISPLAY_NATURAL));
	add_field(fields, "s", type_intern((struct type){ .kind = TYPE_STRING, .size = 8 }));
	for (enum expression_place each = PLACE_ARGUMENT; each <= PLACE_OPTION; each++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(expression) parsed = parser_parse(text, each, NULL, &error);
		struct typed_condition condition = { 0 };

		if (!parsed)
			continue;

		g_autoptr(field) key = typing_field(&place, parsed);

		g_assert_true(key->problem || key->value->type);
		g_assert_true(typing_add_condition(&place, parsed, &condition, &error) || error);
		g_clear_pointer(&condition.whole, value_unref);
		g_clear_pointer(&condition.general, value_unref);
	}
	return 0;
}
