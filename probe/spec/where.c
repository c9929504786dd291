#include "probe/spec/where.h"

#include "dwarf/base/failure.h"

#include <errno.h>
#include <string.h>

#define FIELD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."

struct where {
	const struct where_node *root;
	GPtrArray *nodes, *comparisons;
};

struct parser {
	struct where *where;
	const char *at;
	unsigned depth;
	const char *expected; /* at `at`, once parsing has failed */
};

static const char *const relations[] = {
	[RELATION_EQUAL] = "==",      [RELATION_UNEQUAL] = "!=", [RELATION_AT_MOST] = "<=",
	[RELATION_AT_LEAST] = ">=",   [RELATION_LESS] = "<",	 [RELATION_GREATER] = ">",
	[RELATION_SHARES_BITS] = "&", [RELATION_MATCHES] = "~",
};

const char *where_relation_text(enum relation relation)
{
	return relations[relation];
}

static bool accept(struct parser *parser, const char *token)
{
	while (g_ascii_isspace(*parser->at))
		parser->at++;
	if (!g_str_has_prefix(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static const struct where_node *expect(struct parser *parser, const char *what)
{
	parser->expected = what;
	return NULL;
}

static const struct where_node *add_node(struct parser *parser, struct where_node node)
{
	struct where_node *copy = g_memdup2(&node, sizeof(node));

	g_ptr_array_add(parser->where->nodes, copy);
	return copy;
}

static char *take(struct parser *parser, size_t length)
{
	parser->at += length;
	return g_strndup(parser->at - length, length);
}

/* `10ms` is that many nanoseconds. */
static void read_unit(struct comparison *comparison, const char *unit)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	static const double scales[] = { 1, 1e3, 1e6, 1e9 };

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		double rounded = comparison->real * scales[i] + 0.5;

		if (!g_str_equal(unit, units[i]) || comparison->real < 0 || rounded >= 0x1p63)
			continue;
		comparison->number = (uint64_t)rounded;
		comparison->real = (double)comparison->number;
		comparison->is_integer = comparison->is_real = true;
	}
}

static void read_number(struct comparison *comparison)
{
	const char *text = comparison->text;
	char *end;

	if (!g_ascii_isdigit(text[*text == '-']))
		return;
	errno = 0;
	comparison->number = *text == '-' ? (uint64_t)g_ascii_strtoll(text, &end, 0)
					  : g_ascii_strtoull(text, &end, 0);
	comparison->is_integer = !errno && !*end;
	comparison->is_negative = *text == '-' && comparison->number;
	comparison->real = g_ascii_strtod(text, &end);
	comparison->is_real = !*end;
	read_unit(comparison, end);
}

static bool parse_operand(struct parser *parser, struct comparison *comparison)
{
	if (accept(parser, "\"") || accept(parser, "'")) {
		const char *end = strchr(parser->at, parser->at[-1]);

		if (!end)
			return expect(parser, "a closing quote");
		comparison->text = take(parser, end - parser->at);
		parser->at++;
		return true;
	}
	comparison->text = take(parser, strcspn(parser->at, " \t\n()&|=<>!~"));
	read_number(comparison);
	return *comparison->text || expect(parser, "a number or a string");
}

static const struct where_node *parse_comparison(struct parser *parser)
{
	struct comparison *comparison = g_new0(struct comparison, 1);

	comparison->position = parser->where->comparisons->len;
	g_ptr_array_add(parser->where->comparisons, comparison);
	comparison->field = take(parser, strspn(parser->at, FIELD_CHARACTERS));
	if (!*comparison->field)
		return expect(parser, "the name of a field");
	for (size_t i = 0; i < G_N_ELEMENTS(relations); i++) {
		if (!accept(parser, relations[i]))
			continue;
		comparison->relation = i;
		if (!parse_operand(parser, comparison))
			return NULL;
		return add_node(parser, (struct where_node){ .comparison = comparison });
	}
	return expect(parser, "one of == != < <= > >= & ~");
}

static const struct where_node *parse_chain(struct parser *parser, enum where_kind kind);

static const struct where_node *parse_term(struct parser *parser)
{
	bool negated = accept(parser, "!");

	if (!negated && !accept(parser, "("))
		return parse_comparison(parser);
	if (++parser->depth > WHERE_MAX_DEPTH)
		return expect(parser, "at most " G_STRINGIFY(WHERE_MAX_DEPTH) " levels of nesting");

	const struct where_node *inner =
		negated ? parse_term(parser) : parse_chain(parser, WHERE_OR);

	parser->depth--;
	if (!inner)
		return NULL;
	if (negated)
		return add_node(parser, (struct where_node){ .kind = WHERE_NOT, .left = inner });
	return accept(parser, ")") ? inner : expect(parser, "a ')'");
}

static const struct where_node *parse_chain(struct parser *parser, enum where_kind kind)
{
	const struct where_node *chain = NULL;

	do {
		const struct where_node *next =
			kind == WHERE_OR ? parse_chain(parser, WHERE_AND) : parse_term(parser);

		if (!next)
			return NULL;
		chain = chain ? add_node(parser, (struct where_node){ kind, chain, next, NULL })
			      : next;
	} while (accept(parser, kind == WHERE_OR ? "||" : "&&"));
	return chain;
}

static void free_comparison(void *data)
{
	struct comparison *comparison = data;

	g_free(comparison->field);
	g_free(comparison->text);
	g_free(comparison);
}

static bool add_condition(struct where *where, const char *text, GError **error)
{
	struct parser parser = { .where = where, .at = text };
	const struct where_node *root = parse_chain(&parser, WHERE_OR);

	if (!root || *parser.at)
		return fail(error,
			    "cannot read --where '%s': expected %s %s%s%s\n"
			    "write it as in 'depth > 3 && name ~ \"an*\"'",
			    text, parser.expected ?: "&& or ||",
			    *parser.at ? "before '" : "at its end", parser.at,
			    *parser.at ? "'" : "");
	if (where->root)
		root = add_node(&parser, (struct where_node){ WHERE_AND, where->root, root, NULL });
	where->root = root;
	return true;
}

struct where *where_parse_all(const GPtrArray *texts, GError **error)
{
	g_autoptr(where) parsed = g_new0(struct where, 1);
	size_t length = 0;

	parsed->nodes = g_ptr_array_new_with_free_func(g_free);
	parsed->comparisons = g_ptr_array_new_with_free_func(free_comparison);
	for (guint i = 0; i < texts->len; i++) {
		length += strlen(texts->pdata[i]);
		if (length > WHERE_MAX_LENGTH) {
			g_set_error(error, FAILURE, FAILURE_USAGE,
				    "--where is longer than %d characters", WHERE_MAX_LENGTH);
			return NULL;
		}
		if (!add_condition(parsed, texts->pdata[i], error))
			return NULL;
	}
	return g_steal_pointer(&parsed);
}

struct where *where_parse(const char *text, GError **error)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new();

	g_ptr_array_add(texts, (char *)text);
	return where_parse_all(texts, error);
}

