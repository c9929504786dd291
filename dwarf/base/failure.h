/* Errors are sentences: what failed, on what, and why. Further lines say what to do next. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAILURE (failure_quark())

enum failure_code {
	FAILURE_REFUSED,
	FAILURE_NOT_FOUND,
	FAILURE_USAGE,
	FAILURE_UNSUPPORTED, /* by this way of reading a value, though another could */
};

GQuark failure_quark(void);

/* These evaluate to false, so that a function can end with `return fail(...)`. */
#define fail_as(code, error, ...) (g_set_error(error, FAILURE, code, __VA_ARGS__), (bool)false)
#define fail(error, ...) fail_as(FAILURE_REFUSED, error, __VA_ARGS__)

/* Adds a line of advice to an error that is already set. */
void failure_hint(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `text` without new lines, which in a message would pass for advice. NULL stays NULL. */
const char *failure_one_line(const char *text);
