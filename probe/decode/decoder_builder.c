#include "probe/decode/decoder_builder.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/language.h"

struct decoder *decoder_new(struct decoder decoder)
{
	return g_memdup2(&decoder, sizeof(decoder));
}

struct decoder *decoder_of_unknown(void)
{
	return decoder_new((struct decoder){ .form = DECODE_NONE, .kind = HIT_VALUE_UNAVAILABLE });
}

static struct decoder *new_whole(enum hit_value_kind kind)
{
	return decoder_new(
		(struct decoder){ .form = DECODE_PARTS, .kind = kind, .parts = decoder_array() });
}

struct decoder *decoder_refuse(const char *reason, GError **error)
{
	g_set_error_literal(error, FAILURE, FAILURE_REFUSED, reason);
	return NULL;
}

struct decoder *decoder_with_read(struct builder *builder, struct decoder decoder, struct read read,
				  GError **error)
{
	if (builder->run) {
		builder->run->needs_reads = true;
		return decoder_refuse("lies outside the elements of the slice", error);
	}
	if (evaluate_is_needed(read.value) || evaluate_is_needed(read.count))
		return decoder_refuse(
			"is at a place that the kernel cannot compute, as that takes text or another hit",
			error);
	if (builder->decoding->spares_vectors && read_has_vector(builder->reader, read.value))
		return decoder_refuse("is in a vector register, which --calls does not read",
				      error);
	read.guard = builder->guard;
	read.depth = builder->walks;
	read.is_hidden = builder->decoding->is_hidden || builder->is_operand;
	decoder.read = read_find(builder->reader, &read);
	if (decoder.read < 0)
		decoder.read = read_add(builder->reader, read, error);
	return decoder.read < 0 ? NULL : decoder_new(decoder);
}

/* HIT_VALUE_UNAVAILABLE for a type that is not one number. */
static enum hit_value_kind number_kind(const struct type *type)
{
	if (!type->size || type->size > sizeof(uint64_t) || (type->size & (type->size - 1)))
		return HIT_VALUE_UNAVAILABLE;
	if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
		return HIT_VALUE_POINTER;
	if (type->kind == TYPE_BOOL)
		return HIT_VALUE_BOOL;
	if (type->kind == TYPE_FLOAT && type->size >= sizeof(float))
		return HIT_VALUE_FLOAT;
	if (!type_is_scalar(type))
		return HIT_VALUE_UNAVAILABLE;
	return type->display == DISPLAY_HEX ? HIT_VALUE_HEX
	       : type->is_signed	    ? HIT_VALUE_SIGNED
					    : HIT_VALUE_UNSIGNED;
}

static bool is_outside_element(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_LOAD
		       ? node->left->kind != VALUE_CONSTANT
		       : node->kind != VALUE_CONSTANT && node->kind != VALUE_BITS &&
				 node->kind != VALUE_OPERATION;
}

struct decoder *decoder_of_lent(int position, struct type *type)
{
	return decoder_new(
		(struct decoder){ .form = DECODE_PARTNER, .read = position, .type = type });
}

/* An address of the probed file is named without a look at the process, which may have ended. */
static struct decoder *add_bias(struct builder *builder, struct decoder *number)
{
	struct binary *binary = builder->reader->where.binary;

	if (!number || number->type->display != DISPLAY_SYMBOL || binary->kind != BINARY_USER)
		return number;

	g_autoptr(value) bias =
		value_typed(value_address(0), type_integer(builder->machine->word_size, false));

	number->binary = binary;
	number->key = builder->run ? NULL : decoder_build_plain(builder, bias, NULL);
	return number;
}

static struct decoder *build_number(struct builder *builder, const struct value *value,
				    GError **error)
{
	struct type *type = value->type;
	struct decoder number = {
		.form = DECODE_NUMBER, .kind = number_kind(type), .size = type->size, .type = type
	};
	struct read read = { READ_NUMBER, value, .size = number.size,
			     .is_signed = number.kind == HIT_VALUE_SIGNED };

	if (number.kind == HIT_VALUE_UNAVAILABLE)
		return decoder_refuse("has a type that cannot be shown", error);
	if (evaluate_is_needed(value))
		return add_bias(builder, decoder_build_computed(builder, number, value, error));
	if (!builder->run || value_any(value, is_outside_element, NULL))
		return add_bias(builder, decoder_with_read(builder, number, read, error));
	number.form = DECODE_COMPUTED;
	number.tree = value_ref(value);
	return add_bias(builder, decoder_new(number));
}

