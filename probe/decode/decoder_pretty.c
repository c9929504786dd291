/* The decoders of what a language's table makes of a value: containers, variants and the like. */
#include "dwarf/base/failure.h"
#include "dwarf/lang/language.h"
#include "probe/decode/decoder_builder.h"

/*
 * Of a container that is a member, one that nobody has named, and one within another. The verifier
 * follows every turn of their loops, which takes the time of a start and has a limit.
 */
#define MAX_MEMBER_ELEMENTS 32
#define MAX_BRIEF_ELEMENTS 16
#define MAX_INNER_ELEMENTS 8
/* References may lead round in a circle. One beyond these is shown as a pointer. */
#define MAX_REFERENCES 4

static struct decoder *new_whole(enum decoder_form form, enum hit_value_kind kind,
				 const struct pretty *shown)
{
	return decoder_new((struct decoder){ .form = form,
					     .kind = kind,
					     .parts = decoder_array(),
					     .title = shown->title,
					     .notation = shown->notation });
}

/* For lack of room, so the hit names the field as cut. */
static struct decoder *new_left_out(void)
{
	return decoder_new((struct decoder){ .kind = HIT_VALUE_UNAVAILABLE, .is_cut = true });
}

static struct decoder *new_unavailable(const struct builder *builder)
{
	return decoder_new((struct decoder){ .kind = HIT_VALUE_UNAVAILABLE,
					     .is_cut = builder->reader->is_full ||
						       builder->parts > DECODER_MAX_PARTS });
}

static struct decoder *build_parts(struct builder *builder, const struct pretty *shown,
				   enum hit_value_kind kind, GError **error)
{
	struct decoder *whole = new_whole(DECODE_PARTS, kind, shown);
	GError *first_error = NULL;

	builder->depth++;
	for (guint i = 0; i < shown->parts->len && builder->depth <= DECODER_MAX_DEPTH; i++)
		if (!decoder_add_part(builder, whole, shown->parts->pdata[i], &first_error))
			break;
	builder->depth--;
	whole->is_cut = whole->parts->len < shown->parts->len;
	return decoder_finish(whole, first_error, error);
}

/* Which variant it is says something, even if what that holds cannot be had. */
static struct decoder *build_word(struct builder *builder, const struct pretty *shown)
{
	struct decoder *word = new_whole(DECODE_PARTS, HIT_VALUE_WORD, shown);

	if (!shown->parts->len)
		return word;

	const struct pretty *held = shown->parts->pdata[0];
	bool has_room =
		++builder->depth <= DECODER_MAX_DEPTH && ++builder->parts <= DECODER_MAX_PARTS;
	struct decoder *part = has_room ? decoder_build_pretty(builder, held, NULL) : NULL;

	builder->depth--;
	part = part ?: new_unavailable(builder);
	part->name = g_strdup(held->name);
	g_ptr_array_add(word->parts, part);
	return word;
}

static struct decoder *build_text(struct builder *builder, const struct pretty *shown,
				  GError **error)
{
	g_autoptr(decoder) text = new_whole(DECODE_JOINED, HIT_VALUE_TEXT, shown);

	for (guint i = 0; i < shown->parts->len; i++) {
		struct decoder *part = decoder_build_pretty(builder, shown->parts->pdata[i], error);

		if (!part)
			return NULL;
		g_ptr_array_add(text->parts, part);
	}
	return g_steal_pointer(&text);
}

/* NULL unless `shown->value` is a number that can be had. */
static struct decoder *new_keyed(struct builder *builder, const struct pretty *shown,
				 enum decoder_form form, enum hit_value_kind kind, GError **error)
{
	g_autoptr(decoder) key = decoder_build_plain(builder, shown->value, error);

	if (key && key->form != DECODE_NUMBER && key->form != DECODE_COMPUTED)
		return decoder_refuse("has a type that cannot be shown", error);

	struct decoder *keyed = key ? new_whole(form, kind, shown) : NULL;

	if (keyed) {
		keyed->key = g_steal_pointer(&key);
		keyed->describe = shown->describe;
		keyed->context = shown->context;
	}
	return keyed;
}

/* The default has all numbers outside those of the others, if these leave no gap. */
static struct read_guard guard_of(const struct pretty *choice, const struct pretty *chosen, int key)
{
	struct read_guard guard = { true, key, chosen->number, chosen->number, chosen->is_default };
	guint others = 0;

	for (guint i = 0; chosen->is_default && i < choice->parts->len; i++) {
		const struct pretty *each = choice->parts->pdata[i];

		if (each->is_default)
			continue;
		guard.first = others ? MIN(guard.first, each->number) : each->number;
		guard.last = others ? MAX(guard.last, each->number) : each->number;
		others++;
	}
	/* The default's own place among the variants may be left free. */
	guard.is_set = !chosen->is_default || (others && guard.last - guard.first <= others);
	return guard;
}

/* Every case is kept, however little room there is: without one, the default would pass for it. */
static struct decoder *build_choice(struct builder *builder, const struct pretty *shown,
				    GError **error)
{
	struct decoder *choice = new_keyed(builder, shown, DECODE_CHOICE, HIT_VALUE_WORD, error);
	struct read_guard outer = builder->guard;

	for (guint i = 0; choice && i < shown->parts->len; i++) {
		const struct pretty *each = shown->parts->pdata[i];
		struct read_guard guard = guard_of(shown, each, choice->key->read);

		builder->guard = guard.is_set && choice->key->form == DECODE_NUMBER ? guard : outer;

		struct decoder *part =
			decoder_build_pretty(builder, each, NULL) ?: new_unavailable(builder);

		part->number = each->number;
		part->is_default = each->is_default;
		g_ptr_array_add(choice->parts, part);
	}
	builder->guard = outer;
	return choice;
}

