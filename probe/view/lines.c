#include "probe/view/lines.h"

#include "probe/base/json.h"
#include "probe/view/backtrace.h"

#include <inttypes.h>
#include <string.h>

#define NS_PER_SECOND 1000000000U
#define NS_PER_US 1000U
#define TIME_SIZE 32

/* From the hits' clock to the time since 1970; 0 to show them as they are. */
static uint64_t to_wall_clock;

void lines_use_wall_clock(uint64_t now)
{
	to_wall_clock = (uint64_t)g_get_real_time() * NS_PER_US - now;
}

static const char *format_time(char *text, uint64_t time)
{
	g_snprintf(text, TIME_SIZE, "%" PRIu64 ".%06" PRIu64, time / NS_PER_SECOND,
		   time % NS_PER_SECOND / NS_PER_US);
	return text;
}

void lines_append_time(GString *out, uint64_t time)
{
	char text[TIME_SIZE];
	g_autoptr(GDateTime) second =
		to_wall_clock ? g_date_time_new_from_unix_local(
					(gint64)((time + to_wall_clock) / NS_PER_SECOND))
			      : NULL;
	g_autofree char *date = second ? g_date_time_format(second, "%FT%T") : NULL;

	format_time(text, time + to_wall_clock);
	if (date)
		g_string_append(out, date);
	g_string_append(out, date ? strchr(text, '.') : text);
}

void lines_append_origin(GString *out, const struct record *record)
{
	char text[TIME_SIZE];

	lines_append_time(out, record->time);
	g_string_append_c(out, ' ');
	hit_value_escape(out, record->comm, strlen(record->comm));
	g_snprintf(text, sizeof(text), "-%d", record->thread);
	g_string_append(out, text);
}

static void append_text(GString *out, const struct hit *hit, bool is_pretty)
{
	lines_append_origin(out, &hit->record);
	g_string_append_c(out, ' ');
	g_string_append(out, hit->event->name);
	hit_value_print_fields(out, hit->fields);
	if (hit->is_tail_call)
		g_string_append(out, " (tail call)");
	if (hit->is_pending)
		g_string_append(out, " (pending)");
	g_string_append_c(out, '\n');
	if (hit->stack.frames)
		backtrace_append_text(out, &hit->stack, is_pretty);
}

void lines_add_cut(json_object *object, const GArray *fields)
{
	json_object *names = NULL;

	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);

		if (!hit_value_has_cut(field))
			continue;
		names = names ?: json_add_array(object, "cut");
		json_object_array_add(names, json_text(field->name));
	}
}

void lines_add_time(json_object *object, uint64_t time)
{
	char text[TIME_SIZE];

	time += to_wall_clock;
	json_object_object_add(
		object, "time",
		json_object_new_double_s((double)time / NS_PER_SECOND, format_time(text, time)));
}

void lines_add_origin(json_object *object, const struct record *record)
{
	lines_add_time(object, record->time);
	json_add_text(object, "comm", record->comm);
	json_add_int(object, "pid", record->thread);
}

void lines_add_thread(json_object *object, const struct record *record)
{
	json_add_int(object, "tid", record->thread);
	json_object_object_add(
		object, "tgid",
		record->process || !record->pid ? json_object_new_int(record->process) : NULL);
}

static void append_json(GString *out, const struct hit *hit)
{
	json_object *object = json_object_new_object();

	lines_add_origin(object, &hit->record);
	json_add_text(object, "event", hit->event->name);
	json_object_object_add(object, "fields", hit_value_json_fields(hit->fields));
	if (hit->stack.frames) {
		json_object_object_add(object, "stack", backtrace_json(&hit->stack));
		json_add_bool(object, "stack_cut_short", hit->stack.is_cut);
	}
	lines_add_thread(object, &hit->record);
	lines_add_cut(object, hit->fields);
	if (hit->is_tail_call)
		json_add_bool(object, "tail_call", true);
	if (hit->is_pending)
		json_add_bool(object, "pending", true);
	exactness_write(object, hit->exactness);
	json_append_line(out, object);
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
