#include "probe/trace/capture.h"

#include "dwarf/base/failure.h"
#include "probe/base/naming.h"
#include "probe/resolve/misses.h"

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
	g_ptr_array_unref(captures->warnings);
	g_clear_error(&captures->failure);
	g_free(captures);
}

enum site_role capture_role(const struct capture *capture)
{
	return capture->site && capture->site->site ? capture->site->site->role : SITE_OFFSET;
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
				   .fields = decoder_array(),
				   .stack_pointer = -1,
				   .return_address = -1 };
	struct capture *added = g_memdup2(&capture, sizeof(capture));

	g_ptr_array_add(builder->captures->all, added);
	return added;
}

/* A stack pointer alone could be that of a later call, after a longjmp out of the callee. */
static void read_frame(struct capture *capture)
{
	const struct machine *machine = capture->site->where.binary->machine;
	g_autoptr(value) pointer = value_register(machine->stack_pointer);
	g_autoptr(value) caller = value_load(value_ref(pointer), machine->word_size);

	capture->stack_pointer =
		read_add(capture->reader,
			 (struct read){ READ_NUMBER, pointer, .size = machine->word_size }, NULL);
	if (machine->pushes_return_address)
		capture->return_address = read_add(
			capture->reader,
			(struct read){ READ_NUMBER, caller, .size = machine->word_size }, NULL);
}

static enum bulk bulk_of(const struct machine *machine, const struct value *value)
{
	if (decoder_is_text(machine, value))
		return BULK_TEXT;
	return value->type->kind == TYPE_STRUCT || value->type->kind == TYPE_ARRAY ? BULK_AGGREGATE
										   : BULK_NUMBER;
}

static struct decoder *decode_field(struct captures *captures, struct capture *capture,
				    struct misses *misses, guint position,
				    const struct value *shown)
{
	const struct field *field = capture->site->fields->pdata[position];
	g_autoptr(GError) reason = NULL;
	struct decoder *decoder = !shown	     ? NULL
				  : field->is_pretty ? decoder_pretty(capture->reader, shown,
								      field->is_implied, &reason)
						     : decoder_of(capture->reader, shown, &reason);

	misses_note(misses, capture->site, field, reason ? reason->message : NULL);
	captures->unsupported += g_error_matches(reason, FAILURE, FAILURE_UNSUPPORTED);
	if (!decoder)
		return NULL;
	if (decoder->is_cut && capture->reader->is_full) {
		captures->unsupported++;
		plan_add_warning(
			captures->warnings,
			g_strdup_printf(
				"only the start of '%s' fits in one probe\nname the members that you need",
				field->text));
	}
	decoder->name = g_strdup(field->name) ?: g_strdup_printf("arg%u", position + 1);
	decoder->is_bare_word =
		!field->type &&
		(field->fetch ||
		 (field->is_bare_result && shown->type == type_integer(decoder->size, false)));
	return decoder;
}

static void decode_fields(struct captures *captures, struct capture *capture, struct misses *misses)
{
	const GPtrArray *fields = capture->site->fields;
	const struct machine *machine = capture->site->where.binary->machine;
	g_autofree struct value **shown = g_new0(struct value *, fields->len);
	g_autofree struct decoder **made = g_new0(struct decoder *, fields->len);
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
			made[i] = decode_field(captures, capture, misses, i, shown[i]);
			capture->reader->texts_left -= bulk == BULK_TEXT;
			g_clear_pointer(&shown[i], value_unref);
		}
	for (guint i = 0; i < fields->len; i++)
		if (made[i])
			g_ptr_array_add(capture->fields, made[i]);
}

static void add_resolution(struct builder *builder, const struct resolution *resolution)
{
	struct captures *captures = builder->captures;
	g_autoptr(GHashTable) events = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(misses) misses = misses_new(resolution);

	for (guint i = 0; i < resolution->located.notes->len; i++)
		plan_add_warning(captures->warnings, g_strdup(resolution->located.notes->pdata[i]));
	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct resolved_site *site = resolution->sites->pdata[i];
		struct shown_event *event =
			g_hash_table_lookup(events, site->stem)
				?: add_event(builder, site->group, site->stem, site->exactness);
		struct capture *capture = add_capture(builder, event);

		g_hash_table_insert(events, site->stem, event);
		event->exactness = resolve_join_exactness(event->exactness, site->exactness);
		capture->resolution = resolution;
		capture->site = site;
		capture->reader = builder->make_reader(site, capture->tag, builder->context);
		if (capture_role(capture) == SITE_TAIL_CALL ||
		    capture_role(capture) == SITE_TAIL_EXIT)
			read_frame(capture);
		decode_fields(captures, capture, misses);
	}
	misses_judge(misses, false, captures->warnings,
		     captures->failure ? NULL : &captures->failure);
}

struct captures *captures_new(const struct subjects *subjects, reader_maker make_reader,
			      const void *context)
{
	struct captures captures = { g_ptr_array_new_with_free_func(free_capture),
				     g_ptr_array_new_with_free_func(free_event),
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
