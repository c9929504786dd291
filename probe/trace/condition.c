#include "probe/trace/condition.h"

#include "dwarf/base/failure.h"
#include "probe/hit/verdict.h"

#include <string.h>

struct hit_fields {
	const GArray *fields;
	const struct record *record;
	struct hit_value builtin;
};

/* An enum builtin, or 0. */
static int builtin_named(const char *field)
{
	if (g_str_equal(field, "common_pid") || g_str_equal(field, "pid") ||
	    g_str_equal(field, "tid"))
		return BUILTIN_TID;
	if (g_str_equal(field, "tgid"))
		return BUILTIN_TGID;
	if (g_ascii_strcasecmp(field, "comm") == 0)
		return BUILTIN_COMM;
	if (g_ascii_strcasecmp(field, "cpu") == 0 || g_str_equal(field, "common_cpu"))
		return BUILTIN_CPU;
	return 0;
}

static struct decoder builtin_decoder(int builtin)
{
	return builtin == BUILTIN_COMM ? (struct decoder){ .form = DECODE_TEXT,
							   .kind = HIT_VALUE_TEXT,
							   .read = builtin }
				       : (struct decoder){ .form = DECODE_NUMBER,
							   .kind = HIT_VALUE_SIGNED,
							   .size = sizeof(int),
							   .read = builtin };
}

static const struct enumerator *find_enumerator(struct type *type, const char *name)
{
	/* Looking one up is what reads them. */
	if (type)
		type_enumerator(type, 0);
	for (guint i = 0; type && type->enumerators && i < type->enumerators->len; i++)
		if (g_strcmp0(g_array_index(type->enumerators, struct enumerator, i).name, name) ==
		    0)
			return &g_array_index(type->enumerators, struct enumerator, i);
	return NULL;
}

static bool is_equality(enum relation relation)
{
	return relation == RELATION_EQUAL || relation == RELATION_UNEQUAL;
}

static bool check_number(const struct comparison *comparison, const struct decoder *field,
			 GError **error)
{
	const char *text = comparison->text;
	bool is_label = find_enumerator(field->enumeration, text) ||
			(field->kind == HIT_VALUE_BOOL &&
			 (g_str_equal(text, "true") || g_str_equal(text, "false")));

	if (is_label && is_equality(comparison->relation))
		return true;
	if (is_label || comparison->relation == RELATION_MATCHES ||
	    (comparison->relation == RELATION_SHARES_BITS &&
	     (field->kind == HIT_VALUE_FLOAT || !comparison->is_integer)))
		return fail(error, "--where cannot use '%s' between %s and %s",
			    where_relation_text(comparison->relation), comparison->field, text);
	/* An int of -1 is 0xffffffff in a 64-bit register, so its sign takes a size. */
	if (field->is_bare_word && field->size > sizeof(int) && verdict_asks_for_sign(comparison))
		return fail(
			error,
			"--where asks whether %s is negative, but nothing says how many of its bits count\n"
			"record it with :s32 for an int, or :s64 for a long or a pointer",
			comparison->field);
	return comparison->is_integer || comparison->is_real ||
	       fail(error, "--where compares %s, which is a number, with '%s'%s", comparison->field,
		    text,
		    field->kind == HIT_VALUE_POINTER
			    ? "\nto compare text, record the field with :string"
			    : "");
}

static bool check(const struct comparison *comparison, const struct decoder *field, GError **error);

/* It has to suit one of the things that the field may be. */
static bool check_choice(const struct comparison *comparison, const struct decoder *field,
			 GError **error)
{
	g_autoptr(GString) words = g_string_new(NULL);

	for (guint i = 0; i < field->parts->len; i++) {
		const struct decoder *each = field->parts->pdata[i];

		if (each->kind != HIT_VALUE_UNAVAILABLE && check(comparison, each, NULL))
			return true;
		if (each->kind == HIT_VALUE_WORD)
			g_string_append_printf(words, "%s%s", words->len ? ", " : "", each->title);
	}
	g_set_error(error, FAILURE, FAILURE_REFUSED, "--where cannot use '%s' between %s and %s",
		    where_relation_text(comparison->relation), comparison->field, comparison->text);
	if (words->len)
		failure_hint(error, "name a member, as %s.MEMBER, or test whether it is one of: %s",
			     comparison->field, words->str);
	return false;
}

static bool check(const struct comparison *comparison, const struct decoder *field, GError **error)
{
	if (field->form == DECODE_CHOICE)
		return check_choice(comparison, field, error);
	if (field->kind == HIT_VALUE_WORD)
		return comparison->relation == RELATION_MATCHES ||
		       (is_equality(comparison->relation) &&
			g_str_equal(comparison->text, field->title)) ||
		       fail(error, "--where compares %s, which is always %s, with '%s'",
			    comparison->field, field->title, comparison->text);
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

static bool refuse_unknown_field(const struct captures *captures, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < captures->all->len; i++) {
		const GPtrArray *fields = ((const struct capture *)captures->all->pdata[i])->fields;

		for (guint j = 0; j < fields->len; j++) {
			char *each = ((const struct decoder *)fields->pdata[j])->name;

			if (!g_ptr_array_find_with_equal_func(names, each, g_str_equal, NULL))
				g_ptr_array_add(names, each);
		}
	}
	g_ptr_array_add(names, "common_pid, comm, cpu, tid, tgid");
	g_ptr_array_add(names, NULL);

	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);

	return fail(
		error,
		"--where names '%s', which is not recorded\nadd it to the spec, or use one of: %s",
		name, list);
}

