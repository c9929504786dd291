/*
 * The kernel events of --trace and --count. Each site records its own number first, so all sites
 * with like arguments can share an event, which the kernel enables and removes far sooner.
 */
#pragma once

#include "probe/plan/plan.h"

#define SHARED_EVENT_TAG "site"

struct shared_events {
	struct plan *plan; /* for session_open() */
	GHashTable *by_key;
};

void shared_events_init(struct shared_events *shared_events);
void shared_events_clear(struct shared_events *shared_events);
typedef struct shared_events shared_events;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(shared_events, shared_events_clear)

/* A definition at the site's place, with `tag` as its only argument. */
struct event_def *shared_event_definition(const struct plan_site *site, unsigned tag);
/* Takes over `def`, and returns the event that it is now in. Only equal `filter`s share one. */
struct plan_event *shared_event_add(struct shared_events *shared_events,
				    const struct plan_event *event, const struct plan_site *site,
				    struct event_def *def, const char *filter);
/* Of a definition that shared_event_definition() made. */
unsigned shared_event_tag_of(const struct event_def *def);
