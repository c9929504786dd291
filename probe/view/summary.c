#include "probe/view/summary.h"

#include "probe/base/report.h"
#include "probe/plan/exactness.h"
#include "probe/trace/keys.h"
#include "probe/trace/named.h"
#include "probe/view/backtrace.h"
#include "probe/view/histogram.h"
#include "probe/view/lines.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define BAR_WIDTH 20
/* Of more events than this, as a glob gives, the text leaves out those without a hit. */
#define MAX_IDLE_ROWS 10

struct row {
	const struct shown_event *event;
	char *key; /* the event's address, and then the keys as they are printed */
	const char *keys, *stack; /* within `key`; the second is empty unless it is one of them */
	json_object *by; /* NULL unless the syntax is JSON */
	bool has_field, has_cut_stack;
	uint64_t count, unknown; /* the hits that have the value of --hist, and the others */
	struct histogram histogram;
};

struct summary {
	struct view view;
	const struct summary_request *request;
	const struct captures *captures;
	uint64_t top, lost;
	uint64_t time; /* at which the last interval ended; 0 without intervals */
	const char *doubt; /* why hits of any event may have been missed; or NULL */
	GPtrArray *rows; /* in the order of their first hits */
	GHashTable *by_key;
	GString *key;
};

static void free_row(void *data)
{
	struct row *row = data;

	g_free(row->key);
	json_object_put(row->by);
	histogram_clear(&row->histogram);
	g_free(row);
}

static bool is_stack(const struct hit *hit, const char *name)
{
	return hit->stack.frames && g_str_equal(name, KEYS_STACK);
}

/* A flame graph takes `;` for the end of a frame. */
static void append_folded_keys(const struct summary *own, const struct hit *hit,
			       struct named_hit *named)
{
	if (own->captures->events->len > 1)
		g_string_append_printf(own->key, "%s;", hit->capture->event->name);
	for (char **name = own->request->by; *name; name++) {
		const struct hit_value *value =
			is_stack(hit, *name) ? NULL : named_find(*name, named);

		if (!value)
			continue;

		g_autoptr(GString) text = g_string_new(NULL);

		hit_value_print(text, value);
		g_string_replace(text, ";", "\\x3b", 0);
		g_string_append_printf(own->key, "%s=%s;", *name, text->str);
	}
}

/* Returns where the stack starts. */
static size_t append_keys(const struct summary *own, const struct hit *hit, struct named_hit *named)
{
	bool is_folded = own->view.syntax == SYNTAX_FOLDED;

	if (is_folded)
		append_folded_keys(own, hit, named);
	for (char **name = own->request->by; *name && !is_folded; name++) {
		const struct hit_value *value =
			is_stack(hit, *name) ? NULL : named_find(*name, named);

		if (!value)
			continue;
		g_string_append_printf(own->key, " %s=", *name);
		hit_value_print(own->key, value);
	}

	size_t stack = own->key->len;

	if (hit->stack.frames && is_folded)
		backtrace_append_folded(own->key, &hit->stack);
	else if (hit->stack.frames)
		backtrace_append_text(own->key, &hit->stack, own->view.is_pretty);
	return stack;
}

static json_object *keys_json(const struct summary *own, const struct hit *hit,
			      struct named_hit *named)
{
	json_object *by = json_object_new_object();

	for (char **name = own->request->by; *name; name++) {
		const struct hit_value *value = named_find(*name, named);

		json_object_object_add(by, *name,
				       is_stack(hit, *name) ? backtrace_json(&hit->stack)
				       : value		    ? hit_value_json(value)
							    : NULL);
	}
	return by;
}

static struct row *row_of(struct summary *own, const struct hit *hit, struct named_hit *named)
{
	g_string_printf(own->key, "%p|", (void *)hit->capture->event);

	size_t keys = own->key->len, stack = append_keys(own, hit, named);
	struct row *row = g_hash_table_lookup(own->by_key, own->key->str);

