#include "probe/trace/tracer.h"

#include "probe/base/report.h"
#include "probe/capture/calltree.h"
#include "probe/capture/join.h"
#include "probe/decode/stack.h"
#include "probe/trace/coverage.h"
#include "probe/trace/learning.h"
#include "probe/trace/meter.h"
#include "probe/trace/shared_event.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>

/* How long a hit waits, in case another CPU or buffer has yet to finish writing an earlier one. */
#define ORDERING_DELAY_NS 40000000U
#define MAX_ENGINES 3

/* The earliest record of an engine that has not been handed on. */
struct head {
	const struct record *record;
	struct capture *capture;
};

struct tracer {
	const struct trace_request *request;
	struct choice choice;
	struct plan *plan;
	struct session *session;
	struct coverage *coverage;
	struct codemap *map; /* NULL unless stacks or addresses are to be named */
	struct meter meter;
	struct notes *notes;
	struct reading *readings;

	uint64_t start, end; /* the times between which hits count */
	bool is_in_pass, is_drained;
	uint64_t horizon;
	struct head heads[MAX_ENGINES];
	guint taken; /* whose head was handed on last */
	struct calltrees *trees; /* NULL but under --calls */
	struct learning *learning;
	GQueue ready; /* of struct hit */
	struct hit *current; /* the one that was handed on last */
	const char *doubt; /* as of this pass */
	uint64_t lost, sampled_hits;
	uint64_t undecided; /* the hits that --where could not judge */
	const char *why_undecided; /* the last of them */
	uint64_t stretch, doubt_until; /* see stretch_of() */
};

static struct engine *engine_at(const struct tracer *tracer, guint position)
{
	return position < tracer->choice.engines->len ? tracer->choice.engines->pdata[position]
						      : NULL;
}

const struct captures *tracer_captures(const struct tracer *tracer)
{
	return tracer->choice.captures;
}

static bool follow(struct tasks tasks, void *context, GError **error)
{
	const struct tracer *tracer = context;
	struct engine *engine;

	if (!coverage_follow(tracer->coverage, tasks.tids, error))
		return false;
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (!engine->operations->follow(engine, tasks, error))
			return false;
	return true;
}

static void mark_refused_sites(const struct tracer *tracer)
{
	const GPtrArray *all = tracer->choice.captures->all;
	g_autofree bool *is_probed = g_new0(bool, all->len);

	for (guint i = 0; i < tracer->plan->add->len; i++) {
		const GPtrArray *sites =
			((const struct plan_event *)tracer->plan->add->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			is_probed[shared_event_tag_of(
				((const struct plan_site *)sites->pdata[j])->def)] = true;
	}
	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];

		if (capture->existing || capture_is_unplaced(capture) ||
		    is_probed[(capture->stand_in ?: capture)->tag])
			continue;
		capture->event->is_incomplete = true;
		capture->event->exactness =
			(struct exactness){ true,
					    "the kernel allows no probe at some of its sites" };
	}
}

static void warn_of_approximate_events(const struct tracer *tracer)
{
	const GPtrArray *all = tracer->choice.captures->all;
	g_autoptr(GHashTable) noted = g_hash_table_new(NULL, NULL);
	struct exactness_notes *notes = exactness_new_notes();

	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];
		const struct callgraph_function *call =
			capture->resolution ? capture->resolution->call : NULL;

		/* --calls leaves inlined callees out anyway. */
		if ((!call || call->depth == 1) && g_hash_table_add(noted, capture->event))
			exactness_note(notes, call ? call->name : capture->event->name,
				       capture->event->exactness);
	}
	exactness_finish_notes(notes, tracer->plan->warnings);
}

/* The tracepoints of system calls give the program's registers, and none of the kernel's frames. */
static bool is_in_kernel(const struct capture *capture)
{
	return capture->site ? capture->site->place->def->kind != EVENT_UPROBE
			     : !capture->existing->is_uprobe &&
				       !existing_is_system_call(capture->existing);
}

