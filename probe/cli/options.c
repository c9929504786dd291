#include "probe/cli/options.h"

#include "dwarf/base/failure.h"
#include "probe/cli/optiontable.h"

#include <getopt.h>
#include <string.h>
#include <unistd.h>

#define POSITIONAL 1
#define MAX_SECONDS 1e9
#define MIN_INTERVAL 0.1
#define MAX_DEPTH 64
#define DEFAULT_MAX_PROBES 1000
#define DEFAULT_MAX_PROBES_OF_CALLS 5000

#define misuse(error, ...) fail_as(FAILURE_USAGE, error, __VA_ARGS__)

struct parser {
	struct options *options;
	struct request target; /* the last -x or -m */
	bool target_is_used, has_exec, has_chosen_pretty;
	const char *mode_name;
	GPtrArray *words;
	GHashTable *values; /* of the options so far, by their struct option_entry */
};

const struct request *options_request(const struct options *options, guint position)
{
	return &g_array_index(options->requests, struct request, position);
}

const struct request *options_find_request(const struct options *options, enum request_use use)
{
	for (guint i = 0; i < options->requests->len; i++)
		if (options_request(options, i)->use == use)
			return options_request(options, i);
	return NULL;
}

static enum request_use use_of(int key)
{
	switch (key) {
	case OPTION_TRACE_PLAN:
		return REQUEST_PLAN;
	case OPTION_FROM:
		return REQUEST_FROM;
	case OPTION_TO:
		return REQUEST_TO;
	case OPTION_WATCH:
		return REQUEST_WATCH;
	default:
		return REQUEST_PLAIN;
	}
}

static void add_request(struct parser *parser, const char *text, enum request_use use)
{
	struct request request = { text, parser->target.exec, parser->target.module, use,
				   parser->target.is_kernel };

	g_array_append_val(parser->options->requests, request);
	parser->target_is_used = true;
}

static enum mode mode_of(int key)
{
	static const struct {
		int key;
		enum mode mode;
	} modes[] = {
		{ 'a', MODE_CHANGE },
		{ 'd', MODE_CHANGE },
		{ 'D', MODE_DEFINE },
		{ 'l', MODE_LIST },
		{ 'L', MODE_LINES },
		{ 'V', MODE_VARIABLES },
		{ 'F', MODE_FUNCTIONS },
		{ OPTION_TRACE, MODE_TRACE },
		{ OPTION_TRACE_PLAN, MODE_TRACE },
		{ OPTION_FROM, MODE_TRACE },
		{ OPTION_TO, MODE_TRACE },
		{ OPTION_WATCH, MODE_TRACE },
		{ OPTION_PRINT, MODE_PRINT },
		{ OPTION_CALLS, MODE_CALLS },
		{ OPTION_PROFILE, MODE_PROFILE },
		{ OPTION_DISASM, MODE_DISASM },
		{ OPTION_BUILDID_LIST, MODE_BUILD_IDS },
		{ OPTION_REFRESH, MODE_REFRESH },
		{ OPTION_IMPORT, MODE_IMPORT },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		if (modes[i].key == key)
			return modes[i].mode;
	return MODE_NONE;
}

static bool takes_specs(enum mode mode)
{
	return mode == MODE_CHANGE || mode == MODE_DEFINE || mode == MODE_TRACE ||
	       mode == MODE_PRINT;
}

bool options_watches_hits(const struct options *options)
{
	return options->mode == MODE_TRACE || options->mode == MODE_CALLS ||
	       options->mode == MODE_PROFILE || options->count;
}

static bool choose_mode(struct parser *parser, const struct option_entry *entry, const char *text,
			GError **error)
{
	struct options *options = parser->options;
	enum mode mode = mode_of(entry->key);

	if (options->mode && options->mode != mode)
		return misuse(error, "--%s cannot be used together with --%s", entry->name,
			      parser->mode_name);
	if (options->mode && !takes_specs(mode) && mode != MODE_VARIABLES)
		return misuse(error, "--%s can be given only once", entry->name);
	options->mode = mode;
	parser->mode_name = entry->name;
	if (entry->key == 'd')
		g_ptr_array_add(options->deletions, (char *)text);
	else
		add_request(parser, text, use_of(entry->key));
	return true;
}

static bool read_count(const struct option_entry *entry, const char *text, uint64_t most,
		       uint64_t *number, GError **error)
{
	return g_ascii_string_to_unsigned(text, 10, 1, most, number, NULL) ||
	       misuse(error, "--%s takes a whole number above 0, not '%s'", entry->name, text);
}

static bool read_pid(const struct option_entry *entry, const char *text, int *pid, GError **error)
{
	uint64_t number = 0;
	bool is_good = read_count(entry, text, INT_MAX, &number, error);

	*pid = (int)number;
	return is_good;
}

/* What has no letter is meant as a number. */
static bool read_processes(const struct option_entry *entry, const char *text, GPtrArray *processes,
			   GError **error)
{
	g_auto(GStrv) words = g_strsplit(text, ",", -1);
	int pid;

	for (char **word = words; *word; word++) {
		g_strstrip(*word);
		if (!(*word)[strspn(*word, G_CSET_DIGITS "+-.")] &&
		    !read_pid(entry, *word, &pid, error))
			return false;
		g_ptr_array_add(processes, g_strdup(*word));
	}
	return *words || read_pid(entry, text, &pid, error);
}

static bool read_seconds(const struct option_entry *entry, const char *text, double *seconds,
			 GError **error)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 }, { "ms", 1e-3 }, { "s", 1 }, { "m", 60 }, { "h", 3600 } };
	char *unit;
	double number = g_ascii_strtod(text, &unit);

	*seconds = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_str_equal(unit, units[i].name))
			*seconds = number * units[i].seconds;
	return (*seconds > 0 && *seconds < MAX_SECONDS) ||
	       misuse(error,
		      "--%s takes a number of seconds above 0, or a time such as 500ms, 5m or 1h, not '%s'",
		      entry->name, text);
}

