/* From the readings of a hit to its values. */
#include "probe/hit/decoder.h"
#include "tracefs/kallsyms.h"

#include <string.h>

struct source {
	struct reading *readings;
	struct bytes element; /* of the run that is being read */
};

/* The hit is from this machine, so its bytes are in this machine's order. */
static bool load(struct bytes element, uint64_t offset, uint64_t size, uint64_t *number)
{
	*number = 0;
	if (size > sizeof(*number) || offset > element.size || size > element.size - offset)
		return false;
	memcpy((char *)number + (G_BYTE_ORDER == G_BIG_ENDIAN ? sizeof(*number) - size : 0),
	       element.data + offset, size);
	return true;
}

static bool compute(const struct value *tree, struct bytes element, uint64_t *number)
{
	uint64_t left = 0, right = 0;

	if (tree->left && !compute(tree->left, element, &left))
		return false;
	if (tree->right && (left || tree->operation != OP_IF) &&
	    !compute(tree->right, element, &right))
		return false;
	if (tree->kind == VALUE_LOAD)
		return load(element, left, tree->size, number);
	if (tree->kind == VALUE_OPERATION)
		return value_compute(tree->operation, left, right, number);
	if (tree->kind != VALUE_BITS) {
		*number = tree->number;
		return true;
	}
	return value_compute(tree->is_signed ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT,
			     left << (64 - tree->number - tree->size), 64 - tree->size, number);
}

static bool read_bits(const struct decoder *decoder, const struct source *source, uint64_t *number)
{
	if (decoder->form == DECODE_NUMBER) {
		*number = source->readings[decoder->read].number;
		return source->readings[decoder->read].is_read;
	}
	if (!compute(decoder->tree, source->element, number))
		return false;
	*number = read_extend(*number, decoder->size, decoder->kind == HIT_VALUE_SIGNED);
	return true;
}

static void read_real(struct hit_value *value, unsigned size)
{
	uint32_t bits = value->number;
	float single;

	memcpy(&single, &bits, sizeof(single));
	memcpy(&value->real, &value->number, sizeof(value->real));
	value->is_single = size == sizeof(single);
	if (value->is_single)
		value->real = single;
}

static bool read_number(const struct decoder *decoder, const struct source *source,
			struct hit_value *value)
{
	if (!read_bits(decoder, source, &value->number))
		return false;
	value->size = decoder->size;
	value->is_duration = decoder->is_duration;
	if (decoder->kind == HIT_VALUE_FLOAT)
		read_real(value, decoder->size);
	if (decoder->enumeration)
		value->label = type_enumerator(decoder->enumeration, value->number);
	if (decoder->is_kernel_symbol) {
		const struct kallsym *symbol = kallsyms_at(value->number);

		value->label = symbol && symbol->address == value->number ? symbol->name : NULL;
	}
	return true;
}

static bool read_characters(const struct decoder *decoder, const struct source *source,
			    struct hit_value *value)
{
	uint64_t byte;

	value->text = g_string_new(NULL);
	for (guint i = 0; i < decoder->parts->len; i++) {
		if (!read_bits(decoder->parts->pdata[i], source, &byte))
			return false;
		if (!byte) {
			value->is_cut = false;
			break;
		}
		g_string_append_c(value->text, (char)byte);
	}
	return true;
}

static void read_text(enum decoder_form form, struct bytes bytes, struct hit_value *value)
{
	size_t length = form == DECODE_TEXT_TO_NUL ? strnlen((const char *)bytes.data, bytes.size)
						   : bytes.size;

	value->is_cut &= length == bytes.size;
	value->text = g_string_sized_new(length);
	if (form != DECODE_HEX_DIGITS)
		g_string_append_len(value->text, (const char *)bytes.data, (gssize)length);
	for (size_t i = 0; form == DECODE_HEX_DIGITS && i < length; i++)
		g_string_append_printf(value->text, "%02x", bytes.data[i]);
}

static void read_value(const struct decoder *decoder, const struct source *source,
		       struct hit_value *value);

static bool read_bytes(const struct decoder *decoder, const struct source *source,
		       struct hit_value *value)
{
	const struct reading *reading = &source->readings[decoder->read];

	if (!reading->is_read)
		return false;
	value->is_cut |= reading->is_cut;
	if (decoder->form != DECODE_RUN) {
		read_text(decoder->form, reading->bytes, value);
		return true;
	}
	value->parts = hit_value_array();
	for (size_t at = 0; at + decoder->size <= reading->bytes.size; at += decoder->size)
		read_value(decoder->parts->pdata[0],
			   &(struct source){ source->readings,
					     { reading->bytes.data + at, decoder->size } },
			   hit_value_add(value->parts, NULL));
	return true;
}

