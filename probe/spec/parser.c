/*
 *     conditional   binary [ "?" conditional ":" conditional ]
 *     binary        shown { OPERATOR shown }                 by C's precedence; `~` as `==`
 *     shown         unary [ ":" TYPE ] [ "@user" ]
 *     unary         PREFIX unary | "(" TYPE ")" unary | "sizeof" ( "(" TYPE ")" | unary ) | postfix
 *     postfix       primary { ( "." | "->" ) MEMBER | "[" conditional [ ":" conditional ] "]" }
 *     primary       NAME | NUMBER | QUOTED | "%" REGISTER | "(" conditional ")"
 *                   | "$len(" conditional ")" | "$list(" conditional [ "," TYPE ] "," PATH ")"
 *                   | "@entry(" conditional ")"
 *
 * An argument is a `shown`, or the kernel's fetch syntax with such an ending.
 */
#include "probe/spec/parser.h"

#include "dwarf/base/failure.h"
#include "probe/spec/typename.h"

#include <string.h>

#define USER_SUFFIX "@user"
#define ENTRY_PREFIX "@entry("
#define MAX_QUOTED 30

struct parser {
	struct lexer lexer;
	struct expression *expression;
	const struct name_oracle *oracle;
	unsigned depth;
	bool awaits_colon; /* of `?:` or of a slice, so none starts a type */
	bool takes_operators, is_at_entry;
	GError *error; /* its place is that of the lexer */
};

static bool find_operator(const struct parser *parser, bool is_prefix, enum operator_kind *kind)
{
	for (*kind = 0; parser->lexer.kind == TOKEN_SIGN && *kind < OPERATOR_COUNT; ++*kind)
		if (!expression_precedence(*kind) == is_prefix &&
		    lexer_is(&parser->lexer, expression_operator_text(*kind)))
			return true;
	return false;
}

static const char *rest(const struct parser *parser)
{
	return parser->lexer.text + parser->lexer.start;
}

static char *take(struct parser *parser, size_t length)
{
	char *text = g_strndup(rest(parser), length);

	lexer_seek(&parser->lexer, parser->lexer.start + length);
	return text;
}

static struct term *refuse(struct parser *parser, const char *reason)
{
	if (!parser->error)
		g_set_error_literal(&parser->error, FAILURE, FAILURE_USAGE, reason);
	return NULL;
}

static struct term *expect(struct parser *parser, const char *what)
{
	g_autofree char *reason = *rest(parser) ? g_strdup_printf("expected %s at '%.*s'", what,
								  MAX_QUOTED, rest(parser))
						: g_strdup_printf("expected %s at its end", what);

	return refuse(parser, reason);
}

static bool require(struct parser *parser, const char *token)
{
	g_autofree char *quoted = g_strconcat("'", token, "'", NULL);

	return lexer_accept(&parser->lexer, token) || expect(parser, quoted);
}

/* Takes over its texts. It ends at the last token that was read. */
static struct term *add(struct parser *parser, size_t start, struct term node)
{
	struct term *added = g_memdup2(&node, sizeof(node));

	added->start = start;
	added->end = parser->lexer.consumed;
	g_ptr_array_add(parser->expression->nodes, added);
	if (parser->expression->nodes->len > EXPRESSION_MAX_NODES)
		return refuse(parser,
			      "it has more than " G_STRINGIFY(EXPRESSION_MAX_NODES) " parts");
	return parser->error ? NULL : added;
}

typedef const struct term *(*rule)(struct parser *parser);

static const struct term *parse_conditional(struct parser *parser);
static const struct term *parse_unary(struct parser *parser);
static const struct term *parse_argument(struct parser *parser);

static const struct term *nested(struct parser *parser, rule parse)
{
	if (parser->depth == EXPRESSION_MAX_DEPTH)
		return refuse(parser, "it is nested more than " G_STRINGIFY(
					      EXPRESSION_MAX_DEPTH) " levels deep");
	parser->depth++;

	const struct term *node = parse(parser);

	parser->depth--;
	return node;
}

static const struct term *enclosed(struct parser *parser, rule parse, bool awaits_colon)
{
	struct parser outer = *parser;

	parser->awaits_colon = awaits_colon;
	parser->takes_operators = true;

	const struct term *node = nested(parser, parse);

	parser->awaits_colon = outer.awaits_colon;
	parser->takes_operators = outer.takes_operators;
	return node;
}

