/* -L --count. */
#include "probe/cli/commands.h"
#include "probe/listing/excerpt.h"
#include "probe/listing/lcov.h"
#include "probe/trace/tracer.h"

#include <inttypes.h>
#include <string.h>

struct job {
	struct subjects subjects;
	GHashTable *lines; /* from each of their resolutions to its struct excerpt_line */
};

static void add_line(struct job *job, const struct located *located, const struct query *query,
		     const struct listing *listing, struct excerpt_line *line)
{
	g_autoptr(GError) reason = NULL;
	g_autoptr(resolution) resolution =
		resolve_line(located->target, query, listing, line->number, &reason);

	if (!resolution)
		report_warning("line %u is not counted: %.*s",
			       line->number - listing->declared_line,
			       (int)strcspn(reason->message, "\n"), reason->message);
	if (!resolution || !resolution->sites->len)
		return;
	g_hash_table_insert(job->lines, resolution, line);
	g_ptr_array_add(job->subjects.resolutions, g_steal_pointer(&resolution));
}

static bool add_lines(struct job *job, const struct located *located, const struct query *query,
		      const GPtrArray *excerpts, GError **error)
{
	if (located->target->is_cached_copy)
		return fail(
			error,
			"%s is gone, so it cannot take a probe\nif a process still runs it, name that with -p",
			located->target->binary->path);
	for (guint i = 0; i < excerpts->len; i++) {
		const struct excerpt *excerpt = excerpts->pdata[i];

		for (guint j = 0; j < excerpt->lines->len; j++) {
			struct excerpt_line *line =
				&g_array_index(excerpt->lines, struct excerpt_line, j);

			if (line->is_probeable)
				add_line(job, located, query, excerpt->listing, line);
		}
	}
	if (!job->subjects.resolutions->len)
		return fail(error, "none of those lines can take a probe");
	return subjects_check_size(&job->subjects, query, error);
}

static void catch_up(struct tracer *tracer)
{
	struct hit *none;

	while (tracer_next(tracer, &none) != TRACER_CAUGHT_UP)
		continue;
}

/* Returns why all counts may be too low, or NULL. */
static const char *count(struct tracer *tracer)
{
	for (; !tracer_is_over(tracer); session_pause())
		catch_up(tracer);
	tracer_stop(tracer);
	catch_up(tracer);

	uint64_t lost = tracer_lost(tracer);

	if (lost)
		report_warning("the kernel lost %" PRIu64 " hits, so the counts are too low", lost);
	tracer_report_missed(tracer);
	return lost ? "the kernel lost some hits" : tracer_doubt(tracer);
}

/* A line with a site that the kernel refused gets no count, rather than one that is too low. */
static void fill_in(const struct job *job, const struct captures *captures, const char *why_low)
{
	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];
		struct excerpt_line *line = g_hash_table_lookup(job->lines, capture->resolution);

		line->has_hits = !capture->event->is_incomplete;
		line->hits += line->has_hits ? (capture->stand_in ?: capture)->count : 0;
		line->exactness = exactness_join(capture->event->exactness,
						 (struct exactness){ true, why_low });
	}
}

int cmd_count(const struct options *options, struct targets *targets, GError **error)
{
	g_auto(located) located = { 0 };
	g_autoptr(GPtrArray) excerpts =
		excerpt_find(targets, options_request(options, 0), &located, error);
	g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
	g_auto(subjects) subjects = subjects_new();
	struct job job = { subjects, lines };
	struct trace_request request = options_trace_request(options, targets);
	g_autoptr(tracer) tracer =
		excerpts && add_lines(&job, &located, targets->query, excerpts, error)
			? tracer_open(&subjects, &request, error)
			: NULL;

	if (!tracer)
		return EXIT_FAILURE;
	fill_in(&job, tracer_captures(tracer), count(tracer));

	int status = tracer_close(tracer);

	if (options->format == FORMAT_LCOV)
		lcov_print(excerpts);
	else
		excerpt_print(excerpts, options->json);
	return status;
}
