/* Every option, once: both the parser and --help go by this table. */
#pragma once

#include <stddef.h>

/* An option that has a letter goes by that. */
enum option_key {
	OPTION_TRACE = 256,
	OPTION_COUNT,
	OPTION_DISASM,
	OPTION_BUILDID_LIST,
	OPTION_REFRESH,
	OPTION_IMPORT,
	OPTION_VERSION,
	OPTION_CGROUP,
	OPTION_KERNEL,
	OPTION_TARGET_NS,
	OPTION_SYMFS,
	OPTION_JSON,
	OPTION_EXTERNS,
	OPTION_RANGE,
	OPTION_NO_INLINES,
	OPTION_RETURNS,
	OPTION_FILTER,
	OPTION_MAX_PROBES,
	OPTION_CACHE,
	OPTION_DEMANGLE,
	OPTION_NO_DEMANGLE,
	OPTION_DEMANGLE_KERNEL,
	OPTION_NO_DEMANGLE_KERNEL,
	OPTION_BOOTCONFIG,
	OPTION_WHERE,
	OPTION_STACK,
	OPTION_WALL_CLOCK,
	OPTION_DURATION,
	OPTION_MAX_HITS,
	OPTION_MAX_RATE,
	OPTION_ENGINE,
	OPTION_TRACE_PLAN,
	OPTION_OBJDUMP,
	OPTION_PRETTY,
	OPTION_NO_PRETTY,
	OPTION_FORMAT,
	OPTION_HIST,
	OPTION_BY,
	OPTION_TOP,
	OPTION_INTERVAL,
	OPTION_CALLS,
	OPTION_DEPTH,
	OPTION_ALSO,
	OPTION_ERRORS,
	OPTION_FROM,
	OPTION_TO,
	OPTION_PENDING,
	OPTION_WITHIN,
	OPTION_SORT,
	OPTION_PROFILE,
	OPTION_WATCH,
	OPTION_PRINT,
};

struct option_entry {
	int key;
	const char *name;
	const char *argument; /* NULL when it takes none; in brackets when it may be left out */
	const char *help;
	const char *heading; /* of the group that it starts, or NULL */
};

extern const struct option_entry optiontable[];
extern const size_t optiontable_count;

void optiontable_print_help(void);
