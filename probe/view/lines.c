#include "probe/view/lines.h"

#include "probe/base/jsonline.h"
#include "probe/base/text.h"
#include "probe/view/backtrace.h"

#include <string.h>

#define NS_PER_SECOND 1000000000U
#define NS_PER_US 1000U
#define FRACTION_DIGITS 6

/* From the hits' clock to the time since 1970; 0 to show them as they are. */
static uint64_t to_wall_clock;

void lines_use_wall_clock(uint64_t now)
{
	to_wall_clock = (uint64_t)g_get_real_time() * NS_PER_US - now;
}

static void append_fraction(GString *out, uint64_t time)
{
	g_string_append_c(out, '.');
	text_append_unsigned(out, time % NS_PER_SECOND / NS_PER_US, FRACTION_DIGITS);
}

static void append_seconds(GString *out, uint64_t time)
{
	text_append_unsigned(out, (time + to_wall_clock) / NS_PER_SECOND, 0);
	append_fraction(out, time + to_wall_clock);
}

void lines_append_time(GString *out, uint64_t time)
{
	g_autoptr(GDateTime) second =
		to_wall_clock ? g_date_time_new_from_unix_local(
					(gint64)((time + to_wall_clock) / NS_PER_SECOND))
			      : NULL;
	g_autofree char *date = second ? g_date_time_format(second, "%FT%T") : NULL;

	if (!date) {
		append_seconds(out, time);
		return;
	}
	g_string_append(out, date);
	append_fraction(out, time + to_wall_clock);
}

void lines_append_origin(GString *out, const struct record *record)
{
	lines_append_time(out, record->time);
	g_string_append_c(out, ' ');
	hit_value_escape(out, record->comm, strlen(record->comm));
	g_string_append_c(out, '-');
	text_append_signed(out, record->thread);
}

static void append_text(GString *out, const struct hit *hit, bool is_pretty)
{
	lines_append_origin(out, &hit->record);
	g_string_append_c(out, ' ');
	g_string_append(out, hit->event->name);
	hit_value_print_fields(out, hit->fields);
	if (hit->writer)
		backtrace_append_place(out, (const struct frame *)hit->writer->data);
	if (hit->is_tail_call)
		g_string_append(out, " (tail call)");
	if (hit->is_pending)
		g_string_append(out, " (pending)");
	g_string_append_c(out, '\n');
	if (hit->stack.frames)
		backtrace_append_text(out, &hit->stack, is_pretty);
}

json_object *lines_cut_names(const GArray *fields)
{
	json_object *names = NULL;

	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);

		if (!hit_value_has_cut(field))
			continue;
		names = names ?: json_object_new_array();
		json_object_array_add(names, json_text(field->name));
	}
	return names;
}

void lines_add_time(json_object *object, uint64_t time)
{
	g_autoptr(GString) text = g_string_new(NULL);

	append_seconds(text, time);
	json_object_object_add(
		object, "time",
		json_object_new_double_s(g_ascii_strtod(text->str, NULL), text->str));
}

void lines_begin_json(GString *out, const struct record *record)
{
	g_string_append(out, "{ \"time\": ");
	append_seconds(out, record->time);
	g_string_append(out, ", \"comm\": ");
	jsonline_text(out, record->comm);
	g_string_append(out, ", \"pid\": ");
	text_append_signed(out, record->thread);
}

void lines_write_thread(GString *out, const struct record *record)
{
	g_string_append(out, ", \"tid\": ");
	text_append_signed(out, record->thread);
	g_string_append(out, ", \"tgid\": ");
	if (record->process || !record->pid)
		text_append_signed(out, record->process);
	else
		g_string_append(out, "null");
}

void lines_end_json(GString *out, struct exactness exactness)
{
	g_string_append(out, ", \"exact\": ");
	g_string_append(out, !exactness.is_known ? "null" : exactness.why_not ? "false" : "true");
	if (exactness.why_not) {
		jsonline_key(out, "why");
		jsonline_text(out, exactness.why_not);
	}
	g_string_append(out, " }\n");
}

static void append_json(GString *out, const struct hit *hit)
{
	json_object *cut = lines_cut_names(hit->fields);

	lines_begin_json(out, &hit->record);
	g_string_append(out, ", \"event\": ");
	jsonline_text(out, hit->event->name);
	g_string_append(out, ", \"fields\": ");
	hit_value_write_json_fields(out, hit->fields);
	if (hit->writer) {
		jsonline_key(out, "at");
		json_append(out, backtrace_frame_json((const struct frame *)hit->writer->data));
	}
	if (hit->stack.frames) {
		jsonline_key(out, "stack");
		json_append(out, backtrace_json(&hit->stack));
		jsonline_key(out, "stack_cut_short");
		g_string_append(out, hit->stack.is_cut ? "true" : "false");
	}
	lines_write_thread(out, &hit->record);
	if (cut) {
		jsonline_key(out, "cut");
		json_append(out, cut);
	}
	if (hit->is_tail_call)
		g_string_append(out, ", \"tail_call\": true");
	if (hit->is_pending)
		g_string_append(out, ", \"pending\": true");
	lines_end_json(out, hit->exactness);
}

static bool take(struct view *view, struct hit *hit)
{
	if (view->syntax == SYNTAX_JSON)
		append_json(view->out, hit);
	else
		append_text(view->out, hit, view->is_pretty);
	return true;
}

struct view *lines_new(enum syntax syntax)
{
	return g_memdup2(&(struct view){ syntax, .take = take }, sizeof(struct view));
}
