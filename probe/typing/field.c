#include "probe/typing/field.h"

#include "dwarf/lang/language.h"
#include "probe/plan/cast.h"

void field_free(struct field *field)
{
	if (!field)
		return;
	g_free(field->name);
	g_free(field->text);
	g_free(field->type);
	g_clear_pointer(&field->value, value_unref);
	g_free(field->fetch);
	g_free(field->problem);
	g_free(field);
}

GPtrArray *field_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)field_free);
}

char *field_name(const struct field *field, guint position)
{
	return g_strdup(field->name) ?: g_strdup_printf("arg%u", position + 1);
}

struct field *field_new(const char *name, struct value *value)
{
	return g_memdup2(&(struct field){ g_strdup(name), g_strdup(name), .value = value },
			 sizeof(struct field));
}

struct field *field_find(const GPtrArray *fields, const char *name)
{
	for (guint i = 0; i < fields->len; i++) {
		g_autofree char *each = field_name(fields->pdata[i], i);

		if (g_str_equal(each, name))
			return fields->pdata[i];
	}
	return NULL;
}

struct value *field_cast(const struct field *field, const struct machine *machine)
{
	if (field->type && !field->fetch)
		return cast_variable(machine, field->value, field->type);
	return value_ref(field->value);
}

struct value *field_shown(const struct field *field, const struct machine *machine)
{
	struct value *text =
		field->is_pretty && !field->type ? language_text(machine, field->value) : NULL;

	return text ?: field_cast(field, machine);
}

bool field_is_bare_word(const struct field *field)
{
	const struct type *type = field->value->type;

	return !field->type && (field->fetch || (field->is_bare_result &&
						 type == type_integer(MAX(type->size, 1), false)));
}

bool field_looks_back(const struct field *field)
{
	return field->value &&
	       (field->is_partners || value_has_kind(field->value, VALUE_AT_ENTRY) ||
		value_has_kind(field->value, VALUE_PARTNER));
}

char *field_problem(const struct field *field, const char *label, const char *reason)
{
	return g_strdup_printf("cannot record '%s' at %s: it %s", field->text, label, reason);
}