static struct decoder *build_wide(struct builder *builder, const struct value *value,
				  GError **error)
{
	g_autoptr(value) halves =
		value_typed(value_ref(value), type_array_of(type_integer(sizeof(uint64_t), false),
							    2, DISPLAY_NATURAL));
	g_autoptr(decoder) wide =
		new_whole(value->type->is_signed ? HIT_VALUE_SIGNED : HIT_VALUE_UNSIGNED);

	if (value->field_width)
		return decoder_refuse("has a type that cannot be shown", error);
	wide->form = DECODE_WIDE;
	for (int i = 0; i < 2; i++) {
		g_autoptr(value) half = access_element(builder->machine, halves,
						       builder->machine->big_endian ? 1 - i : i);
		struct decoder *part = decoder_build_plain(builder, half, error);

		if (!part)
			return NULL;
		g_ptr_array_add(wide->parts, part);
	}
	return g_steal_pointer(&wide);
}

static struct decoder *build_character(struct builder *builder, const struct value *value,
				       GError **error)
{
	struct decoder *byte = build_number(builder, value, error);
	struct decoder *text = byte ? new_whole(HIT_VALUE_TEXT) : NULL;

	if (text) {
		text->form = DECODE_CHARACTERS;
		g_ptr_array_add(text->parts, byte);
	}
	return text;
}

bool decoder_add_part(struct builder *builder, struct decoder *whole, const struct pretty *shown,
		      GError **first_error)
{
	if (++builder->parts > DECODER_MAX_PARTS) {
		whole->is_cut = true;
		return false;
	}

	struct decoder *part =
		decoder_build_pretty(builder, shown, *first_error ? NULL : first_error);

	whole->is_cut = builder->reader->is_full;
	if (whole->is_cut && (!part || !part->parts)) {
		decoder_free(part);
		return false;
	}
	part = part ?: decoder_of_unknown();
	part->name = g_strdup(shown->name);
	part->is_optional = shown->is_optional;
	g_ptr_array_add(whole->parts, part);
	return !whole->is_cut;
}

static bool add_value(struct builder *builder, struct decoder *whole, const char *name,
		      struct value *value, GError **first_error)
{
	return decoder_add_part(
		builder, whole,
		&(struct pretty){ .kind = PRETTY_VALUE, .name = name, .value = value },
		first_error);
}

static bool has_any_part(const struct decoder *whole)
{
	for (guint i = 0; i < whole->parts->len; i++)
		if (((const struct decoder *)whole->parts->pdata[i])->kind != HIT_VALUE_UNAVAILABLE)
			return true;
	return false;
}

struct decoder *decoder_finish(struct decoder *whole, GError *first_error, GError **error)
{
	if (!first_error || has_any_part(whole)) {
		g_clear_error(&first_error);
		return whole;
	}
	decoder_free(whole);
	g_propagate_error(error, first_error);
	return NULL;
}

/* The class that a member comes from. */
struct member_origin {
	struct type *class;
	unsigned distance; /* in bases */
};

/* One struct, with all that it inherits. */
struct object {
	struct decoder *whole;
	GArray *origins; /* one for each of its parts */
	GHashTable *virtual_bases; /* several ways may lead to one of these, and it is there once */
	GError *first_error;
};

/* The members of bases, and of anonymous structs and unions, count as the object's own. */
static bool add_members(struct builder *builder, struct object *all, const struct value *object,
			struct member_origin origin)
{
	struct decoder *whole = all->whole;
	size_t count;
	const struct member *members = type_members(object->type, &count);
	bool has_room = ++builder->depth <= DECODER_MAX_DEPTH;

	whole->is_cut |= !has_room;
	for (size_t i = 0; has_room && i < count; i++) {
		if (members[i].kind == MEMBER_STATIC ||
		    (builder->is_pretty && g_str_has_prefix(members[i].name ?: "", "_vptr")) ||
		    (members[i].kind == MEMBER_VIRTUAL_BASE &&
		     !g_hash_table_add(all->virtual_bases, type_name(members[i].type))))
			continue;

		g_autoptr(value) part = access_member(builder->machine, object, &members[i]);
		struct member_origin base = { part->type, origin.distance + 1 };

		if (members[i].name && members[i].kind == MEMBER_FIELD)
			has_room =
				add_value(builder, whole, members[i].name, part, &all->first_error);
		else if (part->type->kind == TYPE_STRUCT)
			has_room = ++builder->parts <= DECODER_MAX_PARTS &&
				   add_members(builder, all, part,
					       members[i].kind == MEMBER_FIELD ? origin : base);
		if (all->origins->len < whole->parts->len)
			g_array_append_val(all->origins, origin);
	}
	builder->depth--;
	return has_room;
}

/* `Base::id`; and `Base::id#2` where that is taken too, as when a base is inherited twice. */
static char *qualified_name(const char *name, struct member_origin origin, GHashTable *taken)
{
	g_autofree char *stem = origin.distance && origin.class->tag
					? g_strconcat(origin.class->tag, "::", name, NULL)
					: g_strdup(name);
	char *qualified = g_strdup(stem);

	for (unsigned number = 2; g_hash_table_contains(taken, qualified); number++) {
		g_free(qualified);
		qualified = g_strdup_printf("%s#%u", stem, number);
	}
	return qualified;
}

