/* The only code that changes the kernel's probes. It does all of a plan, or none of it. */
#pragma once

#include "probe/plan/plan.h"

struct apply_options {
	bool force; /* a name that this binary's probes already use gets `_1`, not a refusal */
	bool dry_run; /* everything but the writes */
	/* The last step of a change, which is undone if this fails. May be NULL. */
	bool (*confirm)(const struct plan *plan, GError **error);
};

/* Holds the lock that keeps other probe commands out. */
struct apply;

/* Locks, finishes what a killed command left, and reads the installed events. */
struct apply *apply_begin(const struct apply_options *options, GError **error);
void apply_end(struct apply *apply);
typedef struct apply apply;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(apply, apply_end)

/* Of struct plan_event, as installed_read() gives them. */
GPtrArray *apply_installed(const struct apply *apply);
/* Of `GROUP:NAME`: the events that killed commands had left, and that apply_begin() removed. */
GPtrArray *apply_leftovers(const struct apply *apply);

/*
 * Removes `plan->remove`, which come from apply_installed(), and adds `plan->add`. Afterwards the
 * added events have their final names, and have lost the optional sites that the kernel does not
 * allow. One that takes the name of a removed event replaces it, and is enabled where that was.
 */
bool apply_commit(struct apply *apply, struct plan *plan, GError **error);
/* Moves the warnings of apply_begin() to `plan`, as apply_commit() also does. */
void apply_take_warnings(struct apply *apply, struct plan *plan);
