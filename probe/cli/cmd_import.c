/* --import. */
#include "probe/cli/change.h"
#include "probe/cli/commands.h"
#include "probe/plan/planfile.h"
#include "probe/resolve/adopt.h"
#include "probe/resolve/resolve.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static GPtrArray *read_plan(const char *path, GError **error)
{
	FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	/* One byte more than is allowed tells a plan that is too large. Unused pages cost nothing.
	 */
	g_autofree char *text = g_malloc(PLANFILE_MAX_SIZE + 2);
	size_t size = stream ? fread(text, 1, PLANFILE_MAX_SIZE + 1, stream) : 0;
	bool is_read = stream && !ferror(stream);

	if (!is_read)
		g_set_error(error, FAILURE, FAILURE_REFUSED, "cannot read %s: %s", path,
			    g_strerror(errno));
	if (stream && stream != stdin)
		fclose(stream);
	text[size] = '\0';
	return is_read ? planfile_parse(text, size, error) : NULL;
}

static bool adopt_event(const struct options *options, struct targets *targets,
			struct plan_event *event, GError **error)
{
	struct request request = *options_request(options, 0);

	if (event->binary.kind != TARGET_USER)
		return adopt_for_kernel(event, error);

	g_autofree char *planned = g_strdup(event->binary.path);
	bool is_chosen = request.exec;

	request.exec = request.exec ?: planned;

	struct target *target = target_first(targets, &request, error);

	if (!target && !is_chosen)
		failure_hint(error, "if it is at another path here, name that with -x");
	return target && adopt_for_binary(target, event, error);
}

static bool import(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(GPtrArray) events = read_plan(options_request(options, 0)->text, error);
	g_autoptr(plan) plan = plan_new();

	if (!events)
		return false;
	if (!events->len)
		return fail(error, "the plan has no events");
	for (guint i = 0; i < events->len; i++)
		g_ptr_array_add(plan->add, plan_event_ref(events->pdata[i]));
	if (!resolve_check_size(&options->query, plan, error))
		return false;
	for (guint i = 0; i < events->len; i++)
		if (!adopt_event(options, targets, events->pdata[i], error))
			return false;

	g_autoptr(apply) apply = change_begin(options, error);

	if (!apply || !change_commit(apply, plan, error))
		return false;
	change_report(options, plan);
	return true;
}

int cmd_import(const struct options *options, struct targets *targets, GError **error)
{
	return exit_status(import(options, targets, error));
}
