#include "dwarf/lang/cxx_variadic.h"

#include "dwarf/lang/language.h"
#include "dwarf/lang/nested.h"

#define MAX_PARTS 24

static struct pretty *tuple_of(const struct machine *machine, const struct value *object)
{
	g_autoptr(pretty) tuple = pretty_new(PRETTY_TUPLE, object->type->language->array_notation);

	for (unsigned i = 0; i <= MAX_PARTS; i++) {
		/* `<1` fits `<10` too, which the search comes to later. */
		g_autofree char *paths =
			g_strdup_printf("^_Head_base<%u __base_.^__tuple_leaf<%u", i, i);
		g_autoptr(value) leaf = nested_member(machine, object, paths);

		if (!leaf)
			return i ? g_steal_pointer(&tuple) : NULL;
		/* An empty class is a base of its leaf. */
		pretty_add(tuple, NULL,
			   pretty_value(nested_member(machine, leaf, "_M_head_impl __value_")
						?: value_ref(leaf)));
	}
	return NULL;
}

/* libstdc++ declares one that has a destructor as so many bytes. */
static struct value *alternative_in(const struct machine *machine, const struct value *choices)
{
	g_autoptr(value) first = nested_member(machine, choices, "_M_first");
	struct type *type = first ? type_parameter(first->type, 0) : NULL;

	return type ? access_member(machine, first, &(struct member){ .type = type })
		    : nested_member(machine, choices, "__head.__value");
}

static struct pretty *variant_of(const struct machine *machine, const struct value *object)
{
	g_autoptr(value) index =
		nested_member(machine, object, "_M_index __impl_.__index __impl.__index");
	g_autoptr(value) rest = nested_member(machine, object, "_M_u __impl_.__data __impl.__data");

	if (!index || !rest || index->type->kind != TYPE_INTEGER)
		return NULL;

	struct pretty *choice = pretty_choice(value_ref(index));

	pretty_add_case(choice, UINT64_MAX, pretty_word("valueless"));
	for (unsigned i = 0; i < UINT8_MAX; i++) {
		g_autoptr(value) choices = g_steal_pointer(&rest);
		struct value *alternative = alternative_in(machine, choices);

		if (!alternative)
			break;
		pretty_add_case(choice, i, pretty_value(alternative));
		rest = nested_member(machine, choices, "_M_rest __tail");
	}
	return choice;
}

struct pretty *cxx_variadic_prettify(const struct machine *machine, const struct value *object)
{
	if (type_is(object->type, "std::", "tuple"))
		return tuple_of(machine, object);
	return type_is(object->type, "std::", "variant") ? variant_of(machine, object) : NULL;
}
