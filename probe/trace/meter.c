#include "probe/trace/meter.h"

#include "dwarf/base/failure.h"
#include "probe/base/report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* What a hit costs, in the cheapest system calls, which scale with the machine as traps do. */
#define USER_HIT_COST 15
#define KERNEL_HIT_COST 3
#define TIMED_CALLS 200
#define TIMED_ROUNDS 5
#define COSTLY_SHARE 0.1
#define HARMLESS_RATE 500

bool meter_is_due(const struct meter *meter, gint64 now)
{
	return (meter->max_rate || !meter->has_warned) &&
	       now - meter->readings[0].time >= G_USEC_PER_SEC / METER_READINGS;
}

static double time_system_call(void)
{
	gint64 best = G_MAXINT64;

	for (unsigned round = 0; round < TIMED_ROUNDS; round++) {
		gint64 start = g_get_monotonic_time();

		for (unsigned i = 0; i < TIMED_CALLS; i++)
			getppid();
		best = MIN(best, g_get_monotonic_time() - start);
	}
	return (double)MAX(best, 1) / G_USEC_PER_SEC / TIMED_CALLS;
}

static void judge_cost(struct meter *meter, double user_rate, double kernel_rate)
{
	if (meter->has_warned || user_rate + kernel_rate < HARMLESS_RATE)
		return;
	meter->system_call = meter->system_call > 0 ? meter->system_call : time_system_call();

	double share =
		meter->system_call * (USER_HIT_COST * user_rate + KERNEL_HIT_COST * kernel_rate);

	meter->has_warned = share >= COSTLY_SHARE;
	if (meter->has_warned)
		report_warning(
			"the probes fire %.0f times a second, which takes a tenth of a CPU or more\n"
			"a quieter place costs less; --max-rate N ends a trace that fires too often",
			user_rate + kernel_rate);
}

bool meter_take(struct meter *meter, struct meter_reading reading, GError **error)
{
	struct meter_reading since = meter->readings[0];

	for (size_t i = 1; i < METER_READINGS && meter->readings[i].time &&
			   reading.time - meter->readings[i].time <= G_USEC_PER_SEC;
	     i++)
		since = meter->readings[i];
	memmove(meter->readings + 1, meter->readings, sizeof(meter->readings) - sizeof(reading));
	meter->readings[0] = reading;
	if (!since.time)
		return true;

	/* What came in less than a second also came in a second. */
	double seconds = MAX((double)(reading.time - since.time) / G_USEC_PER_SEC, 1);
	double user_rate =
		(double)(reading.user_hits - MIN(reading.user_hits, since.user_hits)) / seconds;
	double kernel_rate =
		(double)(reading.kernel_hits - MIN(reading.kernel_hits, since.kernel_hits)) /
		seconds;

	if (!meter->max_rate)
		judge_cost(meter, user_rate, kernel_rate);
	return !meter->max_rate || user_rate + kernel_rate <= (double)meter->max_rate ||
	       fail(error,
		    "the trace has ended: %.0f hits came in a second, and --max-rate allows %" PRIu64,
		    user_rate + kernel_rate, meter->max_rate);
}