static unsigned most_elements(const struct builder *builder)
{
	return builder->walks		     ? MAX_INNER_ELEMENTS
	       : builder->decoding->is_brief ? MAX_BRIEF_ELEMENTS
	       : builder->depth		     ? MAX_MEMBER_ELEMENTS
					     : DECODER_MAX_ELEMENTS;
}

/* Settles for fewer elements where the engine has no room for all. */
static struct decoder *add_walk(struct builder *builder, struct read each, GError **error)
{
	struct decoder form = { .form = DECODE_EACH,
				.kind = HIT_VALUE_ARRAY,
				.reader = builder->reader };
	struct decoder *whole = NULL;

	for (each.size = most_elements(builder); !whole && each.size; each.size /= 2)
		whole = decoder_with_read(builder, form, each, each.size > 1 ? NULL : error);
	return whole;
}

static struct decoder *build_collection(struct builder *builder, const struct pretty *shown,
					GError **error)
{
	const GArray *reads = builder->reader->reads;
	struct read each = { READ_EACH, shown->walk->count, .walk = shown->walk,
			     .body_start = reads->len };
	struct builder inner = decoder_inner(builder);

	if (builder->run)
		return decoder_with_read(builder, (struct decoder){ 0 }, each, error);
	if (!builder->reader->unpack_element) {
		g_set_error_literal(
			error, FAILURE, FAILURE_UNSUPPORTED,
			"has elements that must be visited one by one; that takes --trace, with BPF");
		return NULL;
	}
	if (builder->walks == ITERATOR_MAX_DEPTH)
		return new_left_out();
	inner.walks++;
	inner.guard = (struct read_guard){ 0 };

	g_autoptr(decoder) element = decoder_build_pretty(&inner, shown->parts->pdata[0], error);

	builder->parts = inner.parts;
	each.body_size = reads->len - each.body_start;

	struct decoder *whole =
		element ? add_walk(builder, each, builder->depth ? NULL : error) : NULL;

	if (element && !whole && builder->depth)
		return new_left_out();
	if (whole) {
		whole->notation = shown->notation;
		whole->parts = decoder_array();
		g_ptr_array_add(whole->parts, g_steal_pointer(&element));
	}
	return whole;
}

struct decoder *decoder_build_each(struct builder *builder, const struct value *slice,
				   GError **error)
{
	struct type *type = type_target(slice->type);
	struct iterator *walk = iterator_array(builder->walks, value_ref(slice->right),
					       value_ref(slice->left), type->size);
	struct value *element = iterator_object(walk, ITERATOR_ELEMENT, type);
	g_autoptr(pretty) shown = pretty_collection(
		walk, pretty_value(slice->in_user_memory ? value_in_user_memory(element) : element),
		NULL);

	return build_collection(builder, shown, error);
}

struct decoder *decoder_build_pretty(struct builder *builder, const struct pretty *shown,
				     GError **error)
{
	struct decoder *built;

	switch (shown->kind) {
	case PRETTY_RECORD:
		return build_parts(builder, shown, HIT_VALUE_STRUCT, error);
	case PRETTY_TUPLE:
		return build_parts(builder, shown, HIT_VALUE_ARRAY, error);
	case PRETTY_COLLECTION:
		return build_collection(builder, shown, error);
	case PRETTY_CHOICE:
		return build_choice(builder, shown, error);
	case PRETTY_WORD:
		return build_word(builder, shown);
	case PRETTY_TEXT:
		return build_text(builder, shown, error);
	case PRETTY_NAME:
		return new_keyed(builder, shown, DECODE_NAME, HIT_VALUE_TEXT, error);
	default:
		built = decoder_build(builder, shown->value, error);
		if (built && shown->notation)
			built->notation = shown->notation;
		return built;
	}
}

static struct decoder *build_referent(struct builder *builder, const struct value *reference,
				      GError **error)
{
	g_autoptr(value) referent = access_element(builder->machine, reference, 0);

	if (builder->references == MAX_REFERENCES || referent->type->is_opaque ||
	    referent->type->kind == TYPE_FUNCTION)
		return decoder_build_plain(builder, reference, error);
	builder->references++;

	struct decoder *built = decoder_build(builder, referent, error);

	builder->references--;
	return built;
}

struct decoder *decoder_build(struct builder *builder, const struct value *value, GError **error)
{
	/* A damaged type may be its own member. */
	if (builder->nesting > 2 * DECODER_MAX_DEPTH)
		return new_left_out();
	if (value->kind == VALUE_SHOWN)
		return decoder_build_pretty(builder, pretty_in_value(value), error);
	if (value->kind == VALUE_PARTNER)
		return builder->decoding->lend(builder->decoding, value->earlier, error);
	if (value->kind == VALUE_LENT)
		return decoder_new((struct decoder){
			.form = DECODE_LENT, .read = (int)value->number, .type = value->type });
	if (value->kind == VALUE_UNKNOWN)
		return decoder_of_unknown();
	/* A Rust enum has no plain form. */
	if ((!builder->is_pretty &&
	     (value->type->kind != TYPE_OTHER || !type_has_members(value->type))) ||
	    value->kind == VALUE_UNAVAILABLE)
		return decoder_build_plain(builder, value, error);
	if (language_is_reference(value->type))
		return build_referent(builder, value, error);

	g_autoptr(pretty) shown = language_prettify(builder->machine, value, builder->walks);

	builder->nesting += shown != NULL;

	struct decoder *built = shown ? decoder_build_pretty(builder, shown, error)
				      : decoder_build_plain(builder, value, error);

	builder->nesting -= shown != NULL;
	return built;
}
