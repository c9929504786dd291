#include "probe/spec/argument.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/spec/parser.h"

#include <string.h>

void argument_free(struct argument *argument)
{
	g_free(argument->name);
	g_clear_pointer(&argument->expression, expression_free);
	g_free(argument);
}

static enum argument_kind kind_of(const struct term *node)
{
	static const char *const names[] = { [ARGUMENT_PARAMETERS] = "$params",
					     [ARGUMENT_LOCALS] = "$vars",
					     [ARGUMENT_RESULTS] = "$results" };

	if (node->kind == TERM_DISPLAY)
		node = node->operands[0];
	for (enum argument_kind kind = ARGUMENT_PARAMETERS; kind < G_N_ELEMENTS(names); kind++)
		if (node->kind == TERM_NAME && g_str_equal(node->text, names[kind]))
			return kind;
	return ARGUMENT_VALUE;
}

static bool read_argument(const char *text, enum expression_place place, struct argument *argument,
			  GError **error)
{
	size_t name_length = strcspn(text, place == PLACE_ARGUMENT ? "=\"([" : "=\"([<>!");

	if (text[name_length] == '=' && text[name_length + 1] != '=') {
		argument->name = g_strchomp(g_strndup(text, name_length));
		text += name_length + 1;
		if (!naming_is_identifier(argument->name))
			return fail(
				error,
				"a field's name has only letters, digits and '_', and starts with no digit");
	}
	if (!*text)
		return fail(error, "it names nothing to record");
	argument->expression = parser_parse(text, place, NULL, error);
	if (!argument->expression)
		return false;
	argument->kind = kind_of(argument->expression->root);
	return argument->kind == ARGUMENT_VALUE ||
	       (!argument->name && argument->expression->root->kind == TERM_NAME) ||
	       fail(error, "%.*s takes neither a name nor a type", (int)strcspn(text, ":"), text);
}

static struct argument *parse(const char *text, enum expression_place place, GError **error)
{
	g_autoptr(argument) argument = g_new0(struct argument, 1);
	g_autoptr(GError) cause = NULL;

	if (read_argument(text, place, argument, &cause))
		return g_steal_pointer(&argument);
	g_set_error(error, FAILURE, FAILURE_USAGE, "bad argument '%s': %s", text, cause->message);
	return NULL;
}

struct argument *argument_parse(const char *text, GError **error)
{
	return parse(text, PLACE_ARGUMENT, error);
}

struct argument *argument_parse_alone(const char *text, GError **error)
{
	return parse(text, PLACE_ARGUMENT, NULL) ?: parse(text, PLACE_OPTION, error);
}

/* `type` is the `:TYPE` that comes right after it, or NULL. */
static char *name_of(const struct term *node, const char *type)
{
	switch (node->kind) {
	case TERM_NAME:
		if (*node->text == '$')
			return g_str_equal(node->text, "$retval") ? NULL : g_strdup(node->text + 1);
		return g_strjoin(
			"_", strrchr(node->text, ':') ? strrchr(node->text, ':') + 1 : node->text,
			type, NULL);
	case TERM_MEMBER:
		return g_strdup(node->text);
	case TERM_LENGTH:
		return g_strdup("len");
	case TERM_DISPLAY:
		return name_of(node->operands[0], node->text);
	case TERM_AT_ENTRY:
		return name_of(node->operands[0], NULL);
	case TERM_UNARY:
		return node->operator_kind == OPERATOR_DEREFERENCE
			       ? name_of(node->operands[0], type)
			       : NULL;
	case TERM_GROUP:
	case TERM_CAST:
	case TERM_INDEX:
	case TERM_SLICE:
	case TERM_LIST:
		return name_of(node->operands[0], NULL);
	default:
		return NULL;
	}
}

char *argument_default_name(const struct expression *expression)
{
	return kind_of(expression->root) == ARGUMENT_VALUE ? name_of(expression->root, NULL) : NULL;
}

bool argument_has_result(const struct argument *argument)
{
	const GPtrArray *nodes = argument->expression->nodes;

	for (guint i = 0; i < nodes->len; i++) {
		const struct term *node = nodes->pdata[i];

		if ((node->kind == TERM_NAME || node->kind == TERM_RAW) &&
		    strstr(node->text, "$retval"))
			return true;
	}
	return false;
}

char *argument_format(const struct argument *argument)
{
	return g_strconcat(argument->name ?: "", argument->name ? "=" : "",
			   argument->expression->source, NULL);
}
