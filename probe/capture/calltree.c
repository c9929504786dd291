#include "probe/capture/calltree.h"

#include "dwarf/code/unwind.h"

#include <string.h>

/* How far below its caller a function may be that is called in some unknown way. */
#define USER_REACH (1U << 20)
#define KERNEL_REACH (16U << 10)
/* What is further away than this is on another stack. */
#define LARGEST_STACK (256U << 20)
#define MAX_OPEN 65536
/* Of the calls that take the top one's place in turn, by tail calls, so many are shown. */
#define MAX_SUCCESSORS 64

struct call {
	const struct callgraph_function *function;
	const struct shown_event *event;
	GArray *fields, *results; /* of struct hit_value; the second is NULL until it returns */
	GArray *lent; /* by its return, for --where; may be NULL */
	GArray *offer; /* likewise */
	bool is_result_bare; /* nothing says what type it has */
	const struct resolved_site *departure; /* by which it has jumped away, or NULL */
	uint64_t start, end;
	GPtrArray *calls; /* may be NULL */
	bool is_cut; /* it made more */
	uint64_t position, mark, witness, caller, callers_frame;
	unsigned level;
	bool is_shown, is_direct;
};

/* A thread, or a goroutine in a process. */
struct runner {
	uint64_t task, goroutine;
	GPtrArray *open; /* of struct open_tree */
};

struct open_tree {
	struct hit *hit;
	struct call *top;
	const struct decoder *condition; /* of --where, or NULL */
	GArray *inputs; /* of that, as they were at the entry */
	struct runner *runner;
	struct note_place place; /* of its top call */
	uint64_t stretch;
	GPtrArray *chain; /* the calls that are under way, outermost first */
	unsigned size;
	GList age;
};

struct calltrees {
	unsigned depth;
	void (*finish)(struct hit *tree, void *context);
	void *context;
	GHashTable *runners, *by_place; /* of struct runner, and of struct open_tree */
	GQueue by_age;
	uint64_t count;
};

static void free_call(void *data)
{
	struct call *call = data;

	g_array_unref(call->fields);
	g_clear_pointer(&call->results, g_array_unref);
	g_clear_pointer(&call->lent, g_array_unref);
	g_clear_pointer(&call->offer, g_array_unref);
	g_clear_pointer(&call->calls, g_ptr_array_unref);
	g_free(call);
}

static guint hash_two(const void *words)
{
	return g_int64_hash(words) * 31 + g_int64_hash((const uint64_t *)words + 1);
}

static gboolean equal_two(const void *a, const void *b)
{
	return memcmp(a, b, 2 * sizeof(uint64_t)) == 0;
}

/* A tree is found by the first three words of its place, which leave out the mark. */
static guint hash_three(const void *words)
{
	return hash_two(words) * 31 + g_int64_hash((const uint64_t *)words + 2);
}

static gboolean equal_three(const void *a, const void *b)
{
	return memcmp(a, b, 3 * sizeof(uint64_t)) == 0;
}

struct calltrees *calltree_new(unsigned depth, void (*finish)(struct hit *tree, void *context),
			       void *context)
{
	struct calltrees trees = { depth,
				   finish,
				   context,
				   g_hash_table_new_full(hash_two, equal_two, NULL, g_free),
				   g_hash_table_new(hash_three, equal_three),
				   G_QUEUE_INIT,
				   0 };

	return g_memdup2(&trees, sizeof(trees));
}

static struct call *innermost(const struct open_tree *open)
{
	return open->chain->pdata[open->chain->len - 1];
}

/* Whether it has jumped away, and its return will be seen where it comes back. */
static bool is_awaited(const struct call *call)
{
	return call->departure && !call->results &&
	       g_hash_table_contains(call->function->landings, GSIZE_TO_POINTER(call->caller));
}

/* Whether no more hits of its own will come. */
static bool is_over(const struct call *call)
{
	return call->results || (call->departure && !is_awaited(call));
}

/* Nothing says when a call without a return was over, so only its direct calls are sure to be its.
 */
