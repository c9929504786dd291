#include "probe/capture/captures.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/capture/capture_fields.h"
#include "probe/capture/pairing.h"

#include <inttypes.h>

#define SAMPLED                                                                                    \
	"without BPF, hits are missed in an exiting task, and where another tool has a program on the tracepoint"

struct builder {
	struct captures *captures;
	GHashTable *hidden;
	const struct reader_makers *makers;
	GHashTable *taken; /* for each group, its names */
	GHashTable *events; /* of the spec in hand, by their stems */
};

static void free_capture(void *data)
{
	struct capture *capture = data;

	read_free_reader(capture->reader);
	g_ptr_array_unref(capture->fields);
	g_ptr_array_unref(capture->lent);
	g_ptr_array_unref(capture->keys);
	g_clear_pointer(&capture->tally.reads, g_array_unref);
	g_free(capture);
}

static void free_event(void *data)
{
	g_free(((struct shown_event *)data)->name);
	g_free(data);
}

void captures_free(struct captures *captures)
{
	g_ptr_array_unref(captures->all);
	g_ptr_array_unref(captures->events);
	g_ptr_array_unref(captures->decoders);
	g_ptr_array_unref(captures->warnings);
	g_clear_error(&captures->failure);
	g_free(captures);
}

static struct shown_event *add_event(struct builder *builder, const char *group, const char *stem,
				     struct exactness exactness)
{
	if (!g_hash_table_contains(builder->taken, group))
		g_hash_table_insert(builder->taken, (char *)group, naming_set());

	struct shown_event event = { naming_unique(g_hash_table_lookup(builder->taken, group), stem,
						   DEFINITION_MAX_NAME),
				     .exactness = exactness };
	struct shown_event *added = g_memdup2(&event, sizeof(event));

	g_ptr_array_add(builder->captures->events, added);
	return added;
}

static struct capture *add_capture(struct builder *builder, struct shown_event *event)
{
	struct capture capture = { .tag = builder->captures->all->len,
				   .event = event,
				   .fields = g_ptr_array_new(),
				   .lent = g_ptr_array_new(),
				   .keys = g_ptr_array_new(),
				   .notes = NOTE_NO_NOTES,
				   .frame_pointer = -1 };
	struct capture *added = g_memdup2(&capture, sizeof(capture));

	g_ptr_array_add(builder->captures->all, added);
	return added;
}

static struct capture *add_site(struct builder *builder, const struct resolution *resolution,
				const struct resolved_site *site, struct shown_event *event)
{
	struct capture *capture = add_capture(builder, event);

	capture->resolution = resolution;
	capture->site = site;
	capture->reader =
		builder->makers->of_site(site, capture->tag, builder->makers->site_context);
	return capture;
}

static struct capture *add_entry(struct builder *builder, const struct resolution *resolution,
				 const struct resolved_site *site, struct shown_event *event,
				 struct misses *misses)
{
	struct capture *entry = add_site(builder, resolution, site, event);

	pairing_begin(entry);
	capture_fields_add(builder->captures, entry, NULL, misses);
	return entry;
}

static void add_resolution(struct builder *builder, const struct resolution *resolution)
{
	struct captures *captures = builder->captures;
	GHashTable *events = builder->events;
	g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
	g_autoptr(misses) misses = misses_new(resolution);
	guint first = captures->all->len;

	if (!resolution->is_sequel)
		g_hash_table_remove_all(events);
	for (guint i = 0; i < resolution->located.notes->len; i++)
		plan_add_warning(captures->warnings, g_strdup(resolution->located.notes->pdata[i]));
	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct resolved_site *site = resolution->sites->pdata[i];

		if (site->site && site->site->is_unplaced && !builder->makers->can_add_sites)
			continue;

		struct shown_event *event =
			g_hash_table_lookup(events, site->stem)
				?: add_event(builder, site->group, site->stem, site->exactness);
		struct capture *entry = g_hash_table_lookup(entries, site->entry);

		g_hash_table_insert(events, site->stem, event);
		event->exactness = exactness_join(event->exactness, site->exactness);
		if (site->entry && !entry) {
			entry = add_entry(builder, resolution, site->entry, event, misses);
			g_hash_table_insert(entries, (void *)site->entry, entry);
		}

		struct capture *capture = add_site(builder, resolution, site, event);

		pairing_join(capture, entry);
		capture_fields_add(captures, capture, g_hash_table_lookup(builder->hidden, site),
				   misses);
	}
	if (!g_hash_table_size(entries) && resolution->entries->len) {
		const struct resolved_site *lone = resolution->entries->pdata[0];

		add_entry(builder, resolution, lone,
			  g_hash_table_lookup(events, lone->stem)
				  ?: add_event(builder, lone->group, lone->stem, lone->exactness),
			  misses);
	}
	for (guint i = first; resolution->call && i < captures->all->len; i++) {
		struct capture *each = captures->all->pdata[i];

		capture_fields_add_to_call(captures, each,
					   g_hash_table_lookup(builder->hidden, each->site));
	}
	pairing_finish(captures->all, first, captures->failure ? NULL : &captures->failure);
	/* --calls shows of each function what there is. */
	if (!resolution->call)
		misses_judge(misses, false, captures->warnings,
			     captures->failure ? NULL : &captures->failure);
}

struct captures *captures_new(const struct subjects *subjects, const struct reader_makers *makers)
{
	struct captures captures = { g_ptr_array_new_with_free_func(free_capture),
				     g_ptr_array_new_with_free_func(free_event), decoder_array(),
				     .warnings = g_ptr_array_new_with_free_func(g_free) };
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							    (GDestroyNotify)g_hash_table_unref);
	g_autoptr(GHashTable) events = g_hash_table_new(g_str_hash, g_str_equal);
	struct builder builder = { &captures, subjects->hidden, makers, taken, events };

	for (guint i = 0; i < subjects->resolutions->len; i++)
		add_resolution(&builder, subjects->resolutions->pdata[i]);
	for (guint i = 0; i < subjects->existing->len; i++) {
		const struct existing *event = subjects->existing->pdata[i];
		bool is_sampled = !makers->of_tracepoint || !event->is_tracepoint;
		struct exactness exactness = is_sampled && event->is_tracepoint
						     ? (struct exactness){ true, SAMPLED }
						     : event->exactness;
		struct capture *capture = add_capture(
			&builder, add_event(&builder, event->group, event->name, exactness));

		capture->existing = event;
		capture->is_sampled = is_sampled;
		capture->reader =
			capture->is_sampled
				? existing_reader(event)
				: makers->of_tracepoint(event, makers->tracepoint_context);
		capture_fields_add(&captures, capture, g_hash_table_lookup(subjects->hidden, event),
				   NULL);
	}
	return g_memdup2(&captures, sizeof(captures));
}

void captures_share_addresses(struct captures *captures)
{
	g_autoptr(GHashTable) firsts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];
		char *place = definition_format_place(capture->site->place->def);

		capture->stand_in = g_hash_table_lookup(firsts, place);
		g_hash_table_insert(firsts, place, capture->stand_in ?: capture);
	}
}
