#include "probe/view/calltree.h"

#include "dwarf/code/unwind.h"
#include "probe/trace/notes.h"

#include <string.h>

/* How far below its caller a function may be that is called in some unknown way. */
#define USER_REACH (1U << 20)
#define KERNEL_REACH (16U << 10)
#define MAX_OPEN 65536
#define MAX_CHAIN 4096

/* A thread, or a goroutine in a process. */
struct runner {
	uint64_t task, goroutine;
	GPtrArray *open; /* of struct open_tree */
};

struct open_tree {
	struct calltree tree;
	struct runner *runner;
	struct note_place place; /* of its top call */
	uint64_t stretch;
	GPtrArray *chain; /* the calls that are under way, outermost first */
	unsigned size;
	GList age;
};

struct calltrees {
	unsigned depth;
	void (*finish)(struct calltree *tree, void *context);
	void *context;
	GHashTable *runners, *by_place; /* of struct runner, and of struct open_tree */
	GQueue by_age;
};

static void free_call(void *data)
{
	struct call *call = data;

	g_array_unref(call->fields);
	g_clear_pointer(&call->results, g_array_unref);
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

static guint hash_three(const void *words)
{
	return hash_two(words) * 31 + g_int64_hash((const uint64_t *)words + 2);
}

static gboolean equal_three(const void *a, const void *b)
{
	return memcmp(a, b, 3 * sizeof(uint64_t)) == 0;
}

struct calltrees *calltree_new(unsigned depth, void (*finish)(struct calltree *tree, void *context),
			       void *context)
{
	struct calltrees trees = { depth,
				   finish,
				   context,
				   g_hash_table_new_full(hash_two, equal_two, NULL, g_free),
				   g_hash_table_new(hash_three, equal_three),
				   G_QUEUE_INIT };

	return g_memdup2(&trees, sizeof(trees));
}

static struct call *innermost(const struct open_tree *open)
{
	return open->chain->pdata[open->chain->len - 1];
}

static bool is_over(const struct call *call)
{
	return call->results || call->has_jumped;
}

/* Nothing says when a call without a return was over, so only its direct calls are sure to be its.
 */
static void pop(struct open_tree *open)
{
	struct call *call = g_ptr_array_steal_index(open->chain, open->chain->len - 1);

	for (guint left = call->calls && !is_over(call) ? call->calls->len : 0; left--;)
		if (!((struct call *)call->calls->pdata[left])->is_direct)
			g_ptr_array_remove_index(call->calls, left);
	if (!call->is_shown)
		free_call(call);
}

static void close_tree(struct calltrees *trees, struct open_tree *open, bool is_wanted)
{
	while (open->chain->len)
		pop(open);
	if (is_wanted)
		trees->finish(&open->tree, trees->context);
	g_hash_table_remove(trees->by_place, &open->place);
	g_queue_unlink(&trees->by_age, &open->age);
	g_ptr_array_remove(open->runner->open, open);
	if (!open->runner->open->len) {
		g_ptr_array_unref(open->runner->open);
		g_hash_table_remove(trees->runners, open->runner);
	}
	free_call(open->tree.top);
	g_free((char *)open->tree.start.comm);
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
	uint64_t caller; /* 0 when it is not known */
};

static bool locate(const struct hit *hit, struct whereabouts *where)
{
	const struct note *note = &hit->capture->notes.call;
	const struct record *record = hit->record;
	const struct reading *caller =
		hit->capture->caller < 0 ? NULL : &hit->readings[hit->capture->caller];

	if (!notes_place(note, record, hit->readings, &where->place))
		return false;
	where->runner = (struct runner){ note->owner < 0 ? record->pid : record->tgid ?: record->pid,
					 where->place.goroutine, NULL };
	where->caller = caller && caller->is_read ? caller->number : 0;
	return true;
}

/* Of the runner's trees, the one whose top call is nearest above. */
static struct open_tree *tree_around(const struct calltrees *trees, const struct whereabouts *where)
{
	const struct runner *runner = g_hash_table_lookup(trees->runners, &where->runner);
	struct open_tree *nearest = NULL;

	for (guint i = 0; runner && i < runner->open->len; i++) {
		struct open_tree *open = runner->open->pdata[i];

		if (open->tree.top->position >= where->place.position &&
		    (!nearest || open->tree.top->position < nearest->tree.top->position))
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

	if (from->position != call->position || from->results || function == call->function)
		return false;
	return function->has_kernel_return ||
	       (from->caller == call->caller &&
		(g_ptr_array_find(function->successors, callee, NULL) ||
		 (from->has_jumped &&
		  (from->is_direct || g_hash_table_contains(function->callees, callee)))));
}

static bool is_in_go_between(const struct callgraph_function *function, uint64_t address)
{
	for (guint i = 0; i < function->go_betweens->len; i++)
		if (function_holds(function->go_betweens->pdata[i], address))
			return true;
	return false;
}

/* The unwind tables give the caller's position from the callee's, unless it has a frame pointer. */
static bool is_made_by(const struct call *from, const struct call *call)
{
	struct function *function = from->function->function;
	struct frame_rule rule;

	if (!g_hash_table_contains(from->function->callees, call->function->function))
		return false;
	if (!call->caller || from->position == call->position)
		return true;
	if (!function_holds(function, call->caller - 1))
		return is_in_go_between(from->function, call->caller - 1);
	return !unwind_frame_rule(function->binary, call->caller - 1, &rule) || rule.is_indirect ||
	       rule.reg != function->binary->machine->stack_pointer ||
	       call->position + rule.offset == from->position;
}

/* Even a call that is not of the tree has a return, which an earlier one must not take. */
static void end_forerunners(struct open_tree *open, const struct call *call)
{
	for (guint at = open->chain->len - 1; at; at--) {
		const struct call *each = open->chain->pdata[at];

		if (each->position > call->position)
			break;
		if (each->position == call->position && each->function == call->function)
			while (open->chain->len > at)
				pop(open);
	}
	while (innermost(open)->has_jumped && !is_tail_call(innermost(open), call))
		pop(open);
}

/* Ends the calls that cannot be under way any more. False if this one is not of this tree. */
static bool attach(const struct calltrees *trees, struct open_tree *open, struct call *call)
{
	bool is_user = call->function->function->binary->kind == BINARY_USER;
	guint above = open->chain->len;
	struct call *from = NULL;

	for (; above && !from; above -= !from) {
		from = open->chain->pdata[above - 1];
		if (from->position < call->position ||
		    (from->position == call->position && !is_tail_call(from, call)))
			from = NULL;
	}
	if (!from || above >= MAX_CHAIN ||
	    from->position - call->position > (is_user ? USER_REACH : KERNEL_REACH))
		return false;
	call->is_direct = is_made_by(from, call);
	if (!call->is_direct && !call->function->is_extra)
		return false;
	while (open->chain->len > above)
		pop(open);
	call->is_shown = from->is_shown && (above < trees->depth || call->function->is_extra);
	if (call->is_shown && open->size++ >= CALLTREE_MAX_CALLS) {
		call->is_shown = false;
		from->is_cut = true;
	}
	if (call->is_shown) {
		from->calls = from->calls ?: g_ptr_array_new_with_free_func(free_call);
		g_ptr_array_add(from->calls, call);
	}
	g_ptr_array_add(open->chain, call);
	return true;
}

static void open_tree(struct calltrees *trees, const struct hit *hit,
		      const struct whereabouts *where, struct call *call)
{
	struct open_tree *earlier = g_hash_table_lookup(trees->by_place, &where->place);
	const struct record *record = hit->record;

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
	open->tree = (struct calltree){ { record->time, record->cpu, .pid = record->pid,
					  .tgid = record->tgid, .comm = g_strdup(record->comm) },
					call };
	open->place = where->place;
	open->stretch = hit->stretch;
	open->chain = g_ptr_array_new();
	open->age.data = open;
	g_ptr_array_add(open->chain, call);
	g_ptr_array_add(open->runner->open, open);
	g_hash_table_insert(trees->by_place, &open->place, open);
	g_queue_push_tail_link(&trees->by_age, &open->age);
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

static void enter(struct calltrees *trees, struct open_tree *open, const struct hit *hit,
		  const struct whereabouts *where)
{
	struct call made = { hit->capture->resolution->call,	hit->capture->event,
			     parameters_in(hit->fields),	.start = hit->record->time,
			     .position = where->place.position, .caller = where->caller };
	struct call *call = g_memdup2(&made, sizeof(made));

	if (open)
		end_forerunners(open, call);
	if (open && attach(trees, open, call))
		return;
	if (call->function->depth == 1)
		open_tree(trees, hit, where, call);
	else
		free_call(call);
}

/* A tail call and its caller end at one instruction, whose two hits come in either order. */
static void leave(struct calltrees *trees, struct open_tree *open, const struct hit *hit,
		  uint64_t position)
{
	const GPtrArray *decoders = hit->capture->fields;
	uint64_t end = hit->record->time;
	struct call *call = NULL;

	for (guint left = open->chain->len; !call && left--;) {
		struct call *each = open->chain->pdata[left];

		if (each->position == position && !is_over(each) &&
		    each->function == hit->capture->resolution->call)
			call = each;
	}
	if (!call)
		return;
	if (hit->capture->site->is_jump) {
		call->has_jumped = true;
		while (innermost(open) != call)
			pop(open);
		return;
	}
	for (guint i = 0; i < open->chain->len; i++) {
		const struct call *each = open->chain->pdata[i];

		end = each->results && each->position == position ? each->end : end;
	}
	call->results = g_array_ref(hit->fields);
	call->is_result_bare =
		decoders->len && ((const struct decoder *)decoders->pdata[0])->is_bare_word;
	call->end = end;
	while (open->chain->len &&
	       (innermost(open)->position < position || is_over(innermost(open))))
		pop(open);
	if (!open->chain->len)
		close_tree(trees, open, true);
}

void calltree_take(struct calltrees *trees, const struct hit *hit)
{
	struct whereabouts where;

	if (hit->capture->event->is_incomplete || !locate(hit, &where))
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
		leave(trees, open, hit, where.place.position);
}
