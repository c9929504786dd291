#include "probe/trace/composer.h"

#include "dwarf/base/bisect.h"
#include "probe/bpf/spans.h"
#include "probe/bpf/stack_walk.h"
#include "probe/bpf/tickets.h"
#include "probe/capture/beginnings.h"
#include "probe/capture/enclosure.h"
#include "probe/capture/join.h"
#include "probe/decode/stack.h"

/* A trace with no more hits than this has no need of rules, which go stale when code is replaced.
 */
#define COPIES_BEFORE_RULES 16

/* A span that has not ended. */
struct pending {
	uint64_t time;
	const struct beginning *held; /* may be NULL */
	const struct span_note *note; /* NULL where probe pairs them */
};

struct composer {
	const struct trace_request *request;
	const struct captures *captures;
	struct tables *tables; /* NULL without BPF */
	struct codemap *map;
	struct join join;
	struct calltrees *trees; /* NULL unless calls are followed */
	struct beginnings *beginnings;
	struct learning *learning;
	struct reading *readings, *earlier; /* of the hit in hand, and of its beginning */
	GQueue ready; /* of struct hit */
	struct composer_tally tally;
	uint64_t copies; /* of stacks */

	/* Once it is finished. */
	uint64_t end;
	GArray *notes, *pending; /* of struct span_note and struct pending */
	guint next_pending;
};

/* A profile needs to hear of a tree that is left out, and of the time that was not one's own. */
static bool is_of_no_use(const struct composer *composer, const struct hit *hit)
{
	return hit->is_left_out && !(composer->request->is_profile && hit->tree);
}

/* Takes over `hit`. */
static void hand_on(struct composer *composer, struct hit *hit)
{
	if (hit->is_undecided) {
		composer->tally.undecided++;
		composer->tally.why_undecided =
			hit->is_tail_call
				? "calls ended in a tail call, whose result and duration were not seen"
				: "a text was cut, or a value was unavailable";
	}
	hit->is_left_out |= hit->is_undecided && !composer->request->is_summary;
	if (is_of_no_use(composer, hit))
		hit_free(hit);
	else
		g_queue_push_tail(&composer->ready, hit);
}

static void take_tree(struct hit *tree, void *context)
{
	struct composer *composer = context;
	const struct subjects *subjects = composer->captures->subjects;

	if (subjects->of_calls && tree->is_tail_call && (!tree->call || !tree->call->results))
		composer->tally.doubt = "a call has left by a tail call that could not be followed";
	if (subjects->judged != SUBJECT_CALL)
		hit_free(tree);
	else
		hand_on(composer, tree);
}

/* One that has no fields only stands for a span whose beginning or end went unseen. */
static void take_departure(struct hit *hit, void *context)
{
	struct composer *composer = context;

	if (hit->fields || hit->keys) {
		hand_on(composer, hit);
		return;
	}
	composer->tally.lost++;
	hit_free(hit);
}

struct composer *composer_new(const struct trace_request *request, const struct choice *choice,
			      struct codemap *map, struct learning_context around)
{
	struct composer *composer = g_new(struct composer, 1);
	guint most_reads = 0;

	*composer = (struct composer){ request,
				       choice->captures,
				       choice->bpf ? engine_tables_of_bpf(choice->bpf) : NULL,
				       map,
				       { notes_new(), choice->captures->are_noted_in_kernel, 0 },
				       .beginnings = beginnings_new() };
	for (guint i = 0; i < choice->captures->all->len; i++) {
		const struct capture *capture = choice->captures->all->pdata[i];

		most_reads = MAX(most_reads, capture->reader->reads->len);
		if (capture->notes.landing)
			notes_add_landing(composer->join.notes, &capture->notes);
	}
	composer->readings = g_new(struct reading, most_reads);
	composer->earlier = g_new(struct reading, most_reads);
	if (request->call_depth)
		composer->trees = calltree_new(request->call_depth, take_tree, composer);
	around.release = take_departure;
	around.context = composer;
	composer->learning = learning_new(&around);
	return composer;
}

void composer_free(struct composer *composer)
{
	g_clear_pointer(&composer->trees, calltree_free);
	learning_free(composer->learning);
	g_queue_clear_full(&composer->ready, (GDestroyNotify)hit_free);
	beginnings_free(composer->beginnings);
	notes_free(composer->join.notes);
	g_clear_pointer(&composer->notes, g_array_unref);
	g_clear_pointer(&composer->pending, g_array_unref);
	g_free(composer->readings);
	g_free(composer->earlier);
	g_free(composer);
}