	if (row || own->rows->len >= SUMMARY_MAX_ROWS)
		return row;
	row = g_new0(struct row, 1);
	row->event = hit->capture->event;
	row->key = g_strdup(own->key->str);
	row->keys = row->key + keys;
	row->stack = row->key + stack;
	row->by = own->view.syntax == SYNTAX_JSON ? keys_json(own, hit, named) : NULL;
	row->has_cut_stack = hit->stack.is_cut;
	g_ptr_array_add(own->rows, row);
	g_hash_table_insert(own->by_key, row->key, row);
	return row;
}

static const struct decoder *value_field(const struct summary *own, const struct capture *capture)
{
	return own->request->value ? decoder_find(capture->fields, own->request->value) : NULL;
}

static bool take(struct view *view, const struct hit *hit)
{
	struct summary *own = (struct summary *)view;
	g_auto(named_hit) named = { .fields = hit->fields, .record = hit->record };
	struct row *row = row_of(own, hit, &named);
	const struct decoder *field = value_field(own, hit->capture);
	const struct hit_value *value =
		field && !hit->tally ? named_find(own->request->value, &named) : NULL;
	bool has_value =
		value && value->kind != HIT_VALUE_FAULT && value->kind != HIT_VALUE_UNAVAILABLE;
	struct tally tally = hit->tally ? *hit->tally : tally_of(has_value ? value->number : 0);
	unsigned bucket = hit->tally  ? hit->bucket
			  : has_value ? tally_bucket(value->number, value->kind == HIT_VALUE_SIGNED)
				      : TALLY_NO_VALUE;

	if (!row) {
		own->lost += tally.count;
		return true;
	}
	row->has_field |= field != NULL;
	row->histogram.is_duration |= field && field->is_duration;
	if (bucket == TALLY_NO_VALUE)
		row->unknown += tally.count;
	else
		histogram_add(&row->histogram, bucket, &tally);
	row->count = row->has_field ? row->histogram.count : row->unknown;
	return true;
}

static void lose(struct view *view, uint64_t hits)
{
	((struct summary *)view)->lost += hits;
}

/* Without keys, an event that had no hit is worth a row. */
static void add_idle_rows(struct summary *own)
{
	const GPtrArray *all = own->captures->all;

	if (*own->request->by ||
	    (own->view.syntax == SYNTAX_TEXT && own->captures->events->len > MAX_IDLE_ROWS))
		return;
	for (guint i = 0; i < all->len; i++) {
		struct row *row = row_of(own, &(struct hit){ .capture = all->pdata[i] }, NULL);

		if (row)
			row->has_field |= !row->count && value_field(own, all->pdata[i]);
	}
}

static struct exactness exactness_of(const struct summary *own, const struct row *row)
{
	struct exactness exactness = row->event->exactness;
	const char *doubt = own->lost ? "some hits were lost" : own->doubt;

	if (doubt)
		exactness = (struct exactness){ true, exactness.why_not ?: doubt };
	return exactness;
}

static void print_json(const struct summary *own)
{
	json_object *rows, *document = json_document("summaries", &rows);

	for (guint i = 0; i < own->rows->len; i++) {
		const struct row *row = own->rows->pdata[i];
		json_object *object = json_append_object(rows);

		json_add_text(object, "event", row->event->name);
		json_object_object_add(object, "by", json_object_get(row->by));
		json_add_int(object, "count", (int64_t)row->count);
		if (row->has_field) {
			json_add_text(object, "field", own->request->value);
			histogram_add_json(&row->histogram, object);
		}
		if (row->has_field && row->unknown)
			json_add_int(object, "unknown", (int64_t)row->unknown);
		if (*row->stack)
			json_add_bool(object, "stack_cut_short", row->has_cut_stack);
		exactness_write(object, exactness_of(own, row));
	}
	if (own->time)
		lines_add_time(document, own->time);
	if (own->lost)
		json_add_int(document, "lost", (int64_t)own->lost);
	json_append_line(own->view.out, document);
}

