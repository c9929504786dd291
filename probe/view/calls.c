#include "probe/view/calls.h"

#include "dwarf/values/errnos.h"
#include "probe/base/json.h"
#include "probe/view/lines.h"
#include "probe/view/perfetto.h"
#include "probe/view/totals.h"

#include <string.h>

struct calls {
	struct view view;
	struct calls_options options;
	struct perfetto writer;
	struct totals *totals; /* NULL unless the trees are merged */
	uint64_t lost;
};

static const struct hit_value *result_of(const struct shown_call *call)
{
	return call->results && call->results->len
		       ? &g_array_index(call->results, struct hit_value, 0)
		       : NULL;
}

/* The errno that the result would be the negative of; or 0. A word of no type may hold an int. */
static int code_of(const struct shown_call *call)
{
	const struct hit_value *result = result_of(call);

	if (!result || (result->kind != HIT_VALUE_SIGNED && result->kind != HIT_VALUE_POINTER &&
			!(result->kind == HIT_VALUE_UNSIGNED && call->is_result_bare)))
		return 0;

	bool is_int = result->size == sizeof(int) ||
		      (call->is_result_bare && result->number <= UINT32_MAX);
	int64_t number = is_int ? (int32_t)result->number : (int64_t)result->number;

	return number < 0 && number >= -ERRNOS_MAX ? (int)-number : 0;
}

static bool has_failed(const struct shown_call *call)
{
	const struct hit_value *result = result_of(call);

	if (result && result->kind == HIT_VALUE_WORD)
		return g_strcmp0(result->title, "Err") == 0;
	return code_of(call) || (result && result->kind == HIT_VALUE_POINTER && !result->number) ||
	       (result && result->kind == HIT_VALUE_SIGNED && (int64_t)result->number < 0);
}

/* A program's -1 says nothing of why, and its other numbers are errnos only if the user thinks so.
 */
static const char *errno_of(const struct calls *own, const struct shown_call *call)
{
	int code = code_of(call);

	if (!code || (!call->is_in_kernel && (code == 1 || !own->options.only_errors)))
		return NULL;
	return errnos_name(code, call->is_in_kernel);
}

/*
 * Whether it stays. One that has no result to judge stays for the sake of what failed below it; but
 * not for a null pointer, which there mostly means that nothing was to be done.
 */
static bool keep_failures(struct shown_call *call, bool counts_null)
{
	const struct hit_value *result = result_of(call);

	if (result && (!has_failed(call) ||
		       (!counts_null && result->kind == HIT_VALUE_POINTER && !result->number)))
		return false;
	for (guint left = call->calls ? call->calls->len : 0; left--;)
		if (!keep_failures(call->calls->pdata[left], result))
			g_ptr_array_remove_index(call->calls, left);
	return result || (call->calls && call->calls->len);
}

static void append_text(const struct calls *own, const struct shown_call *call, int depth)
{
	GString *out = own->view.out;
	g_autoptr(GString) duration = g_string_new(NULL);

	if (call->results)
		hit_value_print_duration(duration, call->end - call->start);
	g_string_append_printf(out, "%8s  %*s", duration->str, 2 * depth, "");
	hit_value_escape(out, call->function, strlen(call->function));
	g_string_append_c(out, '(');
	for (guint i = 0; i < call->fields->len; i++) {
		const struct hit_value *field = &g_array_index(call->fields, struct hit_value, i);

		g_string_append_printf(out, "%s%s=", i ? ", " : "", field->name);
		if (field->kind == HIT_VALUE_FAULT && field->title)
			g_string_append(out, field->title);
		else
			hit_value_print(out, field);
	}
	g_string_append_c(out, ')');
	if (!call->results)
		g_string_append(out, call->has_jumped ? " (tail call)" : " (no return)");
	if (result_of(call))
		hit_value_print(g_string_append(out, " = "), result_of(call));
	if (errno_of(own, call))
		g_string_append_printf(out, " (%s)", errno_of(own, call));
	g_string_append_c(out, '\n');
	for (guint i = 0; call->calls && i < call->calls->len; i++)
		append_text(own, call->calls->pdata[i], depth + 1);
	if (call->is_cut)
		g_string_append_printf(out, "%8s  %*s... (cut short)\n", "", 2 * depth + 2, "");
}