/* Of members with one name, the one nearest to the object's own class hides the others. */
static void rename_hidden_members(const struct object *all)
{
	const GPtrArray *parts = all->whole->parts;
	const struct member_origin *origins = (const void *)all->origins->data;
	g_autoptr(GHashTable) keepers =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < parts->len; i++) {
		const char *name = ((const struct decoder *)parts->pdata[i])->name;
		const struct member_origin *keeper = g_hash_table_lookup(keepers, name);

		if (!keeper || origins[i].distance <= keeper->distance)
			g_hash_table_insert(keepers, g_strdup(name), (void *)&origins[i]);
	}
	for (guint i = 0; i < parts->len; i++) {
		struct decoder *part = parts->pdata[i];

		if (g_hash_table_lookup(keepers, part->name) == &origins[i])
			continue;

		g_autofree char *name = part->name;

		part->name = qualified_name(name, origins[i], keepers);
		g_hash_table_insert(keepers, g_strdup(part->name), NULL);
	}
}

static struct decoder *build_struct(struct builder *builder, const struct value *object,
				    GError **error)
{
	if (object->type->is_opaque)
		return decoder_refuse("is of a type that the debug info only declares", error);

	g_autoptr(GArray) origins = g_array_new(false, false, sizeof(struct member_origin));
	g_autoptr(GHashTable) virtual_bases =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct object all = { new_whole(HIT_VALUE_STRUCT), origins, virtual_bases, NULL };

	add_members(builder, &all, object, (struct member_origin){ object->type, 0 });
	rename_hidden_members(&all);
	return decoder_finish(all.whole, all.first_error, error);
}

/* Elements that lie one after another are read at once, and told apart here. */
static struct decoder *build_run(struct builder *builder, const struct value *array,
				 enum decoder_form form, struct read read, GError **error)
{
	struct type *type = type_target(array->type);
	g_autoptr(value) first = value_typed(value_load(value_constant(0), type->size), type);
	struct builder inner = decoder_inner(builder);
	struct run trial = { 0 };
	g_autoptr(GError) cause = NULL;

	inner.run = &trial;
	inner.parts = 0;

	g_autoptr(decoder) element =
		form == DECODE_RUN ? decoder_build(&inner, first, &cause) : NULL;

	if (trial.needs_reads && array->kind == VALUE_SLICE &&
	    (builder->is_pretty || builder->reader->unpack_element || !element))
		return decoder_build_each(builder, array, error);
	if (cause) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return NULL;
	}
	read.kind = READ_BYTES;
	read.value = array->left;
	read.element_size = type->size;
	read.in_user_memory = array->in_user_memory;

	struct decoder *run = decoder_with_read(
		builder,
		(struct decoder){ .form = form,
				  .kind = element ? HIT_VALUE_ARRAY : HIT_VALUE_TEXT,
				  .size = type->size },
		read, error);

	if (run && element) {
		run->parts = decoder_array();
		g_ptr_array_add(run->parts, g_steal_pointer(&element));
	}
	return run;
}

static struct decoder *build_slice(struct builder *builder, const struct value *slice,
				   GError **error)
{
	enum type_display display = slice->type->display;
	uint64_t size = type_target(slice->type)->size;

	if (builder->run) {
		builder->run->needs_reads = true;
		return decoder_refuse("lies outside the elements of the slice", error);
	}
	if (!size)
		return decoder_refuse("has elements of no known size", error);
	if (size > READ_MAX_BYTES)
		return decoder_refuse(
			"has elements that are too large for a slice; name one, and its members",
			error);
	if (display == DISPLAY_TEXT && size > 1)
		return decoder_build_wide_text(builder, slice, error);
	return build_run(
		builder, slice,
		display == DISPLAY_TEXT	 ? DECODE_TEXT
		: display == DISPLAY_HEX ? DECODE_HEX_DIGITS
					 : DECODE_RUN,
		(struct read){ .count = slice->right, .size = READ_MAX_BYTES / size * size },
		error);
}

static struct decoder *build_elements(struct builder *builder, const struct value *array,
				      unsigned count, GError **error)
{
	struct decoder *whole = new_whole(HIT_VALUE_ARRAY);
	GError *first_error = NULL;

	builder->depth++;
	for (unsigned i = 0; i < count && builder->depth <= DECODER_MAX_DEPTH; i++) {
		g_autoptr(value) part = access_element(builder->machine, array, i);

		if (!add_value(builder, whole, NULL, part, &first_error))
			break;
	}
	builder->depth--;
	whole->is_cut |= whole->parts->len < count;
	if (type_is_character(type_target(array->type)) && !first_error) {
		whole->kind = HIT_VALUE_TEXT;
		whole->form = DECODE_CHARACTERS;
	}
	return decoder_finish(whole, first_error, error);
}

