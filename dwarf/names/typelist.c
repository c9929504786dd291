#include "dwarf/names/typelist.h"

#include <glib.h>
#include <string.h>

#define MAX_DEPTH 32

/* People put these before a type and demanglers after it, so they are written after it, as signs.
 */
enum qualifier {
	UNSIGNED = 1,
	CONST = 2,
	VOLATILE = 4,
};

struct writer {
	GString *out;
	unsigned pending[MAX_DEPTH]; /* qualifiers, for each depth of brackets */
	unsigned depth;
	bool after_size; /* `int` adds nothing here */
};

size_t typelist_word_length(const char *text)
{
	size_t length = 0;

	while (g_ascii_isalnum(text[length]) || text[length] == '_' ||
	       (unsigned char)text[length] >= 0x80)
		length++;
	return length;
}

const char *typelist_skip_brackets(const char *at)
{
	unsigned depth = 0;

	do {
		if (at[0] == '-' && at[1] == '>')
			at++;
		else if (strchr("<([{", *at))
			depth++;
		else if (strchr(">)]}", *at))
			depth--;
	} while (*++at && depth);
	return at;
}

#define IS_ONE_OF(word, ...) g_strv_contains((const char *const[]){ __VA_ARGS__, NULL }, word)

static void flush_qualifiers(struct writer *writer)
{
	unsigned *pending = &writer->pending[writer->depth % MAX_DEPTH];

	if (*pending)
		g_string_append_printf(writer->out, "#%u#", *pending);
	*pending = 0;
}

static void write_sign(struct writer *writer, char sign)
{
	if (strchr(",*&>)", sign))
		flush_qualifiers(writer);
	writer->depth +=
		(sign == '<' || sign == '(') - (writer->depth && (sign == '>' || sign == ')'));
	writer->after_size = false;
	g_string_append_c(writer->out, sign);
}

/* Takes back `,std::` and the like before a default argument. False if no comma is there. */
static bool drop_argument(GString *out)
{
	size_t length = out->len - (g_str_has_suffix(out->str, "std::") ? strlen("std::") : 0);
	bool follows_comma = length && out->str[length - 1] == ',';

	if (follows_comma)
		g_string_truncate(out, length - 1);
	return follows_comma;
}

static const char *write_word(struct writer *writer, const char *at)
{
	g_autofree char *word = g_strndup(at, typelist_word_length(at));
	const char *after = at + strlen(word);
	unsigned qualifier = IS_ONE_OF(word, "unsigned")   ? UNSIGNED
			     : IS_ONE_OF(word, "const")	   ? CONST
			     : IS_ONE_OF(word, "volatile") ? VOLATILE
							   : 0;

	if (IS_ONE_OF(word, "__cxx11", "__1") && g_str_has_prefix(after, "::"))
		return after + strlen("::");
	if (*after == '<' && writer->depth &&
	    IS_ONE_OF(word, "allocator", "char_traits", "default_delete", "less", "hash",
		      "equal_to") &&
	    drop_argument(writer->out))
		return typelist_skip_brackets(after);
	if (IS_ONE_OF(word, "basic_string", "basic_string_view") &&
	    g_str_has_prefix(after, "<char,")) {
		g_string_append(writer->out, word + strlen("basic_"));
		return typelist_skip_brackets(after);
	}
	writer->pending[writer->depth % MAX_DEPTH] |= qualifier;
	if (!qualifier && !IS_ONE_OF(word, "struct", "class", "enum") &&
	    !(writer->after_size && IS_ONE_OF(word, "int")))
		g_string_append(writer->out, word);
	writer->after_size = writer->after_size || IS_ONE_OF(word, "long", "short", "unsigned");
	return after;
}

char *typelist_canonical(const char *start, const char *end)
{
	struct writer writer = { .out = g_string_new(NULL) };

	for (const char *at = start; at < end;) {
		if (typelist_word_length(at))
			at = write_word(&writer, at);
		else if (g_str_has_prefix(at, "(anonymous namespace)::"))
			at += strlen("(anonymous namespace)::");
		else if (*at++ != ' ')
			write_sign(&writer, at[-1]);
	}
	flush_qualifiers(&writer);
	if (strcmp(writer.out->str, "void") == 0)
		g_string_truncate(writer.out, 0);
	return g_string_free(writer.out, false);
}

static size_t path_length(const char *text)
{
	size_t length = typelist_word_length(text);

	while (g_str_has_prefix(text + length, "::"))
		length += strlen("::") + typelist_word_length(text + length + strlen("::"));
	return length;
}

static bool ends_path(const char *whole, size_t whole_length, const char *end, size_t end_length)
{
	return end_length && end_length <= whole_length &&
	       memcmp(whole + whole_length - end_length, end, end_length) == 0 &&
	       (end_length == whole_length || whole[whole_length - end_length - 1] == ':');
}

bool typelist_matches(const char *typed, const char *full)
{
	while (*typed && *full) {
		size_t typed_length = path_length(typed), full_length = path_length(full);

		if (!typed_length && !full_length) {
			if (*typed++ != *full++)
				return false;
			continue;
		}
		/* A typedef's name comes from the DWARF without its namespace. */
		if (!ends_path(full, full_length, typed, typed_length) &&
		    !(g_str_has_prefix(typed, "std::") &&
		      ends_path(typed, typed_length, full, full_length)))
			return false;
		typed += typed_length;
		full += full_length;
	}
	return !*typed && !*full;
}
