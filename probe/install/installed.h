/* The probes that the kernel has now, everybody's, joined with what the state knows of them. */
#pragma once

#include "probe/install/state.h"
#include "probe/plan/plan.h"
#include "tracefs/lock.h"

/*
 * Of struct plan_event, each with its state. For an event that the state does not know, `spec` is
 * NULL, and the binary has no identity and the sites no description. Changes nothing.
 */
GPtrArray *installed_read(GError **error);

/* The same from parts that are already read, for apply. The events are in the list's order. */
GPtrArray *installed_join(const struct event_list *listed, const struct state *state);
/* Takes the lock of tracefs/lock.h, and shows progress if that means waiting. */
bool installed_lock(enum lock_mode mode, GError **error);
/* The same for all the events that are on one build of one file at one path. */
char *installed_binary_key(const struct plan_binary *binary);
