#include "probe/view/loop.h"

#include "dwarf/base/failure.h"
#include "probe/base/json.h"
#include "probe/base/output.h"
#include "probe/base/report.h"
#include "probe/view/lines.h"

#include <errno.h>
#include <inttypes.h>

#define RECORDS_PER_TURN 4096
#define FLUSH_WAIT_MS 20
/* How long a stalled reader may hold up the end that a signal has asked for. */
#define LAST_FLUSH_WAIT_MS 1000

struct loop {
	struct tracer *tracer;
	struct output *output;
	bool as_json;
	uint64_t hits_left, reported_lost;
	gint64 next_loss_report;
};

static void report_losses(struct loop *loop, bool last)
{
	gint64 now = g_get_monotonic_time();

	if ((!last && now < loop->next_loss_report) || !loop->hits_left)
		return;

	uint64_t lost = tracer_lost(loop->tracer) - loop->reported_lost;

	loop->reported_lost += lost;
	loop->next_loss_report = now + G_USEC_PER_SEC;
	if (lost && loop->as_json) {
		json_object *object = json_object_new_object();

		json_add_int(object, "lost", (int64_t)lost);
		json_append_line(loop->output->text, object);
	} else if (lost) {
		report_warning("lost %" PRIu64
			       " hits, which came faster than they could be printed",
			       lost);
	}
}

/* Does a bounded amount of work, so that the caller soon looks up. True when it has caught up. */
static bool take_turn(struct loop *loop)
{
	for (unsigned i = 0; i < RECORDS_PER_TURN && !output_is_full(loop->output); i++) {
		const struct hit *hit;
		enum tracer_step step =
			loop->hits_left ? tracer_next(loop->tracer, &hit) : TRACER_CAUGHT_UP;

		if (step == TRACER_CAUGHT_UP)
			return true;
		if (step == TRACER_HIT) {
			(loop->as_json ? lines_append_json : lines_append_text)(loop->output->text,
										hit);
			loop->hits_left--;
		}
	}
	return false;
}

/* A pass that took long ends with much left, so only a short one is followed by a pause. */
static void follow(struct loop *loop)
{
	bool was_behind = false;

	while (!tracer_is_over(loop->tracer) && loop->hits_left) {
		if (!output_flush(loop->output, FLUSH_WAIT_MS))
			continue;
		if (loop->output->failure)
			return;

		bool has_caught_up = take_turn(loop);

		report_losses(loop, false);
		if (has_caught_up && output_flush(loop->output, 0) && !was_behind &&
		    loop->hits_left)
			session_pause();
		was_behind = !has_caught_up;
	}
}

static bool flush_all(struct loop *loop)
{
	for (bool hurried = false; !output_flush(loop->output, LAST_FLUSH_WAIT_MS);
	     hurried = tracer_was_interrupted(loop->tracer))
		if (hurried)
			return false;
	return !loop->output->failure;
}

static void drain(struct loop *loop)
{
	do {
		if (!flush_all(loop))
			return;
	} while (!take_turn(loop));
	report_losses(loop, true);
	flush_all(loop);
}

bool loop_run(struct tracer *tracer, bool as_json, uint64_t max_hits, GError **error)
{
	g_auto(output) out;
	struct loop loop = { tracer, &out, as_json, .hits_left = max_hits ?: UINT64_MAX };

	output_init(&out);
	follow(&loop);
	tracer_stop(tracer);
	drain(&loop);
	tracer_report_missed(tracer);
	return !out.failure || out.failure == EPIPE ||
	       fail(error, "cannot write the hits: %s", g_strerror(out.failure));
}
