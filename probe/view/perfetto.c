#include "probe/view/perfetto.h"

#include "probe/base/json.h"
#include "probe/view/backtrace.h"

#include <inttypes.h>

#define NS_PER_US 1000U
#define OPENING "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"

struct perfetto_view {
	struct view view;
	struct perfetto writer;
};

static void add_microseconds(json_object *event, const char *key, uint64_t nanoseconds)
{
	g_autofree char *text = g_strdup_printf("%" PRIu64 ".%03" PRIu64, nanoseconds / NS_PER_US,
						nanoseconds % NS_PER_US);

	json_object_object_add(event, key,
			       json_object_new_double_s((double)nanoseconds / NS_PER_US, text));
}

static json_object *new_event(const char *name, const char *phase, const struct record *record,
			      json_object *arguments)
{
	json_object *event = json_object_new_object();

	json_add_text(event, "name", name);
	json_add_text(event, "ph", phase);
	add_microseconds(event, "ts", record->time);
	json_add_int(event, "pid", record->tgid ?: record->pid);
	json_add_int(event, "tid", record->pid);
	json_object_object_add(event, "args", arguments);
	return event;
}

void perfetto_append(struct perfetto *writer, GString *out, const char *name,
		     const struct record *start, const uint64_t *duration, json_object *arguments)
{
	json_object *event = new_event(name, duration ? "X" : "i", start, arguments);

	g_string_append(out, writer->names ? "," : OPENING);
	writer->names = writer->names ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (g_strcmp0(g_hash_table_lookup(writer->names, GINT_TO_POINTER(start->pid)),
		      start->comm) != 0) {
		json_object *thread = json_object_new_object();

		g_hash_table_insert(writer->names, GINT_TO_POINTER(start->pid),
				    g_strdup(start->comm));
		json_add_text(thread, "name", start->comm);
		json_append_line(out, new_event("thread_name", "M", start, thread));
		g_string_append_c(out, ',');
	}
	json_add_text(event, "cat", "probe");
	if (duration)
		add_microseconds(event, "dur", *duration);
	else
		json_add_text(event, "s", "t");
	json_append_line(out, event);
}

void perfetto_finish(struct perfetto *writer, GString *out)
{
	g_string_append(out, writer->names ? "]}\n" : OPENING "]}\n");
}

void perfetto_clear(struct perfetto *writer)
{
	g_clear_pointer(&writer->names, g_hash_table_unref);
}

static bool take(struct view *view, const struct hit *hit)
{
	json_object *arguments = hit_value_json_fields(hit->fields);
	struct record start = *hit->record;
	const uint64_t *duration = NULL;

	for (guint i = 0; !duration && i < hit->fields->len; i++)
		if (g_array_index(hit->fields, struct hit_value, i).is_duration)
			duration = &g_array_index(hit->fields, struct hit_value, i).number;
	start.time -= duration ? *duration : 0;
	if (hit->stack.frames)
		json_object_object_add(arguments, "stack", backtrace_json(&hit->stack));
	perfetto_append(&((struct perfetto_view *)view)->writer, view->out,
			hit->capture->event->name, &start, duration, arguments);
	return true;
}

static void finish(struct view *view, uint64_t room G_GNUC_UNUSED)
{
	perfetto_finish(&((struct perfetto_view *)view)->writer, view->out);
}

static void clear(struct view *view)
{
	perfetto_clear(&((struct perfetto_view *)view)->writer);
}

struct view *perfetto_new(void)
{
	struct perfetto_view own = {
		{ SYNTAX_PERFETTO, .take = take, .finish = finish, .clear = clear }, { NULL }
	};

	return g_memdup2(&own, sizeof(own));
}
