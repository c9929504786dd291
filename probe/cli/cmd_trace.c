/* --trace. */
#include "probe/cli/commands.h"
#include "probe/resolve/resolve.h"
#include "probe/trace/loop.h"

static int trace(const struct options *options, struct captures *captures,
		 struct hit_options *printing, GError **error)
{
	struct session *session = session_open(captures_plan(captures), options, error);

	if (!session)
		return EXIT_FAILURE;
	if (printing->map && options->query.pid)
		codemap_add_process(printing->map, options->query.pid);

	bool is_done =
		captures_attach(captures, session, error) && loop_run(session, printing, error);
	int status = session_close(session);

	return is_done ? status : EXIT_FAILURE;
}

int cmd_trace(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(where) condition = options->where ? where_parse(options->where, error) : NULL;
	g_autoptr(plan) wanted = plan_new();

	if ((options->where && !condition) ||
	    !resolve_all(targets, options->requests, wanted, error))
		return EXIT_FAILURE;

	g_autoptr(codemap) map = options->stack ? codemap_new(options->query.symfs) : NULL;
	g_autoptr(captures) fetches = captures_new(wanted, condition, map, error);
	struct hit_options printing = { .captures = fetches,
					.where = condition,
					.map = map,
					.json = options->json,
					.max_hits = options->max_hits };

	if (!fetches)
		return EXIT_FAILURE;
	report_warnings(wanted->warnings);
	return trace(options, fetches, &printing, error);
}
