#include "probe/view/calls.h"

#include "dwarf/values/errnos.h"
#include "probe/base/json.h"
#include "probe/base/report.h"
#include "probe/plan/exactness.h"
#include "probe/view/calltree.h"
#include "probe/view/lines.h"
#include "probe/view/perfetto.h"

#include <string.h>

struct calls {
	struct view view;
	struct calls_options options;
	struct calltrees *trees;
	struct perfetto writer;
	uint64_t shown, room;
	uint64_t undecided; /* the trees that --where could not judge */
	const char *why_undecided; /* the last of them */
};

static const struct hit_value *result_of(const struct call *call)
{
	return call->results && call->results->len
		       ? &g_array_index(call->results, struct hit_value, 0)
		       : NULL;
}

/* The errno that the result would be the negative of; or 0. A word of no type may hold an int. */
static int code_of(const struct call *call)
{
	const struct hit_value *result = result_of(call);

	if (!result || (result->kind != HIT_VALUE_SIGNED && result->kind != HIT_VALUE_POINTER &&
			!(result->kind == HIT_VALUE_UNSIGNED && call->is_result_bare)))
		return 0;

	unsigned size =
		call->is_result_bare && result->number <= UINT32_MAX ? sizeof(int) : result->size;
	int64_t number = (int64_t)read_extend(result->number, size, true);

	return number < 0 && number >= -ERRNOS_MAX ? (int)-number : 0;
}

static bool has_failed(const struct call *call)
{
	const struct hit_value *result = result_of(call);

	return code_of(call) || (result && result->kind == HIT_VALUE_POINTER && !result->number) ||
	       (result && result->kind == HIT_VALUE_SIGNED && (int64_t)result->number < 0);
}

/* A program's -1 says nothing of why, and its other numbers are errnos only if the user thinks so.
 */
static const char *errno_of(const struct calls *own, const struct call *call)
{
	int code = code_of(call);
	bool is_user = call->function->function->binary->kind == BINARY_USER;

	if (!code || (is_user && (code == 1 || !own->options.only_errors)))
		return NULL;
	return errnos_name(code, !is_user);
}

/*
 * Whether it stays. One that has no result to judge stays for the sake of what failed below it; but
 * not for a null pointer, which there mostly means that nothing was to be done.
 */
static bool keep_failures(struct call *call, bool counts_null)
{
	const struct hit_value *result = result_of(call);

	if (result && (!has_failed(call) || (!counts_null && !result->number)))
		return false;
	for (guint left = call->calls ? call->calls->len : 0; left--;)
		if (!keep_failures(call->calls->pdata[left], result))
			g_ptr_array_remove_index(call->calls, left);
	return result || (call->calls && call->calls->len);
}

static bool passes(struct calls *own, const struct calltree *tree)
{
	const struct call *top = tree->top;
	g_autoptr(GArray) lent = g_array_new(false, false, sizeof(struct hit_value));
	struct hit_value duration = { top->results ? HIT_VALUE_UNSIGNED : HIT_VALUE_UNAVAILABLE,
				      .number = top->end - top->start };
	bool has_ended = top->results || top->departure;
	uint64_t truth;

	g_array_append_val(lent, duration);
	if (top->lent)
		g_array_append_vals(lent, top->lent->data, top->lent->len);

	enum outcome outcome = decoder_evaluate(
		tree->condition,
		&(struct decoder_source){ .lent = has_ended ? lent : NULL, .inputs = tree->inputs },
		&truth);

	if (outcome == OUTCOME_UNDECIDED) {
		own->undecided++;
		own->why_undecided = top->departure ? TRACER_TAIL_CALL : TRACER_CUT;
	}
	return outcome == OUTCOME_KNOWN && truth;
}

