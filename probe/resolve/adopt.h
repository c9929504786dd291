/* Fitting an event that was resolved elsewhere to a binary here. Nothing in it is taken on trust.
 */
#pragma once

#include "probe/resolve/target.h"

/* Checks the build and each site, and makes the event one of `target`. */
bool adopt_for_binary(struct target *target, struct plan_event *event, GError **error);
/* For an event that is to be added: whether this kernel fetches its arguments truly. */
bool adopt_check_loads(struct binary *binary, const struct plan_event *event, GError **error);
/* For an event that was not resolved here and now: see QUIRK_RETURN_MEETS_SECCOMP. */
bool adopt_check_seccomp(const struct plan_event *event, const struct query *query, GError **error);
/* As adopt_for_binary(), for the running kernel or a module, which need no file. */
bool adopt_for_kernel(struct plan_event *event, GError **error);
/* Of an installed uprobe, which cannot be moved: fails if its instructions are unsafe to probe now.
 */
bool adopt_check_instructions(struct binary *binary, const struct plan_event *event,
			      GError **error);
