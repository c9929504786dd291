#include "probe/typing/variants.h"

#include "dwarf/vars/member.h"

/* A damaged type may be its own member. */
#define MAX_NESTING 16

struct pretty *variants_of(const struct typing *typing, const struct operand *operand)
{
	g_autoptr(value) object = operand_referent(typing, operand);

	if (operand->variant || object->kind == VALUE_SHOWN)
		return pretty_copy(pretty_in_value(operand->variant ?: object));
	if (!type_has_members(object->type))
		return NULL;
	return language_prettify(operand_machine(typing), object,
				 operand->walk ? operand->walk->depth + 1 : 0);
}

struct hunt {
	struct typing *typing;
	const struct operand *operand;
	const char *name;
	unsigned nesting;
};

static struct pretty *find_part(struct hunt hunt, const struct pretty *whole);

static struct pretty *find_in_choice(struct hunt hunt, const struct pretty *choice)
{
	g_autoptr(pretty) parts = pretty_choice(value_ref(choice->value));
	bool is_in_any = false;

	for (guint i = 0; i < choice->parts->len; i++) {
		const struct pretty *each = choice->parts->pdata[i];
		struct pretty *part = find_part(hunt, each);

		is_in_any |= part != NULL;
		part = part ?: pretty_value(value_typed(value_failed(), arithmetic_int()));
		pretty_add_case(parts, each->number, part)->is_default = each->is_default;
	}
	return is_in_any ? g_steal_pointer(&parts) : NULL;
}

static struct pretty *find_in_value(struct hunt hunt, const struct value *object)
{
	g_autoptr(pretty) shown = variants_of(
		hunt.typing, operand_derived(hunt.typing, hunt.operand, value_ref(object)));
	struct pretty *part = shown ? find_part(hunt, shown) : NULL;
	struct value *member =
		part ? NULL : member_find(hunt.typing->place.site, object, hunt.name, NULL);

	return member ? pretty_value(member) : part;
}

static struct pretty *find_part(struct hunt hunt, const struct pretty *whole)
{
	if (hunt.nesting++ == MAX_NESTING)
		return NULL;
	if (whole->kind == PRETTY_CHOICE)
		return find_in_choice(hunt, whole);
	if (whole->kind == PRETTY_VALUE)
		return find_in_value(hunt, whole->value);
	for (guint i = 0; i < whole->parts->len; i++) {
		const struct pretty *part = whole->parts->pdata[i];
		g_autofree char *position = g_strdup_printf("%u", i);

		if (g_strcmp0(part->name, hunt.name) == 0 ||
		    (whole->kind == PRETTY_TUPLE && g_str_equal(position, hunt.name)))
			return pretty_copy(part);
	}
	return NULL;
}

struct value *variants_member(struct typing *typing, const struct operand *operand,
			      const char *name)
{
	g_autoptr(pretty) whole = variants_of(typing, operand);
	struct pretty *part = whole && (whole->kind == PRETTY_CHOICE || whole->kind == PRETTY_WORD)
				      ? find_part((struct hunt){ typing, operand, name, 0 }, whole)
				      : NULL;

	return part ? pretty_as_value(part) : NULL;
}

/* With no `chosen`, that of none of the numbered parts. */
static struct value *guard_of(const struct value *key, const struct pretty *choice,
			      const struct pretty *chosen)
{
	if (chosen && !chosen->is_default)
		return value_operate(OP_EQUAL, value_extended(key), value_constant(chosen->number));

	struct value *any = value_constant(0);

	for (guint i = 0; i < choice->parts->len; i++)
		if (!((const struct pretty *)choice->parts->pdata[i])->is_default)
			any = value_operate(OP_EITHER, any,
					    guard_of(key, choice, choice->parts->pdata[i]));
	return arithmetic_opposite(any);
}

struct value *variants_guard(const struct typing *typing, const struct operand *operand,
			     const struct pretty *choice, const struct pretty *chosen)
{
	g_autoptr(value) key = operand_number_here(typing, operand, value_ref(choice->value));

	return guard_of(key, choice, chosen);
}

struct value *variants_is_filled(const struct typing *typing, const struct operand *operand)
{
	static const char *const empty[] = { "nullopt", "None", "nil", NULL };
	g_autoptr(pretty) choice = operand->walk ? NULL : variants_of(typing, operand);

	for (guint i = 0; choice && choice->kind == PRETTY_CHOICE && i < choice->parts->len; i++) {
		const struct pretty *each = choice->parts->pdata[i];

		if (each->kind == PRETTY_WORD && g_strv_contains(empty, each->title))
			return arithmetic_opposite(variants_guard(typing, operand, choice, each));
	}
	return NULL;
}

static struct value *number_of(struct typing *typing, const struct operand *operand,
			       unsigned nesting);

static struct value *number_in(struct typing *typing, const struct operand *operand,
			       const struct pretty *shown, unsigned nesting)
{
	g_autoptr(value) only = NULL;

	if (shown->kind == PRETTY_VALUE && !value_is_failed(shown->value))
		return number_of(typing, operand_derived(typing, operand, value_ref(shown->value)),
				 nesting + 1);
	for (guint i = 0; shown->kind == PRETTY_CHOICE && i < shown->parts->len; i++) {
		g_autoptr(value) number =
			number_in(typing, operand, shown->parts->pdata[i], nesting);

		if (!number)
			continue;
		if (only && only->type != number->type)
			return NULL;

		g_autoptr(value) is_held =
			variants_guard(typing, operand, shown, shown->parts->pdata[i]);

		only = value_typed(value_choose(is_held, value_ref(number), only ?: value_failed()),
				   number->type);
	}
	return g_steal_pointer(&only);
}

static struct value *number_of(struct typing *typing, const struct operand *operand,
			       unsigned nesting)
{
	g_autoptr(pretty) shown = nesting < MAX_NESTING ? variants_of(typing, operand) : NULL;
	g_autoptr(value) object = operand_referent(typing, operand);
	struct type *type = object->type;

	if (shown)
		return number_in(typing, operand, shown, nesting);
	if (type->kind == TYPE_ARRAY && type->display == DISPLAY_NATURAL &&
	    object->kind != VALUE_SLICE)
		return operand_number_here(
			typing, operand,
			access_address(operand_machine(typing), object, type_target(type)));
	return arithmetic_is_number(type)
		       ? operand_number_here(typing, operand, g_steal_pointer(&object))
		       : NULL;
}

struct value *variants_number(struct typing *typing, const struct operand *operand)
{
	return operand->walk ? NULL : number_of(typing, operand, 0);
}
