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

struct pretty *pretty_copy(const struct pretty *pretty)
{
	struct pretty *copy = g_memdup2(pretty, sizeof(*pretty));

	copy->value = pretty->value ? value_ref(pretty->value) : NULL;
	copy->walk = pretty->walk ? iterator_ref(pretty->walk) : NULL;
	g_ptr_array_ref(copy->parts);
	return copy;
}

static void collect_assigned(const GArray *assignments, GArray *trees)
{
	for (guint i = 0; i < assignments->len; i++)
		value_add_piece(trees,
				value_ref(g_array_index(assignments, struct assignment, i).value),
				0);
}

static void collect_trees(const struct pretty *pretty, GArray *trees)
{
	if (pretty->value)
		value_add_piece(trees, value_ref(pretty->value), 0);
	if (pretty->walk) {
		value_add_piece(trees, value_ref(pretty->walk->count), 0);
		collect_assigned(pretty->walk->start, trees);
		collect_assigned(pretty->walk->step, trees);
	}
	for (guint i = 0; i < pretty->parts->len; i++)
		collect_trees(pretty->parts->pdata[i], trees);
}

struct value *pretty_as_value(struct pretty *pretty)
{
	static struct type list = { .kind = TYPE_OTHER, .name = "a list" };
	static struct type variant = { .kind = TYPE_OTHER, .name = "a variant" };
	GArray *trees = value_piece_array();

	collect_trees(pretty, trees);
	return value_typed(
		value_shown(g_bytes_new_with_free_func(pretty, sizeof(*pretty),
						       (GDestroyNotify)pretty_free, pretty),
			    trees),
		pretty->kind == PRETTY_COLLECTION ? &list : &variant);
}

const struct pretty *pretty_in_value(const struct value *shown)
{
	return g_bytes_get_data(shown->shown, NULL);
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
