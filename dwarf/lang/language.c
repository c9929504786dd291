#include "dwarf/lang/language.h"

#define MAX_POINTERS 4
#define MAX_LENGTH (1ULL << 48)
#define MAX_REWRITES 32

bool language_sequence(const struct machine *machine, const struct value *object,
		       struct sequence *sequence)
{
	const struct language *language = object->type->language;

	*sequence = (struct sequence){ 0 };
	return object->type->kind == TYPE_STRUCT && language && language->read_sequence &&
	       language->read_sequence(machine, object, sequence);
}

/* NULL if it is no pointer of any kind. */
static struct value *target_of(const struct machine *machine, const struct value *object)
{
	return object->type->kind == TYPE_POINTER || object->type->kind == TYPE_REFERENCE
		       ? access_element(machine, object, 0)
		       : language_dereference(machine, object);
}

static bool find_sequence(const struct machine *machine, const struct value *object,
			  struct sequence *sequence, unsigned pointers)
{
	if (language_sequence(machine, object, sequence))
		return true;
	language_clear_sequence(sequence);

	g_autoptr(value) target = pointers < MAX_POINTERS ? target_of(machine, object) : NULL;

	return target && find_sequence(machine, target, sequence, pointers + 1);
}

bool language_find_sequence(const struct machine *machine, const struct value *object,
			    struct sequence *sequence)
{
	return find_sequence(machine, object, sequence, 0);
}

struct value *language_slice(const struct sequence *sequence, struct type *type)
{
	struct value *length = value_operate(OP_WITHIN, value_extended(sequence->length),
					     value_constant(MAX_LENGTH));

	return value_typed(value_slice(value_ref(sequence->data), length), type);
}

struct type *language_text_type(struct type *pointer)
{
	struct type *unit = type_target(pointer);

	return type_array_of(unit->is_wide_char ? unit : type_integer(1, false), 0, DISPLAY_TEXT);
}

struct value *language_dereference(const struct machine *machine, const struct value *object)
{
	const struct language *language = object->type->language;

	return object->type->kind == TYPE_STRUCT && language && language->dereference
		       ? language->dereference(machine, object)
		       : NULL;
}

struct pretty *language_prettify(const struct machine *machine, const struct value *object,
				 unsigned depth)
{
	const struct language *language = object->type->language;

	return language && language->prettify && !object->type->is_opaque
		       ? language->prettify(machine, object, depth)
		       : NULL;
}

struct pretty *language_prettify_sequence(const struct machine *machine, const struct value *object)
{
	g_auto(sequence) elements = { 0 };

	if (!language_sequence(machine, object, &elements))
		return NULL;

	struct pretty *pretty = pretty_value(language_slice(
		&elements, elements.is_text ? language_text_type(elements.data->type)
					    : type_array_of(type_target(elements.data->type), 0,
							    DISPLAY_NATURAL)));

	pretty->notation = object->type->language->array_notation;
	return pretty;
}

bool language_is_reference(const struct type *type)
{
	return type->kind == TYPE_REFERENCE ||
	       (type->kind == TYPE_POINTER && type->language && type->name && type->name[0] == '&');
}

struct value *language_text(const struct machine *machine, const struct value *object)
{
	g_autoptr(value) referent = value_ref(object);
	g_auto(sequence) text = { 0 };

	for (unsigned i = 0; i < MAX_POINTERS && language_is_reference(referent->type); i++) {
		g_autoptr(value) reference = g_steal_pointer(&referent);

		referent = access_element(machine, reference, 0);
	}
	return language_sequence(machine, referent, &text) && text.is_text
		       ? language_slice(&text, language_text_type(text.data->type))
		       : NULL;
}

static struct value *length_of(const struct machine *machine, const struct value *object,
			       unsigned pointers)
{
	g_auto(sequence) elements = { 0 };

	if (language_sequence(machine, object, &elements))
		return value_extended(elements.length);
	if (object->type->kind == TYPE_ARRAY)
		return object->type->count ? value_constant(object->type->count) : NULL;

	g_autoptr(pretty) shown = language_prettify(machine, object, 0);
	const struct language *language = object->type->language;
	struct value *own = language && language->length ? language->length(machine, object) : NULL;

	if (own)
		return own;
	if (shown && shown->walk)
		return shown->walk->is_uncounted ? NULL : value_ref(shown->walk->count);

	g_autoptr(value) target = pointers < MAX_POINTERS ? target_of(machine, object) : NULL;

	return target ? length_of(machine, target, pointers + 1) : NULL;
}

struct value *language_length(const struct machine *machine, const struct value *object)
{
	struct value *length = length_of(machine, object, 0);

	return length ? value_typed(length, type_integer(machine->word_size, true)) : NULL;
}

char *language_type_name(const struct language *language, struct type *type)
{
	g_autofree char *full = language->shorten ? type_full_name(type) : NULL;

	return full ? language->shorten(full) : type_name(type);
}

char *language_rewrite(const char *name, const char *const *rules)
{
	char *text = g_utf8_make_valid(name, -1);

	for (; *rules; rules += 2) {
		g_autoptr(GRegex) pattern = g_regex_new(rules[0], 0, 0, NULL);

		for (unsigned i = 0; i < MAX_REWRITES && g_regex_match(pattern, text, 0, NULL);
		     i++) {
			g_autofree char *before = text;

			text = g_regex_replace(pattern, before, -1, 0, rules[1], 0, NULL)
				       ?: g_steal_pointer(&before);
		}
	}
	return text;
}

void language_clear_sequence(struct sequence *sequence)
{
	g_clear_pointer(&sequence->data, value_unref);
	g_clear_pointer(&sequence->length, value_unref);
}

bool language_read_pair(const struct machine *machine, const struct value *object, const char *data,
			const char *length, struct sequence *sequence)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);

	if (count < 2 || g_strcmp0(members[0].name, data) != 0 ||
	    g_strcmp0(members[1].name, length) != 0 || members[0].type->kind != TYPE_POINTER)
		return false;
	sequence->data = access_member(machine, object, &members[0]);
	sequence->length = access_member(machine, object, &members[1]);
	return true;
}
