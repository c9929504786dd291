/* The binaries that a command has opened. */
#pragma once

#include "dwarf/binary/binary.h"
#include "probe/plan/plan.h"
#include "probe/resolve/query.h"

struct target {
	struct binary *binary;
	struct plan_binary record;
	/* The running kernel is addressed from `_text`; any other by the nearest symbol. */
	bool is_running_kernel;
	bool is_cached_copy; /* from perf's build-id cache, as the file itself is gone */
	bool is_deleted; /* no longer at its path, but still mapped by the process */
	bool has_no_addresses; /* a bare kernel that hides them from this user */
	bool is_awaited; /* with -p, it is not mapped yet */
	/* With -p: see pages.h. */
	bool is_copied_up; /* and the file that the process runs was not found */
	GArray *run_offsets; /* of struct range */
};

/* Opens each binary once, and keeps it, with the types and sites that it owns. */
struct targets {
	const struct query *query;
	GHashTable *open; /* by a key of their own */
};

struct targets *targets_new(const struct query *query);
void targets_free(struct targets *targets);
typedef struct targets targets;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(targets, targets_free)

/* Takes over `binary`, and a NULL one gives NULL. */
struct target *targets_keep(struct targets *targets, const char *key, struct binary *binary);

typedef bool (*target_attempt)(struct target *target, void *data, GError **error);
