/* Counts how often each of some sites is hit. */
#pragma once

#include "probe/trace/session.h"
#include "probe/trace/shared_event.h"

struct counter;

struct counter *counter_new(void);
void counter_free(struct counter *counter);
typedef struct counter counter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(counter, counter_free)

/* Returns the site's tag, which it shares with any earlier site at the same place. */
unsigned counter_add(struct counter *counter, const struct plan_event *event,
		     const struct plan_site *site);
/* The events for session_open(). */
struct plan *counter_plan(const struct counter *counter);

/* Arms the probes, and starts the session. */
bool counter_start(struct counter *counter, struct session *session, GError **error);
/* Counts until the session is over. Hits that were lost are a warning in the plan. */
bool counter_finish(struct counter *counter, struct session *session, GError **error);
/* False for a site where the kernel allowed no probe. */
bool counter_hits(const struct counter *counter, unsigned tag, uint64_t *hits);
