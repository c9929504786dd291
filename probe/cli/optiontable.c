#include "probe/cli/optiontable.h"

#include <glib.h>
#include <stdio.h>

const struct option_entry optiontable[] = {
	{ 'a', "add", "SPEC", "add a probe, as a SPEC alone does", "Modes" },
	{ 'd', "del", "GLOB", "remove the events [GROUP:]EVENT that match", NULL },
	{ 'l', "list", "[GLOB]", "list the installed probes, everybody's", NULL },
	{ 'D', "definition", "SPEC", "print the kernel's definitions, and add nothing", NULL },
	{ 'L', "line", "LINES", "show source lines, numbering those with code", NULL },
	{ 'V', "vars", "POINT", "show the variables that can be recorded there", NULL },
	{ 'F', "funcs", "[FILTER]", "list the functions", NULL },
	{ OPTION_TRACE, "trace", "SPEC", "print each hit of a SPEC, or of GROUP:EVENT", NULL },
	{ OPTION_TRACE_PLAN, "trace-plan", "FILE", "the same for a plan that -D --json wrote",
	  NULL },
	{ OPTION_FROM, "from", "SPEC", "print each span from a hit of this SPEC...", NULL },
	{ OPTION_TO, "to", "SPEC", "...to one of this, by the field key or by thread", NULL },
	{ OPTION_CALLS, "calls", "FUNC", "print each call as a tree of the calls below it", NULL },
	{ OPTION_PROFILE, "profile", "FUNC", "where its time goes, running or blocked, by line",
	  NULL },
	{ OPTION_WATCH, "watch", "EXPR", "print each write to a variable, and who made it", NULL },
	{ OPTION_PRINT, "print", "EXPR", "print a global of -p, or of the kernel, as it is now",
	  NULL },
	{ OPTION_COUNT, "count", NULL, "count the lines of -L, or hits; merge trees", NULL },
	{ OPTION_DISASM, "disasm", "FUNC", "show instructions between their source lines", NULL },
	{ OPTION_BUILDID_LIST, "buildid-list", NULL,
	  "print the build-ids of the target or of probed files", NULL },
	{ OPTION_REFRESH, "refresh", "[GLOB]", "move stale probes to the file now at their path",
	  NULL },
	{ OPTION_IMPORT, "import", "FILE", "install a plan that -D --json wrote (- is stdin)",
	  NULL },
	{ 'h', "help", NULL, "show this", NULL },
	{ OPTION_VERSION, "version", NULL, "show the version", NULL },

	{ 'x', "exec", "PATH", "a program or library, also by its short name",
	  "Targets (the running kernel by default)" },
	{ 'k', "vmlinux", "FILE", "the kernel's image with debug info", NULL },
	{ 'm', "module", "NAME|PATH", "a loaded module, or a .ko file", NULL },
	{ 'p', "pid", "PID|NAME,...", "what these processes have mapped; only their hits", NULL },
	{ OPTION_CGROUP, "cgroup", "NAME", "the same for a cgroup, systemd unit or container",
	  NULL },
	{ OPTION_KERNEL, "kernel", NULL, "the kernel, after -x or with -p", NULL },
	{ OPTION_TARGET_NS, "target-ns", "PID", "look -x up in this process's mount namespace",
	  NULL },
	{ OPTION_SYMFS, "symfs", "DIR", "also look for binaries and debug files below DIR", NULL },
	{ 's', "source", "DIR", "look for sources below DIR", NULL },

	{ 'f', "force", NULL, "number a taken name; allow missed or shared calls", "Options" },
	{ 'n', "dry-run", NULL, "change nothing in the kernel", NULL },
	{ 'q', "quiet", NULL, "print no messages", NULL },
	{ 'v', "verbose", NULL, "also say which files are used, and each site", NULL },
	{ OPTION_JSON, "json", NULL, "print the result as JSON", NULL },
	{ OPTION_PRETTY, "pretty", NULL, "show values and types as their language does", NULL },
	{ OPTION_NO_PRETTY, "no-pretty", NULL, "as their members (default if piped, or JSON)",
	  NULL },
	{ OPTION_NO_INLINES, "no-inlines", NULL, "leave out inlined copies", NULL },
	{ OPTION_RETURNS, "returns", "HOW", "probe %return by: auto, instructions, kernel", NULL },
	{ OPTION_MAX_PROBES, "max-probes", "N", "allow N sites (1000; with -D, any number)", NULL },
	{ OPTION_CACHE, "cache", NULL, "with -a, -l, -d: save, list, delete saved probes", NULL },
	{ OPTION_BOOTCONFIG, "bootconfig", NULL,
	  "with -D: print in the boot configuration's syntax", NULL },
	{ OPTION_EXTERNS, "externs", NULL, "with -V: the file's globals too", NULL },
	{ OPTION_RANGE, "range", NULL, "with -V: all variables, and where each can be had", NULL },
	{ OPTION_FILTER, "filter", "FILTER", "with -V, -F: globs joined by ! & | ( )", NULL },
	{ OPTION_DEMANGLE, "demangle", NULL, "show a program's names readably (the default)",
	  NULL },
	{ OPTION_NO_DEMANGLE, "no-demangle", NULL, "show them as symbols", NULL },
	{ OPTION_DEMANGLE_KERNEL, "demangle-kernel", NULL, "show the kernel's names readably",
	  NULL },
	{ OPTION_NO_DEMANGLE_KERNEL, "no-demangle-kernel", NULL,
	  "show them as symbols (the default)", NULL },
	{ OPTION_OBJDUMP, "objdump", "PATH", "with --disasm: use this objdump", NULL },

	{ OPTION_WHERE, "where", "EXPR", "only the hits for which this C expression holds",
	  "Tracing" },
	{ OPTION_WITHIN, "within", "FUNC", "only those inside a call of FUNC, with its ARGs",
	  NULL },
	{ OPTION_PENDING, "pending", NULL, "the spans or %returns that have not ended", NULL },
	{ OPTION_STACK, "stack", NULL, "print the stack of each hit", NULL },
	{ OPTION_WALL_CLOCK, "wall-clock", NULL, "print dates, not the seconds since boot", NULL },
	{ OPTION_HIST, "hist", "EXPR", "a histogram of this integer, in place of the hits", NULL },
	{ OPTION_BY, "by", "KEY,...", "count by expressions, such as comm, or by stack", NULL },
	{ OPTION_SORT, "sort", "ORDER", "of those: count, sum, max, mean", NULL },
	{ OPTION_TOP, "top", "N", "only the first N", NULL },
	{ OPTION_INTERVAL, "interval", "TIME", "print the counts, and start afresh, this often",
	  NULL },
	{ OPTION_DEPTH, "depth", "N", "with --calls: how many levels (3)", NULL },
	{ OPTION_ALSO, "also", "GLOB", "with --calls: functions that are called indirectly", NULL },
	{ OPTION_ERRORS, "errors", NULL, "with --calls: only the calls that fail", NULL },
	{ OPTION_DURATION, "duration", "TIME", "stop after so many seconds, or 500ms, 5m, 1h",
	  NULL },
	{ OPTION_MAX_HITS, "max-hits", "N", "stop after this many hits", NULL },
	{ OPTION_MAX_RATE, "max-rate", "N", "fail when more than N hits come in a second", NULL },
	{ OPTION_FORMAT, "format", "NAME", "write for other tools: perfetto, folded, lcov", NULL },
	{ OPTION_ENGINE, "engine", "NAME", "what runs at each hit: auto, bpf, tracefs", NULL },
};