static bool prepare_map(struct tracer *tracer, GError **error)
{
	const GPtrArray *all = tracer->choice.captures->all;
	bool has_kernel_frames = false;

	tracer->map = codemap_new(tracer->request->targets);
	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];

		if (capture->site)
			codemap_add_target(tracer->map, capture->resolution->located.target);
		has_kernel_frames |= tracer->request->with_stacks && is_in_kernel(capture);
	}
	for (guint i = 0; tracer->request->pids && i < tracer->request->pids->len; i++)
		codemap_add_process(tracer->map, g_array_index(tracer->request->pids, int, i));
	if (has_kernel_frames && !kallsyms_all(error))
		return false;
	if (has_kernel_frames)
		kernelmap_prepare(codemap_kernel(tracer->map));
	return true;
}

static bool names_addresses(const struct captures *captures)
{
	for (guint i = 0; i < captures->decoders->len; i++)
		if (decoder_names_address(captures->decoders->pdata[i]))
			return true;
	return false;
}

static struct losses all_losses(const struct tracer *tracer)
{
	struct losses all = { 0 };
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++) {
		struct losses losses = engine->operations->losses(engine, tracer->is_drained);

		all.lost += losses.lost;
		all.runs += losses.runs;
	}
	return all;
}

static void read_meter(struct tracer *tracer)
{
	struct meter_reading reading = { g_get_monotonic_time(),
					 session_profile(tracer->session, EVENT_UPROBE).hits,
					 session_profile(tracer->session, EVENT_KPROBE).hits +
						 tracer->sampled_hits + all_losses(tracer).runs };
	GError *excess = NULL;

	if (!meter_take(&tracer->meter, reading, &excess))
		session_abort(tracer->session, excess);
}

static GArray *uprobe_types(const struct tracer *tracer)
{
	const GPtrArray *all = tracer->choice.captures->all;
	GArray *types = g_array_new(FALSE, FALSE, sizeof(int));

	for (guint i = 0; i < tracer->plan->add->len; i++) {
		const struct plan_event *event = tracer->plan->add->pdata[i];
		g_autoptr(layout) format = event->binary.kind == TARGET_USER
						   ? layout_read(event->group, event->name, NULL)
						   : NULL;

		if (format)
			g_array_append_vals(types, &(int){ layout_type(format) }, 1);
	}
	for (guint i = 0; i < all->len; i++) {
		const struct existing *event = ((const struct capture *)all->pdata[i])->existing;

		if (event && event->is_uprobe)
			g_array_append_vals(types, &(int){ layout_type(event->layout) }, 1);
	}
	return types;
}

/* Takes over a hit that does not fail --where. */
static void hand_on(struct hit *hit, void *context)
{
	struct tracer *tracer = context;

	if (hit->is_undecided) {
		tracer->undecided++;
		tracer->why_undecided =
			hit->is_tail_call
				? "calls ended in a tail call, whose result and duration were not seen"
				: "a text was cut, or a value was unavailable";
	}
	hit->exactness = exactness_doubted(hit->exactness, tracer->doubt);
	if (hit->is_undecided && !tracer->request->is_summary)
		hit_free(hit);
	else
		g_queue_push_tail(&tracer->ready, hit);
}

static bool arm(struct tracer *tracer, GError **error)
{
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (!engine->operations->open(engine, tracer->session, error))
			return false;

	g_autoptr(GArray) uprobes = uprobe_types(tracer);

	tracer->coverage = coverage_new(tracer->request, &tracer->choice, uprobes,
					session_stream(tracer->session), error);
	if (!tracer->coverage || !session_follow(tracer->session, follow, tracer, error))
		return false;
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (!engine->operations->start(engine, error))
			return false;
	tracer->learning = learning_new(
		&(struct learning_context){ tracer->choice.bpf, tracer->session, tracer->coverage,
					    tracer->request->targets, hand_on, tracer });
	tracer->start = session_now(tracer->session);
	coverage_start(tracer->coverage, tracer->start);
	read_meter(tracer);
	return session_start(tracer->session, error);
}

