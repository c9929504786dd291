#include "probe/typing/steps.h"

#include "dwarf/vars/conversion.h"
#include "dwarf/vars/element.h"
#include "dwarf/vars/member.h"
#include "probe/plan/cast.h"
#include "probe/typing/variants.h"

#include <string.h>

static unsigned depth_within(const struct operand *operand)
{
	return operand->walk ? operand->walk->depth + 1 : 0;
}

/* Takes over `walk` and `element`. */
static const struct operand *each_of(struct typing *typing, const struct operand *container,
				     struct iterator *walk, struct value *element, GError **error)
{
	const struct operand *each = operand_new(
		typing, (struct operand){ element, .is_partners = container->is_partners,
					  .is_carried = container->is_carried, .walk = walk,
					  .container = container });

	if (depth_within(container) < ITERATOR_MAX_DEPTH)
		return each;
	g_set_error(error, FAILURE, FAILURE_REFUSED, "at most %d lists can lie within each other",
		    ITERATOR_MAX_DEPTH);
	return NULL;
}

/* What a further step applies to. */
static const struct operand *spread(struct typing *typing, const struct operand *object,
				    GError **error)
{
	const struct value *slice = object->value;
	struct type *type = type_target(slice->type);

	if (!object->is_spread)
		return object->smart_pointer ?: object;
	if (slice->kind == VALUE_UNAVAILABLE)
		return operand_derived(typing, object, value_typed(value_ref(slice), type));

	struct iterator *walk = iterator_array(depth_within(object), value_ref(slice->right),
					       value_ref(slice->left), type->size);
	struct value *element = iterator_object(walk, ITERATOR_ELEMENT, type);

	return each_of(typing, object, walk,
		       slice->in_user_memory ? value_in_user_memory(element) : element, error);
}

/* Takes over `part`, which may be NULL. */
static struct value *in_its_memory(const struct typing *typing, const struct operand *object,
				   struct value *part)
{
	bool is_user =
		typing->expression->in_user_memory && object->value->type->kind == TYPE_POINTER;

	return part && is_user ? value_in_user_memory(part) : part;
}

const struct operand *steps_member(struct typing *typing, const struct operand *object,
				   const char *name, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!(object = spread(typing, object, error)))
		return NULL;

	struct value *variant = variants_member(typing, object, name);
	struct value *member = in_its_memory(
		typing, object, member_find(typing->place.site, object->value, name, &cause));

	if (!member && !variant) {
		g_set_error_literal(error, FAILURE, FAILURE_NOT_FOUND, cause->message);
		return NULL;
	}

	struct operand *part =
		(struct operand *)operand_derived(typing, object, member ?: value_ref(variant));

	part->variant = variant;
	return part;
}

/* Of a field that is a slice. */
static struct value *element_of_slice(const struct value *slice, const struct value *index)
{
	struct type *type = type_target(slice->type);
	struct value *count =
		value_operate(OP_MULTIPLY, value_ref(slice->right),
			      value_operate(OP_LESS, value_constant(0), value_ref(slice->right)));
	struct value *offset =
		value_operate(OP_MULTIPLY, value_operate(OP_WITHIN, value_ref(index), count),
			      value_constant(type->size));
	struct value *element =
		value_load(value_operate(OP_ADD, value_ref(slice->left), offset), type->size);

	return value_typed(slice->in_user_memory ? value_in_user_memory(element) : element, type);
}

const struct operand *steps_elements(struct typing *typing, const struct operand *object,
				     const struct value *start, const struct value *end,
				     GError **error)
{
	const struct machine *machine = operand_machine(typing);
	struct value *part;

	if (!(object = spread(typing, object, error)))
		return NULL;
	if (end)
		part = element_slice(machine, object->value, start, end, error);
	else if (object->value->kind == VALUE_SLICE)
		part = element_of_slice(object->value, start);
	else if (start->kind == VALUE_CONSTANT)
		part = member_element(typing->place.site, object->value, (int64_t)start->number,
				      error);
	else
		part = element_at(machine, object->value, start, error);

	struct operand *elements = (struct operand *)operand_derived(
		typing, object, in_its_memory(typing, object, part));

	if (elements)
		elements->is_spread = end;
	return elements;
}

/*
 * `*r` of a reference to a struct is that struct. If that is a smart pointer, further steps start
 * from it, and all else takes what it points to, as the same text does in the program's source.
 */