const size_t optiontable_count = G_N_ELEMENTS(optiontable);

void optiontable_print_help(void)
{
	puts("Usage: probe [TARGET] [OPTION...] SPEC | MODE [-- CMD...]\n"
	     "Watch a live program or kernel at any function or source line, with its variables.\n"
	     "\n"
	     "  SPEC   [[GROUP:]EVENT=]POINT [ARG...]\n"
	     "  POINT  FUNC[@SRC][:REL|+OFF|%return|;PATTERN] | SRC:LINE | SRC;PATTERN\n"
	     "         | 0xADDRESS | %sdt_PROVIDER:NAME\n"
	     "  ARG    [NAME=]{var | a->b.c[2] | $vars | $params | $retval | $duration\n"
	     "         | $cputime | @entry(ARG) | %reg | @symbol}[:TYPE]\n"
	     "  LINES  FUNC[@SRC][:REL[+N|-REL2]] | SRC[:LINE[+N|-LINE2]]");
	for (size_t i = 0; i < optiontable_count; i++) {
		const struct option_entry *entry = &optiontable[i];
		g_autofree char *name = g_strjoin(" ", entry->name, entry->argument, NULL);

		if (entry->heading)
			printf("\n%s:\n", entry->heading);
		if (entry->key < OPTION_TRACE)
			printf("  -%c, ", entry->key);
		else
			printf("      ");
		printf("--%-20s %s\n", name, entry->help);
	}
	puts("\nExample: probe -x ./prog --trace 'ship depth it->name:string' -- ./prog\n"
	     "See probe(1) and probe-spec(7).");
}
