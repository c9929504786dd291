#include "probe/trace/decoder.h"

#include "tracefs/kallsyms.h"

#include <string.h>

static bool read_bits(const struct decoder *shape, const struct sample *sample, uint64_t *number)
{
	unsigned spare = 64 - 8 * shape->size;

	if (!formula_evaluate(shape->number, sample, number))
		return false;
	*number <<= spare;
	*number = shape->kind == HIT_VALUE_SIGNED ? (uint64_t)((int64_t)*number >> spare)
						  : *number >> spare;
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

static bool read_number(const struct decoder *shape, const struct sample *sample,
			struct hit_value *value)
{
	if (!read_bits(shape, sample, &value->number))
		return false;
	if (shape->kind == HIT_VALUE_FLOAT)
		read_real(value, shape->size);
	if (shape->enumeration)
		value->label = type_enumerator(shape->enumeration, value->number);
	if (shape->is_kernel_symbol) {
		const struct kallsym *symbol = kallsyms_at(value->number);

		value->kind = HIT_VALUE_POINTER;
		value->label = symbol && symbol->address == value->number ? symbol->name : NULL;
	}
	return true;
}

static bool read_string(const struct decoder *shape, const struct sample *sample,
			struct hit_value *value)
{
	struct layout_field field = sample->args[shape->arg];
	uint64_t address;

	field.offset += shape->index * sizeof(uint32_t);
	if (shape->number && !formula_evaluate(shape->number, sample, &address))
		return false;

	const char *text = layout_string(sample->record, field);

	/* When a load on the way to a string fails, its field is left pointing at the next string.
	 */
	for (guint i = shape->arg + 1; text && i < sample->arg_count; i++)
		if (sample->args[i].is_string &&
		    layout_string(sample->record, sample->args[i]) == text)
			return false;
	value->text = text ? g_string_new(text) : NULL;
	return text != NULL;
}

static bool read_characters(const struct decoder *shape, const struct sample *sample,
			    struct hit_value *value)
{
	uint64_t length = shape->parts->len, byte;

	if (shape->source == TEXT_COUNTED && !formula_evaluate(shape->number, sample, &length))
		return false;
	value->text = g_string_new(NULL);
	value->is_cut |= length > shape->parts->len;
	for (guint i = 0; i < MIN(length, shape->parts->len); i++) {
		if (!read_bits(shape->parts->pdata[i], sample, &byte))
			return false;
		if (!byte && shape->source == TEXT_CHARACTERS) {
			value->is_cut = false;
			break;
		}
		g_string_append_c(value->text, (char)byte);
	}
	return true;
}

/* An object of which nothing could be read is one fault, not one for each member. */
static bool read_parts(const struct decoder *shape, const struct sample *sample,
		       struct hit_value *value)
{
	bool any_read = false, any_fault = false;

	value->parts = hit_value_array();
	for (guint i = 0; i < shape->parts->len; i++) {
		struct hit_value *part = hit_value_add(value->parts, NULL);

		decoder_read(shape->parts->pdata[i], sample, part);
		any_fault |= part->kind == HIT_VALUE_FAULT;
		any_read |= part->kind != HIT_VALUE_FAULT && part->kind != HIT_VALUE_UNAVAILABLE;
	}
	return any_read || !any_fault;
}

static bool read_any(const struct decoder *shape, const struct sample *sample,
		     struct hit_value *value)
{
	if (shape->kind == HIT_VALUE_UNAVAILABLE)
		return true;
	if (shape->kind == HIT_VALUE_ARRAY || shape->kind == HIT_VALUE_STRUCT)
		return read_parts(shape, sample, value);
	if (shape->kind != HIT_VALUE_TEXT)
		return read_number(shape, sample, value);
	return shape->source == TEXT_STRING ? read_string(shape, sample, value)
					    : read_characters(shape, sample, value);
}

void decoder_read(const struct decoder *shape, const struct sample *sample, struct hit_value *value)
{
	*value = (struct hit_value){ .kind = shape->kind,
				     .name = shape->name,
				     .is_cut = shape->is_cut };
	if (!read_any(shape, sample, value))
		value->kind = HIT_VALUE_FAULT;
}
