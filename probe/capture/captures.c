#include "probe/capture/captures.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/capture/capture_fields.h"
#include "probe/capture/pairing.h"
#include "probe/capture/span_reads.h"

#include <inttypes.h>

#define SAMPLED                                                                                    \
	"without BPF, hits are missed in an exiting task, and where another tool has a program on the tracepoint"

struct builder {
	struct captures *captures;
	const struct subjects *subjects;
	const struct reader_makers *makers;
	struct captures_use use;
	GHashTable *taken; /* for each group, its names */
	GHashTable *events; /* of the spec in hand, by their stems */
	struct shown_event *span; /* NULL until one is needed */
	const struct capture *top; /* an entry of the calls that others are confined to */
};

static void free_capture(void *data)
{
	struct capture *capture = data;

	read_free_reader(capture->reader);
	g_ptr_array_unref(capture->fields);
	g_ptr_array_unref(capture->lent);
	g_ptr_array_unref(capture->keys);
	g_ptr_array_unref(capture->offer);
	g_clear_pointer(&capture->tally.reads, g_array_unref);
	g_clear_pointer(&capture->ticket.reads, g_array_unref);
	g_clear_pointer(&capture->shortcuts, g_array_unref);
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
	g_ptr_array_unref(captures->call_events);
	g_ptr_array_unref(captures->decoders);
	g_ptr_array_unref(captures->warnings);
	g_array_unref(captures->kept_terms);
	g_clear_error(&captures->failure);
	g_free(captures);
}

/* `group` is NULL for the event of a function whose calls are followed. */
static struct shown_event *add_event(struct builder *builder, const char *group, const char *stem,
				     struct exactness exactness)
{
	const char *space = group ?: "";

	if (!g_hash_table_contains(builder->taken, space))
		g_hash_table_insert(builder->taken, (char *)space, naming_set());

	struct shown_event event = { naming_unique(g_hash_table_lookup(builder->taken, space), stem,
						   DEFINITION_MAX_NAME),
				     .exactness = exactness };
	struct shown_event *added = g_memdup2(&event, sizeof(event));

	g_ptr_array_add(group ? builder->captures->events : builder->captures->call_events, added);
	return added;
}

/* All the ends and beginnings are one event. What nothing is known of, as a tracepoint, is exact.
 */
static struct shown_event *span_event(struct builder *builder, struct exactness exactness)
{
	builder->span = builder->span ?: add_event(builder, "span", "span", exactness);
	if (exactness.is_known)
		builder->span->exactness =
			builder->span->exactness.is_known
				? exactness_join(builder->span->exactness, exactness)
				: exactness;
	return builder->span;
}

static struct shown_event *event_of(struct builder *builder, const struct resolution *resolution,
				    const struct resolved_site *site)
{
	if (g_hash_table_contains(builder->subjects->parts, resolution))
		return span_event(builder, site->exactness);

	struct shown_event *event =
		g_hash_table_lookup(builder->events, site->stem)
			?: add_event(builder, resolution->call ? NULL : site->group, site->stem,
				     site->exactness);

	g_hash_table_insert(builder->events, site->stem, event);
	event->exactness = exactness_join(event->exactness, site->exactness);
	return event;
}

static struct capture *add_capture(struct builder *builder, struct shown_event *event,
				   enum subject_part part)
{
	bool is_hit = part == SUBJECT_SHOWN || part == SUBJECT_BEGINNING;
	struct capture capture = { .tag = builder->captures->all->len,
				   .event = event,
				   .part = part,
				   .has_stack = is_hit && (builder->use.with_stacks ||
							   builder->subjects->of_calls),
				   .fields = g_ptr_array_new(),
				   .lent = g_ptr_array_new(),
				   .keys = g_ptr_array_new(),
				   .offer = g_ptr_array_new(),
				   .notes = NOTE_NO_NOTES,
				   .frame_pointer = -1,
				   .writer = -1 };
	struct capture *added = g_memdup2(&capture, sizeof(capture));

	g_ptr_array_add(builder->captures->all, added);
	return added;
}

static struct capture *add_site(struct builder *builder, const struct resolution *resolution,
				const struct resolved_site *site, struct shown_event *event)
{
	struct capture *capture = add_capture(
		builder, event, subjects_part_of_site(builder->subjects, resolution, site));

	capture->resolution = resolution;
	capture->site = site;
	capture->reader =
		builder->makers->of_site(site, capture->tag, builder->makers->site_context);
	return capture;
}

/* Once it is paired with its own entry, if it has one. */
static void add_reads(struct builder *builder, struct capture *capture, struct misses *misses)
{
	const struct subjects *subjects = builder->subjects;
	struct captures *captures = builder->captures;
	bool is_call = capture->part == SUBJECT_CALL;
	const struct lending *lending = NULL;
	GError *failure = NULL;

	if (subjects->of_calls && capture->has_stack &&
	    !pairing_confine(capture, builder->top, &failure))
		capture_refuse(captures, failure);
	span_reads_add_key(captures, capture);
	capture_fields_add(captures, capture,
			   is_call ? NULL
				   : g_hash_table_lookup(subjects->hidden, capture_owner(capture)),
			   misses);
	if (is_call && capture->is_entry) {
		builder->top = builder->top ?: capture;
		lending = subjects->of_calls;
	} else if (capture->span.note.action == NOTE_MAKE) {
		lending = subjects->of_beginnings;
	}
	if (lending)
		capture_fields_add_offer(captures, capture, lending,
					 builder->use.shows_hits || is_call);
}