static void pop(struct open_tree *open)
{
	struct call *call = g_ptr_array_steal_index(open->chain, open->chain->len - 1);

	for (guint left = call->calls && !is_over(call) ? call->calls->len : 0; left--;)
		if (!((struct call *)call->calls->pdata[left])->is_direct)
			g_ptr_array_remove_index(call->calls, left);
	/* It has not come back to where that would have been seen. */
	if (is_awaited(call))
		call->departure = NULL;
	if (!call->is_shown)
		free_call(call);
}

static enum outcome judge(const struct open_tree *open, uint64_t *truth)
{
	const struct call *top = open->top;
	g_autoptr(GArray) lent = g_array_new(false, false, sizeof(struct hit_value));
	struct hit_value duration = { top->results ? HIT_VALUE_UNSIGNED : HIT_VALUE_UNAVAILABLE,
				      .number = top->end - top->start };
	bool has_ended = top->results || top->departure;

	g_array_append_val(lent, duration);
	if (top->lent)
		g_array_append_vals(lent, top->lent->data, top->lent->len);
	return decoder_evaluate(
		open->condition,
		&(struct decoder_source){ .lent = has_ended ? lent : NULL, .inputs = open->inputs },
		truth);
}

static struct shown_call *show_call(const struct call *call)
{
	struct shown_call shown = {
		call->function->name,
		call->event->exactness,
		g_array_ref(call->fields),
		call->results ? g_array_ref(call->results) : NULL,
		call->is_result_bare,
		.is_in_kernel = call->function->function->binary->kind != BINARY_USER,
		.has_jumped = call->departure && !call->results,
		.start = call->start,
		.end = call->end,
		.calls = call->calls ? hit_call_array() : NULL,
		.is_cut = call->is_cut,
	};

	shown.self = call->results ? call->end - call->start : 0;
	for (guint i = 0; call->calls && i < call->calls->len; i++) {
		const struct call *callee = call->calls->pdata[i];

		g_ptr_array_add(shown.calls, show_call(callee));
		shown.self -= callee->results ? MIN(callee->end - callee->start, shown.self) : 0;
	}
	return g_memdup2(&shown, sizeof(shown));
}

static uint64_t outer_tree_of(const struct open_tree *open)
{
	const GPtrArray *all = open->runner->open;

	for (guint left = all->len; left--;) {
		const struct open_tree *other = all->pdata[left];

		if (other->hit->tree < open->hit->tree &&
		    other->top->position > open->top->position)
			return other->hit->tree;
	}
	return 0;
}

static void hand_on(const struct calltrees *trees, struct open_tree *open, bool is_whole)
{
	struct hit *hit = open->hit;
	uint64_t truth = is_whole;
	enum outcome outcome = is_whole && open->condition ? judge(open, &truth) : OUTCOME_KNOWN;

	hit->is_undecided = outcome == OUTCOME_UNDECIDED;
	hit->is_left_out = outcome != OUTCOME_KNOWN || !truth;
	hit->is_tail_call = open->top->departure;
	hit->outer_tree = outer_tree_of(open);
	if (!hit->is_left_out) {
		hit->call = show_call(open->top);
		hit->exactness = exactness_doubted(hit->exactness, hit->tree_doubt);
		hit->call->exactness = hit->exactness;
	}
	trees->finish(g_steal_pointer(&open->hit), trees->context);
}

/* A tree is not whole if some of its hits may have been lost. */
static void close_tree(struct calltrees *trees, struct open_tree *open, bool is_whole)
{
	while (open->chain->len)
		pop(open);
	if (trees->finish)
		hand_on(trees, open, is_whole);
	g_hash_table_remove(trees->by_place, &open->place);
	g_queue_unlink(&trees->by_age, &open->age);
	g_ptr_array_remove(open->runner->open, open);
	if (!open->runner->open->len) {
		g_ptr_array_unref(open->runner->open);
		g_hash_table_remove(trees->runners, open->runner);
	}
	free_call(open->top);
	g_clear_pointer(&open->inputs, g_array_unref);
	g_clear_pointer(&open->hit, hit_free);
	g_ptr_array_unref(open->chain);
	g_free(open);
}

void calltree_flush(struct calltrees *trees)
{
	while (trees->by_age.head)
		close_tree(trees, trees->by_age.head->data, true);
}

