#include "probe/resolve/parameters.h"

#include "dwarf/vars/variable.h"

#include <string.h>

/* As in write(), whose bytes need not end in a zero. */
static bool is_counted_buffer(const GPtrArray *variables, guint position)
{
	const struct variable *own = variables->pdata[position];
	const struct variable *next =
		position + 1 < variables->len ? variables->pdata[position + 1] : NULL;

	return strstr(own->name, "buf") && next && next->is_parameter &&
	       next->value->type->kind == TYPE_INTEGER;
}

/* A `const char *` is nearly always text, and any other pointer to characters may be a buffer. */
static bool is_text(const GPtrArray *variables, const char *name)
{
	for (guint i = 0; variables && i < variables->len; i++)
		if (g_str_equal(((struct variable *)variables->pdata[i])->name, name))
			return variable_is_constant_text(variables->pdata[i]) &&
			       !is_counted_buffer(variables, i);
	return false;
}

GPtrArray *parameters_of(const struct site *entry, const struct query *query)
{
	g_autoptr(spec) spec = spec_parse_arguments("$params", NULL);
	struct typing_place place = { entry, .has_decoder = true, .is_pretty = query->is_pretty };
	GPtrArray *fields = arguments_at(spec, &place, NULL);
	g_autoptr(GPtrArray) pointers = NULL, variables = variable_list(entry, false, NULL);

	for (guint left = fields->len; left--;) {
		struct field *field = fields->pdata[left];

		if (!is_text(variables, field->text))
			continue;
		pointers = pointers ?: arguments_at(spec, &place, NULL);
		field->type = g_strdup("string");
		g_ptr_array_insert(fields, (int)left + 1, g_ptr_array_steal_index(pointers, left));
	}
	return fields;
}
