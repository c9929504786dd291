/* The command line, parsed. Its strings are borrowed from argv. */
#pragma once

#include "probe/base/report.h"
#include "probe/resolve/query.h"
#include "probe/trace/request.h"
#include "probe/view/histogram.h"
#include "probe/view/view.h"

#include <stdint.h>

#define OPTIONS_WATCHING "--trace, --from, --calls, --profile or --count"

enum mode {
	MODE_NONE,
	MODE_CHANGE, /* -a and -d, which may be given together */
	MODE_DEFINE,
	MODE_LIST,
	MODE_LINES,
	MODE_VARIABLES,
	MODE_FUNCTIONS,
	MODE_TRACE, /* spans and watchpoints too */
	MODE_CALLS,
	MODE_PROFILE,
	MODE_PRINT,
	MODE_COUNT,
	MODE_DISASM,
	MODE_BUILD_IDS,
	MODE_REFRESH,
	MODE_IMPORT,
	MODE_HELP,
	MODE_VERSION,
};

enum format {
	FORMAT_OWN, /* text, or JSON with --json */
	FORMAT_PERFETTO,
	FORMAT_FOLDED,
	FORMAT_LCOV,
};

struct options {
	enum mode mode;
	GArray *requests; /* of struct request; where the mode takes none, one without text */
	GPtrArray *deletions; /* of globs */
	char **command; /* after `--`; NULL when there is none */

	struct query query;
	const char *filter, *objdump, *cgroup;
	GPtrArray *processes; /* owned: the numbers and names of -p */
	GPtrArray *where; /* of its texts */
	enum verbosity verbosity;
	bool dry_run, json, cache, bootconfig;
	bool externs, range, demangle, demangle_kernel;
	bool stack, count, wall_clock, pending;
	enum engine_choice engine;
	enum format format;
	uint64_t max_hits, max_rate; /* 0 when not given */
	double duration; /* 0 when not given */

	char **by; /* owned; NULL when not given */
	const char *hist;
	bool has_order;
	enum histogram_order order;
	uint64_t top, depth; /* 0 when not given */
	double interval; /* likewise */
	GPtrArray *also; /* of globs */
	bool errors;

	char *positional; /* owns the words that were joined to one spec */
};

bool options_parse(int argc, char **argv, struct options *options, GError **error);
void options_clear(struct options *options);
typedef struct options options;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(options, options_clear)

const struct request *options_request(const struct options *options, guint position);
/* NULL if there is none. */
const struct request *options_find_request(const struct options *options, enum request_use use);

bool options_watches_hits(const struct options *options);
bool options_is_by_stack(const struct options *options);
/* Whether counts take the place of the hits. */
bool options_summarises(const struct options *options);
enum syntax options_syntax(const struct options *options);
struct trace_request options_trace_request(const struct options *options, struct targets *targets);
