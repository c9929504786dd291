/* The probes that the kernel has now, everybody's, joined with what the state knows of them. */
#pragma once

#include "probe/plan.h"

/*
 * Of struct plan_event, each with its state. For an event that the state does not know, `spec` is
 * NULL, and the binary has no identity and the sites no description. Changes nothing.
 */
GPtrArray *installed_read(GError **error);
