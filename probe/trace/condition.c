#include "probe/trace/condition.h"

#include "dwarf/base/failure.h"

#include <inttypes.h>
#include <string.h>

#define MAX_KERNEL_PATTERN 255

enum builtin {
	BUILTIN_NONE,
	BUILTIN_PID,
	BUILTIN_COMM,
	BUILTIN_CPU,
};

struct site_fields {
	const GPtrArray *shapes;
	const struct event_def *def;
};

struct hit_fields {
	const GArray *data;
	struct hit_value builtins[BUILTIN_CPU + 1];
};

static enum builtin builtin_named(const char *field)
{
	if (g_str_equal(field, "common_pid") || g_str_equal(field, "pid"))
		return BUILTIN_PID;
	if (g_ascii_strcasecmp(field, "comm") == 0)
		return BUILTIN_COMM;
	if (g_ascii_strcasecmp(field, "cpu") == 0 || g_str_equal(field, "common_cpu"))
		return BUILTIN_CPU;
	return BUILTIN_NONE;
}

bool condition_is_builtin(const char *field)
{
	return builtin_named(field) != BUILTIN_NONE;
}

static bool has_enumerator(struct type *type, const char *name)
{
	/* Looking one up is what reads them. */
	type_enumerator(type, 0);
	for (guint i = 0; type->enumerators && i < type->enumerators->len; i++)
		if (g_strcmp0(g_array_index(type->enumerators, struct enumerator, i).name, name) ==
		    0)
			return true;
	return false;
}

static bool is_equality(enum relation relation)
{
	return relation == RELATION_EQUAL || relation == RELATION_UNEQUAL;
}

static bool check_number(const struct comparison *comparison, const struct decoder *field,
			 GError **error)
{
	const char *text = comparison->text;
	bool is_label = (field->enumeration && has_enumerator(field->enumeration, text)) ||
			(field->kind == HIT_VALUE_BOOL &&
			 (g_str_equal(text, "true") || g_str_equal(text, "false")));

	if (is_label && is_equality(comparison->relation))
		return true;
	if (is_label || comparison->relation == RELATION_MATCHES ||
	    (comparison->relation == RELATION_SHARES_BITS &&
	     (field->kind == HIT_VALUE_FLOAT || !comparison->is_integer)))
		return fail(error, "--where cannot use '%s' between %s and %s",
			    where_relation_text(comparison->relation), comparison->field, text);
	return comparison->is_integer || comparison->is_real ||
	       fail(error, "--where compares %s, which is a number, with '%s'%s", comparison->field,
		    text,
		    field->kind == HIT_VALUE_POINTER
			    ? "\nto compare text, record the field with :string"
			    : "");
}

bool condition_check(const struct comparison *comparison, const struct decoder *field,
		     GError **error)
{
	struct decoder builtin = { .kind = builtin_named(comparison->field) == BUILTIN_COMM
						   ? HIT_VALUE_TEXT
						   : HIT_VALUE_SIGNED };

	field = field ?: &builtin;
	if (field->kind == HIT_VALUE_ARRAY || field->kind == HIT_VALUE_STRUCT)
		return fail(
			error,
			"--where cannot compare %s as a whole\nname a member, as %s.MEMBER, or record an element",
			comparison->field, comparison->field);
	if (field->kind != HIT_VALUE_TEXT)
		return field->kind == HIT_VALUE_UNAVAILABLE ||
		       check_number(comparison, field, error);
	return is_equality(comparison->relation) || comparison->relation == RELATION_MATCHES ||
	       fail(error, "--where compares %s, which is text, with '%s'\nuse ==, != or ~",
		    comparison->field, where_relation_text(comparison->relation));
}

