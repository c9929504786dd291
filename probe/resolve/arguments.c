#include "probe/resolve/arguments.h"

#include "dwarf/vars/go_values.h"
#include "dwarf/vars/variable.h"
#include "probe/base/naming.h"
#include "tracefs/definition.h"

struct builder {
	const struct typing_place *place;
	GPtrArray *fields;
	GHashTable *names;
};

static char *claim_name(struct builder *builder, const char *wanted)
{
	g_autofree char *identifier = naming_identifier(wanted);
	g_autofree char *stem =
		g_strconcat(*identifier ? identifier : "arg",
			    definition_name_is_reserved(identifier) ? "_" : "", NULL);

	return naming_unique(builder->names, stem, DEFINITION_MAX_ARG_NAME);
}

/* Takes over both. */
static struct field *add_field(struct builder *builder, char *name, struct field *field)
{
	field->name = name;
	field->is_pretty = builder->place->is_pretty;
	g_ptr_array_add(builder->fields, field);
	return field;
}

/* Which hits are paired must not depend on --pretty. */
static void add_value(struct builder *builder, const struct spec *spec, const char *name,
		      const struct expression *expression)
{
	struct typing_place place = *builder->place;

	place.is_span_key = spec->is_of_span && g_strcmp0(name, SPEC_SPAN_KEY) == 0;
	place.is_pretty |= place.is_span_key;
	add_field(builder, g_strdup(name), typing_field(&place, expression))->is_pretty =
		place.is_pretty;
}

static bool is_named_too(const struct spec *spec, const char *name)
{
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (!argument->name && g_str_equal(argument->expression->source, name))
			return true;
	}
	return false;
}

static GPtrArray *implied_by(const struct typing_place *place, enum argument_kind kind,
			     GError **error)
{
	if (place->marker_arguments && kind == ARGUMENT_PARAMETERS)
		return g_ptr_array_ref((GPtrArray *)place->marker_arguments);
	if (kind == ARGUMENT_RESULTS)
		return go_values_results(place->site, error);
	return variable_list(place->site, false, error);
}

static void add_implied(struct builder *builder, const struct spec *spec, enum argument_kind kind,
			const char *text)
{
	const struct typing_place *place = builder->place;
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) variables = implied_by(place, kind, &error);
	bool is_of_marker = variables == place->marker_arguments;

	if (error)
		add_field(builder, NULL,
			  g_memdup2(&(struct field){ .text = g_strdup(text),
						     .problem = g_strdup(error->message) },
				    sizeof(struct field)));
	for (guint i = 0; variables && i < variables->len; i++) {
		const struct variable *variable = variables->pdata[i];
		const struct type *type = variable->value->type;

		if (((kind == ARGUMENT_PARAMETERS || place->is_pending) &&
		     !variable->is_parameter) ||
		    is_named_too(spec, variable->name))
			continue;

		struct field *field = add_field(
			builder, claim_name(builder, variable->name),
			typing_variable(place, variable->name, variable->value, is_of_marker));

		field->is_implied = true;
		field->is_yet_unknown =
			kind == ARGUMENT_RESULTS && place->site->role == SITE_DEPARTURE;
		/* perf shows a marker's unsigned arguments in decimal. */
		if (is_of_marker && type->kind == TYPE_INTEGER && !type->is_signed)
			field->type = g_strdup("u");
	}
}

/* The names that the user gave come first, then those of named arguments, the same at every site.
 */
static bool name_arguments(struct builder *builder, const struct spec *spec, char **names,
			   GError **error)
{
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (argument->name && g_hash_table_contains(builder->names, argument->name))
			return fail_as(FAILURE_USAGE, error, "two arguments have the name '%s'",
				       argument->name);
		if (argument->name && definition_name_is_reserved(argument->name))
			return fail_as(
				FAILURE_USAGE, error,
				"the field name '%s' is reserved by the kernel\nchoose another",
				argument->name);
		names[i] = argument->name ? claim_name(builder, argument->name) : NULL;
	}
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];
		g_autoptr(expression) again =
			names[i] ? NULL : typing_parse_again(builder->place, argument->expression);
		g_autofree char *name =
			names[i] ? NULL : argument_default_name(again ?: argument->expression);

		if (name)
			names[i] = claim_name(builder, name);
	}
	return true;
}

GPtrArray *arguments_at(const struct spec *spec, const struct typing_place *place, GError **error)
{
	g_autoptr(GPtrArray) fields = field_array();
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) taken = naming_set();
	struct builder builder = { place, fields, taken };

	g_ptr_array_set_size(names, (int)spec->arguments->len);
	if (!name_arguments(&builder, spec, (char **)names->pdata, error))
		return NULL;
	if (place->marker_arguments && !spec->arguments->len)
		add_implied(&builder, spec, ARGUMENT_PARAMETERS, "$params");
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (argument->kind == ARGUMENT_VALUE)
			add_value(&builder, spec, names->pdata[i], argument->expression);
		else
			add_implied(&builder, spec, argument->kind, argument->expression->source);
	}
	return g_steal_pointer(&fields);
}

static bool has_name(const struct expression *expression)
{
	for (guint i = 0; i < expression->nodes->len; i++)
		if (((const struct term *)expression->nodes->pdata[i])->kind == TERM_NAME)
			return true;
	return false;
}

bool arguments_need_frame(const struct spec *spec, const struct site *site,
			  const struct query *query)
{
	g_autoptr(GHashTable) names = naming_set();

	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (has_name(argument->expression))
			return true;
		if (argument->name)
			g_hash_table_add(names, g_strdup(argument->name));
	}
	for (guint i = 0; site->scope && query->selection.all && i < query->selection.all->len; i++)
		if (typing_names_variable(site, query->selection.all->pdata[i], names))
			return true;
	return false;
}