/* `guess` is the answer where there is nobody to ask. */
static bool is_value(struct parser *parser, const char *name, bool guess)
{
	parser->expression->is_guessed = true;
	return parser->oracle ? parser->oracle->is_value(name, parser->oracle->context) : guess;
}

/* Whether what lies between the '(' in hand and its ')' is a type. */
static bool holds_type(struct parser *parser, size_t length, bool guess)
{
	g_autofree char *text = g_strndup(rest(parser) + 1, length);
	g_autofree char *first = NULL;
	enum type_likeness likeness = typename_judge(text, &first);

	return likeness == TYPENAME_SURE ||
	       (likeness == TYPENAME_MAYBE && !is_value(parser, first, !guess));
}

static bool is_cast(struct parser *parser, size_t length)
{
	struct lexer next = parser->lexer;

	if (!rest(parser)[1 + length])
		return false;
	lexer_seek(&next, next.start + length + 2);

	char sign = next.text[next.start];

	if (next.kind != TOKEN_SIGN)
		return next.kind != TOKEN_END;
	if (sign == '(' || lexer_is(&next, "!") ||
	    g_str_has_prefix(next.text + next.start, ENTRY_PREFIX))
		return true;
	if (next.end > next.start + 1 || !strchr("*&-+~%", sign) ||
	    (sign == '%' && !g_ascii_isalpha(next.text[next.end])))
		return false;
	return !parser->takes_operators ||
	       holds_type(parser, length, lexer_is_attached(&next) && strchr("*~%", sign));
}

/* Rust's tuples have members such as `0`, which are no numbers. */
static char *parse_member(struct parser *parser)
{
	size_t length = lexer_word_length(rest(parser));

	if (!length)
		expect(parser, "'.member', '->member' or '[index]'");
	return length ? take(parser, length) : NULL;
}

static char **parse_path(struct parser *parser)
{
	g_autoptr(GStrvBuilder) path = g_strv_builder_new();

	do {
		g_autofree char *member = parse_member(parser);

		if (!member)
			return NULL;
		g_strv_builder_add(path, member);
	} while (lexer_accept(&parser->lexer, ".") || lexer_accept(&parser->lexer, "->"));
	return g_strv_builder_end(path);
}

static const struct term *parse_list(struct parser *parser, size_t start)
{
	struct term list = { .kind = TERM_LIST,
			     .operands = { enclosed(parser, parse_conditional, false) } };

	if (!list.operands[0] || !require(parser, ","))
		return NULL;

	g_autofree char *others = g_strndup(rest(parser), lexer_span(rest(parser), ")"));

	/* A template has commas of its own. */
	if (strchr(others, ',')) {
		list.text = g_strstrip(take(parser, strrchr(others, ',') - others));
		lexer_advance(&parser->lexer);
	}
	list.path = parse_path(parser);
	if (list.path)
		require(parser, ")");
	return add(parser, start, list);
}

static const struct term *parse_in_parentheses(struct parser *parser, size_t start,
					       enum term_kind kind, rule parse)
{
	const struct term *inner = enclosed(parser, parse, false);

	return inner && require(parser, ")")
		       ? add(parser, start, (struct term){ kind, .operands = { inner } })
		       : NULL;
}

static const struct term *parse_at_entry(struct parser *parser, size_t start)
{
	lexer_seek(&parser->lexer, start + strlen(ENTRY_PREFIX));
	parser->is_at_entry = true;

	bool is_one_word = lexer_span(rest(parser), " )") == lexer_span(rest(parser), ")") &&
			   strchr("%@+-\\", *rest(parser));
	const struct term *node = parse_in_parentheses(
		parser, start, TERM_AT_ENTRY, is_one_word ? parse_argument : parse_conditional);

	parser->is_at_entry = false;
	return node;
}

static bool is_listed(const struct parser *parser, const char *const *names)
{
	while (*names && !lexer_is(&parser->lexer, *names))
		names++;
	return *names;
}

static const char *const not_at_entry[] = { "$retval", "$duration", "$cputime", "$vars",
					    "$params", "$results",  NULL };

/* Any other name with a `$` is the kernel's, such as `$comm`. */
static bool is_own_name(const struct parser *parser)
{
	static const char *const others[] = { "$len", "$list", "$goid", "$task", NULL };

	return *rest(parser) != '$' || is_listed(parser, not_at_entry) || is_listed(parser, others);
}