void calltree_free(struct calltrees *trees)
{
	trees->finish = NULL;
	while (trees->by_age.head)
		close_tree(trees, trees->by_age.head->data, false);
	g_hash_table_unref(trees->runners);
	g_hash_table_unref(trees->by_place);
	g_free(trees);
}

/* Where one hit is. */
struct whereabouts {
	struct runner runner;
	struct note_place place;
	uint64_t witness;
	uint64_t caller, callers_frame; /* its return address and frame pointer; 0 when not known */
};

static uint64_t number_or_zero(const struct captured_hit *hit, int read)
{
	return read >= 0 && hit->source.readings[read].is_read ? hit->source.readings[read].number
							       : 0;
}

static bool locate(const struct captured_hit *hit, const struct note *note,
		   struct whereabouts *where)
{
	const struct record *record = hit->record;

	if (!notes_place(note, record, hit->source.readings, &where->place))
		return false;
	where->runner = (struct runner){ note->goroutine < 0 ? record->pid : record->tgid ?: record->pid,
					 where->place.goroutine, NULL };
	where->witness = number_or_zero(hit, hit->capture->notes.witness);
	where->caller = number_or_zero(hit, hit->capture->notes.return_address);
	where->callers_frame = number_or_zero(hit, hit->capture->frame_pointer);
	return true;
}

/* Of the runner's trees, the one whose top call is nearest above. */
static struct open_tree *tree_around(const struct calltrees *trees, const struct whereabouts *where)
{
	const struct runner *runner = g_hash_table_lookup(trees->runners, &where->runner);
	struct open_tree *nearest = NULL;

	for (guint i = 0; runner && i < runner->open->len; i++) {
		struct open_tree *open = runner->open->pdata[i];

		if (open->top->position >= where->place.position &&
		    (!nearest || open->top->position < nearest->top->position))
			nearest = open;
	}
	return nearest;
}

/*
 * It has the position of `from`, and its return address unless the kernel has replaced that. But so
 * has the next call through the same pointer, once `from` has ended unseen.
 */
static bool is_tail_call(const struct call *from, const struct call *call)
{
	const struct callgraph_function *function = from->function;
	struct function *callee = call->function->function;

	if (from->position != call->position || from->results || from->mark != call->mark)
		return false;
	if (function->has_kernel_return)
		return function != call->function;
	if (from->caller != call->caller)
		return false;
	/* Had it ended, a hit at its landing or at an approach would have said so. */
	if (is_awaited(from) || (from->departure && from->departure->successor == callee))
		return true;
	if (function == call->function)
		return false;
	if (from->departure && !from->departure->successor)
		return from->is_direct;
	return g_ptr_array_find(function->successors, callee, NULL);
}

static bool is_in_go_between(const struct callgraph_function *function, uint64_t address)
{
	for (guint i = 0; i < function->go_betweens->len; i++)
		if (function_holds(function->go_betweens->pdata[i], address))
			return true;
	return false;
}

enum evidence {
	EVIDENCE_AGAINST,
	EVIDENCE_WEAK, /* its code has made the call, but perhaps in another frame */
	EVIDENCE_SURE,
};

/* Whether the frame of `from` has made the call. The unwind tables lead from a callee to that. */
static enum evidence made_by(const struct call *from, const struct call *call)
{
	struct function *function = from->function->function;
	const struct machine *machine = function->binary->machine;
	struct frame_rule rule;
	uint64_t base = call->position;

	if (!call->caller || from->position == call->position)
		return EVIDENCE_WEAK;
	if (!function_holds(function, call->caller - 1))
		return is_in_go_between(from->function, call->caller - 1) ? EVIDENCE_WEAK
									  : EVIDENCE_AGAINST;
	if (!unwind_frame_rule(function->binary, call->caller - 1, &rule) || rule.is_indirect)
		return EVIDENCE_WEAK;
	if (rule.reg == machine->frame_pointer && call->callers_frame)
		base = call->callers_frame;
	else if (rule.reg != machine->stack_pointer)
		return EVIDENCE_WEAK;
	return base + rule.offset == from->position ? EVIDENCE_SURE : EVIDENCE_AGAINST;
}

