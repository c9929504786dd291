/* --trace, --trace-plan, and spans. */
#include "probe/capture/arrangement.h"
#include "probe/capture/hidden.h"
#include "probe/cli/commands.h"
#include "probe/resolve/callgraph.h"
#include "probe/trace/loop.h"
#include "probe/view/lines.h"
#include "probe/view/perfetto.h"
#include "probe/view/summary.h"

static bool gather(const struct options *options, struct targets *targets,
		   struct subjects *subjects, GError **error)
{
	struct callgraph_request within = { "--within",
					    options_find_request(options, REQUEST_WITHIN),
					    .depth = 1, .has_no_parameters = true };

	subjects->is_pending = options->pending;
	if (within.top && !callgraph_resolve(targets, &within, subjects->resolutions, NULL, error))
		return false;
	for (guint i = 0; i < options->requests->len; i++) {
		const struct request *request = options_request(options, i);

		if (request != within.top &&
		    !(request->use == REQUEST_PLAN ? subjects_add_plan : subjects_add)(
			    subjects, targets, request, error))
			return false;
	}
	return subjects_check_size(subjects, targets->query, error) &&
	       arrangement_make(subjects, targets->query, error);
}

static struct view *new_view(const struct options *options, const struct tracer *tracer)
{
	enum syntax syntax = options_syntax(options);
	struct view *view;

	if (options_summarises(options))
		view = summary_new(syntax, &options->query.selection,
				   tracer_captures(tracer)->events, options->order, options->top);
	else
		view = syntax == SYNTAX_PERFETTO ? perfetto_new() : lines_new(syntax);
	view->is_pretty = options->query.is_pretty;
	return view;
}

int cmd_trace(const struct options *options, struct targets *targets, GError **error)
{
	g_auto(subjects) subjects = subjects_new();
	struct trace_request request = options_trace_request(options, targets);

	if (!gather(options, targets, &subjects, error) ||
	    !hidden_resolve(&subjects, targets->query, error))
		return EXIT_FAILURE;
	request.call_depth = subjects.of_calls != NULL;
	for (guint i = 0; !subjects.span_key && i < subjects.resolutions->len; i++)
		resolve_pair_for_counting(subjects.resolutions->pdata[i], targets->query);

	g_autoptr(tracer) tracer = tracer_open(&subjects, &request, error);
	g_autoptr(view) view = tracer ? new_view(options, tracer) : NULL;

	if (tracer && options->wall_clock)
		lines_use_wall_clock(tracer_now(tracer));
	if (!tracer ||
	    !loop_run(tracer, view, (struct loop_limits){ options->max_hits, options->interval },
		      error))
		return EXIT_FAILURE;
	return tracer_close(tracer);
}
