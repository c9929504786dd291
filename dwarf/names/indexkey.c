#include "dwarf/names/indexkey.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static size_t operator_length(const char *name)
{
	static const char *const tokens[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					      ">=",  "->",  "()",  "[]",  "<",	">" };
	const size_t keyword = strlen("operator");

	for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++) {
		if (!g_str_has_prefix(name + keyword, tokens[i]))
			continue;

		size_t length = keyword + strlen(tokens[i]);

		/* clang writes the template `operator< <int>` without the space. */
		if (!name[length] || name[length] == '<' || name[length] == ' ')
			return length;
	}
	/* Compilers and demanglers spell a conversion's type differently, so it is left out. */
	return name[keyword] == ' ' ? keyword : strcspn(name, "< ");
}

static bool is_operator(const char *name)
{
	if (*name != 'o' || !g_str_has_prefix(name, "operator"))
		return false;

	char next = name[strlen("operator")];

	return next && next != '_' && next != '.' && !g_ascii_isalnum(next);
}

const char *indexkey_find(const char *name, size_t *length)
{
	const char *start = name;
	const char *end = NULL;
	const char *at;
	unsigned depth = 0;

	if (is_operator(name)) {
		*length = operator_length(name);
		return name;
	}
	for (at = name + strcspn(name, "<[."); *at && (*at != '<' || at == name || depth); at++) {
		if (*at == '[' && depth++ == 0) {
			end = at;
		} else if (*at == ']' && depth) {
			depth--;
		} else if (*at == '.' && !depth && at[1]) {
			start = at + 1;
			end = NULL;
		}
	}
	*length = (end && end > start ? end : at) - start;
	return start;
}
