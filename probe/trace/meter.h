/* How often the probes fire, and so what they cost. A hit that --where drops costs nearly as much.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define METER_READINGS 5

struct meter_reading {
	gint64 time;
	uint64_t user_hits, kernel_hits;
};

/* Start with all but `max_rate` zeroed. */
struct meter {
	uint64_t max_rate; /* 0 for none */
	struct meter_reading readings[METER_READINGS]; /* of the last second, the latest first */
	double system_call; /* in seconds; 0 until it has been timed */
	bool has_warned;
};

bool meter_is_due(const struct meter *meter, gint64 now);
/* Fails when the rate is over the limit. Without one, it warns once when the probes are costly. */
bool meter_take(struct meter *meter, struct meter_reading reading, GError **error);
