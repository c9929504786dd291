#include "probe/spec/spec.h"

#include "dwarf/base/failure.h"
#include "dwarf/names/name.h"
#include "probe/base/naming.h"
#include "probe/spec/binding.h"
#include "probe/spec/pasted.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define SPACES BINDING_SPACES
#define PUNCTUATION "=@+:;%"
#define MAX_LINE (UINT_MAX / 4)

void spec_free(struct spec *spec)
{
	g_free(spec->group);
	g_free(spec->event);
	g_free(spec->name);
	g_free(spec->file);
	g_free(spec->provider);
	g_free(spec->pattern);
	g_ptr_array_unref(spec->arguments);
	g_free(spec);
}

static char *read_name(const char **text, GError **error)
{
	g_autoptr(GString) name = g_string_new(NULL);
	const char *at = *text;

	while (*at) {
		size_t length = binding_length(*text, at);

		if (!length && strchr("<([{", *at)) {
			g_set_error(error, FAILURE, FAILURE_USAGE,
				    "a '%c' is not closed, or nests more than %d deep", *at,
				    BINDING_MAX_NESTING);
			return NULL;
		}
		if (!length && strchr(PUNCTUATION SPACES, *at))
			break;
		if (*at == '\\' && !at[1]) {
			g_set_error(error, FAILURE, FAILURE_USAGE,
				    "it ends in a '\\', which escapes nothing");
			return NULL;
		}
		at += *at == '\\';
		g_string_append_len(name, at, (gssize)(length ?: 1));
		at += length ?: 1;
	}
	*text = at;
	return g_string_free(g_steal_pointer(&name), false);
}

static bool read_number(const char **at, unsigned base, uint64_t most, const char *what,
			uint64_t *number, GError **error)
{
	char *end;

	errno = 0;
	*number = g_ascii_strtoull(*at, &end, base);
	if (!g_ascii_isdigit(**at) || g_ascii_isalnum(*end))
		return fail(error, "%s must be a number", what);
	*at = end;
	return (!errno && *number <= most) || fail(error, "%s is too large", what);
}

static bool read_line_range(const char **at, struct spec *spec, GError **error)
{
	char sign = **at;
	uint64_t number;

	if (sign != '+' && sign != '-')
		return true;
	(*at)++;
	if (!read_number(at, 10, MAX_LINE, "the end of the range", &number, error))
		return false;
	spec->last_line = sign == '+' ? spec->number + number - 1 : number;
	return (sign == '+' ? number > 0 : number >= spec->number) ||
	       fail(error, "the range ends before it starts");
}

static char *read_pattern(const char **text)
{
	GString *pattern = g_string_new(NULL);
	const char *at = *text;

	for (; *at && !strchr(SPACES, *at); at++) {
		if (*at == '\\' && at[1])
			g_string_append_c(pattern, *at++);
		g_string_append_c(pattern, *at);
	}
	*text = at;
	return g_string_free(pattern, false);
}

bool spec_looks_like_file(const char *name)
{
	static const char *const endings[] = { "c",   "h",   "cc", "hh",  "cpp", "hpp",
					       "cxx", "C",   "rs", "go",  "S",	 "s",
					       "inc", "tcc", "f",  "f90", "F90", NULL };
	const char *dot = strrchr(name, '.');

	return dot ? g_strv_contains(endings, dot + 1) : strchr(name, '/') != NULL;
}

static bool is_source(const struct spec *spec)
{
	return spec->name && !spec->file && strchr(spec->name, '.') &&
	       spec_looks_like_file(spec->name);
}

/* Compilers and grep write `a.c:7:5:`. A probe is on a line, whatever the column. */
static void skip_column(const char **at)
{
	const char *end = *at;

	if (end[0] == ':' && g_ascii_isdigit(end[1]))
		end += 1 + strspn(end + 1, G_CSET_DIGITS);
	end += *end == ':';
	if (!*end || strchr(SPACES, *end))
		*at = end;
}

static bool read_line(const char **at, struct spec *spec, bool is_lines, GError **error)
{
	if (!read_number(at, 10, MAX_LINE, "the line", &spec->number, error))
		return false;
	if (is_source(spec))
		skip_column(at);
	return !is_lines || read_line_range(at, spec, error);
}

