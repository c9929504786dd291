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

struct relay {
	struct session *session;
	const struct hit_options *options;
	struct hits *hits;
	struct outlet *outlet;
	gint64 next_loss_report;
};

static void report_losses(struct relay *relay, bool last)
{
	gint64 now = g_get_monotonic_time();

	if ((!last && now < relay->next_loss_report) || hits_are_enough(relay->hits))
		return;

	uint64_t lost =
		hits_newly_lost(relay->hits, stream_dropped(session_stream(relay->session), last));

	relay->next_loss_report = now + G_USEC_PER_SEC;
	if (lost && relay->options->json) {
		json_object *object = json_object_new_object();

		json_add_int(object, "lost", (int64_t)lost);
		json_append_line(relay->outlet->text, object);
	} else if (lost) {
		report_warning("lost %" PRIu64
			       " hits, which came faster than they could be printed",
			       lost);
	}
}

/* Does a bounded amount of work, so that the caller soon looks up. True when it has caught up. */
static bool take_turn(struct relay *relay, bool last)
{
	struct stream *stream = session_stream(relay->session);
	struct codemap *map = relay->options->map;

	stream_begin_pass(stream, last);
	if (map)
		codemap_collect(map);
	for (unsigned i = 0; i < RECORDS_PER_TURN && !outlet_is_full(relay->outlet); i++) {
		const struct record *record =
			hits_are_enough(relay->hits) ? NULL : stream_next(stream);

		if (record) {
			hits_take(relay->hits, record);
			continue;
		}
		hits_end_pass(relay->hits, last);
		if (map)
			codemap_advance(map, stream_horizon(stream));
		return true;
	}
	return false;
}

static void follow(struct relay *relay)
{
	while (!session_is_over(relay->session) && !hits_are_enough(relay->hits)) {
		if (!outlet_flush(relay->outlet, FLUSH_WAIT_MS))
			continue;
		if (relay->outlet->failure)
			return;

		bool has_caught_up = take_turn(relay, false);

		/* A dropped stack is told from a dropped hit only when its hit has been read. */
		if (has_caught_up || !relay->options->map)
			report_losses(relay, false);
		if (has_caught_up && outlet_flush(relay->outlet, 0))
			session_pause();
	}
}

static bool flush_all(struct relay *relay)
{
	for (bool hurried = false; !outlet_flush(relay->outlet, LAST_FLUSH_WAIT_MS);
	     hurried = session_was_interrupted(relay->session))
		if (hurried)
			return false;
	return !relay->outlet->failure;
}

static void drain(struct relay *relay)
{
	do {
		if (!flush_all(relay))
			return;
	} while (!take_turn(relay, true));
	report_losses(relay, true);
	flush_all(relay);
}

bool relay_hits(struct session *session, struct hit_options *options, GError **error)
{
	g_auto(outlet) out;

	outlet_init(&out);
	options->out = out.text;

	g_autoptr(hits) printer = hits_new(options, session, error);
	struct relay relay = { session, options, printer, &out, 0 };

	if (!printer || !session_record(session, true, error) || !session_start(session, error))
		return false;
	follow(&relay);
	if (!session_record(session, false, error))
		return false;
	drain(&relay);
	session_report_missed(session);
	return !out.failure || out.failure == EPIPE ||
	       fail(error, "cannot write the hits: %s", g_strerror(out.failure));
}
