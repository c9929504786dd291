#include "dwarf/lang/pretty.h"

#include "dwarf/lang/access.h"

struct pretty *pretty_new(enum pretty_kind kind, const struct notation *notation)
{
	struct pretty *pretty = g_new0(struct pretty, 1);

	pretty->kind = kind;
	pretty->notation = notation;
	pretty->parts = g_ptr_array_new_with_free_func((GDestroyNotify)pretty_free);
	return pretty;
}

void pretty_free(struct pretty *pretty)
{
	g_clear_pointer(&pretty->value, value_unref);
	g_clear_pointer(&pretty->walk, iterator_unref);
	g_ptr_array_unref(pretty->parts);
	g_free(pretty);
}

struct pretty *pretty_value(struct value *value)
{
	struct pretty *pretty = pretty_new(PRETTY_VALUE, NULL);

	pretty->value = value;
	return pretty;
}

struct pretty *pretty_word(const char *title)
{
	struct pretty *pretty = pretty_new(PRETTY_WORD, NULL);

	pretty->title = title;
	return pretty;
}

struct pretty *pretty_choice(struct value *discriminant)
{
	struct pretty *pretty = pretty_new(PRETTY_CHOICE, NULL);

	pretty->value =
		value_typed(discriminant, type_integer(MAX(discriminant->type->size, 1), false));
	return pretty;
}

struct pretty *pretty_collection(struct iterator *walk, struct pretty *element,
				 const struct notation *notation)
{
	struct pretty *pretty = pretty_new(PRETTY_COLLECTION, notation);

	pretty->walk = walk;
	pretty_add(pretty, NULL, element);
	return pretty;
}

struct pretty *pretty_entry(struct value *key, struct value *value, const struct notation *notation)
{
	struct pretty *pretty = pretty_new(PRETTY_TUPLE, notation);

	pretty_add(pretty, NULL, pretty_value(key));
	pretty_add(pretty, NULL, pretty_value(value));
	return pretty;
}

struct pretty *pretty_add(struct pretty *whole, const char *name, struct pretty *part)
{
	part->name = name;
	g_ptr_array_add(whole->parts, part);
	return part;
}

struct pretty *pretty_add_case(struct pretty *choice, uint64_t number, struct pretty *part)
{
	uint64_t size = choice->value->type->size;

	part->number = size < sizeof(number) ? number & ((1ULL << 8 * size) - 1) : number;
	return pretty_add(choice, NULL, part);
}

struct pretty *pretty_members(const struct machine *machine, const struct value *object,
			      enum pretty_kind kind, const struct notation *notation)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);
	struct pretty *whole = pretty_new(kind, notation);

	for (size_t i = 0; i < count; i++)
		if (members[i].kind == MEMBER_FIELD && members[i].name)
			pretty_add(whole, members[i].name,
				   pretty_value(access_member(machine, object, &members[i])));
	return whole;
}

struct pretty *pretty_address(const struct machine *machine, const struct value *object)
{
	return pretty_value(access_address(machine, object, object->type));
}
