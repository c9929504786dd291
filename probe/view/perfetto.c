#include "probe/view/perfetto.h"

#include "dwarf/base/bisect.h"
#include "probe/base/json.h"
#include "probe/view/backtrace.h"

#include <inttypes.h>

#define NS_PER_US 1000U
#define OPENING "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"

/* No thread has an id from here on: the kernel's PID_MAX_LIMIT. */
#define FIRST_EXTRA_TRACK (4 << 20)
#define MAX_BUSY_TIMES 1024

struct busy_time {
	uint64_t start, end;
};

struct track {
	int id;
	char *name; /* as it was last written */
	GArray *busy; /* of struct busy_time: its outermost slices, in order */
};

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
			      int track, json_object *arguments)
{
	json_object *event = json_object_new_object();

	json_add_text(event, "name", name);
	json_add_text(event, "ph", phase);
	add_microseconds(event, "ts", record->time);
	json_add_int(event, "pid", record->process ?: record->thread);
	json_add_int(event, "tid", track);
	json_object_object_add(event, "args", arguments);
	return event;
}

static void append_event(struct perfetto *writer, GString *out, json_object *event)
{
	g_string_append(out, writer->has_events ? "," : OPENING);
	writer->has_events = true;
	json_append_line(out, event);
}

static void clear_track(void *data)
{
	struct track *track = data;

	g_free(track->name);
	g_array_unref(track->busy);
}

/* Of struct track. */
static GArray *tracks_of(struct perfetto *writer, const struct record *record, uint64_t goroutine)
{
	const uint64_t words[] = { goroutine ? record->tgid : record->pid, goroutine };
	g_autoptr(GBytes) key = g_bytes_new(words, sizeof(words));

	if (!writer->runners)
		writer->runners = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							(GDestroyNotify)g_bytes_unref,
							(GDestroyNotify)g_array_unref);

	GArray *tracks = g_hash_table_lookup(writer->runners, key);

	if (tracks)
		return tracks;
	tracks = g_array_new(false, false, sizeof(struct track));
	g_array_set_clear_func(tracks, clear_track);
	g_hash_table_insert(writer->runners, g_steal_pointer(&key), tracks);
	return tracks;
}

/* Slices come as they end, so one fits unless it starts within an earlier one. */
static bool take_time(struct track *track, struct busy_time time)
{
	GArray *busy = track->busy;
	guint before = bisect_array(busy, struct busy_time, time.start);

	if (time.start == time.end)
		return true;
	if ((before && g_array_index(busy, struct busy_time, before - 1).end > time.start) ||
	    (busy->len && g_array_index(busy, struct busy_time, busy->len - 1).end > time.end))
		return false;
	g_array_append_val(g_array_set_size(busy, before), time);
	/* To forget the gaps between the oldest only sends a very long slice to another track. */
	if (busy->len > MAX_BUSY_TIMES) {
		g_array_index(busy, struct busy_time, MAX_BUSY_TIMES / 2).start =
			g_array_index(busy, struct busy_time, 0).start;
		g_array_remove_range(busy, 0, MAX_BUSY_TIMES / 2);
	}
	return true;
}

static char *track_name(const struct record *record, uint64_t goroutine, guint position)
{
	if (goroutine)
		return g_strdup_printf("goroutine at 0x%" PRIx64, goroutine);
	if (position)
		return g_strdup_printf("%s-%d (%u)", record->comm, record->thread, position + 1);
	return g_strdup(record->comm);
}

int perfetto_choose_track(struct perfetto *writer, GString *out, const struct record *start,
			  uint64_t goroutine, uint64_t end)
{
	GArray *tracks = tracks_of(writer, start, goroutine);
	guint position = 0;

	for (;; position++) {
		if (position == tracks->len) {
			struct track added = {
				.id = goroutine || position
					      ? FIRST_EXTRA_TRACK + writer->extra_tracks++
					      : start->thread,
				.busy = g_array_new(false, false, sizeof(struct busy_time))
			};

			g_array_append_val(tracks, added);
		}
		if (take_time(&g_array_index(tracks, struct track, position),
			      (struct busy_time){ start->time, end }))
			break;
	}

	struct track *track = &g_array_index(tracks, struct track, position);
	g_autofree char *name = track_name(start, goroutine, position);

	if (g_strcmp0(track->name, name) != 0) {
		json_object *thread = json_object_new_object();

		json_add_text(thread, "name", name);
		append_event(writer, out, new_event("thread_name", "M", start, track->id, thread));
		g_free(track->name);
		track->name = g_steal_pointer(&name);
	}
	return track->id;
}

void perfetto_append(struct perfetto *writer, GString *out, const char *name,
		     const struct record *start, int track, const uint64_t *duration,
		     json_object *arguments)
{
	json_object *event = new_event(name, duration ? "X" : "i", start, track, arguments);

	json_add_text(event, "cat", "probe");
	if (duration)
		add_microseconds(event, "dur", *duration);
	else
		json_add_text(event, "s", "t");
	append_event(writer, out, event);
}

void perfetto_finish(struct perfetto *writer, GString *out)
{
	g_string_append(out, writer->has_events ? "]}\n" : OPENING "]}\n");
}

void perfetto_clear(struct perfetto *writer)
{
	g_clear_pointer(&writer->runners, g_hash_table_unref);
}

static bool take(struct view *view, struct hit *hit)
{
	json_object *arguments = hit_value_json_fields(hit->fields);
	struct record start = hit->record;
	const uint64_t *duration = NULL; /* the longest: any other is a part of that */

	for (guint i = 0; i < hit->fields->len; i++) {
		const struct hit_value *field = &g_array_index(hit->fields, struct hit_value, i);

		if (field->display == DISPLAY_DURATION && (!duration || field->number > *duration))
			duration = &field->number;
	}
	start.time -= duration && !hit->is_pending ? *duration : 0;
	if (hit->stack.frames)
		json_object_object_add(arguments, "stack", backtrace_json(&hit->stack));
	if (hit->is_tail_call)
		json_add_bool(arguments, "$tail_call", true);

	struct perfetto *writer = &((struct perfetto_view *)view)->writer;
	int track = perfetto_choose_track(writer, view->out, &start, hit->goroutine,
					  start.time + (duration ? *duration : 0));

	perfetto_append(writer, view->out, hit->event->name, &start, track, duration, arguments);
	return true;
}

static void finish(struct view *view)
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
		{ SYNTAX_PERFETTO, .take = take, .finish = finish, .clear = clear }, { 0 }
	};

	return g_memdup2(&own, sizeof(own));
}