static bool set_up(struct tracer *tracer, const struct subjects *subjects, GError **error)
{
	struct engine *engine;
	guint most_reads = 0;

	if (!choice_make(&tracer->choice, subjects, tracer->request, error))
		return false;
	report_warnings(tracer->choice.captures->warnings);
	for (guint i = 0; i < tracer->choice.captures->all->len; i++) {
		const struct capture *capture = tracer->choice.captures->all->pdata[i];

		most_reads = MAX(most_reads, capture->reader->reads->len);
		if (capture->notes.landing)
			notes_add_landing(tracer->notes, &capture->notes);
	}
	tracer->readings = g_new(struct reading, most_reads);
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		engine->operations->define(engine, tracer->plan);
	if (((tracer->request->with_stacks || names_addresses(tracer->choice.captures)) &&
	     !prepare_map(tracer, error)) ||
	    !(tracer->session =
		      session_open(tracer->plan, subjects->borrowed, tracer->request, error)))
		return false;
	mark_refused_sites(tracer);
	if (!tracer->request->only_counts)
		warn_of_approximate_events(tracer);
	return arm(tracer, error);
}

struct tracer *tracer_open(const struct subjects *subjects, const struct trace_request *request,
			   GError **error)
{
	g_autoptr(tracer) made = g_new0(struct tracer, 1);

	made->request = request;
	made->plan = plan_new();
	made->meter.max_rate = request->max_rate;
	made->notes = notes_new();
	made->end = UINT64_MAX;
	if (request->call_depth)
		made->trees = calltree_new(request->call_depth, hand_on, made);
	return set_up(made, subjects, error) ? g_steal_pointer(&made) : NULL;
}

/* The kernel removes no event that perf has open. */
int tracer_close(struct tracer *tracer)
{
	if (tracer->coverage)
		coverage_release(tracer->coverage);
	g_ptr_array_set_size(tracer->choice.engines, 0);
	return session_close(g_steal_pointer(&tracer->session));
}

void tracer_free(struct tracer *tracer)
{
	if (tracer->session)
		tracer_close(tracer);
	g_clear_pointer(&tracer->trees, calltree_free);
	g_clear_pointer(&tracer->learning, learning_free);
	g_queue_clear_full(&tracer->ready, (GDestroyNotify)hit_free);
	g_clear_pointer(&tracer->current, hit_free);
	choice_clear(&tracer->choice);
	g_clear_pointer(&tracer->coverage, coverage_free);
	codemap_free(tracer->map);
	notes_free(tracer->notes);
	plan_free(tracer->plan);
	g_free(tracer->readings);
	g_free(tracer);
}

bool tracer_is_over(struct tracer *tracer)
{
	GError *failure = NULL;

	if (meter_is_due(&tracer->meter, g_get_monotonic_time()))
		read_meter(tracer);
	if (!coverage_keep_up(tracer->coverage, session_now(tracer->session) - ORDERING_DELAY_NS,
			      &failure))
		session_abort(tracer->session, failure);
	return session_is_over(tracer->session);
}

bool tracer_was_interrupted(const struct tracer *tracer)
{
	return session_was_interrupted(tracer->session);
}

void tracer_stop(struct tracer *tracer)
{
	struct engine *engine;

	learning_stop(tracer->learning);
	tracer->end = session_now(tracer->session);
	coverage_stop(tracer->coverage, tracer->end);
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		engine->operations->stop(engine);
	coverage_release(tracer->coverage);
	session_disarmed(tracer->session);
	if (tracer->meter.max_rate)
		read_meter(tracer);
}

static void advance(struct tracer *tracer, guint position)
{
	struct engine *engine = engine_at(tracer, position);
	struct head *head = &tracer->heads[position];

	head->record = engine->operations->next(engine, &head->capture);
}

