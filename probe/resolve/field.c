#include "probe/resolve/field.h"

#include "dwarf/sites/placement.h"
#include "dwarf/vars/conversion.h"
#include "dwarf/vars/element.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_values.h"
#include "dwarf/vars/location.h"
#include "dwarf/vars/member.h"
#include "dwarf/vars/passed.h"
#include "dwarf/vars/result.h"
#include "dwarf/vars/variable.h"
#include "probe/base/naming.h"
#include "probe/plan/cast.h"
#include "probe/plan/raw.h"
#include "probe/plan/regs.h"
#include "tracefs/definition.h"
#include "tracefs/kallsyms.h"

#include <string.h>

#define SYMBOL_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$"

/* What evaluating one argument has met on its way. */
struct findings {
	bool needs_return; /* it has the result or the duration */
	bool needs_entry; /* it reads memory that a parameter owns: see passed_owns_memory() */
};

struct builder {
	struct findings *findings;
	const struct site *site;
	GPtrArray *marker_arguments; /* NULL unless the site is a marker */
	GPtrArray *fields;
	GHashTable *names;
	bool is_for_trace, is_pretty;
};

static void free_field(void *data)
{
	struct field *field = data;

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
	return g_ptr_array_new_with_free_func(free_field);
}

struct value *field_shown(const struct field *field, const struct machine *machine)
{
	if (field->type && !field->fetch)
		return cast_variable(machine, field->value, field->type);
	return (field->is_pretty ? language_text(machine, field->value) : NULL)
		       ?: value_ref(field->value);
}

static const struct argument *innermost(const struct argument *argument)
{
	return argument->operand ? innermost(argument->operand) : argument;
}

static bool is_at_entry(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_AT_ENTRY;
}

bool field_looks_back(const struct field *field)
{
	return field->value && (field->is_at_entry || value_any(field->value, is_at_entry, NULL));
}

bool field_needs_frame(const struct spec *spec)
{
	for (guint i = 0; i < spec->arguments->len; i++)
		if (innermost(spec->arguments->pdata[i])->kind != ARGUMENT_RAW)
			return true;
	return false;
}

struct lowering field_lowering(const struct site *site)
{
	return (struct lowering){ site->binary, site->address, site->role == SITE_RETURN };
}

#define DISTURBED "may be changed by an instruction that the probe had to move past"

struct value *field_guard(const struct site *site, struct value *value)
{
	struct type *type = value->type;

	if (site->role == SITE_RETURN || !placement_disturbs(site, value))
		return value;
	value_unref(value);
	return value_typed(value_unavailable(DISTURBED), type);
}

char *field_problem(const struct field *field, const char *label, const char *reason)
{
	return g_strdup_printf("cannot record '%s' at %s: it %s", field->text, label, reason);
}

static void give_up(struct field *field, const struct site *site, const char *reason)
{
	g_autofree char *label = site_label(site);

	field->problem = field_problem(field, label, reason);
	g_clear_pointer(&field->value, value_unref);
	g_clear_pointer(&field->fetch, g_free);
}

static char *claim_name(struct builder *builder, const char *wanted)
{
	g_autofree char *identifier = naming_identifier(wanted);
	g_autofree char *stem =
		g_strconcat(*identifier ? identifier : "arg",
			    definition_name_is_reserved(identifier) ? "_" : "", NULL);

	return naming_unique(builder->names, stem, DEFINITION_MAX_ARG_NAME);
}

static char *default_name(const struct argument *argument)
{
	const char *qualifier = strrchr(argument->root, ':');
	const char *root = qualifier ? qualifier + 1 : argument->root;

	for (guint i = argument->steps->len; i-- > 0;)
		if (g_array_index(argument->steps, struct step, i).member)
			return g_strdup(g_array_index(argument->steps, struct step, i).member);
	if (argument->kind == ARGUMENT_GOROUTINE)
		return g_strdup("goid");
	if (argument->kind == ARGUMENT_LENGTH)
		return g_strdup("len");
	if (argument->operand)
		return default_name(argument->operand);
	if (argument->kind == ARGUMENT_DURATION)
		return g_strdup("duration");
	if (argument->kind != ARGUMENT_VARIABLE)
		return NULL;
	return argument->type && !argument->steps->len
		       ? g_strconcat(root, "_", argument->type, NULL)
		       : g_strdup(root);
}

static struct field *add_field(struct builder *builder, char *text)
{
	struct field *field = g_new0(struct field, 1);

	field->text = text;
	field->is_pretty = builder->is_pretty;
	g_ptr_array_add(builder->fields, field);
	return field;
}

