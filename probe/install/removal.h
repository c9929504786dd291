/* The removing half of a change. */
#pragma once

#include "probe/install/journal.h"
#include "tracefs/events.h"

/*
 * Refuses if any of `plan->remove` is busy, and notes in the journal how to put each one back. An
 * event that the plan replaces may be enabled. With `dry_run` it asks nothing that takes a write.
 */
bool removal_prepare(const struct plan *plan, const struct event_list *listed, bool dry_run,
		     struct journal *journal, GError **error);
bool removal_perform(const struct journal_event *event, GError **error);
