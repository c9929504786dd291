#include "probe/view/profile.h"

#include "probe/view/backtrace.h"

/* The bits of sched_switch's prev_state. Without any, the thread could have gone on. */
#define SLEEPING_STATES 0xff
#define SCHEDULER                                                                                  \
	"schedule __schedule schedule_* __schedule_loop context_switch trace_sched_switch __traceiter_* perf_trace_* preempt_schedule*"

/* What has come of a call that is not over. */
struct open_call {
	GHashTable *spots; /* as in struct profile */
	struct profile_elsewhere elsewhere;
	uint64_t last_seen;
	/* The calls that have seemed to be within it since then. They count if it never was there.
	 */
	uint64_t inner_calls, inner_duration;
};

struct profile {
	struct view view;
	struct profile_setting setting;
	struct profile_sum sum;
	GHashTable *spots; /* of struct profile_spot, by its line and the names of its frames */
	GHashTable *open; /* by the number of the tree */
	GStrv scheduler;
};

static void free_spot(void *data)
{
	g_array_unref(((struct profile_spot *)data)->stack.frames);
	g_free(data);
}

static GHashTable *new_spots(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_spot);
}

static void free_call(void *data)
{
	g_hash_table_unref(((struct open_call *)data)->spots);
	g_free(data);
}

static struct open_call *call_of(const struct profile *own, uint64_t tree)
{
	struct open_call *call = g_hash_table_lookup(own->open, GSIZE_TO_POINTER(tree));

	if (call)
		return call;
	call = g_new0(struct open_call, 1);
	call->spots = new_spots();
	g_hash_table_insert(own->open, GSIZE_TO_POINTER(tree), call);
	return call;
}

static bool is_schedulers(const struct profile *own, const struct frame *frame)
{
	for (char **each = own->scheduler; frame->function && !frame->stack_pointer && *each;
	     each++)
		if (g_pattern_match_simple(*each, frame->function))
			return true;
	return false;
}

/* Every wait ends in the scheduler. That of a thread which could run is all the kernel's doing. */
static struct stack stack_of(const struct profile *own, const struct stack *whole, bool is_wait,
			     bool could_run)
{
	const struct frame *frames = (const void *)whole->frames->data;
	guint first = 0, count = whole->frames->len;
	struct stack stack = { g_array_new(false, false, sizeof(struct frame)), false };

	while (is_wait && first + 1 < count &&
	       (is_schedulers(own, &frames[first]) ||
		(could_run && !frames[first].stack_pointer && frames[count - 1].stack_pointer)))
		first++;
	if (could_run)
		g_array_append_vals(stack.frames,
				    &((struct frame){ .function = "[waiting for a CPU]" }), 1);
	g_array_append_vals(stack.frames, frames + first, count - first);
	if (whole->is_cut)
		g_array_insert_vals(stack.frames, stack.frames->len - 1,
				    &((struct frame){ .function = "[cut short]" }), 1);
	return stack;
}

/* In a recursion the outer frames are all at the line of the inner call, which says nothing. */
static const struct frame *frame_with_line(const struct stack *stack)
{
	const struct frame *frames = (const void *)stack->frames->data;
	const struct frame *top = &frames[stack->frames->len - 1];

	while (frames->is_inlined || frames->function != top->function)
		frames++;
	return frames;
}

/* Takes over `key` and `spot`. */
static void add_spot(GHashTable *spots, char *key, struct profile_spot *spot)
{
	struct profile_spot *known = g_hash_table_lookup(spots, key);

	if (!known) {
		g_hash_table_insert(spots, key, spot);
		return;
	}
	known->samples += spot->samples;
	known->waits += spot->waits;
	known->blocked += spot->blocked;
	free_spot(spot);
	g_free(key);
}

