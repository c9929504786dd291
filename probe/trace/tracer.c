#include "probe/trace/tracer.h"

#include "probe/base/report.h"
#include "probe/trace/composer.h"
#include "probe/trace/composer_spans.h"
#include "probe/trace/coverage.h"
#include "probe/trace/meter.h"
#include "probe/trace/shared_event.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>

/* How long a hit waits, in case another CPU or buffer has yet to finish writing an earlier one. */
#define ORDERING_DELAY_NS 40000000U
#define MAX_ENGINES 3
#define TEACHING_NS 100000000U
#define TEACHING_PAUSE_US 500
#define BUSY_NS_PER_RECORD 200000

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
	struct composer *composer; /* NULL until it is armed */

	uint64_t start, end; /* the times between which hits count */
	bool is_in_pass, is_drained;
	uint64_t horizon;
	struct head heads[MAX_ENGINES];
	guint taken; /* whose head was handed on last */
	struct hit *current; /* the one that was handed on last */
	const char *doubt; /* as of this pass */
	uint64_t lost, sampled_hits;
	uint64_t lessons, lesson_time; /* how many the composer had given, when that last grew */
	uint64_t last_pause, records; /* since then */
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
	g_autofree guint *probes = g_new0(guint, all->len);

	for (guint i = 0; i < tracer->plan->add->len; i++) {
		const GPtrArray *sites =
			((const struct plan_event *)tracer->plan->add->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			probes[shared_event_tag_of(
				((const struct plan_site *)sites->pdata[j])->def)]++;
	}
	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i],
				     *probed = capture->stand_in ?: capture;

		if (capture->existing || capture_is_unplaced(capture) ||
		    probes[probed->tag] >= (probed->shortcuts ? probed->shortcuts->len : 1))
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

		/* A tree leaves inlined callees out anyway. */
		if ((!call || call->depth == 1) && g_hash_table_add(noted, capture->event))
			exactness_note(notes, call ? call->name : capture->event->name,
				       capture->event->exactness);
	}
	exactness_finish_notes(notes, tracer->plan->warnings);
}