/* The kernel finds a module's variable by its bare name, and takes the first that it has. */
static bool has_namesake(const struct value *value, const void *site)
{
	struct binary *module = ((const struct site *)site)->binary;

	if (value->kind != VALUE_ADDRESS)
		return false;

	const struct symbol *symbol = symtab_data_at(binary_symtab(module), value->number);
	g_autofree char *name = binary_module_name(module);
	unsigned count = 0;
	const struct kallsym *first = symbol ? kallsyms_find(NULL, symbol->name, &count) : NULL;

	return count > 1 || (first && g_strcmp0(first->module, name) != 0);
}

static void set_value(const struct site *site, struct field *field, const struct value *found,
		      bool is_carried, bool is_for_trace)
{
	/* A reference stands for what it refers to; for a struct, its address says more than
	 * nothing. */
	bool follows = (is_for_trace || type_target(found->type)->kind != TYPE_STRUCT) &&
		       type_target(found->type)->kind != TYPE_FUNCTION;

	field->value = follows ? member_referent(site->binary->machine, found) : value_ref(found);
	if (!is_carried)
		field->value = field_guard(site, field->value);
	if (field->value->kind == VALUE_UNAVAILABLE)
		give_up(field, site, field->value->reason);
	else if (site->binary->kind == BINARY_MODULE && value_any(field->value, has_namesake, site))
		give_up(field, site,
			"shares its name with a symbol of the kernel or of another module, which the kernel would read instead");
}

/* These have been carried to where the probe goes, so nothing on the way disturbs them. */
static const struct value *marker_argument(const struct builder *builder, const char *name)
{
	for (guint i = 0; builder->marker_arguments && i < builder->marker_arguments->len; i++) {
		const struct variable *variable = builder->marker_arguments->pdata[i];

		if (strcmp(variable->name, name) == 0)
			return variable->value;
	}
	return NULL;
}

/* Go's globals have their package in front, which reads like a member of a variable. */
static struct value *find_root(const struct builder *builder, const struct argument *argument,
			       guint *steps_used, GError **error)
{
	const struct site *site = builder->site;
	const char *member =
		argument->steps->len ? g_array_index(argument->steps, struct step, 0).member : NULL;

	builder->findings->needs_return |=
		argument->kind == ARGUMENT_RESULT || argument->kind == ARGUMENT_DURATION;
	if (argument->kind == ARGUMENT_RESULT && site_role_is_return(site->role))
		return result_of(site);
	if (argument->kind == ARGUMENT_GOROUTINE)
		return go_values_goid(site);
	if (argument->kind == ARGUMENT_DURATION)
		return passed_duration(site);
	if (marker_argument(builder, argument->root))
		return value_ref(marker_argument(builder, argument->root));

	struct value *root = go_values_result(site, argument->root);

	builder->findings->needs_return |= root != NULL;
	root = root
		       ?: passed_instead(site, argument->root,
					 variable_find(site, argument->root, error));
	if (root || !member || !site->scope || !function_language(site->function)->has_packages)
		return root;

	g_autofree char *qualified = g_strconcat(argument->root, ".", member, NULL);

	root = variable_find(site, qualified, NULL);
	*steps_used = 1;
	if (root)
		g_clear_error(error);
	return root;
}

static struct value *evaluate(const struct builder *builder, const struct argument *argument,
			      GError **error);

static struct value *evaluate_bound(const struct builder *builder, const struct bound *bound,
				    GError **error)
{
	if (!bound->variable)
		return value_constant(bound->constant);

	g_autoptr(value) found = evaluate(builder, bound->variable, error);
	g_autoptr(value) number =
		found ? member_referent(builder->site->binary->machine, found) : NULL;
	g_autofree char *path = argument_path(bound->variable);

	if (number && (!type_is_scalar(number->type) || number->type->kind == TYPE_POINTER ||
		       number->type->size > sizeof(uint64_t))) {
		g_set_error(error, FAILURE, FAILURE_REFUSED, "the index '%s' is not an integer",
			    path);
		return NULL;
	}
	if (number && number->kind == VALUE_UNAVAILABLE)
		return value_unavailable("needs '%s', which %s", path, number->reason);
	return number ? value_add(value_extended(number), bound->constant) : NULL;
}

static struct value *take_elements(const struct builder *builder, const struct value *object,
				   const struct step *step, GError **error)
{
	const struct machine *machine = builder->site->binary->machine;

	if (!step->is_slice && !step->index.variable)
		return member_element(builder->site, object, step->index.constant, error);

	g_autoptr(value) index = evaluate_bound(builder, &step->index, error);
	g_autoptr(value) end =
		index && step->is_slice ? evaluate_bound(builder, &step->end, error) : NULL;

	if (step->is_slice)
		return end ? element_slice(machine, object, index, end, error) : NULL;
	return index ? element_at(machine, object, index, error) : NULL;
}

