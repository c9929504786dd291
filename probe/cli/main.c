#include "dwarf/base/progress.h"
#include "probe/cli/commands.h"
#include "probe/cli/optionrules.h"
#include "probe/cli/optiontable.h"
#include "probe/resolve/processes.h"

#include <errno.h>
#include <stdio.h>

static int show_help(const struct options *options G_GNUC_UNUSED,
		     struct targets *targets G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	optiontable_print_help();
	return EXIT_SUCCESS;
}

static int show_version(const struct options *options G_GNUC_UNUSED,
			struct targets *targets G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	puts("probe " PROBE_VERSION);
	return EXIT_SUCCESS;
}

static int (*const commands[])(const struct options *, struct targets *, GError **) = {
	[MODE_CHANGE] = cmd_change,	  [MODE_DEFINE] = cmd_define,
	[MODE_LIST] = cmd_list,		  [MODE_LINES] = cmd_lines,
	[MODE_VARIABLES] = cmd_variables, [MODE_FUNCTIONS] = cmd_functions,
	[MODE_TRACE] = cmd_trace,	  [MODE_COUNT] = cmd_count,
	[MODE_DISASM] = cmd_disasm,	  [MODE_BUILD_IDS] = cmd_build_ids,
	[MODE_REFRESH] = cmd_refresh,	  [MODE_IMPORT] = cmd_import,
	[MODE_HELP] = show_help,	  [MODE_VERSION] = show_version,
	[MODE_CALLS] = cmd_calls,	  [MODE_PROFILE] = cmd_profile,
	[MODE_PRINT] = cmd_print,
};

static bool find_processes(struct options *options, GError **error)
{
	return (options->cgroup ? processes_find_cgroup(&options->query, options->cgroup, error)
				: processes_find(&options->query, options->processes, error)) &&
	       ((options->mode == MODE_TRACE && !options_find_request(options, REQUEST_WITHIN)) ||
		options->mode == MODE_PRINT || options->query.kernel ||
		processes_check_alike(&options->query, error));
}

int main(int argc, char **argv)
{
	g_auto(options) options = { 0 };
	g_autoptr(GError) error = NULL;
	int status = EXIT_USAGE;

	if (options_parse(argc, argv, &options, &error) && optionrules_check(&options, &error)) {
		g_autoptr(targets) targets = targets_new(&options.query);

		report_init(options.verbosity);
		status = EXIT_FAILURE;
		if (selection_parse(&options.query.selection, options.where, options.by,
				    options.hist, &error) &&
		    find_processes(&options, &error))
			status = commands[options.mode](&options, targets, &error);
		progress_end();
	} else {
		failure_hint(&error, "`probe --help` lists the options");
	}
	if ((fflush(stdout) || ferror(stdout)) && !error)
		status =
			exit_status(fail(&error, "cannot write the output: %s", g_strerror(errno)));
	if (error)
		report_error(error->message);
	return g_error_matches(error, FAILURE, FAILURE_USAGE) ? EXIT_USAGE : status;
}
