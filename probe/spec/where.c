#include "probe/spec/where.h"

#include "dwarf/base/failure.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#define FIELD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_."

enum node_kind {
	NODE_COMPARISON,
	NODE_NOT,
	NODE_AND,
	NODE_OR,
};

struct node {
	enum node_kind kind;
	const struct node *left, *right;
	const struct comparison *comparison;
};

struct where {
	const struct node *root;
	GPtrArray *nodes, *comparisons;
};

struct parser {
	struct where *where;
	const char *at;
	unsigned depth;
	const char *expected; /* at `at`, once parsing has failed */
};

/* In this order, `&&` and `||` are the lesser and the greater. */
enum truth {
	TRUTH_FALSE,
	TRUTH_UNKNOWN,
	TRUTH_TRUE,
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

static const struct node *expect(struct parser *parser, const char *what)
{
	parser->expected = what;
	return NULL;
}

static const struct node *add_node(struct parser *parser, struct node node)
{
	struct node *copy = g_memdup2(&node, sizeof(node));

	g_ptr_array_add(parser->where->nodes, copy);
	return copy;
}

static char *take(struct parser *parser, size_t length)
{
	parser->at += length;
	return g_strndup(parser->at - length, length);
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

static const struct node *parse_comparison(struct parser *parser)
{
	struct comparison *comparison = g_new0(struct comparison, 1);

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
		return add_node(parser, (struct node){ .comparison = comparison });
	}
	return expect(parser, "one of == != < <= > >= & ~");
}

static const struct node *parse_chain(struct parser *parser, enum node_kind kind);

static const struct node *parse_term(struct parser *parser)
{
	bool negated = accept(parser, "!");

	if (!negated && !accept(parser, "("))
		return parse_comparison(parser);
	if (++parser->depth > WHERE_MAX_DEPTH)
		return expect(parser, "at most " G_STRINGIFY(WHERE_MAX_DEPTH) " levels of nesting");

	const struct node *inner = negated ? parse_term(parser) : parse_chain(parser, NODE_OR);

	parser->depth--;
	if (!inner)
		return NULL;
	if (negated)
		return add_node(parser, (struct node){ .kind = NODE_NOT, .left = inner });
	return accept(parser, ")") ? inner : expect(parser, "a ')'");
}

static const struct node *parse_chain(struct parser *parser, enum node_kind kind)
{
	const struct node *chain = NULL;

	do {
		const struct node *next =
			kind == NODE_OR ? parse_chain(parser, NODE_AND) : parse_term(parser);

		if (!next)
			return NULL;
		chain = chain ? add_node(parser, (struct node){ kind, chain, next, NULL }) : next;
	} while (accept(parser, kind == NODE_OR ? "||" : "&&"));
	return chain;
}

static void free_comparison(void *data)
{
	struct comparison *comparison = data;

	g_free(comparison->field);
	g_free(comparison->text);
	g_free(comparison);
}

struct where *where_parse(const char *text, GError **error)
{
	g_autoptr(where) parsed = g_new0(struct where, 1);
	struct parser parser = { .where = parsed, .at = text };

	parsed->nodes = g_ptr_array_new_with_free_func(g_free);
	parsed->comparisons = g_ptr_array_new_with_free_func(free_comparison);
	if (strlen(text) > WHERE_MAX_LENGTH) {
		g_set_error(error, FAILURE, FAILURE_USAGE, "--where is longer than %d characters",
			    WHERE_MAX_LENGTH);
		return NULL;
	}
	parsed->root = parse_chain(&parser, NODE_OR);
	if (parsed->root && !*parser.at)
		return g_steal_pointer(&parsed);
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "cannot read --where '%s': expected %s %s%s%s\n"
		    "write it as in 'depth > 3 && name ~ \"an*\"'",
		    text, parser.expected ?: "&& or ||", *parser.at ? "before '" : "at its end",
		    parser.at, *parser.at ? "'" : "");
	return NULL;
}

void where_free(struct where *where)
{
	if (!where)
		return;
	g_ptr_array_unref(where->nodes);
	g_ptr_array_unref(where->comparisons);
	g_free(where);
}

const GPtrArray *where_comparisons(const struct where *where)
{
	return where->comparisons;
}

static enum truth truth_of(bool fact)
{
	return fact ? TRUTH_TRUE : TRUTH_FALSE;
}

