#include "probe/typing/names.h"

#include "dwarf/base/closest.h"
#include "dwarf/lang/display.h"
#include "dwarf/types/typesearch.h"
#include "dwarf/values/errnos.h"
#include "dwarf/vars/go_values.h"
#include "dwarf/vars/passed.h"
#include "dwarf/vars/result.h"
#include "dwarf/vars/variable.h"
#include "probe/plan/cast.h"
#include "probe/plan/raw.h"
#include "probe/typing/fetches.h"

#include <string.h>

#define MAX_LISTED 20

/* The kernel's filters have the longer names too. */
static const struct {
	const char *name;
	enum value_context context;
} builtins[] = {
	{ "comm", CONTEXT_COMM },	{ "tid", CONTEXT_THREAD_ID },
	{ "tgid", CONTEXT_PROCESS_ID }, { "pid", CONTEXT_THREAD_ID },
	{ "cpu", CONTEXT_CPU },		{ "common_pid", CONTEXT_THREAD_ID },
	{ "common_cpu", CONTEXT_CPU },	{ "COMM", CONTEXT_COMM },
	{ "CPU", CONTEXT_CPU },		{ "uid", CONTEXT_USER_ID },
	{ "cgroup", CONTEXT_CGROUP },
};

static struct value *builtin_of(enum value_context context)
{
	if (context == CONTEXT_COMM)
		return value_typed(value_context(context),
				   type_intern((struct type){ .kind = TYPE_STRING }));
	if (context != CONTEXT_CGROUP)
		return value_typed(
			value_context(context),
			arithmetic_integer_type(sizeof(int), context != CONTEXT_USER_ID));

	g_autoptr(value) id =
		value_typed(value_context(context), type_integer(sizeof(uint64_t), false));

	return display_apply(display_named("cgroup"), NULL, id);
}

static struct value *find_builtin(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		if (g_str_equal(builtins[i].name, name))
			return builtin_of(builtins[i].context);
	return NULL;
}

bool names_is_builtin(const char *name)
{
	g_autoptr(value) builtin = find_builtin(name);

	return builtin;
}

static const struct operand *of_field(struct typing *typing, const struct field *field)
{
	typing->needs_return |= field->is_yet_unknown;
	return operand_new(typing, (struct operand){ field_cast(field, operand_machine(typing)),
						     .is_partners = field->is_partners,
						     .is_carried = field->is_partners ||
								   typing->place.marker_arguments,
						     .is_bare_word = field_is_bare_word(field) });
}

static struct value *find_task(const struct site *site, GError **error)
{
	if (site->binary->kind == BINARY_USER) {
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "$task is the kernel's, and this is a program");
		return NULL;
	}

	struct type *task = typesearch_find(site->binary,
					    site->scope ? &scope_instance(site->scope)->die : NULL,
					    "struct", "task_struct", error);

	return task ? value_typed(value_context(CONTEXT_TASK),
				  type_pointer_to(task, site->binary->machine->word_size))
		    : NULL;
}

static bool is_local(const struct site *site, const char *name)
{
	g_autoptr(GPtrArray) variables = variable_list(site, false, NULL);

	for (guint i = 0; variables && i < variables->len; i++)
		if (g_str_equal(((const struct variable *)variables->pdata[i])->name, name))
			return !((const struct variable *)variables->pdata[i])->is_parameter;
	return false;
}

static struct value *find_variable(struct typing *typing, const char *name, GError **error)
{
	const struct site *site = typing->place.site;

	if (site->is_outside_code && *name != '$')
		return variable_find(site, name, error);
	if (!site->function && (typing->place.surroundings || *name == '$')) {
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "'%s' is not known for this event",
			    name);
		return NULL;
	}
	if (g_str_equal(name, "$task"))
		return find_task(site, error);
	if (g_str_equal(name, "$goid"))
		return go_values_goid(site);
	if (typing->place.is_pending && g_str_equal(name, "$duration"))
		return value_typed(value_lent(FIELD_LENT_DURATION), type_duration());
	if (typing->place.is_pending && is_local(site, name)) {
		g_set_error(error, FAILURE, FAILURE_UNSUPPORTED,
			    "'%s' has no value yet when the call begins", name);
		return NULL;
	}

	struct value *found = g_str_equal(name, "$retval") ? result_foreseen(site) : NULL;

	if (found)
		return found;
	found = go_values_result(site, name);
	if (g_str_equal(name, "$duration"))
		found = passed_duration(site);
	else if (g_str_equal(name, "$cputime"))
		found = passed_cpu_time(site);
	else if (g_str_equal(name, "$retval") && site_role_is_return(site->role))
		found = result_of(site);
	typing->needs_return |= found != NULL;
	return found ?: passed_instead(site, name, variable_find(site, name, error));
}