static struct decoder *build_array(struct builder *builder, const struct value *array,
				   GError **error)
{
	struct type *type = type_target(array->type);
	unsigned count = MIN(array->type->count, type_is_character(type) ? DECODER_MAX_CHARACTERS
									 : DECODER_MAX_ELEMENTS);
	struct decoder *whole = NULL;
	g_autoptr(value) length = value_constant(array->type->count);

	if (array->type->display == DISPLAY_IPV6)
		return decoder_with_read(builder,
					 (struct decoder){ .form = DECODE_DESCRIBED,
							   .kind = HIT_VALUE_TEXT,
							   .type = array->type },
					 (struct read){ READ_BYTES, array->left, .size = count,
							.element_size = 1,
							.in_user_memory = array->in_user_memory },
					 error);
	if (builder->is_operand && count < array->type->count && array->kind == VALUE_LOAD)
		return build_run(builder, array, DECODE_TEXT_TO_NUL,
				 (struct read){ .count = length,
						.size = MIN(length->number, READ_MAX_BYTES) },
				 error);
	if (!count)
		return decoder_refuse(
			"is an array of no known length; name an element, or give a :TYPE[N]",
			error);
	if (number_kind(type) != HIT_VALUE_UNAVAILABLE && array->kind == VALUE_LOAD &&
	    array->size >= array->type->size)
		whole = build_run(builder, array,
				  type_is_character(type) ? DECODE_TEXT_TO_NUL : DECODE_RUN,
				  (struct read){ .size = count * type->size }, NULL);
	whole = whole ?: build_elements(builder, array, count, error);
	if (whole)
		whole->is_cut |= count < array->type->count;
	if (whole && builder->is_pretty && array->type->language)
		whole->notation = array->type->language->array_notation;
	return whole;
}

/* Go's and Rust's strings. NULL for any other value. */
static struct value *counted_text(const struct machine *machine, const struct value *value)
{
	g_auto(sequence) text = { 0 };

	if (!language_sequence(machine, value, &text) || !text.is_text || text.is_class)
		return NULL;
	return language_slice(&text, type_array_of(type_integer(1, false), 0, DISPLAY_TEXT));
}

bool decoder_is_text(const struct machine *machine, const struct value *value)
{
	g_autoptr(value) counted = counted_text(machine, value);

	return counted || value->kind == VALUE_SLICE || value->type->kind == TYPE_STRING;
}

struct decoder *decoder_build_plain(struct builder *builder, const struct value *given,
				    GError **error)
{
	g_autoptr(value) counted = counted_text(builder->machine, given);
	const struct value *value = counted ?: given;
	const struct type *type = value->type;
	struct decoder text = { .form = DECODE_TEXT, .kind = HIT_VALUE_TEXT };

	if (value->kind == VALUE_UNAVAILABLE)
		return decoder_refuse(value->reason, error);
	if (value->kind == VALUE_SLICE)
		return build_slice(builder, value, error);
	if (type->kind == TYPE_STRING)
		return decoder_with_read(builder, text,
					 (struct read){ READ_STRING, value, .size = READ_MAX_BYTES,
							.in_user_memory = type->in_user_memory },
					 error);
	if (type->display == DISPLAY_BY_KERNEL)
		return decoder_with_read(
			builder, text,
			(struct read){ READ_BY_KERNEL, value, .kernel_type = type->name }, error);
	if (type->kind == TYPE_STRUCT)
		return build_struct(builder, value, error);
	if (type->kind == TYPE_ARRAY)
		return build_array(builder, value, error);
	if (type->kind == TYPE_INTEGER && type->size == 2 * sizeof(uint64_t) && !type->is_swapped)
		return build_wide(builder, value, error);
	return (type->display == DISPLAY_TEXT ? build_character : build_number)(builder, value,
										error);
}

struct builder decoder_inner(const struct builder *builder)
{
	struct builder inner = *builder;

	inner.depth++;
	return inner;
}

static struct builder builder_for(const struct decoding *decoding)
{
	return (struct builder){ decoding, decoding->reader,
				 decoding->reader->where.binary->machine,
				 .is_pretty = decoding->is_pretty };
}

struct decoder *decoder_of(const struct decoding *decoding, const struct value *value,
			   GError **error)
{
	struct builder builder = builder_for(decoding);

	return decoder_build(&builder, value, error);
}

struct decoder *decoder_of_condition(const struct decoding *decoding, const struct value *truth,
				     GError **error)
{
	struct builder builder = builder_for(decoding);

	return decoder_build_computed(
		&builder, (struct decoder){ .kind = HIT_VALUE_SIGNED, .size = sizeof(int) }, truth,
		error);
}