const struct operand *steps_target(struct typing *typing, const struct operand *object,
				   GError **error)
{
	const struct machine *machine = operand_machine(typing);

	if (!(object = spread(typing, object, error)))
		return NULL;

	struct type *type = object->value->type;

	if (type->kind != TYPE_REFERENCE || type_target(type)->kind != TYPE_STRUCT)
		return operand_derived(
			typing, object,
			in_its_memory(typing, object,
				      member_target(typing->place.site, object->value, error)));

	const struct operand *referent =
		operand_derived(typing, object, member_referent(machine, object->value));
	struct operand *owned = (struct operand *)operand_derived(
		typing, object, language_dereference(machine, referent->value));

	if (!owned)
		return referent;
	owned->smart_pointer = referent;
	return owned;
}

/* A bare letter leaves a slice one run of numbers, which needs no loop. */
static bool takes_whole_slice(const struct typing *typing, const struct operand *slice,
			      const char *type)
{
	if (g_str_equal(type, "hex") || !type[1])
		return true;
	return g_str_has_suffix(type, "string") &&
	       cast_has_bytes(operand_machine(typing), slice->value);
}

const struct operand *steps_display(struct typing *typing, const struct operand *object,
				    const char *type, GError **error)
{
	if (object->is_spread && !takes_whole_slice(typing, object, type) &&
	    !(object = spread(typing, object, error)))
		return NULL;

	g_autoptr(value) referent = member_referent(operand_machine(typing), object->value);

	return operand_derived(typing, object,
			       cast_variable(operand_machine(typing), referent, type));
}

static const struct operand *follow_path(struct typing *typing, const struct operand *object,
					 char *const *path, GError **error)
{
	for (; object && *path; path++)
		object = steps_member(typing, object, *path, error);
	return object;
}

static bool check_pointer(const struct operand *operand, const char *role, GError **error)
{
	struct type *type = operand->value->type;
	enum type_kind target = type_target(type)->kind;
	g_autofree char *name = type_name(type);

	return (type->kind == TYPE_POINTER && (target == TYPE_STRUCT || target == TYPE_VOID)) ||
	       fail(error, "%s of $list() must be a pointer to a struct, and is %s", role, name);
}

static const struct operand *plain_list(struct typing *typing, const struct operand *first,
					char *const *path, GError **error)
{
	struct iterator *walk =
		iterator_open_list(depth_within(first), value_ref(first->value), NULL, 0);
	const struct operand *each = each_of(
		typing, first, walk,
		value_typed(iterator_get(walk, ITERATOR_ELEMENT), first->value->type), error);
	const struct operand *next = follow_path(typing, each, path, error);

	if (!next || !check_pointer(next, "the link", error))
		return NULL;
	iterator_link(walk, value_ref(next->value));
	return each;
}

/* The kernel's list_head and hlist_node have `next`, and its hlist_head `first`. */
static const struct operand *link_after(struct typing *typing, const struct operand *link,
					GError **error)
{
	const struct operand *next = steps_member(typing, link, "first", NULL)
					     ?: steps_member(typing, link, "next", error);

	return next && check_pointer(next, "the link", error) ? next : NULL;
}

static const struct operand *embedded_list(struct typing *typing, const struct operand *head,
					   const struct term *term, GError **error)
{
	unsigned word = operand_machine(typing)->word_size;
	struct type *type = conversion_type(typing->place.site, term->text, error);
	const struct operand *at_zero =
		type ? operand_derived(typing, head,
				       value_typed(value_load(value_constant(0), type->size), type))
		     : NULL;
	const struct operand *link = follow_path(typing, at_zero, term->path, error);
	const struct operand *first = link ? link_after(typing, head, error) : NULL;

	if (!first)
		return NULL;
	if (link->value->type->kind != TYPE_STRUCT || link->value->kind != VALUE_LOAD ||
	    link->value->left->kind != VALUE_CONSTANT) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the link of $list() must be a struct within %s", term->text);
		return NULL;
	}

	struct iterator *walk =
		iterator_open_list(depth_within(head), value_ref(first->value),
				   value_ref(head->value), (int64_t)link->value->left->number);
	const struct operand *each = each_of(
		typing, head, walk,
		value_typed(iterator_get(walk, ITERATOR_ELEMENT), type_pointer_to(type, word)),
		error);
	struct value *in_hand = value_typed(iterator_get(walk, ITERATOR_SECOND),
					    type_pointer_to(link->value->type, word));
	const struct operand *next =
		link_after(typing, operand_derived(typing, head, in_hand), each ? error : NULL);

	if (!each || !next)
		return NULL;
	iterator_link(walk, value_ref(next->value));
	return each;
}

const struct operand *steps_list(struct typing *typing, const struct operand *first,
				 const struct term *term, GError **error)
{
	if (!check_pointer(first, term->text ? "the head" : "the first element", error))
		return NULL;
	return term->text ? embedded_list(typing, first, term, error)
			  : plain_list(typing, first, term->path, error);
}
