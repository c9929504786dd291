#include "probe/trace/decoder.h"

#include "tracefs/kallsyms.h"

#include <string.h>

static bool read_bits(const struct shape *shape, const struct sample *sample, uint64_t *number)
{
	unsigned spare = 64 - 8 * shape->size;

	if (!formula_evaluate(shape->number, sample, number))
		return false;
	*number <<= spare;
	*number = shape->kind == DATUM_SIGNED ? (uint64_t)((int64_t)*number >> spare)
					      : *number >> spare;
	return true;
}

static void read_real(struct datum *datum, unsigned size)
{
	uint32_t bits = datum->number;
	float single;

	memcpy(&single, &bits, sizeof(single));
	memcpy(&datum->real, &datum->number, sizeof(datum->real));
	datum->is_single = size == sizeof(single);
	if (datum->is_single)
		datum->real = single;
}

static bool read_number(const struct shape *shape, const struct sample *sample, struct datum *datum)
{
	if (!read_bits(shape, sample, &datum->number))
		return false;
	if (shape->kind == DATUM_FLOAT)
		read_real(datum, shape->size);
	if (shape->enumeration)
		datum->label = type_enumerator(shape->enumeration, datum->number);
	if (shape->is_kernel_symbol) {
		const struct kallsym *symbol = kallsyms_at(datum->number);

		datum->kind = DATUM_POINTER;
		datum->label = symbol && symbol->address == datum->number ? symbol->name : NULL;
	}
	return true;
}

static bool read_string(const struct shape *shape, const struct sample *sample, struct datum *datum)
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
	datum->text = text ? g_string_new(text) : NULL;
	return text != NULL;
}

static bool read_characters(const struct shape *shape, const struct sample *sample,
			    struct datum *datum)
{
	uint64_t length = shape->parts->len, byte;

	if (shape->source == TEXT_COUNTED && !formula_evaluate(shape->number, sample, &length))
		return false;
	datum->text = g_string_new(NULL);
	datum->is_cut |= length > shape->parts->len;
	for (guint i = 0; i < MIN(length, shape->parts->len); i++) {
		if (!read_bits(shape->parts->pdata[i], sample, &byte))
			return false;
		if (!byte && shape->source == TEXT_CHARACTERS) {
			datum->is_cut = false;
			break;
		}
		g_string_append_c(datum->text, (char)byte);
	}
	return true;
}

/* An object of which nothing could be read is one fault, not one for each member. */
static bool read_parts(const struct shape *shape, const struct sample *sample, struct datum *datum)
{
	bool any_read = false, any_fault = false;

	datum->parts = datum_array();
	for (guint i = 0; i < shape->parts->len; i++) {
		struct datum *part = datum_add(datum->parts, NULL);

		shape_read(shape->parts->pdata[i], sample, part);
		any_fault |= part->kind == DATUM_FAULT;
		any_read |= part->kind != DATUM_FAULT && part->kind != DATUM_UNAVAILABLE;
	}
	return any_read || !any_fault;
}

static bool read_any(const struct shape *shape, const struct sample *sample, struct datum *datum)
{
	if (shape->kind == DATUM_UNAVAILABLE)
		return true;
	if (shape->kind == DATUM_ARRAY || shape->kind == DATUM_STRUCT)
		return read_parts(shape, sample, datum);
	if (shape->kind != DATUM_TEXT)
		return read_number(shape, sample, datum);
	return shape->source == TEXT_STRING ? read_string(shape, sample, datum)
					    : read_characters(shape, sample, datum);
}

void shape_read(const struct shape *shape, const struct sample *sample, struct datum *datum)
{
	*datum =
		(struct datum){ .kind = shape->kind, .name = shape->name, .is_cut = shape->is_cut };
	if (!read_any(shape, sample, datum))
		datum->kind = DATUM_FAULT;
}
