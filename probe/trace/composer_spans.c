#include "probe/trace/composer_spans.h"

#include "dwarf/base/bisect.h"
#include "probe/handler/spans.h"
#include "probe/handler/tickets.h"

/* A span that has not ended. */
struct pending {
	uint64_t time;
	const struct beginning *held; /* may be NULL */
	const struct span_note *note; /* NULL where probe pairs them */
};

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

void composer_spans_share_ticket(struct composer *composer, const struct captured_hit *captured,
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

void composer_spans_begin(struct composer *composer, struct captured_hit *captured)
{
	struct hit *hit = composer_hits_begin(composer, captured);
	struct beginning *held = beginnings_hold(captured, hit);

	if (captured->capture->span.is_in_kernel) {
		composer_spans_share_ticket(composer, captured, hit);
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
	if ((hit = composer_hits_complete(composer, end->capture, &end->source, hit)))
		composer_hits_hand_on(composer, hit);
}

void composer_spans_end(struct composer *composer, struct captured_hit *end)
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
	composer_hits_hand_on(composer, hit);
}

void composer_spans_finish(struct composer *composer)
{
	list_pending(composer);
	for (guint i = 0; composer->request->is_profile && i < composer->pending->len; i++)
		add_last_sample(composer, &g_array_index(composer->pending, struct pending, i));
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
	return composer_hits_complete(composer, capture, &source, hit);
}

/* There may be a million pending, so they are made one at a time. */
void composer_spans_show_pending(struct composer *composer)
{
	while (!composer->ready.length && composer->pending &&
	       composer->captures->subjects->is_pending &&
	       composer->next_pending < composer->pending->len) {
		struct hit *hit =
			show_pending(composer, &g_array_index(composer->pending, struct pending,
							      composer->next_pending++));

		if (hit)
			composer_hits_hand_on(composer, hit);
	}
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

void composer_spans_collect(struct composer *composer, struct engine *engine,
			    void (*take)(struct hit *hit, void *context), void *context)
{
	struct collector collector = { composer, take, context };

	engine->operations->collect(
		engine, &(struct tally_taker){ take_tally, composer->readings, &collector });
}

uint64_t composer_spans_count_open(const struct composer *composer)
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