static char *translate_raw(const struct site *site, const char *raw, GError **error);

static struct value *evaluate_register(const struct site *site, const char *name, GError **error)
{
	struct lowering where = field_lowering(site);
	g_autofree char *fetch = translate_raw(site, name, error);

	return fetch ? raw_value(&where, &(struct event_arg){ .fetch = fetch }) : NULL;
}

/* A cast, $len() or parentheses. */
static struct value *apply_to_operand(const struct builder *builder,
				      const struct argument *argument, GError **error)
{
	const struct site *site = builder->site;
	g_autoptr(value) operand = argument->operand->kind == ARGUMENT_RAW
					   ? evaluate_register(site, argument->operand->root, error)
					   : evaluate(builder, argument->operand, error);

	if (!operand || argument->kind == ARGUMENT_GROUP)
		return g_steal_pointer(&operand);
	if (argument->kind == ARGUMENT_CAST)
		return conversion_apply(site, operand, argument->cast, error);
	return element_count(site->binary->machine, operand, error);
}

/* `*r` of a reference to a struct is that struct, except that --pretty sees a smart pointer. */
static struct value *take_target(const struct builder *builder, const struct value *object,
				 GError **error)
{
	const struct machine *machine = builder->site->binary->machine;

	if (object->type->kind != TYPE_REFERENCE || type_target(object->type)->kind != TYPE_STRUCT)
		return member_target(builder->site, object, error);

	g_autoptr(value) referent = member_referent(machine, object);

	return (builder->is_pretty ? language_dereference(machine, referent) : NULL)
		       ?: g_steal_pointer(&referent);
}

static struct value *evaluate(const struct builder *builder, const struct argument *argument,
			      GError **error)
{
	guint first = 0;
	struct value *at = argument->operand ? apply_to_operand(builder, argument, error)
					     : find_root(builder, argument, &first, error);
	bool is_user = argument->in_user_memory;

	for (guint i = first; at && i < argument->steps->len + argument->dereferences; i++) {
		g_autoptr(value) object = at;
		struct step step = i < argument->steps->len
					   ? g_array_index(argument->steps, struct step, i)
					   : (struct step){ 0 };

		if (!step.member && i < argument->steps->len)
			builder->findings->needs_entry |= passed_owns_memory(builder->site, object);
		if (step.member)
			at = member_find(builder->site, object, step.member, error);
		else if (i >= argument->steps->len)
			at = take_target(builder, object, error);
		else
			at = take_elements(builder, object, &step, error);
		if (at && is_user && object->type->kind == TYPE_POINTER)
			at = value_in_user_memory(at);
	}
	return at;
}

/* A probe in one module may name a symbol of the kernel or of another. */
static bool names_per_cpu(struct binary *binary, const char *name)
{
	const struct symbol *own =
		binary->file ? symtab_named(binary_symtab(binary), name, NULL) : NULL;

	return own ? location_is_per_cpu(binary, own->address)
		   : binary->kind != BINARY_USER && kallsyms_is_per_cpu(name);
}

/* The kernel knows neither a program's symbols, nor a result at a return instruction. */
static char *translate_raw(const struct site *site, const char *raw, GError **error)
{
	const struct machine *machine = site->binary->machine;
	g_autoptr(GString) fetch = g_string_new(raw);
	const char *at = strchr(raw, '@');

	if (!regs_check_names(machine, raw, error))
		return NULL;
	if (site_role_is_return(site->role) && site->role != SITE_RETURN) {
		g_autofree char *result = regs_name(machine, machine->return_register);

		g_string_replace(fetch, "$retval", result, 0);
	}
	for (unsigned reg = 0; site->role != SITE_RETURN && reg < 32; reg++) {
		g_autofree char *name =
			site->changed_registers & 1U << reg ? regs_name(machine, reg) : NULL;

		if ((name && strstr(raw, name)) || (site->changed_memory && strpbrk(raw, "(@"))) {
			g_set_error_literal(error, FAILURE, FAILURE_REFUSED, DISTURBED);
			return NULL;
		}
	}
	if (!at || !(g_ascii_isalpha(at[1]) || at[1] == '_'))
		return g_string_free(g_steal_pointer(&fetch), false);

	g_autofree char *name = g_strndup(at + 1, strspn(at + 1, SYMBOL_CHARACTERS));

	if (names_per_cpu(site->binary, name)) {
		g_set_error_literal(error, FAILURE, FAILURE_REFUSED, LOCATION_PER_CPU);
		return NULL;
	}
	if (site->binary->kind != BINARY_USER)
		return g_string_free(g_steal_pointer(&fetch), false);

	char *rest = (char *)at + 1 + strlen(name);
	int64_t offset = *rest == '+' || *rest == '-' ? g_ascii_strtoll(rest, &rest, 0) : 0;
	unsigned count;
	const struct symbol *symbol = symtab_named(binary_symtab(site->binary), name, &count);

	if (count != 1) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    count ? "names several symbols of %s" : "names no symbol of %s",
			    site->binary->path);
		return NULL;
	}

	struct lowering where = field_lowering(site);
	g_autoptr(value) load = value_load(
		value_add(location_static_address(site->binary, symbol->address), offset),
		machine->word_size);
	g_autofree char *inner = lower_fetch(&where, load, error);

	return inner ? g_strdup_printf("%.*s%s%s", (int)(at - raw), raw, inner, rest) : NULL;
}

