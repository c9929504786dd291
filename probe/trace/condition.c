#include "probe/trace/condition.h"

#include "dwarf/base/failure.h"
#include "probe/hit/verdict.h"
#include "probe/trace/named.h"

#include <string.h>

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

static const void *subject_of(const struct capture *capture)
{
	return capture->resolution ?: (const void *)capture->existing;
}

/* Adds to `subjects` those that have the field. */
static bool check_everywhere(const GPtrArray *all, bool has_several_events,
			     const struct comparison *comparison, GHashTable *subjects,
			     GError **error)
{
	struct decoder builtin = named_builtin_decoder(named_builtin(comparison->field));
	const struct capture *first = NULL;

	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];
		const struct decoder *field = decoder_find(capture->fields, comparison->field);

		if (!field)
			continue;
		first = first ?: capture;
		g_hash_table_add(subjects, (void *)subject_of(capture));
		if (check(comparison, field, error))
			continue;
		if (has_several_events)
			failure_hint(error,
				     "that is in the event %s; a narrower spec leaves it out",
				     capture->event->name);
		return false;
	}
	return first ||
	       (builtin.read ? check(comparison, &builtin, error)
			     : named_refuse(all, "--where", comparison->field, true, error));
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
	struct decoder builtin = named_builtin_decoder(named_builtin(comparison->field));
	const struct decoder *field = decoder_find(capture->fields, comparison->field)
					      ?: builtin.read ? &builtin
							      : NULL;
	const struct field_source *source = capture_source(capture, comparison->field);

	if (field && field->is_chosen)
		return (struct test){ .kind = TEST_UNKNOWN };
	if (!field || field->form == DECODE_NONE)
		return (struct test){ .kind = TEST_MISSING };
	if (source && source->at_entry >= 0)
		return (struct test){ .kind = TEST_UNKNOWN };
	if (field->form == DECODE_TEXT || field->form == DECODE_TEXT_TO_NUL)
		return (struct test){ .kind = TEST_TEXT, .read = field->read };
	return field->form == DECODE_NUMBER && field->kind != HIT_VALUE_FLOAT
		       ? test_number(comparison, field)
		       : (struct test){ .kind = TEST_UNKNOWN };
}

/* Then each hit must come, whatever its values, or the note would stay behind. */
static bool takes_note_in_probe(const struct captures *captures, const struct capture *capture)
{
	if (captures->are_noted_in_kernel)
		return capture_has_entry_fields(capture);
	return capture->notes.tail.action || capture->notes.call.action == NOTE_TAKE;
}

/* The kernel would drop such a hit, and nobody would know that it could not be judged. */
static bool lacks_tested_result(const struct where *where, const struct capture *capture)
{
	const GPtrArray *comparisons = where_comparisons(where);

	for (guint i = 0; capture_role(capture) == SITE_DEPARTURE && i < comparisons->len; i++)
		if (test_of(comparisons->pdata[i], capture).kind == TEST_MISSING)
			return true;
	return false;
}

bool condition_check_calls(const struct where *where, const struct captures *captures,
			   GError **error)
{
	g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) tops = g_ptr_array_new();
	const GPtrArray *comparisons = where_comparisons(where);
	struct decoder duration = { "duration", DECODE_NUMBER, HIT_VALUE_UNSIGNED,
				    .size = sizeof(uint64_t) };
	g_autoptr(GPtrArray) timing = g_ptr_array_new();
	struct capture timer = { .fields = timing };

	g_ptr_array_add(timing, &duration);
	g_ptr_array_add(tops, &timer);
	for (guint i = 0; i < captures->all->len; i++)
		if (((const struct capture *)captures->all->pdata[i])->resolution->call->depth == 1)
			g_ptr_array_add(tops, captures->all->pdata[i]);
	for (guint i = 0; i < comparisons->len; i++)
		if (!check_everywhere(tops, false, comparisons->pdata[i], subjects, error))
			return false;
	return true;
}

bool condition_bind(const struct where *where, struct captures *captures, GError **error)
{
	g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);
	const GPtrArray *comparisons = where_comparisons(where);

	for (guint i = 0; i < comparisons->len; i++)
		if (!check_everywhere(captures->all, captures->events->len > 1,
				      comparisons->pdata[i], subjects, error))
			return false;
	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		/* As with the kernel's filter for a group, a spec that has none of the fields is
		 * left alone. */
		capture->is_filtered = !g_hash_table_size(subjects) ||
				       g_hash_table_contains(subjects, subject_of(capture));
		if (!capture->is_filtered || capture->is_entry || capture->notes.is_silent ||
		    takes_note_in_probe(captures, capture) || lacks_tested_result(where, capture))
			continue;
		capture->tests = g_new(struct test, comparisons->len);
		for (guint j = 0; j < comparisons->len; j++)
			capture->tests[j] = test_of(comparisons->pdata[j], capture);
	}
	return true;
}

enum truth condition_judge(const struct where *where, const GArray *fields,
			   const struct record *record)
{
	g_auto(named_hit) hit = { .fields = fields, .record = record };

	return verdict_of(where, named_find, &hit);
}
