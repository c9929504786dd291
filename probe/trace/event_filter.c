#include "probe/trace/event_filter.h"

#include "probe/trace/existing.h"
#include "probe/trace/fetcher.h"

#include <inttypes.h>
#include <string.h>

/* The kernel's limit, a page, less room for what the scope adds. */
#define MAX_FILTER 4000
#define MAX_PATTERN 255
#define MAX_PREFIX 64

/* The kernel's patterns differ from fnmatch's in these corners, and its strings have no escapes. */
static char *compare_text(const struct comparison *comparison, const char *field)
{
	const char *text = comparison->text;

	if (!*text || strlen(text) > MAX_PATTERN || strpbrk(text, "\"\\[\n") ||
	    (comparison->relation == RELATION_MATCHES &&
	     (g_ascii_isdigit(*text) || strpbrk(text, "!?"))))
		return NULL;
	return g_strdup_printf("%s %s \"%s\"", field, where_relation_text(comparison->relation),
			       text);
}

/* The kernel cuts the operand to the field's size. */
static char *compare_number(const struct comparison *comparison, const struct test *test,
			    const char *field, unsigned size, bool is_signed)
{
	const char *relation = where_relation_text(comparison->relation);
	uint64_t operand = test->operand;

	if (test->bias || (test->signed_size && !is_signed) ||
	    read_extend(operand, size, is_signed) != operand)
		return NULL;
	return is_signed ? g_strdup_printf("%s %s %" PRId64, field, relation, (int64_t)operand)
			 : g_strdup_printf("%s %s %" PRIu64, field, relation, operand);
}

static const char *name_of(const struct fetcher *fetcher, int arg)
{
	return ((const struct event_arg *)fetcher->leaves.def->args->pdata[arg])->name;
}

/* Appends `v5 == 29281` for `size` bytes of `text`, which are fetched again as a number. */
static bool compare_piece(struct fetcher *fetcher, const struct read *read, const char *text,
			  unsigned at, unsigned size, GString *out)
{
	g_autoptr(value) load = value_load(value_add(value_ref(read->value), at), size);
	int arg = formula_arg(formula_of(&fetcher->leaves, load, size, false, NULL));

	if (arg >= 0)
		g_string_append_printf(out, "%s%s == %" PRIu64, at ? " && " : "",
				       name_of(fetcher, arg),
				       machine_read(fetcher->reader.where.binary->machine,
						    (const uint8_t *)text + at, size));
	return arg >= 0;
}

/* The kernel cannot look into a window, but a text or a prefix is just a few numbers. */
static char *compare_window(const struct comparison *comparison, struct fetcher *fetcher,
			    const struct read *read)
{
	const char *text = comparison->text;
	bool is_pattern = comparison->relation == RELATION_MATCHES;
	size_t literal = is_pattern ? strcspn(text, "*?[\\!") : strlen(text);
	unsigned length = literal + !text[literal];
	g_autoptr(GString) pieces = g_string_new(NULL);

	if (read->kind != READ_STRING || !length || length > MAX_PREFIX ||
	    (text[literal] && !g_str_equal(text + literal, "*")))
		return NULL;
	for (unsigned at = 0, size; at < length; at += size) {
		size = MIN(1U << (g_bit_storage(length - at) - 1), sizeof(uint64_t));
		if (!compare_piece(fetcher, read, text, at, size, pieces))
			return NULL;
	}
	return g_strdup_printf("%s(%s)", comparison->relation == RELATION_UNEQUAL ? "!" : "",
			       pieces->str);
}

static char *compare_thread(const struct comparison *comparison, const struct test *test)
{
	return test->read == BUILTIN_TID
		       ? compare_number(comparison, test, "common_pid", sizeof(int32_t), true)
		       : NULL;
}

static char *translate_for_probe(const struct comparison *comparison, void *context)
{
	const struct capture *capture = context;
	const struct test *test = &capture->tests[comparison->position];
	struct fetcher *fetcher = (struct fetcher *)capture->reader;

	if (test->kind != TEST_NUMBER && test->kind != TEST_TEXT)
		return NULL;
	if (test->read == BUILTIN_COMM)
		return compare_text(comparison, name_of(fetcher, FETCHER_ARG_COMM));
	if (test->read < 0)
		return compare_thread(comparison, test);

	const struct read *read = read_at(capture->reader, test->read);
	const struct fetched *fetched =
		&g_array_index(fetcher->fetched, struct fetched, test->read);
	int arg = formula_arg(fetched->formula);

	if (test->kind == TEST_TEXT)
		return fetched->size ? compare_window(comparison, fetcher, read)
				     : compare_text(comparison, name_of(fetcher, fetched->arg));

	g_autofree char *type =
		g_strdup_printf("%c%u", read->is_signed ? 's' : 'u', 8 * read->size);

	return arg >= 0 && g_str_equal(
				   ((const struct event_arg *)fetcher->leaves.def->args->pdata[arg])
					   ->type,
				   type)
		       ? compare_number(comparison, test, name_of(fetcher, arg), read->size,
					read->is_signed)
		       : NULL;
}

static char *translate_for_existing(const struct comparison *comparison, void *context)
{
	const struct capture *capture = context;
	const struct test *test = &capture->tests[comparison->position];

	if (test->kind != TEST_NUMBER)
		return NULL;
	if (test->read < 0)
		return compare_thread(comparison, test);

	struct layout_field field = existing_field(capture->reader, test->read);

	return compare_number(comparison, test, field.name, field.size, field.is_signed);
}

static char *filter_of(const struct where *where, const struct capture *capture,
		       char *(*translate)(const struct comparison *comparison, void *context))
{
	g_autofree char *filter =
		capture->tests ? where_for_kernel(where, translate, (void *)capture) : NULL;

	return filter && strlen(filter) <= MAX_FILTER ? g_steal_pointer(&filter) : NULL;
}

char *event_filter_of_probe(const struct where *where, const struct capture *capture)
{
	return filter_of(where, capture, translate_for_probe);
}

char *event_filter_of_existing(const struct where *where, const struct capture *capture)
{
	return filter_of(where, capture, translate_for_existing);
}
