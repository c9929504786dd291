#include "dwarf/lang/language.h"

bool language_sequence(const struct machine *machine, const struct value *object,
		       struct sequence *sequence)
{
	const struct language *language = object->type->language;

	*sequence = (struct sequence){ 0 };
	return object->type->kind == TYPE_STRUCT && language && language->read_sequence &&
	       language->read_sequence(machine, object, sequence);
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
