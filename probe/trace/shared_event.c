#include "probe/trace/shared_event.h"

#include "probe/install/installed.h"

void shared_events_init(struct shared_events *shared_events)
{
	shared_events->plan = plan_new();
	shared_events->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void shared_events_clear(struct shared_events *shared_events)
{
	g_clear_pointer(&shared_events->plan, plan_free);
	g_clear_pointer(&shared_events->by_key, g_hash_table_unref);
}

struct event_def *shared_event_definition(const struct plan_site *site, unsigned tag)
{
	struct event_def *def = definition_copy(site->def);
	g_autofree char *fetch = g_strdup_printf("\\%u", tag);

	g_ptr_array_set_size(def->args, 0);
	definition_add_arg(def, SHARED_EVENT_TAG, fetch, "u32");
	return def;
}

unsigned shared_event_tag_of(const struct event_def *def)
{
	const struct event_arg *tag = def->args->pdata[0];

	return g_ascii_strtoull(tag->fetch + 1, NULL, 10);
}

static char *key_of(const struct plan_binary *binary, const struct event_def *def,
		    const char *filter)
{
	g_autofree char *file = installed_binary_key(binary);
	GString *key = g_string_new(NULL);

	for (guint i = 0; i < def->args->len; i++)
		g_string_append_printf(
			key, "%s ", ((const struct event_arg *)def->args->pdata[i])->type ?: "-");
	g_string_append_printf(key, "\n%d %d %s\n%s", def->kind, def->is_return, filter ?: "",
			       file);
	return g_string_free(key, FALSE);
}

struct plan_event *shared_event_add(struct shared_events *shared_events,
				    const struct plan_event *event, const struct plan_site *site,
				    struct event_def *def, const char *filter)
{
	g_autofree char *key = key_of(&event->binary, def, filter);
	struct plan_event *shared = g_hash_table_lookup(shared_events->by_key, key);

	if (!shared) {
		shared = plan_event_new(&event->binary);
		shared->spec = g_strdup(event->spec);
		plan_event_rename(shared, event->group, event->name);
		g_ptr_array_add(shared_events->plan->add, shared);
		g_hash_table_insert(shared_events->by_key, g_steal_pointer(&key), shared);
	}
	state_copy_site(shared, site, def);
	return shared;
}
