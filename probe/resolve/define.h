/* From resolved specs to the events of a plan, whose values the kernel fetches by itself. */
#pragma once

#include "probe/resolve/resolve.h"

/* Appends the events to `plan->add`. */
bool define_events(const struct resolution *resolution, const struct query *query,
		   struct plan *plan, GError **error);
/* Of each struct request, or of what was saved for it; within --max-probes. */
bool define_requests(struct targets *targets, const GArray *requests, struct plan *plan,
		     GError **error);
bool define_check_size(const struct query *query, const struct plan *plan, GError **error);
