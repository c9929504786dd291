/* From a spec to the events of a plan. This has no side effects, and needs no privileges. */
#pragma once

#include "probe/resolve/locate.h"

/*
 * Appends the request's events to `plan->add`. For --trace the definitions get no arguments: each
 * site has the `fields` that exist there instead, and one function's sites are one event.
 */
bool resolve_request(struct targets *targets, const struct request *request, struct plan *plan,
		     GError **error);
/* All of the command's requests, within --max-probes. */
bool resolve_all(struct targets *targets, const GArray *requests, struct plan *plan,
		 GError **error);
/* The same for sites that have been found already. */
bool resolve_located(const struct query *query, const struct spec *spec, struct located *located,
		     struct plan *plan, GError **error);

/* Fails when the plan has more sites than --max-probes allows. */
bool resolve_check_size(const struct query *query, const struct plan *plan, GError **error);
