#include "dwarf/vars/member.h"

#include "dwarf/base/closest.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/global.h"

#include <inttypes.h>
#include <string.h>

/* Bounds the search in a damaged type that is its own base. */
#define MAX_TYPES_SEARCHED 512
#define MAX_POINTERS 4
#define MAX_LISTED 20

struct hunt {
	const struct site *site;
	const char *name;
	struct closest *closest;
	unsigned searched;
	bool is_ambiguous;
};

struct value *member_referent(const struct machine *machine, const struct value *object)
{
	return object->type->kind == TYPE_REFERENCE ? access_element(machine, object, 0)
						    : value_ref(object);
}

static struct value *take(const struct site *site, const struct value *object,
			  const struct member *member)
{
	Dwarf_Die declaration;

	if (member->kind == MEMBER_VIRTUAL_BASE)
		return value_typed(
			value_unavailable(
				"is in a virtual base class, whose place the kernel cannot compute"),
			member->type);
	if (member->kind != MEMBER_STATIC)
		return access_member(site->binary->machine, object, member);
	if (dietype_member_die(object->type, member, &declaration))
		return global_of_declaration(site, &declaration);
	return value_typed(value_unavailable("is optimised out"), member->type);
}

/* Rust calls a tuple's fields `__0` and so on. */
static bool has_name(const struct member *member, const char *name)
{
	return strcmp(member->name, name) == 0 ||
	       (g_ascii_isdigit(*name) && g_str_has_prefix(member->name, "__") &&
		strcmp(member->name + 2, name) == 0);
}

static struct value *search_type(struct hunt *hunt, const struct value *object)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);
	struct value *found = NULL;

	if (hunt->searched++ > MAX_TYPES_SEARCHED)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (members[i].name && has_name(&members[i], hunt->name))
			return take(hunt->site, object, &members[i]);
		if (members[i].name)
			closest_offer(hunt->closest, members[i].name);
	}
	for (size_t i = 0; i < count; i++) {
		if (members[i].name || members[i].type->kind != TYPE_STRUCT)
			continue;

		g_autoptr(value) part = take(hunt->site, object, &members[i]);
		g_autoptr(value) inner = search_type(hunt, part);

		hunt->is_ambiguous |= found && inner && inner->kind != VALUE_UNAVAILABLE;
		if (!found)
			found = g_steal_pointer(&inner);
	}
	return found;
}

static bool leads_on(const struct type *type)
{
	return type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE ||
	       type->kind == TYPE_ARRAY;
}

/* In a lambda, clang's `this` is the closure, which has the object's as a member. */
static struct value *in_captured_object(struct hunt *hunt, const struct value *closure)
{
	struct hunt for_this = { hunt->site, "this", closest_new(""), hunt->searched, false };
	g_autoptr(value) captured = search_type(&for_this, closure);
	g_autoptr(value) object = !captured ? NULL
				  : leads_on(captured->type)
					  ? access_element(hunt->site->binary->machine, captured, 0)
					  : value_ref(captured);

	closest_hint(for_this.closest, NULL);
	return object ? search_type(hunt, object) : NULL;
}

static void list_members(struct type *type, GPtrArray *names, unsigned *searched)
{
	size_t count;
	const struct member *members = type_members(type, &count);

	for (size_t i = 0; i < count && (*searched)++ < MAX_TYPES_SEARCHED; i++) {
		if (members[i].name && names->len < MAX_LISTED)
			g_ptr_array_add(names, (char *)members[i].name);
		else if (!members[i].name)
			list_members(members[i].type, names, searched);
	}
}

static void hint_members(struct type *type, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, true);
	unsigned searched = 0;

	list_members(type, names, &searched);

	g_autofree char *list = names->len ? g_strjoinv(" ", (char **)names->pdata) : NULL;

	if (list)
		failure_hint(error, "its members: %s%s", list,
			     names->len == MAX_LISTED ? " ..." : "");
}

struct value *member_find(const struct site *site, const struct value *object, const char *name,
			  GError **error)
{
	g_autoptr(value) whole = value_ref(object);

	for (unsigned i = 0; i < MAX_POINTERS && leads_on(whole->type); i++) {
		g_autoptr(value) pointer = g_steal_pointer(&whole);

		whole = access_element(site->binary->machine, pointer, 0);
	}

	struct hunt hunt = { .site = site, .name = name, .closest = closest_new(name) };
	g_autoptr(value) found = search_type(&hunt, whole);
	g_autofree char *type = type_name(whole->type);

	found = found ?: in_captured_object(&hunt, whole);

	if (hunt.is_ambiguous)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "'%s' is a member of several bases of %s", name, type);
	else if (!found && whole->type->is_opaque)
		g_set_error(
			error, FAILURE, FAILURE_REFUSED,
			"the members of %s are unknown: the debug info has no one definition of it",
			type);
	else if (!found)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "%s has no member '%s'", type, name);
	closest_hint(hunt.closest, found ? NULL : error);
	if (!found && error && !strchr((*error)->message, '\n'))
		hint_members(whole->type, error);
	return hunt.is_ambiguous ? NULL : g_steal_pointer(&found);
}

struct value *member_element(const struct site *site, const struct value *object, int64_t index,
			     GError **error)
{
	g_autoptr(value) referent = member_referent(site->binary->machine, object);
	g_auto(sequence) slice = { 0 };
	const struct value *sequence =
		language_sequence(site->binary->machine, referent, &slice) ? slice.data : referent;
	g_autofree char *type = type_name(sequence->type);
	uint64_t count = sequence->type->count;

	if (!leads_on(sequence->type))
		g_set_error(error, FAILURE, FAILURE_REFUSED, "%s is neither an array nor a pointer",
			    type);
	else if (type_target(sequence->type)->kind == TYPE_VOID ||
		 (index && !type_target(sequence->type)->size))
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the size of the elements of %s is unknown", type);
	/* An array of one element at the end of a struct is the old way to write a flexible one. */
	else if (count > 1 && (uint64_t)index >= count)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "index %" PRId64 " is out of bounds: the array has %" PRIu64
			    " elements",
			    index, count);
	else
		return access_element(site->binary->machine, sequence, index);
	return NULL;
}
