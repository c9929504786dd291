#include "probe/capture/span_reads.h"

#include "dwarf/base/failure.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/go_values.h"
#include "dwarf/vars/result.h"
#include "probe/capture/lending.h"

/* No entry has this for the id of its notes. */
#define SPAN_ID (1U << 28)
/* What is left for a call's own note on a program's stack. */
#define MAX_KEPT_BY_CALL (READ_MAX_KEPT - sizeof(struct span_note) / sizeof(uint64_t))

static bool is_lent_at(const struct value *node, const void *position)
{
	return node->kind == VALUE_LENT && node->number == *(const unsigned *)position;
}

static bool any_field_has(const GPtrArray *fields, unsigned position)
{
	for (guint i = 0; i < fields->len; i++) {
		const struct field *field = fields->pdata[i];

		if (field && value_any(field->value, is_lent_at, &position))
			return true;
	}
	return false;
}

bool span_reads_is_borrowed(const struct captures *captures, const struct lending *lending,
			    unsigned position)
{
	const struct subjects *subjects = captures->subjects;
	GHashTableIter all;
	void *data;

	/* The expressions are then those of the beginnings' terms. */
	if (subjects->of_beginnings && lending != subjects->of_beginnings)
		return true;
	for (g_hash_table_iter_init(&all, subjects->hidden);
	     g_hash_table_iter_next(&all, NULL, &data);) {
		const struct hidden_fields *hidden = data;

		if (value_any(hidden->condition, is_lent_at, &position) ||
		    any_field_has(hidden->keys, position))
			return true;
	}
	return false;
}

/* How it is shown must not depend on the place or the process either. */
static bool is_plain_number(const struct lending *lending, const struct lent_term *term)
{
	if (!term->type || !arithmetic_is_number(term->type) || term->type->kind == TYPE_FLOAT ||
	    term->type->display == DISPLAY_SYMBOL)
		return false;
	for (guint i = 0; i < lending->lenders->len; i++) {
		const struct place *lender = &g_array_index(lending->lenders, struct place, i);
		const struct field *field = g_hash_table_lookup(term->fields, lender->owner);

		if (field && (field->is_partners || evaluate_is_needed(field->value) ||
			      (!lender->resolved && existing_format_of(lender->owner, field))))
			return false;
	}
	return true;
}

void span_reads_plan(struct captures *captures)
{
	const struct lending *lending = captures->subjects->of_beginnings;
	int count = 0;

	if (!lending || !captures->are_spans_in_kernel)
		return;
	for (guint i = 0; i < lending_position(lending, lending->terms->len); i++) {
		guint first = lending_position(lending, 0);
		bool is_kept = i >= first && count < SPAN_MAX_KEPT &&
			       is_plain_number(lending, lending->terms->pdata[i - first]) &&
			       span_reads_is_borrowed(captures, lending, i);

		g_array_append_vals(captures->kept_terms, &(int){ is_kept ? count++ : -1 }, 1);
	}
}

/* Takes over `tree`. */
static int read_number(struct captures *captures, struct capture *capture, struct value *tree)
{
	g_autoptr(value) number = tree;
	struct read read = { READ_NUMBER, number, .size = sizeof(uint64_t), .is_hidden = true };
	g_autoptr(GError) reason = NULL;
	int found = read_find(capture->reader, &read);

	if (number->kind == VALUE_UNAVAILABLE || evaluate_is_needed(number))
		g_set_error_literal(&reason, FAILURE, FAILURE_REFUSED,
				    number->reason ?: "is no number that the kernel can compute");
	else if (found < 0)
		found = read_add(capture->reader, read, &reason);
	if (!reason)
		return found;
	captures->unsupported += reason->code == FAILURE_UNSUPPORTED;
	capture_refuse(captures,
		       g_error_new(FAILURE, FAILURE_REFUSED,
				   "cannot read what the span needs: it %s", reason->message));
	return -1;
}

/* The runtime uses the `g` of a goroutine that has ended for another. */
static struct value *goroutine_at(const struct site *site)
{
	g_autoptr(value) id = go_values_goid(site);

	return id->kind == VALUE_UNAVAILABLE ? frame_goroutine(site) : g_steal_pointer(&id);
}

/* Mostly neither the result is known at a departure, nor when the call will return. */
static bool can_serve(const struct capture *departure, const struct field *key)
{
	g_autoptr(value) result = result_foreseen(departure->site->site);

	return (result || departure->part == SUBJECT_END) && !(key && key->is_yet_unknown);
}

