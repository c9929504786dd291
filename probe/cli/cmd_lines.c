/* -L. */
#include "probe/cli/commands.h"
#include "probe/listing/excerpt.h"

int cmd_lines(const struct options *options, struct targets *targets, GError **error)
{
	g_auto(located) located = { 0 };
	g_autoptr(GPtrArray) excerpts =
		excerpt_find(targets, options_request(options, 0), &located, error);

	if (excerpts && options->json)
		excerpt_judge(excerpts, located.target, targets->query);
	if (excerpts)
		excerpt_print(excerpts, options->json);
	return exit_status(excerpts);
}
