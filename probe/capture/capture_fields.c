#include "probe/capture/capture_fields.h"

#include "probe/capture/lending.h"
#include "probe/capture/span_reads.h"

/* A condition with more texts, as one on a variant has, gets as much of each as a member does. */
#define MAX_SHARING_TEXTS 4

/* Text shares out the room that numbers leave, and structs and arrays are cut to the rest. */
enum bulk {
	BULK_NUMBER,
	BULK_TEXT,
	BULK_AGGREGATE,
};

struct job {
	struct captures *captures;
	struct capture *capture;
	const struct machine *machine;
	const GPtrArray *fields;
	struct misses *misses;
	GPtrArray *shown; /* the value of each field; NULL with a problem */
};

static struct decoder *keep(struct captures *captures, struct decoder *decoder)
{
	if (decoder)
		g_ptr_array_add(captures->decoders, decoder);
	return decoder;
}

/* The sites that are paired with one entry mostly ask it for the same. */
static struct decoder *lend_from_entry(const struct decoding *decoding, const struct value *object,
				       GError **error)
{
	const struct job *job = decoding->context;
	struct capture *entry = job->capture->entry;
	struct decoding there = *decoding;

	for (guint i = 0; i < entry->lent->len; i++) {
		const struct value *known = ((const struct decoder *)entry->lent->pdata[i])->origin;

		if (known->type == object->type && value_equal(known, object))
			return decoder_of_lent((int)i, object->type);
	}
	there.reader = entry->reader;
	there.reader->texts_left = decoding->reader->texts_left;

	struct decoder *lent = keep(job->captures, decoder_of(&there, object, error));

	if (!lent)
		return NULL;
	lent->origin = value_ref(object);
	g_ptr_array_add(entry->lent, lent);
	return decoder_of_lent((int)entry->lent->len - 1, object->type);
}

/* Each return has the result in the same place. The view puts the duration before what they lend.
 */
static struct decoder *lend_from_returns(const struct decoding *decoding,
					 const struct value *object, GError **error G_GNUC_UNUSED)
{
	const struct job *job = decoding->context;
	struct decoding there = *decoding;
	guint position = 0;

	for (guint i = job->capture->tag;
	     object->kind != VALUE_CONTEXT && i < job->captures->all->len; i++) {
		struct capture *each = job->captures->all->pdata[i];

		if (each->entry != job->capture || !each->fields->len)
			continue;
		there.reader = each->reader;
		g_ptr_array_add(each->lent, keep(job->captures, decoder_of(&there, object, NULL)
									?: decoder_of_unknown()));
		position = each->lent->len;
	}
	return object->kind == VALUE_CONTEXT || position
		       ? decoder_of_lent((int)position, object->type)
		       : decoder_of_unknown();
}

static struct decoder *decode(struct job *job, const struct field *field, const struct value *shown,
			      bool is_hidden, GError **error)
{
	struct decoding decoding = { job->capture->reader,
				     field->is_pretty,
				     field->is_implied,
				     is_hidden,
				     lend_from_entry,
				     job,
				     job->capture->part == SUBJECT_CALL && !is_hidden &&
					     (field->is_implied || !job->capture->is_entry) };
	g_autoptr(value) own = field->is_partners
				       ? value_partner(value_ref(shown))
				       : span_reads_in_kernel(job->captures, job->capture, shown);
	struct decoder *decoder =
		field->is_yet_unknown ? decoder_of_unknown() : decoder_of(&decoding, own, error);

	if (decoder && job->capture->existing)
		decoder->format = existing_format_of(job->capture->existing, field);
	return keep(job->captures, decoder);
}

static struct decoder *decode_field(struct job *job, guint position)
{
	const struct field *field = job->fields->pdata[position];
	const struct value *shown = job->shown->pdata[position];
	g_autoptr(GError) reason = NULL;
	struct decoder *decoder = shown ? decode(job, field, shown, false, &reason) : NULL;

	/* It stands for no value, so it does not show that one can be had. */
	if (job->misses && (!decoder || !field->is_yet_unknown))
		misses_note(job->misses, job->capture->site, field,
			    reason ? reason->message : NULL);
	job->captures->unsupported += g_error_matches(reason, FAILURE, FAILURE_UNSUPPORTED);
	if (reason && job->capture->existing)
		capture_refuse(job->captures,
			       g_error_new(FAILURE, FAILURE_REFUSED, "cannot read '%s': it %s",
					   field->text, reason->message));
	if (!decoder)
		return NULL;

	const struct capture *by =
		decoder->form == DECODE_PARTNER ? job->capture->entry : job->capture;
	const struct decoder *reading =
		by == job->capture ? decoder : by->lent->pdata[decoder->read];

