#include "probe/view/totals.h"

#include "probe/base/json.h"
#include "probe/base/report.h"

#include <inttypes.h>
#include <string.h>

struct totals {
	const char *function; /* NULL at the root, whose calls are the top functions */
	uint64_t count, unreturned; /* the second are among the first, and have no duration */
	uint64_t duration, self;
	struct exactness exactness;
	GPtrArray *calls; /* of struct totals */
	GHashTable *by_name;
};

struct totals *totals_new(void)
{
	struct totals totals = { .exactness.is_known = true,
				 .calls = g_ptr_array_new_with_free_func(
					 (GDestroyNotify)totals_free),
				 .by_name = g_hash_table_new(g_str_hash, g_str_equal) };

	return g_memdup2(&totals, sizeof(totals));
}

void totals_free(struct totals *totals)
{
	g_hash_table_unref(totals->by_name);
	g_ptr_array_unref(totals->calls);
	g_free(totals);
}

static void add_call(struct totals *caller, const struct shown_call *call)
{
	struct totals *own = g_hash_table_lookup(caller->by_name, call->function);

	if (!own) {
		own = totals_new();
		own->function = call->function;
		g_hash_table_insert(caller->by_name, (char *)call->function, own);
		g_ptr_array_add(caller->calls, own);
	}
	own->count++;
	own->unreturned += !call->results;
	own->duration += call->results ? call->end - call->start : 0;
	own->self += call->self;
	own->exactness = exactness_doubted(exactness_join(own->exactness, call->exactness),
					   call->is_cut ? "some trees were cut short" : NULL);
	for (guint i = 0; call->calls && i < call->calls->len; i++)
		add_call(own, call->calls->pdata[i]);
}

void totals_add(struct totals *totals, const struct hit *tree)
{
	add_call(totals, tree->call);
}

static int longest_first(const void *a, const void *b)
{
	uint64_t first = (*(struct totals *const *)a)->duration,
		 second = (*(struct totals *const *)b)->duration;

	return (first < second) - (first > second);
}

static void settle(struct totals *totals, const char *doubt)
{
	totals->exactness = exactness_doubted(totals->exactness, doubt);
	g_ptr_array_sort(totals->calls, longest_first);
	for (guint i = 0; i < totals->calls->len; i++)
		settle(totals->calls->pdata[i], doubt);
}

static json_object *totals_json(const struct totals *totals)
{
	json_object *object = json_object_new_object();

	json_add_text(object, "function", totals->function);
	json_add_int(object, "count", (int64_t)totals->count);
	json_add_int(object, "duration", (int64_t)totals->duration);
	json_add_int(object, "self", (int64_t)totals->self);

	json_object *calls = json_add_array(object, "calls");

	for (guint i = 0; i < totals->calls->len; i++)
		json_object_array_add(calls, totals_json(totals->calls->pdata[i]));
	if (totals->unreturned)
		json_add_int(object, "unreturned", (int64_t)totals->unreturned);
	exactness_write(object, totals->exactness);
	return object;
}

static void append_text(GString *out, const struct totals *totals, int depth)
{
	g_autoptr(GString) duration = g_string_new(NULL), self = g_string_new(NULL);

	hit_value_print_duration(duration, totals->duration);
	hit_value_print_duration(self, totals->self);
	g_string_append_printf(out, "%8s %8s %9" PRIu64 "  %*s", duration->str, self->str,
			       totals->count, 2 * depth, "");
	hit_value_escape(out, totals->function, strlen(totals->function));
	if (totals->unreturned)
		g_string_append_printf(out, " (%" PRIu64 " without a return)", totals->unreturned);
	g_string_append_c(out, '\n');
	for (guint i = 0; i < totals->calls->len; i++)
		append_text(out, totals->calls->pdata[i], depth + 1);
}

void totals_print(struct totals *totals, const struct view *view, uint64_t lost, const char *doubt)
{
	settle(totals, lost ? "some hits were lost" : doubt);
	if (!totals->calls->len)
		report_line("No calls.");
	else if (view->syntax == SYNTAX_TEXT)
		g_string_append_printf(view->out, "%8s %8s %9s\n", "duration", "self", "count");
	for (guint i = 0; i < totals->calls->len; i++) {
		if (view->syntax == SYNTAX_TEXT) {
			append_text(view->out, totals->calls->pdata[i], 0);
			continue;
		}

		json_object *document =
			json_document_of("call", totals_json(totals->calls->pdata[i]));

		if (lost)
			json_add_int(document, "lost", (int64_t)lost);
		json_append_line(view->out, document);
	}
	if (lost && (view->syntax == SYNTAX_TEXT || !totals->calls->len))
		report_warning("%" PRIu64 " hits came too fast, so their trees were not counted",
			       lost);
}
