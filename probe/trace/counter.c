#include "probe/trace/counter.h"

#include "probe/install/installed.h"
#include "tracefs/hist.h"
#include "tracefs/layout.h"

#include <inttypes.h>

struct counter {
	struct shared_events shared_events;
	GHashTable *tags; /* from a place, to its tag plus 1 */
	uint64_t *hits;
	bool *is_probed;
	/* From a record's type to its tag's field, when the kernel has no histograms. Else NULL. */
	GHashTable *tag_fields;
	uint64_t lost;
};

struct counter *counter_new(void)
{
	struct counter *counter = g_new0(struct counter, 1);

	shared_events_init(&counter->shared_events);
	counter->tags = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return counter;
}

void counter_free(struct counter *counter)
{
	if (!counter)
		return;
	shared_events_clear(&counter->shared_events);
	g_hash_table_unref(counter->tags);
	g_clear_pointer(&counter->tag_fields, g_hash_table_unref);
	g_free(counter->hits);
	g_free(counter->is_probed);
	g_free(counter);
}

unsigned counter_add(struct counter *counter, const struct plan_event *event,
		     const struct plan_site *site)
{
	g_autofree char *binary = installed_binary_key(&event->binary);
	g_autofree char *place = definition_format_place(site->def);
	g_autofree char *key = g_strconcat(place, "\n", binary, NULL);
	unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(counter->tags, key));
	unsigned tag = g_hash_table_size(counter->tags);

	if (known)
		return known - 1;
	g_hash_table_insert(counter->tags, g_steal_pointer(&key), GUINT_TO_POINTER(tag + 1));
	shared_event_add(&counter->shared_events, event, site, shared_event_definition(site, tag),
			 NULL);
	return tag;
}

struct plan *counter_plan(const struct counter *counter)
{
	return counter->shared_events.plan;
}

static struct hist hist_of(const struct counter *counter, const struct session *session,
			   guint index)
{
	const struct plan_event *event = counter_plan(counter)->add->pdata[index];

	return (struct hist){ session_instance(session), event->name, SHARED_EVENT_TAG,
			      g_hash_table_size(counter->tags) };
}

static bool switch_all(const struct counter *counter, const struct session *session, bool counting,
		       GError **error)
{
	for (guint i = 0; i < counter_plan(counter)->add->len; i++) {
		struct hist hist = hist_of(counter, session, i);

		if (!hist_switch(&hist, counting, error))
			return false;
	}
	return true;
}

static bool learn_tag_fields(struct counter *counter, GError **error)
{
	const GPtrArray *events = counter_plan(counter)->add;

	counter->tag_fields = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];
		g_autoptr(layout) format = layout_read(event->group, event->name, error);

		if (!format)
			return false;

		struct layout_field field = layout_find(format, SHARED_EVENT_TAG);

		g_hash_table_insert(counter->tag_fields, GINT_TO_POINTER(layout_type(format)),
				    g_memdup2(&field, sizeof(field)));
	}
	return true;
}

static void note_probed(struct counter *counter)
{
	const GPtrArray *events = counter_plan(counter)->add;

	counter->hits = g_new0(uint64_t, g_hash_table_size(counter->tags));
	counter->is_probed = g_new0(bool, g_hash_table_size(counter->tags));
	for (guint i = 0; i < events->len; i++) {
		const GPtrArray *sites = ((const struct plan_event *)events->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			counter->is_probed[shared_event_tag_of(
				((const struct plan_site *)sites->pdata[j])->def)] = true;
	}
}

bool counter_start(struct counter *counter, struct session *session, GError **error)
{
	struct hist first = hist_of(counter, session, 0);

	note_probed(counter);
	if (!hist_is_supported(&first))
		return learn_tag_fields(counter, error) && session_record(session, true, error) &&
		       session_start(session, error);
	/* Arming takes a while, so it is done paused, and all lines are counted over the same time.
	 */
	return switch_all(counter, session, false, error) &&
	       switch_all(counter, session, true, error) && session_start(session, error);
}

static void count_records(struct counter *counter, struct stream *stream, bool last)
{
	stream_begin_pass(stream, last);
	for (const struct record *record; (record = stream_next(stream));) {
		const struct layout_field *field =
			g_hash_table_lookup(counter->tag_fields, GINT_TO_POINTER(record->type));
		uint64_t tag = field ? layout_number(record, *field, field->size, 0) : UINT64_MAX;

		if (tag < g_hash_table_size(counter->tags))
			counter->hits[tag]++;
	}
}

static bool collect_records(struct counter *counter, struct session *session, GError **error)
{
	if (!session_record(session, false, error))
		return false;
	count_records(counter, session_stream(session), true);
	counter->lost = stream_dropped(session_stream(session), true);
	return true;
}

static bool collect_tallies(struct counter *counter, const struct session *session, GError **error)
{
	if (!switch_all(counter, session, false, error))
		return false;
	for (guint i = 0; i < counter_plan(counter)->add->len; i++) {
		struct hist hist = hist_of(counter, session, i);

		if (!hist_read(&hist, counter->hits, &counter->lost, error))
			return false;
	}
	return true;
}

bool counter_finish(struct counter *counter, struct session *session, GError **error)
{
	for (; !session_is_over(session); session_pause())
		if (counter->tag_fields)
			count_records(counter, session_stream(session), false);
	if (counter->tag_fields ? !collect_records(counter, session, error)
				: !collect_tallies(counter, session, error))
		return false;
	if (counter->lost)
		plan_warn(counter_plan(counter),
			  "the kernel lost %" PRIu64 " hits, so the counts are too low",
			  counter->lost);
	session_report_missed(session);
	return true;
}

bool counter_hits(const struct counter *counter, unsigned tag, uint64_t *hits)
{
	*hits = counter->hits[tag];
	return counter->is_probed[tag];
}
