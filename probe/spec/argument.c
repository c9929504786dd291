#include "probe/spec/argument.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "tracefs/fetch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define USER_SUFFIX "@user"
#define LENGTH_OF "$len("
#define ENTRY_PREFIX "@entry("

static void clear_step(void *data)
{
	struct step *step = data;

	g_free(step->member);
	g_clear_pointer(&step->index.variable, argument_free);
	g_clear_pointer(&step->end.variable, argument_free);
}

static struct argument *argument_new(void)
{
	struct argument *argument = g_new0(struct argument, 1);

	argument->steps = g_array_new(false, false, sizeof(struct step));
	g_array_set_clear_func(argument->steps, clear_step);
	return argument;
}

void argument_free(struct argument *argument)
{
	g_free(argument->name);
	g_free(argument->root);
	g_clear_pointer(&argument->operand, argument_free);
	g_free(argument->cast);
	g_array_unref(argument->steps);
	g_free(argument->type);
	g_free(argument);
}

static size_t identifier_length(const char *text)
{
	size_t length = 0;

	while (g_ascii_isalnum(text[length]) || (text[length] && strchr("_$~", text[length])) ||
	       (unsigned char)text[length] >= 0x80)
		length++;
	return length;
}

/* `text` starts with a '('. Returns the ')' that closes it, or NULL. */
static const char *closing(const char *text)
{
	for (unsigned depth = 0; *text && *text != '"'; text++) {
		depth += (*text == '(') - (*text == ')');
		if (!depth)
			return text;
	}
	return NULL;
}

size_t argument_length(const char *text, const char *spaces)
{
	const char *at = text;

	for (; *at && !strchr(spaces, *at); at++)
		if (*at == '(' && !memchr(text, '"', at - text))
			at = closing(at) ?: at;
	return at - text;
}

static bool cut_user_suffix(char *text)
{
	size_t length = strlen(text);
	bool has_it = length > strlen(USER_SUFFIX) && g_str_has_suffix(text, USER_SUFFIX) &&
		      !strchr("=(", text[length - strlen(USER_SUFFIX) - 1]);

	if (has_it)
		text[length - strlen(USER_SUFFIX)] = '\0';
	return has_it;
}

static bool is_in_brackets(const char *text, const char *at)
{
	int depth = 0;

	for (; text < at; text++)
		depth += (*text == '[') - (*text == ']');
	return depth > 0;
}

static bool cut_type(char *text, struct argument *argument, GError **error)
{
	char *colon = strrchr(text, ':');
	struct fetch_type type;

	if (!colon || (colon > text && colon[-1] == ':') || strpbrk(colon, ")\"") ||
	    is_in_brackets(text, colon))
		return true;
	*colon = '\0';
	argument->type = g_strdup(colon + 1);
	/* These three leave the size to the debug info. */
	return (strlen(argument->type) == 1 && strchr("sux", argument->type[0])) ||
	       g_str_equal(argument->type, "hex") || fetch_parse_type(argument->type, &type, error);
}

static const char *read_path(const char *text, struct argument *argument, unsigned depth,
			     GError **error);

static const char *refuse_text(GError **error, const char *expected, const char *at)
{
	g_set_error(error, FAILURE, FAILURE_USAGE,
		    *at ? "expected %s at '%s'" : "expected %s at its end", expected, at);
	return NULL;
}

static const char *read_bound(const char *at, struct bound *bound, unsigned depth, GError **error)
{
	char *end;

	if (*at == '*' || *at == '(' || (identifier_length(at) && !g_ascii_isdigit(*at))) {
		bound->variable = argument_new();
		at = read_path(at, bound->variable, depth + 1, error);
		if (!at || (*at != '+' && *at != '-'))
			return at;
	}
	errno = 0;
	bound->constant = g_ascii_strtoll(at, &end, 0);
	return end > at && !errno ? end
				  : refuse_text(error, "an index, a number or a variable,", at);
}

static const char *read_step(const char *at, struct step *step, unsigned depth, GError **error)
{
	if (*at == '[') {
		at = read_bound(at + 1, &step->index, depth, error);
		step->is_slice = at && *at == ':';
		if (step->is_slice)
			at = read_bound(at + 1, &step->end, depth, error);
		return !at	    ? NULL
		       : *at == ']' ? at + 1
				    : refuse_text(error, "the ']' of an index", at);
	}
	step->is_arrow = *at == '-';

	const char *name = at + (step->is_arrow ? 2 : 1);
	size_t length = identifier_length(name);

	step->member = g_strndup(name, length);
	return length ? name + length
		      : refuse_text(error, "'.member', '->member' or '[index]'", at);
}

