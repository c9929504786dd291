#include "probe/view/lines.h"

#include "probe/base/json.h"
#include "probe/plan/exactness.h"
#include "probe/view/backtrace.h"

#include <inttypes.h>
#include <string.h>

#define NS_PER_SECOND 1000000000U
#define NS_PER_US 1000U
#define TIME_SIZE 32

static const char *format_time(char *text, uint64_t time)
{
	g_snprintf(text, TIME_SIZE, "%" PRIu64 ".%06" PRIu64, time / NS_PER_SECOND,
		   time % NS_PER_SECOND / NS_PER_US);
	return text;
}

void lines_append_text(GString *out, const struct hit *hit)
{
	const struct record *record = hit->record;
	char text[TIME_SIZE];

	g_string_append(out, format_time(text, record->time));
	g_string_append_c(out, ' ');
	hit_value_escape(out, record->comm, strlen(record->comm));
	g_snprintf(text, sizeof(text), "-%d ", record->pid);
	g_string_append(out, text);
	g_string_append(out, hit->capture->event->name);
	hit_value_print_fields(out, hit->fields);
	g_string_append_c(out, '\n');
	if (hit->stack.frames)
		backtrace_append_text(out, &hit->stack);
}

static void add_cut(json_object *hit, const GArray *fields)
{
	json_object *names = NULL;

	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);

		if (!hit_value_has_cut(field))
			continue;
		names = names ?: json_add_array(hit, "cut");
		json_object_array_add(names, json_text(field->name));
	}
}

void lines_append_json(GString *out, const struct hit *hit)
{
	const struct record *record = hit->record;
	json_object *object = json_object_new_object();
	char time[TIME_SIZE];

	json_object_object_add(object, "time",
			       json_object_new_double_s((double)record->time / NS_PER_SECOND,
							format_time(time, record->time)));
	json_add_text(object, "comm", record->comm);
	json_add_int(object, "pid", record->pid);
	json_add_text(object, "event", hit->capture->event->name);
	json_object_object_add(object, "fields", hit_value_json_fields(hit->fields));
	if (hit->stack.frames) {
		json_object_object_add(object, "stack", backtrace_json(&hit->stack));
		json_add_bool(object, "stack_cut_short", hit->stack.is_cut);
	}
	json_add_int(object, "tid", record->pid);
	json_object_object_add(object, "tgid",
			       record->tgid || !record->pid ? json_object_new_int(record->tgid)
							    : NULL);
	add_cut(object, hit->fields);
	exactness_write(object, hit->capture->event->exactness);
	json_append_line(out, object);
}
