#include "probe/listing/excerpt.h"

#include "probe/base/json.h"
#include "probe/plan/exactness.h"
#include "probe/resolve/resolve.h"
#include "probe/view/histogram.h"

#include <inttypes.h>
#include <unistd.h>

/* How many lines perf shows after the last one with code. */
#define TRAILING_LINES 3
#define BAR_WIDTH 10

static void free_excerpt(void *data)
{
	struct excerpt *excerpt = data;

	source_free(excerpt->source);
	g_array_unref(excerpt->lines);
	g_free(excerpt);
}

static bool add_excerpt(const struct listing *listing, const struct spec *spec, const char *folder,
			GPtrArray *excerpts, GError **error)
{
	unsigned first = MAX(listing->declared_line + (unsigned)spec->number, 1);
	unsigned last =
		spec->last_line == UINT_MAX ? UINT_MAX : listing->declared_line + spec->last_line;
	g_autoptr(GArray) coded = listing_lines(listing, first, last);

	if (!coded->len)
		return true;

	struct excerpt excerpt = { listing,
				   source_open(listing->binary, listing->file, folder, error),
				   NULL };
	unsigned last_coded = g_array_index(coded, unsigned, coded->len - 1);

	if (!excerpt.source)
		return false;
	excerpt.lines = g_array_new(false, false, sizeof(struct excerpt_line));
	g_ptr_array_add(excerpts, g_memdup2(&excerpt, sizeof(excerpt)));
	if (!source_line(excerpt.source, first))
		return fail(
			error,
			"%s has only %u lines, so it is not the source of this build\nname the right folder with -s",
			excerpt.source->path, excerpt.source->lines->len);
	if (!source_line(excerpt.source, last_coded))
		report_warning(
			"%s is shorter than the debug info says: it is not the source of this build",
			excerpt.source->path);
	if (last == UINT_MAX)
		last = last_coded + TRAILING_LINES;
	for (unsigned number = first, next = 0;
	     number <= last && source_line(excerpt.source, number); number++) {
		struct excerpt_line line = { .number = number,
					     .text = source_line(excerpt.source, number),
					     .is_probeable = next < coded->len &&
							     g_array_index(coded, unsigned, next) ==
								     number };

		next += line.is_probeable;
		g_array_append_val(excerpt.lines, line);
	}
	return true;
}

GPtrArray *excerpt_find(struct targets *targets, const struct request *request,
			struct located *located, GError **error)
{
	g_autoptr(spec) spec = spec_parse_lines(request->text, error);
	g_autoptr(GPtrArray) excerpts = g_ptr_array_new_with_free_func(free_excerpt);

	if (!spec || !locate_listings(targets, request, spec, located, error))
		return NULL;
	for (guint i = 0; i < located->listings->len; i++)
		if (!add_excerpt(located->listings->pdata[i], spec, targets->query->source,
				 excerpts, error))
			return NULL;
	if (excerpts->len)
		return g_steal_pointer(&excerpts);
	locate_refuse_line(located->listings->pdata[0], spec, error);
	return NULL;
}

static struct excerpt_line *line_at(const struct excerpt *excerpt, guint position)
{
	return &g_array_index(excerpt->lines, struct excerpt_line, position);
}

static char *format_hits(const struct excerpt_line *line, uint64_t most)
{
	g_autoptr(GString) bar = g_string_new(NULL);
	g_autofree char *count =
		line->has_hits
			? g_strdup_printf("%s%" PRIu64,
					  line->exactness.why_not && isatty(STDOUT_FILENO) ? "~"
											   : "",
					  line->hits)
			: g_strdup("");

	histogram_append_bar(bar, line->has_hits ? line->hits : 0, most, BAR_WIDTH);
	return g_strdup_printf("%10s %-*s", count, BAR_WIDTH, bar->str);
}

static void print_text(const struct excerpt *excerpt)
{
	const struct listing *listing = excerpt->listing;
	bool is_counted = false;
	uint64_t most = 0;

	for (guint i = 0; i < excerpt->lines->len; i++) {
		is_counted |= line_at(excerpt, i)->has_hits;
		most = MAX(most, line_at(excerpt, i)->hits);
	}
	report_output("<%s%s%s:%u>", listing->function ?: "", listing->function ? "@" : "",
		      excerpt->source->path, line_at(excerpt, 0)->number - listing->declared_line);
	for (guint i = 0; i < excerpt->lines->len; i++) {
		const struct excerpt_line *line = line_at(excerpt, i);
		g_autofree char *hits = is_counted ? format_hits(line, most) : NULL;

		if (line->is_probeable)
			report_output("%s%7u  %s", hits ?: "",
				      line->number - listing->declared_line, line->text);
		else
			report_output("%s%9s%s", hits ?: "", "", line->text);
	}
}

static void add_json(const struct excerpt *excerpt, json_object *listings)
{
	json_object *listing = json_append_object(listings);

	json_add_text(listing, "function", excerpt->listing->function);
	json_add_text(listing, "file", excerpt->source->path);

	json_object *lines = json_add_array(listing, "lines");

	for (guint i = 0; i < excerpt->lines->len; i++) {
		const struct excerpt_line *line = line_at(excerpt, i);
		json_object *object = json_append_object(lines);

		json_add_int(object, "line", line->number);
		if (excerpt->listing->function)
			json_add_int(object, "relative",
				     line->number - excerpt->listing->declared_line);
		json_add_text(object, "text", line->text);
		json_add_bool(object, "probeable", line->is_probeable);
		json_object_object_add(object, "hits",
				       line->has_hits ? json_object_new_uint64(line->hits) : NULL);
		exactness_write(object, line->exactness);
	}
}

void excerpt_judge(const GPtrArray *excerpts, struct target *target, const struct query *query)
{
	for (guint i = 0; i < excerpts->len; i++) {
		const struct excerpt *excerpt = excerpts->pdata[i];

		for (guint j = 0; j < excerpt->lines->len; j++) {
			struct excerpt_line *line = line_at(excerpt, j);
			g_autoptr(resolution) found =
				line->is_probeable ? resolve_line(target, query, excerpt->listing,
								  line->number, NULL)
						   : NULL;

			line->exactness.is_known = found && found->sites->len;
			for (guint k = 0; found && k < found->sites->len; k++)
				line->exactness = exactness_join(
					line->exactness,
					((const struct resolved_site *)found->sites->pdata[k])
						->exactness);
		}
	}
}

void excerpt_warn_of_approximate_counts(const GPtrArray *excerpts)
{
	struct exactness_notes *notes = exactness_new_notes();
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);

	for (guint i = 0; i < excerpts->len; i++) {
		const struct excerpt *excerpt = excerpts->pdata[i];

		for (guint j = 0; j < excerpt->lines->len; j++) {
			const struct excerpt_line *line = line_at(excerpt, j);
			g_autofree char *name = g_strdup_printf(
				"line %u", line->number - excerpt->listing->declared_line);

			if (line->has_hits)
				exactness_note(notes, name, line->exactness);
		}
	}
	exactness_finish_notes(notes, warnings);
	report_warnings(warnings);
}

void excerpt_print(const GPtrArray *excerpts, bool as_json)
{
	json_object *listings = NULL;
	json_object *document = as_json ? json_document("listings", &listings) : NULL;

	for (guint i = 0; i < excerpts->len; i++) {
		if (as_json)
			add_json(excerpts->pdata[i], listings);
		else
			print_text(excerpts->pdata[i]);
	}
	if (as_json)
		json_print(document);
	excerpt_warn_of_approximate_counts(excerpts);
}