static void begin_pass(struct tracer *tracer)
{
	struct engine *engine;

	tracer->horizon = tracer->end < UINT64_MAX
				  ? UINT64_MAX
				  : session_now(tracer->session) - ORDERING_DELAY_NS;
	learning_review(tracer->learning);
	tracer->doubt = tracer->doubt ?: coverage_doubt(tracer->coverage);
	if (tracer->map)
		codemap_collect(tracer->map);
	for (guint i = 0; (engine = engine_at(tracer, i)); i++) {
		engine->operations->begin_pass(engine, tracer->horizon);
		advance(tracer, i);
	}
}

static const struct head *take_earliest(struct tracer *tracer)
{
	const struct head *earliest = NULL;

	if (tracer->is_in_pass)
		advance(tracer, tracer->taken);
	else
		begin_pass(tracer);
	for (guint i = 0; engine_at(tracer, i); i++)
		if (tracer->heads[i].record &&
		    (!earliest || tracer->heads[i].record->time < earliest->record->time)) {
			earliest = &tracer->heads[i];
			tracer->taken = i;
		}
	tracer->is_in_pass = earliest;
	return earliest;
}

/*
 * A BPF record says how many were lost before it. Of the other buffers, probe learns only that some
 * were lost before now, so no hit that is older than that is joined to any other.
 */
static uint64_t stretch_of(struct tracer *tracer, const struct record *record)
{
	if (record->counts_losses)
		return record->losses;

	uint64_t known = tracer->lost;

	tracer->lost = tracer_lost(tracer);
	if (tracer->lost != known)
		tracer->doubt_until = session_now(tracer->session);
	if (record->time <= tracer->doubt_until)
		tracer->stretch += 2;
	return tracer->stretch - (record->time <= tracer->doubt_until);
}

/* Fills in its stretch and its source. False if it is not to be shown. */
static bool read_hit(struct tracer *tracer, struct captured_hit *hit)
{
	const struct capture *capture = hit->capture;
	const struct site_notes *notes = &capture->notes;
	const struct record *record = hit->record;

	if (!capture->reader->unpack(capture->reader, record, tracer->readings))
		return false;
	if (notes->tail.action || notes->call.action || notes->gate)
		hit->stretch = stretch_of(tracer, record);
	if (tracer->map)
		codemap_advance(tracer->map, record->time);
	hit->source = (struct decoder_source){ tracer->readings, .map = tracer->map,
					       .process = record->process };
	return join_hit(tracer->notes, capture,
			&(struct noted_hit){ record, tracer->readings, hit->stretch },
			tracer->choice.captures->are_noted_in_kernel, &hit->source);
}

/* NULL if it fails --where. */
static struct hit *make_hit(const struct tracer *tracer, const struct captured_hit *captured)
{
	const struct capture *capture = captured->capture;
	uint64_t truth = 1;
	enum outcome outcome =
		capture->condition ? decoder_evaluate(capture->condition, &captured->source, &truth)
				   : OUTCOME_KNOWN;

	if (outcome != OUTCOME_UNDECIDED && (outcome != OUTCOME_KNOWN || !truth))
		return NULL;

	struct hit *hit = hit_new(capture->event, captured->record);

	hit->is_undecided = outcome == OUTCOME_UNDECIDED;
	hit->is_tail_call = capture_role(capture) == SITE_DEPARTURE;
	if (capture->entry && capture->notes.call.goroutine >= 0)
		hit->goroutine = tracer->readings[capture->notes.call.goroutine].number;
	if (tracer->request->is_summary)
		hit->keys = decoder_read_all(capture->keys, &captured->source);
	else
		hit->fields = decoder_read_all(capture->fields, &captured->source);
	if (tracer->request->with_stacks)
		hit->stack = stack_of(tracer->map, captured->record, capture->site,
				      capture->site ? capture->resolution->located.target : NULL);
	return hit;
}

