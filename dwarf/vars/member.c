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
	GPtrArray *virtual_bases; /* of struct value: each once, however many paths lead to it */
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

	if (member->kind == MEMBER_VARIANT)
		return access_variant(site->binary->machine, object, member);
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

/* Takes over both, of which either may be NULL. */
static struct value *either(struct hunt *hunt, struct value *first, struct value *second)
{
	g_autoptr(value) other = second;

	hunt->is_ambiguous |= first && other && other->kind != VALUE_UNAVAILABLE;
	return first ?: g_steal_pointer(&other);
}

static gboolean has_same_type(const void *a, const void *b)
{
	return g_strcmp0(((const struct value *)a)->type->name,
			 ((const struct value *)b)->type->name) == 0;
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

		if (members[i].kind != MEMBER_VIRTUAL_BASE)
			found = either(hunt, found, search_type(hunt, part));
		else if (!g_ptr_array_find_with_equal_func(hunt->virtual_bases, part, has_same_type,
							   NULL))
			g_ptr_array_add(hunt->virtual_bases, g_steal_pointer(&part));
	}
	return found;
}

/* A member hides its namesake in a virtual base on every path to that, so those come last. */
static struct value *search_object(struct hunt *hunt, const struct value *object)
{
	g_autoptr(GPtrArray) bases = g_ptr_array_new_with_free_func((GDestroyNotify)value_unref);

	hunt->virtual_bases = bases;

	struct value *found = search_type(hunt, object);
	bool is_hidden = found;

	for (guint i = 0; !is_hidden && i < bases->len; i++)
		found = either(hunt, found, search_type(hunt, bases->pdata[i]));
	hunt->virtual_bases = NULL;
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
	struct hunt for_this = { hunt->site, "this", closest_new(""), hunt->searched, false, NULL };
	g_autoptr(value) captured = search_object(&for_this, closure);
	g_autoptr(value) object = !captured ? NULL
				  : leads_on(captured->type)
					  ? access_element(hunt->site->binary->machine, captured, 0)
					  : value_ref(captured);

	closest_hint(for_this.closest, NULL);
	return object ? search_object(hunt, object) : NULL;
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

static struct value *find_behind(const struct site *site, const struct value *object,
				 const char *name, unsigned owners, GError **error)
{
	g_autoptr(value) whole = value_ref(object);

	for (unsigned i = 0; i < MAX_POINTERS && leads_on(whole->type); i++) {
		g_autoptr(value) pointer = g_steal_pointer(&whole);

		whole = access_element(site->binary->machine, pointer, 0);
	}

	struct hunt hunt = { .site = site, .name = name, .closest = closest_new(name) };
	g_autoptr(value) found = search_object(&hunt, whole);
	g_autofree char *type = type_name(whole->type);

	found = found ?: in_captured_object(&hunt, whole);

	/* A smart pointer's own members come first, so that they can still be named. */
	g_autoptr(value) owned = found || owners == MAX_POINTERS
					 ? NULL
					 : language_dereference(site->binary->machine, whole);

	if (owned) {
		closest_hint(hunt.closest, NULL);
		return find_behind(site, owned, name, owners + 1, error);
	}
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

struct value *member_find(const struct site *site, const struct value *object, const char *name,
			  GError **error)
{
	return find_behind(site, object, name, 0, error);
}

/* The pointer to a sequence's elements, which can be read only while it has one at `position`. */
static struct value *checked_data(const struct sequence *sequence, uint64_t position)
{
	if (sequence->length->kind == VALUE_UNAVAILABLE ||
	    sequence->data->kind == VALUE_IMPLICIT_POINTER)
		return value_ref(sequence->data);

	struct value *check = value_operate(OP_WITHIN, value_constant(position),
					    value_extended(sequence->length));

	return value_typed(value_operate(OP_CHECKED, value_ref(sequence->data), check),
			   sequence->data->type);
}

static struct value *element_of(const struct machine *machine, const struct value *object,
				int64_t index, GError **error)
{
	g_auto(sequence) slice = { 0 };
	g_autoptr(value) sequence = language_sequence(machine, object, &slice)
					    ? checked_data(&slice, (uint64_t)index)
					    : value_ref(object);
	g_autofree char *type = type_name(sequence->type);
	uint64_t count = sequence->type->count;
	int64_t first = sequence->type->first_index;
	uint64_t position = (uint64_t)index - (uint64_t)first;

	if (!leads_on(sequence->type))
		g_set_error(error, FAILURE, FAILURE_REFUSED, "%s is neither an array nor a pointer",
			    type);
	else if (sequence->type->unreadable)
		return access_element(machine, sequence, 0);
	else if (type_target(sequence->type)->kind == TYPE_VOID ||
		 (position && !sequence->type->stride && !type_target(sequence->type)->size))
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the size of the elements of %s is unknown", type);
	else if (first && index < first)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "index %" PRId64 " is out of bounds: the array starts at %" PRId64,
			    index, first);
	/* An array of one element at the end of a struct is the old way to write a flexible one. */
	else if (count > 1 && position >= count)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "index %" PRId64 " is out of bounds: the array has %" PRIu64
			    " elements",
			    index, count);
	else
		return access_element(machine, sequence, (int64_t)position);
	return NULL;
}

static bool indexes_target(struct type *type)
{
	return type->kind == TYPE_POINTER && type->language && type->language->indexing &&
	       type->language->indexing(type) == INDEXING_TARGET;
}

/* `p[0]` has always been a way to write `*p`, and is one unless it could mean an element. */
static bool may_have_elements(const struct machine *machine, const struct value *object)
{
	g_auto(sequence) slice = { 0 };
	const struct type *type = object->type;

	return type->kind == TYPE_ARRAY || language_sequence(machine, object, &slice) ||
	       (type->kind == TYPE_STRUCT && strchr(type->name ?: "", '<'));
}

struct value *member_indexed(const struct machine *machine, const struct value *object)
{
	struct value *whole = member_referent(machine, object);

	for (unsigned i = 0; i < MAX_POINTERS; i++) {
		struct value *target = indexes_target(whole->type)
					       ? access_element(machine, whole, 0)
					       : language_dereference(machine, whole);

		if (!target)
			break;
		value_unref(whole);
		whole = target;
	}
	return whole;
}

struct value *member_element(const struct site *site, const struct value *object, int64_t index,
			     GError **error)
{
	const struct machine *machine = site->binary->machine;
	g_autoptr(value) whole = member_indexed(machine, object);

	return index || may_have_elements(machine, whole) ? element_of(machine, whole, index, error)
							  : member_target(site, object, error);
}

struct value *member_target(const struct site *site, const struct value *object, GError **error)
{
	g_autoptr(value) referent = member_referent(site->binary->machine, object);

	return language_dereference(site->binary->machine, referent)
		       ?: element_of(site->binary->machine, referent, referent->type->first_index,
				     error);
}
