#include "dwarf/vars/element.h"

#include "dwarf/base/failure.h"
#include "dwarf/vars/member.h"

/* Where the elements start, and how many there are: `length` stays NULL if nothing says. */
static bool find_elements(const struct machine *machine, const struct value *object,
			  struct sequence *elements, GError **error)
{
	g_autoptr(value) whole = member_indexed(machine, object);
	struct type *type = whole->type;
	g_autofree char *name = type_name(type);

	if (!language_sequence(machine, whole, elements)) {
		language_clear_sequence(elements);
		if (type->kind != TYPE_ARRAY && type->kind != TYPE_POINTER)
			return fail(error, "%s is neither an array nor a pointer", name);
		if (type->unreadable)
			return fail(error, "it %s", type->unreadable);
		elements->data = value_typed(
			type->kind == TYPE_POINTER || whole->kind == VALUE_UNAVAILABLE
				? value_ref(whole)
			: whole->kind == VALUE_LOAD
				? value_ref(whole->left)
				: value_unavailable(
					  "is not one plain run of memory, so it takes only a constant index"),
			type);
		/* An array of one element at the end of a struct is the old way to write a flexible
		 * one. */
		if (type->count > 1)
			elements->length =
				value_typed(value_constant(type->count), type_integer(8, false));
	}
	if (type_target(elements->data->type)->is_swapped)
		return fail(
			error,
			"the elements of %s are in another byte order, so it takes only a constant index",
			name);
	return type_target(elements->data->type)->size ||
	       type_target(elements->data->type)->kind == TYPE_VOID ||
	       fail(error, "the size of the elements of %s is unknown", name);
}

/* As in GNU C, what a void pointer points to is bytes. */
static struct type *element_type(const struct sequence *elements)
{
	struct type *type = type_target(elements->data->type);

	return type->kind == TYPE_VOID ? type_integer(1, false) : type;
}

/* Fortran and Ada count from where the array's type says. */
static struct value *position_of(const struct sequence *elements, const struct value *index)
{
	return value_add(value_ref(index), -elements->data->type->first_index);
}

/* Takes over `index`. */
static struct value *address_of(const struct sequence *elements, struct value *index)
{
	return value_operate(
		OP_ADD, value_ref(elements->data),
		value_operate(OP_MULTIPLY, index, value_constant(element_type(elements)->size)));
}

struct value *element_at(const struct machine *machine, const struct value *object,
			 const struct value *index, GError **error)
{
	g_auto(sequence) elements = { 0 };

	if (!find_elements(machine, object, &elements, error))
		return NULL;

	struct type *type = element_type(&elements);
	struct value *position = position_of(&elements, index);
	struct value *checked = elements.length ? value_operate(OP_WITHIN, position,
								value_extended(elements.length))
						: position;

	return value_typed(value_load(address_of(&elements, checked), type->size), type);
}

/* The lesser of two signed numbers: b + (a - b) * (a < b). Takes over `b`. */
static struct value *lesser(const struct value *a, struct value *b)
{
	struct value *difference = value_operate(OP_SUBTRACT, value_ref(a), value_ref(b));
	struct value *is_less = value_operate(OP_LESS, value_ref(a), value_ref(b));

	return value_operate(OP_ADD, b, value_operate(OP_MULTIPLY, difference, is_less));
}

struct value *element_slice(const struct machine *machine, const struct value *object,
			    const struct value *first, const struct value *last, GError **error)
{
	g_auto(sequence) elements = { 0 };

	if (!find_elements(machine, object, &elements, error))
		return NULL;

	g_autoptr(value) from = position_of(&elements, first);
	g_autoptr(value) to = position_of(&elements, last);
	struct value *end =
		elements.length ? lesser(to, value_extended(elements.length)) : value_ref(to);
	struct value *count = value_operate(OP_SUBTRACT, end, value_ref(from));

	/* A slice from before the start is empty, as is one that ends before it starts. */
	if (from->kind != VALUE_CONSTANT || (int64_t)from->number < 0)
		count = value_operate(
			OP_MULTIPLY, count,
			value_operate(OP_LESS, value_constant(UINT64_MAX), value_ref(from)));
	return value_typed(value_slice(address_of(&elements, value_ref(from)), count),
			   type_array_of(element_type(&elements), 0, DISPLAY_NATURAL));
}

struct value *element_count(const struct machine *machine, const struct value *object,
			    GError **error)
{
	struct value *count = language_length(machine, object);
	g_autofree char *name = count ? NULL : type_name(object->type);

	if (!count)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s is no string, array or container of a known length", name);
	return count;
}
