/* The kernel records each of a hit's stacks apart, after it, so a hit waits in a queue for them. */
#include "probe/trace/hits.h"

#include "probe/base/json.h"
#include "probe/trace/condition.h"
#include "probe/trace/stack.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>
#include <string.h>

#define NS_PER_SECOND 1000000000U
#define NS_PER_US 1000U
#define MAX_WAITING 1024
#define MAX_FRAMES 512

enum stack_kind {
	STACK_KERNEL,
	STACK_USER,
	STACK_KINDS,
};

struct stack_form {
	int type; /* 0 when these are not recorded */
	struct layout_field size, process, addresses;
};

struct hit {
	const struct capture *capture;
	uint64_t time, caller;
	int pid, cpu;
	char *comm;
	GArray *fields; /* NULL when --where rules it out */
	struct stack stack;
	bool awaits[STACK_KINDS];
	uint64_t pass;
};

struct hits {
	struct hit_options options;
	struct stack_form stacks[STACK_KINDS];
	unsigned drops_per_hit;
	GQueue waiting;
	uint64_t pass, printed, lost;
	/* Where a buffer fills up or is emptied, only some of a hit's records are dropped. */
	uint64_t missing_stacks, stray_stacks;
};

static void free_hit(void *data)
{
	struct hit *hit = data;

	g_free(hit->comm);
	g_clear_pointer(&hit->fields, g_array_unref);
	stack_clear(&hit->stack);
	g_free(hit);
}

void hits_free(struct hits *hits)
{
	if (!hits)
		return;
	g_queue_clear_full(&hits->waiting, free_hit);
	g_free(hits);
}

static bool record_stacks(struct hits *hits, enum stack_kind kind, const struct session *session,
			  GError **error)
{
	bool in_kernel = kind == STACK_KERNEL;
	g_autoptr(layout) format =
		layout_read("ftrace", in_kernel ? "kernel_stack" : "user_stack", error);

	if (!format || !instance_write(session_instance(session),
				       in_kernel ? "options/stacktrace" : "options/userstacktrace",
				       "1", error))
		return false;
	hits->stacks[kind] =
		(struct stack_form){ layout_type(format), layout_find(format, "size"),
				     layout_find(format, "tgid"), layout_find(format, "caller") };
	/* The kernel goes on to the stack of a hit that found no room only if it has a filter. */
	hits->drops_per_hit += captures_all_have_filters(hits->options.captures);
	return !in_kernel || kallsyms_all(error);
}

static bool probes_the_kernel(const struct plan *plan)
{
	for (guint i = 0; i < plan->add->len; i++)
		if (((const struct plan_event *)plan->add->pdata[i])->binary.kind != TARGET_USER)
			return true;
	return false;
}

struct hits *hits_new(const struct hit_options *options, const struct session *session,
		      GError **error)
{
	g_autoptr(hits) made = g_new0(struct hits, 1);

	made->options = *options;
	made->drops_per_hit = 1;
	if (options->map && !record_stacks(made, STACK_USER, session, error))
		return NULL;
	if (options->map && probes_the_kernel(captures_plan(options->captures)) &&
	    !record_stacks(made, STACK_KERNEL, session, error))
		return NULL;
	return g_steal_pointer(&made);
}

static void print_text(GString *out, const struct hit *hit, const char *time)
{
	g_string_append(out, time);
	g_string_append_c(out, ' ');
	hit_value_escape(out, hit->comm, strlen(hit->comm));
	g_string_append_printf(out, "-%d %s", hit->pid, hit->capture->name);
	hit_value_print_fields(out, hit->fields);
	g_string_append_c(out, '\n');
	if (hit->stack.frames)
		stack_print(out, &hit->stack);
}

static void print_json(GString *out, const struct hit *hit, const char *time)
{
	json_object *object = json_object_new_object();

	json_object_object_add(object, "time",
			       json_object_new_double_s((double)hit->time / NS_PER_SECOND, time));
	json_add_text(object, "comm", hit->comm);
	json_add_int(object, "pid", hit->pid);
	json_add_text(object, "event", hit->capture->name);
	json_object_object_add(object, "fields", hit_value_json_fields(hit->fields));
	if (hit->stack.frames)
		stack_add_json(object, &hit->stack);
	json_append_line(out, object);
}

bool hits_are_enough(const struct hits *hits)
{
	return hits->options.max_hits && hits->printed >= hits->options.max_hits;
}

static void print(struct hits *hits, const struct hit *hit)
{
	char time[32];

	if (!hit->fields || hits_are_enough(hits))
		return;
	g_snprintf(time, sizeof(time), "%" PRIu64 ".%06" PRIu64, hit->time / NS_PER_SECOND,
		   hit->time % NS_PER_SECOND / NS_PER_US);
	(hits->options.json ? print_json : print_text)(hits->options.out, hit, time);
	hits->printed++;
}

