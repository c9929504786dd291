/* --trace and --trace-plan. */
#include "probe/cli/commands.h"
#include "probe/view/loop.h"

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

int cmd_trace(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(where) condition = options->where ? where_parse(options->where, error) : NULL;
	g_auto(subjects) subjects = subjects_new();
	struct trace_request request = options_trace_request(options, targets);

	request.where = condition;
	if ((options->where && !condition) || !gather(options, targets, &subjects, error))
		return EXIT_FAILURE;

	g_autoptr(tracer) tracer = tracer_open(&subjects, &request, error);

	if (!tracer || !loop_run(tracer, options->json, options->max_hits, error))
		return EXIT_FAILURE;
	return tracer_close(tracer);
}
