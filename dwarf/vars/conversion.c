#include "dwarf/vars/conversion.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/typesearch.h"
#include "dwarf/values/arithmetic.h"
#include "dwarf/vars/member.h"

#include <string.h>

/* Bounds the search in a damaged type that is its own base. */
#define MAX_BASES_SEARCHED 512

/* C puts the stars after the type, and Rust and Go before it. A C++ reference is its referent. */
struct type *conversion_type(const struct site *site, const char *text, GError **error)
{
	static const char *const qualifiers[] = { "const", "volatile", "mut", "", NULL };
	static const char *const keywords[] = { "struct", "class", "union", "enum", NULL };
	g_autofree char *plain = g_strdup(text);
	g_autoptr(GString) name = g_string_new(NULL);
	const char *keyword = NULL;
	unsigned stars = 0, depth = 0;

	for (char *at = plain; *at; at++) {
		bool is_star = !depth && (*at == '*' || *at == '&');

		stars += is_star && (*at == '*' || at[strspn(at, "& ")]);
		depth += (*at == '<' || *at == '[') - (*at == '>' || *at == ']');
		if (is_star || (!depth && *at == ' '))
			*at = '\n';
	}

	g_auto(GStrv) words = g_strsplit(plain, "\n", -1);

	for (char **word = words; *word; word++) {
		if (!name->len && g_strv_contains(keywords, *word))
			keyword = *word;
		else if (!g_strv_contains(qualifiers, *word))
			g_string_append_printf(name, "%s%s", name->len ? " " : "", *word);
	}

	struct type *type = typesearch_find(site->binary,
					    site->scope ? &scope_instance(site->scope)->die : NULL,
					    keyword, name->str, error);

	for (; type && stars; stars--)
		type = type_pointer_to(type, site->binary->machine->word_size);
	return type;
}

static bool is_same_class(struct type *a, struct type *b)
{
	if (a->kind != TYPE_STRUCT || b->kind != TYPE_STRUCT || !a->details || !b->details ||
	    g_strcmp0(a->tag, b->tag) != 0)
		return a == b;

	g_autofree char *first = a->details->full_name(a, true);
	g_autofree char *second = b->details->full_name(b, true);

	return g_strcmp0(first, second) == 0;
}

struct base_hunt {
	const struct machine *machine;
	struct type *base;
	struct value *found;
	bool is_virtual, is_ambiguous;
	unsigned searched;
};

static void find_base(struct base_hunt *hunt, const struct value *object, bool is_virtual)
{
	size_t count = 0;
	const struct member *members =
		object->type->kind == TYPE_STRUCT ? type_members(object->type, &count) : NULL;

	for (size_t i = 0; i < count && hunt->searched < MAX_BASES_SEARCHED; i++) {
		if (members[i].kind != MEMBER_BASE && members[i].kind != MEMBER_VIRTUAL_BASE)
			continue;

		g_autoptr(value) part = access_member(hunt->machine, object, &members[i]);
		bool is_shared = is_virtual || members[i].kind == MEMBER_VIRTUAL_BASE;

		hunt->searched++;
		if (!is_same_class(part->type, hunt->base)) {
			find_base(hunt, part, is_shared);
			continue;
		}
		hunt->is_ambiguous |= hunt->found && !(is_shared && hunt->is_virtual);
		hunt->is_virtual = is_shared;
		hunt->found = hunt->found ?: g_steal_pointer(&part);
	}
}

/* The part of `object` that is that base. NULL if it has none. */
static struct value *base_of(const struct machine *machine, const struct value *object,
			     struct type *base)
{
	struct base_hunt hunt = { machine, .base = base };

	find_base(&hunt, object, false);
	if (!hunt.is_ambiguous)
		return hunt.found;
	value_unref(hunt.found);
	return value_typed(value_unavailable("is cast to a base that its class has twice"), base);
}

/* A C++ class need not start where its base does. NULL unless one of the two types derives from the
 * other. */
static struct value *related_object(const struct machine *machine, const struct value *object,
				    struct type *wanted)
{
	g_autoptr(value) at_zero = value_typed(value_load(value_constant(0), wanted->size), wanted);
	struct value *base = base_of(machine, object, wanted);
	g_autoptr(value) within = base ? NULL : base_of(machine, at_zero, object->type);

	if (!within)
		return base;
	if (object->kind == VALUE_UNAVAILABLE)
		return value_typed(value_ref(object), wanted);
	if (object->kind != VALUE_LOAD || within->kind != VALUE_LOAD ||
	    within->left->kind != VALUE_CONSTANT)
		return value_typed(
			value_unavailable(
				"is cast from a base whose place in that class is not fixed"),
			wanted);
	return value_typed(
		value_load(value_add(value_ref(object->left), -(int64_t)within->left->number),
			   wanted->size),
		wanted);
}

/* A null pointer stays one. */
static struct value *moved_pointer(const struct machine *machine, const struct value *pointer,
				   const struct value *target, struct type *wanted)
{
	struct value *address = access_address(machine, target, target->type);

	if (!value_equal(address, pointer))
		address = value_explained(
			value_operate(OP_IF, value_ref(pointer), address),
			"is cast between a class and a base at another address, which takes a test for null");
	return value_typed(address, wanted);
}

static bool points_to_class(const struct value *number)
{
	return number->type->kind == TYPE_POINTER &&
	       type_target(number->type)->kind == TYPE_STRUCT &&
	       number->kind != VALUE_IMPLICIT_POINTER;
}

static bool convert_to_base(const struct machine *machine, struct value **pointer,
			    struct type *wanted)
{
	g_autoptr(value) object = access_element(machine, *pointer, 0);
	g_autoptr(value) base = base_of(machine, object, type_target(wanted));
	g_autoptr(value) old = base ? *pointer : NULL;

	if (base)
		*pointer = moved_pointer(machine, old, base, wanted);
	return base;
}

void conversion_meet(const struct machine *machine, struct value **first, struct value **second)
{
	if (points_to_class(*first) && points_to_class(*second) &&
	    !convert_to_base(machine, first, (*second)->type))
		convert_to_base(machine, second, (*first)->type);
}

struct value *conversion_apply(const struct machine *machine, const struct value *operand,
			       struct type *wanted, GError **error)
{
	g_autoptr(value) referent = member_referent(machine, operand);
	g_autoptr(value) given =
		referent->type->kind == TYPE_ARRAY && wanted->kind == TYPE_POINTER
			? access_address(machine, referent, type_target(referent->type))
			: value_ref(referent);
	bool is_by_pointer = points_to_class(given) && wanted->kind == TYPE_POINTER;
	g_autoptr(value) object =
		is_by_pointer ? access_element(machine, given, 0) : value_ref(given);
	g_autoptr(value) related =
		related_object(machine, object, is_by_pointer ? type_target(wanted) : wanted);

	if (related)
		return is_by_pointer ? moved_pointer(machine, given, related, wanted)
				     : g_steal_pointer(&related);
	if (arithmetic_is_number(given->type) && arithmetic_is_number(wanted))
		return arithmetic_convert(given, wanted);
	/* An object in memory may be taken for any other. */
	if (!type_is_scalar(given->type) && given->type->kind != TYPE_FLOAT && wanted->size &&
	    given->kind == VALUE_LOAD)
		return access_whole(machine, value_load(value_ref(given->left), wanted->size),
				    wanted);

	g_autofree char *name = type_name(given->type);
	g_autofree char *other = type_name(wanted);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "%s cannot be converted to %s%s", name, other,
		    wanted->kind == TYPE_STRUCT ? "\nfor an address, cast to a pointer" : "");
	return NULL;
}
