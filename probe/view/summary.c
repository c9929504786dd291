#include "probe/view/summary.h"

#include "probe/base/report.h"
#include "probe/view/backtrace.h"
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
	GArray *values; /* of the keys; NULL unless the syntax is JSON, as are the frames */
	struct stack frames;
	bool has_field;
	uint64_t count, unknown; /* the hits that have the value of --hist, and the others */
	uint64_t undecided; /* those that --where could not judge, which are in neither */
	struct histogram histogram;
	double measure; /* by which it is sorted */
};

struct summary {
	struct view view;
	const struct selection *selection;
	const GPtrArray *events;
	enum histogram_order order;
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
	g_clear_pointer(&row->values, g_array_unref);
	g_clear_pointer(&row->frames.frames, g_array_unref);
	histogram_clear(&row->histogram);
	g_free(row);
}

static const char *key_text(const struct summary *own, guint position)
{
	return ((const struct expression *)own->selection->keys->pdata[position])->source;
}

/* NULL if the hit's site has no such key. The value of --hist comes after the keys. */
static const struct hit_value *key_at(const GArray *keys, guint position)
{
	return keys && position < keys->len && g_array_index(keys, struct hit_value, position).name
		       ? &g_array_index(keys, struct hit_value, position)
		       : NULL;
}

/* A flame graph takes `;` for the end of a frame. */
static void append_key(const struct summary *own, const char *name, const struct hit_value *value)
{
	if (own->view.syntax != SYNTAX_FOLDED) {
		g_string_append_c(own->key, ' ');
		report_escape(own->key, name, strlen(name));
		hit_value_print(g_string_append_c(own->key, '='), value);
		return;
	}

	g_autoptr(GString) text = g_string_new(NULL);

	report_escape(text, name, strlen(name));
	hit_value_print(g_string_append_c(text, '='), value);
	g_string_replace(text, ";", "\\x3b", 0);
	g_string_append_printf(own->key, "%s;", text->str);
}

/* Returns where the stack starts. */
static size_t append_keys(const struct summary *own, const struct hit *hit)
{
	bool is_folded = own->view.syntax == SYNTAX_FOLDED;

	if (is_folded && own->events->len > 1)
		g_string_append_printf(own->key, "%s;", hit->event->name);
	for (guint i = 0; i < own->selection->keys->len; i++)
		if (key_at(hit->keys, i))
			append_key(own, key_text(own, i), key_at(hit->keys, i));

	size_t stack = own->key->len;

	if (hit->stack.frames && is_folded)
		backtrace_append_folded(own->key, &hit->stack);
	else if (hit->stack.frames)
		backtrace_append_text(own->key, &hit->stack, own->view.is_pretty);
	return stack;
}

static json_object *keys_json(const struct summary *own, const struct row *row)
{
	json_object *by = json_object_new_object();

	for (guint i = 0; i < own->selection->keys->len; i++) {
		g_autofree char *name = g_utf8_make_valid(key_text(own, i), -1);
		json_object *value =
			key_at(row->values, i) ? hit_value_json(key_at(row->values, i)) : NULL;

		json_object_object_add(
			by, name,
			g_str_equal(name, SELECTION_STACK) ? backtrace_json(&row->frames) : value);
	}
	return by;
}

static struct row *row_of(struct summary *own, const struct hit *hit)
{
	g_string_printf(own->key, "%p|", (void *)hit->event);

	size_t keys = own->key->len, stack = append_keys(own, hit);
	struct row *row = g_hash_table_lookup(own->by_key, own->key->str);

	if (row || own->rows->len >= SUMMARY_MAX_ROWS)
		return row;
	row = g_new0(struct row, 1);
	row->event = hit->event;
	row->key = g_strdup(own->key->str);
	row->keys = row->key + keys;
	row->stack = row->key + stack;
	if (own->view.syntax == SYNTAX_JSON && hit->keys)
		row->values = g_array_ref(hit->keys);
	if (own->view.syntax == SYNTAX_JSON && hit->stack.frames)
		row->frames = (struct stack){ g_array_ref(hit->stack.frames), hit->stack.is_cut };
	g_ptr_array_add(own->rows, row);
	g_hash_table_insert(own->by_key, row->key, row);
	return row;
}

