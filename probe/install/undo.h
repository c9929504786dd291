/* Puts the kernel back as it was before the change that the state's journal describes. */
#pragma once

#include "probe/install/state.h"

/*
 * Goes on past a failure, and reports the first. It may itself be killed at any step and be run
 * again. Afterwards the state has no journal, and is yet to be saved.
 */
bool undo_journal(struct state *state, GError **error);
/* Disables an event wherever it is enabled, and removes it. */
bool undo_addition(const struct usage *usage, const struct listed_event *event, GError **error);