static void take_record(struct tracer *tracer, struct capture *capture, const struct record *record)
{
	struct captured_hit captured = { capture, .record = record };

	if (record->time < tracer->start || record->time > tracer->end)
		return;
	capture->count++;
	tracer->sampled_hits += capture->is_sampled;
	if (tracer->request->only_counts || !read_hit(tracer, &captured))
		return;
	if (tracer->trees) {
		g_autoptr(GArray) fields = decoder_read_all(capture->fields, &captured.source);

		captured.fields = fields;
		calltree_take(tracer->trees, &captured);
		return;
	}

	struct hit *hit = make_hit(tracer, &captured);

	if (capture_claim(capture, tracer->readings))
		learning_take(tracer->learning, &captured, hit);
	else if (hit)
		hand_on(hit, tracer);
}

/* Whether that has caught up. */
static bool end_pass(struct tracer *tracer)
{
	/* A pass that was under way when the probes stopped has not read all. */
	if (tracer->end < UINT64_MAX && tracer->horizon < UINT64_MAX)
		return false;
	tracer->is_drained = tracer->horizon == UINT64_MAX;
	if (tracer->map)
		codemap_advance(tracer->map, tracer->horizon);
	if (tracer->is_drained && tracer->trees)
		calltree_flush(tracer->trees);
	return !tracer->ready.length;
}

enum tracer_step tracer_next(struct tracer *tracer, struct hit **hit)
{
	g_clear_pointer(&tracer->current, hit_free);
	if (!tracer->ready.length) {
		const struct head *head = take_earliest(tracer);

		if (head)
			take_record(tracer, head->capture, head->record);
		else if (end_pass(tracer))
			return TRACER_CAUGHT_UP;
	}
	*hit = tracer->current = g_queue_pop_head(&tracer->ready);
	return *hit ? TRACER_HIT : TRACER_NOTHING;
}

uint64_t tracer_lost(struct tracer *tracer)
{
	return all_losses(tracer).lost;
}

uint64_t tracer_now(const struct tracer *tracer)
{
	return session_now(tracer->session);
}

struct collector {
	struct tracer *tracer;
	void (*take)(struct hit *hit, void *context);
	void *context;
};

static void take_tally(const struct capture *capture, unsigned bucket, const struct tally *tally,
		       void *context)
{
	const struct collector *collector = context;
	g_autoptr(GArray) keys = decoder_read_all(
		capture->keys, &(struct decoder_source){ .readings = collector->tracer->readings });

	collector->take(
		&(struct hit){ capture->event, .keys = keys, .tally = tally, .bucket = bucket },
		collector->context);
}

void tracer_collect(struct tracer *tracer, void (*take)(struct hit *hit, void *context),
		    void *context)
{
	struct collector collector = { tracer, take, context };
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (engine->operations->collect)
			engine->operations->collect(
				engine,
				&(struct tally_taker){ take_tally, tracer->readings, &collector });
}

static uint64_t count_missed(const struct tracer *tracer)
{
	uint64_t missed = session_profile(tracer->session, EVENT_KPROBE).missed;
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		missed += engine->operations->skipped ? engine->operations->skipped(engine) : 0;
	return missed;
}

const char *tracer_doubt(const struct tracer *tracer)
{
	if (count_missed(tracer))
		return "the kernel ran no probe for some hits";
	if (coverage_doubt(tracer->coverage))
		return coverage_doubt(tracer->coverage);
	return session_was_cut_short(tracer->session) ? "the trace had to end early" : NULL;
}

void tracer_report_missed(struct tracer *tracer)
{
	uint64_t missed = count_missed(tracer);

	if (missed)
		plan_warn(tracer->plan,
			  "the kernel lost %" PRIu64 " hits, of any process, that came inside "
			  "another probe or with over %u calls under way",
			  missed, SESSION_MAX_ACTIVE);
	if (coverage_doubt(tracer->coverage))
		plan_warn(tracer->plan, "some hits may be missing: %s",
			  coverage_doubt(tracer->coverage));
	if (tracer->undecided)
		plan_warn(tracer->plan,
			  "--where could not judge %" PRIu64 " of the hits, and left them out: %s",
			  tracer->undecided, tracer->why_undecided);
}
