/* --profile: the calls of a function, and within them a timer and the spans of threads off a CPU.
 */
#include "probe/capture/arrangement.h"
#include "probe/capture/hidden.h"
#include "probe/cli/commands.h"
#include "probe/listing/excerpt.h"
#include "probe/resolve/callgraph.h"
#include "probe/trace/loop.h"
#include "probe/view/profile.h"
#include "tracefs/tracefile.h"

/* 997 Hz, which no periodic work keeps step with. */
#define PERIOD_NS 1003009

static const struct callgraph_function *top_of(const struct subjects *subjects)
{
	return ((const struct resolution *)subjects->resolutions->pdata[0])->call;
}

static bool is_in_go(const struct subjects *subjects)
{
	return function_language(top_of(subjects)->function)->moves_stacks;
}

/* A goroutine that waits for anything but a system call leaves its thread to the others. */
static bool add_parking(struct subjects *subjects, struct targets *targets, GError **error)
{
	struct target *target =
		((const struct resolution *)subjects->resolutions->pdata[0])->located.target;

	if (!is_in_go(subjects))
		return true;

	struct resolution *parking = resolve_in(
		target, targets->query, spec_of_return("runtime.gopark", "$duration"), error);

	if (parking)
		g_ptr_array_add(subjects->resolutions, parking);
	return parking;
}

static bool gather(const struct options *options, struct targets *targets,
		   struct subjects *subjects, GError **error)
{
	static const struct request off_cpu[] = {
		{ "sched:sched_switch key=prev_pid " PROFILE_STATE "=prev_state",
		  .use = REQUEST_FROM },
		{ "sched:sched_switch key=next_pid", .use = REQUEST_TO },
	};
	struct callgraph_request calls = { "--profile", options_request(options, 0), .depth = 1 };

	subjects->judged = SUBJECT_CALL;
	if (!callgraph_resolve(targets, &calls, subjects->resolutions, NULL, error) ||
	    !add_parking(subjects, targets, error) || !tracefile_check(error) ||
	    !subjects_add(subjects, targets, &off_cpu[0], error) ||
	    !subjects_add(subjects, targets, &off_cpu[1], error))
		return false;
	g_ptr_array_add(subjects->existing, existing_timer(PERIOD_NS));
	return arrangement_make(subjects, targets->query, error) &&
	       hidden_resolve(subjects, targets->query, error);
}

/* Without the source, the lines are shown by their numbers. */
static GPtrArray *find_source(const struct options *options, struct targets *targets,
			      struct located *located, GArray *lines)
{
	struct request request = *options_request(options, 0);
	g_autoptr(spec) spec = spec_parse(request.text, NULL);
	g_autofree char *point = spec_format_point(spec);
	g_autoptr(GError) reason = NULL;

	request.text = point;

	GPtrArray *excerpts = excerpt_find(targets, &request, located, &reason);

	if (!excerpts)
		report_verbose("%s", reason->message);
	for (guint i = 0; excerpts && i < excerpts->len; i++) {
		const struct excerpt *excerpt = excerpts->pdata[i];
		guint count = excerpt->lines->len;

		while (count &&
		       !g_array_index(excerpt->lines, struct excerpt_line, count - 1).is_probeable)
			count--;
		for (guint j = 0; j < count; j++) {
			const struct excerpt_line *line =
				&g_array_index(excerpt->lines, struct excerpt_line, j);
			struct profile_source_line shown = {
				excerpt->listing->file->name, line->text, line->number,
				line->number - excerpt->listing->declared_line
			};

			g_array_append_val(lines, shown);
		}
	}
	return excerpts;
}

int cmd_profile(const struct options *options, struct targets *targets, GError **error)
{
	g_auto(subjects) subjects = subjects_new();
	struct trace_request request = options_trace_request(options, targets);

	if (!gather(options, targets, &subjects, error))
		return EXIT_FAILURE;
	request.call_depth = 1;
	request.is_profile = request.with_stacks = true;

	g_auto(located) located = { 0 };
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct profile_source_line));
	/* The lines' text is theirs. */
	G_GNUC_UNUSED g_autoptr(GPtrArray) excerpts =
		options_syntax(options) == SYNTAX_TEXT
			? find_source(options, targets, &located, lines)
			: NULL;
	g_autoptr(tracer) tracer = tracer_open(&subjects, &request, error);
	g_autoptr(view) view =
		profile_new(options_syntax(options),
			    &(struct profile_setting){ top_of(&subjects)->name, PERIOD_NS,
						       is_in_go(&subjects), lines, options->top });

	return tracer && loop_run(tracer, view,
				  (struct loop_limits){ .max_hits = options->max_hits }, error)
		       ? tracer_close(tracer)
		       : EXIT_FAILURE;
}
