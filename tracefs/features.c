#include "tracefs/features.h"

#include "tracefs/kernel.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"
#include "tracefs/uretprobe.h"

#include <string.h>
#include <sys/utsname.h>

#define VERSION(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))
#define SERIES(version) ((version) / 1000)
#define DEBIAN_MARK " Debian "

/* A feature shows as a file in tracefs, or else as some words in the README there. */
static const struct {
	const char *file, *words;
	const char *what, *remedy;
} features[FEATURE_COUNT] = {
	[FEATURE_UPROBES] = { "uprobe_events", NULL, "uprobes, so it cannot probe programs",
			      "use a kernel built with CONFIG_UPROBE_EVENTS" },
	[FEATURE_KPROBES] = { "kprobe_events", NULL, "kprobes, so it cannot itself be probed",
			      "use a kernel built with CONFIG_KPROBE_EVENTS; "
			      "programs can be probed with -x" },
	[FEATURE_FPROBES] = { NULL, "f[:[<group>/][<event>]]", "fprobes",
			      "use Linux 6.5 or later, built with CONFIG_FPROBE_EVENTS" },
	[FEATURE_SEVERAL_SITES] = { NULL, "Create/append/", "events with several sites",
				    "they came in Linux 5.4" },
	[FEATURE_IGNORED_PIDS] = { "set_event_notrace_pid", NULL,
				   "set_event_notrace_pid, which keeps probe out of its own trace",
				   "it came in Linux 5.7; -p and a command work without it" },
	[FEATURE_CONSTANTS] = { NULL, "\\imm-value", "constants as arguments",
				"they came in Linux 5.4" },
	[FEATURE_USER_MEMORY] = { NULL, "ustring", "loads from user memory (ustring and +u)",
				  "they came in Linux 5.3" },
	[FEATURE_NUMBERED_ARGS] = { NULL, "$arg<N>", "$argN",
				    "name the parameter, or its register" },
	[FEATURE_NAMED_ARGS] = { NULL, "<argname>", "lookup of parameters by name",
				 "use Linux 6.5 or later, built with CONFIG_PROBE_EVENTS_BTF_ARGS" },
	[FEATURE_CHAR] = { NULL, " char, ", "type 'char'", "it came in Linux 6.3; use u8" },
	[FEATURE_SYMBOL_NAMES] = { NULL, "symstr", "type 'symstr'",
				   "it came in Linux 6.2; use symbol" },
	[FEATURE_FILE_NAMES] = { NULL, "%pd", "types '%pd' and '%pD'", "they came in Linux 6.10" },
};

/* A quirk lasts from `since` up to `fixed`, or in a stable series up to its backport. */
static const struct {
	unsigned since, fixed;
	unsigned backports[6];
} quirks[] = {
	/*
	 * aarch64 does not step past the write if the watchpoint has a BPF program, up to
	 * "hw_breakpoint: fix single-stepping when using bpf_overflow_handler".
	 */
	[QUIRK_WATCHPOINT_REPEATS] = { 0, VERSION(6, 6, 0), { VERSION(6, 1, 55) } },
	/*
	 * parse_probe_arg() in kernel/trace/trace_probe.c keeps a stack of
	 * TRACEPROBE_MAX_NESTED_LEVEL states. 7.2 still takes as many loads as it has steps for.
	 */
	[QUIRK_FEW_LOADS] = { VERSION(7, 3, 0), G_MAXUINT, { 0 } },
	/*
	 * `@+OFFSET` reads at twice the offset, from "tracing: probeevent: Introduce new argument
	 * fetching code" to "tracing/probes: Fix double addition of offset for @+FOFFSET". Debian's
	 * 5.10.223 and 6.18.15 do. A series whose backport is not listed counts as unfixed.
	 */
	[QUIRK_FILE_OFFSET_TWICE] = { VERSION(4, 20, 0),
				      VERSION(7, 2, 0),
				      { VERSION(6, 1, 178), VERSION(6, 12, 97) } },
	/*
	 * A uprobe on a five-byte nop becomes a call, from "uprobes/x86: Add support to optimize
	 * uprobes". That overwrites the red zone up to 554ba38456da, and can crash a forked child
	 * up to d9a48e77f6fe.
	 */
	[QUIRK_NOP_BECOMES_CALL] = { VERSION(6, 18, 0), VERSION(7, 3, 0), { 0 } },
	/*
	 * PERF_MAX_TRACE_SIZE is 2,048 bytes, and a larger record is a warning in the kernel's log,
	 * up to "tracing: Increase PERF_MAX_TRACE_SIZE to handle Sentinel1 and docker together".
	 */
	[QUIRK_SMALL_PERF_RECORDS] = { 0, VERSION(5, 16, 0), { 0 } },
	/*
	 * On x86-64 a program's return probe ends in a system call, from "uprobe: Add uretprobe
	 * syscall to speed up return probe". Up to "seccomp: passthrough uretprobe systemcall
	 * without filtering", that kills a container or a service whose filter does not know the
	 * call.
	 */
	[QUIRK_RETURN_MEETS_SECCOMP] = { VERSION(6, 11, 0),
					 VERSION(6, 14, 0),
					 { VERSION(6, 12, 14) } },
	/*
	 * A fetch that runs off the end of a mapping keeps the bytes before that. In 6.1.196,
	 * process_fetch_insn_bottom() clears them. The other stable series are expected to follow,
	 * so each counts as changed after the last release that was seen to keep them.
	 */
	[QUIRK_KEEPS_PARTIAL_LOAD] = { 0,
				       VERSION(7, 3, 9),
				       { VERSION(5, 10, 224), VERSION(5, 15, 0), VERSION(6, 1, 196),
					 VERSION(6, 6, 0), VERSION(6, 12, 123),
					 VERSION(6, 18, 16) } },
	/* Up to "bpf: Count missed stats in trace_call_bpf". */
	[QUIRK_SKIPS_UNCOUNTED] = { 0, VERSION(6, 7, 0), { 0 } },
	/* Up to "bpf: Remove tracing program restriction on map types". */
	[QUIRK_PROBES_CANNOT_ALLOCATE] = { 0, VERSION(6, 1, 0), { 0 } },
};

