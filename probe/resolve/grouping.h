/* Sorting one spec's sites into events. The kernel wants the same fields at all sites of one. */
#pragma once

#include "probe/resolve/resolve.h"

struct grouping;

struct grouping *grouping_new(const struct plan_binary *binary, const struct spec *spec,
			      const struct query *query);
void grouping_free(struct grouping *grouping);
typedef struct grouping grouping;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(grouping, grouping_free)

/* Takes over `site`, which is `resolved` with its arguments. `arguments` is for people. */
void grouping_add(struct grouping *grouping, const struct resolved_site *resolved,
		  const char *arguments, struct plan_site *site);
/* Names the events, checks their definitions, and adds them to the plan. */
bool grouping_finish(struct grouping *grouping, struct plan *plan, GError **error);
/* Adds one event from elsewhere, numbering it if the plan has its name already. */
void grouping_add_to_plan(struct plan *plan, struct plan_event *event);
