#include "probe/plan/planfile.h"

#include "dwarf/base/failure.h"
#include "probe/base/json.h"
#include "probe/plan/eventjson.h"
#include "tracefs/events.h"

#include <string.h>

#define PLANFILE_VERSION 1
/* json-c takes near 1 KiB for `{}`, so the size of the text alone does not bound its memory. */
#define MAX_CONTAINERS 400000
#define MAX_VALUES 2000000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

json_object *planfile_format(const GPtrArray *events, bool with_state)
{
	json_object *items;
	json_object *document = json_document("events", &items);

	for (guint i = 0; i < events->len; i++)
		eventjson_write(json_append_object(items), events->pdata[i],
				with_state ? EVENTJSON_LISTING : EVENTJSON_PLAN);
	return document;
}

static bool check_size(const char *text, size_t size, GError **error)
{
	size_t containers = 0, values = 0;

	if (size > PLANFILE_MAX_SIZE)
		return fail(error, "it is larger than %u MiB", PLANFILE_MAX_SIZE >> 20);
	for (size_t i = 0; i < size; i++) {
		containers += text[i] == '{' || text[i] == '[';
		values += text[i] == ',';
	}
	return (containers <= MAX_CONTAINERS && values <= MAX_VALUES) ||
	       fail(error, "it has more than %d objects or %d values", MAX_CONTAINERS, MAX_VALUES);
}

static bool check_site(const struct plan_event *event, const struct event_def *def, GError **error)
{
	const struct plan_site *first = event->sites->pdata[0];

	if (!definition_check(def, error))
		return false;
	if (strcmp(def->group, event->group) != 0 || strcmp(def->name, event->name) != 0)
		return fail(error, "one of its definitions is of another event, %s:%s", def->group,
			    def->name);
	if (!definition_compatible(def, first->def))
		return fail(error, "its definitions differ in their kind or their fields");
	if (g_strcmp0(def->module, event->binary.module) != 0)
		return fail(error, "one of its definitions is not in its binary");
	if (def->kind != EVENT_UPROBE && !def->symbol)
		return fail(error, "it is at a bare address, which holds for one boot only");
	return true;
}

static bool check_event(struct plan_event *event, const char *kind, GError **error)
{
	for (guint i = 0; i < event->sites->len; i++) {
		struct event_def *def = ((struct plan_site *)event->sites->pdata[i])->def;

		if (def->kind == EVENT_UPROBE) {
			g_free(def->path);
			def->path = g_strdup(event->binary.path);
		}
		if (!check_site(event, def, error))
			return false;
		if (strcmp(kind, eventjson_kind_name(def->kind)) != 0)
			return fail(error, "its \"kind\" is not that of its definitions");
	}
	/* A stem that is not part of the name has not been checked with it. */
	if (!*event->stem || !g_str_has_prefix(event->name, event->stem)) {
		g_free(event->stem);
		event->stem = g_strdup(event->name);
	}
	return true;
}

static bool read_events(json_object *document, GPtrArray *events, GError **error)
{
	g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct jsonread reader = { 0 };

	for (json_object *item; (item = jsonread_item(&reader, document, "events", events->len));) {
		struct plan_event *event = eventjson_read(&reader, item, EVENTJSON_PLAN);
		const char *kind = jsonread_required_text(&reader, item, "kind");

		g_ptr_array_add(events, event);
		if (!reader.fault && check_event(event, kind, &reader.fault) &&
		    !g_hash_table_add(keys, events_key(event->group, event->name)))
			jsonread_fail(&reader, "an earlier one is also named %s:%s", event->group,
				      event->name);
		g_prefix_error(&reader.fault, "event %u: ", events->len);
	}
	if (!events->len)
		jsonread_fail(&reader, "it has no events");
	return jsonread_finish(&reader, error);
}

GPtrArray *planfile_parse(const char *text, size_t size, GError **error)
{
	g_autoptr(GPtrArray) events = plan_event_array();
	g_autoptr(json_object) document = NULL;
	size_t mark = strlen(BYTE_ORDER_MARK);

	if (size < mark || memcmp(text, BYTE_ORDER_MARK, mark) != 0)
		mark = 0;
	if (check_size(text, size, error))
		document = jsonread_document(text + mark, size - mark, PLANFILE_VERSION, error);
	if (document && read_events(document, events, error))
		return g_steal_pointer(&events);
	g_prefix_error(error, "the plan cannot be used: ");
	failure_hint(error, "`probe -D SPEC --json` writes a plan");
	return NULL;
}