struct learning *composer_learning(const struct composer *composer)
{
	return composer->learning;
}

const struct composer_tally *composer_tally(const struct composer *composer)
{
	return &composer->tally;
}

bool composer_needs_stretch(const struct capture *capture)
{
	const struct site_notes *notes = &capture->notes;

	return notes->tail.action || notes->call.action || notes->gate || notes->within.action ||
	       capture->span.note.action;
}

void composer_advance(struct composer *composer, uint64_t time)
{
	if (!composer->map)
		return;
	codemap_advance(composer->map, time);
	if (!codemap_take_replacement(composer->map))
		return;
	stack_walk_forget(composer->tables->globals);
	if (composer->tables->environment.ticket_key_size)
		composer->tally.doubt =
			"code was replaced while the kernel was telling stacks apart";
}

static struct stack unwind(struct composer *composer, const struct captured_hit *hit)
{
	const struct capture *capture = hit->capture;
	const struct stack_sample *sample = &hit->record->stack;
	bool teaches = sample->space && !sample->steps && ++composer->copies > COPIES_BEFORE_RULES;
	g_autoptr(GArray) lessons =
		teaches ? g_array_new(false, false, sizeof(struct stack_lesson)) : NULL;
	struct stack stack = stack_of(
		composer->map, hit->record,
		&(struct stack_request){
			capture->site, capture->site ? capture->resolution->located.target : NULL,
			capture->shortcuts, !composer->request->with_stacks, lessons });

	for (guint i = 0; teaches && i < lessons->len; i++) {
		const struct stack_lesson *lesson = &g_array_index(lessons, struct stack_lesson, i);

		composer->tally.lessons +=
			stack_walk_teach(composer->tables->rules, sample->space, lesson->address,
					 lesson->is_first, &lesson->rule);
	}
	return stack;
}

/* A sample of a profile keeps the frames below its call, and one for that. */
static void cut_at_call(struct stack *stack, const struct enclosure *around)
{
	const struct callgraph_function *function = around->call.function;

	g_array_set_size(stack->frames, around->frames);
	stack->is_cut = !around->is_sure;
	if (!around->has_own_frame)
		g_array_append_vals(
			stack->frames,
			&((struct frame){ .function = g_intern_string(function->name),
					  .stack_pointer =
						  function->function->binary->kind == BINARY_USER
							  ? around->call.position
							  : 0 }),
			1);
}

/* False if it is in no call. Else `captured` gets that one's offer. */
static bool place_in_call(struct composer *composer, struct captured_hit *captured, struct hit *hit)
{
	g_autoptr(GArray) calls = calltree_open_calls(composer->trees, captured);
	bool is_profile = composer->request->is_profile;
	struct enclosure around;

	if (!calls->len)
		return false;
	hit->stack = unwind(composer, captured);
	hit->tree = g_array_index(calls, struct open_call, 0).tree;
	if (!enclosure_find(calls, &hit->stack, is_profile, &around))
		return false;
	if (!around.is_sure && !is_profile) {
		composer->tally.doubt =
			"some stacks were cut too short to show the call that they were in";
		return false;
	}
	captured->source.offer = around.call.offer;
	hit->tree = around.call.tree;
	if (is_profile)
		cut_at_call(&hit->stack, &around);
	if (!composer->request->with_stacks)
		g_clear_pointer(&hit->stack.frames, g_array_unref);
	return true;
}

/* With its origin, its stack and its tree. It is left out if it is in no call that counts. */
static struct hit *begin_hit(struct composer *composer, struct captured_hit *captured)
{
	const struct capture *capture = captured->capture;
	struct hit *hit = hit_new(capture->event, captured->record);

	if (capture_is_confined(capture))
		hit->is_left_out = !place_in_call(composer, captured, hit);
	else if (capture->has_stack)
		hit->stack = unwind(composer, captured);
	hit->is_tail_call = capture_role(capture) == SITE_DEPARTURE;
	if (capture->entry && capture->notes.call.goroutine >= 0)
		hit->goroutine = composer->readings[capture->notes.call.goroutine].number;
	return hit;
}

/* Whether it may pass --where. */
static bool judge(const struct capture *capture, const struct decoder_source *source,
		  bool *is_undecided)
{
	uint64_t truth = 1;
	enum outcome outcome = capture->condition
				       ? decoder_evaluate(capture->condition, source, &truth)
				       : OUTCOME_KNOWN;

	*is_undecided = outcome == OUTCOME_UNDECIDED;
	return *is_undecided || (outcome == OUTCOME_KNOWN && truth);
}

