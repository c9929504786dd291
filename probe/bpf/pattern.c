#include "probe/bpf/pattern.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_LENGTH 63

/* The length of what matches one character: `a`, `?`, `\*`, `[a-z]`. 0 if it is not plain to see.
 */
static size_t token_length(const char *text)
{
	if (*text == '\\')
		return text[1] ? 2 : 0;
	if (*text != '[')
		return 1;

	size_t first = 1 + (text[1] == '!' || text[1] == '^');
	size_t end = text[first] ? first + 1 + strcspn(text + first + 1, "[]\\") : 0;

	return end && text[end] == ']' && !strchr("[\\", text[first]) ? end + 1 : 0;
}

void pattern_compile(const struct comparison *comparison, struct pattern *pattern)
{
	bool is_glob = comparison->relation == RELATION_MATCHES;
	const char *at = comparison->text;

	*pattern = (struct pattern){
		.is_negated = is_glob ? *at == '!' : comparison->relation == RELATION_UNEQUAL
	};
	for (at += is_glob && *at == '!'; *at;) {
		size_t length = is_glob ? token_length(at) : 1;
		g_autofree char *token = g_strndup(at, length);

		pattern->is_partial = !length || pattern->length == MAX_LENGTH;
		if (pattern->is_partial || (is_glob && *at == '*')) {
			pattern->stars |= 1ULL << pattern->length;
			at += pattern->is_partial ? strlen(at) : 1;
			continue;
		}
		for (unsigned byte = 1; byte < PATTERN_BYTES; byte++)
			if (is_glob ? fnmatch(token, (char[]){ (char)byte, '\0' }, 0) == 0
				    : byte == (uint8_t)*at)
				pattern->takes[byte] |= 1ULL << pattern->length;
		pattern->length++;
		at += length;
	}
}