static const struct operand *find_at_site(struct typing *typing, const char *name, GError **error)
{
	const GPtrArray *arguments = typing->place.marker_arguments;

	for (guint i = 0; arguments && i < arguments->len; i++) {
		const struct variable *variable = arguments->pdata[i];

		if (g_str_equal(variable->name, name))
			return operand_new(typing, (struct operand){ value_ref(variable->value),
								     .is_carried = true });
	}

	struct value *found = find_variable(typing, name, error);
	bool is_bare = found && g_str_equal(name, "$retval") &&
		       found->type == type_integer(MAX(found->type->size, 1), false);

	return operand_new(typing, (struct operand){ found, .is_bare_word = is_bare });
}

static const struct operand *constant(struct typing *typing, uint64_t number, struct type *type,
				      bool is_literal)
{
	return operand_new(typing, (struct operand){ value_typed(value_constant(number), type),
						     .is_literal = is_literal });
}

/* C's enumerators are ints, whatever their enumeration is stored as. */
static const struct operand *find_enumerator(struct typing *typing, const char *name)
{
	const struct site *site = typing->place.site;
	uint64_t number;
	struct type *type =
		site->function || site->is_outside_code
			? typesearch_enumerator(site->binary,
						site->scope ? &scope_instance(site->scope)->die
							    : NULL,
						name, &number)
			: NULL;

	if (type && type->size == sizeof(int) && !type->is_signed && number <= INT32_MAX) {
		size_t count;

		type_enumerators(type, &count);
		type = type_intern((struct type){ .kind = TYPE_ENUM,
						  .name = type->name,
						  .size = type->size,
						  .is_signed = true,
						  .target = type,
						  .enumerators = type->enumerators });
	}
	return type ? constant(typing, number, type, false) : NULL;
}

static const struct operand *find_constant(struct typing *typing, const char *name)
{
	static const char *const nulls[] = { "NULL", "nullptr", "nil", NULL };
	static struct type nothing = { .kind = TYPE_VOID, .name = "void" };
	static struct type boolean = { .kind = TYPE_BOOL, .name = "bool", .size = 1 };

	if (g_strv_contains(nulls, name))
		return constant(typing, 0,
				type_pointer_to(&nothing, operand_machine(typing)->word_size),
				false);
	if (g_str_equal(name, "true") || g_str_equal(name, "false"))
		return constant(typing, *name == 't', &boolean, false);
	if (errnos_number(name))
		return constant(typing, errnos_number(name), arithmetic_int(), true);
	return find_enumerator(typing, name);
}

static void explain_absence(const struct surroundings *surroundings, const char *name,
			    const GError *cause, GError **error)
{
	struct closest *closest = closest_new(name);
	g_autoptr(GString) names = g_string_new(NULL);
	g_autofree char *subject = g_strdup_printf("'%s' ", name);
	const char *more = cause ? cause->message : "";

	if (g_str_has_prefix(more, subject))
		more += strlen(subject);
	g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "%sis no field of this event%s%s", subject,
		    cause ? ", and " : "", more);
	for (guint i = 0; i < surroundings->fields->len; i++) {
		g_autofree char *each = field_name(surroundings->fields->pdata[i], i);

		closest_offer(closest, each);
		if (i < MAX_LISTED)
			g_string_append_printf(names, "%s, ", each);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		closest_offer(closest, builtins[i].name);
	closest_hint(closest, cause && strstr(cause->message, "did you mean") ? NULL : error);
	if (g_str_equal(name, "duration"))
		failure_hint(error, "'FUNC%%return $duration' records the duration");
	failure_hint(error, "its fields: %scomm, cpu, tid, tgid, uid, cgroup", names->str);
}

const struct operand *names_find(struct typing *typing, const char *name, GError **error)
{
	struct surroundings *surroundings = typing->place.surroundings;
	const struct field *field = surroundings ? field_find(surroundings->fields, name) : NULL;
	g_autoptr(GError) cause = NULL;
	const struct operand *found = NULL;

	if (surroundings && !field && names_is_builtin(name))
		return operand_new(typing, (struct operand){ .value = find_builtin(name) });
	if (field && field->problem) {
		surroundings->has_own_name = true;
		g_set_error_literal(error, FAILURE, FAILURE_UNSUPPORTED, field->problem);
		return NULL;
	}
	if (field)
		found = of_field(typing, field);
	else if (!surroundings || !g_hash_table_contains(surroundings->all_names, name))
		found = find_at_site(typing, name, &cause);
	if (surroundings && found)
		surroundings->has_own_name = true;
	found = found ?: find_constant(typing, name);
	if (!found && surroundings)
		explain_absence(surroundings, name, cause, error);
	else if (!found && cause)
		g_set_error_literal(error, FAILURE, FAILURE_NOT_FOUND, cause->message);
	return found;
}

const struct operand *names_find_in_package(struct typing *typing, const char *package,
					    const char *name)
{
	const struct site *site = typing->place.site;
	g_autofree char *qualified = g_strconcat(package, ".", name, NULL);

	if (!site->is_outside_code &&
	    (!site->scope || !function_language(site->function)->has_packages))
		return NULL;

	const struct operand *found = operand_new(
		typing, (struct operand){ .value = variable_find(site, qualified, NULL) });

	if (found && typing->place.surroundings)
		typing->place.surroundings->has_own_name = true;
	return found;
}