static const struct term *parse_name(struct parser *parser, size_t start)
{
	enum term_kind kind = is_own_name(parser) ? TERM_NAME : TERM_RAW;

	if (parser->is_at_entry && is_listed(parser, not_at_entry))
		return expect(parser, "what the entry has");
	if (lexer_accept(&parser->lexer, "$len"))
		return require(parser, "(")
			       ? parse_in_parentheses(parser, start, TERM_LENGTH, parse_conditional)
			       : NULL;
	if (lexer_accept(&parser->lexer, "$list"))
		return require(parser, "(") ? parse_list(parser, start) : NULL;
	return add(parser, start,
		   (struct term){ kind, .text = take(parser, parser->lexer.end - start) });
}

/* Go calls what has no name `~r0` or `~p1`. Returns the length of such a one, or 0. */
static size_t unnamed_length(struct parser *parser)
{
	const char *text = rest(parser);
	size_t length = *text == '~' ? 1 + lexer_word_length(text + 1) : 0;
	g_autofree char *name = g_strndup(text, length);

	return length > 2 && strspn(name + 2, G_CSET_DIGITS) == length - 2 &&
			       strchr("bpr", name[1]) && is_value(parser, name, true)
		       ? length
		       : 0;
}

static const struct term *parse_primary(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	size_t start = lexer->start, length = lexer->end - start;
	const char *text = rest(parser);
	struct term node = { .kind = TERM_NUMBER };

	if (lexer->kind == TOKEN_NAME)
		return parse_name(parser, start);
	if (lexer_accept(lexer, "("))
		return parse_in_parentheses(parser, start, TERM_GROUP, parse_conditional);
	if (unnamed_length(parser))
		return add(
			parser, start,
			(struct term){ TERM_NAME, .text = take(parser, unnamed_length(parser)) });
	if (*text == '%' && g_ascii_isalpha(text[1]))
		return add(parser, start,
			   (struct term){ TERM_RAW,
					  .text = take(parser, 1 + lexer_word_length(text + 1)) });
	if (lexer->kind == TOKEN_QUOTED && (length < 2 || text[length - 1] != *text))
		return expect(parser, "a closing quote for the text");
	if (lexer->kind == TOKEN_QUOTED)
		node = (struct term){ TERM_QUOTED, .text = g_strndup(text + 1, length - 2),
				      .is_character = *text == '\'' };
	else if (lexer->kind != TOKEN_NUMBER)
		return expect(parser, "a name, a number or a string");
	else if (!lexer_read_number(lexer, &node.literal))
		return expect(parser, "a number of at most 64 bits");
	lexer_advance(lexer);
	return add(parser, start, node);
}

static const struct term *parse_index(struct parser *parser, const struct term *object)
{
	struct term node = { TERM_INDEX,
			     .operands = { object, enclosed(parser, parse_conditional, true) } };

	if (node.operands[1] && lexer_accept(&parser->lexer, ":")) {
		node.kind = TERM_SLICE;
		node.operands[2] = enclosed(parser, parse_conditional, false);
	}
	return !parser->error && require(parser, "]") ? add(parser, object->start, node) : NULL;
}

static const struct term *parse_postfix(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;

	/* Steps after it would seem to be taken at the entry. */
	if (!parser->is_at_entry && g_str_has_prefix(rest(parser), ENTRY_PREFIX))
		return parse_at_entry(parser, lexer->start);

	const struct term *node = parse_primary(parser);

	for (unsigned steps = 0; node; steps++) {
		if (steps > EXPRESSION_MAX_STEPS)
			return refuse(parser, "it has more than " G_STRINGIFY(
						      EXPRESSION_MAX_STEPS) " steps");
		if (lexer_accept(lexer, "["))
			node = parse_index(parser, node);
		else if (lexer_accept(lexer, ".") || lexer_accept(lexer, "->"))
			node = add(parser, node->start,
				   (struct term){ TERM_MEMBER, .operands = { node },
						  .text = parse_member(parser) });
		else
			break;
	}
	return node;
}

static size_t length_in_parentheses(const struct parser *parser)
{
	return lexer_span(rest(parser) + 1, ")");
}

static char *take_type(struct parser *parser)
{
	size_t length = length_in_parentheses(parser);
	char *type = g_strndup(rest(parser) + 1, length);

	lexer_seek(&parser->lexer, parser->lexer.start + 1 + length);
	require(parser, ")");
	return type;
}

