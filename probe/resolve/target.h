/* From -x, -k, -m, -p and --target-ns to the binary that is meant. */
#pragma once

#include "dwarf/binary/binary.h"
#include "probe/cli/options.h"
#include "probe/plan/plan.h"

struct target {
	struct binary *binary;
	struct plan_binary record;
	/* The running kernel is addressed from `_text`; any other by the nearest symbol. */
	bool is_running_kernel;
	bool is_cached_copy; /* from perf's build-id cache, as the file itself is gone */
	bool is_deleted; /* no longer at its path, but still mapped by the process */
	bool has_no_addresses; /* a bare kernel that hides them from this user */
};

/* Opens each binary once, and keeps it, with the types and sites that it owns. */
struct targets {
	const struct options *options;
	GHashTable *open; /* by a key of their own */
};

struct targets *targets_new(const struct options *options);
void targets_free(struct targets *targets);
typedef struct targets targets;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(targets, targets_free)

/*
 * Calls `attempt` on what the request targets. A process has several binaries, and the running
 * kernel has modules, which may define `function`: the next is tried while attempts fail with
 * FAILURE_NOT_FOUND.
 */
typedef bool (*target_attempt)(struct target *target, void *data, GError **error);
bool target_try(struct targets *targets, const struct request *request, const char *function,
		target_attempt attempt, void *data, GError **error);
/* Just the first of those. */
struct target *target_first(struct targets *targets, const struct request *request, GError **error);
/* Whether the request is for a program or library. */
bool target_is_user(const struct options *options, const struct request *request);

/* A program or library at exactly this path. `root` may be NULL. */
struct target *target_at_path(struct targets *targets, const char *root, const char *path,
			      GError **error);
struct mapping;
/* A file that process `pid` has mapped. */
struct target *target_of_mapping(struct targets *targets, int pid, const struct mapping *mapping,
				 GError **error);

/* For target_kernel.c. `target_keep` takes over `binary`, and a NULL one gives NULL. */
struct target *target_keep(struct targets *targets, const char *key, struct binary *binary);