/* `order` is below, at or above 0 as the field is to the operand. */
static enum truth judge_order(enum relation relation, int order)
{
	switch (relation) {
	case RELATION_EQUAL:
		return truth_of(order == 0);
	case RELATION_UNEQUAL:
		return truth_of(order != 0);
	case RELATION_AT_MOST:
		return truth_of(order <= 0);
	case RELATION_AT_LEAST:
		return truth_of(order >= 0);
	case RELATION_LESS:
		return truth_of(order < 0);
	case RELATION_GREATER:
		return truth_of(order > 0);
	default:
		return TRUTH_UNKNOWN;
	}
}

static enum truth compare_text(const struct comparison *comparison, const char *text)
{
	/* As in the kernel, a leading `!` turns a pattern round. */
	bool negated = *comparison->text == '!';

	if (comparison->relation == RELATION_MATCHES)
		return truth_of((fnmatch(comparison->text + negated, text, 0) == 0) != negated);
	return judge_order(comparison->relation, strcmp(text, comparison->text));
}

static enum truth compare_real(const struct comparison *comparison, const struct hit_value *value,
			       double real)
{
	double operand = value->is_single ? (float)comparison->real : comparison->real;

	if (isnan(real))
		return truth_of(comparison->relation == RELATION_UNEQUAL);
	return judge_order(comparison->relation, (real > operand) - (real < operand));
}

static enum truth compare_integer(const struct comparison *comparison,
				  const struct hit_value *value)
{
	uint64_t number = value->number, operand = comparison->number;
	bool is_negative = value->kind == HIT_VALUE_SIGNED && (int64_t)number < 0;

	if (!comparison->is_integer && comparison->is_real)
		return compare_real(comparison, value,
				    is_negative ? (double)(int64_t)number : (double)number);
	if (!comparison->is_integer && value->kind == HIT_VALUE_BOOL)
		return compare_text(comparison, number ? "true" : "false");
	if (!comparison->is_integer)
		return compare_text(comparison, value->label ?: "");
	if (comparison->relation == RELATION_SHARES_BITS)
		return truth_of(number & operand);
	if (is_negative != comparison->is_negative)
		return judge_order(comparison->relation, is_negative ? -1 : 1);
	return judge_order(comparison->relation, (number > operand) - (number < operand));
}

static enum truth compare(const struct comparison *comparison, const struct hit_value *value)
{
	switch (value ? value->kind : HIT_VALUE_UNAVAILABLE) {
	case HIT_VALUE_SIGNED:
	case HIT_VALUE_UNSIGNED:
	case HIT_VALUE_HEX:
	case HIT_VALUE_POINTER:
	case HIT_VALUE_BOOL:
		return compare_integer(comparison, value);
	case HIT_VALUE_FLOAT:
		return comparison->is_real ? compare_real(comparison, value, value->real)
					   : TRUTH_UNKNOWN;
	case HIT_VALUE_TEXT:
		return compare_text(comparison, value->text->str);
	default:
		return TRUTH_UNKNOWN;
	}
}

static enum truth judge(const struct node *node,
			const struct hit_value *(*find)(const char *, void *), void *context)
{
	if (node->kind == NODE_COMPARISON)
		return compare(node->comparison, find(node->comparison->field, context));

	enum truth left = judge(node->left, find, context);

	if (node->kind == NODE_NOT)
		return TRUTH_TRUE - left;

	enum truth right = judge(node->right, find, context);

	return node->kind == NODE_AND ? MIN(left, right) : MAX(left, right);
}

bool where_holds(const struct where *where,
		 const struct hit_value *(*find)(const char *field, void *context), void *context)
{
	return judge(where->root, find, context) == TRUTH_TRUE;
}

/* With `exact` unset, half of an `&&` may be left out, which only lets more through. */
static char *rewrite(const struct node *node, bool exact,
		     char *(*translate)(const struct comparison *, void *), void *context)
{
	if (node->kind == NODE_COMPARISON)
		return translate(node->comparison, context);

	g_autofree char *left =
		rewrite(node->left, exact || node->kind == NODE_NOT, translate, context);

	if (node->kind == NODE_NOT)
		return left ? g_strdup_printf("!(%s)", left) : NULL;

	g_autofree char *right = rewrite(node->right, exact, translate, context);

	if (left && right)
		return g_strdup_printf("(%s %s %s)", left, node->kind == NODE_AND ? "&&" : "||",
				       right);
	return node->kind == NODE_AND && !exact ? g_strdup(left ?: right) : NULL;
}

char *where_for_kernel(const struct where *where,
		       char *(*translate)(const struct comparison *comparison, void *context),
		       void *context)
{
	return rewrite(where->root, false, translate, context);
}
