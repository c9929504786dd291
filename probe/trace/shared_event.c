#include "probe/trace/shared_event.h"

#include "probe/install/installed.h"

struct event_def *shared_event_definition(const struct plan_site *site, unsigned tag)
{
	struct event_def *def = definition_copy(site->def);
	g_autofree char *fetch = g_strdup_printf("\\%u", tag);

	g_ptr_array_set_size(def->args, 0);
	definition_add_arg(def, "site", fetch, "u32");
	return def;
}

unsigned shared_event_tag_of(const struct event_def *def)
{
	const struct event_arg *tag = def->args->pdata[0];

	return g_ascii_strtoull(tag->fetch + 1, NULL, 10);
}

char *shared_event_key(const struct capture *capture, const struct event_def *def,
		       const char *filter)
{
	g_autofree char *file = installed_binary_key(&capture->resolution->located.target->record);
	GString *key = g_string_new(NULL);

	for (guint i = 0; i < def->args->len; i++)
		g_string_append_printf(
			key, "%s ", ((const struct event_arg *)def->args->pdata[i])->type ?: "-");
	g_string_append_printf(key, "\n%d %d %s\n%s", def->kind, def->is_return, filter ?: "",
			       file);
	return g_string_free(key, FALSE);
}

struct plan_event *shared_event_new(struct plan *plan, const struct capture *capture)
{
	struct plan_event *event = plan_event_new(&capture->resolution->located.target->record);

	event->spec = g_strdup(capture->resolution->text);
	plan_event_rename(event, capture->site->group, capture->event->name);
	g_ptr_array_add(plan->add, plan_event_ref(event));
	return event;
}

struct plan_site *shared_event_add(struct plan_event *event, const struct capture *capture,
				   struct event_def *def)
{
	g_ptr_array_add(event->sites, plan_site_copy(capture->site->place, def));
	return event->sites->pdata[event->sites->len - 1];
}