static void print_row(const struct summary *own, const struct row *row, uint64_t most)
{
	GString *out = own->view.out;
	g_autofree char *count = g_strdup_printf(
		"%s%" PRIu64, exactness_of(own, row).why_not && isatty(STDOUT_FILENO) ? "~" : "",
		row->count);
	int keys = (int)(row->stack - row->keys);

	if (row->has_field) {
		g_string_append_printf(out, "%s%.*s: %s of %s hits", row->event->name, keys,
				       row->keys, own->request->value, count);
		if (row->unknown)
			g_string_append_printf(out, " (unknown in %" PRIu64 " more)", row->unknown);
		histogram_append_text(&row->histogram, out);
	} else {
		g_autoptr(GString) bar = g_string_new(NULL);

		histogram_append_bar(bar, row->count, most, BAR_WIDTH);
		g_string_append_printf(out, "%10s %-*s %s%.*s\n", count, BAR_WIDTH, bar->str,
				       row->event->name, keys, row->keys);
	}
	g_string_append(out, row->stack);
}

static void print_text(const struct summary *own)
{
	if (own->time) {
		lines_append_time(own->view.out, own->time);
		g_string_append_c(own->view.out, '\n');
	} else if (!own->rows->len) {
		report_line("No hits.");
	}
	for (guint i = 0; i < own->rows->len; i++) {
		if (i && own->request->value)
			g_string_append_c(own->view.out, '\n');
		print_row(own, own->rows->pdata[i],
			  ((const struct row *)own->rows->pdata[0])->count);
	}
}

/* With --hist, a stack weighs as much as its values do together. */
static void print_folded(const struct summary *own)
{
	uint64_t unknown = 0;

	for (guint i = 0; i < own->rows->len; i++) {
		const struct row *row = own->rows->pdata[i];

		unknown += row->has_field ? row->unknown : 0;
		g_string_append_printf(own->view.out, "%s ", row->keys);
		if (row->has_field)
			histogram_append_sum(&row->histogram, own->view.out);
		else
			g_string_append_printf(own->view.out, "%" PRIu64, row->count);
		g_string_append_c(own->view.out, '\n');
	}
	if (unknown)
		report_warning("%s is unknown in %" PRIu64 " hits, which weigh nothing here",
			       own->request->value, unknown);
}

static int by_count(const void *a, const void *b)
{
	uint64_t first = (*(struct row *const *)a)->count,
		 second = (*(struct row *const *)b)->count;

	return (first < second) - (first > second);
}

static void print(struct summary *own)
{
	add_idle_rows(own);
	g_hash_table_remove_all(own->by_key);
	g_ptr_array_sort(own->rows, by_count);
	if (own->top && own->top < own->rows->len)
		g_ptr_array_set_size(own->rows, (int)own->top);
	(own->view.syntax == SYNTAX_JSON     ? print_json
	 : own->view.syntax == SYNTAX_FOLDED ? print_folded
					     : print_text)(own);
	if (own->lost && own->view.syntax != SYNTAX_JSON)
		report_warning("%" PRIu64
			       " hits were not counted: they came too fast, or had too many keys",
			       own->lost);
	g_ptr_array_set_size(own->rows, 0);
	own->lost = 0;
}

static void end_interval(struct view *view, uint64_t time, const char *doubt)
{
	((struct summary *)view)->time = time;
	((struct summary *)view)->doubt = doubt;
	print((struct summary *)view);
}

static void clear(struct view *view)
{
	struct summary *own = (struct summary *)view;

	g_hash_table_unref(own->by_key);
	g_ptr_array_unref(own->rows);
	g_string_free(own->key, TRUE);
}

struct view *summary_new(enum syntax syntax, const struct summary_request *request,
			 const struct captures *captures, uint64_t top)
{
	struct summary own = { { syntax, .take = take, .lose = lose, .end_interval = end_interval,
				 .clear = clear },
			       request,
			       captures,
			       top,
			       .rows = g_ptr_array_new_with_free_func(free_row),
			       .by_key = g_hash_table_new(g_str_hash, g_str_equal),
			       .key = g_string_new(NULL) };

	return g_memdup2(&own, sizeof(own));
}
