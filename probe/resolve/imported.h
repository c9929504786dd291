/* The plans of --import and --trace-plan. */
#pragma once

#include "probe/resolve/target.h"

/* Reads the file that `request` names, where `-` is stdin, and fits each event to its binary here.
 */
struct plan *imported_read(struct targets *targets, const struct request *request, GError **error);
/* The binary here of one of its events. */
struct target *imported_target(struct targets *targets, const struct request *request,
			       const struct plan_event *event, GError **error);
