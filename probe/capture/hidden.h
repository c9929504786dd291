/*
 * Types --where, --by and --hist at each site of a trace. That waits until all its events are
 * known, since a name that is a field of one event is no variable at another.
 */
#pragma once

#include "probe/capture/subjects.h"

/* Fills in `subjects->hidden`. It refuses types that do not fit, and what no site can have. */
bool hidden_resolve(struct subjects *subjects, const struct query *query, GError **error);
