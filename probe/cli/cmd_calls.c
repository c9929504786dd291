/* --calls. */
#include "probe/capture/hidden.h"
#include "probe/cli/commands.h"
#include "probe/resolve/callgraph.h"
#include "probe/trace/loop.h"
#include "probe/view/calls.h"
#include "probe/view/lines.h"

#define DEFAULT_DEPTH 3

static int compare_names(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return g_strcmp0(a, b);
}

static gboolean name_function(void *name, void *reason, void *names)
{
	g_string_append_printf(names, " %s", (const char *)name);
	report_verbose("%s is left out: %s", (const char *)name, (const char *)reason);
	return FALSE;
}

static void report_left_out(GTree *left_out, const struct captures *captures)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];

		if (capture->event->is_incomplete)
			g_tree_replace(left_out, g_strdup(capture->resolution->call->name),
				       g_strdup("the kernel allows no probe there"));
	}
	g_tree_foreach(left_out, name_function, names);
	if (names->len)
		report_warning(
			"these cannot be probed, so they and the calls below them are left out:%s\n-v says why",
			names->str);
}

int cmd_calls(const struct options *options, struct targets *targets, GError **error)
{
	g_auto(subjects) subjects = subjects_new();
	g_autoptr(GTree) left_out = g_tree_new_full(compare_names, NULL, g_free, g_free);
	struct trace_request request = options_trace_request(options, targets);
	struct callgraph_request graph = { "--calls", options_request(options, 0), options->also,
					   .depth = options->depth ?: DEFAULT_DEPTH };

	subjects.judged = SUBJECT_CALL;
	if (!callgraph_resolve(targets, &graph, subjects.resolutions, left_out, error) ||
	    !hidden_resolve(&subjects, targets->query, error))
		return EXIT_FAILURE;
	report_verbose("probing %u functions", subjects.resolutions->len);
	request.call_depth = graph.depth;

	g_autoptr(tracer) tracer = tracer_open(&subjects, &request, error);

	if (!tracer)
		return EXIT_FAILURE;
	report_left_out(left_out, tracer_captures(tracer));
	if (options->wall_clock)
		lines_use_wall_clock(tracer_now(tracer));

	g_autoptr(view) view = calls_new(&(struct calls_options){
		options_syntax(options), options->errors, options->count });

	return loop_run(tracer, view, (struct loop_limits){ .max_hits = options->max_hits }, error)
		       ? tracer_close(tracer)
		       : EXIT_FAILURE;
}