void where_free(struct where *where)
{
	if (!where)
		return;
	g_ptr_array_unref(where->nodes);
	g_ptr_array_unref(where->comparisons);
	g_free(where);
}

const struct where_node *where_root(const struct where *where)
{
	return where->root;
}

const GPtrArray *where_comparisons(const struct where *where)
{
	return where->comparisons;
}

/* With `exact` unset, half of an `&&` may be left out, which only lets more through. */
static char *rewrite(const struct where_node *node, bool exact,
		     char *(*translate)(const struct comparison *, void *), void *context)
{
	if (node->kind == WHERE_COMPARISON)
		return translate(node->comparison, context);

	g_autofree char *left =
		rewrite(node->left, exact || node->kind == WHERE_NOT, translate, context);

	if (node->kind == WHERE_NOT)
		return left ? g_strdup_printf("!(%s)", left) : NULL;

	g_autofree char *right = rewrite(node->right, exact, translate, context);

	if (left && right)
		return g_strdup_printf("(%s %s %s)", left, node->kind == WHERE_AND ? "&&" : "||",
				       right);
	return node->kind == WHERE_AND && !exact ? g_strdup(left ?: right) : NULL;
}

char *where_for_kernel(const struct where *where,
		       char *(*translate)(const struct comparison *comparison, void *context),
		       void *context)
{
	return rewrite(where->root, false, translate, context);
}