/* Takes over `hit`, and gives it its values. NULL if it is left out. */
static struct hit *complete(const struct composer *composer, const struct capture *capture,
			    const struct decoder_source *source, struct hit *hit)
{
	if (is_of_no_use(composer, hit) || !judge(capture, source, &hit->is_undecided)) {
		hit_free(hit);
		return NULL;
	}
	if (composer->request->is_summary)
		hit->keys = decoder_read_all(capture->keys, source);
	else
		hit->fields = decoder_read_all(capture->fields, source);
	return hit;
}

static struct hit *copy_origin(const struct shown_event *event, const struct record *origin,
			       const struct hit *earlier)
{
	struct hit *hit = hit_new(event, origin);

	if (!earlier)
		return hit;
	if (earlier->stack.frames)
		hit->stack =
			(struct stack){ g_array_ref(earlier->stack.frames), earlier->stack.is_cut };
	hit->tree = earlier->tree;
	hit->is_left_out = earlier->is_left_out;
	return hit;
}

/* Spares the kernel the records of hits like this one. */
static void share_ticket(struct composer *composer, const struct captured_hit *captured,
			 const struct hit *hit)
{
	const struct capture *capture = captured->capture;
	g_autoptr(GBytes) key =
		composer->tables && capture->ticket.reads && !hit->stack.is_cut
			? tickets_key_of(&composer->tables->environment, capture->reader,
					 &capture->ticket, captured->record, composer->readings)
			: NULL;

	if (!key || !beginnings_can_share(composer->beginnings, key))
		return;
	tickets_enter(&composer->tables->environment, key,
		      beginnings_share(composer->beginnings, key,
				       beginnings_hold(captured, copy_origin(hit->event,
									     &hit->record, hit))));
	composer->tally.lessons++;
}

static void take_beginning(struct composer *composer, struct captured_hit *captured)
{
	struct hit *hit = begin_hit(composer, captured);
	struct beginning *held = beginnings_hold(captured, hit);

	if (captured->capture->span.is_in_kernel) {
		share_ticket(composer, captured, hit);
		beginnings_add(composer->beginnings, captured->record->ticket, held);
	} else {
		composer->tally.lost += !beginnings_open(composer->beginnings, captured, held);
	}
}

/* `held` may be NULL. `numbers` are those that the kernel has kept, of which there are `count`. */
static struct decoder_source recall(const struct composer *composer, const struct capture *capture,
				    const struct beginning *held, const struct reading *numbers,
				    unsigned count)
{
	struct decoder_source source = { composer->earlier, .map = composer->map };

	for (guint i = 0; i < capture->reader->reads->len; i++)
		source.readings[i] = held ? g_array_index(held->readings, struct reading, i)
					  : (struct reading){ 0 };
	for (unsigned i = 0; i < MIN(count, capture->span.count); i++) {
		int number = capture->span.kept[i];

		if (number < 0)
			continue;

		const struct read *read = read_at(capture->reader, number);

		source.readings[number] = numbers[i];
		source.readings[number].number =
			read_extend(numbers[i].number, read->size, read->is_signed);
	}
	if (held) {
		source.lent = held->lent;
		source.offer = held->offer;
		source.process = held->hit->record.process;
	}
	return source;
}

static void set_duration(GArray *offer, uint64_t duration)
{
	if (!offer->len)
		hit_value_add(offer, NULL);
	g_array_index(offer, struct hit_value, FIELD_LENT_DURATION) =
		(struct hit_value){ HIT_VALUE_UNSIGNED, .number = duration,
				    .size = sizeof(duration), .display = DISPLAY_DURATION };
}

static void end_span(struct composer *composer, struct captured_hit *end,
		     const struct capture *start, const struct beginning *held, uint64_t duration)
{
	const struct span_site *span = &end->capture->span;
	struct reading numbers[SPAN_MAX_KEPT];

	for (unsigned i = 0; i < span->count; i++)
		numbers[i] = composer->readings[span->kept[i]];

	struct decoder_source earlier = recall(composer, start, held, numbers, span->count);
	g_autoptr(GArray) offer = decoder_read_all(start->offer, &earlier);
	struct hit *hit = copy_origin(end->capture->event, end->record, held ? held->hit : NULL);

	hit->is_tail_call = capture_role(end->capture) == SITE_DEPARTURE;
	if (hit->is_tail_call)
		g_array_index(offer, struct hit_value, FIELD_LENT_DURATION).kind =
			HIT_VALUE_UNAVAILABLE;
	else
		set_duration(offer, duration);
	end->source.offer = offer;
	if ((hit = complete(composer, end->capture, &end->source, hit)))
		hand_on(composer, hit);
}

