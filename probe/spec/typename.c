#include "probe/spec/typename.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/display.h"
#include "probe/spec/lexer.h"
#include "tracefs/fetch.h"

#include <string.h>

/* Stars, the first name, the rest of its word, more words, and stars. */
#define TYPE_FORM                                                                                  \
	"^[*&\\s]*+([A-Za-z_][\\w:]*+)[\\w:./]*+(?:<.*>[\\w:]*+)?((?:\\s++[A-Za-z_][\\w:]*+(?:<.*>)?)*+\\s*+(?:[*&]\\s*+(?:const)?+\\s*+)*+)$"

enum type_likeness typename_judge(const char *text, char **first)
{
	static GRegex *form;
	g_autoptr(GMatchInfo) match = NULL;

	form = form ?: g_regex_new(TYPE_FORM, G_REGEX_RAW, 0, NULL);
	if (!g_regex_match(form, text, 0, &match))
		return TYPENAME_NOT;

	g_autofree char *more = g_match_info_fetch(match, 2);

	*first = g_match_info_fetch(match, 1);
	if (g_str_equal(*first, "sizeof"))
		return TYPENAME_NOT;
	return *g_strstrip(more) ? TYPENAME_SURE : TYPENAME_MAYBE;
}

size_t typename_display_length(const char *text)
{
	size_t length = (*text == '%') + lexer_word_length(text + (*text == '%'));

	if (text[length] == '@' && g_ascii_isdigit(text[length + 1]))
		length += 1 + strspn(text + length + 1, G_CSET_DIGITS "/");
	if (text[length] == '[' && strchr(text, ']'))
		length = strchr(text, ']') + 1 - text;
	return length;
}

bool typename_check_display(const char *type, GError **error)
{
	struct fetch_type fetched;

	/* These three leave the size to the debug info. */
	if (strlen(type) == 1 && strchr("sux", *type))
		return true;
	if (g_str_equal(type, "hex") || display_named(type) ||
	    fetch_parse_type(type, &fetched, error))
		return true;
	failure_hint(error,
		     "a trace also has hex, be16 to be64, ipv4, ipv6, errno, flags and cgroup");
	return false;
}
