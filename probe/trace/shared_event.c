#include "probe/trace/shared_event.h"

#include "probe/install/installed.h"

void carriers_init(struct carriers *carriers)
{
	carriers->plan = plan_new();
	carriers->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void carriers_clear(struct carriers *carriers)
{
	g_clear_pointer(&carriers->plan, plan_free);
	g_clear_pointer(&carriers->by_key, g_hash_table_unref);
}

struct event_def *carrier_definition(const struct plan_site *site, unsigned tag)
{
	struct event_def *def = definition_copy(site->def);
	g_autofree char *fetch = g_strdup_printf("\\%u", tag);

	g_ptr_array_set_size(def->args, 0);
	definition_add_arg(def, CARRIER_TAG, fetch, "u32");
	return def;
}

unsigned carrier_tag_of(const struct event_def *def)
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

struct plan_event *carrier_add(struct carriers *carriers, const struct plan_event *event,
			       const struct plan_site *site, struct event_def *def,
			       const char *filter)
{
	g_autofree char *key = key_of(&event->binary, def, filter);
	struct plan_event *carrier = g_hash_table_lookup(carriers->by_key, key);

	if (!carrier) {
		carrier = plan_event_new(&event->binary);
		carrier->spec = g_strdup(event->spec);
		plan_event_rename(carrier, event->group, event->name);
		g_ptr_array_add(carriers->plan->add, carrier);
		g_hash_table_insert(carriers->by_key, g_steal_pointer(&key), carrier);
	}
	state_copy_site(carrier, site, def);
	return carrier;
}
