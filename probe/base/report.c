#include "probe/base/report.h"

#include "dwarf/base/progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROGRESS_DELAY_US (700 * G_TIME_SPAN_MILLISECOND)
#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define ERASE_LINE "\r\033[K"

static enum verbosity verbosity = VERBOSITY_NORMAL;
static bool has_colour;
static bool progress_is_shown;
static gint64 next_progress;

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		char *formatted = g_strdup_vprintf(format, args);                                  \
		va_end(args);                                                                      \
		formatted;                                                                         \
	})

void report_escape(GString *out, const char *text, size_t size)
{
	for (const char *at = text, *end = text + size; at < end;) {
		const char *plain = at;

		while (at < end && (g_ascii_isprint(*at) || *at == '\t'))
			at++;
		g_string_append_len(out, plain, at - plain);
		if (at == end)
			break;

		gunichar c = g_utf8_get_char_validated(at, end - at);

		if (g_unichar_validate(c) && g_unichar_isprint(c)) {
			g_string_append_unichar(out, c);
			at = g_utf8_next_char(at);
		} else {
			g_string_append_printf(out, "\\x%02x", (unsigned char)*at++);
		}
	}
}

static void erase_progress(void)
{
	if (progress_is_shown)
		fputs(ERASE_LINE, stderr);
	progress_is_shown = false;
}

static void show_progress(const char *activity, double fraction)
{
	if (!activity) {
		erase_progress();
		return;
	}
	if (g_get_monotonic_time() < next_progress)
		return;
	next_progress = g_get_monotonic_time() + PROGRESS_INTERVAL_US;
	progress_is_shown = true;
	if (fraction < 0)
		fprintf(stderr, ERASE_LINE "probe: %s...", activity);
	else
		fprintf(stderr, ERASE_LINE "probe: %s... %.0f%%", activity, 100 * MIN(fraction, 1));
}

void report_init(enum verbosity chosen)
{
	const char *no_colour = g_getenv("NO_COLOR");
	bool is_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;

	verbosity = chosen;
	has_colour = is_terminal && !(no_colour && *no_colour);
	next_progress = g_get_monotonic_time() + PROGRESS_DELAY_US;
	if (is_terminal && verbosity != VERBOSITY_QUIET)
		progress_listen(show_progress);
}

static void print_message(const char *label, const char *colour, const char *message)
{
	g_autoptr(GString) out = g_string_new(NULL);
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

	g_string_printf(out, "%s%s%s ", has_colour ? colour : "", label,
			has_colour ? "\033[m" : "");
	for (char **line = lines; *line; line++) {
		g_string_append(out, line == lines ? "" : "\n  ");
		report_escape(out, *line, strlen(*line));
	}
	erase_progress();
	fflush(stdout);
	fprintf(stderr, "%s\n", out->str);
}

void report_error(const char *message)
{
	if (verbosity != VERBOSITY_QUIET)
		print_message("probe:", "\033[1;31m", message);
}

void report_warning(const char *format, ...)
{
	g_autofree char *message = FORMATTED(format);

	if (verbosity != VERBOSITY_QUIET)
		print_message("probe: warning:", "\033[1;33m", message);
}

void report_warnings(const GPtrArray *warnings)
{
	for (guint i = 0; i < warnings->len; i++)
		report_warning("%s", (const char *)warnings->pdata[i]);
}

void report_verbose(const char *format, ...)
{
	if (verbosity != VERBOSITY_VERBOSE)
		return;

	g_autofree char *message = FORMATTED(format);

	print_message("probe:", "", message);
}

static void print_line(FILE *stream, const char *text)
{
	g_autoptr(GString) out = g_string_new(NULL);

	report_escape(out, text, strlen(text));
	g_string_append_c(out, '\n');
	erase_progress();
	fputs(out->str, stream);
}

void report_line(const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	if (verbosity != VERBOSITY_QUIET)
		print_line(stderr, text);
}

void report_output(const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	print_line(stdout, text);
}
