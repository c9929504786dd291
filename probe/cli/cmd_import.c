/* --import. */
#include "probe/cli/change.h"
#include "probe/cli/commands.h"
#include "probe/resolve/imported.h"

static bool import(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(plan) plan = imported_read(targets, options_request(options, 0), error);
	g_autoptr(apply) apply = plan ? change_begin(options, error) : NULL;

	if (!apply || !change_commit(options, apply, plan, error))
		return false;
	change_report(options, plan);
	return true;
}

int cmd_import(const struct options *options, struct targets *targets, GError **error)
{
	return exit_status(import(options, targets, error));
}
