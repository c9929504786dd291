/*
 * The kernel events of a trace. Each site records its own number first, so all sites with like
 * arguments can share an event, which the kernel enables and removes far sooner.
 */
#pragma once

#include "probe/capture/capture.h"

/* A definition at the site's place, with `tag` as its only argument. */
struct event_def *shared_event_definition(const struct plan_site *site, unsigned tag);
/* Of a definition that shared_event_definition() made. */
unsigned shared_event_tag_of(const struct event_def *def);
/* Sites can share an event if this is the same. */
char *shared_event_key(const struct capture *capture, const struct event_def *def,
		       const char *filter);
/* Adds an event without sites to the plan, for the binary of `capture`, and returns a reference. */
struct plan_event *shared_event_new(struct plan *plan, const struct capture *capture);
/* Takes over `def`. */
struct plan_site *shared_event_add(struct plan_event *event, const struct capture *capture,
				   struct event_def *def);