	if (reading->is_cut && by->reader->is_full) {
		job->captures->unsupported++;
		plan_add_warning(
			job->captures->warnings,
			g_strdup_printf(
				"only the start of '%s' fits in one probe\nname the members that you need",
				field->text));
	}
	decoder->name = field_name(field, position);
	decoder->is_bare_word = field_is_bare_word(field);
	return decoder;
}

static enum bulk bulk_of(const struct machine *machine, const struct value *value)
{
	if (value && decoder_is_text(machine, value))
		return BULK_TEXT;
	if (value && (value->type->kind == TYPE_STRUCT || value->type->kind == TYPE_ARRAY ||
		      value->kind == VALUE_SHOWN))
		return BULK_AGGREGATE;
	return BULK_NUMBER;
}

static void decode_bulk(struct job *job, enum bulk bulk, struct decoder **made)
{
	for (guint i = 0; i < job->fields->len; i++) {
		if (bulk_of(job->machine, job->shown->pdata[i]) != bulk)
			continue;
		made[i] = decode_field(job, i);
		job->capture->reader->texts_left -= bulk == BULK_TEXT;
	}
}

static void refuse_hidden(struct captures *captures, const char *what, const GError *reason)
{
	captures->unsupported += g_error_matches(reason, FAILURE, FAILURE_UNSUPPORTED);
	capture_refuse(captures, g_error_new(FAILURE, FAILURE_REFUSED, "cannot read %s: it %s",
					     what, reason->message));
}

static void decode_condition(struct job *job, const struct value *condition, bool is_of_call)
{
	struct decoding decoding = { job->capture->reader, .is_hidden = true,
				     .lend = is_of_call ? lend_from_returns : lend_from_entry,
				     .context = job };
	g_autoptr(value) own = span_reads_in_kernel(job->captures, job->capture, condition);
	g_autoptr(GError) reason = NULL;

	job->capture->condition =
		keep(job->captures, decoder_of_condition(&decoding, own, &reason));
	if (reason)
		refuse_hidden(job->captures, "something that --where names", reason);
}

static struct decoder *find_decoder(const GPtrArray *decoders, const char *name)
{
	for (guint i = 0; i < decoders->len; i++)
		if (g_str_equal(((const struct decoder *)decoders->pdata[i])->name, name))
			return decoders->pdata[i];
	return NULL;
}

/* A key that is just a container has that field's decoder, and so needs no second loop. */
static struct decoder *decode_key(struct job *job, const struct field *key)
{
	bool is_whole = key->is_pretty && key->value->kind != VALUE_LENT &&
			(type_has_members(key->value->type) || key->value->kind == VALUE_SHOWN);
	struct decoder *same = is_whole ? find_decoder(job->capture->fields, key->name) : NULL;

	/* At the end of a span, the field `key` is the beginning's. */
	if (same && same->form != DECODE_LENT)
		return same;

	g_autoptr(GError) reason = NULL;
	g_autoptr(value) shown = field_shown(key, job->machine);
	g_autofree char *quoted = g_strdup_printf("'%s'", key->name);
	struct decoder *decoder = decode(job, key, shown, true, &reason);

	if (decoder)
		decoder->name = g_strdup(key->name);
	else if (reason)
		refuse_hidden(job->captures, quoted, reason);
	return decoder;
}

static gboolean is_same(const void *a, const void *b)
{
	return value_equal(a, b);
}

static bool collect_text(const struct value *node, const void *texts)
{
	if (node->kind == VALUE_MATCH &&
	    !g_ptr_array_find_with_equal_func((GPtrArray *)texts, node->left, is_same, NULL))
		g_ptr_array_add((GPtrArray *)texts, node->left);
	return false;
}

/* Those that only the condition needs. */
static unsigned count_hidden_texts(const struct job *job, const struct value *condition)
{
	g_autoptr(GPtrArray) texts = g_ptr_array_new();

	g_ptr_array_extend(texts, job->shown, NULL, NULL);
	value_any(condition, collect_text, texts);

	unsigned count = texts->len - job->shown->len;

	return count <= MAX_SHARING_TEXTS ? count : 0;
}

static void unref_shown(void *value)
{
	if (value)
		value_unref(value);
}

