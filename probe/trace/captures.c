#include "probe/trace/captures.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/resolve/misses.h"
#include "probe/trace/pairing.h"

#include <inttypes.h>

/* Text shares out the room that numbers leave, and structs and arrays are cut to the rest. */
enum bulk {
	BULK_NUMBER,
	BULK_TEXT,
	BULK_AGGREGATE,
};

struct builder {
	struct captures *captures;
	reader_maker make_reader;
	const void *context;
	GHashTable *taken; /* for each group, its names */
};

static void free_capture(void *data)
{
	struct capture *capture = data;

	read_free_reader(capture->reader);
	g_ptr_array_unref(capture->fields);
	g_array_unref(capture->sources);
	g_clear_pointer(&capture->tally.reads, g_array_unref);
	g_free(capture->tests);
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
				     exactness, false };
	struct shown_event *added = g_memdup2(&event, sizeof(event));

	g_ptr_array_add(builder->captures->events, added);
	return added;
}

static struct capture *add_capture(struct builder *builder, struct shown_event *event)
{
	struct capture capture = { .tag = builder->captures->all->len,
				   .event = event,
				   .fields = g_ptr_array_new(),
				   .sources =
					   g_array_new(false, false, sizeof(struct field_source)),
				   .notes = NOTE_NO_NOTES,
				   .frame_pointer = -1 };
	struct capture *added = g_memdup2(&capture, sizeof(capture));

	g_ptr_array_add(builder->captures->all, added);
	return added;
}

static enum bulk bulk_of(const struct machine *machine, const struct value *value)
{
	if (decoder_is_text(machine, value))
		return BULK_TEXT;
	return value->type->kind == TYPE_STRUCT || value->type->kind == TYPE_ARRAY ? BULK_AGGREGATE
										   : BULK_NUMBER;
}

static char *name_of(const struct field *field, guint position)
{
	return g_strdup(field->name) ?: g_strdup_printf("arg%u", position + 1);
}

/* `by` is the capture whose reader is to read it. */
static struct decoder *decode_field(struct captures *captures, const struct capture *capture,
				    const struct capture *by, struct misses *misses, guint position,
				    const struct value *shown)
{
	const struct field *field = capture->site->fields->pdata[position];
	g_autoptr(GError) reason = NULL;
	struct decoder *decoder = NULL;

	if (shown && field->is_yet_unknown)
		decoder = decoder_of_unknown();
	else if (shown && field->is_pretty)
		decoder = decoder_pretty(by->reader, shown, field->is_implied, &reason);
	else if (shown)
		decoder = decoder_of(by->reader, shown, &reason);
	/* It stands for no value, so it does not show that one can be had. */
	if (!decoder || !field->is_yet_unknown)
		misses_note(misses, capture->site, field, reason ? reason->message : NULL);
	captures->unsupported += g_error_matches(reason, FAILURE, FAILURE_UNSUPPORTED);
	if (!decoder)
		return NULL;
	g_ptr_array_add(captures->decoders, decoder);
	if (decoder->is_cut && by->reader->is_full) {
		captures->unsupported++;
		plan_add_warning(
			captures->warnings,
			g_strdup_printf(
				"only the start of '%s' fits in one probe\nname the members that you need",
				field->text));
	}
	decoder->name = name_of(field, position);
	decoder->is_bare_word =
		!field->type &&
		(field->fetch ||
		 (field->is_bare_result && shown->type == type_integer(decoder->size, false)));
	return decoder;
}

/* All the sites that are paired with one entry have the same fields of it. */
static struct decoder *decode_at_entry(struct captures *captures, const struct capture *capture,
				       struct misses *misses, guint position,
				       const struct value *shown, struct field_source *source)
{
	struct capture *entry = capture->entry;
	g_autofree char *name = name_of(capture->site->fields->pdata[position], position);

	for (source->at_entry = 0; source->at_entry < (int)entry->fields->len; source->at_entry++) {
		struct decoder *known = entry->fields->pdata[source->at_entry];

		if (g_str_equal(known->name, name))
			return known;
	}
	entry->reader->texts_left = capture->reader->texts_left;

	struct decoder *decoder = decode_field(captures, capture, entry, misses, position, shown);

	if (decoder)
		g_ptr_array_add(entry->fields, decoder);
	return decoder;
}