static void take_end(struct composer *composer, struct captured_hit *end)
{
	const struct capture *capture = end->capture;
	bool is_pending = composer->captures->subjects->is_pending;
	uint64_t ticket = composer->tables && composer->tables->environment.has_tickets
				  ? end->record->ticket
				  : 0;
	g_autoptr(beginning) taken = NULL;

	if (!capture->span.is_in_kernel)
		composer->tally.lost += !beginnings_close(composer->beginnings, end, &taken);
	if (is_pending && !capture->span.is_silent && (taken || capture->span.is_in_kernel))
		composer->tally.doubt = "a call has left by a tail call that could not be followed";
	if (!is_pending && capture->span.is_in_kernel) {
		const struct beginning *held = beginnings_find(composer->beginnings, ticket);

		/* Else the record of its beginning was lost, and counted as that. */
		if (held || !ticket)
			end_span(composer, end,
				 composer->captures->all
					 ->pdata[composer->readings[capture->beginning].number],
				 held, composer->readings[capture->duration].number);
		else
			composer->tally.lost += !end->record->losses;
	} else if (!is_pending && taken && taken->stretch != end->stretch) {
		composer->tally.lost++;
	} else if (!is_pending && taken) {
		end_span(composer, end, taken->capture, taken,
			 end->record->time - taken->hit->record.time);
	}
	if (capture->span.is_in_kernel)
		beginnings_return(composer->beginnings, ticket);
}

static void take_call(struct composer *composer, struct captured_hit *captured)
{
	const struct capture *capture = captured->capture;
	g_autoptr(GArray) fields = decoder_read_all(capture->fields, &captured->source);
	g_autoptr(GArray) offer =
		capture->offer->len ? decoder_read_all(capture->offer, &captured->source) : NULL;

	captured->fields = fields;
	captured->offer = offer;
	calltree_take(composer->trees, captured);
}

/* NULL if it is left out. A stack takes long to unwind, so that waits for --where if it can. */
static struct hit *make_hit(struct composer *composer, struct captured_hit *captured)
{
	const struct capture *capture = captured->capture;

	if (capture->has_stack && !capture_is_confined(capture) &&
	    !judge(capture, &captured->source, &(bool){ false }))
		return NULL;

	struct hit *hit = begin_hit(composer, captured);

	share_ticket(composer, captured, hit);
	return complete(composer, capture, &captured->source, hit);
}

void composer_take(struct composer *composer, const struct capture *capture,
		   const struct record *record, uint64_t stretch)
{
	struct captured_hit captured = { capture, record, stretch,
					 .source = { composer->readings, .map = composer->map,
						     .process = record->process } };

	if (!record->size)
		beginnings_return(composer->beginnings, record->ticket);
	if (!record->size || !capture->reader->unpack(capture->reader, record, composer->readings))
		return;
	composer_advance(composer, record->time);
	if (!join_hit(&composer->join, capture,
		      &(struct noted_hit){ record, composer->readings, stretch }, &captured.source))
		return;

	bool has_claim = capture_claim(capture, composer->readings);
	struct hit *hit = NULL;

	if (capture->part == SUBJECT_CALL)
		take_call(composer, &captured);
	else if (capture->part == SUBJECT_SHOWN)
		hit = make_hit(composer, &captured);
	else if (has_claim || !capture->span.note.action)
		hit = hit_new(capture->event, record);
	else if (capture->part == SUBJECT_BEGINNING)
		take_beginning(composer, &captured);
	else
		take_end(composer, &captured);
	if (has_claim)
		learning_take(composer->learning, &captured, hit);
	else if (hit)
		take_departure(hit, composer);
}

static void list_pending(struct composer *composer)
{
	g_autoptr(GPtrArray) held = beginnings_list(composer->beginnings);

	composer->pending = g_array_new(false, false, sizeof(struct pending));
	for (guint i = 0; i < held->len; i++) {
		const struct beginning *each = held->pdata[i];

		g_array_append_vals(composer->pending,
				    &((struct pending){ each->hit->record.time, each, NULL }), 1);
	}
	if (composer->captures->are_spans_in_kernel)
		composer->notes = spans_list(&composer->tables->environment);
	for (guint i = 0; composer->notes && i < composer->notes->len; i++) {
		const struct span_note *note = &g_array_index(composer->notes, struct span_note, i);
		struct pending each = { note->time,
					beginnings_find(composer->beginnings, note->ticket), note };

		if (note->time <= composer->end && (each.held || !note->ticket))
			g_array_append_val(composer->pending, each);
	}
	g_array_sort(composer->pending, bisect_compare);
}