const struct operand *names_find_function(struct typing *typing, const char *name)
{
	static struct type code = { .kind = TYPE_FUNCTION, .name = "function" };
	struct binary *binary = typing->place.site->binary;
	unsigned count = 0;
	const struct symbol *symbol = binary->file && binary->kind != BINARY_MODULE
					      ? symtab_named(binary_symtab(binary), name, &count)
					      : NULL;

	if (count != 1 || symbol->kind != SYMBOL_FUNCTION || symbol->is_thumb)
		return NULL;
	return operand_new(
		typing,
		(struct operand){
			.value = value_typed(value_address(symbol->address),
					     type_pointer_to(&code, binary->machine->word_size)) });
}

/* The first that holds it: C17 6.4.4.1. */
static struct type *type_of_literal(const struct machine *machine, const struct literal *literal)
{
	unsigned least = literal->longs > 1 ? sizeof(uint64_t)
			 : literal->longs   ? machine->word_size
					    : sizeof(int);

	if (least == sizeof(int) && literal->number <= INT32_MAX)
		return arithmetic_integer_type(least, !literal->is_unsigned);
	if (least == sizeof(int) && literal->number <= UINT32_MAX &&
	    (literal->is_unsigned || !literal->is_decimal))
		return arithmetic_integer_type(least, false);
	return arithmetic_integer_type(sizeof(uint64_t),
				       !literal->is_unsigned && literal->number <= INT64_MAX);
}

/* `'a'`, `'\n'` or `'\x41'`; else -1. */
static int character_of(const char *text)
{
	static const char letters[] = "abtnvfr";
	uint64_t number;

	if (strlen(text) == 1 || (*text == '\\' && strlen(text) == 2 && strchr("\\'\"", text[1])))
		return (uint8_t)text[strlen(text) - 1];
	if (*text != '\\')
		return g_utf8_validate(text, -1, NULL) && g_utf8_strlen(text, -1) == 1
			       ? (int)g_utf8_get_char(text)
			       : -1;
	if (text[1] && !text[2] && strchr(letters, text[1]))
		return '\a' + (int)(strchr(letters, text[1]) - letters);
	if (g_ascii_string_to_unsigned(text + 1 + (text[1] == 'x'), text[1] == 'x' ? 16 : 8, 0,
				       UINT8_MAX, &number, NULL))
		return (int)number;
	return -1;
}

const struct operand *names_literal(struct typing *typing, const struct term *term)
{
	const struct literal *literal = &term->literal;

	if (term->is_character && character_of(term->text) >= 0)
		return operand_new(
			typing,
			(struct operand){ value_typed(value_constant(character_of(term->text)),
						      arithmetic_int()),
					  .text = term->text });
	if (term->kind == TERM_QUOTED)
		return operand_of_text(typing, term->text, false);
	if (!literal->is_real)
		return constant(typing, literal->number,
				type_of_literal(operand_machine(typing), literal),
				!literal->is_unsigned);

	g_autoptr(value) real = value_typed(value_constant(operation_bits_of(literal->real)),
					    arithmetic_real_type(sizeof(double)));

	return operand_new(
		typing,
		(struct operand){
			arithmetic_convert(real, arithmetic_real_type(literal->is_single
									      ? sizeof(float)
									      : sizeof(double))),
			.is_literal = true });
}

bool names_set_raw(struct typing *typing, const char *raw, bool needs_value, struct field *field,
		   GError **error)
{
	const struct site *site = typing->place.site;
	struct lowering where = fetches_lowering(site);

	/* A bare letter leaves the size to the debug info, and a raw fetch has none. */
	if (field->type && !field->type[1]) {
		g_autofree char *letter = field->type;

		field->type = g_strdup_printf("%s%u", letter, 8 * where.binary->machine->word_size);
	}
	typing->needs_return |= fetches_has_result(site, raw);
	field->fetch = fetches_translate(site, raw, error);
	if (!field->fetch || !needs_value)
		return field->fetch;

	const struct display *display = display_named(field->type);

	field->value = raw_value(
		&where, &(struct event_arg){ NULL, field->fetch, display ? NULL : field->type });
	if (display) {
		g_autoptr(value) word = field->value;

		field->value = cast_fetch(where.binary->machine, word, field->type);
	}
	return true;
}

const struct operand *names_raw(struct typing *typing, const char *raw, const char *type,
				GError **error)
{
	g_autoptr(field) fetched = g_new0(struct field, 1);

	fetched->type = g_strdup(type);
	if (!typing->place.site->binary->path) {
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "'%s' is not known for this event",
			    raw);
		return NULL;
	}
	if (!names_set_raw(typing, raw, true, fetched, error)) {
		g_prefix_error(error, "'%s' ", raw);
		return NULL;
	}
	return operand_new(typing,
			   (struct operand){ value_ref(fetched->value), .is_bare_word = !type });
}
