#include "probe/install/state.h"

#include "dwarf/elf/elffile.h"
#include "probe/base/json.h"
#include "probe/install/rundir.h"
#include "probe/plan/eventjson.h"
#include "tracefs/tracefile.h"

#include <errno.h>

#define STATE_FILE RUNDIR "/state.json"
#define STATE_VERSION 1
#define STATE_MAX_SIZE (256U << 20)

static struct state *state_new(void)
{
	struct state *state = g_new0(struct state, 1);

	state->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
					      (GDestroyNotify)plan_event_unref);
	return state;
}

void state_free(struct state *state)
{
	if (!state)
		return;
	g_hash_table_unref(state->events);
	journal_free(state->journal);
	g_free(state);
}

/* In a container, /run may outlive the kernel. */
static char *boot_id(void)
{
	char *id = NULL;

	g_file_get_contents("/proc/sys/kernel/random/boot_id", &id, NULL, NULL);
	return id ? g_strchomp(id) : NULL;
}

static void keep(struct state *state, struct plan_event *event)
{
	g_hash_table_insert(state->events, events_key(event->group, event->name), event);
}

struct state *state_copy_events(const struct state *state)
{
	struct state *copy = state_new();
	GHashTableIter iter;
	void *event;

	g_hash_table_iter_init(&iter, state->events);
	while (g_hash_table_iter_next(&iter, NULL, &event))
		keep(copy, plan_event_ref(event));
	return copy;
}

struct state *state_parse(const char *text, size_t size, GError **error)
{
	g_autoptr(json_object) document = jsonread_document(text, size, STATE_VERSION, error);

	if (!document)
		return NULL;

	g_autoptr(state) parsed = state_new();
	g_autofree char *boot = boot_id();
	struct jsonread reader = { 0 };
	json_object *pending = jsonread_member(&reader, document, "journal", json_type_object);
	const char *written_in = jsonread_text(&reader, document, "boot_id");
	json_object *item;

	if (boot && written_in && !g_str_equal(boot, written_in))
		jsonread_fail(&reader, "it is of an earlier boot");
	for (size_t i = 0; (item = jsonread_item(&reader, document, "events", i)); i++)
		keep(parsed, eventjson_read(&reader, item, EVENTJSON_STATE));
	if (pending)
		parsed->journal = journal_read(&reader, pending);
	return jsonread_finish(&reader, error) ? g_steal_pointer(&parsed) : NULL;
}

struct state *state_load(void)
{
	g_auto(descriptor) fd = rundir_is_trusted() ? elffile_open_regular(STATE_FILE, NULL) : -1;
	g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, NULL);
	size_t size = file ? g_mapped_file_get_length(file) : 0;

	if (!size || size > STATE_MAX_SIZE)
		return state_new();
	return state_parse(g_mapped_file_get_contents(file), size, NULL) ?: state_new();
}

bool state_discard(void)
{
	return !rundir_is_trusted() || unlink(STATE_FILE) == 0 || access(STATE_FILE, F_OK) != 0;
}

static json_object *format(const struct state *state)
{
	json_object *document = json_object_new_object();
	g_autofree char *boot = boot_id();
	GHashTableIter iter;
	void *event;

	json_add_int(document, "version", STATE_VERSION);
	json_add_text(document, "boot_id", boot);

	json_object *events = json_add_array(document, "events");

	g_hash_table_iter_init(&iter, state->events);
	while (g_hash_table_iter_next(&iter, NULL, &event))
		eventjson_write(json_append_object(events), event, EVENTJSON_STATE);
	if (state->journal)
		json_object_object_add(document, "journal", journal_write(state->journal));
	return document;
}

bool state_save(const struct state *state, GError **error)
{
	if (!state->journal && !g_hash_table_size(state->events))
		return state_discard() || fail(error, "cannot remove " STATE_FILE);
	if (!rundir_create(error))
		return false;

	g_autoptr(json_object) document = format(state);
	g_autoptr(GError) cause = NULL;
	const char *text = json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE);

	return g_file_set_contents_full(STATE_FILE, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
					&cause) ||
	       fail(error, "cannot write " STATE_FILE " (%s)", cause->message);
}

static struct plan_event *copy_without_sites(const struct plan_event *event)
{
	struct plan_event *copy = plan_event_new(&event->binary);

	copy->group = g_strdup(event->group);
	copy->name = g_strdup(event->name);
	copy->stem = g_strdup(event->stem);
	copy->spec = g_strdup(event->spec);
	copy->no_inlines = event->no_inlines;
	copy->returns = event->returns;
	copy->exactness = event->exactness;
	return copy;
}

void state_remember(struct state *state, const struct plan_event *event,
		    const struct listed_event *listed)
{
	/* The kernel lists sites in the order that they came, though it may reword them. */
	if (!listed || listed->defs->len != event->sites->len)
		return;

	struct plan_event *copy = copy_without_sites(event);

	for (guint i = 0; i < event->sites->len; i++)
		g_ptr_array_add(copy->sites,
				plan_site_copy(event->sites->pdata[i],
					       definition_copy(listed->defs->pdata[i])));
	keep(state, copy);
}

void state_forget(struct state *state, const char *group, const char *name)
{
	g_autofree char *key = events_key(group, name);

	g_hash_table_remove(state->events, key);
}

static GHashTable *sites_by_line(const struct plan_event *event)
{
	GHashTable *sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < event->sites->len; i++) {
		struct plan_site *site = event->sites->pdata[i];

		g_hash_table_insert(sites, definition_format(site->def), site);
	}
	return sites;
}

struct plan_event *state_describe(const struct state *state, const struct listed_event *listed)
{
	g_autofree char *key = events_key(listed->group, listed->name);
	const struct plan_event *known = g_hash_table_lookup(state->events, key);

	if (!known)
		return NULL;

	g_autoptr(GHashTable) sites = sites_by_line(known);
	g_autoptr(plan_event) event = copy_without_sites(known);

	for (guint i = 0; i < listed->defs->len; i++) {
		g_autofree char *line = definition_format(listed->defs->pdata[i]);
		const struct plan_site *site = g_hash_table_lookup(sites, line);

		if (!site)
			return NULL;
		g_ptr_array_add(event->sites,
				plan_site_copy(site, definition_copy(listed->defs->pdata[i])));
	}
	return g_steal_pointer(&event);
}

static gboolean is_unlisted(void *key, void *event G_GNUC_UNUSED, void *by_key)
{
	return !g_hash_table_contains(by_key, key);
}

bool state_prune(struct state *state, const struct event_list *listed)
{
	return g_hash_table_foreach_remove(state->events, is_unlisted, listed->by_key) > 0;
}
