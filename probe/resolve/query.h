/* What of the command line bears on finding binaries and sites. Its strings are borrowed. */
#pragma once

#include "dwarf/sites/return_method.h"
#include "probe/spec/selection.h"

#include <stdbool.h>
#include <stdint.h>

enum purpose {
	PURPOSE_SHOW, /* nothing is installed, so the binary need not be here or running */
	PURPOSE_BOOT, /* for the next boot, when init text is still there */
	PURPOSE_INSTALL, /* the probes stay, and the kernel alone reads their values */
	PURPOSE_TRACE, /* probe reads the hits itself */
};

struct query {
	enum purpose purpose;
	const char *vmlinux, *symfs, *source;
	GArray *pids; /* of int: all that -p names, or NULL. It is owned */
	char *cgroup; /* its folder, whose processes those then are; or NULL. It is owned */
	int pid,
		target_ns; /* 0 when not given. The first is the one of those that is looked into */
	bool is_one_of_several; /* so a file that it has not mapped may be another's */
	bool kernel, force, no_inlines;
	bool is_pretty; /* values and types are shown as their language does */
	enum return_method returns;
	bool describes_sites; /* with their files and lines, which takes the line table */
	uint64_t max_sites;
	struct selection selection; /* its variables are needed at each site too */
};

/* A spec, or whatever else the mode takes, with the -x or -m that applies to it. */
struct request {
	const char *text;
	const char *exec, *module;
	bool is_plan; /* of --trace-plan, so `text` names a file */
	bool is_kernel; /* it comes after --kernel */
};
