#include "probe/typing/operand.h"

#include "dwarf/values/evaluate.h"
#include "dwarf/vars/frame.h"
#include "probe/typing/fetches.h"

#define MAX_REFERENCES 4

static void free_operand(void *data)
{
	struct operand *operand = data;

	value_unref(operand->value);
	g_clear_pointer(&operand->variant, value_unref);
	g_clear_pointer(&operand->walk, iterator_unref);
	g_free(operand);
}

GPtrArray *operand_array(void)
{
	return g_ptr_array_new_with_free_func(free_operand);
}

const struct machine *operand_machine(const struct typing *typing)
{
	return typing->place.site->binary->machine;
}

const struct operand *operand_new(struct typing *typing, struct operand operand)
{
	if (!operand.value) {
		g_clear_pointer(&operand.walk, iterator_unref);
		return NULL;
	}
	g_ptr_array_add(typing->operands, g_memdup2(&operand, sizeof(operand)));
	return typing->operands->pdata[typing->operands->len - 1];
}

const struct operand *operand_derived(struct typing *typing, const struct operand *whole,
				      struct value *value)
{
	return operand_new(typing,
			   (struct operand){ value, .is_partners = whole->is_partners,
					     .is_carried = whole->is_carried,
					     .walk = whole->walk ? iterator_ref(whole->walk) : NULL,
					     .container = whole->container });
}

const struct operand *operand_of_text(struct typing *typing, const char *text, bool is_word)
{
	struct pretty *shown = pretty_new(PRETTY_TEXT, NULL);

	shown->title = g_intern_string(text);
	return operand_new(typing, (struct operand){ pretty_as_value(shown), .text = shown->title,
						     .is_word = is_word });
}

struct value *operand_referent(const struct typing *typing, const struct operand *operand)
{
	struct value *referent = value_ref(operand->value);

	for (unsigned i = 0; i < MAX_REFERENCES && language_is_reference(referent->type); i++) {
		g_autoptr(value) reference = referent;

		referent = access_element(operand_machine(typing), reference, 0);
	}
	return referent;
}

static struct value *guarded(const struct typing *typing, const struct operand *operand,
			     struct value *value)
{
	const struct site *site = typing->place.site;

	return operand->is_carried
		       ? value
		       : fetches_guard(operand->is_partners ? site->entry : site, value);
}

struct value *operand_here(const struct typing *typing, const struct operand *operand,
			   struct value *value)
{
	value = guarded(typing, operand, value);
	return operand->is_partners ? value_partner(value) : value;
}

struct value *operand_number_here(const struct typing *typing, const struct operand *operand,
				  struct value *value)
{
	const struct surroundings *surroundings = typing->place.surroundings;
	struct type *type = value->type;

	if (!operand->is_partners || (surroundings && surroundings->looks_ahead) ||
	    evaluate_is_needed(value))
		return operand_here(typing, operand, value);
	return value_typed(value_at_entry(guarded(typing, operand, value), type->size), type);
}

struct value *operand_listed(const struct operand *operand, struct value *element)
{
	for (; operand->walk && element->kind != VALUE_UNAVAILABLE; operand = operand->container)
		element = pretty_as_value(pretty_collection(iterator_ref(operand->walk),
							    pretty_value(element), NULL));
	return element;
}

char *operand_type_name(const struct operand *operand)
{
	struct type *type = operand->value->type;

	if (operand->walk || operand->is_spread)
		return g_strdup("a list");
	if (operand->text || type->kind == TYPE_STRING || type->display == DISPLAY_TEXT ||
	    type->display == DISPLAY_BY_KERNEL)
		return g_strdup("text");
	if (type->kind == TYPE_ARRAY) {
		g_autofree char *element = type_name(type_target(type));

		return g_strconcat(element, "[]", NULL);
	}
	if (!type->name && type->kind == TYPE_INTEGER)
		return type_name(type_integer(type->size, type->is_signed));
	return type_name(type);
}
