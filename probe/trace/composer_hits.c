#include "probe/trace/composer_hits.h"

#include "probe/capture/enclosure.h"
#include "probe/decode/stack.h"
#include "probe/handler/stack_walk.h"
#include "probe/plan/regs.h"

/* A trace with no more hits than this has no need of rules, which go stale when code is replaced.
 */
#define COPIES_BEFORE_RULES 16

/* A profile needs to hear of a tree that is left out, and of the time that was not one's own. */
static bool is_of_no_use(const struct composer *composer, const struct hit *hit)
{
	return hit->is_left_out && !(composer->request->is_profile && hit->tree);
}

void composer_hits_hand_on(struct composer *composer, struct hit *hit)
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

static struct stack unwind(struct composer *composer, const struct captured_hit *hit)
{
	const struct capture *capture = hit->capture;
	const struct stack_sample *sample = &hit->record->stack;
	bool is_watchpoint = capture->reader->watched_size;
	bool teaches = sample->space && !sample->steps && ++composer->copies > COPIES_BEFORE_RULES;
	g_autoptr(GArray) lessons =
		teaches ? g_array_new(false, false, sizeof(struct stack_lesson)) : NULL;
	struct stack stack = stack_of(
		composer->map, hit->record,
		&(struct stack_request){
			capture->site, capture->site ? capture->resolution->located.target : NULL,
			capture->shortcuts, !composer->request->with_stacks,
			is_watchpoint || (capture->existing && capture->existing->period),
			is_watchpoint && !regs_kernel_machine()->watches_before_write, lessons });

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

struct hit *composer_hits_begin(struct composer *composer, struct captured_hit *captured)
{
	const struct capture *capture = captured->capture;
	struct hit *hit = hit_new(capture->event, captured->record);

	if (capture_is_confined(capture))
		hit->is_left_out = !place_in_call(composer, captured, hit);
	else if (capture->has_stack)
		hit->stack = unwind(composer, captured);
	if (capture->writer >= 0)
		hit->writer = stack_of_writer(composer->map, captured->record,
					      composer->readings[capture->writer].number);
	hit->is_tail_call = capture_role(capture) == SITE_DEPARTURE;
	if (capture->entry && capture->notes.call.goroutine >= 0)
		hit->goroutine = composer->readings[capture->notes.call.goroutine].number;
	return hit;
}

bool composer_hits_judge(const struct capture *capture, const struct decoder_source *source,
			 bool *is_undecided)
{
	uint64_t truth = 1;
	enum outcome outcome = capture->condition
				       ? decoder_evaluate(capture->condition, source, &truth)
				       : OUTCOME_KNOWN;

	*is_undecided = outcome == OUTCOME_UNDECIDED;
	return *is_undecided || (outcome == OUTCOME_KNOWN && truth);
}

struct hit *composer_hits_complete(const struct composer *composer, const struct capture *capture,
				   const struct decoder_source *source, struct hit *hit)
{
	if (is_of_no_use(composer, hit) ||
	    !composer_hits_judge(capture, source, &hit->is_undecided)) {
		hit_free(hit);
		return NULL;
	}
	if (composer->request->is_summary)
		hit->keys = decoder_read_all(capture->keys, source);
	else
		hit->fields = decoder_read_all(capture->fields, source);
	return hit;
}