/* Gives up on the stacks of hits that came before the pass `patience`. */
static void print_ready(struct hits *hits, uint64_t patience)
{
	for (struct hit *hit; (hit = g_queue_peek_head(&hits->waiting));) {
		unsigned missing = hit->awaits[STACK_KERNEL] + hit->awaits[STACK_USER];

		if (missing && hit->pass >= patience && hits->waiting.length <= MAX_WAITING)
			return;
		hits->missing_stacks += missing;
		hit->stack.is_cut |= missing > 0;
		print(hits, hit);
		free_hit(g_queue_pop_head(&hits->waiting));
	}
}

static GArray *read_fields(const struct hits *hits, const struct captured *found)
{
	const GPtrArray *shapes = found->capture->fields;
	g_autoptr(GArray) fields = hit_value_array();

	for (guint i = 0; i < shapes->len; i++)
		decoder_read(shapes->pdata[i], &found->sample, hit_value_add(fields, NULL));
	if (found->capture->is_filtered &&
	    !condition_holds(hits->options.where, fields, found->sample.record, found->comm))
		return NULL;
	return g_steal_pointer(&fields);
}

static void take_hit(struct hits *hits, const struct captured *found)
{
	const struct record *record = found->sample.record;
	struct hit hit = {
		.capture = found->capture,
		.time = record->time,
		.pid = record->pid,
		.cpu = record->cpu,
		.comm = g_strdup(found->comm),
		.fields = read_fields(hits, found),
		.awaits = { hits->stacks[STACK_KERNEL].type != 0,
			    hits->stacks[STACK_USER].type != 0 },
		.pass = hits->pass,
	};

	if (hits->options.map)
		stack_init(&hit.stack);
	if (hit.capture->caller)
		formula_evaluate(hit.capture->caller, &found->sample, &hit.caller);
	g_queue_push_tail(&hits->waiting, g_memdup2(&hit, sizeof(hit)));
}

/* The latest, as a hit in an interrupt may come between another and its stack. */
static struct hit *find_owner(const struct hits *hits, const struct record *record,
			      enum stack_kind kind)
{
	for (const GList *link = hits->waiting.tail; link; link = link->prev) {
		struct hit *hit = link->data;

		/* All the idle tasks have pid 0. */
		if (hit->awaits[kind] && hit->pid == record->pid &&
		    (hit->pid || hit->cpu == record->cpu))
			return hit;
	}
	return NULL;
}

static size_t read_addresses(const struct record *record, const struct stack_form *form,
			     uint64_t *addresses)
{
	uint64_t size = form->size.size ? layout_number(record, form->size, form->size.size, 0)
					: MAX_FRAMES;
	size_t count = 0;

	while (count < MIN(size, MAX_FRAMES) &&
	       (addresses[count] = layout_number(record, form->addresses, sizeof(long), count)) &&
	       addresses[count] != ULONG_MAX)
		count++;
	return count;
}

static void take_stack(struct hits *hits, const struct record *record, enum stack_kind kind)
{
	const struct stack_form *form = &hits->stacks[kind];
	struct hit *hit = find_owner(hits, record, kind);
	uint64_t addresses[MAX_FRAMES];
	size_t count = read_addresses(record, form, addresses);

	if (!hit) {
		hits->stray_stacks++;
		return;
	}
	hit->awaits[kind] = false;
	if (!hit->fields)
		return;
	if (kind == STACK_KERNEL) {
		if (hit->capture->def->kind != EVENT_UPROBE)
			stack_add_kernel(&hit->stack, addresses, count);
		return;
	}

	struct user_trace trace = {
		.pid = (int)layout_number(record, form->process, form->process.size, 0),
		.addresses = addresses,
		.count = count,
		.site = hit->capture->place.binary ? &hit->capture->place : NULL,
		.caller = hit->caller,
	};

	codemap_advance(hits->options.map, record->time);
	stack_add_user(&hit->stack, hits->options.map, &trace);
}

void hits_take(struct hits *hits, const struct record *record)
{
	struct captured found;

	if (captures_identify(hits->options.captures, record, &found))
		take_hit(hits, &found);
	for (enum stack_kind kind = 0; kind < STACK_KINDS; kind++)
		if (hits->stacks[kind].type == record->type)
			take_stack(hits, record, kind);
	print_ready(hits, 0);
}

void hits_end_pass(struct hits *hits, bool last)
{
	print_ready(hits, last ? UINT64_MAX : hits->pass++);
}

uint64_t hits_newly_lost(struct hits *hits, uint64_t dropped)
{
	uint64_t records = dropped + hits->stray_stacks;
	uint64_t lost = (records - MIN(records, hits->missing_stacks)) / hits->drops_per_hit;
	uint64_t more = lost - MIN(lost, hits->lost);

	hits->lost += more;
	return more;
}