static void set_raw(const struct builder *builder, struct field *field, const char *raw)
{
	struct lowering where = field_lowering(builder->site);
	g_autoptr(GError) error = NULL;

	/* A bare letter leaves the size to the debug info, and a raw fetch has none. */
	if (field->type && !field->type[1]) {
		g_autofree char *letter = field->type;

		field->type = g_strdup_printf("%s%u", letter, 8 * where.binary->machine->word_size);
	}
	g_autofree char *result =
		regs_name(where.binary->machine, where.binary->machine->return_register);

	field->is_yet_unknown = builder->site->role == SITE_DEPARTURE &&
				(strstr(raw, "$retval") || strstr(raw, result));
	field->fetch = translate_raw(builder->site, raw, &error);
	if (error)
		give_up(field, builder->site, error->message);
	else if (builder->is_for_trace)
		field->value =
			raw_value(&where, &(struct event_arg){ NULL, field->fetch, field->type });
}

static void add_named(struct builder *builder, const struct argument *argument, char *name)
{
	struct field *field = add_field(builder, argument_path(argument));
	g_autoptr(GError) error = NULL;

	field->name = name;
	field->type = g_strdup(argument->type);
	if (argument->kind == ARGUMENT_RAW) {
		set_raw(builder, field, argument->root);
		return;
	}
	if (argument->in_user_memory && g_strcmp0(argument->type, "string") == 0) {
		g_free(field->type);
		field->type = g_strdup("ustring");
	}

	g_autoptr(value) found = evaluate(builder, argument, &error);

	builder->findings->needs_entry |= found && passed_owns_memory(builder->site, found);
	field->is_yet_unknown =
		builder->findings->needs_return && builder->site->role == SITE_DEPARTURE;
	field->is_bare_result = argument->kind == ARGUMENT_RESULT && !argument->steps->len &&
				!argument->dereferences && !argument->type;
	if (found)
		set_value(builder->site, field, found, marker_argument(builder, argument->root),
			  builder->is_for_trace);
	else if (error && (argument->steps->len || argument->dereferences || argument->operand))
		field->problem =
			g_strdup_printf("cannot record '%s': %s", field->text, error->message);
	else if (error)
		field->problem = g_strdup(error->message);
}

/* A number is kept until it is needed, and anything larger recorded at the entry. */
static void add_at_entry(struct builder *builder, const struct argument *argument, char *name)
{
	const struct site *site = builder->site;
	g_autoptr(value) obstacle = passed_obstacle(site);
	struct builder earlier = *builder;

	earlier.site = site->entry ?: site;
	add_named(&earlier, argument, name);

	struct field *field = builder->fields->pdata[builder->fields->len - 1];

	if (obstacle) {
		g_free(field->problem);
		give_up(field, site, obstacle->reason);
	}
	if (field->problem || frame_is_at_entry(site))
		return;

	struct value *shown = field_shown(field, site->binary->machine);
	struct type *type = shown->type;

	field->is_at_entry = !type_is_scalar(type) || type->size > sizeof(uint64_t) ||
			     type->display == DISPLAY_BY_KERNEL || shown->kind == VALUE_UNAVAILABLE;
	if (field->is_at_entry) {
		value_unref(shown);
		return;
	}
	value_unref(field->value);
	field->value = value_typed(value_at_entry(shown, type->size), type);
	if (!field->fetch)
		g_clear_pointer(&field->type, g_free);
}

