/* The kernel's own counts for each probe, of any process, and before any filter. */
#pragma once

#include "tracefs/definition.h"

struct profile {
	uint64_t hits;
	uint64_t missed; /* kernel probes that found no room to run, as when one fires inside
			    another */
};

/* Of the probes of this kind whose events' names end in `suffix`. The files name no groups. */
struct profile profile_read(enum event_kind kind, const char *suffix);
