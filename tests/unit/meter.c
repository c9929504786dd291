/* --max-rate, and the warning of cost, on made-up readings. */
#include "probe/trace/meter.h"

#define STEP (G_USEC_PER_SEC / METER_READINGS)

/* Takes a reading at each step, with that many more hits each time. False once it fails. */
static bool run(struct meter *meter, unsigned steps, uint64_t user_hits, uint64_t kernel_hits)
{
	for (unsigned i = 0; i < steps; i++) {
		struct meter_reading last = meter->readings[0];

		if (!meter_take(meter,
				(struct meter_reading){ last.time + STEP,
							last.user_hits + user_hits,
							last.kernel_hits + kernel_hits },
				NULL))
			return false;
	}
	return true;
}

static void test_limit(void)
{
	struct meter meter = { .max_rate = 100 };

	g_assert_true(run(&meter, 50, 10, 10));
	g_assert_false(run(&meter, 1, 11, 10));
}

static void test_cost(void)
{
	struct meter meter = { .system_call = 100e-9 };

	g_assert_true(run(&meter, 10, 0, 20000));
	g_assert_false(meter.has_warned);
	g_assert_true(run(&meter, 10, 20000, 0));
	g_assert_true(meter.has_warned);
	g_assert_false(meter_is_due(&meter, G_MAXINT64));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/meter/limit", test_limit);
	g_test_add_func("/meter/cost", test_cost);
	return g_test_run();
}