static struct capture *add_entry(struct builder *builder, const struct resolution *resolution,
				 const struct resolved_site *site, struct shown_event *event,
				 struct misses *misses)
{
	struct capture *entry = add_site(builder, resolution, site, event);

	pairing_begin(entry);
	add_reads(builder, entry, misses);
	return entry;
}

static void add_resolution(struct builder *builder, const struct resolution *resolution)
{
	struct captures *captures = builder->captures;
	g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
	g_autoptr(misses) misses = misses_new(resolution);
	bool learns = builder->makers->can_add_sites && builder->subjects->span_key != SPAN_BY_CALL;
	guint first = captures->all->len;

	if (!resolution->is_sequel)
		g_hash_table_remove_all(builder->events);
	for (guint i = 0; i < resolution->located.notes->len; i++)
		plan_add_warning(captures->warnings, g_strdup(resolution->located.notes->pdata[i]));
	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct resolved_site *site = resolution->sites->pdata[i];

		if (site->site && site->site->is_unplaced && !learns)
			continue;

		struct shown_event *event = event_of(builder, resolution, site);
		struct capture *entry = g_hash_table_lookup(entries, site->entry);

		/* Without BPF that would take a record for each call. */
		if (site->entry && !entry &&
		    (!site->is_entry_optional || builder->makers->can_add_sites)) {
			entry = add_entry(builder, resolution, site->entry, event, misses);
			g_hash_table_insert(entries, (void *)site->entry, entry);
		}

		struct capture *capture = add_site(builder, resolution, site, event);

		pairing_join(capture, entry);
		add_reads(builder, capture, misses);
	}
	if (resolution->call && !g_hash_table_size(entries)) {
		const struct resolved_site *lone = resolution->entries->pdata[0];

		add_entry(builder, resolution, lone, event_of(builder, resolution, lone), misses);
	}
	for (guint i = first; resolution->call && i < captures->all->len; i++) {
		struct capture *each = captures->all->pdata[i];

		capture_fields_add_to_call(
			captures, each, g_hash_table_lookup(builder->subjects->hidden, each->site));
	}
	pairing_finish(captures->all, first, captures->failure ? NULL : &captures->failure);
	/* A call is shown with whatever its function has. */
	if (!resolution->call)
		misses_judge(misses, false, captures->warnings,
			     captures->failure ? NULL : &captures->failure);
}

static void add_existing(struct builder *builder, const struct existing *event)
{
	const struct reader_makers *makers = builder->makers;
	enum subject_part part = subjects_part_of_event(builder->subjects, event);
	bool is_sampled = !makers->of_tracepoint || !event->is_tracepoint;
	struct exactness exactness = is_sampled && event->is_tracepoint
					     ? (struct exactness){ true, SAMPLED }
					     : event->exactness;
	GPtrArray *events = builder->captures->events;
	struct shown_event *shown;

	if (event->is_sequel)
		shown = events->pdata[events->len - 1];
	else if (part == SUBJECT_SHOWN)
		shown = add_event(builder, event->group, event->name, exactness);
	else
		shown = span_event(builder, exactness);

	struct capture *capture = add_capture(builder, shown, part);

	capture->existing = event;
	capture->is_sampled = is_sampled;
	capture->reader = is_sampled ? existing_reader(event)
				     : makers->of_tracepoint(event, makers->tracepoint_context);
	add_reads(builder, capture, NULL);
	if (!event->watched || !builder->use.shows_hits)
		return;

	g_autoptr(value) counter = value_context(CONTEXT_WATCH_PC);

	capture->writer =
		read_add(capture->reader,
			 (struct read){ READ_NUMBER, counter, .size = sizeof(uint64_t) }, NULL);
}

static bool can_keep_spans(const struct subjects *subjects, const struct reader_makers *makers)
{
	for (guint i = 0; i < subjects->existing->len; i++)
		if (!((const struct existing *)subjects->existing->pdata[i])->is_tracepoint)
			return false;
	return makers->can_keep_spans && subjects->span_key;
}

static struct captures *build(const struct subjects *subjects, const struct reader_makers *makers,
			      struct captures_use use, bool are_spans_in_kernel)
{
	struct captures captures = { g_ptr_array_new_with_free_func(free_capture),
				     g_ptr_array_new_with_free_func(free_event),
				     g_ptr_array_new_with_free_func(free_event),
				     decoder_array(),
				     g_ptr_array_new_with_free_func(g_free),
				     subjects,
				     are_spans_in_kernel,
				     .kept_terms = g_array_new(false, false, sizeof(int)) };
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							    (GDestroyNotify)g_hash_table_unref);
	g_autoptr(GHashTable) events = g_hash_table_new(g_str_hash, g_str_equal);
	struct builder builder = { &captures, subjects, makers, use, taken, .events = events };

	span_reads_plan(&captures);
	for (guint i = 0; i < subjects->resolutions->len; i++)
		add_resolution(&builder, subjects->resolutions->pdata[i]);
	for (guint i = 0; i < subjects->existing->len; i++)
		add_existing(&builder, subjects->existing->pdata[i]);
	if (!captures.failure)
		span_reads_finish(&captures, use.shows_hits);
	return g_memdup2(&captures, sizeof(captures));
}

struct captures *captures_new(const struct subjects *subjects, const struct reader_makers *makers,
			      struct captures_use use)
{
	struct captures *captures = build(subjects, makers, use, can_keep_spans(subjects, makers));

	if (!captures->are_spans_in_kernel || span_reads_have_like_keys(captures))
		return captures;
	captures_free(captures);
	return build(subjects, makers, use, false);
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
