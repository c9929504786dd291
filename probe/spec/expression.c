#include "probe/spec/expression.h"

#include "dwarf/base/failure.h"

/* Of the text on each side of a place that is pointed at. */
#define CONTEXT_SHOWN 30

static const struct {
	const char *text;
	unsigned precedence; /* 0 for a prefix */
} operators[] = {
	[OPERATOR_EITHER] = { "||", 1 },     [OPERATOR_BOTH] = { "&&", 2 },
	[OPERATOR_OR] = { "|", 3 },	     [OPERATOR_XOR] = { "^", 4 },
	[OPERATOR_AND] = { "&", 5 },	     [OPERATOR_EQUAL] = { "==", 6 },
	[OPERATOR_UNEQUAL] = { "!=", 6 },    [OPERATOR_MATCHES] = { "~", 6 },
	[OPERATOR_LESS] = { "<", 7 },	     [OPERATOR_AT_MOST] = { "<=", 7 },
	[OPERATOR_GREATER] = { ">", 7 },     [OPERATOR_AT_LEAST] = { ">=", 7 },
	[OPERATOR_SHIFT_LEFT] = { "<<", 8 }, [OPERATOR_SHIFT_RIGHT] = { ">>", 8 },
	[OPERATOR_ADD] = { "+", 9 },	     [OPERATOR_SUBTRACT] = { "-", 9 },
	[OPERATOR_MULTIPLY] = { "*", 10 },   [OPERATOR_DIVIDE] = { "/", 10 },
	[OPERATOR_REMAINDER] = { "%", 10 },  [OPERATOR_NOT] = { "!", 0 },
	[OPERATOR_NEGATE] = { "-", 0 },	     [OPERATOR_PLUS] = { "+", 0 },
	[OPERATOR_COMPLEMENT] = { "~", 0 },  [OPERATOR_DEREFERENCE] = { "*", 0 },
	[OPERATOR_ADDRESS] = { "&", 0 },
};

const char *expression_operator_text(enum operator_kind kind)
{
	return operators[kind].text;
}

unsigned expression_precedence(enum operator_kind kind)
{
	return operators[kind].precedence;
}

void expression_point_between(const struct expression *expression, size_t start, size_t end,
			      GError **error)
{
	size_t from = start - MIN(start, CONTEXT_SHOWN),
	       width = CLAMP(end - start, 1, 2 * CONTEXT_SHOWN);
	g_autofree char *shown =
		g_strndup(expression->source + from, start - from + width + CONTEXT_SHOWN);
	g_autofree char *before = g_utf8_make_valid(shown, (gssize)(start - from));
	g_autofree char *marks = g_strnfill(width - 1, '~');

	failure_hint(error, "  %s", g_strdelimit(shown, "\t\r\n", ' '));
	failure_hint(error, "  %*s^%s", (int)g_utf8_strlen(before, -1), "", marks);
}

void expression_point_at(const struct expression *expression, const struct term *node,
			 GError **error)
{
	if (node->start != expression->root->start || node->end != expression->root->end)
		expression_point_between(expression, node->start, node->end, error);
}

static void free_node(void *data)
{
	struct term *node = data;

	g_free(node->text);
	g_strfreev(node->path);
	g_free(node);
}

struct expression *expression_new(const char *source, enum expression_place place)
{
	struct expression expression = { g_strdup(source), place,
					 .nodes = g_ptr_array_new_with_free_func(free_node) };

	return g_memdup2(&expression, sizeof(expression));
}

void expression_free(struct expression *expression)
{
	g_ptr_array_unref(expression->nodes);
	g_free(expression->source);
	g_free(expression);
}

char *expression_text_of(const struct expression *expression, const struct term *node)
{
	return g_strndup(expression->source + node->start, node->end - node->start);
}

const struct term *expression_ungrouped(const struct term *node)
{
	while (node->kind == TERM_GROUP)
		node = node->operands[0];
	return node;
}
