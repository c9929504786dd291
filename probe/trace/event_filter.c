/*
 * The kernel's filters know nothing of failed reads, and take whatever such a one has left for the
 * value. But a test of a failed read is neither true nor false, so no hit passes by it alone, and
 * no filter that is made here drops one that probe would pass.
 */
#include "probe/trace/event_filter.h"

#include "dwarf/values/arithmetic.h"
#include "probe/base/procs.h"
#include "probe/capture/existing.h"
#include "probe/trace/fetcher.h"

#include <inttypes.h>
#include <string.h>

/* The kernel's limit, a page, less room for what the scope adds. */
#define MAX_FILTER 4000
#define MAX_PATTERN 255
#define MAX_PREFIX 64

/* The kernel's patterns differ from fnmatch's in these corners, and its strings have no escapes. */
static char *match_string(const struct automaton *pattern, const char *field)
{
	const char *text = pattern->text;

	if (!*text || strlen(text) > MAX_PATTERN || strpbrk(text, "\"\\[\n") ||
	    (pattern->is_glob && (g_ascii_isdigit(*text) || strpbrk(text, "!?"))))
		return NULL;
	return g_strdup_printf("%s %s \"%s\"", field, pattern->is_glob ? "~" : "==", text);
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
	g_autoptr(value) formula = formula_of(&fetcher->leaves, load, size, false, NULL);
	int arg = formula_arg(formula);

	if (arg >= 0)
		g_string_append_printf(out, "%s%s == %" PRIu64, at ? " && " : "",
				       name_of(fetcher, arg),
				       machine_read(fetcher->reader.where.binary->machine,
						    (const uint8_t *)text + at, size));
	return arg >= 0;
}

/* The kernel cannot look into a window, but a text or a prefix is just a few numbers. */
static char *match_window(const struct automaton *pattern, struct fetcher *fetcher,
			  const struct read *read)
{
	const char *text = pattern->text;
	size_t literal = pattern->is_glob ? strcspn(text, "*?[\\!") : strlen(text);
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
	return g_strdup_printf("(%s)", pieces->str);
}

static const struct decoder *input_of(const struct capture *capture, const struct value *tree)
{
	return tree->kind == VALUE_INPUT ? capture->condition->parts->pdata[tree->number] : NULL;
}

static char *match(const struct capture *capture, const struct value *test)
{
	const struct decoder *text = input_of(capture, test->left);
	struct fetcher *fetcher = (struct fetcher *)capture->reader;

	if (!test->pattern || !capture->site ||
	    (text->form != DECODE_TEXT && text->form != DECODE_TEXT_TO_NUL))
		return NULL;

	const struct read *read = read_at(capture->reader, text->read);
	const struct fetched *fetched =
		&g_array_index(fetcher->fetched, struct fetched, text->read);
	size_t first_star = strcspn(test->pattern->text, "*");

	if (fetched->size)
		return match_window(test->pattern, fetcher, read);
	/* The kernel would judge a string that it has cut as if that were whole. */
	if (!read_is_comm(read) && test->pattern->is_glob &&
	    first_star + 1 < strlen(test->pattern->text))
		return NULL;
	return match_string(test->pattern, name_of(fetcher, fetched->arg));
}

/* The field of the event that holds all of an input, with its type. NULL if there is none. */
static const char *field_of(const struct capture *capture, const struct decoder *input)
{
	if (!input || input->form != DECODE_NUMBER)
		return NULL;

	const struct read *read = read_at(capture->reader, input->read);

	if (read->value->kind == VALUE_CONTEXT)
		return read->value->number == CONTEXT_THREAD_ID && !procs_is_in_pid_namespace()
			       ? "common_pid"
			       : NULL;
	if (!capture->site)
		return existing_field_of(capture->reader, read);

	const struct fetcher *fetcher = (const struct fetcher *)capture->reader;
	int arg = formula_arg(g_array_index(fetcher->fetched, struct fetched, input->read).formula);
	g_autofree char *type =
		g_strdup_printf("%c%u", read->is_signed ? 's' : 'u', 8 * read->size);

	if (arg < 0 ||
	    !g_str_equal(((const struct event_arg *)fetcher->leaves.def->args->pdata[arg])->type,
			 type))
		return NULL;
	return name_of(fetcher, arg);
}