/* A thread that is still blocked in a profiled call. One that has ended has no stack any more. */
static void add_last_sample(struct composer *composer, const struct pending *pending)
{
	const struct hit *start = pending->held->hit;

	if (start->is_left_out || start->stack.is_cut)
		return;

	struct hit *hit = copy_origin(start->event, &start->record, start);

	hit->record.time = composer->end;
	hit->fields = hit_value_array();
	set_duration(hit->fields, composer->end - pending->time);
	hand_on(composer, hit);
}

void composer_finish(struct composer *composer, uint64_t end)
{
	if (composer->pending)
		return;
	composer->end = end;
	list_pending(composer);
	for (guint i = 0; composer->request->is_profile && i < composer->pending->len; i++)
		add_last_sample(composer, &g_array_index(composer->pending, struct pending, i));
	if (composer->trees)
		calltree_flush(composer->trees);
}

/* NULL if it is left out. */
static struct hit *show_pending(const struct composer *composer, const struct pending *pending)
{
	const struct span_note *note = pending->note;
	const struct beginning *held = pending->held;
	const struct capture *capture =
		note ? composer->captures->all->pdata[note->tag] : held->capture;
	struct reading numbers[SPAN_MAX_KEPT] = { 0 };

	for (unsigned i = 0; note && i < SPAN_MAX_KEPT; i++)
		numbers[i] =
			(struct reading){ !(note->faults >> i & 1), .number = note->numbers[i] };

	struct decoder_source source =
		recall(composer, capture, held, numbers, note ? SPAN_MAX_KEPT : 0);
	struct hit *hit =
		copy_origin(capture->event, held ? &held->hit->record : &(struct record){ 0 },
			    held ? held->hit : NULL);
	g_autoptr(GArray) offer = hit_value_array();

	for (guint i = 0; source.offer && i < source.offer->len; i++)
		hit_value_copy(&g_array_index(source.offer, struct hit_value, i),
			       hit_value_add(offer, NULL));
	set_duration(offer, composer->end - pending->time);
	source.offer = offer;
	hit->record.time = pending->time;
	hit->is_pending = true;
	return complete(composer, capture, &source, hit);
}

/* There may be a million pending, so they are made one at a time. */
struct hit *composer_next(struct composer *composer)
{
	while (!composer->ready.length && composer->pending &&
	       composer->captures->subjects->is_pending &&
	       composer->next_pending < composer->pending->len) {
		struct hit *hit =
			show_pending(composer, &g_array_index(composer->pending, struct pending,
							      composer->next_pending++));

		if (hit)
			hand_on(composer, hit);
	}
	return g_queue_pop_head(&composer->ready);
}

struct collector {
	struct composer *composer;
	void (*take)(struct hit *hit, void *context);
	void *context;
};

static void take_tally(const struct capture *capture, const struct summed *summed, void *context)
{
	const struct collector *collector = context;
	const struct composer *composer = collector->composer;
	const struct beginning *held = beginnings_find(composer->beginnings, summed->ticket);
	struct decoder_source earlier = held ? recall(composer, held->capture, held, NULL, 0)
					     : (struct decoder_source){ 0 };
	g_autoptr(GArray) offer = held ? decoder_read_all(held->capture->offer, &earlier) : NULL;
	g_autoptr(GArray) keys = decoder_read_all(
		capture->keys, &(struct decoder_source){ composer->readings, .offer = offer });
	struct hit hit = { capture->event, .keys = keys, .tally = &summed->tally,
			   .bucket = summed->bucket };

	if (held)
		hit.stack = held->hit->stack;
	collector->take(&hit, collector->context);
}

void composer_collect(struct composer *composer, struct engine *engine,
		      void (*take)(struct hit *hit, void *context), void *context)
{
	struct collector collector = { composer, take, context };

	engine->operations->collect(
		engine, &(struct tally_taker){ take_tally, composer->readings, &collector });
}

uint64_t composer_count_open(const struct composer *composer)
{
	uint64_t count = 0;

	if (!composer->pending || composer->captures->subjects->is_pending ||
	    composer->request->is_profile)
		return 0;
	if (!composer->captures->subjects->span_key)
		return composer->join.open_calls +
		       (composer->tables ? composer->tables->globals->open_calls : 0);
	for (guint i = 0; i < composer->pending->len; i++) {
		const struct beginning *held =
			g_array_index(composer->pending, struct pending, i).held;

		count += !held || !held->hit->is_left_out;
	}
	return count;
}
