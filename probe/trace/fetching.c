#include "probe/trace/fetching.h"

#include "probe/trace/shared_event.h"

static void free_event(void *data)
{
	struct fetching_event *event = data;

	plan_event_unref(event->event);
	g_free(event->filter);
	g_free(event->form);
	g_free(event);
}

struct fetching fetching_new(void)
{
	return (struct fetching){ .events = g_ptr_array_new_with_free_func(free_event),
				  .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
								  NULL),
				  .by_type = g_hash_table_new(NULL, NULL) };
}

void fetching_clear(struct fetching *fetching)
{
	g_ptr_array_unref(fetching->events);
	g_hash_table_unref(fetching->by_key);
	g_hash_table_unref(fetching->by_type);
}

void fetching_add(struct fetching *fetching, struct plan *plan, const struct capture *capture,
		  struct event_def *def, char *filter)
{
	g_autofree char *key = shared_event_key(capture, def, filter);
	struct fetching_event *event = g_hash_table_lookup(fetching->by_key, key);

	if (!event) {
		event = g_new0(struct fetching_event, 1);
		event->event = shared_event_new(plan, capture);
		event->filter = g_steal_pointer(&filter);
		g_ptr_array_add(fetching->events, event);
		g_hash_table_insert(fetching->by_key, g_steal_pointer(&key), event);
	}
	g_free(filter);
	shared_event_add(event->event, capture, def);
}

bool fetching_open(struct fetching *fetching, const struct session *session, GError **error)
{
	for (guint i = 0; i < fetching->events->len; i++) {
		struct fetching_event *each = fetching->events->pdata[i];
		const struct plan_event *event = each->event;

		if (!session_has_event(session, event))
			continue;

		g_autoptr(layout) format = layout_read(event->group, event->name, error);

		if (!format)
			return false;
		each->type = layout_type(format);
		each->form = fetcher_form(format,
					  ((const struct plan_site *)event->sites->pdata[0])->def);
		g_hash_table_insert(fetching->by_type, GINT_TO_POINTER(each->type), each->form);
	}
	return true;
}

const struct record *fetching_identify(struct fetching *fetching, const GPtrArray *by_tag,
				       const struct record *record, struct capture **capture)
{
	const struct record_form *form =
		g_hash_table_lookup(fetching->by_type, GINT_TO_POINTER(record->type));
	uint64_t tag =
		form ? layout_number(record, form->args[FETCHER_ARG_TAG], sizeof(uint32_t), 0)
		     : UINT64_MAX;

	if (tag >= by_tag->len)
		return NULL;
	*capture = by_tag->pdata[tag];
	((struct fetcher *)(*capture)->reader)->form = form;
	fetching->record = *record;
	fetching->record.comm = layout_string(record, form->args[FETCHER_ARG_COMM]) ?: "";
	return &fetching->record;
}
