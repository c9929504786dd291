/* --trace and --trace-plan. */
#include "probe/cli/commands.h"
#include "probe/view/lines.h"
#include "probe/view/loop.h"
#include "probe/view/perfetto.h"
#include "probe/view/summary.h"

static bool gather(const struct options *options, struct targets *targets,
		   struct subjects *subjects, GError **error)
{
	for (guint i = 0; i < options->requests->len; i++) {
		const struct request *request = options_request(options, i);

		if (!(request->is_plan ? subjects_add_plan : subjects_add)(subjects, targets,
									   request, error))
			return false;
	}
	return subjects_check_size(subjects, targets->query, error);
}

static struct view *new_view(const struct options *options, const struct trace_request *request,
			     const struct tracer *tracer)
{
	enum syntax syntax = options_syntax(options);
	struct view *view = request->summary		? summary_new(syntax, request->summary,
								      tracer_captures(tracer), options->top)
			    : syntax == SYNTAX_PERFETTO ? perfetto_new()
							: lines_new(syntax);

	view->is_pretty = options->query.is_pretty;
	return view;
}

int cmd_trace(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(where) condition =
		options->where->len ? where_parse_all(options->where, error) : NULL;
	g_auto(subjects) subjects = subjects_new();
	struct trace_request request = options_trace_request(options, targets);
	struct summary_request summary = { options->by ?: (char *[]){ NULL }, options->hist,
					   request.with_stacks || options->max_hits };

	request.where = condition;
	request.summary = options_summarises(options) ? &summary : NULL;
	if ((options->where->len && !condition) || !gather(options, targets, &subjects, error))
		return EXIT_FAILURE;

	g_autoptr(tracer) tracer = tracer_open(&subjects, &request, error);
	g_autoptr(view) view = tracer ? new_view(options, &request, tracer) : NULL;

	if (!tracer ||
	    !loop_run(tracer, view, (struct loop_limits){ options->max_hits, options->interval },
		      error))
		return EXIT_FAILURE;
	return tracer_close(tracer);
}
