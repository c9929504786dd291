/* -L --count. */
#include "probe/cli/commands.h"
#include "probe/resolve/place.h"
#include "probe/resolve/resolve.h"
#include "probe/trace/counter.h"
#include "probe/view/excerpt.h"

#include <string.h>

/* A line, and the tags of its sites. */
struct counted_line {
	struct excerpt_line *line;
	GArray *tags;
};

struct job {
	const struct target *target;
	struct plan_event *event; /* names the sites' binary, and has none itself */
	struct counter *counter;
	GArray *lines; /* of struct counted_line */
};

static void clear_line(void *data)
{
	g_array_unref(((struct counted_line *)data)->tags);
}

static bool add_sites(struct job *job, const GPtrArray *sites, GArray *tags, GError **error)
{
	for (guint i = 0; i < sites->len; i++) {
		const struct site *site = sites->pdata[i];

		if (place_is_init_text(job->target, site))
			continue;

		struct event_def *def = place_define(job->target, site, NULL, error);

		if (!def)
			return false;

		g_autoptr(plan_site) record = plan_site_new(def);

		place_record(job->target, site, record);
		place_describe(site, record);
		record->optional = true;

		unsigned tag = counter_add(job->counter, job->event, record);

		g_array_append_val(tags, tag);
	}
	return true;
}

static void add_line(struct job *job, const struct listing *listing, struct excerpt_line *line)
{
	g_autoptr(GPtrArray) sites = site_array();
	g_autoptr(GArray) tags = g_array_new(FALSE, FALSE, sizeof(unsigned));
	g_autoptr(GError) reason = NULL;

	if (!listing_add_sites(listing, line->number, sites, &reason) ||
	    !add_sites(job, sites, tags, &reason))
		report_warning("line %u is not counted: %.*s",
			       line->number - listing->declared_line,
			       (int)strcspn(reason->message, "\n"), reason->message);
	else if (tags->len)
		g_array_append_vals(job->lines,
				    &(struct counted_line){ line, g_steal_pointer(&tags) }, 1);
}

static bool add_lines(struct job *job, const GPtrArray *excerpts, const struct options *options,
		      GError **error)
{
	if (job->target->is_cached_copy)
		return fail(
			error,
			"%s is gone, so it cannot take a probe\nif a process still runs it, name that with -p",
			job->target->binary->path);
	for (guint i = 0; i < excerpts->len; i++) {
		const struct excerpt *excerpt = excerpts->pdata[i];

		for (guint j = 0; j < excerpt->lines->len; j++) {
			struct excerpt_line *line =
				&g_array_index(excerpt->lines, struct excerpt_line, j);

			if (line->is_probeable)
				add_line(job, excerpt->listing, line);
		}
	}
	if (!job->lines->len)
		return fail(error, "none of those lines can take a probe");
	return resolve_check_size(&options->query, counter_plan(job->counter), error);
}

/* A line with a site that the kernel refused gets no count, rather than one that is too low. */
static void fill_in(const struct job *job)
{
	for (guint i = 0; i < job->lines->len; i++) {
		const struct counted_line *counted =
			&g_array_index(job->lines, struct counted_line, i);
		uint64_t total = 0, hits;
		bool is_whole = true;

		for (guint j = 0; j < counted->tags->len; j++) {
			is_whole &= counter_hits(job->counter,
						 g_array_index(counted->tags, unsigned, j), &hits);
			total += hits;
		}
		counted->line->has_hits = is_whole;
		counted->line->hits = is_whole ? total : 0;
	}
}

static int count(struct job *job, const GPtrArray *excerpts, const struct options *options,
		 GError **error)
{
	struct session *session = add_lines(job, excerpts, options, error)
					  ? session_open(counter_plan(job->counter), options, error)
					  : NULL;

	if (!session)
		return EXIT_FAILURE;

	bool is_done = counter_start(job->counter, session, error) &&
		       counter_finish(job->counter, session, error);
	int status = session_close(session);

	if (!is_done)
		return EXIT_FAILURE;
	fill_in(job);
	excerpt_print(excerpts, options->json);
	return status;
}

int cmd_count(const struct options *options, struct targets *targets, GError **error)
{
	const struct request *request = options_request(options, 0);
	g_auto(located) located = { 0 };
	g_autoptr(GPtrArray) excerpts = excerpt_find(targets, request, &located, error);

	if (!excerpts)
		return EXIT_FAILURE;

	g_autoptr(plan_event) event = plan_event_new(&located.target->record);
	g_autoptr(counter) tallies = counter_new();
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct counted_line));

	g_array_set_clear_func(lines, clear_line);
	plan_event_rename(event, "probe", "count");
	event->spec = g_strdup(request->text);
	return count(&(struct job){ located.target, event, tallies, lines }, excerpts, options,
		     error);
}