/* The kernel's patterns differ from fnmatch's in these corners, and its strings have no escapes. */
static char *translate_text(const struct comparison *comparison, const char *arg)
{
	const char *text = comparison->text;

	if (!*text || strlen(text) > MAX_KERNEL_PATTERN || strpbrk(text, "\"\\[\n") ||
	    (comparison->relation == RELATION_MATCHES &&
	     (g_ascii_isdigit(*text) || strpbrk(text, "!?"))))
		return NULL;
	return g_strdup_printf("%s %s \"%s\"", arg, where_relation_text(comparison->relation),
			       text);
}

/* The kernel cuts the operand to the field's size. */
static char *translate_number(const struct comparison *comparison, const char *arg, unsigned size,
			      bool is_signed)
{
	uint64_t magnitude = comparison->is_negative ? ~comparison->number : comparison->number;
	const char *relation = where_relation_text(comparison->relation);

	if (!comparison->is_integer || (comparison->is_negative && !is_signed) ||
	    magnitude > UINT64_MAX >> (64 - 8 * size + is_signed))
		return NULL;
	if (is_signed)
		return g_strdup_printf("%s %s %" PRId64, arg, relation,
				       (int64_t)comparison->number);
	return g_strdup_printf("%s %s %" PRIu64, arg, relation, comparison->number);
}

static char *translate_builtin(const struct comparison *comparison)
{
	enum builtin builtin = builtin_named(comparison->field);

	if (builtin == BUILTIN_COMM)
		return translate_text(comparison, CONDITION_COMM_ARG);
	return builtin == BUILTIN_PID
		       ? translate_number(comparison, "common_pid", sizeof(int32_t), true)
		       : NULL;
}

static char *translate(const struct comparison *comparison, void *context)
{
	const struct site_fields *site = context;
	const struct decoder *field = decoder_find(site->shapes, comparison->field);

	if (!field)
		return translate_builtin(comparison);

	bool is_string = field->kind == HIT_VALUE_TEXT && field->source == TEXT_STRING;
	int number = is_string ? field->arg : formula_arg(field->number);

	if (number < 0 || field->parts || field->kind == HIT_VALUE_FLOAT)
		return NULL;

	const struct event_arg *arg = site->def->args->pdata[number];
	bool is_signed = field->kind == HIT_VALUE_SIGNED;
	g_autofree char *own_type = g_strdup_printf("%c%u",
						    is_signed			   ? 's'
						    : field->kind == HIT_VALUE_HEX ? 'x'
										   : 'u',
						    8 * field->size);

	if (is_string)
		return translate_text(comparison, arg->name);
	return g_str_equal(arg->type ?: "x64", own_type)
		       ? translate_number(comparison, arg->name, field->size, is_signed)
		       : NULL;
}

char *condition_for_kernel(const struct where *where, const GPtrArray *fields,
			   const struct event_def *def)
{
	return where_for_kernel(where, translate, &(struct site_fields){ fields, def });
}

static const struct hit_value *find_in(const GArray *data, const char *path)
{
	size_t length = strcspn(path, ".");

	for (guint i = 0; data && i < data->len; i++) {
		const struct hit_value *field = &g_array_index(data, struct hit_value, i);

		if (field->name && strncmp(field->name, path, length) == 0 && !field->name[length])
			return path[length] ? find_in(field->parts, path + length + 1) : field;
	}
	return NULL;
}

static const struct hit_value *find(const char *path, void *context)
{
	const struct hit_fields *hit = context;

	return find_in(hit->data, path) ?: &hit->builtins[builtin_named(path)];
}

bool condition_holds(const struct where *where, const GArray *fields, const struct record *record,
		     const char *comm)
{
	g_autoptr(GString) name = g_string_new(comm);
	struct hit_fields hit = {
		fields,
		{
			[BUILTIN_NONE] = { .kind = HIT_VALUE_UNAVAILABLE },
			[BUILTIN_PID] = { .kind = HIT_VALUE_SIGNED, .number = record->pid },
			[BUILTIN_COMM] = { .kind = HIT_VALUE_TEXT, .text = name },
			[BUILTIN_CPU] = { .kind = HIT_VALUE_SIGNED, .number = record->cpu },
		}
	};

	return where_holds(where, find, &hit);
}
