#include "probe/resolve/imported.h"

#include "probe/plan/planfile.h"
#include "probe/resolve/adopt.h"
#include "probe/resolve/define.h"
#include "probe/resolve/target_kernel.h"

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

struct target *imported_target(struct targets *targets, const struct request *request,
			       const struct plan_event *event, GError **error)
{
	if (event->binary.kind != TARGET_USER)
		return target_kernel_open(targets, event->binary.module, error);

	struct target *target = target_first(
		targets, &(struct request){ .exec = request->exec ?: event->binary.path }, error);

	if (!target && !request->exec)
		failure_hint(error, "if it is at another path here, name that with -x");
	return target;
}

static bool adopt(struct targets *targets, const struct request *request, struct plan_event *event,
		  GError **error)
{
	if (event->binary.kind != TARGET_USER)
		return adopt_for_kernel(event, error);

	struct target *target = imported_target(targets, request, event, error);

	return target && adopt_for_binary(target, event, error) &&
	       adopt_check_seccomp(event, targets->query, error) &&
	       (targets->query->setting.has_decoder ||
		adopt_check_loads(target->binary, event, error));
}

struct plan *imported_read(struct targets *targets, const struct request *request, GError **error)
{
	g_autoptr(GPtrArray) events = read_plan(request->text, error);
	g_autoptr(plan) plan = plan_new();

	if (!events)
		return NULL;
	for (guint i = 0; i < events->len; i++)
		g_ptr_array_add(plan->add, plan_event_ref(events->pdata[i]));

	bool is_good = events->len ? define_check_size(targets->query, plan, error)
				   : fail(error, "the plan has no events");

	for (guint i = 0; is_good && i < events->len; i++)
		is_good = adopt(targets, request, events->pdata[i], error);
	return is_good ? g_steal_pointer(&plan) : NULL;
}
