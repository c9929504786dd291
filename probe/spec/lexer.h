/* The tokens of an expression, one at a time. They are C's, with `$` and `::` in names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_QUOTED, /* in either kind of quotes, which may lack its end */
	TOKEN_SIGN, /* an operator, or any other character */
};

struct lexer {
	const char *text;
	enum token_kind kind;
	size_t start, end; /* of the token in hand */
	size_t consumed; /* where the one before it ended */
};

struct literal {
	uint64_t number;
	double real;
	bool is_real, is_single;
	bool is_decimal, is_unsigned; /* as it is written */
	unsigned longs; /* its `l`s */
};

/* Takes the first token from `offset` on. */
void lexer_seek(struct lexer *lexer, size_t offset);
void lexer_advance(struct lexer *lexer);
bool lexer_is(const struct lexer *lexer, const char *token);
/* Advances if it is. */
bool lexer_accept(struct lexer *lexer, const char *token);
/* Whether no space comes before the token. */
bool lexer_is_attached(const struct lexer *lexer);
/* False for a TOKEN_NUMBER that is none, or too large. `10ms` is that many nanoseconds. */
bool lexer_read_number(const struct lexer *lexer, struct literal *literal);

/* Of the letters, digits and so on that `text` starts with. */
size_t lexer_word_length(const char *text);
/* Up to the first of `stops` that is in no brackets. Quotes count within those. */
size_t lexer_span(const char *text, const char *stops);
