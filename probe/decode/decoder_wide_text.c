/* Text of wchar_t, char16_t or char32_t. It is read as bytes, and converted here. */
#include "dwarf/lang/language.h"
#include "probe/decode/decoder_builder.h"

#include <string.h>

#define SMALLEST_PAGE 4096
#define MAX_TO_NUL 256
#define REPLACEMENT 0xfffd

/* Takes over `address` and `count`. */
static bool add_bytes(struct builder *builder, struct decoder *text, struct value *address,
		      struct value *count, unsigned most, GError **error)
{
	g_autoptr(value) start = address, units = count;
	struct decoder *bytes = decoder_with_read(
		builder, (struct decoder){ .form = DECODE_TEXT, .kind = HIT_VALUE_TEXT },
		(struct read){ READ_BYTES, start, .count = units, .size = most * text->size,
			       .element_size = text->size },
		error);

	if (bytes)
		g_ptr_array_add(text->parts, bytes);
	return bytes;
}

/* Nothing may follow the page in which the text ends, so each page has a read of its own. */
static bool add_pages(struct builder *builder, struct decoder *text, const struct value *address,
		      GError **error)
{
	unsigned most = text->number ? MIN(text->number, MAX_TO_NUL) : MAX_TO_NUL;
	struct value *room = value_operate(
		OP_SUBTRACT, value_constant(SMALLEST_PAGE),
		value_operate(OP_AND, value_ref(address), value_constant(SMALLEST_PAGE - 1)));
	g_autoptr(value) first =
		value_operate(OP_DIVIDE_UNSIGNED, room, value_constant(text->size));

	return add_bytes(builder, text, value_ref(address), value_ref(first), most, error) &&
	       add_bytes(builder, text,
			 value_operate(OP_ADD, value_ref(address),
				       value_operate(OP_MULTIPLY, value_ref(first),
						     value_constant(text->size))),
			 value_operate(OP_SUBTRACT, value_constant(most), value_ref(first)), most,
			 error);
}

struct decoder *decoder_build_wide_text(struct builder *builder, const struct value *slice,
					GError **error)
{
	bool is_to_nul =
		slice->right->kind == VALUE_CONSTANT && slice->right->number & LANGUAGE_UP_TO_NUL;
	g_autoptr(decoder) text = decoder_new((struct decoder){
		.form = is_to_nul ? DECODE_WIDE_TEXT_TO_NUL : DECODE_WIDE_TEXT,
		.kind = HIT_VALUE_TEXT,
		.size = type_target(slice->type)->size,
		.parts = decoder_array(),
		.number = is_to_nul ? slice->right->number - LANGUAGE_UP_TO_NUL : 0 });

	return (is_to_nul ? add_pages(builder, text, slice->left, error)
			  : add_bytes(builder, text, value_ref(slice->left),
				      value_ref(slice->right), READ_MAX_BYTES / text->size, error))
		       ? g_steal_pointer(&text)
		       : NULL;
}

static gunichar unit_at(const GByteArray *bytes, size_t position, unsigned size)
{
	const void *units = bytes->data;

	return size == sizeof(gunichar2) ? ((const gunichar2 *)units)[position]
					 : ((const gunichar *)units)[position];
}

/* glib's own conversions give up at the first unit that is no character, and at a NUL. */
static GString *converted(const GByteArray *bytes, size_t count, unsigned size)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		gunichar unit = unit_at(bytes, i, size),
			 next = i + 1 < count ? unit_at(bytes, i + 1, size) : 0;

		if (size == sizeof(gunichar2) && unit >> 10 == 0xd800 >> 10 &&
		    next >> 10 == 0xdc00 >> 10) {
			unit = 0x10000 + ((unit & 0x3ff) << 10 | (next & 0x3ff));
			i++;
		}
		g_string_append_unichar(text, g_unichar_validate(unit) ? unit : REPLACEMENT);
	}
	return text;
}

bool decoder_read_wide_text(const struct decoder *decoder, const struct decoder_source *source,
			    struct hit_value *value)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	bool is_to_nul = decoder->form == DECODE_WIDE_TEXT_TO_NUL;
	size_t count = 0;

	for (guint i = 0; i < decoder->parts->len && !value->is_cut; i++) {
		const struct reading *reading =
			&source->readings[((const struct decoder *)decoder->parts->pdata[i])->read];

		if (!reading->is_read && !i)
			return false;
		if (reading->is_read)
			g_byte_array_append(bytes, reading->bytes.data, reading->bytes.size);
		value->is_cut = reading->is_cut;
	}
	while (count < bytes->len / decoder->size &&
	       (!is_to_nul || unit_at(bytes, count, decoder->size)))
		count++;
	if (is_to_nul)
		value->is_cut = count == bytes->len / decoder->size && count != decoder->number;
	value->text = converted(bytes, count, decoder->size);
	return true;
}