static bool is_direct_call(const struct call *from, const struct call *call)
{
	return g_hash_table_contains(from->function->callees, call->function->function) &&
	       made_by(from, call) != EVIDENCE_AGAINST;
}

/* Whether the call is below one that has jumped away, and is not the next after its unseen end. */
static bool continues(const struct call *from, const struct call *call)
{
	return is_tail_call(from, call) ||
	       (from->position > call->position && is_direct_call(from, call));
}

/*
 * Ends the earlier calls of the function at this position, even if this one is not of the tree.
 * Otherwise its return would be matched to one of them.
 */
static void end_forerunners(struct open_tree *open, const struct call *call)
{
	bool takes_over = innermost(open)->departure && is_tail_call(innermost(open), call);

	for (guint at = open->chain->len - 1; at && !takes_over; at--) {
		const struct call *each = open->chain->pdata[at];

		if (each->position > call->position)
			break;
		if (each->position == call->position && each->function == call->function)
			while (open->chain->len > at)
				pop(open);
	}
	while (open->chain->len && is_over(innermost(open)) && !continues(innermost(open), call))
		pop(open);
}

/* How many calls of the chain are under way, as far as the position of this one tells. */
static guint count_above(const struct open_tree *open, const struct call *call)
{
	for (guint above = open->chain->len; above; above--) {
		const struct call *from = open->chain->pdata[above - 1];

		if (from->position > call->position || is_tail_call(from, call))
			return above;
	}
	return 0;
}

/* Without proof, a call that is far below another may be on a stack of its own, as a fiber's is. */
static bool is_within_reach(struct open_tree *open, const struct call *from,
			    const struct call *call)
{
	uint64_t distance = from->position - call->position;

	if (call->function->function->binary->kind != BINARY_USER)
		return distance <= KERNEL_REACH;
	if (distance <= USER_REACH || made_by(from, call) == EVIDENCE_SURE)
		return true;
	if (distance > LARGEST_STACK)
		return false;
	open->hit->tree_doubt = "a call far below it on the stack may or may not be its own";
	return call->is_direct;
}

static void show(const struct calltrees *trees, struct open_tree *open, struct call *from,
		 struct call *call)
{
	bool takes_tops_place = call->position == open->top->position;

	call->level = takes_tops_place ? 2 : from->level + 1;
	if (!from->is_shown || (call->level > trees->depth && !call->function->is_extra))
		return;
	if (open->size++ >= CALLTREE_MAX_CALLS ||
	    (from->position == call->position &&
	     open->chain->len > trees->depth + MAX_SUCCESSORS)) {
		from->is_cut = true;
		return;
	}
	call->is_shown = true;
	from->calls = from->calls ?: g_ptr_array_new_with_free_func(free_call);
	g_ptr_array_add(from->calls, call);
}

/* Ends the calls that cannot be under way any more. False if this one is not of this tree. */
static bool attach(const struct calltrees *trees, struct open_tree *open, struct call *call)
{
	guint above = count_above(open, call);
	struct call *from = above ? open->chain->pdata[above - 1] : NULL;

	if (!from)
		return false;
	call->is_direct = is_direct_call(from, call);
	if ((!call->is_direct && !call->function->is_extra) || !is_within_reach(open, from, call))
		return false;
	while (open->chain->len > above)
		pop(open);
	show(trees, open, from, call);
	/* Tail calls can go on for ever, on a stack that does not grow. */
	if (!from->is_shown && from->position == call->position)
		pop(open);
	g_ptr_array_add(open->chain, call);
	return true;
}

