/* Why the kernel refused a definition. */
#pragma once

#include "tracefs/definition.h"

/*
 * Sets `error` to the reason alone, for a write of `def` that just failed with errno `cause`.
 * With REFUSAL_PLACE its first line does not name the place, so that equal reasons can be counted.
 */
void diagnose_refusal(const struct event_def *def, int cause, GError **error);
