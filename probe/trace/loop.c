#include "probe/trace/loop.h"

#include "dwarf/base/failure.h"
#include "probe/base/json.h"
#include "probe/base/output.h"
#include "probe/base/report.h"

#include <errno.h>
#include <inttypes.h>

#define RECORDS_PER_TURN 4096
#define FLUSH_WAIT_MS 20
/* The kernel's tallies are taken out this often, so that none overflows. */
#define COLLECT_EVERY_US (10 * (gint64)G_USEC_PER_SEC)
/* How long a stalled reader may hold up the end that a signal has asked for. */
#define LAST_FLUSH_WAIT_MS 1000

struct loop {
	struct tracer *tracer;
	struct output *output;
	struct view *view;
	uint64_t hits_left, reported_lost;
	gint64 next_loss_report, next_collection;
	gint64 interval, interval_end; /* the first is 0 without any */
};

static void report_losses(struct loop *loop, bool at_once)
{
	gint64 now = g_get_monotonic_time();

	if ((!at_once && now < loop->next_loss_report) || (!loop->hits_left && !loop->view->lose))
		return;

	uint64_t lost = tracer_lost(loop->tracer) - loop->reported_lost;

	loop->reported_lost += lost;
	loop->next_loss_report = now + G_USEC_PER_SEC;
	if (loop->view->lose) {
		loop->view->lose(loop->view, lost);
	} else if (lost && loop->view->syntax == SYNTAX_JSON) {
		json_object *object = json_object_new_object();

		json_add_int(object, "lost", (int64_t)lost);
		json_append_line(loop->output->text, object);
	} else if (lost) {
		report_warning("lost %" PRIu64
			       " hits, which came faster than they could be printed%s",
			       lost,
			       tracer_captures(loop->tracer)->subjects->span_key
				       ? ", or could not be paired"
				       : "");
	}
}

/* Does a bounded amount of work, so that the caller soon looks up. True when it has caught up. */
static bool take_turn(struct loop *loop)
{
	for (unsigned i = 0; i < RECORDS_PER_TURN && !output_is_full(loop->output); i++) {
		struct hit *hit;
		enum tracer_step step =
			loop->hits_left ? tracer_next(loop->tracer, &hit) : TRACER_CAUGHT_UP;

		if (step == TRACER_CAUGHT_UP)
			return true;
		if (step == TRACER_HIT)
			loop->hits_left -= loop->view->take(loop->view, hit);
	}
	return false;
}

static void take_tally(struct hit *hit, void *view)
{
	((struct view *)view)->take(view, hit);
}

static void keep_time(struct loop *loop)
{
	gint64 now = g_get_monotonic_time();
	bool ends_interval = loop->interval && now >= loop->interval_end;

	if (ends_interval || now >= loop->next_collection) {
		tracer_collect(loop->tracer, take_tally, loop->view);
		loop->next_collection = now + COLLECT_EVERY_US;
	}
	report_losses(loop, ends_interval);
	if (!ends_interval)
		return;
	loop->view->end_interval(loop->view, tracer_now(loop->tracer), tracer_doubt(loop->tracer));
	loop->interval_end += ((now - loop->interval_end) / loop->interval + 1) * loop->interval;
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

		keep_time(loop);
		if (has_caught_up && output_flush(loop->output, 0) && !was_behind &&
		    loop->hits_left)
			tracer_pause(loop->tracer);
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

static void drain(struct loop *loop, uint64_t end)
{
	do {
		if (!flush_all(loop))
			return;
	} while (!take_turn(loop));
	report_losses(loop, true);
	if (loop->view->end_interval)
		loop->view->end_interval(loop->view, loop->interval ? end : 0,
					 tracer_doubt(loop->tracer));
	if (loop->view->finish)
		loop->view->finish(loop->view);
	flush_all(loop);
}

bool loop_run(struct tracer *tracer, struct view *view, struct loop_limits limits, GError **error)
{
	g_auto(output) out;
	struct loop loop = { tracer, &out, view, .hits_left = limits.max_hits ?: UINT64_MAX,
			     .interval = (gint64)(limits.interval * G_USEC_PER_SEC) };

	loop.interval_end = g_get_monotonic_time() + loop.interval;
	output_init(&out);
	view->out = out.text;
	follow(&loop);
	tracer_collect(tracer, take_tally, view);

	uint64_t end = tracer_now(tracer);

	tracer_stop(tracer);
	drain(&loop, end);
	tracer_report_missed(tracer);
	return !out.failure || out.failure == EPIPE ||
	       fail(error, "cannot write the hits: %s", g_strerror(out.failure));
}
