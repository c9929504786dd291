/*
 * The kernel events of --trace and --count. Each site records its own number first, so all sites
 * with like arguments can share an event, which the kernel enables and removes far sooner.
 */
#pragma once

#include "probe/plan/plan.h"

#define CARRIER_TAG "site"

struct carriers {
	struct plan *plan; /* for session_open() */
	GHashTable *by_key;
};

void carriers_init(struct carriers *carriers);
void carriers_clear(struct carriers *carriers);
typedef struct carriers carriers;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(carriers, carriers_clear)

/* A definition at the site's place, with `tag` as its only argument. */
struct event_def *carrier_definition(const struct plan_site *site, unsigned tag);
/* Takes over `def`, and returns the event that it is now in. Only equal `filter`s share one. */
struct plan_event *carrier_add(struct carriers *carriers, const struct plan_event *event,
			       const struct plan_site *site, struct event_def *def,
			       const char *filter);
/* Of a definition that carrier_definition() made. */
unsigned carrier_tag_of(const struct event_def *def);
