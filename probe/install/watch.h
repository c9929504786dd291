/* Keeps an eye on the files that a session's probes are in, which may be upgraded meanwhile. */
#pragma once

#include "probe/plan/plan.h"

struct watch;

/* Of the plan's programs and libraries that are at their paths now. */
struct watch *watch_new(const struct plan *plan);
void watch_free(struct watch *watch);

/* Warns once of each that is replaced. Fails for one overwritten in place. Cheap to call often. */
bool watch_check(struct watch *watch, GError **error);
