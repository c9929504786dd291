/* Messages, on stderr. Nothing that a binary or a user supplies can act on the terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum verbosity {
	VERBOSITY_QUIET,
	VERBOSITY_NORMAL,
	VERBOSITY_VERBOSE,
};

/* Also starts showing the progress of slow work, on a terminal. */
void report_init(enum verbosity chosen);

/* Lines after the first are indented. */
void report_error(const char *message);
void report_warning(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Of strings. */
void report_warnings(const GPtrArray *warnings);
void report_verbose(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* One line, as it is. */
void report_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* One line of a listing, on stdout. */
void report_output(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Appends `text`, with `\xNN` for each byte that is not printable UTF-8 or a tab. */
void report_escape(GString *out, const char *text, size_t size);