void span_reads_add_key(struct captures *captures, struct capture *capture)
{
	const struct subjects *subjects = captures->subjects;
	const struct field *key = g_hash_table_lookup(subjects->keys, capture_owner(capture));
	bool begins = capture->part == SUBJECT_BEGINNING;
	struct note note = { begins ? NOTE_MAKE : NOTE_TAKE, SPAN_ID, -1, -1, -1,
			     .reach = NOTE_IN_THREAD };

	if (!begins && capture->part != SUBJECT_END)
		return;
	if (key && key->problem) {
		capture_refuse(captures,
			       g_error_new_literal(FAILURE, FAILURE_REFUSED, key->problem));
		return;
	}
	if (capture_role(capture) == SITE_DEPARTURE && !can_serve(capture, key))
		return;
	if (subjects->span_key == SPAN_BY_CALL) {
		note = capture->notes.call;
		capture->notes.call.action = NOTE_NONE;
		capture->span.keeps_forerunner = begins;
	} else if (subjects->span_key == SPAN_BY_GOROUTINE) {
		note.goroutine = read_number(captures, capture, goroutine_at(capture->site->site));
		note.reach = NOTE_IN_PROCESS;
	} else if (key) {
		note.reach = subjects->is_key_in_process ? NOTE_IN_PROCESS : NOTE_EVERYWHERE;
		capture->span.is_for_all_tasks = !begins && !subjects->is_key_in_process;
	}
	if (key && subjects->span_key == SPAN_BY_NUMBER) {
		g_autoptr(value) number = field_cast(key, capture->reader->where.binary->machine);

		note.position = read_number(captures, capture, value_extended(number));
	}
	capture->span.note = note;
	capture->span.is_in_kernel = capture->reader->has_span = captures->are_spans_in_kernel;
	capture->span.is_silent =
		!begins && subjects->is_pending &&
		(capture_role(capture) != SITE_DEPARTURE || subjects->span_key != SPAN_BY_CALL);
}

static struct value *in_kernel(const GArray *kept_terms, const struct value *tree)
{
	if (tree->kind == VALUE_LENT && tree->number == FIELD_LENT_DURATION)
		return value_typed(value_context(CONTEXT_SPAN_DURATION), tree->type);
	if (tree->kind == VALUE_LENT && g_array_index(kept_terms, int, tree->number) >= 0)
		return value_typed(value_context(CONTEXT_SPAN_KEPT +
						 g_array_index(kept_terms, int, tree->number)),
				   tree->type);
	if (!tree->left || !value_has_kind(tree, VALUE_LENT))
		return value_ref(tree);
	return value_with_operands(tree, in_kernel(kept_terms, tree->left),
				   tree->right ? in_kernel(kept_terms, tree->right) : NULL);
}

struct value *span_reads_in_kernel(const struct captures *captures, const struct capture *capture,
				   const struct value *tree)
{
	return capture->part == SUBJECT_END && capture->span.is_in_kernel &&
			       captures->kept_terms->len
		       ? in_kernel(captures->kept_terms, tree)
		       : value_ref(tree);
}

static void keep_terms(struct captures *captures, struct capture *capture)
{
	const struct lending *lending = captures->subjects->of_beginnings;

	for (guint i = 0; lending && i < lending->terms->len; i++) {
		const struct lent_term *term = lending->terms->pdata[i];
		const struct field *field =
			g_hash_table_lookup(term->fields, capture_owner(capture));

		if (g_array_index(captures->kept_terms, int, lending_position(lending, i)) < 0)
			continue;
		capture->span.kept[capture->span.count++] =
			field ? read_number(captures, capture, value_extended(field->value)) : -1;
	}
}

static void collect_reads(const GPtrArray *decoders, GArray *reads)
{
	for (guint i = 0; i < decoders->len; i++)
		decoder_collect_reads(decoders->pdata[i], reads);
}

static bool any_names_address(const GPtrArray *decoders)
{
	for (guint i = 0; i < decoders->len; i++)
		if (decoder_names_address(decoders->pdata[i]))
			return true;
	return false;
}

/* A ticket then tells whose hit it was. */
static void add_origin(struct capture *capture, GArray *reads)
{
	g_autoptr(value) thread = value_context(CONTEXT_THREAD_ID),
			 comm = value_context(CONTEXT_COMM);
	const struct read origin[] = { { READ_NUMBER, thread, .size = sizeof(uint32_t) },
				       { READ_STRING, comm, .size = READ_MAX_BYTES } };

	for (size_t i = 0; i < G_N_ELEMENTS(origin); i++) {
		int read = read_add(capture->reader, origin[i], NULL);

		capture->ticket.is_never_shared |= read < 0;
		if (read >= 0)
			g_array_append_val(reads, read);
	}
}

/* A count in the kernel has only the ticket to tell probe of its beginning, and none of the
 * numbers. */
