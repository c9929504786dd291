#include "tracefs/token.h"

#include <errno.h>
#include <glib.h>

#define NO_BREAK_SPACE '\xa0'

bool token_is_separator(char c)
{
	/* The kernel's isspace() is Latin-1, so it also splits at the second byte of `à`. */
	return c == ' ' || c == '#' || c == NO_BREAK_SPACE || g_ascii_iscntrl(c);
}

bool token_read_number(const char **text, uint64_t *number)
{
	char *end;

	if (!g_ascii_isdigit(**text))
		return false;
	errno = 0;
	*number = g_ascii_strtoull(*text, &end, 0);
	*text = end;
	return errno == 0 && !g_ascii_isalnum(*end);
}
