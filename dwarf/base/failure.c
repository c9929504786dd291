#include "dwarf/base/failure.h"

#include <string.h>

GQuark failure_quark(void)
{
	return g_quark_from_static_string("probe-failure");
}

void failure_hint(GError **error, const char *format, ...)
{
	va_list args;

	if (!error || !*error)
		return;
	va_start(args, format);
	g_autofree char *hint = g_strdup_vprintf(format, args);
	va_end(args);

	g_autofree char *message = (*error)->message;

	(*error)->message = g_strconcat(message, "\n", hint, NULL);
}

const char *failure_one_line(const char *text)
{
	if (!text || !strchr(text, '\n'))
		return text;

	g_autoptr(GString) escaped = g_string_new(text);

	g_string_replace(escaped, "\n", "\\x0a", 0);
	return g_intern_string(escaped->str);
}