static void divide_reads(const struct captures *captures, struct capture *capture, bool shows_hits)
{
	bool is_pending = captures->subjects->is_pending;
	g_autoptr(GArray) needed = g_array_new(false, false, sizeof(int));
	g_autoptr(GArray) ticketed = g_array_new(false, false, sizeof(int));

	collect_reads(capture->offer, needed);
	if (is_pending) {
		collect_reads(capture->keys, needed);
		decoder_collect_reads(capture->condition, needed);
	}
	if (is_pending && shows_hits)
		collect_reads(capture->fields, needed);
	for (guint i = 0; i < needed->len; i++) {
		int number = g_array_index(needed, int, i);
		const struct read *read = read_at(capture->reader, number);

		if ((is_pending || shows_hits) && read->kind == READ_NUMBER && !read->depth &&
		    !read->guard.is_set && capture->span.count < SPAN_MAX_KEPT)
			capture->span.kept[capture->span.count++] = number;
		else
			g_array_append_val(ticketed, number);
	}
	if ((is_pending && shows_hits) || any_names_address(capture->offer) ||
	    any_names_address(capture->keys))
		add_origin(capture, ticketed);
	capture->ticket.has_stack = capture->has_stack;
	capture->ticket.is_never_shared |= capture_borrows(capture) || capture_is_confined(capture);
	if (ticketed->len || capture->has_stack || capture->ticket.is_never_shared)
		capture->ticket.reads = g_steal_pointer(&ticketed);
}

static void read_beginning(struct captures *captures, struct capture *end, unsigned numbers)
{
	end->duration = read_number(captures, end, value_context(CONTEXT_SPAN_DURATION));
	end->beginning = read_number(captures, end, value_context(CONTEXT_SPAN_TAG));
	for (; end->span.count < numbers; end->span.count++)
		end->span.kept[end->span.count] = read_number(
			captures, end, value_context(CONTEXT_SPAN_KEPT + end->span.count));
}

void span_reads_finish(struct captures *captures, bool shows_hits)
{
	unsigned numbers = 0;

	for (guint i = 0; captures->are_spans_in_kernel && i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		if (capture->span.note.action != NOTE_MAKE)
			continue;
		keep_terms(captures, capture);
		divide_reads(captures, capture, shows_hits);
		numbers = MAX(numbers, capture->span.count);
	}
	for (guint i = 0; captures->are_spans_in_kernel && i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		if (capture->span.note.action == NOTE_TAKE && !captures->subjects->is_pending)
			read_beginning(captures, capture, shows_hits ? numbers : 0);
		if (capture->kept.count > MAX_KEPT_BY_CALL)
			capture_refuse(
				captures,
				g_error_new(
					FAILURE, FAILURE_REFUSED,
					"beside a span, the entry of '%s' can keep only %zu numbers for its return\n"
					"name fewer parameters",
					capture->site->site->name, MAX_KEPT_BY_CALL - 1));
	}
}

static bool is_integer(const struct decoder *decoder)
{
	return decoder->kind == HIT_VALUE_SIGNED || decoder->kind == HIT_VALUE_UNSIGNED;
}

/* Appends how a part of a key is read. False unless that is into numbers, with no padding. */
static bool describe_part(const struct reader *reader, const struct decoder *part, GString *shape,
			  unsigned *size)
{
	if (part->is_cut)
		return false;
	if (part->form == DECODE_PARTS || part->form == DECODE_WIDE) {
		for (guint i = 0; i < part->parts->len; i++)
			if (!describe_part(reader, part->parts->pdata[i], shape, size))
				return false;
		return true;
	}
	if (!decoder_has_own_read(part))
		return false;

	const struct read *read = read_at(reader, part->read);

	g_string_append_printf(shape, "%u:%u:%u ", part->form, read_most_bytes(read),
			       read->is_signed);
	*size += read_most_bytes(read) + sizeof(uint64_t);
	if (read->guard.is_set || (read->count && read->count->kind != VALUE_CONSTANT) ||
	    *size > READ_MAX_BYTES)
		return false;
	if (part->form == DECODE_RUN)
		return is_integer(part->parts->pdata[0]);
	return part->form == DECODE_NUMBER || part->form == DECODE_HEX_DIGITS ||
	       part->form == DECODE_DESCRIBED;
}

bool span_reads_have_like_keys(const struct captures *captures)
{
	g_autofree char *first = NULL;

	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];
		const struct decoder *key = capture->span.key;
		g_autoptr(GString) shape = g_string_new(NULL);
		g_autoptr(GArray) reads = g_array_new(false, false, sizeof(int));

		if (!key)
			continue;
		if (decoder_is_one_text(key)
			    ? key->is_cut
			    : !describe_part(capture->reader, key, shape, &(unsigned){ 0 }))
			return false;
		/* Parts that are one and the same share a read. */
		decoder_collect_reads(key, reads);
		g_string_append_printf(shape, "%u", reads->len);
		first = first ?: g_strdup(shape->str);
		if (!g_str_equal(first, shape->str))
			return false;
	}
	return true;
}