static struct open_tree *open_tree(struct calltrees *trees, const struct captured_hit *hit,
				   const struct whereabouts *where, struct call *call)
{
	struct open_tree *earlier = g_hash_table_lookup(trees->by_place, &where->place);

	if (earlier)
		close_tree(trees, earlier, earlier->stretch == hit->stretch);
	if (trees->by_age.length >= MAX_OPEN)
		close_tree(trees, trees->by_age.head->data, true);

	struct open_tree *open = g_new0(struct open_tree, 1);

	open->runner = g_hash_table_lookup(trees->runners, &where->runner);
	if (!open->runner) {
		open->runner = g_memdup2(&where->runner, sizeof(where->runner));
		open->runner->open = g_ptr_array_new();
		g_hash_table_add(trees->runners, open->runner);
	}
	call->is_shown = true;
	call->level = 1;
	open->hit = hit_new(call->event, hit->record);
	open->hit->goroutine = where->place.goroutine;
	open->hit->tree = ++trees->count;
	open->top = call;
	open->condition = hit->capture->condition;
	if (open->condition)
		open->inputs = decoder_read_all(open->condition->parts, &hit->source);
	open->place = where->place;
	open->stretch = hit->stretch;
	open->chain = g_ptr_array_new();
	open->age.data = open;
	g_ptr_array_add(open->chain, call);
	g_ptr_array_add(open->runner->open, open);
	g_hash_table_insert(trees->by_place, &open->place, open);
	g_queue_push_tail_link(&trees->by_age, &open->age);
	return open;
}

/* Of a text and its pointer, which come under one name, the text stays. A null one gets a title. */
static GArray *parameters_in(const GArray *fields)
{
	GArray *parameters = hit_value_array();
	struct hit_value *last = NULL;

	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);

		if (!last || !g_str_equal(last->name, field->name)) {
			last = hit_value_add(parameters, field->name);
			hit_value_copy(field, last);
		} else if (last->kind == HIT_VALUE_FAULT && field->kind == HIT_VALUE_POINTER &&
			   !field->number) {
			last->title = "0x0";
		}
	}
	return parameters;
}

/* A tree is finished once nothing more can come of the calls at its top. */
static void close_if_over(struct calltrees *trees, struct open_tree *open)
{
	const struct call *last = open->chain->len ? innermost(open) : NULL;

	if (last && last->departure && last->departure->successor)
		return;
	for (guint left = open->chain->len; left--;)
		if (!is_over(open->chain->pdata[left]))
			return;
	close_tree(trees, open, true);
}

static void enter(struct calltrees *trees, struct open_tree *open, const struct captured_hit *hit,
		  const struct whereabouts *where)
{
	const struct callgraph_function *function = hit->capture->resolution->call;
	struct call made = { .function = function,
			     .event = hit->capture->event,
			     .fields = parameters_in(hit->fields),
			     .offer = hit->offer ? g_array_ref(hit->offer) : NULL,
			     .departure = function->only_jump,
			     .start = hit->record->time,
			     .position = where->place.position,
			     .mark = where->place.mark,
			     .witness = where->witness,
			     .caller = where->caller,
			     .callers_frame = where->callers_frame };
	struct call *call = g_memdup2(&made, sizeof(made));

	if (open)
		end_forerunners(open, call);
	if (open && !open->chain->len)
		close_tree(trees, g_steal_pointer(&open), true);
	if (open && attach(trees, open, call))
		close_if_over(trees, open);
	else if (function->depth == 1)
		close_if_over(trees, open_tree(trees, hit, where, call));
	else
		free_call(call);
}

static bool have_like_results(const struct callgraph_function *a,
			      const struct callgraph_function *b)
{
	if (a == b || a->result == b->result)
		return true;
	return a->result && b->result && type_is_scalar(a->result) &&
	       a->result->kind != TYPE_ENUM && a->result->kind == b->result->kind &&
	       a->result->size == b->result->size && a->result->is_signed == b->result->is_signed;
}

/*
 * The calls that led to one by tail calls return with it. Those that get a hit of their own wait
 * for that, which comes before or after this one, and has the result in their own type.
 */
static void take_return(struct open_tree *open, guint at, const struct captured_hit *hit)
{
	const struct call *call = open->chain->pdata[at];
	const GPtrArray *decoders = hit->capture->fields;
	uint64_t end = hit->record->time;
	guint first = at, last = at;

	while (first && ((struct call *)open->chain->pdata[first - 1])->position == call->position)
		first--;
	while (last + 1 < open->chain->len &&
	       ((struct call *)open->chain->pdata[last + 1])->position == call->position)
		last++;
	for (guint i = first; i <= last; i++)
		if (((struct call *)open->chain->pdata[i])->results)
			end = ((struct call *)open->chain->pdata[i])->end;
	for (guint i = first; i <= last; i++) {
		struct call *each = open->chain->pdata[i];

		if (each->results || (each->function != call->function && !is_over(each)))
			continue;
		each->results = have_like_results(each->function, call->function)
					? g_array_ref(hit->fields)
					: hit_value_array();
		each->is_result_bare =
			decoders->len && ((const struct decoder *)decoders->pdata[0])->is_bare_word;
		each->end = end;
		if (each->function == call->function && hit->capture->lent->len)
			each->lent = decoder_read_all(hit->capture->lent, &hit->source);
	}
}