static const struct term *parse_unary(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	size_t start = lexer->start;
	struct term node = { .kind = TERM_UNARY };

	if (lexer_is(lexer, "(") && is_cast(parser, length_in_parentheses(parser))) {
		node = (struct term){ TERM_CAST, .text = take_type(parser) };
	} else if (lexer_accept(lexer, "sizeof")) {
		node.kind = TERM_SIZE;
		if (lexer_is(lexer, "(") && holds_type(parser, length_in_parentheses(parser), true))
			return add(parser, start,
				   (struct term){ TERM_SIZE, .text = take_type(parser) });
	} else if (!unnamed_length(parser) && find_operator(parser, true, &node.operator_kind)) {
		lexer_advance(lexer);
	} else {
		return parse_postfix(parser);
	}
	node.operands[0] = nested(parser, parse_unary);
	return add(parser, start, node);
}

static bool accept_user(struct parser *parser)
{
	if (!g_str_has_prefix(rest(parser), USER_SUFFIX))
		return false;
	lexer_seek(&parser->lexer, parser->lexer.start + strlen(USER_SUFFIX));
	return parser->expression->in_user_memory = true;
}

/* `@entry(p):string` is the text as it was at the entry. */
static const struct term *add_display(struct parser *parser, const struct term *value, char *type)
{
	bool is_at_entry = value->kind == TERM_AT_ENTRY;
	const struct term *inner = is_at_entry ? value->operands[0] : value;
	const struct term *shown =
		add(parser, value->start,
		    (struct term){ TERM_DISPLAY, .operands = { inner }, .text = type });

	return is_at_entry ? add(parser, value->start,
				 (struct term){ TERM_AT_ENTRY, .operands = { shown } })
			   : shown;
}

static const struct term *parse_ending(struct parser *parser, const struct term *value)
{
	struct lexer *lexer = &parser->lexer;

	if (value)
		accept_user(parser);
	if (!value || parser->awaits_colon || !lexer_is(lexer, ":") || !lexer_is_attached(lexer))
		return value;
	lexer_advance(lexer);

	size_t length = typename_display_length(rest(parser));
	g_autofree char *type = g_strndup(rest(parser), length);

	if (!typename_check_display(type, &parser->error))
		return NULL;
	lexer_seek(lexer, lexer->start + length);
	value = add_display(parser, value, g_steal_pointer(&type));
	accept_user(parser);
	return value;
}

static size_t bare_word_length(const char *text)
{
	size_t length = 0;

	while (text[length] && !g_ascii_isspace(text[length]) && text[length] != ')' &&
	       !g_str_has_prefix(text + length, "&&") && !g_str_has_prefix(text + length, "||"))
		length++;
	return length;
}

static const struct term *parse_binary(struct parser *parser, unsigned least_precedence);

/* Whether the token in hand can follow a comparison. */
static bool goes_on(const struct parser *parser)
{
	enum operator_kind kind;

	if (lexer_is(&parser->lexer, "?"))
		return strchr(rest(parser), ':');
	if (lexer_is(&parser->lexer, ":"))
		return parser->awaits_colon;
	return find_operator(parser, false, &kind) ||
	       (parser->depth && strchr("],", *rest(parser)));
}

/* In `a == b|c`, the word goes on past the operand. */
static bool takes_word(struct parser *parser, const struct term *comparison, const char *word)
{
	const struct name_oracle *oracle = parser->oracle;

	if (parser->awaits_colon || strpbrk(word, "],"))
		return false;
	parser->expression->is_guessed = true;
	return oracle && oracle->takes_word(parser->expression, comparison->operands[0], word,
					    oracle->context);
}

/* `my-daemon` is a word or a difference, so both are kept. `*.png` and `kworker/0:1` are words. */
static void parse_word_or_operand(struct parser *parser, struct term *node)
{
	struct lexer before = parser->lexer;
	size_t length = strchr("\"'(", *rest(parser)) ? 0 : bare_word_length(rest(parser));
	size_t word_end = before.start + length;
	g_autofree char *word = length ? g_strndup(rest(parser), length) : NULL;

	if (!word || node->operator_kind != OPERATOR_MATCHES)
		node->operands[1] =
			parse_binary(parser, expression_precedence(node->operator_kind) + 1);
	if (!word || (parser->error && parser->lexer.consumed > word_end))
		return;
	if (!node->operands[1] || (parser->lexer.consumed < word_end &&
				   (!goes_on(parser) || takes_word(parser, node, word)))) {
		g_clear_error(&parser->error);
		node->operands[1] = NULL;
		lexer_seek(&parser->lexer, word_end);
	}
	/* Nobody means `a->name` as text. */
	if (!node->operands[1] || (parser->lexer.consumed == word_end && !strstr(word, "->")))
		node->text = g_steal_pointer(&word);
}