static bool read_part(const char **at, struct spec *spec, bool is_lines, GError **error)
{
	char mark = *(*at)++;

	/* gdb's `a.c:f` is `f@a.c`. */
	if (mark == ':' && !spec->part && is_source(spec) &&
	    (g_ascii_isalpha(**at) || **at == '_')) {
		spec->file = spec->name;
		return (spec->name = read_name(at, error));
	}
	if (mark == '@' && !spec->file) {
		spec->file = read_name(at, error);
		return spec->file && (*spec->file || fail(error, "no file follows the '@'"));
	}
	if (mark == '@' || mark == '=' || (is_lines && mark != ':'))
		return fail(error, "the '%c' is out of place; write '\\%c' if it is part of a name",
			    mark, mark);
	if (spec->part)
		return fail(
			error,
			"only one of ':LINE', '+OFFSET', '%%return' and ';PATTERN' can be given");
	spec->part = mark == ':'   ? PART_LINE
		     : mark == '+' ? PART_OFFSET
		     : mark == '%' ? PART_RETURN
				   : PART_PATTERN;
	if (mark == ':')
		return read_line(at, spec, is_lines, error);
	if (mark == '+')
		return read_number(at, g_str_has_prefix(*at, "0x") ? 16 : 10, UINT32_MAX,
				   "the offset", &spec->number, error);
	if (mark == ';') {
		spec->pattern = read_pattern(at);
		return *spec->pattern || fail(error, "no pattern follows the ';'");
	}
	if (!g_str_has_prefix(*at, "return"))
		return fail(error, "only 'return' can follow the '%%'");
	*at += strlen("return");
	return true;
}

static bool read_marker(const char **at, struct spec *spec, GError **error)
{
	size_t length = strcspn(*at += **at == '%', SPACES);
	const char *colon = memchr(*at, ':', length);
	const char *name = colon ? colon + 1 : *at;

	spec->kind = SPEC_MARKER;
	spec->provider = colon ? g_strndup(*at, colon - *at) : NULL;
	spec->name = g_strndup(name, *at + length - name);
	*at += length;
	return (*spec->name && (!colon || *spec->provider)) ||
	       fail(error, "a marker is written '%%sdt_PROVIDER:NAME'");
}

static bool is_marker(const char *text)
{
	const char *colon = text + strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

	return *text == '%' || (g_str_has_prefix(text, "sdt_") && *colon == ':' && colon[1] &&
				!strchr(":" G_CSET_DIGITS, colon[1]));
}

static bool read_point(const char **at, struct spec *spec, bool is_lines, GError **error)
{
	if (!is_lines && is_marker(*at))
		return read_marker(at, spec, error);
	if (!is_lines && g_ascii_strncasecmp(*at, "0x", 2) == 0) {
		spec->kind = SPEC_ADDRESS;
		if (!read_number(at, 16, UINT64_MAX, "the address", &spec->address, error))
			return false;
	} else if (!(spec->name = read_name(at, error))) {
		return false;
	}
	while (**at && strchr(PUNCTUATION, **at))
		if (!read_part(at, spec, is_lines, error))
			return false;
	if (**at && !strchr(SPACES, **at))
		return fail(error, "'%.*s' was not expected", (int)strcspn(*at, SPACES), *at);
	if (spec->kind == SPEC_ADDRESS)
		return !(spec->file || (spec->part && spec->part != PART_RETURN)) ||
		       fail(error, "only '%%return' can follow an address");
	/* perf lets `@SRC:LINE` stand for `SRC:LINE`. */
	if (!*spec->name && spec->file &&
	    (is_lines || spec->part == PART_LINE || spec->part == PART_PATTERN)) {
		g_free(spec->name);
		spec->name = g_steal_pointer(&spec->file);
	}
	return *spec->name || fail(error, "it names no function or file");
}

static bool read_event_name(const char **at, struct spec *spec, GError **error)
{
	size_t length = strcspn(*at, "=@+;%<([\\" SPACES);
	const char *keyword = g_strstr_len(*at, (gssize)length, "operator");

	if ((*at)[length] != '=' ||
	    (keyword && *at + length < keyword + name_operator_length(*at, keyword)))
		return true;

	const char *colon = memchr(*at, ':', length);
	const char *event = colon ? colon + 1 : *at;

	spec->group = colon ? g_strndup(*at, colon - *at) : NULL;
	spec->event = g_strndup(event, *at + length - event);
	*at += length + 1;
	return (naming_is_identifier(spec->event) &&
		(!spec->group || naming_is_identifier(spec->group))) ||
	       fail(error,
		    "the name of an event or group has only letters, digits and '_', and starts with no digit");
}

static bool read_arguments(const char *at, struct spec *spec, GError **error)
{
	while (*(at += strspn(at, SPACES))) {
		g_autofree char *word = g_strndup(at, lexer_span(at, SPACES));
		struct argument *argument = argument_parse(word, error);

		if (!argument)
			return false;
		g_ptr_array_add(spec->arguments, argument);
		if (argument_has_result(argument) && spec->part != PART_RETURN)
			return fail_as(
				FAILURE_USAGE, error,
				"$retval exists only when a function returns\nprobe FUNC%%return");
		at += strlen(word);
	}
	return true;
}

static struct spec *new_spec(const char *text, GError **error)
{
	g_autoptr(spec) spec = g_new0(struct spec, 1);

	spec->last_line = UINT_MAX;
	spec->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)argument_free);
	if (strlen(text) > SPEC_MAX_LENGTH) {
		g_set_error(error, FAILURE, FAILURE_USAGE,
			    "the spec is too long: the limit is %d bytes", SPEC_MAX_LENGTH);
		return NULL;
	}
	return g_steal_pointer(&spec);
}