/* Of the chain: the latest call of the hit's function at its position that has not returned. */
static int find_call(const struct open_tree *open, const struct captured_hit *hit,
		     uint64_t position)
{
	for (int at = (int)open->chain->len - 1; at >= 0; at--) {
		const struct call *each = open->chain->pdata[at];

		if (each->position > position)
			break;
		if (each->position == position && !each->results &&
		    each->function == hit->capture->resolution->call)
			return at;
	}
	return -1;
}

/* Their caller runs again, and they have not come back to it. */
static void abandon(struct open_tree *open, uint64_t position)
{
	while (open->chain->len && innermost(open)->position <= position) {
		if (innermost(open)->position == position)
			innermost(open)->departure = NULL;
		pop(open);
	}
}

static void leave(struct calltrees *trees, struct open_tree *open, const struct captured_hit *hit,
		  const struct whereabouts *where)
{
	enum site_role role = capture_role(hit->capture);
	struct note_place place = where->place;
	int at = find_call(open, hit, place.position);
	struct call *call = at < 0 ? NULL : open->chain->pdata[at];

	if (!call)
		return;
	if (call->mark != place.mark ||
	    (role != SITE_APPROACH && !note_witness_agrees(call->witness, where->witness))) {
		open->hit->tree_doubt = "another coroutine has run on its stack meanwhile";
		return;
	}
	if (role == SITE_APPROACH) {
		abandon(open, place.position);
	} else if (role == SITE_DEPARTURE) {
		call->departure = hit->capture->site;
		while (innermost(open) != call)
			pop(open);
	} else {
		take_return(open, at, hit);
		while (open->chain->len &&
		       (innermost(open)->position < place.position || innermost(open)->results))
			pop(open);
	}
	close_if_over(trees, open);
}

void calltree_take(struct calltrees *trees, const struct captured_hit *hit)
{
	struct whereabouts where;

	if (hit->capture->event->is_incomplete || !locate(hit, &hit->capture->notes.call, &where))
		return;

	/* A fiber may end its call in another thread. */
	struct open_tree *open =
		(hit->capture->is_entry ? NULL : g_hash_table_lookup(trees->by_place, &where.place))
			?: tree_around(trees, &where);

	/* With hits missing, the rest of it could be another call's. The loss is reported. */
	if (open && open->stretch != hit->stretch) {
		close_tree(trees, open, false);
		open = NULL;
	}
	if (hit->capture->is_entry)
		enter(trees, open, hit, &where);
	else if (open)
		leave(trees, open, hit, &where);
}

static int latest_first(const void *a, const void *b)
{
	uint64_t first = ((const struct open_call *)a)->start,
		 second = ((const struct open_call *)b)->start;

	return (first < second) - (first > second);
}

GArray *calltree_open_calls(const struct calltrees *trees, const struct captured_hit *hit)
{
	GArray *calls = g_array_new(false, false, sizeof(struct open_call));
	struct whereabouts where;
	const struct runner *runner = locate(hit, &hit->capture->notes.within, &where)
					      ? g_hash_table_lookup(trees->runners, &where.runner)
					      : NULL;

	for (guint i = 0; runner && i < runner->open->len; i++) {
		const struct open_tree *open = runner->open->pdata[i];

		for (guint j = 0; open->stretch == hit->stretch && j < open->chain->len; j++) {
			const struct call *call = open->chain->pdata[j];
			struct open_call seen = {
				call->function,
				open->hit->tree,
				call->start,
				call->position,
				(uint32_t)call->witness,
				call->departure || call->function->successors->len,
				call->offer
			};

			if (call->function->depth == 1 && !is_over(call))
				g_array_append_val(calls, seen);
		}
	}
	g_array_sort(calls, latest_first);
	return calls;
}
