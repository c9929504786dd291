#include "probe/trace/loop.h"

#include "dwarf/base/failure.h"
#include "probe/base/json.h"
#include "probe/base/output.h"
#include "probe/base/report.h"

#include <errno.h>
#include <inttypes.h>

#define RECORDS_PER_TURN 4096
#define FLUSH_WAIT_MS 20
/* How long a stalled reader may hold up the end that a signal has asked for. */
#define LAST_FLUSH_WAIT_MS 1000

struct loop {
	struct session *session;
	const struct hit_options *options;
	struct hits *hits;
	struct output *output;
	gint64 next_loss_report;
};

static void report_losses(struct loop *loop, bool last)
{
	gint64 now = g_get_monotonic_time();

	if ((!last && now < loop->next_loss_report) || hits_are_enough(loop->hits))
		return;

	uint64_t lost =
		hits_newly_lost(loop->hits, stream_dropped(session_stream(loop->session), last));

	loop->next_loss_report = now + G_USEC_PER_SEC;
	if (lost && loop->options->json) {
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
static bool take_turn(struct loop *loop, bool last)
{
	struct stream *stream = session_stream(loop->session);
	struct codemap *map = loop->options->map;

	stream_begin_pass(stream, last);
	if (map)
		codemap_collect(map);
	for (unsigned i = 0; i < RECORDS_PER_TURN && !output_is_full(loop->output); i++) {
		const struct record *record =
			hits_are_enough(loop->hits) ? NULL : stream_next(stream);

		if (record) {
			hits_take(loop->hits, record);
			continue;
		}
		hits_end_pass(loop->hits, last);
		if (map)
			codemap_advance(map, stream_horizon(stream));
		return true;
	}
	return false;
}

static void follow(struct loop *loop)
{
	while (!session_is_over(loop->session) && !hits_are_enough(loop->hits)) {
		if (!output_flush(loop->output, FLUSH_WAIT_MS))
			continue;
		if (loop->output->failure)
			return;

		bool has_caught_up = take_turn(loop, false);

		/* A dropped stack is told from a dropped hit only when its hit has been read. */
		if (has_caught_up || !loop->options->map)
			report_losses(loop, false);
		if (has_caught_up && output_flush(loop->output, 0))
			session_pause();
	}
}

static bool flush_all(struct loop *loop)
{
	for (bool hurried = false; !output_flush(loop->output, LAST_FLUSH_WAIT_MS);
	     hurried = session_was_interrupted(loop->session))
		if (hurried)
			return false;
	return !loop->output->failure;
}

static void drain(struct loop *loop)
{
	do {
		if (!flush_all(loop))
			return;
	} while (!take_turn(loop, true));
	report_losses(loop, true);
	flush_all(loop);
}

bool loop_run(struct session *session, struct hit_options *options, GError **error)
{
	g_auto(output) out;

	output_init(&out);
	options->out = out.text;

	g_autoptr(hits) printer = hits_new(options, session, error);
	struct loop loop = { session, options, printer, &out, 0 };

	if (!printer || !session_record(session, true, error) || !session_start(session, error))
		return false;
	follow(&loop);
	if (!session_record(session, false, error))
		return false;
	drain(&loop);
	session_report_missed(session);
	return !out.failure || out.failure == EPIPE ||
	       fail(error, "cannot write the hits: %s", g_strerror(out.failure));
}
