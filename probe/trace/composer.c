#include "probe/trace/composer.h"

#include "probe/bpf/verdicts.h"
#include "probe/handler/stack_walk.h"
#include "probe/trace/composer_spans.h"

static void take_tree(struct hit *tree, void *context)
{
	struct composer *composer = context;
	const struct subjects *subjects = composer->captures->subjects;

	if (subjects->of_calls && tree->is_tail_call && (!tree->call || !tree->call->results))
		composer->tally.doubt = "a call has left by a tail call that could not be followed";
	if (subjects->judged != SUBJECT_CALL)
		hit_free(tree);
	else
		composer_hits_hand_on(composer, tree);
}

/* One that has no fields only stands for a span whose beginning or end went unseen. */
static void take_departure(struct hit *hit, void *context)
{
	struct composer *composer = context;

	if (hit->fields || hit->keys) {
		composer_hits_hand_on(composer, hit);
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
	    !composer_hits_judge(capture, &captured->source, &(bool){ false }))
		return NULL;

	struct hit *hit = composer_hits_begin(composer, captured);

	composer_spans_share_ticket(composer, captured, hit);
	return composer_hits_complete(composer, capture, &captured->source, hit);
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
	if (capture->may_drop_hits && composer->tables && composer->tables->verdicts)
		verdicts_teach(&composer->tables->environment, composer->tables->verdicts,
			       capture->condition, &captured.source);

	bool has_claim = capture_claim(capture, composer->readings);
	struct hit *hit = NULL;

	if (capture->part == SUBJECT_CALL)
		take_call(composer, &captured);
	else if (capture->part == SUBJECT_SHOWN)
		hit = make_hit(composer, &captured);
	else if (has_claim || !capture->span.note.action)
		hit = hit_new(capture->event, record);
	else if (capture->part == SUBJECT_BEGINNING)
		composer_spans_begin(composer, &captured);
	else
		composer_spans_end(composer, &captured);
	if (has_claim)
		learning_take(composer->learning, &captured, hit);
	else if (hit)
		take_departure(hit, composer);
}

void composer_finish(struct composer *composer, uint64_t end)
{
	if (composer->pending)
		return;
	composer->end = end;
	composer_spans_finish(composer);
	if (composer->trees)
		calltree_flush(composer->trees);
}

struct hit *composer_next(struct composer *composer)
{
	composer_spans_show_pending(composer);
	return g_queue_pop_head(&composer->ready);
}