struct spec *spec_parse_arguments(const char *text, GError **error)
{
	g_autoptr(spec) spec = new_spec(text, error);

	return spec && read_arguments(text, spec, error) ? g_steal_pointer(&spec) : NULL;
}

struct spec *spec_of_return(const char *name, const char *arguments)
{
	struct spec *spec = new_spec(arguments, NULL);

	spec->name = g_strdup(name);
	spec->part = PART_RETURN;
	read_arguments(arguments, spec, NULL);
	return spec;
}

static struct spec *parse(const char *text, bool is_lines, GError **error)
{
	g_autoptr(spec) spec = new_spec(text, error);
	g_autoptr(GError) cause = NULL;
	const char *at = text + strspn(text, SPACES);

	if (!spec)
		return NULL;
	if ((is_lines || read_event_name(&at, spec, &cause)) &&
	    read_point(&at, spec, is_lines, &cause) &&
	    (!is_lines || !at[strspn(at, SPACES)] || fail(&cause, "lines take no arguments")))
		return read_arguments(at, spec, error) ? g_steal_pointer(&spec) : NULL;
	g_assert(cause);
	g_set_error(error, FAILURE, FAILURE_USAGE, "bad spec '%s': %s", text, cause->message);

	g_autofree char *meant = pasted_translation(text + strspn(text, SPACES));

	if (meant)
		failure_hint(error, "did you mean %s?", meant);
	return NULL;
}

struct spec *spec_parse(const char *text, GError **error)
{
	return parse(text, false, error);
}

struct spec *spec_parse_lines(const char *text, GError **error)
{
	return parse(text, true, error);
}

/* Puts `name` before `text`, as what must be escaped depends on what follows. */
static void prepend_name(GString *text, const char *name)
{
	g_autofree char *joined = g_strconcat(name, text->str, NULL);
	g_autoptr(GString) out = g_string_new(NULL);
	size_t size = strlen(name);

	for (const char *at = name; *at;) {
		size_t done = at - name;
		/* As `operator+` would into the `+` of an offset. */
		bool runs_on = done + name_operator_length(joined, joined + done) > size;
		size_t length = runs_on ? 0 : binding_length(name, at);
		/* These would be read as something else, or take in the punctuation that follows.
		 */
		bool misleads = runs_on ||
				(at == name &&
				 (is_marker(name) || g_ascii_strncasecmp(name, "0x", 2) == 0)) ||
				(*at == 'o' && !length && strcmp(at, "operator") == 0);

		if (misleads || (!length && strchr(PUNCTUATION SPACES "\\<([{", *at)))
			g_string_append_c(out, '\\');
		g_string_append_len(out, at, (gssize)(length ?: 1));
		at += length ?: 1;
	}
	g_string_prepend(text, out->str);
}

static GString *format_point(const struct spec *spec, const char *arguments)
{
	GString *out = g_string_new(NULL);

	if (spec->part == PART_LINE || spec->part == PART_OFFSET)
		g_string_append_printf(out, "%c%" PRIu64, spec->part == PART_LINE ? ':' : '+',
				       spec->number);
	if (spec->part == PART_LINE && spec->last_line != UINT_MAX)
		g_string_append_printf(out, "-%u", spec->last_line);
	if (spec->part == PART_RETURN)
		g_string_append(out, "%return");
	if (spec->part == PART_PATTERN)
		g_string_append_printf(out, ";%s", spec->pattern);
	g_string_append(out, arguments);
	if (spec->file) {
		prepend_name(out, spec->file);
		g_string_prepend_c(out, '@');
	}
	if (spec->kind != SPEC_MARKER && spec->kind != SPEC_ADDRESS) {
		prepend_name(out, spec->name);
		return out;
	}

	g_autofree char *place = spec->kind == SPEC_MARKER
					 ? g_strdup_printf("%%%s%s%s", spec->provider ?: "",
							   spec->provider ? ":" : "", spec->name)
					 : g_strdup_printf("0x%" PRIx64, spec->address);

	return g_string_prepend(out, place);
}

char *spec_format_point(const struct spec *spec)
{
	return g_string_free(format_point(spec, ""), false);
}

char *spec_format(const struct spec *spec)
{
	g_autoptr(GString) arguments = g_string_new(NULL);
	GString *out = g_string_new(NULL);

	for (guint i = 0; i < spec->arguments->len; i++) {
		g_autofree char *argument = argument_format(spec->arguments->pdata[i]);

		g_string_append_printf(arguments, " %s", argument);
	}

	g_autoptr(GString) rest = format_point(spec, arguments->str);

	if (spec->group)
		g_string_append_printf(out, "%s:", spec->group);
	if (spec->event)
		g_string_append_printf(out, "%s=", spec->event);
	return g_string_free(g_string_append(out, rest->str), false);
}
