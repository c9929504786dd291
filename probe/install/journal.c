#include "probe/install/journal.h"

#include "probe/base/json.h"
#include "probe/plan/eventjson.h"

#include <string.h>

static void free_site(void *data)
{
	struct journal_site *site = data;

	definition_free(site->def);
	g_free(site->reach);
	g_free(site);
}

static void free_event(void *data)
{
	struct journal_event *event = data;

	g_free(event->group);
	g_free(event->name);
	g_ptr_array_unref(event->sites);
	g_ptr_array_unref(event->uses);
	g_free(event);
}

struct journal *journal_new(void)
{
	struct journal *journal = g_new0(struct journal, 1);

	journal->add = g_ptr_array_new_with_free_func(free_event);
	journal->remove = g_ptr_array_new_with_free_func(free_event);
	return journal;
}

void journal_free(struct journal *journal)
{
	if (!journal)
		return;
	g_ptr_array_unref(journal->add);
	g_ptr_array_unref(journal->remove);
	g_free(journal);
}

struct journal_event *journal_add_event(GPtrArray *events, const char *group, const char *name)
{
	struct journal_event *event = g_new(struct journal_event, 1);

	event->group = g_strdup(group);
	event->name = g_strdup(name);
	event->sites = g_ptr_array_new_with_free_func(free_site);
	event->uses = usage_array();
	g_ptr_array_add(events, event);
	return event;
}

struct journal_site *journal_add_site(struct journal_event *event, struct event_def *def)
{
	struct journal_site *site = g_new0(struct journal_site, 1);

	site->def = def;
	g_ptr_array_add(event->sites, site);
	return site;
}

static void write_site(json_object *object, const struct journal_site *site)
{
	g_autofree char *line = definition_format(site->def);

	eventjson_add_bytes(object, "definition", line);
	if (!site->inode)
		return;
	json_add_hex(object, "device", site->device);
	json_add_hex(object, "inode", site->inode);
	eventjson_add_bytes(object, "reach", site->reach);
}

static void write_use(json_object *object, const struct event_use *use)
{
	eventjson_add_bytes(object, "instance", use->instance);
	eventjson_add_bytes(object, "filter", use->filter);
	json_add_bool(object, "enabled", use->enabled);
}

static void write_events(json_object *array, const GPtrArray *events)
{
	for (guint i = 0; i < events->len; i++) {
		const struct journal_event *event = events->pdata[i];
		json_object *object = json_append_object(array);
		json_object *sites = json_add_array(object, "sites");
		json_object *uses = json_add_array(object, "uses");

		json_add_text(object, "group", event->group);
		json_add_text(object, "name", event->name);
		for (guint j = 0; j < event->sites->len; j++)
			write_site(json_append_object(sites), event->sites->pdata[j]);
		for (guint j = 0; j < event->uses->len; j++)
			write_use(json_append_object(uses), event->uses->pdata[j]);
	}
}

json_object *journal_write(const struct journal *journal)
{
	json_object *object = json_object_new_object();

	json_add_bool(object, "adding", journal->adding);
	write_events(json_add_array(object, "add"), journal->add);
	write_events(json_add_array(object, "remove"), journal->remove);
	return object;
}

static void read_site(struct jsonread *reader, json_object *object, struct journal_event *event)
{
	struct event_def *def = eventjson_read_definition(reader, object);

	if (!def)
		return;

	struct journal_site *site = journal_add_site(event, def);

	site->device = jsonread_hex(reader, object, "device");
	site->inode = jsonread_hex(reader, object, "inode");
	site->reach = g_strdup(jsonread_text(reader, object, "reach"));
	if (strcmp(def->group, event->group) != 0 || strcmp(def->name, event->name) != 0)
		jsonread_fail(reader, "a definition is of another event");
}

static void read_use(struct jsonread *reader, json_object *object, struct journal_event *event)
{
	struct event_use *use =
		usage_add(event->uses, jsonread_required_text(reader, object, "instance"));

	use->filter = g_strdup(jsonread_text(reader, object, "filter"));
	use->enabled = jsonread_flag(reader, object, "enabled");
}

static void read_event(struct jsonread *reader, json_object *object, GPtrArray *events)
{
	const char *group = jsonread_required_text(reader, object, "group");
	const char *name = jsonread_required_text(reader, object, "name");
	struct journal_event *event = journal_add_event(events, group, name);
	json_object *item;

	for (size_t i = 0; (item = jsonread_item(reader, object, "sites", i)); i++)
		read_site(reader, item, event);
	for (size_t i = 0; (item = jsonread_item(reader, object, "uses", i)); i++)
		read_use(reader, item, event);
}

struct journal *journal_read(struct jsonread *reader, json_object *object)
{
	struct journal *journal = journal_new();
	json_object *item;

	journal->adding = jsonread_flag(reader, object, "adding");
	for (size_t i = 0; (item = jsonread_item(reader, object, "add", i)); i++)
		read_event(reader, item, journal->add);
	for (size_t i = 0; (item = jsonread_item(reader, object, "remove", i)); i++)
		read_event(reader, item, journal->remove);
	return journal;
}