/* As in the kernel's filters, `!a == b` is `!(a == b)`, and `!a & 4` is `!(a & 4)`. */
static const struct term *add_binary(struct parser *parser, struct term node)
{
	const struct term *left = node.operands[0], *right = node.operands[1];
	bool is_test = node.operator_kind >= OPERATOR_EQUAL ||
		       (node.operator_kind == OPERATOR_AND && right && right->kind == TERM_NUMBER);

	if (!is_test || left->kind != TERM_UNARY || left->operator_kind != OPERATOR_NOT ||
	    left->operands[0]->kind == TERM_GROUP)
		return add(parser, left->start, node);
	node.operands[0] = left->operands[0];

	const struct term *test = add_binary(parser, node);

	return add(parser, left->start,
		   (struct term){ TERM_UNARY, OPERATOR_NOT, .operands = { test } });
}

static const struct term *parse_binary(struct parser *parser, unsigned least_precedence)
{
	const struct term *left = parse_ending(parser, parse_unary(parser));
	enum operator_kind kind;

	while (left && find_operator(parser, false, &kind) &&
	       expression_precedence(kind) >= least_precedence) {
		struct term node = { TERM_BINARY, kind, .operands = { left } };

		lexer_advance(&parser->lexer);
		if (expression_precedence(kind) == expression_precedence(OPERATOR_EQUAL))
			parse_word_or_operand(parser, &node);
		else
			node.operands[1] = parse_binary(parser, expression_precedence(kind) + 1);
		left = add_binary(parser, node);
	}
	return left;
}

static const struct term *parse_conditional(struct parser *parser)
{
	const struct term *condition = parse_binary(parser, 1);

	if (!condition || !lexer_accept(&parser->lexer, "?"))
		return condition;

	const struct term *yes = enclosed(parser, parse_conditional, true);
	const struct term *no =
		yes && require(parser, ":") ? nested(parser, parse_conditional) : NULL;

	return add(parser, condition->start,
		   (struct term){ TERM_CONDITIONAL, .operands = { condition, yes, no } });
}

/* Up to its type. The kernel's constant text, `\"a:b"`, may hold anything. */
static size_t raw_length(const char *text)
{
	const char *quote = strrchr(text, '"');
	size_t length = quote ? (size_t)(quote + 1 - text) : 1;

	length += lexer_span(text + length, ":)");

	const char *user = g_strstr_len(text + 1, (gssize)length - 1, USER_SUFFIX);

	return user && user + strlen(USER_SUFFIX) == text + length ? (size_t)(user - text) : length;
}

static const struct term *parse_argument(struct parser *parser)
{
	const char *text = rest(parser);
	size_t start = parser->lexer.start;

	if (!*text || (!strchr("%@+-\\", *text) && is_own_name(parser)) ||
	    g_str_has_prefix(text, ENTRY_PREFIX))
		return parse_ending(parser, parse_unary(parser));

	const struct term *raw = parse_ending(
		parser, add(parser, start,
			    (struct term){ TERM_RAW, .text = take(parser, raw_length(text)) }));

	if (parser->expression->in_user_memory)
		return refuse(parser,
			      "raw fetch syntax reads user memory with '+u0(...)', not '@user'");
	return raw;
}

static void expect_end(struct parser *parser)
{
	enum operator_kind kind;

	if (parser->lexer.kind == TOKEN_END)
		return;
	if (lexer_is(&parser->lexer, "="))
		refuse(parser, "nothing can be assigned; compare with '=='");
	else if (!parser->takes_operators && find_operator(parser, false, &kind))
		refuse(parser, "an argument with an operator goes in parentheses");
	else
		expect(parser, parser->takes_operators ? "an operator"
						       : "'.member', '->member' or '[index]'");
}

struct expression *parser_parse(const char *text, enum expression_place place,
				const struct name_oracle *oracle, GError **error)
{
	g_autoptr(expression) parsed = expression_new(text, place);
	struct parser parser = {
		{ .text = text }, parsed, oracle, .takes_operators = place == PLACE_OPTION
	};

	lexer_seek(&parser.lexer, 0);
	parsed->root = (place == PLACE_ARGUMENT ? parse_argument : parse_conditional)(&parser);
	expect_end(&parser);
	if (!parser.error)
		return g_steal_pointer(&parsed);
	if (*text)
		expression_point_between(parsed, parser.lexer.start, parser.lexer.end,
					 &parser.error);
	g_propagate_error(error, parser.error);
	return NULL;
}
