#include "probe/spec/lexer.h"

#include <errno.h>
#include <string.h>

size_t lexer_word_length(const char *text)
{
	size_t length = 0;

	while (g_ascii_isalnum(text[length]) || text[length] == '_' || text[length] == '$' ||
	       (unsigned char)text[length] >= 0x80)
		length++;
	return length;
}

static size_t name_length(const char *text)
{
	size_t length = lexer_word_length(text);

	while (g_str_has_prefix(text + length, "::") && lexer_word_length(text + length + 2))
		length += 2 + lexer_word_length(text + length + 2);
	return length;
}

static size_t number_length(const char *text)
{
	bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
	size_t length = 1;

	while (g_ascii_isalnum(text[length]) || text[length] == '.' ||
	       ((text[length] == '-' || text[length] == '+') && !is_hex &&
		g_ascii_tolower(text[length - 1]) == 'e'))
		length++;
	return length;
}

/* Text has no escapes, so that a glob's own reach it. A character may be one. */
static size_t quoted_length(const char *text)
{
	const char *end = g_str_has_prefix(text, "'\\''") ? text + 3 : strchr(text + 1, *text);

	return end ? (size_t)(end + 1 - text) : strlen(text);
}

static size_t sign_length(const char *text)
{
	static const char *const pairs[] = { "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||" };

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
		if (g_str_has_prefix(text, pairs[i]))
			return 2;
	return 1;
}

static enum token_kind classify(const char *text, size_t *length)
{
	if (!*text) {
		*length = 0;
		return TOKEN_END;
	}
	if (g_ascii_isdigit(*text)) {
		*length = number_length(text);
		return TOKEN_NUMBER;
	}
	if (*text == '"' || *text == '\'') {
		*length = quoted_length(text);
		return TOKEN_QUOTED;
	}
	*length = name_length(text);
	if (*length)
		return TOKEN_NAME;
	*length = sign_length(text);
	return TOKEN_SIGN;
}

void lexer_seek(struct lexer *lexer, size_t offset)
{
	size_t length;

	lexer->consumed = offset;
	while (g_ascii_isspace(lexer->text[offset]))
		offset++;
	lexer->kind = classify(lexer->text + offset, &length);
	lexer->start = offset;
	lexer->end = offset + length;
}

void lexer_advance(struct lexer *lexer)
{
	lexer_seek(lexer, lexer->end);
}

bool lexer_is(const struct lexer *lexer, const char *token)
{
	return lexer->end - lexer->start == strlen(token) &&
	       memcmp(lexer->text + lexer->start, token, strlen(token)) == 0;
}

bool lexer_accept(struct lexer *lexer, const char *token)
{
	if (!lexer_is(lexer, token))
		return false;
	lexer_advance(lexer);
	return true;
}

bool lexer_is_attached(const struct lexer *lexer)
{
	return lexer->start == lexer->consumed;
}

static bool read_integer(const char *text, struct literal *literal)
{
	bool is_binary = g_ascii_strncasecmp(text, "0b", 2) == 0 && g_ascii_isdigit(text[2]);
	char *suffix;

	errno = 0;
	literal->number = g_ascii_strtoull(text + (is_binary ? 2 : 0), &suffix, is_binary ? 2 : 0);
	literal->is_decimal = *text != '0';
	literal->is_unsigned = strpbrk(suffix, "uU");
	literal->longs = strlen(suffix) - literal->is_unsigned;
	return !errno && !suffix[strspn(suffix, "uUlL")] && literal->longs <= 2;
}

static bool read_time(double amount, const char *unit, struct literal *literal)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };

	for (size_t i = 0; i < G_N_ELEMENTS(units) && amount < 0x1p63; i++) {
		if (!g_str_equal(unit, units[i])) {
			amount *= 1000;
			continue;
		}
		*literal = (struct literal){ (uint64_t)(amount + 0.5), .is_decimal = true,
					     .longs = 2 };
		return true;
	}
	return false;
}

bool lexer_read_number(const struct lexer *lexer, struct literal *literal)
{
	g_autofree char *text = g_strndup(lexer->text + lexer->start, lexer->end - lexer->start);
	char *suffix;
	double real = g_ascii_strtod(text, &suffix);

	*literal = (struct literal){ 0 };
	if (read_integer(text, literal) || read_time(real, suffix, literal))
		return true;
	*literal = (struct literal){ .real = real,
				     .is_real = true,
				     .is_single = g_ascii_strcasecmp(suffix, "f") == 0 };
	return (!*suffix || literal->is_single) && strpbrk(text, ".eE") && !strpbrk(text, "xX");
}

/* `text` starts with a bracket. 0 if that is not closed. */
static size_t bracketed_length(const char *text)
{
	unsigned depth = 0;

	for (const char *at = text; *at; at++) {
		depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
		if (!depth)
			return at + 1 - text;
		if (*at == '"' || *at == '\'')
			at += quoted_length(at) - 1;
	}
	return 0;
}

size_t lexer_span(const char *text, const char *stops)
{
	const char *at = text;
	bool is_quoted = false;

	for (; *at && !strchr(stops, *at); at++) {
		is_quoted ^= *at == '"';
		if (!is_quoted && (*at == '(' || *at == '['))
			at += MAX(bracketed_length(at), 1) - 1;
	}
	return at - text;
}