/* The tracepoints of system calls give the program's registers, and none of the kernel's frames. */
static bool is_in_kernel(const struct capture *capture)
{
	if (capture->reader->watched_size)
		return capture->reader->where.binary->kind != BINARY_USER;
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
		else if (capture->existing->watched)
			codemap_add_target(tracer->map, capture->existing->watched->target);
		has_kernel_frames |=
			tracer->request->with_stacks && capture->has_stack && is_in_kernel(capture);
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

static bool has_links(const struct plan *plan)
{
	for (guint i = 0; i < plan->add->len; i++)
		if (((const struct plan_event *)plan->add->pdata[i])->is_linked)
			return true;
	return false;
}

static struct watchpoints *watchpoints_of(const struct tracer *tracer)
{
	return tracer->request->has_watchpoints ? engine_watchpoints_of_bpf(tracer->choice.bpf)
						: NULL;
}

static bool arm_watchpoints(int command, void *context, GError **error)
{
	const struct tracer *tracer = context;

	return watchpoints_arm(watchpoints_of(tracer), tracer->request->targets, command, error);
}

static bool begin(struct tracer *tracer, GError **error)
{
	const struct watchpoints *watchpoints = watchpoints_of(tracer);

	if (watchpoints && watchpoints_need_command(watchpoints))
		return session_start(tracer->session,
				     &(struct workload_hold){ arm_watchpoints, tracer }, error);
	return (!watchpoints || arm_watchpoints(0, tracer, error)) &&
	       session_start(tracer->session, NULL, error);
}

static const char *why_blind(const struct tracer *tracer)
{
	const char *unwatched =
		watchpoints_of(tracer) ? watchpoints_doubt(watchpoints_of(tracer)) : NULL;
	const volatile struct globals *globals =
		tracer->choice.bpf ? engine_tables_of_bpf(tracer->choice.bpf)->globals : NULL;

	if (globals && globals->unknown_landings)
		return "a call that began unseen has ended, perhaps by way of the function";
	return coverage_doubt(tracer->coverage) ?: unwatched;
}

static bool arm(struct tracer *tracer, GError **error)
{
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (!engine->operations->open(engine, tracer->session, error))
			return false;

	g_autoptr(GArray) uprobes = uprobe_types(tracer);

	tracer->coverage =
		coverage_new(tracer->request, &tracer->choice, uprobes, has_links(tracer->plan),
			     session_stream(tracer->session), error);
	if (!tracer->coverage || !session_follow(tracer->session, follow, tracer, error))
		return false;
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		if (!engine->operations->start(engine, error))
			return false;
	tracer->composer = composer_new(
		tracer->request, &tracer->choice, tracer->map,
		(struct learning_context){ tracer->choice.bpf, tracer->session, tracer->coverage,
					   .targets = tracer->request->targets });
	tracer->start = tracer->lesson_time = session_now(tracer->session);
	coverage_start(tracer->coverage, tracer->start);
	read_meter(tracer);
	return begin(tracer, error);
}

static bool set_up(struct tracer *tracer, const struct subjects *subjects, GError **error)
{
	struct engine *engine;

	if (!choice_make(&tracer->choice, subjects, tracer->request, error))
		return false;
	report_warnings(tracer->choice.captures->warnings);
	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		engine->operations->define(engine, tracer->plan);
	if (((tracer->choice.environment.with_stacks || tracer->request->has_watchpoints ||
	      names_addresses(tracer->choice.captures)) &&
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
	made->end = UINT64_MAX;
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
	g_clear_pointer(&tracer->composer, composer_free);
	g_clear_pointer(&tracer->current, hit_free);
	choice_clear(&tracer->choice);
	g_clear_pointer(&tracer->coverage, coverage_free);
	codemap_free(tracer->map);
	plan_free(tracer->plan);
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

	learning_stop(composer_learning(tracer->composer));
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
	/* BPF's one buffer is in order as it is. */
	uint64_t delay = tracer->choice.reads_by_cpu ? ORDERING_DELAY_NS : 0;

	tracer->horizon =
		tracer->end < UINT64_MAX ? UINT64_MAX : session_now(tracer->session) - delay;
	learning_review(composer_learning(tracer->composer));

	const char *blindness = why_blind(tracer);

	tracer->doubt = tracer->doubt ?: blindness;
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

	tracer->lost = all_losses(tracer).lost;
	if (tracer->lost != known)
		tracer->doubt_until = session_now(tracer->session);
	if (record->time <= tracer->doubt_until)
		tracer->stretch += 2;
	return tracer->stretch - (record->time <= tracer->doubt_until);
}

/* The kernel has a span open from its beginning on, so probe must know of that whenever it came. */
static void take_record(struct tracer *tracer, struct capture *capture, const struct record *record)
{
	bool is_in_time = record->time >= tracer->start || capture->span.is_in_kernel;

	if (record->size && (!is_in_time || record->time > tracer->end))
		return;
	capture->count++;
	tracer->records++;
	tracer->sampled_hits += capture->is_sampled;
	if (!tracer->request->only_counts)
		composer_take(tracer->composer, capture, record,
			      composer_needs_stretch(capture) ? stretch_of(tracer, record) : 0);
}

/* False for a pass that was under way when the probes stopped, and so has not read all. */
static bool end_pass(struct tracer *tracer)
{
	if (tracer->end < UINT64_MAX && tracer->horizon < UINT64_MAX)
		return false;
	tracer->is_drained = tracer->horizon == UINT64_MAX;
	composer_advance(tracer->composer, tracer->horizon);
	if (tracer->is_drained)
		composer_finish(tracer->composer, tracer->end);
	return true;
}

enum tracer_step tracer_next(struct tracer *tracer, struct hit **hit)
{
	bool has_caught_up = false;

	g_clear_pointer(&tracer->current, hit_free);
	if (!(*hit = composer_next(tracer->composer))) {
		const struct head *head = take_earliest(tracer);

		if (head)
			take_record(tracer, head->capture, head->record);
		else
			has_caught_up = end_pass(tracer);
		*hit = composer_next(tracer->composer);
	}
	if (!(tracer->current = *hit))
		return has_caught_up ? TRACER_CAUGHT_UP : TRACER_NOTHING;
	(*hit)->exactness = exactness_doubted(
		(*hit)->exactness, tracer->doubt ?: composer_tally(tracer->composer)->doubt);
	return TRACER_HIT;
}

/*
 * Until the kernel has its rules and tickets, each hit costs the program several times as much. So
 * probe stays awake for the first hits, and for as long as they come fast and have things to teach.
 */
void tracer_pause(struct tracer *tracer)
{
	uint64_t now = tracer_now(tracer), lessons = composer_tally(tracer->composer)->lessons;
	struct engine *first = engine_at(tracer, 0);
	bool is_busy = tracer->records * BUSY_NS_PER_RECORD > now - tracer->last_pause;

	if (lessons != tracer->lessons)
		tracer->lesson_time = now;
	tracer->lessons = lessons;
	tracer->last_pause = now;
	tracer->records = 0;
	if (tracer->map && now - tracer->lesson_time < TEACHING_NS && (is_busy || !lessons))
		g_usleep(TEACHING_PAUSE_US);
	else if (first && first->operations->wait)
		first->operations->wait(first, SESSION_PAUSE_MS);
	else
		session_pause();
}

uint64_t tracer_lost(struct tracer *tracer)
{
	return all_losses(tracer).lost + composer_tally(tracer->composer)->lost;
}

uint64_t tracer_now(const struct tracer *tracer)
{
	return session_now(tracer->session);
}

void tracer_collect(struct tracer *tracer, void (*take)(struct hit *hit, void *context),
		    void *context)
{
	if (tracer->choice.bpf)
		composer_spans_collect(tracer->composer, tracer->choice.bpf, take, context);
}

static uint64_t count_missed(const struct tracer *tracer)
{
	uint64_t missed = session_profile(tracer->session, EVENT_KPROBE).missed;
	struct engine *engine;

	for (guint i = 0; (engine = engine_at(tracer, i)); i++)
		missed += engine->operations->skipped ? engine->operations->skipped(engine) : 0;
	return missed;
}

static const char *why_missing(const struct tracer *tracer)
{
	return why_blind(tracer) ?: composer_tally(tracer->composer)->doubt;
}

const char *tracer_doubt(const struct tracer *tracer)
{
	if (count_missed(tracer))
		return "the kernel ran no probe for some hits";
	if (why_missing(tracer))
		return why_missing(tracer);
	return session_was_cut_short(tracer->session) ? "the trace had to end early" : NULL;
}

void tracer_report_missed(struct tracer *tracer)
{
	const struct composer_tally *tally = composer_tally(tracer->composer);
	uint64_t missed = count_missed(tracer), open = composer_spans_count_open(tracer->composer);
	bool has_spans = tracer->choice.captures->subjects->span_key;

	if (missed)
		plan_warn(tracer->plan,
			  "the kernel lost %" PRIu64 " hits, of any process, that came inside "
			  "another probe or with over %u calls under way",
			  missed, SESSION_MAX_ACTIVE);
	if (why_missing(tracer))
		plan_warn(tracer->plan, "some hits may be missing: %s", why_missing(tracer));
	if (tally->undecided)
		plan_warn(tracer->plan,
			  "--where could not judge %" PRIu64 " of the hits, and left them out: %s",
			  tally->undecided, tally->why_undecided);
	if (open)
		plan_warn(tracer->plan, "%" PRIu64 " %s%s began and never %s; --pending shows %s",
			  open, has_spans ? "span" : "call", open == 1 ? "" : "s",
			  has_spans ? "ended" : "returned", open == 1 ? "it" : "them");
}