/* The kernel cuts the constant to the field's size, and compares by the field's type. */
static char *compare(const struct capture *capture, const struct value *number,
		     const char *relation, uint64_t constant, bool is_signed)
{
	const struct decoder *input = input_of(capture, number);
	const char *field = field_of(capture, input);
	bool has_sign = field && input->kind == HIT_VALUE_SIGNED;

	if (!field || read_extend(constant, input->size, has_sign) != constant)
		return NULL;
	if (strchr("<>", *relation) && is_signed != has_sign &&
	    (has_sign || input->size == sizeof(constant)))
		return NULL;
	return has_sign ? g_strdup_printf("%s %s %" PRId64, field, relation, (int64_t)constant)
			: g_strdup_printf("%s %s %" PRIu64, field, relation, constant);
}

/* Whether `number` is not 0, where that is some of an input's bits. */
static char *has_bits(const struct capture *capture, const struct value *number)
{
	const struct value *masked = value_unextended(number) ?: number;

	if (value_is_operation(masked, OP_AND) && masked->right->kind == VALUE_CONSTANT)
		return compare(capture, masked->left, "&", masked->right->number, false);
	if (masked->kind == VALUE_BITS && masked->size < 64)
		return compare(capture, masked->left, "&",
			       ((1ULL << masked->size) - 1) << masked->number, false);
	return NULL;
}

/* It turns `is_negated` round if it gives the opposite. */
static char *translate_test(const struct capture *capture, const struct value *test,
			    bool *is_negated)
{
	bool is_order = value_is_operation(test, OP_LESS) || value_is_operation(test, OP_BELOW);
	bool is_signed = value_is_operation(test, OP_LESS);

	if (test->kind == VALUE_MATCH)
		return match(capture, test);
	if (!is_order && !value_is_operation(test, OP_EQUAL))
		return NULL;
	if (test->left->kind == VALUE_CONSTANT)
		return compare(capture, test->right, is_order ? ">" : "==", test->left->number,
			       is_signed);
	if (test->right->kind != VALUE_CONSTANT)
		return NULL;
	if (is_order || test->right->number || test->left->kind == VALUE_INPUT)
		return compare(capture, test->left, is_order ? "<" : "==", test->right->number,
			       is_signed);
	*is_negated = !*is_negated;
	return has_bits(capture, test->left);
}

/* Half of what both must hold may be left out, which only lets more through. */
static char *translate(const struct capture *capture, const struct value *tree, bool is_negated)
{
	if (arithmetic_is_opposite(tree))
		return translate(capture, tree->left, !is_negated);
	if (!value_is_operation(tree, OP_BOTH) && !value_is_operation(tree, OP_EITHER)) {
		g_autofree char *test = translate_test(capture, tree, &is_negated);

		return test && is_negated ? g_strdup_printf("!(%s)", test) : g_steal_pointer(&test);
	}

	bool needs_both = (tree->operation == OP_BOTH) != is_negated;
	g_autofree char *left = translate(capture, tree->left, is_negated);
	g_autofree char *right = translate(capture, tree->right, is_negated);

	if (left && right)
		return g_strdup_printf("(%s %s %s)", left, needs_both ? "&&" : "||", right);
	return needs_both ? g_strdup(left ?: right) : NULL;
}

char *event_filter_of(const struct capture *capture)
{
	g_autofree char *filter =
		capture->may_drop_hits ? translate(capture, capture->condition->tree, false) : NULL;

	return filter && strlen(filter) <= MAX_FILTER ? g_steal_pointer(&filter) : NULL;
}