static bool take(struct view *view, struct hit *hit)
{
	struct summary *own = (struct summary *)view;
	struct row *row = row_of(own, hit);
	const struct hit_value *value = key_at(hit->keys, own->selection->keys->len);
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
	row->has_field |= value != NULL;
	row->histogram.is_duration = hit->event->is_duration;
	if (hit->is_undecided) {
		row->undecided++;
		return false;
	}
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
	if (own->selection->keys->len ||
	    (own->view.syntax == SYNTAX_TEXT && own->events->len > MAX_IDLE_ROWS))
		return;
	for (guint i = 0; i < own->events->len; i++) {
		struct row *row = row_of(own, &(struct hit){ .event = own->events->pdata[i] });

		if (row)
			row->has_field |= !row->count && row->event->has_value;
	}
}

static struct exactness exactness_of(const struct summary *own, const struct row *row)
{
	const char *doubt = own->lost ? "some hits were lost" : own->doubt;

	if (row->undecided)
		doubt = "--where could not judge some hits";
	return exactness_doubted(row->event->exactness, doubt);
}

static json_object *row_json(const void *item, const void *summary)
{
	const struct summary *own = summary;
	const struct row *row = item;
	json_object *object = json_object_new_object();

	json_add_text(object, "event", row->event->name);
	json_object_object_add(object, "by", keys_json(own, row));
	json_add_int(object, "count", (int64_t)row->count);
	if (row->has_field) {
		json_add_text(object, "field", own->selection->value->source);
		histogram_add_json(&row->histogram, object);
	}
	if (row->has_field && row->unknown)
		json_add_int(object, "unknown", (int64_t)row->unknown);
	if (row->undecided)
		json_add_int(object, "undecided", (int64_t)row->undecided);
	if (*row->stack)
		json_add_bool(object, "stack_cut_short", row->frames.is_cut);
	exactness_write(object, exactness_of(own, row));
	return object;
}

static void print_json(const struct summary *own)
{
	json_object *rows, *document = json_document("summaries", &rows);

	for (guint i = 0; i < own->rows->len; i++)
		json_object_array_add(rows, json_deferred(row_json, own->rows->pdata[i], own));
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

	if (row->has_field && own->selection->value) {
		g_string_append_printf(out, "%s%.*s: %s of %s hits", row->event->name, keys,
				       row->keys, own->selection->value->source, count);
		if (row->unknown)
			g_string_append_printf(out, " (unknown in %" PRIu64 " more)", row->unknown);
		histogram_append_text(&row->histogram, own->view.is_pretty, out);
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
	uint64_t most = 0;

	if (own->time) {
		lines_append_time(own->view.out, own->time);
		g_string_append_c(own->view.out, '\n');
	} else if (!own->rows->len) {
		report_line("No hits.");
	}
	for (guint i = 0; i < own->rows->len; i++)
		most = MAX(most, ((const struct row *)own->rows->pdata[i])->count);
	for (guint i = 0; i < own->rows->len; i++) {
		if (i && own->selection->value)
			g_string_append_c(own->view.out, '\n');
		print_row(own, own->rows->pdata[i], most);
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
			       own->selection->value->source, unknown);
}

static int largest_first(const void *a, const void *b)
{
	const struct row *first = *(struct row *const *)a, *second = *(struct row *const *)b;

	if (first->measure != second->measure)
		return first->measure < second->measure ? 1 : -1;
	return (first->count < second->count) - (first->count > second->count);
}

static void print(struct summary *own)
{
	add_idle_rows(own);
	g_hash_table_remove_all(own->by_key);
	for (guint i = 0; own->order != HISTOGRAM_COUNT && i < own->rows->len; i++) {
		struct row *row = own->rows->pdata[i];

		row->measure = histogram_measure(&row->histogram, own->order);
	}
	g_ptr_array_sort(own->rows, largest_first);
	if (own->top && own->top < own->rows->len)
		g_ptr_array_set_size(own->rows, (int)own->top);
	(own->view.syntax == SYNTAX_JSON     ? print_json
	 : own->view.syntax == SYNTAX_FOLDED ? print_folded
					     : print_text)(own);
	if (own->lost && own->view.syntax != SYNTAX_JSON)
		report_warning(
			"%" PRIu64
			" hits were not counted: they came too fast, had too many keys, or could not be paired",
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

struct view *summary_new(enum syntax syntax, const struct selection *selection,
			 const GPtrArray *events, enum histogram_order order, uint64_t top)
{
	struct summary own = { { syntax, .take = take, .lose = lose, .end_interval = end_interval,
				 .clear = clear },
			       selection,
			       events,
			       order,
			       top,
			       .rows = g_ptr_array_new_with_free_func(free_row),
			       .by_key = g_hash_table_new(g_str_hash, g_str_equal),
			       .key = g_string_new(NULL) };

	return g_memdup2(&own, sizeof(own));
}