static const char *read_name(const char *start, struct argument *argument, GError **error)
{
	const char *at = start;

	do
		at += g_str_has_prefix(at, "::") ? 2 : 0;
	while (identifier_length(at) && g_str_has_prefix(at += identifier_length(at), "::"));
	if (at == start || at[-1] == ':' || g_ascii_isdigit(*start)) {
		g_set_error(error, FAILURE, FAILURE_USAGE,
			    "it does not start with a variable's name");
		return NULL;
	}
	argument->kind = at - start == strlen("$retval") && g_str_has_prefix(start, "$retval")
				 ? ARGUMENT_RESULT
				 : ARGUMENT_VARIABLE;
	return at;
}

/* It may also be a register. */
static const char *read_cast_operand(const char *at, struct argument *operand, unsigned depth,
				     GError **error)
{
	if (*at != '%')
		return read_path(at, operand, depth, error);
	operand->kind = ARGUMENT_RAW;
	operand->root = g_strndup(at, 1 + identifier_length(at + 1));
	return at + strlen(operand->root);
}

/* Parentheses are a cast if a value follows them. */
static const char *read_parentheses(const char *start, struct argument *argument, unsigned depth,
				    GError **error)
{
	const char *open = strchr(start, '('), *close = closing(open);

	if (!close)
		return refuse_text(error, "a ')'", start + strlen(start));
	argument->operand = argument_new();
	if (open == start && close[1] &&
	    (identifier_length(close + 1) || strchr("*(%", close[1]))) {
		argument->kind = ARGUMENT_CAST;
		argument->cast = g_strndup(open + 1, close - open - 1);
		return read_cast_operand(close + 1, argument->operand, depth + 1, error);
	}
	argument->kind = open == start ? ARGUMENT_GROUP : ARGUMENT_LENGTH;

	const char *end = read_path(open + 1, argument->operand, depth + 1, error);

	return !end ? NULL : end == close ? end + 1 : refuse_text(error, "a ')'", end);
}

static bool ends_in_slice(const struct argument *argument)
{
	const GArray *steps = argument->steps;

	return steps->len ? g_array_index(steps, struct step, steps->len - 1).is_slice
			  : argument->operand && ends_in_slice(argument->operand);
}

/* Returns where the path ends. */
static const char *read_path(const char *text, struct argument *argument, unsigned depth,
			     GError **error)
{
	const char *start = text + strspn(text, "*");

	if (depth > ARGUMENT_MAX_NESTING) {
		g_set_error(error, FAILURE, FAILURE_USAGE,
			    "its indexes and parentheses are nested too deeply");
		return NULL;
	}

	const char *at = *start == '(' || g_str_has_prefix(start, LENGTH_OF)
				 ? read_parentheses(start, argument, depth, error)
				 : read_name(start, argument, error);

	if (!at)
		return NULL;
	argument->dereferences = start - text;
	argument->root = g_strndup(start, at - start);
	while (at && argument->kind != ARGUMENT_CAST && !ends_in_slice(argument) &&
	       (*at == '.' || *at == '[' || g_str_has_prefix(at, "->"))) {
		struct step step = { 0 };

		at = read_step(at, &step, depth, error);
		g_array_append_val(argument->steps, step);
	}
	if (!at || argument->steps->len + argument->dereferences <= ARGUMENT_MAX_STEPS)
		return at;
	g_set_error(error, FAILURE, FAILURE_USAGE, "it has more than %d steps", ARGUMENT_MAX_STEPS);
	return NULL;
}