static void decode_fields(struct captures *captures, struct capture *capture, struct misses *misses)
{
	const GPtrArray *fields = capture->site->fields;
	const struct machine *machine = capture->site->where.binary->machine;
	g_autofree struct value **shown = g_new0(struct value *, fields->len);
	g_autofree struct decoder **made = g_new0(struct decoder *, fields->len);
	g_autofree struct field_source *sources = g_new(struct field_source, fields->len);
	g_autofree enum bulk *bulks = g_new0(enum bulk, fields->len);

	for (guint i = 0; i < fields->len; i++) {
		const struct field *field = fields->pdata[i];

		shown[i] = field->problem ? NULL : field_shown(field, machine);
		bulks[i] = shown[i] ? bulk_of(machine, shown[i]) : BULK_NUMBER;
		capture->reader->texts_left += bulks[i] == BULK_TEXT;
	}
	for (enum bulk bulk = BULK_NUMBER; bulk <= BULK_AGGREGATE; bulk++)
		for (guint i = 0; i < fields->len; i++) {
			if (bulks[i] != bulk)
				continue;
			sources[i] =
				(struct field_source){ -1, (int)capture->reader->reads->len, 0 };
			made[i] = ((const struct field *)fields->pdata[i])->is_at_entry
					  ? decode_at_entry(captures, capture, misses, i, shown[i],
							    &sources[i])
					  : decode_field(captures, capture, capture, misses, i,
							 shown[i]);
			sources[i].end_read = (int)capture->reader->reads->len;
			capture->reader->texts_left -= bulk == BULK_TEXT;
			g_clear_pointer(&shown[i], value_unref);
		}
	for (guint i = 0; i < fields->len; i++) {
		if (!made[i])
			continue;
		g_ptr_array_add(capture->fields, made[i]);
		g_array_append_val(capture->sources, sources[i]);
	}
}

static struct capture *add_site(struct builder *builder, const struct resolution *resolution,
				const struct resolved_site *site, struct shown_event *event)
{
	struct capture *capture = add_capture(builder, event);

	capture->resolution = resolution;
	capture->site = site;
	capture->reader = builder->make_reader(site, capture->tag, builder->context);
	return capture;
}

static struct capture *add_entry(struct builder *builder, const struct resolution *resolution,
				 const struct resolved_site *site, struct shown_event *event,
				 struct misses *misses)
{
	struct capture *entry = add_site(builder, resolution, site, event);

	pairing_begin(entry);
	decode_fields(builder->captures, entry, misses);
	return entry;
}

static void add_resolution(struct builder *builder, const struct resolution *resolution)
{
	struct captures *captures = builder->captures;
	g_autoptr(GHashTable) events = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
	g_autoptr(misses) misses = misses_new(resolution);
	guint first = captures->all->len;

	for (guint i = 0; i < resolution->located.notes->len; i++)
		plan_add_warning(captures->warnings, g_strdup(resolution->located.notes->pdata[i]));
	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct resolved_site *site = resolution->sites->pdata[i];
		struct shown_event *event =
			g_hash_table_lookup(events, site->stem)
				?: add_event(builder, site->group, site->stem, site->exactness);
		struct capture *entry = g_hash_table_lookup(entries, site->entry);

		g_hash_table_insert(events, site->stem, event);
		event->exactness = resolve_join_exactness(event->exactness, site->exactness);
		if (site->entry && !entry) {
			entry = add_entry(builder, resolution, site->entry, event, misses);
			g_hash_table_insert(entries, (void *)site->entry, entry);
		}

		struct capture *capture = add_site(builder, resolution, site, event);

		pairing_join(capture, entry);
		decode_fields(captures, capture, misses);
	}
	if (!g_hash_table_size(entries) && resolution->entries->len) {
		const struct resolved_site *lone = resolution->entries->pdata[0];

		add_entry(builder, resolution, lone,
			  g_hash_table_lookup(events, lone->stem)
				  ?: add_event(builder, lone->group, lone->stem, lone->exactness),
			  misses);
	}
	pairing_finish(captures->all, first, captures->failure ? NULL : &captures->failure);
	/* --calls shows of each function what there is. */
	if (!resolution->call)
		misses_judge(misses, false, captures->warnings,
			     captures->failure ? NULL : &captures->failure);
}

struct captures *captures_new(const struct subjects *subjects, reader_maker make_reader,
			      const void *context)
{
	struct captures captures = { g_ptr_array_new_with_free_func(free_capture),
				     g_ptr_array_new_with_free_func(free_event), decoder_array(),
				     .warnings = g_ptr_array_new_with_free_func(g_free) };
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
							    (GDestroyNotify)g_hash_table_unref);
	struct builder builder = { &captures, make_reader, context, taken };

	for (guint i = 0; i < subjects->resolutions->len; i++)
		add_resolution(&builder, subjects->resolutions->pdata[i]);
	for (guint i = 0; i < subjects->existing->len; i++) {
		const struct existing *event = subjects->existing->pdata[i];
		struct capture *capture = add_capture(
			&builder, add_event(&builder, event->group, event->name, event->exactness));

		capture->existing = event;
		capture->reader = existing_reader(event, capture->fields);
		g_ptr_array_extend(captures.decoders, capture->fields, NULL, NULL);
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