/* It can be repeated. */
static bool read_keys(const char *text, char ***keys, GError **error)
{
	guint count = *keys ? g_strv_length(*keys) : 0;

	for (const char *at = text;; at++) {
		size_t length = lexer_span(at, ",");

		*keys = g_renew(char *, *keys, count + 2);
		(*keys)[count] = g_strstrip(g_strndup(at, length));
		(*keys)[count + 1] = NULL;
		if (!*(*keys)[count++])
			return misuse(error, "--by takes keys between commas, not '%s'", text);
		at += length;
		if (!*at)
			return true;
	}
}

static bool read_engine(const char *text, enum engine_choice *engine, GError **error)
{
	*engine = g_str_equal(text, "bpf")	 ? ENGINE_BPF
		  : g_str_equal(text, "tracefs") ? ENGINE_TRACEFS
						 : ENGINE_AUTO;
	return *engine != ENGINE_AUTO || g_str_equal(text, "auto") ||
	       misuse(error, "--engine takes auto, bpf or tracefs, not '%s'", text);
}

static bool read_format(const char *text, enum format *format, GError **error)
{
	*format = g_str_equal(text, "perfetto") ? FORMAT_PERFETTO
		  : g_str_equal(text, "folded") ? FORMAT_FOLDED
		  : g_str_equal(text, "lcov")	? FORMAT_LCOV
						: FORMAT_OWN;
	return *format != FORMAT_OWN ||
	       misuse(error, "--format takes perfetto, folded or lcov, not '%s'", text);
}

static bool read_order(const char *text, enum histogram_order *order, GError **error)
{
	static const char *const names[] = { [HISTOGRAM_COUNT] = "count",
					     [HISTOGRAM_SUM] = "sum",
					     [HISTOGRAM_MAX] = "max",
					     [HISTOGRAM_MEAN] = "mean" };

	for (*order = 0; *order < G_N_ELEMENTS(names); ++*order)
		if (g_str_equal(text, names[*order]))
			return true;
	return misuse(error, "--sort takes count, sum, max or mean, not '%s'", text);
}