/* Elements of which none could be read are one fault, as a run of them would be. */
static bool read_each(const struct decoder *decoder, const struct source *source,
		      struct hit_value *value)
{
	const struct reading *reading = &source->readings[decoder->read];
	bool any_read = !reading->elements;

	value->is_cut |= reading->is_cut;
	value->parts = hit_value_array();
	for (unsigned i = 0; reading->is_read && i < reading->elements; i++) {
		struct hit_value *element = hit_value_add(value->parts, NULL);

		decoder->reader->unpack_element(decoder->reader, decoder->read, i,
						source->readings);
		read_value(decoder->parts->pdata[0], source, element);
		any_read |= element->kind != HIT_VALUE_FAULT;
	}
	return reading->is_read && any_read;
}

/* A discriminant that no variant has is garbage, and so a fault. */
static bool read_choice(const struct decoder *decoder, const struct source *source,
			struct hit_value *value)
{
	const struct decoder *chosen = NULL;
	uint64_t number;

	if (!read_bits(decoder->key, source, &number))
		return false;
	for (guint i = 0; i < decoder->parts->len; i++) {
		const struct decoder *each = decoder->parts->pdata[i];

		if (each->is_default ? !chosen : each->number == number)
			chosen = each;
	}
	if (!chosen)
		return false;
	read_value(chosen, source, value);
	value->name = decoder->name;
	return true;
}

static void read_joined(const struct decoder *decoder, const struct source *source,
			struct hit_value *value)
{
	g_autoptr(GArray) parts = hit_value_array();

	value->text = g_string_new(decoder->title);
	for (guint i = 0;
	     i < decoder->parts->len && value->kind == HIT_VALUE_TEXT && !value->is_cut; i++) {
		struct hit_value *part = hit_value_add(parts, NULL);

		read_value(decoder->parts->pdata[i], source, part);
		value->kind = part->kind;
		value->is_cut = part->is_cut;
		if (part->kind == HIT_VALUE_TEXT)
			g_string_append_len(value->text, part->text->str, (gssize)part->text->len);
	}
}

static bool read_name(const struct decoder *decoder, const struct source *source,
		      struct hit_value *value)
{
	uint64_t number;
	g_autofree char *name = read_bits(decoder->key, source, &number)
					? decoder->describe(decoder->context, number)
					: NULL;

	value->text = g_string_new(name);
	return name;
}

/* An object of which nothing could be read is one fault, not one for each member. */
static bool read_parts(const struct decoder *decoder, const struct source *source,
		       struct hit_value *value)
{
	bool any_read = false, any_fault = false;

	value->parts = hit_value_array();
	for (guint i = 0; i < decoder->parts->len; i++) {
		struct hit_value *part = hit_value_add(value->parts, NULL);

		read_value(decoder->parts->pdata[i], source, part);
		any_fault |= part->kind == HIT_VALUE_FAULT;
		any_read |= part->kind != HIT_VALUE_FAULT && part->kind != HIT_VALUE_UNAVAILABLE;
		if (part->kind == HIT_VALUE_UNAVAILABLE &&
		    ((const struct decoder *)decoder->parts->pdata[i])->is_optional)
			g_array_set_size(value->parts, value->parts->len - 1);
	}
	return any_read || !any_fault || decoder->kind == HIT_VALUE_WORD;
}

static bool read_any(const struct decoder *decoder, const struct source *source,
		     struct hit_value *value)
{
	switch (decoder->form) {
	case DECODE_NONE:
		return true;
	case DECODE_NUMBER:
	case DECODE_COMPUTED:
		return read_number(decoder, source, value);
	case DECODE_PARTS:
		return read_parts(decoder, source, value);
	case DECODE_CHARACTERS:
		return read_characters(decoder, source, value);
	case DECODE_EACH:
		return read_each(decoder, source, value);
	case DECODE_CHOICE:
		return read_choice(decoder, source, value);
	case DECODE_JOINED:
		read_joined(decoder, source, value);
		return true;
	case DECODE_NAME:
		return read_name(decoder, source, value);
	default:
		return read_bytes(decoder, source, value);
	}
}

static void read_value(const struct decoder *decoder, const struct source *source,
		       struct hit_value *value)
{
	*value = (struct hit_value){ .kind = decoder->kind,
				     .name = decoder->name,
				     .is_cut = decoder->is_cut,
				     .title = decoder->title,
				     .notation = decoder->notation };
	if (!read_any(decoder, source, value))
		value->kind = HIT_VALUE_FAULT;
}

void decoder_read(const struct decoder *decoder, struct reading *readings, struct hit_value *value)
{
	read_value(decoder, &(struct source){ .readings = readings }, value);
}