static void take_sample(const struct profile *own, const struct hit *hit)
{
	struct open_call *call = call_of(own, hit->tree);
	struct profile_spot spot = { .samples = !hit->fields->len };
	bool could_run = false;

	for (guint i = 0; i < hit->fields->len; i++) {
		const struct hit_value *field = &g_array_index(hit->fields, struct hit_value, i);

		if (field->display == DISPLAY_DURATION)
			spot = (struct profile_spot){ .waits = 1, .blocked = field->number };
		else if (g_strcmp0(field->name, PROFILE_STATE) == 0)
			could_run = !(field->number & SLEEPING_STATES);
	}
	if (hit->is_left_out) {
		call->elsewhere.samples += spot.samples;
		call->elsewhere.blocked += spot.blocked;
	}
	/* The length of a wait is not known if it had begun before the trace. */
	if (hit->is_left_out || (!spot.samples && !spot.waits))
		return;

	const struct frame *frame = frame_with_line(&hit->stack);
	GString *key = g_string_new(NULL);

	spot.file = frame->file;
	spot.line = frame->line;
	spot.stack = stack_of(own, &hit->stack, spot.waits, could_run);
	g_string_printf(key, "%p %u ", (const void *)spot.file, spot.line);
	backtrace_append_folded(key, &spot.stack);
	add_spot(call->spots, g_string_free(key, false), g_memdup2(&spot, sizeof(spot)));
	*call = (struct open_call){ call->spots, call->elsewhere, .last_seen = hit->record.time };
}

static gboolean move_spot(void *key, void *spot, void *spots)
{
	add_spot(spots, key, spot);
	return true;
}

/* One that has not returned has lasted for as long as it was seen. */
static bool take_tree(struct profile *own, const struct hit *hit)
{
	struct open_call *open = g_hash_table_lookup(own->open, GSIZE_TO_POINTER(hit->tree));
	const struct shown_call *call = hit->call;
	bool has_returned = call && call->results;
	uint64_t end = has_returned ? call->end : 0;

	if (open && !has_returned && !hit->is_left_out) {
		own->sum.calls += open->inner_calls;
		own->sum.duration += open->inner_duration;
		end = open->last_seen;
	}
	if (hit->is_left_out)
		return false;

	uint64_t duration = call && end ? end - call->start : 0;

	if (hit->outer_tree && !(open && open->last_seen)) {
		call_of(own, hit->outer_tree)->inner_calls++;
		call_of(own, hit->outer_tree)->inner_duration += duration;
		return false;
	}
	own->sum.calls++;
	own->sum.unfinished += !has_returned;
	own->sum.duration += duration;
	own->sum.exactness = exactness_join(own->sum.exactness, hit->exactness);
	if (open && has_returned) {
		own->sum.elsewhere.samples += open->elsewhere.samples;
		own->sum.elsewhere.blocked += open->elsewhere.blocked;
	}
	if (open)
		g_hash_table_foreach_steal(open->spots, move_spot, own->spots);
	return true;
}

static bool take(struct view *view, struct hit *hit)
{
	struct profile *own = (struct profile *)view;

	if (hit->fields) {
		take_sample(own, hit);
		return false;
	}

	bool is_counted = take_tree(own, hit);

	g_hash_table_remove(own->open, GSIZE_TO_POINTER(hit->tree));
	return is_counted;
}

static void lose(struct view *view, uint64_t hits)
{
	((struct profile *)view)->sum.lost += hits;
}

static void list_spot(void *key G_GNUC_UNUSED, void *spot, void *spots)
{
	g_ptr_array_add(spots, spot);
}

static void end_interval(struct view *view, uint64_t time G_GNUC_UNUSED, const char *doubt)
{
	struct profile *own = (struct profile *)view;
	g_autoptr(GPtrArray) spots = own->sum.spots = g_ptr_array_new();
	GHashTableIter all;
	void *call;

	/* The calls within one that is still open at the end have been in doubt until now. */
	for (g_hash_table_iter_init(&all, own->open); g_hash_table_iter_next(&all, NULL, &call);) {
		own->sum.calls += ((const struct open_call *)call)->inner_calls;
		own->sum.duration += ((const struct open_call *)call)->inner_duration;
	}
	g_hash_table_foreach(own->spots, list_spot, spots);
	own->sum.exactness = exactness_doubted(own->sum.exactness,
					       own->sum.lost ? "some hits were lost" : doubt);
	profile_print(view, &own->setting, &own->sum);
}

static void clear(struct view *view)
{
	struct profile *own = (struct profile *)view;

	g_hash_table_unref(own->spots);
	g_hash_table_unref(own->open);
	g_strfreev(own->scheduler);
}

struct view *profile_new(enum syntax syntax, const struct profile_setting *setting)
{
	struct profile own = { { syntax, .take = take, .lose = lose, .end_interval = end_interval,
				 .clear = clear },
			       *setting,
			       { .exactness.is_known = true },
			       new_spots(),
			       g_hash_table_new_full(NULL, NULL, NULL, free_call),
			       g_strsplit(SCHEDULER, " ", 0) };

	return g_memdup2(&own, sizeof(own));
}
