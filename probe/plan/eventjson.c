#include "probe/plan/eventjson.h"

#include "probe/base/json.h"
#include "probe/plan/exactness.h"

#include <string.h>

typedef void (*text_adder)(json_object *object, const char *key, const char *text);

static const char *const target_names[] = {
	[TARGET_USER] = "user",
	[TARGET_KERNEL] = "kernel",
	[TARGET_MODULE] = "module",
};

const char *eventjson_kind_name(enum event_kind kind)
{
	static const char *const names[] = {
		[EVENT_UPROBE] = "uprobe",
		[EVENT_KPROBE] = "kprobe",
		[EVENT_FPROBE] = "fprobe",
	};

	return names[kind];
}

void eventjson_add_bytes(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

static text_adder adder_for(enum eventjson_form form)
{
	return form == EVENTJSON_STATE ? eventjson_add_bytes : json_add_text;
}

static void write_binary(json_object *object, const struct plan_binary *binary,
			 enum eventjson_form form)
{
	const struct identity *id = &binary->id;

	adder_for(form)(object, "path", binary->path);
	json_add_text(object, "build_id", id->build_id[0] ? id->build_id : NULL);
	json_add_text(object, "kind", target_names[binary->kind]);
	if (binary->module)
		json_add_text(object, "module", binary->module);
	if (form != EVENTJSON_STATE)
		return;
	eventjson_add_bytes(object, "root", binary->root);
	json_add_text(object, "realm", binary->realm);
	json_add_hex(object, "device", id->device);
	json_add_hex(object, "inode", id->inode);
	json_add_hex(object, "size", id->size);
	json_add_hex(object, "mtime_ns", (uint64_t)id->mtime_ns);
	json_add_hex(object, "checksum", binary->checksum);
}

/* With a path that the kernel cannot parse, this is the line that adding would write. */
static char *format_definition(const struct event_def *def, const struct plan_binary *binary)
{
	if (!def->path || !binary->path || definition_path_is_plain(def->path))
		return definition_format(def);

	g_autofree char *link = plan_link_path(binary);
	struct event_def linked = *def;

	linked.path = link;
	return definition_format(&linked);
}

static void write_site(json_object *object, const struct plan_site *site,
		       const struct plan_binary *binary, enum eventjson_form form)
{
	g_autofree char *definition = format_definition(site->def, binary);
	text_adder add_text = adder_for(form);

	json_object_object_add(object, "address", site->address ? json_hex(site->address) : NULL);
	add_text(object, "function", site->function);
	add_text(object, "file", site->file);
	json_object_object_add(object, "line",
			       site->line ? json_object_new_int64(site->line) : NULL);
	json_add_bool(object, "inlined", site->inlined);
	add_text(object, "definition", definition);
	add_text(object, "point", site->point);
	if (site->symbol)
		add_text(object, "symbol", site->symbol);
	if (site->has_text_offset)
		json_add_hex(object, "text_offset", site->text_offset);
	if (site->optional)
		json_add_bool(object, "optional", true);
}

static enum event_kind kind_of(const struct plan_event *event)
{
	const struct plan_site *first = event->sites->len ? event->sites->pdata[0] : NULL;

	return first ? first->def->kind : EVENT_UPROBE;
}

void eventjson_write(json_object *object, const struct plan_event *event, enum eventjson_form form)
{
	static const char *const states[] = {
		[EVENT_LIVE] = "live",
		[EVENT_STALE] = "stale",
		[EVENT_UNSAFE] = "unsafe",
	};
	json_object *binary = json_object_new_object();

	json_add_text(object, "group", event->group);
	json_add_text(object, "name", event->name);
	json_add_text(object, "kind", eventjson_kind_name(kind_of(event)));
	adder_for(form)(object, "spec", event->spec);
	if (form == EVENTJSON_LISTING)
		json_add_text(object, "state", states[event->state]);
	json_add_text(object, "stem", event->stem ?: event->name);
	if (event->no_inlines)
		json_add_bool(object, "no_inlines", true);
	if (event->returns != RETURNS_AUTO)
		json_add_text(object, "returns", return_method_name(event->returns));
	exactness_write(object, event->exactness);
	write_binary(binary, &event->binary, form);
	json_object_object_add(object, "binary", binary);

	json_object *sites = json_add_array(object, "sites");

	for (guint i = 0; i < event->sites->len; i++)
		write_site(json_append_object(sites), event->sites->pdata[i], &event->binary, form);
}

struct event_def *eventjson_read_definition(struct jsonread *reader, json_object *object)
{
	const char *line = jsonread_required_text(reader, object, "definition");

	return reader->fault ? NULL : definition_parse(line, &reader->fault);
}

static void read_site(struct jsonread *reader, json_object *object, struct plan_event *event)
{
	struct event_def *def = eventjson_read_definition(reader, object);

	if (!def)
		return;

	struct plan_site *site = plan_event_add_site(event, def);

	site->address = jsonread_hex(reader, object, "address");
	site->function = g_strdup(jsonread_text(reader, object, "function"));
	site->file = g_strdup(jsonread_text(reader, object, "file"));
	site->line = jsonread_count(reader, object, "line");
	site->inlined = jsonread_flag(reader, object, "inlined");
	site->point = g_strdup(jsonread_text(reader, object, "point"));
	site->symbol = g_strdup(jsonread_text(reader, object, "symbol"));
	site->has_text_offset = jsonread_text(reader, object, "text_offset") != NULL;
	site->text_offset = jsonread_hex(reader, object, "text_offset");
	site->optional = jsonread_flag(reader, object, "optional");
}

static void read_build_id(struct jsonread *reader, json_object *object, struct identity *id)
{
	g_autofree char *text =
		g_ascii_strdown(jsonread_text(reader, object, "build_id") ?: "", -1);

	if (text[strspn(text, G_CSET_DIGITS "abcdef")] || strlen(text) % 2 ||
	    g_strlcpy(id->build_id, text, sizeof(id->build_id)) >= sizeof(id->build_id))
		jsonread_fail(reader, "\"build_id\" is not a build-id in hex");
}

static void read_local_facts(struct jsonread *reader, json_object *object,
			     struct plan_binary *binary)
{
	binary->root = g_strdup(jsonread_text(reader, object, "root"));
	g_strlcpy(binary->realm, jsonread_text(reader, object, "realm") ?: "",
		  sizeof(binary->realm));
	binary->id.device = jsonread_hex(reader, object, "device");
	binary->id.inode = jsonread_hex(reader, object, "inode");
	binary->id.size = jsonread_hex(reader, object, "size");
	binary->id.mtime_ns = (int64_t)jsonread_hex(reader, object, "mtime_ns");
	binary->checksum = jsonread_hex(reader, object, "checksum");
}

/* The kind is taken from the definition, so that the two cannot disagree. */
static void read_binary(struct jsonread *reader, json_object *object, struct plan_event *event)
{
	const struct plan_site *first = event->sites->pdata[0];
	struct plan_binary *binary = &event->binary;

	binary->path = g_strdup(jsonread_text(reader, object, "path"));
	binary->module = g_strdup(jsonread_text(reader, object, "module") ?: first->def->module);
	if (first->def->kind == EVENT_UPROBE)
		binary->kind = TARGET_USER;
	else
		binary->kind = binary->module ? TARGET_MODULE : TARGET_KERNEL;
	if (binary->kind == TARGET_USER && (!binary->path || !*binary->path))
		jsonread_fail(reader, "its binary has no \"path\"");
	read_build_id(reader, object, &binary->id);
}

struct plan_event *eventjson_read(struct jsonread *reader, json_object *object,
				  enum eventjson_form form)
{
	struct plan_event *event = plan_event_new(&(struct plan_binary){ 0 });
	json_object *binary = jsonread_member(reader, object, "binary", json_type_object);
	json_object *site;

	event->group = g_strdup(jsonread_required_text(reader, object, "group"));
	event->name = g_strdup(jsonread_required_text(reader, object, "name"));
	event->stem = g_strdup(jsonread_text(reader, object, "stem") ?: event->name);
	event->spec = g_strdup(jsonread_text(reader, object, "spec"));
	event->no_inlines = jsonread_flag(reader, object, "no_inlines");
	if (!return_method_parse(jsonread_text(reader, object, "returns") ?: "auto",
				 &event->returns))
		jsonread_fail(reader, "\"returns\" is not auto, instructions or kernel");
	event->exactness = exactness_read(reader, object);
	for (size_t i = 0; (site = jsonread_item(reader, object, "sites", i)); i++)
		read_site(reader, site, event);
	if (!binary || !event->sites->len) {
		jsonread_fail(reader, binary ? "it has no sites" : "\"binary\" is missing");
		return event;
	}
	read_binary(reader, binary, event);
	if (form == EVENTJSON_STATE)
		read_local_facts(reader, binary, &event->binary);
	return event;
}
