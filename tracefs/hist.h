/* Counting hits in the kernel, with a histogram trigger, which needs no reader to keep up. */
#pragma once

#include "tracefs/instance.h"

#include <stdint.h>

/* An event of the instance's own group, counted by a field whose values are below `size`. */
struct tally {
	const struct instance *instance;
	const char *event, *field;
	unsigned size;
};

bool tally_is_supported(const struct tally *tally);
/* The first call arms the event, and must not be `counting` yet. */
bool tally_switch(const struct tally *tally, bool counting, GError **error);
/* Adds to `counts`, which has `size` elements, and to `dropped`. */
bool tally_read(const struct tally *tally, uint64_t *counts, uint64_t *dropped, GError **error);

/* How many hits of these kernel probes found no room to run, as when one fires inside another. */
uint64_t tally_missed(GHashTable *event_names);