static void append_text(const struct calls *own, const struct call *call, int depth)
{
	GString *out = own->view.out;
	g_autoptr(GString) duration = g_string_new(NULL);

	if (call->results)
		hit_value_print_duration(duration, call->end - call->start);
	g_string_append_printf(out, "%8s  %*s", duration->str, 2 * depth, "");
	hit_value_escape(out, call->function->name, strlen(call->function->name));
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
		g_string_append(out, call->departure ? " (tail call)" : " (no return)");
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

static void add_result(const struct calls *own, const struct call *call, json_object *object)
{
	/* Among Perfetto's arguments, a parameter may have that name. */
	json_object_object_add(
		object, json_object_object_get_ex(object, "result", NULL) ? "$retval" : "result",
		result_of(call) ? hit_value_json(result_of(call)) : NULL);
	if (errno_of(own, call))
		json_add_text(object, "errno", errno_of(own, call));
}

static struct exactness exactness_of(const struct call *call, const char *doubt)
{
	return resolve_join_exactness(call->event->exactness, (struct exactness){ true, doubt });
}

static json_object *call_json(const struct calls *own, const struct call *call, const char *doubt)
{
	json_object *object = json_object_new_object();

	json_add_text(object, "function", call->function->name);
	json_object_object_add(object, "fields", hit_value_json_fields(call->fields));
	add_result(own, call, object);
	json_object_object_add(object, "duration",
			       call->results ? json_object_new_uint64(call->end - call->start)
					     : NULL);

	json_object *calls = json_add_array(object, "calls");

	for (guint i = 0; call->calls && i < call->calls->len; i++)
		json_object_array_add(calls, call_json(own, call->calls->pdata[i], NULL));
	if (call->departure && !call->results)
		json_add_bool(object, "tail_call", true);
	if (call->is_cut)
		json_add_bool(object, "calls_cut_short", true);
	lines_add_cut(object, call->fields);
	exactness_write(object, exactness_of(call, doubt));
	return object;
}

static void append_slices(struct calls *own, const struct call *call, struct record start,
			  int track)
{
	json_object *arguments = hit_value_json_fields(call->fields);
	uint64_t duration = call->end - call->start;

	start.time = call->start;
	if (result_of(call))
		add_result(own, call, arguments);
	perfetto_append(&own->writer, own->view.out, call->function->name, &start, track,
			call->results ? &duration : NULL, arguments);
	for (guint i = 0; call->calls && i < call->calls->len; i++)
		append_slices(own, call->calls->pdata[i], start, track);
}

/* When the last of it was seen. */
static uint64_t end_of(const struct call *call)
{
	if (call->results)
		return call->end;
	return call->calls && call->calls->len ? end_of(call->calls->pdata[call->calls->len - 1])
					       : call->start;
}

static void show(struct calltree *tree, void *context)
{
	struct calls *own = context;

	if (own->shown >= own->room ||
	    (own->options.only_errors && !keep_failures(tree->top, true)) ||
	    (tree->condition && !passes(own, tree)))
		return;
	own->shown++;
	if (own->view.syntax == SYNTAX_PERFETTO) {
		append_slices(own, tree->top, tree->start,
			      perfetto_choose_track(&own->writer, own->view.out, &tree->start,
						    tree->goroutine, end_of(tree->top)));
	} else if (own->view.syntax == SYNTAX_JSON) {
		json_object *object = json_object_new_object();

		lines_add_origin(object, &tree->start);
		lines_add_thread(object, &tree->start);
		json_object_object_add(object, "call", call_json(own, tree->top, tree->doubt));
		exactness_write(object, exactness_of(tree->top, tree->doubt));
		json_append_line(own->view.out, object);
	} else {
		lines_append_origin(own->view.out, &tree->start);
		if (tree->doubt)
			g_string_append_printf(own->view.out, " (approximate: %s)", tree->doubt);
		g_string_append_c(own->view.out, '\n');
		append_text(own, tree->top, 0);
	}
}

static bool take(struct view *view, const struct hit *hit)
{
	struct calls *own = (struct calls *)view;

	own->shown = 0;
	own->room = UINT64_MAX;
	calltree_take(own->trees, hit);
	return own->shown;
}

static void finish(struct view *view, uint64_t room)
{
	struct calls *own = (struct calls *)view;

	own->shown = 0;
	own->room = room;
	calltree_flush(own->trees);
	if (own->undecided)
		report_warning(TRACER_UNDECIDED, own->undecided, own->why_undecided);
	if (view->syntax == SYNTAX_PERFETTO)
		perfetto_finish(&own->writer, view->out);
}

static void clear(struct view *view)
{
	calltree_free(((struct calls *)view)->trees);
	perfetto_clear(&((struct calls *)view)->writer);
}

struct view *calls_new(const struct calls_options *options)
{
	struct calls *own = g_new0(struct calls, 1);

	own->view =
		(struct view){ options->syntax, .take = take, .finish = finish, .clear = clear };
	own->options = *options;
	own->trees = calltree_new(options->depth, show, own);
	return &own->view;
}
