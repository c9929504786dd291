/* What of the command line bears on finding binaries and sites. Its strings are borrowed. */
#pragma once

#include "dwarf/sites/return_method.h"
#include "probe/spec/selection.h"

#include <stdbool.h>
#include <stdint.h>

/* What will become of the sites. All of it is false for ones that are only printed. */
struct setting {
	bool is_live; /* they go on the running system, so its kernel and processes are asked */
	bool is_confined; /* they fire only in the query's processes, also in files mapped later */
	bool has_init_text; /* they are there before the kernel frees that */
	bool can_pair; /* a hit can be joined with another of the same call */
	bool has_decoder; /* values are put together from their reads, not limited to one fetch */
};

struct query {
	struct setting setting;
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

enum request_use {
	REQUEST_PLAIN,
	REQUEST_PLAN, /* of --trace-plan, so `text` names a file */
	REQUEST_FROM,
	REQUEST_TO,
	REQUEST_WITHIN,
	REQUEST_WATCH,
};

/* A spec, or whatever else the mode takes, with the -x or -m that applies to it. */
struct request {
	const char *text;
	const char *exec, *module;
	enum request_use use;
	bool is_kernel; /* it comes after --kernel */
};