static void add_result(const struct calls *own, const struct shown_call *call, json_object *object)
{
	/* Among Perfetto's arguments, a parameter may have that name. */
	json_object_object_add(
		object, json_object_object_get_ex(object, "result", NULL) ? "$retval" : "result",
		result_of(call) ? hit_value_json(result_of(call)) : NULL);
	if (errno_of(own, call))
		json_add_text(object, "errno", errno_of(own, call));
}

static json_object *call_json(const struct calls *own, const struct shown_call *call)
{
	json_object *object = json_object_new_object(), *cut = lines_cut_names(call->fields);

	json_add_text(object, "function", call->function);
	json_object_object_add(object, "fields", hit_value_json_fields(call->fields));
	add_result(own, call, object);
	json_object_object_add(object, "duration",
			       call->results ? json_object_new_uint64(call->end - call->start)
					     : NULL);
	json_object_object_add(object, "self",
			       call->results ? json_object_new_uint64(call->self) : NULL);

	json_object *calls = json_add_array(object, "calls");

	for (guint i = 0; call->calls && i < call->calls->len; i++)
		json_object_array_add(calls, call_json(own, call->calls->pdata[i]));
	if (call->has_jumped)
		json_add_bool(object, "tail_call", true);
	if (call->is_cut)
		json_add_bool(object, "calls_cut_short", true);
	if (cut)
		json_object_object_add(object, "cut", cut);
	exactness_write(object, call->exactness);
	return object;
}

static void append_slices(struct calls *own, const struct shown_call *call, struct record start,
			  int track)
{
	json_object *arguments = hit_value_json_fields(call->fields);
	uint64_t duration = call->end - call->start;

	start.time = call->start;
	if (result_of(call))
		add_result(own, call, arguments);
	perfetto_append(&own->writer, own->view.out, call->function, &start, track,
			call->results ? &duration : NULL, arguments);
	for (guint i = 0; call->calls && i < call->calls->len; i++)
		append_slices(own, call->calls->pdata[i], start, track);
}

/* When the last of it was seen. */
static uint64_t end_of(const struct shown_call *call)
{
	if (call->results)
		return call->end;
	return call->calls && call->calls->len ? end_of(call->calls->pdata[call->calls->len - 1])
					       : call->start;
}

static bool take(struct view *view, struct hit *hit)
{
	struct calls *own = (struct calls *)view;

	if (own->options.only_errors && !keep_failures(hit->call, true))
		return false;
	if (own->totals) {
		totals_add(own->totals, hit);
	} else if (view->syntax == SYNTAX_PERFETTO) {
		append_slices(own, hit->call, hit->record,
			      perfetto_choose_track(&own->writer, view->out, &hit->record,
						    hit->goroutine, end_of(hit->call)));
	} else if (view->syntax == SYNTAX_JSON) {
		lines_begin_json(view->out, &hit->record);
		lines_write_thread(view->out, &hit->record);
		g_string_append(view->out, ", \"call\": ");
		json_append(view->out, call_json(own, hit->call));
		lines_end_json(view->out, hit->exactness);
	} else {
		lines_append_origin(view->out, &hit->record);
		if (hit->tree_doubt)
			g_string_append_printf(view->out, " (approximate: %s)", hit->tree_doubt);
		g_string_append_c(view->out, '\n');
		append_text(own, hit->call, 0);
	}
	return true;
}

static void lose(struct view *view, uint64_t hits)
{
	((struct calls *)view)->lost += hits;
}

static void end_interval(struct view *view, uint64_t time G_GNUC_UNUSED, const char *doubt)
{
	totals_print(((struct calls *)view)->totals, view, ((struct calls *)view)->lost, doubt);
}

static void finish(struct view *view)
{
	if (view->syntax == SYNTAX_PERFETTO)
		perfetto_finish(&((struct calls *)view)->writer, view->out);
}

static void clear(struct view *view)
{
	perfetto_clear(&((struct calls *)view)->writer);
	g_clear_pointer(&((struct calls *)view)->totals, totals_free);
}

struct view *calls_new(const struct calls_options *options)
{
	struct calls own = { { options->syntax, .take = take, .finish = finish, .clear = clear },
			     .options = *options };

	if (options->merges) {
		own.totals = totals_new();
		own.view.lose = lose;
		own.view.end_interval = end_interval;
	}
	return g_memdup2(&own, sizeof(own));
}