void capture_fields_add(struct captures *captures, struct capture *capture,
			const struct hidden_fields *hidden, struct misses *misses)
{
	const GPtrArray *fields = capture->site ? capture->site->fields : capture->existing->fields;
	const struct value *condition = hidden ? hidden->condition : NULL;
	g_autoptr(GPtrArray) shown = g_ptr_array_new_with_free_func(unref_shown);
	g_autofree struct decoder **made = g_new0(struct decoder *, fields->len + 1);
	struct job job = { captures, capture, capture->reader->where.binary->machine,
			   fields,   misses,  shown };

	for (guint i = 0; i < fields->len; i++) {
		const struct field *field = fields->pdata[i];

		g_ptr_array_add(shown, field->problem ? NULL : field_shown(field, job.machine));
		capture->reader->texts_left += bulk_of(job.machine, shown->pdata[i]) == BULK_TEXT;
	}
	capture->reader->texts_left += count_hidden_texts(&job, condition);
	decode_bulk(&job, BULK_NUMBER, made);
	decode_bulk(&job, BULK_TEXT, made);
	if (condition)
		decode_condition(&job, condition, false);
	capture->reader->texts_left = 0;
	decode_bulk(&job, BULK_AGGREGATE, made);
	for (guint i = 0; i < fields->len; i++)
		if (made[i])
			g_ptr_array_add(capture->fields, made[i]);
	for (guint i = 0; hidden && i < hidden->keys->len; i++) {
		capture->reader->texts_left = hidden->keys->len - i;
		g_ptr_array_add(capture->keys, hidden->keys->pdata[i]
						       ? decode_key(&job, hidden->keys->pdata[i])
						       : NULL);
	}

	if (captures->subjects->span_key == SPAN_BY_VALUE && capture->span.note.action) {
		capture->reader->texts_left = 1;
		capture->span.key = decode_key(&job, g_hash_table_lookup(captures->subjects->keys,
									 capture_owner(capture)));
	}

	const struct decoder *value = capture_value(capture);

	capture->event->has_value |= value != NULL;
	capture->event->is_duration |=
		value && value->type && value->type->display == DISPLAY_DURATION;
}

void capture_fields_add_offer(struct captures *captures, struct capture *capture,
			      const struct lending *lending, bool shows_hits)
{
	struct job job = { captures, capture, .machine = capture->reader->where.binary->machine };

	g_ptr_array_add(capture->offer, NULL);
	for (guint i = 0; i < lending->names->len; i++)
		g_ptr_array_add(capture->offer,
				shows_hits ? find_decoder(capture->fields, lending->names->pdata[i])
					   : NULL);
	for (guint i = 0; i < lending->terms->len; i++) {
		const struct lent_term *term = lending->terms->pdata[i];
		const struct field *field =
			g_hash_table_lookup(term->fields, capture_owner(capture));
		unsigned position = lending_position(lending, i);
		bool is_kept = capture->span.is_in_kernel &&
			       g_array_index(captures->kept_terms, int, position) >= 0;

		capture->reader->texts_left = lending->terms->len - i;
		g_ptr_array_add(capture->offer,
				field && !is_kept &&
						span_reads_is_borrowed(captures, lending, position)
					? decode_key(&job, field)
					: NULL);
	}
}

void capture_fields_add_to_call(struct captures *captures, struct capture *entry,
				const struct hidden_fields *hidden)
{
	if (hidden && hidden->condition)
		decode_condition(&(struct job){ captures, .capture = entry }, hidden->condition,
				 true);
}

/* Then each hit must come, whatever its values, or the note would stay behind. */
static bool takes_note_in_probe(const struct captures *captures, const struct capture *capture)
{
	if (capture->span.note.action && !capture->span.is_in_kernel)
		return true;
	if (captures->are_noted_in_kernel)
		return capture_borrows(capture);
	return capture->notes.tail.action || capture->notes.call.action == NOTE_TAKE;
}

static void offer_tally(struct capture *capture)
{
	g_autoptr(GArray) reads = g_array_new(false, false, sizeof(int));
	const struct decoder *value = capture_value(capture);

	if (value && value->form == DECODE_NONE)
		value = NULL;
	if (capture_borrows(capture) || capture_is_confined(capture) ||
	    (capture->condition && !capture->may_drop_hits) ||
	    (value && value->form != DECODE_NUMBER))
		return;
	for (guint i = 0; i + 1 < capture->keys->len; i++) {
		/* What an address is called depends on the process, and on the time. */
		if (decoder_names_address(capture->keys->pdata[i]))
			return;
		decoder_collect_reads(capture->keys->pdata[i], reads);
	}
	capture->tally = (struct tally_key){ g_steal_pointer(&reads), value ? value->read : -1,
					     value && value->kind == HIT_VALUE_SIGNED,
					     capture->has_stack || capture->part == SUBJECT_END };
	if (capture->has_stack)
		capture->ticket = (struct ticket_key){ g_array_new(false, false, sizeof(int)),
						       .has_stack = true };
}

void capture_fields_offer(const struct captures *captures, bool may_tally)
{
	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		if (capture->part != captures->subjects->judged || capture->part == SUBJECT_CALL)
			continue;
		capture->may_drop_hits =
			capture->condition && !takes_note_in_probe(captures, capture);
		if (may_tally && (capture->part == SUBJECT_SHOWN ||
				  (capture->part == SUBJECT_END && capture->span.is_in_kernel &&
				   capture_role(capture) != SITE_DEPARTURE)))
			offer_tally(capture);
	}
}
