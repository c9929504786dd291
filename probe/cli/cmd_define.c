/* -D. */
#include "probe/base/json.h"
#include "probe/cli/commands.h"
#include "probe/plan/exactness.h"
#include "probe/plan/planfile.h"
#include "probe/resolve/define.h"

#include <string.h>

/* The path that leads to the file from here. */
static bool choose_path(struct plan_event *event, GError **error)
{
	const char *path = event->binary.reach ?: event->binary.path;

	g_autoptr(GString) shown = g_string_new(NULL);

	report_escape(shown, path, strlen(path));
	if (!definition_path_is_plain(path) || strcmp(shown->str, path) != 0)
		return fail(error,
			    "the kernel cannot parse the path '%s' in a definition\n"
			    "adding the probe works all the same, and so does -D with --json",
			    shown->str);
	for (guint i = 0; i < event->sites->len; i++) {
		struct event_def *def = ((struct plan_site *)event->sites->pdata[i])->def;

		g_free(def->path);
		def->path = g_strdup(path);
	}
	return true;
}

static void print_definitions(const struct plan_event *event)
{
	for (guint i = 0; i < event->sites->len; i++) {
		g_autofree char *line =
			definition_format(((struct plan_site *)event->sites->pdata[i])->def);

		report_output("%s", line);
	}
}

/* The kernel reads the key `probes`, and each is a place and its arguments. */
static void print_bootconfig(const struct plan_event *event)
{
	g_autoptr(GString) probes = g_string_new(NULL);

	for (guint i = 0; i < event->sites->len; i++) {
		const struct event_def *def = ((struct plan_site *)event->sites->pdata[i])->def;
		g_autofree char *line = definition_format(def);
		const char *place = strchr(line, ' ') + 1;
		int length = (int)strcspn(place, " ");

		g_string_append_printf(probes, "%s'%.*s%s%s'", i ? ", " : "", length, place,
				       def->is_return ? "%return" : "", place + length);
	}
	report_output("ftrace.event.kprobes.%s.probes = %s", event->name, probes->str);
}

static bool prepare(const struct options *options, struct plan *plan, GError **error)
{
	for (guint i = 0; !options->json && i < plan->add->len; i++) {
		struct plan_event *event = plan->add->pdata[i];

		if (event->binary.kind != TARGET_USER)
			continue;
		if (options->bootconfig)
			return fail(
				error,
				"--bootconfig is for kernel probes: the boot configuration has no uprobes");
		if (!choose_path(event, error))
			return false;
	}
	return true;
}

int cmd_define(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(plan) plan = plan_new();

	if (!define_requests(targets, options->requests, plan, error) ||
	    !prepare(options, plan, error))
		return EXIT_FAILURE;
	exactness_warn(plan);
	report_warnings(plan->warnings);
	if (options->json)
		json_print(planfile_format(plan->add, false));
	for (guint i = 0; !options->json && i < plan->add->len; i++)
		(options->bootconfig ? print_bootconfig : print_definitions)(plan->add->pdata[i]);
	return EXIT_SUCCESS;
}
