#include "probe/spec/argument.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "tracefs/fetch.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define USER_SUFFIX "@user"

static void clear_step(void *data)
{
	g_free(((struct step *)data)->member);
}

void argument_free(struct argument *argument)
{
	g_free(argument->name);
	g_free(argument->root);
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

static bool cut_user_suffix(char *text)
{
	size_t length = strlen(text);
	bool has_it = length > strlen(USER_SUFFIX) && g_str_has_suffix(text, USER_SUFFIX) &&
		      !strchr("=(", text[length - strlen(USER_SUFFIX) - 1]);

	if (has_it)
		text[length - strlen(USER_SUFFIX)] = '\0';
	return has_it;
}

static bool cut_type(char *text, struct argument *argument, GError **error)
{
	char *colon = strrchr(text, ':');
	struct fetch_type type;

	if (!colon || (colon > text && colon[-1] == ':') || strpbrk(colon, ")\""))
		return true;
	*colon = '\0';
	argument->type = g_strdup(colon + 1);
	/* These three leave the size to the debug info. */
	return (strlen(argument->type) == 1 && strchr("sux", argument->type[0])) ||
	       fetch_parse_type(argument->type, &type, error);
}

static const char *read_step(const char *at, struct step *step, GError **error)
{
	if (*at == '[') {
		char *end;

		errno = 0;
		step->index = g_ascii_strtoll(at + 1, &end, 0);
		if (end > at + 1 && *end == ']' && !errno)
			return end + 1;
		g_set_error(error, FAILURE, FAILURE_USAGE, "an index must be a number in brackets");
		return NULL;
	}
	step->is_arrow = g_str_has_prefix(at, "->");

	const char *name = at + (step->is_arrow ? 2 : 1);
	size_t length = step->is_arrow || *at == '.' ? identifier_length(name) : 0;

	if (length)
		step->member = g_strndup(name, length);
	else
		g_set_error(error, FAILURE, FAILURE_USAGE,
			    "expected '.member', '->member' or '[index]' at '%s'", at);
	return length ? name + length : NULL;
}

static bool read_path(const char *text, struct argument *argument, GError **error)
{
	const char *start = text + strspn(text, "*");
	const char *at = start;

	do
		at += g_str_has_prefix(at, "::") ? 2 : 0;
	while (identifier_length(at) && g_str_has_prefix(at += identifier_length(at), "::"));
	if (at == start || at[-1] == ':' || g_ascii_isdigit(*start))
		return fail(error, "it does not start with a variable's name");
	argument->dereferences = start - text;
	argument->root = g_strndup(start, at - start);
	while (at && *at) {
		struct step step = { 0 };

		at = read_step(at, &step, error);
		g_array_append_val(argument->steps, step);
	}
	return at && (argument->steps->len + argument->dereferences <= ARGUMENT_MAX_STEPS ||
		      fail(error, "it has more than %d steps", ARGUMENT_MAX_STEPS));
}

static bool read_body(const char *body, struct argument *argument, GError **error)
{
	const char *start = body + strspn(body, "*");

	if (!*body)
		return fail(error, "it names nothing to record");
	if (strcmp(body, "$params") == 0 || strcmp(body, "$vars") == 0) {
		argument->kind = body[1] == 'p' ? ARGUMENT_PARAMETERS : ARGUMENT_LOCALS;
		argument->root = g_strdup(body);
		return !(argument->name || argument->type) ||
		       fail(error, "%s takes neither a name nor a type", body);
	}
	if (g_str_has_prefix(start, "$retval") && identifier_length(start) == strlen("$retval"))
		argument->kind = ARGUMENT_RESULT;
	else if (strchr("%@+-\\$", *body))
		argument->kind = ARGUMENT_RAW;
	if (argument->kind != ARGUMENT_RAW)
		return read_path(body, argument, error);
	argument->root = g_strdup(body);
	return !argument->in_user_memory ||
	       fail(error, "raw fetch syntax reads user memory with '+u0(...)', not '@user'");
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
	return read_body(text, argument, error);
}

struct argument *argument_parse(const char *text, GError **error)
{
	g_autoptr(argument) argument = g_new0(struct argument, 1);
	g_autofree char *copy = g_strdup(text);
	g_autoptr(GError) cause = NULL;

	argument->steps = g_array_new(false, false, sizeof(struct step));
	g_array_set_clear_func(argument->steps, clear_step);
	if (read_argument(copy, argument, &cause))
		return g_steal_pointer(&argument);
	g_set_error(error, FAILURE, FAILURE_USAGE, "bad argument '%s': %s", text, cause->message);
	return NULL;
}

char *argument_path(const struct argument *argument)
{
	GString *path = g_string_new(NULL);

	for (unsigned i = 0; i < argument->dereferences; i++)
		g_string_append_c(path, '*');
	g_string_append(path, argument->root);
	for (guint i = 0; i < argument->steps->len; i++) {
		const struct step *step = &g_array_index(argument->steps, struct step, i);

		if (step->member)
			g_string_append_printf(path, "%s%s", step->is_arrow ? "->" : ".",
					       step->member);
		else
			g_string_append_printf(path, "[%" PRId64 "]", step->index);
	}
	return g_string_free(path, false);
}

char *argument_format(const struct argument *argument)
{
	g_autofree char *path = argument_path(argument);

	return g_strconcat(argument->name ?: "", argument->name ? "=" : "", path,
			   argument->type ? ":" : "", argument->type ?: "",
			   argument->in_user_memory ? USER_SUFFIX : "", NULL);
}
