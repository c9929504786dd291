#include "dwarf/values/automaton.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

#define WORD_BITS 64

/* Of `[a-z]`, `[]x]` or `[![:digit:]]`. A bracket that is not closed stands for itself. */
static size_t bracket_length(const char *text)
{
	size_t at = 1 + (text[1] == '!' || text[1] == '^');

	for (size_t first = at; text[at] && (at == first || text[at] != ']'); at++) {
		const char *end =
			text[at] == '[' && text[at + 1] == ':' ? strstr(text + at + 2, ":]") : NULL;

		if (end)
			at = end + 1 - text;
		else if (text[at] == '\\' && text[at + 1])
			at++;
	}
	return text[at] ? at + 1 : 1;
}

/* Of what matches one character: `a`, `?`, `\*`, `[a-z]`. */
static size_t token_length(const char *text)
{
	if (*text == '[')
		return bracket_length(text);
	return *text == '\\' && text[1] ? 2 : 1;
}

static void add_token(struct automaton *pattern, const char *start, size_t length)
{
	uint64_t *takes = pattern->words[pattern->length / WORD_BITS].takes;
	uint64_t state = 1ULL << pattern->length++ % WORD_BITS;
	g_autofree char *token = g_strndup(start, length);

	if (!pattern->is_glob || !strchr("?[\\", *token)) {
		takes[(uint8_t)*token] |= state;
		return;
	}
	for (unsigned byte = 1; byte < AUTOMATON_BYTES; byte++)
		if (fnmatch(token, (char[]){ (char)byte, '\0' }, 0) == 0)
			takes[byte] |= state;
	if (*token == '?' || g_str_has_prefix(token, "[!") || g_str_has_prefix(token, "[^"))
		takes[0] |= state;
}

static struct automaton *compile(const char *text, bool is_glob)
{
	struct automaton *pattern = g_malloc0(
		sizeof(*pattern) + (strlen(text) / WORD_BITS + 1) * sizeof(struct automaton_word));

	pattern->text = text;
	pattern->is_glob = is_glob;
	for (size_t length; *text; text += length) {
		length = is_glob ? token_length(text) : 1;
		pattern->ends_in_star = is_glob && *text == '*';
		if (pattern->ends_in_star)
			pattern->words[pattern->length / WORD_BITS].stars |=
				1ULL << pattern->length % WORD_BITS;
		else
			add_token(pattern, text, length);
	}
	return pattern;
}

const struct automaton *automaton_of(const char *text, bool is_glob)
{
	static GHashTable *known[2];

	known[is_glob] = known[is_glob] ?: g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_contains(known[is_glob], text)) {
		char *own = g_strdup(text);

		g_hash_table_insert(known[is_glob], own, compile(own, is_glob));
	}
	return g_hash_table_lookup(known[is_glob], text);
}

enum automaton_verdict automaton_match(const struct automaton *pattern, struct bytes text,
				       bool is_cut)
{
	unsigned last = pattern->length / WORD_BITS;
	g_autofree uint64_t *state = g_new0(uint64_t, last + 1);
	uint64_t any = state[0] = 1;

	for (size_t at = 0; any && at < text.size; at++) {
		uint64_t carry = any = 0;

		for (unsigned i = 0; i <= last; i++) {
			uint64_t taken = state[i] & pattern->words[i].takes[text.data[at]];

			state[i] = taken << 1 | carry | (state[i] & pattern->words[i].stars);
			carry = taken >> (WORD_BITS - 1);
			any |= state[i];
		}
	}

	bool is_at_end = state[last] >> pattern->length % WORD_BITS & 1;

	if (is_at_end && (!is_cut || pattern->ends_in_star))
		return AUTOMATON_MATCHES;
	return any && is_cut ? AUTOMATON_UNDECIDED : AUTOMATON_DIFFERS;
}
