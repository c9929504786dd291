#include "probe/cli/optionrules.h"

#include "dwarf/base/failure.h"

static bool watches_program(const struct options *options)
{
	for (guint i = 0; i < options->requests->len; i++)
		if (options_request(options, i)->use == REQUEST_WATCH &&
		    options_request(options, i)->exec)
			return true;
	return false;
}

bool optionrules_check(const struct options *options, GError **error)
{
	enum mode mode = options->mode;
	bool has_from = options_find_request(options, REQUEST_FROM);
	bool has_to = options_find_request(options, REQUEST_TO);
	const struct request *watch = options_find_request(options, REQUEST_WATCH);
	bool prints = mode == MODE_PRINT;
	const struct {
		bool is_given, is_allowed;
		const char *complaint;
	} rules[] = {
		{ true, mode != MODE_NONE, "there is nothing to do: give a spec or a mode" },
		{ options->count, mode == MODE_COUNT || mode == MODE_TRACE || mode == MODE_CALLS,
		  "--count goes with --trace or --calls, or with -L as in `probe -x PROG -L FUNC --count -- CMD`" },
		{ has_from || has_to, has_from && has_to, "a span takes both --from and --to" },
		{ has_from,
		  !options_find_request(options, REQUEST_PLAIN) &&
			  !options_find_request(options, REQUEST_PLAN),
		  "--from and --to cannot be used together with --trace" },
		{ watch != NULL, !has_from && !options->pending && !options->cgroup,
		  "--watch cannot be used together with --from, --pending or --cgroup" },
		{ watch != NULL, options->engine != ENGINE_TRACEFS,
		  "--watch takes BPF, so it cannot be used together with --engine=tracefs" },
		{ watches_program(options), options->processes->len || options->command,
		  "--watch is of a running program: name it with -p, or give its command after `--`" },
		{ prints && (options->max_hits || options->duration > 0), options->interval > 0,
		  "--print is done at once, unless it has an --interval" },
		{ options->pending || options_find_request(options, REQUEST_WITHIN),
		  mode == MODE_TRACE,
		  "--pending and --within go with --trace, or with --from and --to" },
		{ options->pending, options->interval == 0,
		  "--pending is of the end of the trace, so it cannot be used together with --interval" },
		{ options->where->len || (options->max_hits && !prints),
		  mode == MODE_TRACE || mode == MODE_CALLS || mode == MODE_PROFILE,
		  "--where and --max-hits go with --trace, --calls or --profile" },
		{ options->stack || options->hist || options->by || options->has_order ||
			  (options->top && mode != MODE_PROFILE) ||
			  (options->interval > 0 && !prints),
		  mode == MODE_TRACE,
		  "--stack, --hist, --by, --sort, --top and --interval go with --trace" },
		{ options->order != HISTOGRAM_COUNT, options->hist != NULL,
		  "--sort sum, max and mean are of the values of --hist" },
		{ mode == MODE_PROFILE, options->engine != ENGINE_TRACEFS,
		  "--profile takes BPF, so it cannot be used together with --engine=tracefs" },
		{ options->stack, !options_summarises(options),
		  "a summary has no hits to show the stacks of: --by stack counts by them" },
		{ options->depth || options->also->len || options->errors, mode == MODE_CALLS,
		  "--depth, --also and --errors go with --calls" },
		{ options->cgroup != NULL,
		  options_watches_hits(options) && !options->command && !options->processes->len &&
			  !options->query.target_ns,
		  "--cgroup goes with " OPTIONS_WATCHING ", without a command, -p or --target-ns" },
		{ options->cgroup != NULL, options->engine != ENGINE_TRACEFS,
		  "--cgroup takes BPF, so it cannot be used together with --engine=tracefs" },
		{ options->wall_clock,
		  (mode == MODE_TRACE || mode == MODE_CALLS || prints) &&
			  options->format == FORMAT_OWN,
		  "--wall-clock goes with --trace or --calls, without --format" },
		{ options->duration > 0, options_watches_hits(options) || prints,
		  "--duration goes with " OPTIONS_WATCHING },
		{ options->engine == ENGINE_BPF || options->max_rate, options_watches_hits(options),
		  "--engine=bpf and --max-rate go with " OPTIONS_WATCHING },
		{ options->format == FORMAT_PERFETTO,
		  (mode == MODE_CALLS && !options->count) ||
			  (mode == MODE_TRACE && !options_summarises(options)),
		  "--format perfetto goes with --calls or --trace, without a summary" },
		{ options->format == FORMAT_FOLDED,
		  options_is_by_stack(options) || mode == MODE_PROFILE,
		  "--format folded goes with --by stack, or with --profile" },
		{ options->format != FORMAT_OWN, !options->json,
		  "--format cannot be used together with --json" },
		{ options->format == FORMAT_LCOV, mode == MODE_COUNT,
		  "--format lcov goes with -L --count" },
		{ options->filter != NULL, mode != MODE_TRACE,
		  "--filter chooses names for -V and -F; --where chooses hits" },
		{ options->objdump != NULL, mode == MODE_DISASM, "--objdump goes with --disasm" },
		{ options->bootconfig, mode == MODE_DEFINE && !options->json,
		  "--bootconfig goes with -D, without --json" },
		{ options->dry_run, !options_watches_hits(options),
		  "a trace has no dry run: -D shows what a spec becomes" },
		{ options->processes->len, !options->query.target_ns,
		  "-p cannot be used together with --target-ns" },
	};

	if (mode == MODE_HELP || mode == MODE_VERSION)
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
		if (rules[i].is_given && !rules[i].is_allowed)
			return fail_as(FAILURE_USAGE, error, "%s", rules[i].complaint);
	return true;
}
