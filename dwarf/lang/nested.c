#include "dwarf/lang/nested.h"

/* Bounds the search in a damaged type that is its own base. */
#define MAX_TYPES_SEARCHED 64

static bool has_name(const struct member *member, const char *name)
{
	if (name[0] == '^')
		return member->kind == MEMBER_BASE &&
		       g_str_has_prefix(member->type->tag ?: "", name + 1);
	return member->kind == MEMBER_FIELD && g_strcmp0(member->name, name) == 0;
}

static struct value *search(const struct machine *machine, const struct value *object,
			    const char *name, unsigned *searched)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);
	struct value *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (has_name(&members[i], name))
			return access_member(machine, object, &members[i]);
	for (size_t i = 0; !found && i < count; i++) {
		if (members[i].name || members[i].kind > MEMBER_BASE ||
		    (*searched)++ >= MAX_TYPES_SEARCHED)
			continue;

		g_autoptr(value) part = access_member(machine, object, &members[i]);

		found = search(machine, part, name, searched);
	}
	return found;
}

static struct value *follow(const struct machine *machine, const struct value *object,
			    const char *path)
{
	g_auto(GStrv) names = g_strsplit(path, ".", -1);
	struct value *at = value_ref(object);

	for (char **name = names; at && *name; name++) {
		g_autoptr(value) whole = at;

		at = search(machine, whole, *name, &(unsigned){ 0 });
	}
	return at;
}

/* `kinds` has a bit for each enum type_kind that will do. */
static struct value *first_fit(const struct machine *machine, const struct value *object,
			       const char *paths, unsigned kinds)
{
	g_auto(GStrv) each = g_strsplit(paths, " ", -1);

	for (char **path = each; object && *path; path++) {
		g_autoptr(value) found = follow(machine, object, *path);

		if (found && kinds & 1U << found->type->kind)
			return g_steal_pointer(&found);
	}
	return NULL;
}

struct value *nested_member(const struct machine *machine, const struct value *object,
			    const char *paths)
{
	return first_fit(machine, object, paths, UINT_MAX);
}

struct value *nested_pointer(const struct machine *machine, const struct value *object,
			     const char *paths)
{
	return first_fit(machine, object, paths, 1U << TYPE_POINTER);
}

struct value *nested_number(const struct machine *machine, const struct value *object,
			    const char *paths)
{
	g_autoptr(value) number =
		first_fit(machine, object, paths, 1U << TYPE_INTEGER | 1U << TYPE_BOOL);

	if (!number || !number->type->size || number->type->size > sizeof(uint64_t))
		return NULL;
	return value_typed(value_extended(number),
			   type_integer(sizeof(uint64_t), number->type->is_signed));
}

int64_t nested_offset(const struct machine *machine, struct type *type, const char *paths,
		      struct type **member)
{
	g_autoptr(value) at_zero =
		type ? value_typed(value_load(value_constant(0), type->size), type) : NULL;
	g_autoptr(value) found = nested_member(machine, at_zero, paths);

	if (!found || found->kind != VALUE_LOAD || found->left->number > INT32_MAX)
		return -1;
	if (member)
		*member = found->type;
	return (int64_t)found->left->number;
}
