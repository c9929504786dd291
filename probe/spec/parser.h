/* From the text of an expression to its terms. parser.c opens with the grammar. */
#pragma once

#include "probe/spec/expression.h"

/* Says what only the types at a site can. */
struct name_oracle {
	bool (*is_value)(const char *name, const void *context);
	/* Whether `word` is text after `left`, a term of the expression in hand. */
	bool (*takes_word)(const struct expression *expression, const struct term *left,
			   const char *word, const void *context);
	const void *context;
};

/* Without `oracle` it guesses. The error is a clause, with lines that point at the place. */
struct expression *parser_parse(const char *text, enum expression_place place,
				const struct name_oracle *oracle, GError **error);
