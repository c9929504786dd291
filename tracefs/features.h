/*
 * How kernels differ. A feature is asked of the running kernel, since distributions backport them
 * and build without them. A quirk shows only when a probe is written or fires, so it goes by
 * version.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FEATURES_OLDEST_KERNEL "5.10"
/* Under QUIRK_FEW_LOADS, the most `+OFFSET(...)` that one argument may nest. */
#define FEATURES_FEW_LOADS 8

enum feature {
	FEATURE_UPROBES,
	FEATURE_KPROBES,
	FEATURE_FPROBES,
	FEATURE_SEVERAL_SITES,
	FEATURE_IGNORED_PIDS,
	FEATURE_CONSTANTS,
	FEATURE_USER_MEMORY,
	FEATURE_NUMBERED_ARGS,
	FEATURE_NAMED_ARGS,
	FEATURE_CHAR,
	FEATURE_SYMBOL_NAMES,
	FEATURE_FILE_NAMES,
	FEATURE_COUNT,
};

enum quirk {
	QUIRK_FEW_LOADS,
	QUIRK_FILE_OFFSET_TWICE,
	QUIRK_NOP_BECOMES_CALL,
	QUIRK_SMALL_PERF_RECORDS,
	QUIRK_RETURN_MEETS_SECCOMP,
	QUIRK_KEEPS_PARTIAL_LOAD,
	QUIRK_SKIPS_UNCOUNTED,
	QUIRK_PROBES_CANNOT_ALLOCATE,
	QUIRK_WATCHPOINT_REPEATS,
};

/* Needs tracefs. The error names what is missing, and the kernel that has it. */
bool features_require(enum feature feature, GError **error);

bool features_has_quirk(enum quirk quirk);
/* The same for a kernel whose `uname -r` and `uname -v` print these. */
bool features_version_has_quirk(const char *release, const char *build, enum quirk quirk);
