/* Counting hits in the kernel, with a histogram trigger, which needs no reader to keep up. */
#pragma once

#include "tracefs/instance.h"

#include <stdint.h>

/* An event of the instance's own group, counted by a field whose values are below `size`. */
struct hist {
	const struct instance *instance;
	const char *event, *field;
	unsigned size;
};

bool hist_is_supported(const struct hist *hist);
/* The first call arms the event, and must not be `counting` yet. */
bool hist_switch(const struct hist *hist, bool counting, GError **error);
/* Adds to `counts`, which has `size` elements, and to `dropped`. */
bool hist_read(const struct hist *hist, uint64_t *counts, uint64_t *dropped, GError **error);

/* How many hits of these kernel probes found no room to run, as when one fires inside another. */
uint64_t hist_missed(GHashTable *event_names);