/* Only the kernel's fetches have such a type, and only BPF can keep a pointer from the entry. */
static void check_kernel_type(struct field *field, const struct site *site)
{
	g_autoptr(value) shown =
		field_looks_back(field) ? field_shown(field, site->binary->machine) : NULL;

	if (!shown || shown->type->display != DISPLAY_BY_KERNEL)
		return;

	g_autofree char *reason = g_strdup_printf(
		"has the type %s, which the kernel can make only at the entry; write @entry(%s):%s",
		field->type, field->text, field->type);

	give_up(field, site, reason);
}

/*
 * A string that was passed by value is the function's own to change or free. At the return, its
 * length as it was passed would not fit its bytes. So all of it is recorded at the entry.
 */
static void add_argument(struct builder *builder, const struct argument *argument, const char *name)
{
	*builder->findings = (struct findings){ 0 };
	if (!argument->is_at_entry) {
		add_named(builder, argument, g_strdup(name));

		struct field *field = builder->fields->pdata[builder->fields->len - 1];

		if (!builder->findings->needs_entry) {
			check_kernel_type(field, builder->site);
			return;
		}
		if (builder->findings->needs_return) {
			g_clear_pointer(&field->problem, g_free);
			give_up(field, builder->site,
				"is in memory that the function owns, and may have changed or freed");
			return;
		}
		g_ptr_array_set_size(builder->fields, (int)builder->fields->len - 1);
	}
	add_at_entry(builder, argument, g_strdup(name));
}

static bool is_named_too(const struct spec *spec, const char *name)
{
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (argument->kind == ARGUMENT_VARIABLE && !argument->name && !argument->type &&
		    !argument->steps->len && !argument->dereferences &&
		    strcmp(argument->root, name) == 0)
			return true;
	}
	return false;
}

static void add_implied(struct builder *builder, const struct spec *spec, enum argument_kind kind)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GPtrArray) variables = builder->marker_arguments && kind == ARGUMENT_PARAMETERS
						 ? g_ptr_array_ref(builder->marker_arguments)
					 : kind == ARGUMENT_RESULTS
						 ? go_values_results(builder->site, &error)
						 : variable_list(builder->site, false, &error);

	if (error)
		add_field(builder, g_strdup(kind == ARGUMENT_LOCALS    ? "$vars"
					    : kind == ARGUMENT_RESULTS ? "$results"
								       : "$params"))
			->problem = g_strdup(error->message);
	for (guint i = 0; variables && i < variables->len; i++) {
		const struct variable *variable = variables->pdata[i];

		if ((kind == ARGUMENT_PARAMETERS && !variable->is_parameter) ||
		    is_named_too(spec, variable->name))
			continue;

		struct field *field = add_field(builder, g_strdup(variable->name));

		field->name = claim_name(builder, variable->name);
		field->is_implied = true;
		field->is_yet_unknown =
			kind == ARGUMENT_RESULTS && builder->site->role == SITE_DEPARTURE;
		/* perf shows a marker's unsigned arguments in decimal. */
		if (variables == builder->marker_arguments &&
		    variable->value->type->kind == TYPE_INTEGER &&
		    !variable->value->type->is_signed)
			field->type = g_strdup("u");
		set_value(builder->site, field, variable->value,
			  variables == builder->marker_arguments, builder->is_for_trace);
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
		g_autofree char *name = names[i] ? NULL : default_name(spec->arguments->pdata[i]);

		if (name)
			names[i] = claim_name(builder, name);
	}
	return true;
}

GPtrArray *field_list(const struct spec *spec, const struct site *site, const struct marker *marker,
		      const struct query *query, GError **error)
{
	g_autoptr(GPtrArray) fields = field_array();
	g_autoptr(GPtrArray) marker_arguments = marker ? sdt_arguments(site, marker) : NULL;
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) taken = naming_set();
	struct builder builder = { &(struct findings){ 0 },
				   site,
				   marker_arguments,
				   fields,
				   taken,
				   .is_for_trace = query->purpose == PURPOSE_TRACE };

	builder.is_pretty = builder.is_for_trace && query->is_pretty;

	g_ptr_array_set_size(names, (int)spec->arguments->len);
	if (!name_arguments(&builder, spec, (char **)names->pdata, error))
		return NULL;
	if (marker && !spec->arguments->len)
		add_implied(&builder, spec, ARGUMENT_PARAMETERS);
	for (guint i = 0; i < spec->arguments->len; i++) {
		const struct argument *argument = spec->arguments->pdata[i];

		if (argument->kind == ARGUMENT_PARAMETERS || argument->kind == ARGUMENT_LOCALS ||
		    argument->kind == ARGUMENT_RESULTS)
			add_implied(&builder, spec, argument->kind);
		else
			add_argument(&builder, argument, names->pdata[i]);
	}
	return g_steal_pointer(&fields);
}
