#include "dwarf/failure.h"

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