static bool read_body(const char *body, struct argument *argument, GError **error)
{
	const char *start = body + strspn(body, "*");

	if (!*body)
		return fail(error, "it names nothing to record");
	if (strcmp(body, "$goid") == 0) {
		argument->kind = ARGUMENT_GOROUTINE;
		argument->root = g_strdup(body);
		return true;
	}
	if (strcmp(body, "$params") == 0 || strcmp(body, "$vars") == 0 ||
	    strcmp(body, "$results") == 0) {
		argument->kind = body[1] == 'p'	  ? ARGUMENT_PARAMETERS
				 : body[1] == 'r' ? ARGUMENT_RESULTS
						  : ARGUMENT_LOCALS;
		argument->root = g_strdup(body);
		return !(argument->name || argument->type) ||
		       fail(error, "%s takes neither a name nor a type", body);
	}
	if (g_str_equal(body, "$duration")) {
		argument->kind = ARGUMENT_DURATION;
		argument->root = g_strdup(body);
		return true;
	}
	if (!strchr("%@+-\\$", *body) || g_str_has_prefix(body, LENGTH_OF) ||
	    (g_str_has_prefix(start, "$retval") && identifier_length(start) == strlen("$retval"))) {
		const char *end = read_path(body, argument, 0, error);

		return end &&
		       (!*end ||
			refuse_text(
				error,
				"'.member', '->member' or '[index]', and nothing after a slice,",
				end));
	}
	argument->kind = ARGUMENT_RAW;
	argument->root = g_strdup(body);
	return !argument->in_user_memory ||
	       fail(error, "raw fetch syntax reads user memory with '+u0(...)', not '@user'");
}

/* The type may stand inside the brackets or after them. */
static bool read_at_entry(char *text, struct argument *argument, GError **error)
{
	if (!g_str_has_suffix(text, ")"))
		return fail(error, "@entry() takes the whole argument, as in '@entry(p->len)'");
	text[strlen(text) - 1] = '\0';
	argument->is_at_entry = true;
	argument->in_user_memory |= cut_user_suffix(text);
	if ((!argument->type && !cut_type(text, argument, error)) ||
	    !read_body(text, argument, error))
		return false;
	return ((argument->kind == ARGUMENT_VARIABLE || argument->kind == ARGUMENT_RAW ||
		 argument->operand) &&
		!strstr(text, ENTRY_PREFIX) && !strstr(text, "$retval")) ||
	       fail(error, "@entry() takes one variable or register, not '%s'", text);
}

static bool read_argument(char *text, struct argument *argument, GError **error)
{
	size_t name_length = strcspn(text, "=\"");

	if (text[name_length] == '=') {
		argument->name = g_strndup(text, name_length);
		text += name_length + 1;
		if (!naming_is_identifier(argument->name))
			return fail(
				error,
				"a field's name has only letters, digits and '_', and starts with no digit");
	}
	argument->in_user_memory = cut_user_suffix(text);
	if (!cut_type(text, argument, error))
		return false;
	argument->in_user_memory |= cut_user_suffix(text);
	if (g_str_has_prefix(text, ENTRY_PREFIX))
		return read_at_entry(text + strlen(ENTRY_PREFIX), argument, error);
	return read_body(text, argument, error);
}

struct argument *argument_parse(const char *text, GError **error)
{
	g_autoptr(argument) argument = argument_new();
	g_autofree char *copy = g_strdup(text);
	g_autoptr(GError) cause = NULL;

	if (read_argument(copy, argument, &cause))
		return g_steal_pointer(&argument);
	g_set_error(error, FAILURE, FAILURE_USAGE, "bad argument '%s': %s", text, cause->message);
	return NULL;
}

static void append_bound(GString *path, char before, const struct bound *bound)
{
	g_autofree char *variable = bound->variable ? argument_path(bound->variable) : NULL;

	g_string_append_printf(path, "%c%s", before, variable ?: "");
	if (!variable || bound->constant)
		g_string_append_printf(path, variable ? "%+" PRId64 : "%" PRId64, bound->constant);
}

char *argument_path(const struct argument *argument)
{
	GString *path = g_string_new(NULL);

	if (argument->is_at_entry)
		g_string_append(path, ENTRY_PREFIX);
	for (unsigned i = 0; i < argument->dereferences; i++)
		g_string_append_c(path, '*');
	g_string_append(path, argument->root);
	for (guint i = 0; i < argument->steps->len; i++) {
		const struct step *step = &g_array_index(argument->steps, struct step, i);

		if (step->member) {
			g_string_append_printf(path, "%s%s", step->is_arrow ? "->" : ".",
					       step->member);
			continue;
		}
		append_bound(path, '[', &step->index);
		if (step->is_slice)
			append_bound(path, ':', &step->end);
		g_string_append_c(path, ']');
	}
	if (argument->is_at_entry)
		g_string_append_c(path, ')');
	return g_string_free(path, false);
}

char *argument_format(const struct argument *argument)
{
	g_autofree char *path = argument_path(argument);

	return g_strconcat(argument->name ?: "", argument->name ? "=" : "", path,
			   argument->type ? ":" : "", argument->type ?: "",
			   argument->in_user_memory ? USER_SUFFIX : "", NULL);
}