static bool *flag_of(struct options *options, int key)
{
	const struct {
		int key;
		bool *flag;
	} flags[] = {
		{ 'f', &options->query.force },
		{ 'n', &options->dry_run },
		{ OPTION_JSON, &options->json },
		{ OPTION_KERNEL, &options->query.kernel },
		{ OPTION_COUNT, &options->count },
		{ OPTION_CACHE, &options->cache },
		{ OPTION_BOOTCONFIG, &options->bootconfig },
		{ OPTION_EXTERNS, &options->externs },
		{ OPTION_RANGE, &options->range },
		{ OPTION_NO_INLINES, &options->query.no_inlines },
		{ OPTION_STACK, &options->stack },
		{ OPTION_WALL_CLOCK, &options->wall_clock },
		{ OPTION_ERRORS, &options->errors },
		{ OPTION_PENDING, &options->pending },
		{ OPTION_DEMANGLE, &options->demangle },
		{ OPTION_NO_DEMANGLE, &options->demangle },
		{ OPTION_DEMANGLE_KERNEL, &options->demangle_kernel },
		{ OPTION_NO_DEMANGLE_KERNEL, &options->demangle_kernel },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
		if (flags[i].key == key)
			return flags[i].flag;
	return NULL;
}

static const char **text_of(struct options *options, int key)
{
	const struct {
		int key;
		const char **text;
	} texts[] = {
		{ 'k', &options->query.vmlinux },	 { 's', &options->query.source },
		{ OPTION_SYMFS, &options->query.symfs }, { OPTION_FILTER, &options->filter },
		{ OPTION_OBJDUMP, &options->objdump },	 { OPTION_HIST, &options->hist },
		{ OPTION_CGROUP, &options->cgroup },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (texts[i].key == key)
			return texts[i].text;
	return NULL;
}

static bool choose_verbosity(struct options *options, enum verbosity verbosity, GError **error)
{
	if (options->verbosity != VERBOSITY_NORMAL && options->verbosity != verbosity)
		return misuse(error, "--quiet cannot be used together with --verbose");
	options->verbosity = verbosity;
	return true;
}

static bool refuse_second(const struct option_entry *entry, const char *first, const char *second,
			  GError **error)
{
	if (entry->key < OPTION_TRACE)
		return misuse(error, "-%c (--%s) takes one value, and is given both '%s' and '%s'",
			      entry->key, entry->name, first, second);
	return misuse(error, "--%s takes one value, and is given both '%s' and '%s'", entry->name,
		      first, second);
}

/* An option that neither collects its values nor applies to what follows it may not have two. */
static bool check_repetition(struct parser *parser, const struct option_entry *entry,
			     const char *text, GError **error)
{
	const char *first = g_hash_table_lookup(parser->values, entry);
	int key = entry->key;

	if (key == 'x' || key == 'm')
		first = parser->target_is_used ? NULL : parser->target.exec ?: parser->target.module;
	else if (!text || key == 'p' || key == OPTION_WHERE || key == OPTION_BY ||
		 key == OPTION_ALSO)
		return true;
	g_hash_table_insert(parser->values, (void *)entry, (char *)text);
	return !first || g_str_equal(first, text) || refuse_second(entry, first, text, error);
}

static bool refuse_unused_target(const struct parser *parser, GError **error)
{
	return misuse(error, "-x and -m apply to the specs after them, and none follows '%s'",
		      parser->target.exec ?: parser->target.module);
}

static bool turn_to_kernel(struct parser *parser, GError **error)
{
	if (parser->target.exec && !parser->target_is_used)
		return refuse_unused_target(parser, error);
	parser->target = (struct request){ .module = parser->target.module, .is_kernel = true };
	return true;
}

static bool take_option(struct parser *parser, const struct option_entry *entry, const char *text,
			GError **error)
{
	struct options *options = parser->options;

	if (mode_of(entry->key))
		return choose_mode(parser, entry, text, error);
	if (!check_repetition(parser, entry, text, error))
		return false;
	if (flag_of(options, entry->key))
		*flag_of(options, entry->key) =
			entry->key != OPTION_NO_DEMANGLE && entry->key != OPTION_NO_DEMANGLE_KERNEL;
	if (text_of(options, entry->key))
		*text_of(options, entry->key) = text;
	switch (entry->key) {
	case 'x':
	case 'm':
		parser->target = entry->key == 'x' ? (struct request){ .exec = text }
						   : (struct request){ .module = text };
		parser->target_is_used = false;
		parser->has_exec |= entry->key == 'x';
		return *text || misuse(error, "--%s needs a name", entry->name);
	case OPTION_KERNEL:
		return turn_to_kernel(parser, error);
	case 'q':
	case 'v':
		return choose_verbosity(
			options, entry->key == 'q' ? VERBOSITY_QUIET : VERBOSITY_VERBOSE, error);
	case 'p':
		return read_processes(entry, text, options->processes, error);
	case OPTION_TARGET_NS:
		return read_pid(entry, text, &options->query.target_ns, error);
	case OPTION_MAX_PROBES:
		return read_count(entry, text, UINT64_MAX, &options->query.max_sites, error);
	case OPTION_MAX_HITS:
		return read_count(entry, text, UINT64_MAX, &options->max_hits, error);
	case OPTION_MAX_RATE:
		return read_count(entry, text, UINT64_MAX, &options->max_rate, error);
	case OPTION_PRETTY:
	case OPTION_NO_PRETTY:
		parser->has_chosen_pretty = true;
		options->query.is_pretty = entry->key == OPTION_PRETTY;
		return true;
	case OPTION_ENGINE:
		return read_engine(text, &options->engine, error);
	case OPTION_FORMAT:
		return read_format(text, &options->format, error);
	case OPTION_RETURNS:
		return return_method_parse(text, &options->query.returns) ||
		       misuse(error, "--returns takes auto, instructions or kernel, not '%s'",
			      text);
	case OPTION_DURATION:
		return read_seconds(entry, text, &options->duration, error);
	case OPTION_INTERVAL:
		return read_seconds(entry, text, &options->interval, error) &&
		       (options->interval >= MIN_INTERVAL ||
			misuse(error, "--interval takes at least %g seconds", MIN_INTERVAL));
	case OPTION_BY:
		return read_keys(text, &options->by, error);
	case OPTION_SORT:
		options->has_order = true;
		return read_order(text, &options->order, error);
	case OPTION_WITHIN:
		if (!options_find_request(options, REQUEST_WITHIN))
			add_request(parser, text, REQUEST_WITHIN);
		return true;
	case OPTION_TOP:
		return read_count(entry, text, INT_MAX, &options->top, error);
	case OPTION_DEPTH:
		return read_count(entry, text, UINT64_MAX, &options->depth, error) &&
		       (options->depth <= MAX_DEPTH ||
			misuse(error, "--depth is at most %d", MAX_DEPTH));
	case OPTION_WHERE:
		g_ptr_array_add(options->where, (char *)text);
		return true;
	case OPTION_ALSO:
		g_ptr_array_add(options->also, (char *)text);
		return true;
	default:
		return true;
	}
}

static const struct option_entry *entry_of(int key)
{
	for (size_t i = 0; i < optiontable_count; i++)
		if (optiontable[i].key == key)
			return &optiontable[i];
	return NULL;
}

static int argument_rule(const struct option_entry *entry)
{
	return !entry->argument		   ? no_argument
	       : entry->argument[0] == '[' ? optional_argument
					   : required_argument;
}

static bool refuse_option(int key, const char *word, GError **error)
{
	const struct option_entry *entry = entry_of(optopt);

	if (entry)
		return misuse(error,
			      key == ':' ? "--%s needs an argument" : "--%s takes no argument",
			      entry->name);
	return optopt ? misuse(error, "unknown option '-%c'", optopt)
		      : misuse(error, "unknown or ambiguous option '%s'", word);
}

static bool read_options(struct parser *parser, int argc, char **argv, GError **error)
{
	/* Scripts may use these, which were unambiguous before later options came. */
	static const struct option abbreviations[] = {
		{ "tr", required_argument, NULL, OPTION_TRACE },
		{ "tra", required_argument, NULL, OPTION_TRACE },
		{ "trac", required_argument, NULL, OPTION_TRACE },
		{ "a", required_argument, NULL, 'a' },
		{ "ca", no_argument, NULL, OPTION_CACHE },
		{ "h", no_argument, NULL, 'h' },
		{ "i", required_argument, NULL, OPTION_IMPORT },
		{ "fo", no_argument, NULL, 'f' },
		{ "for", no_argument, NULL, 'f' },
		{ "p", required_argument, NULL, 'p' },
		{ "pr", no_argument, NULL, OPTION_PRETTY },
		{ "so", required_argument, NULL, 's' },
		{ "wa", no_argument, NULL, OPTION_WALL_CLOCK },
		{ "w", required_argument, NULL, OPTION_WHERE },
		{ "re", optional_argument, NULL, OPTION_REFRESH },
		{ 0 }
	};
	g_autofree struct option *names =
		g_new(struct option, optiontable_count + G_N_ELEMENTS(abbreviations));
	g_autoptr(GString) letters = g_string_new("-:");

	for (size_t i = 0; i < optiontable_count; i++) {
		const struct option_entry *entry = &optiontable[i];

		names[i] = (struct option){ entry->name, argument_rule(entry), NULL, entry->key };
		if (entry->key < OPTION_TRACE)
			g_string_append_printf(letters, "%c%.*s", entry->key, argument_rule(entry),
					       "::");
	}
	memcpy(names + optiontable_count, abbreviations, sizeof(abbreviations));
	optind = 0;
	for (int key; (key = getopt_long(argc, argv, letters->str, names, NULL)) != -1;) {
		const struct option_entry *entry = entry_of(key);
		const char *text = optarg;

		if (key == 'h' || key == OPTION_VERSION) {
			parser->options->mode = key == 'h' ? MODE_HELP : MODE_VERSION;
			return true;
		}
		if (key == POSITIONAL) {
			g_ptr_array_add(parser->words, optarg);
			continue;
		}
		if (!entry)
			return refuse_option(key, argv[optind - 1], error);
		if (!text && argument_rule(entry) == optional_argument && optind < argc &&
		    argv[optind][0] != '-')
			text = argv[optind++];
		if (!take_option(parser, entry, text, error))
			return false;
	}
	parser->options->command = optind < argc ? argv + optind : NULL;
	return true;
}

static bool is_path_first(const struct parser *parser)
{
	const char *first = parser->words->len ? parser->words->pdata[0] : "";

	return first[0] == '/' && !parser->target.exec && !parser->target.module &&
	       (!strpbrk(first, ":;") || g_file_test(first, G_FILE_TEST_EXISTS));
}

static bool take_words(struct parser *parser, GError **error)
{
	struct options *options = parser->options;

	if (!options_watches_hits(options) && options->command &&
	    (parser->words->len || options->requests->len))
		return misuse(error, "a command after `--` goes with " OPTIONS_WATCHING);
	if (!options_watches_hits(options))
		for (char **word = g_steal_pointer(&options->command); word && *word; word++)
			g_ptr_array_add(parser->words, *word);
	if (is_path_first(parser)) {
		const char *path = g_ptr_array_remove_index(parser->words, 0);

		*(g_str_has_suffix(path, ".ko") || strstr(path, ".ko.") ? &parser->target.module
									: &parser->target.exec) =
			path;
		for (guint i = 0; i < options->requests->len; i++)
			g_array_index(options->requests, struct request, i) =
				(struct request){ options_request(options, i)->text,
						  parser->target.exec, parser->target.module,
						  .use = options_request(options, i)->use };
		parser->target_is_used = options->requests->len;
	}
	if (!parser->words->len)
		return true;
	if (options->mode && (options->mode != MODE_CHANGE || options->requests->len))
		return misuse(
			error, "'%s' was not expected with --%s\n%s",
			(char *)parser->words->pdata[0], parser->mode_name,
			options_watches_hits(options)
				? "quote a spec that has spaces, and put `--` before a command"
				: "quote a spec that has spaces, and name a binary with -x");
	g_ptr_array_add(parser->words, NULL);
	options->positional = g_strjoinv(" ", (char **)parser->words->pdata);
	options->mode = MODE_CHANGE;
	add_request(parser, options->positional, REQUEST_PLAIN);
	return true;
}

static bool settle_targets(struct parser *parser, GError **error)
{
	struct options *options = parser->options;
	bool has_target = parser->target.exec || parser->target.module;

	for (guint i = 0; i < options->requests->len; i++) {
		struct request *request = &g_array_index(options->requests, struct request, i);

		if (takes_specs(options->mode) || request->exec || request->module)
			continue;
		*request = (struct request){ request->text, parser->target.exec,
					     parser->target.module, .use = request->use };
		parser->target_is_used = true;
	}
	/* Beside -x, --kernel is only for the specs after it. */
	options->query.kernel &= !parser->has_exec || !takes_specs(options->mode);
	return !options->requests->len || !has_target || parser->target_is_used ||
	       refuse_unused_target(parser, error);
}

bool options_summarises(const struct options *options)
{
	return options->mode == MODE_TRACE &&
	       (options->count || options->hist || options->by || options->top ||
		options->interval > 0 || options->has_order);
}

bool options_is_by_stack(const struct options *options)
{
	return options->by && g_strv_contains((const char *const *)options->by, SELECTION_STACK);
}

static struct setting setting_of(const struct options *options)
{
	switch (options->mode) {
	case MODE_TRACE:
	case MODE_CALLS:
	case MODE_PROFILE:
	case MODE_COUNT:
		return (struct setting){
			.is_live = true, .is_confined = true, .can_pair = true, .has_decoder = true
		};
	case MODE_PRINT:
	case MODE_CHANGE:
	case MODE_LIST:
	case MODE_REFRESH:
	case MODE_IMPORT:
		return (struct setting){ .is_live = true };
	default:
		return (struct setting){ .has_init_text = options->bootconfig };
	}
}

static void complete_query(struct options *options)
{
	struct query *query = &options->query;
	bool only_defines = options->mode == MODE_DEFINE;

	query->setting = setting_of(options);
	query->describes_sites =
		!only_defines || options->json || options->verbosity == VERBOSITY_VERBOSE;
	if (options->mode == MODE_VARIABLES)
		query->max_sites = UINT64_MAX;
	if (!query->max_sites && options->mode == MODE_CALLS)
		query->max_sites = DEFAULT_MAX_PROBES_OF_CALLS;
	if (!query->max_sites)
		query->max_sites = only_defines ? UINT64_MAX : DEFAULT_MAX_PROBES;
}

bool options_parse(int argc, char **argv, struct options *options, GError **error)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	g_autoptr(GHashTable) values = g_hash_table_new(NULL, NULL);
	struct parser parser = { .options = options, .words = words, .values = values };

	*options = (struct options){ .requests = g_array_new(false, false, sizeof(struct request)),
				     .deletions = g_ptr_array_new(),
				     .where = g_ptr_array_new(),
				     .also = g_ptr_array_new(),
				     .processes = g_ptr_array_new_with_free_func(g_free),
				     .verbosity = VERBOSITY_NORMAL,
				     .demangle = true };
	if (!read_options(&parser, argc, argv, error))
		return false;
	if (options->mode == MODE_HELP || options->mode == MODE_VERSION)
		return true;
	if (options->count && options->mode == MODE_LINES)
		options->mode = MODE_COUNT;
	if (!take_words(&parser, error) || !settle_targets(&parser, error))
		return false;
	if (!parser.has_chosen_pretty)
		options->query.is_pretty = !options->json && isatty(STDOUT_FILENO);
	complete_query(options);
	return true;
}

void options_clear(struct options *options)
{
	g_clear_pointer(&options->requests, g_array_unref);
	g_clear_pointer(&options->deletions, g_ptr_array_unref);
	g_clear_pointer(&options->where, g_ptr_array_unref);
	g_clear_pointer(&options->also, g_ptr_array_unref);
	g_clear_pointer(&options->processes, g_ptr_array_unref);
	g_clear_pointer(&options->query.pids, g_array_unref);
	g_clear_pointer(&options->query.cgroup, g_free);
	g_clear_pointer(&options->by, g_strfreev);
	selection_clear(&options->query.selection);
	g_clear_pointer(&options->positional, g_free);
}

enum syntax options_syntax(const struct options *options)
{
	return options->json			    ? SYNTAX_JSON
	       : options->format == FORMAT_PERFETTO ? SYNTAX_PERFETTO
	       : options->format == FORMAT_FOLDED   ? SYNTAX_FOLDED
						    : SYNTAX_TEXT;
}

struct trace_request options_trace_request(const struct options *options, struct targets *targets)
{
	bool has_watchpoints = options_find_request(options, REQUEST_WATCH);
	bool takes_bpf = options->cgroup || options->mode == MODE_PROFILE || has_watchpoints;

	return (struct trace_request){
		.engine = takes_bpf ? ENGINE_BPF : options->engine,
		.has_watchpoints = has_watchpoints,
		.cgroup = options->query.cgroup,
		.only_counts = options->mode == MODE_COUNT,
		.force = options->query.force,
		.with_stacks = options->stack || options_is_by_stack(options),
		.selection = &options->query.selection,
		.is_summary = options_summarises(options),
		.may_tally = options_summarises(options) && !options->max_hits,
		.command = options->command,
		.keeps_stdout = options->json || options->format != FORMAT_OWN,
		.pids = options->query.pids,
		.duration = options->duration,
		.max_rate = options->max_rate,
		.targets = targets
	};
}