static const void *subject_of(const struct capture *capture)
{
	return capture->resolution ?: (const void *)capture->existing;
}

/* Adds to `subjects` those that have the field. */
static bool check_everywhere(const struct captures *captures, const struct comparison *comparison,
			     GHashTable *subjects, GError **error)
{
	struct decoder builtin = builtin_decoder(builtin_named(comparison->field));
	const struct capture *first = NULL;

	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];
		const struct decoder *field = decoder_find(capture->fields, comparison->field);

		if (!field)
			continue;
		first = first ?: capture;
		g_hash_table_add(subjects, (void *)subject_of(capture));
		if (check(comparison, field, error))
			continue;
		if (captures->events->len > 1)
			failure_hint(error,
				     "that is in the event %s; a narrower spec leaves it out",
				     capture->event->name);
		return false;
	}
	return first || (builtin.read ? check(comparison, &builtin, error)
				      : refuse_unknown_field(captures, comparison->field, error));
}

/* The kernel must come to verdict.c's result, or else be left out of it. */
static struct test test_number(const struct comparison *comparison, const struct decoder *field)
{
	const struct enumerator *label = find_enumerator(field->enumeration, comparison->text);
	struct test test = { TEST_NUMBER, field->read, .operand = comparison->number },
		    unknown = { 0 };

	if (!comparison->is_integer) {
		test.operand = label ? label->number : 0;
		return label && type_enumerator(field->enumeration, label->number) == label->name &&
				       read_extend(label->number, field->size,
						   field->kind == HIT_VALUE_SIGNED) == label->number
			       ? test
			       : unknown;
	}
	if (comparison->relation == RELATION_SHARES_BITS ||
	    (field->kind != HIT_VALUE_SIGNED && !verdict_asks_for_sign(comparison)))
		return test;
	if (comparison->is_negative != ((int64_t)test.operand < 0))
		return unknown;
	if (field->kind != HIT_VALUE_POINTER) {
		test.signed_size = field->size;
		return test;
	}
	/* This wraps the error codes round, to below all other pointers. */
	test.bias = VERDICT_MAX_ERRNO;
	return field->size == sizeof(uint64_t) && (int64_t)test.operand >= -VERDICT_MAX_ERRNO
		       ? test
		       : unknown;
}

static struct test test_of(const struct comparison *comparison, const struct capture *capture)
{
	struct decoder builtin = builtin_decoder(builtin_named(comparison->field));
	const struct decoder *field = decoder_find(capture->fields, comparison->field)
					      ?: builtin.read ? &builtin
							      : NULL;

	if (field && field->is_chosen)
		return (struct test){ .kind = TEST_UNKNOWN };
	if (!field || field->form == DECODE_NONE)
		return (struct test){ .kind = TEST_MISSING };
	if (field->form == DECODE_TEXT || field->form == DECODE_TEXT_TO_NUL)
		return (struct test){ .kind = TEST_TEXT, .read = field->read };
	return field->form == DECODE_NUMBER && field->kind != HIT_VALUE_FLOAT
		       ? test_number(comparison, field)
		       : (struct test){ .kind = TEST_UNKNOWN };
}

bool condition_bind(const struct where *where, struct captures *captures, GError **error)
{
	g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);
	const GPtrArray *comparisons = where_comparisons(where);

	for (guint i = 0; i < comparisons->len; i++)
		if (!check_everywhere(captures, comparisons->pdata[i], subjects, error))
			return false;
	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		/* As with the kernel's filter for a group, a spec that has none of the fields is
		 * left alone. */
		capture->is_filtered = !g_hash_table_size(subjects) ||
				       g_hash_table_contains(subjects, subject_of(capture));
		/* Following a tail call takes both of its hits, whatever their values. */
		if (!capture->is_filtered || capture->stack_pointer >= 0)
			continue;
		capture->tests = g_new(struct test, comparisons->len);
		for (guint j = 0; j < comparisons->len; j++)
			capture->tests[j] = test_of(comparisons->pdata[j], capture);
	}
	return true;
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
	struct hit_fields *hit = context;
	const struct hit_value *field = find_in(hit->fields, path);
	const struct record *record = hit->record;
	int builtin = field ? 0 : builtin_named(path);

	if (!builtin || (builtin == BUILTIN_TGID && record->pid && !record->tgid))
		return field;
	hit->builtin.kind = builtin_decoder(builtin).kind;
	hit->builtin.number = builtin == BUILTIN_TID	? record->pid
			      : builtin == BUILTIN_TGID ? record->tgid
							: record->cpu;
	if (builtin == BUILTIN_COMM && !hit->builtin.text)
		hit->builtin.text = g_string_new(record->comm);
	return &hit->builtin;
}

bool condition_holds(const struct where *where, const GArray *fields, const struct record *record)
{
	struct hit_fields hit = { .fields = fields, .record = record };
	bool holds = verdict_holds(where, find, &hit);

	if (hit.builtin.text)
		g_string_free(hit.builtin.text, TRUE);
	return holds;
}
