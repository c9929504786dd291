#include "probe/listing/lcov.h"

#include "probe/base/report.h"
#include "probe/listing/excerpt.h"

#include <inttypes.h>
#include <string.h>

/* The format has no quoting, so a newline in a path would start a record of its own. */
static void print_path(const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	g_autoptr(GString) escaped = g_string_new(NULL);

	report_escape(escaped, absolute, strlen(absolute));
	if (!g_str_equal(escaped->str, absolute))
		report_warning("the path %s is escaped, so genhtml will not find that file\n"
			       "name a link to its folder with -s",
			       escaped->str);
	report_output("SF:%s", escaped->str);
}

static void print_record(const struct excerpt *excerpt)
{
	unsigned found = 0, hit = 0;

	for (guint i = 0; i < excerpt->lines->len; i++) {
		const struct excerpt_line *line =
			&g_array_index(excerpt->lines, struct excerpt_line, i);

		if (!line->has_hits)
			continue;
		if (!found++)
			print_path(excerpt->source->path);
		hit += line->hits > 0;
		report_output("DA:%u,%" PRIu64, line->number, line->hits);
	}
	if (!found)
		return;
	report_output("LF:%u", found);
	report_output("LH:%u", hit);
	report_output("end_of_record");
}

void lcov_print(const GPtrArray *excerpts)
{
	report_output("TN:");
	for (guint i = 0; i < excerpts->len; i++)
		print_record(excerpts->pdata[i]);
	excerpt_warn_of_approximate_counts(excerpts);
}