static unsigned parse_version(const char *text)
{
	unsigned parts[3] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(parts) && g_ascii_isdigit(*text); i++) {
		char *end;
		const guint64 number = g_ascii_strtoull(text, &end, 10);

		parts[i] = MIN(number, 999);
		text = end + (*end == '.');
	}
	return VERSION(parts[0], parts[1], parts[2]);
}

/* Debian 12 calls every 6.1 kernel `6.1.0-N`, and gives the rest in `#1 SMP Debian 6.1.195-1`. */
static unsigned version_of(const char *release, const char *build)
{
	const char *debian = strstr(build, DEBIAN_MARK);
	const unsigned version = parse_version(release);
	const unsigned packaged = debian ? parse_version(debian + strlen(DEBIAN_MARK)) : 0;

	return SERIES(packaged) == SERIES(version) ? packaged : version;
}

bool features_version_has_quirk(const char *release, const char *build, enum quirk quirk)
{
	const unsigned version = version_of(release, build);

	for (size_t i = 0; i < G_N_ELEMENTS(quirks[quirk].backports); i++) {
		const unsigned backport = quirks[quirk].backports[i];

		if (SERIES(backport) == SERIES(version) && version >= backport)
			return false;
	}
	return version >= quirks[quirk].since && version < quirks[quirk].fixed;
}

bool features_has_quirk(enum quirk quirk)
{
	struct utsname names;

	if (uname(&names) || !features_version_has_quirk(names.release, names.version, quirk))
		return false;
	/* Where the version shows that the call exists, the kernel can say if it has the fix. */
	return quirk != QUIRK_RETURN_MEETS_SECCOMP ||
	       (g_str_equal(names.machine, "x86_64") && uretprobe_is_filtered());
}

static bool has_feature(enum feature feature)
{
	static char *readme;

	if (features[feature].file)
		return tracefile_exists(features[feature].file);
	if (!readme)
		readme = tracefile_read("README", NULL);
	/* With no README to go by, the kernel gets to answer for itself. */
	return !readme || strstr(readme, features[feature].words);
}

bool features_require(enum feature feature, GError **error)
{
	if (has_feature(feature))
		return true;

	g_autofree char *too_old =
		parse_version(kernel_release()) < parse_version(FEATURES_OLDEST_KERNEL)
			? g_strdup_printf("\nthis is Linux %s, and probe supports %s and later",
					  kernel_release(), FEATURES_OLDEST_KERNEL)
			: NULL;

	return refuse(error, "this kernel has no %s\n%s%s", features[feature].what,
		      features[feature].remedy, too_old ?: "");
}
