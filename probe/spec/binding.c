#include "probe/spec/binding.h"

#include "dwarf/names/name.h"
#include "dwarf/names/typelist.h"

#include <string.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static bool follows(const char *start, const char *at, const char *text)
{
	return (size_t)(at - start) >= strlen(text) && g_str_has_prefix(at - strlen(text), text);
}

/* A `<` or `>` that is no bracket: `->`, Go's `<-chan`, `&Cart::operator<`, or `(N)<(4)`. */
static size_t sign_length(const char *start, const char *at)
{
	size_t comparison = follows(start, at, ")") ? strspn(at, "<>=") : 0;

	if (g_str_has_prefix(at, "->") || (at[0] == '\\' && at[1]))
		return 2;
	if (g_str_has_prefix(at, "<-") &&
	    (g_str_has_prefix(at, "<-chan") || follows(start, at, "chan")))
		return 2;
	if (*at == '<' && comparison && at[comparison] == '(')
		return comparison;

	size_t token = *at == 'o' ? name_operator_length(start, at) : 0;

	/* In `f<&Cart::operator>` the sign could be either, and the demangler adds a space if need
	 * be. */
	return token && at[strlen("operator")] == '<' ? token : 0;
}

/* The length of the bracketed text at `start`; 0 if it is not closed. */
static size_t brackets_length(const char *start)
{
	unsigned depth = 0, parentheses = 0;

	for (const char *at = start; *at && depth <= BINDING_MAX_NESTING; at++) {
		size_t sign = sign_length(start, at);

		if (sign) {
			at += sign - 1;
			continue;
		}
		/* Parentheses always pair up, and may hold any expression. */
		parentheses += (*at == '(') - (parentheses && *at == ')');
		if (parentheses && strchr("<>", *at))
			continue;
		if (strchr("<([{", *at))
			depth++;
		else if (strchr(">)]}", *at) && --depth == 0)
			return at + 1 - start;
	}
	return 0;
}

/* The length of one of `words` with the spaces before it, of which there must be some. */
static size_t spaced_word_length(const char *at, const char *const *words)
{
	size_t spaces = strspn(at, BINDING_SPACES), length = typelist_word_length(at + spaces);
	g_autofree char *word = spaces ? g_strndup(at + spaces, length) : NULL;

	return word && g_strv_contains(words, word) ? spaces + length : 0;
}

/* What may follow parameters: ` const &&`. No argument starts with `&`. */
static size_t qualifiers_length(const char *start)
{
	const char *at = start;

	for (size_t length; (length = spaced_word_length(at, WORDS("const", "volatile")));)
		at += length;
	if (g_str_has_prefix(at, " &"))
		at += 1 + strspn(at + 1, "&");
	return at - start;
}

/* How the demangler introduces the code that a C++ compiler generates for something else. */
static size_t preamble_length(const char *at)
{
	static const char *const preambles[] = {
		"virtual thunk to ",	      "non-virtual thunk to ",
		"covariant return thunk to ", "TLS init function for ",
		"TLS wrapper function for ",  "transaction clone for ",
		"non-transaction clone for ",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(preambles); i++)
		if (g_str_has_prefix(at, preambles[i]))
			return strlen(preambles[i]);
	return 0;
}

/* As in `gopkg.in/yaml%2ev3.Unmarshal`, and in the linker's `type:.eq.struct { n int }`. */
static bool binds_in_go(const char *start, const char *at)
{
	if (*at == '%')
		return g_ascii_isdigit(at[1]) && g_ascii_isxdigit(at[2]);
	if (*at == ':')
		return (at == start + strlen("type") && g_str_has_prefix(start, "type:.")) ||
		       (at == start + strlen("go") && g_str_has_prefix(start, "go:") && at[1] &&
			!g_ascii_isdigit(at[1]));
	return g_str_has_prefix(at, " {") &&
	       (follows(start, at, "struct") || follows(start, at, "interface"));
}

size_t binding_length(const char *start, const char *at)
{
	size_t length = name_operator_length(start, at);

	if (length)
		return length + (g_str_has_prefix(at + length, " <") ? 1 : 0);
	if (at == start && preamble_length(at))
		return preamble_length(at);
	if (at[0] == ':' && at[1] == ':')
		return 2;
	/* As in `c++/vector`, but not the `f+0x9d/0x2a0` of a kernel oops. */
	if (*at == '+' && !g_str_has_prefix(at, "+0x") &&
	    strcspn(at, "./") < strcspn(at, "@:;%" BINDING_SPACES))
		return 1;
	if (binds_in_go(start, at))
		return 1;
	/* The rest of a conversion's type: `operator unsigned long`, `operator ns::Cart const&`. */
	if (*at == ' ' && g_strstr_len(start, at - start, "operator "))
		return spaced_word_length(at, WORDS("const", "volatile", "char", "short", "int",
						    "long", "double", "__int128"));
	length = strchr("<([{", *at) ? brackets_length(at) : 0;
	return length && *at == '(' ? length + qualifiers_length(at + length) : length;
}
