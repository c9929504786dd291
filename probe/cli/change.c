#include "probe/cli/change.h"

#include "dwarf/base/failure.h"
#include "probe/base/json.h"
#include "probe/install/pager.h"
#include "probe/plan/exactness.h"
#include "probe/plan/planfile.h"

#include <errno.h>
#include <stdio.h>

bool change_write_events(const GPtrArray *events, GError **error)
{
	json_print(planfile_format(events, false));
	return (fflush(stdout) == 0 && !ferror(stdout)) ||
	       fail(error, "cannot write the output, so nothing was changed: %s",
		    g_strerror(errno));
}

static bool write_change(const struct plan *plan, GError **error)
{
	return change_write_events(plan->add->len ? plan->add : plan->remove, error);
}

static bool write_additions(const struct plan *plan, GError **error)
{
	return change_write_events(plan->add, error);
}

struct apply *change_begin(const struct options *options, GError **error)
{
	bool is_refresh = options->mode == MODE_REFRESH;
	/* A refreshed spec may need one more event than before, under any free name. */
	struct apply_options wanted = { .force = options->query.force || is_refresh,
					.dry_run = options->dry_run };

	if (options->json)
		wanted.confirm = is_refresh ? write_additions : write_change;

	struct apply *apply = apply_begin(&wanted, error);
	guint count = apply ? apply_leftovers(apply)->len : 0;

	if (count)
		report_warning("removed %u event%s that a killed probe command had left behind",
			       count, count > 1 ? "s" : "");
	return apply;
}

bool change_commit(const struct options *options, struct apply *apply, struct plan *plan,
		   GError **error)
{
	bool is_done = (options->query.force || pager_check(plan->add, error)) &&
		       apply_commit(apply, plan, error);

	if (is_done)
		exactness_warn(plan);
	report_warnings(plan->warnings);
	return is_done;
}

char *change_event_line(const struct plan_event *event, const char *point, const char *where,
			const char *arguments)
{
	g_autofree char *name = g_strconcat(event->group, ":", event->name, NULL);
	bool has_arguments = arguments && *arguments;

	return g_strdup_printf("  %-20s (on %s%s%s%s%s)", name, point, where ? " in " : "",
			       where ?: "", has_arguments ? " with " : "",
			       has_arguments ? arguments : "");
}

const char *change_event_place(const struct plan_event *event)
{
	return event->binary.kind == TARGET_USER ? event->binary.path : event->binary.module;
}

char *change_field_names(const struct event_def *def)
{
	GString *names = g_string_new(NULL);

	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		g_string_append_printf(names, "%s%s", i ? " " : "", arg->name ?: arg->fetch);
	}
	return g_string_free(names, false);
}

static void report_added(const GPtrArray *events, bool dry_run)
{
	const struct plan_event *first = events->pdata[0];
	g_autoptr(GString) hint = g_string_new(NULL);

	report_line("Added new event%s:", events->len > 1 || first->sites->len > 1 ? "s" : "");
	for (guint e = 0; e < events->len; e++) {
		const struct plan_event *event = events->pdata[e];

		for (guint s = 0; s < event->sites->len; s++) {
			const struct plan_site *site = event->sites->pdata[s];
			g_autofree char *fields = change_field_names(site->def);
			g_autofree char *line = change_event_line(event, event->asked_point ?: site->point ?: "?",
								  change_event_place(event), event->asked_arguments ?: fields);

			report_line("%s", line);
		}
		g_string_append_printf(hint, " -e %s:%s", event->group, event->name);
	}
	report_line("%s", "");
	if (dry_run)
		report_line("This was a dry run: the kernel has not changed.");
	else
		report_line("Record it with:  perf record%s -aR sleep 1", hint->str);
}

void change_report(const struct options *options, const struct plan *plan)
{
	if (options->json)
		return;
	for (guint i = 0; i < plan->remove->len; i++) {
		const struct plan_event *event = plan->remove->pdata[i];

		report_line("Removed event: %s:%s", event->group, event->name);
	}
	if (plan->add->len)
		report_added(plan->add, options->dry_run);
	else if (options->dry_run)
		report_line("This was a dry run: the kernel has not changed.");
}
