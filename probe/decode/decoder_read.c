/* From the readings of a hit to its values. */
#include "dwarf/lang/display.h"
#include "probe/base/cgroups.h"
#include "probe/decode/decoder.h"
#include "probe/decode/symbolic.h"
#include "tracefs/printfmt.h"

#include <string.h>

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

struct computation {
	const struct decoder *decoder;
	const struct decoder_source *source;
};

/* `spare` is for a value that has yet to be read. */
static const struct hit_value *input_at(const struct computation *job, const struct value *leaf,
					struct hit_value *spare)
{
	const struct decoder *input = job->decoder->parts->pdata[leaf->number];

	if (job->source->inputs && input->form != DECODE_PARTNER)
		return &g_array_index(job->source->inputs, struct hit_value, leaf->number);
	decoder_read(input, job->source, spare);
	return spare;
}

static enum outcome outcome_of(const struct hit_value *value)
{
	if (value->kind == HIT_VALUE_FAULT)
		return OUTCOME_FAILED;
	return value->kind == HIT_VALUE_UNAVAILABLE ? OUTCOME_UNDECIDED : OUTCOME_KNOWN;
}

/* A number that is shown by a name is that text, and any other has none. */
static struct bytes text_of(const struct hit_value *value)
{
	const char *label = value->label ?: "";

	if (value->text)
		return (struct bytes){ (const uint8_t *)value->text->str, value->text->len };
	return (struct bytes){ (const uint8_t *)label, strlen(label) };
}

static enum automaton_verdict compare_texts(const struct hit_value *first,
					    const struct hit_value *second)
{
	struct bytes a = text_of(first), b = text_of(second);

	if (memcmp(a.data, b.data, MIN(a.size, b.size)) != 0 ||
	    (a.size < b.size && !first->is_cut) || (b.size < a.size && !second->is_cut))
		return AUTOMATON_DIFFERS;
	return first->is_cut || second->is_cut ? AUTOMATON_UNDECIDED : AUTOMATON_MATCHES;
}

static enum outcome match(const struct computation *job, const struct value *leaf, uint64_t *number)
{
	g_auto(hit_value) first = { 0 }, second = { 0 };
	const struct hit_value *text = input_at(job, leaf->left, &first);
	const struct hit_value *other = leaf->right ? input_at(job, leaf->right, &second) : text;
	enum outcome outcome = MAX(outcome_of(text), outcome_of(other));

	if (outcome != OUTCOME_KNOWN)
		return outcome;
	if (text->display == DISPLAY_CGROUP && !text->label)
		return OUTCOME_UNDECIDED;

	enum automaton_verdict verdict =
		leaf->right ? compare_texts(text, other)
			    : automaton_match(leaf->pattern, text_of(text), text->is_cut);

	*number = verdict == AUTOMATON_MATCHES;
	return verdict == AUTOMATON_UNDECIDED ? OUTCOME_UNDECIDED : OUTCOME_KNOWN;
}

static enum outcome evaluate_leaf(const struct value *leaf, const void *context, uint64_t *number)
{
	const struct computation *job = context;

	if (leaf->kind == VALUE_LOAD)
		return load(job->source->element, leaf->left->number, leaf->size, number)
			       ? OUTCOME_KNOWN
			       : OUTCOME_FAILED;
	if (leaf->kind == VALUE_MATCH)
		return match(job, leaf, number);

	g_auto(hit_value) spare = { 0 };
	const struct hit_value *input = input_at(job, leaf, &spare);

	*number = input->number;
	return outcome_of(input);
}

enum outcome decoder_evaluate(const struct decoder *decoder, const struct decoder_source *source,
			      uint64_t *number)
{
	if (decoder->form == DECODE_NUMBER) {
		*number = source->readings[decoder->read].number;
		return source->readings[decoder->read].is_read ? OUTCOME_KNOWN : OUTCOME_FAILED;
	}
	*number = 0;

	enum outcome outcome = evaluate_tree(decoder->tree, evaluate_leaf,
					     &(struct computation){ decoder, source }, number);

	*number = read_extend(*number, decoder->size, decoder->kind == HIT_VALUE_SIGNED);
	return outcome;
}

static bool read_bits(const struct decoder *decoder, const struct decoder_source *source,
		      uint64_t *number)
{
	return decoder_evaluate(decoder, source, number) == OUTCOME_KNOWN;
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

/* Takes over `text`, which may be NULL. */
static void set_text(struct hit_value *value, char *text)
{
	value->text = text ? g_string_new(text) : NULL;
	g_free(text);
}

static void add_label(const struct decoder *decoder, const struct decoder_source *source,
		      struct hit_value *value)
{
	const struct display *display = display_of(decoder->type);
	uint64_t bias;

	value->display = decoder->type->display;
	if (decoder->type->kind == TYPE_ENUM)
		value->label = type_enumerator(decoder->type, value->number);
	else if (display && display->describe)
		set_text(value, display->describe(&(struct displayed){ decoder->type,
								       .number = value->number }));
	else if (value->display == DISPLAY_CGROUP)
		set_text(value, cgroups_path_of(value->number));
	else if (value->display == DISPLAY_SYMBOL && !decoder->binary)
		value->label = symbolic_in_kernel(value->number);
	else if (decoder->binary && decoder->key && read_bits(decoder->key, source, &bias))
		set_text(value, symbolic_in_file(decoder->binary, value->number - bias));
	if (decoder->binary && !value->text && source->map)
		set_text(value, symbolic_in_process(source->map, source->process, value->number));
	if (value->text)
		value->label = value->text->str;
}

static bool read_number(const struct decoder *decoder, const struct decoder_source *source,
			struct hit_value *value)
{
	enum outcome outcome = decoder_evaluate(decoder, source, &value->number);

	if (outcome == OUTCOME_UNDECIDED)
		value->kind = HIT_VALUE_UNAVAILABLE;
	if (outcome != OUTCOME_KNOWN)
		return outcome == OUTCOME_UNDECIDED;
	value->size = decoder->size;
	if (decoder->kind == HIT_VALUE_FLOAT)
		read_real(value, decoder->size);
	if (decoder->type)
		add_label(decoder, source, value);
	return true;
}

/* By long division, as not every compiler of probe has such integers. */
static bool read_wide(const struct decoder *decoder, const struct decoder_source *source,
		      struct hit_value *value)
{
	uint64_t low, high;

	if (!read_bits(decoder->parts->pdata[0], source, &low) ||
	    !read_bits(decoder->parts->pdata[1], source, &high))
		return false;

	bool is_negative = decoder->kind == HIT_VALUE_SIGNED && (int64_t)high < 0;

	value->number = low;
	value->text = g_string_new(is_negative ? "-" : "");
	if (is_negative) {
		high = ~high + !low;
		low = -low;
	}
	do {
		uint64_t middle = high % 10 << 32 | low >> 32,
			 rest = middle % 10 << 32 | (uint32_t)low;

		high /= 10;
		low = middle / 10 << 32 | rest / 10;
		g_string_insert_c(value->text, is_negative, (char)('0' + rest % 10));
	} while (low || high);
	value->label = value->text->str;
	return true;
}

static bool read_lent(const struct decoder *decoder, const GArray *lent, struct hit_value *value)
{
	value->kind = HIT_VALUE_UNAVAILABLE;
	if (lent && decoder->read < (int)lent->len)
		hit_value_copy(&g_array_index(lent, struct hit_value, decoder->read), value);
	value->name = decoder->name;
	return lent;
}

static bool read_characters(const struct decoder *decoder, const struct decoder_source *source,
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

static bool read_bytes(const struct decoder *decoder, const struct decoder_source *source,
		       struct hit_value *value)
{
	const struct reading *reading = &source->readings[decoder->read];

	if (!reading->is_read)
		return false;
	value->is_cut |= reading->is_cut;
	if (decoder->form == DECODE_DESCRIBED) {
		set_text(value, display_of(decoder->type)
					->describe(&(struct displayed){ decoder->type,
									.bytes = reading->bytes }));
		return true;
	}
	if (decoder->form != DECODE_RUN) {
		read_text(decoder->form, reading->bytes, value);
		return true;
	}
	value->parts = hit_value_array();

	struct decoder_source within = *source;

	for (size_t at = 0; at + decoder->size <= reading->bytes.size; at += decoder->size) {
		within.element = (struct bytes){ reading->bytes.data + at, decoder->size };
		decoder_read(decoder->parts->pdata[0], &within, hit_value_add(value->parts, NULL));
	}
	return true;
}

/* Elements of which none could be read are one fault, as a run of them would be. */
static bool read_each(const struct decoder *decoder, const struct decoder_source *source,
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
		decoder_read(decoder->parts->pdata[0], source, element);
		any_read |= element->kind != HIT_VALUE_FAULT;
	}
	return reading->is_read && any_read;
}

/* A discriminant that no variant has is garbage, and so a fault. */
static bool read_choice(const struct decoder *decoder, const struct decoder_source *source,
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
	decoder_read(chosen, source, value);
	value->name = decoder->name;
	return true;
}

static void read_joined(const struct decoder *decoder, const struct decoder_source *source,
			struct hit_value *value)
{
	g_autoptr(GArray) parts = hit_value_array();

	value->text = g_string_new(decoder->title);
	for (guint i = 0;
	     i < decoder->parts->len && value->kind == HIT_VALUE_TEXT && !value->is_cut; i++) {
		struct hit_value *part = hit_value_add(parts, NULL);

		decoder_read(decoder->parts->pdata[i], source, part);
		value->kind = part->kind;
		value->is_cut = part->is_cut;
		if (part->kind == HIT_VALUE_TEXT)
			g_string_append_len(value->text, part->text->str, (gssize)part->text->len);
	}
}

static bool read_name(const struct decoder *decoder, const struct decoder_source *source,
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
static bool read_parts(const struct decoder *decoder, const struct decoder_source *source,
		       struct hit_value *value)
{
	bool any_read = false, any_fault = false;

	value->parts = hit_value_array();
	for (guint i = 0; i < decoder->parts->len; i++) {
		struct hit_value *part = hit_value_add(value->parts, NULL);

		decoder_read(decoder->parts->pdata[i], source, part);
		any_fault |= part->kind == HIT_VALUE_FAULT;
		any_read |= part->kind != HIT_VALUE_FAULT && part->kind != HIT_VALUE_UNAVAILABLE;
		if (part->kind == HIT_VALUE_UNAVAILABLE &&
		    ((const struct decoder *)decoder->parts->pdata[i])->is_optional)
			g_array_set_size(value->parts, value->parts->len - 1);
	}
	return any_read || !any_fault || decoder->kind == HIT_VALUE_WORD;
}

static bool read_any(const struct decoder *decoder, const struct decoder_source *source,
		     struct hit_value *value)
{
	switch (decoder->form) {
	case DECODE_NONE:
		return true;
	case DECODE_NUMBER:
	case DECODE_COMPUTED:
		return read_number(decoder, source, value);
	case DECODE_WIDE:
		return read_wide(decoder, source, value);
	case DECODE_PARTNER:
		return read_lent(decoder, source->lent, value);
	case DECODE_LENT:
		return read_lent(decoder, source->offer, value);
	case DECODE_PARTS:
		return read_parts(decoder, source, value);
	case DECODE_CHARACTERS:
		return read_characters(decoder, source, value);
	case DECODE_WIDE_TEXT:
	case DECODE_WIDE_TEXT_TO_NUL:
		return decoder_read_wide_text(decoder, source, value);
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

static void apply_format(const struct decoder *decoder, const struct decoder_source *source,
			 struct hit_value *value)
{
	if (decoder->form == DECODE_NUMBER) {
		set_text(value,
			 printfmt_text(decoder->format,
				       (const char *)&value->number +
					       (G_BYTE_ORDER == G_BIG_ENDIAN
							? sizeof(value->number) - decoder->size
							: 0)));
		value->label = value->text ? value->text->str : NULL;
	} else if (decoder->form == DECODE_RUN && !value->is_cut) {
		set_text(value, printfmt_text(decoder->format,
					      source->readings[decoder->read].bytes.data));
		value->kind = value->text ? HIT_VALUE_TEXT : value->kind;
	}
}

void decoder_read(const struct decoder *decoder, const struct decoder_source *source,
		  struct hit_value *value)
{
	*value = (struct hit_value){ .kind = decoder->kind,
				     .name = decoder->name,
				     .is_cut = decoder->is_cut,
				     .title = decoder->title,
				     .notation = decoder->notation };
	if (!read_any(decoder, source, value))
		value->kind = HIT_VALUE_FAULT;
	else if (decoder->format)
		apply_format(decoder, source, value);
}

GArray *decoder_read_all(const GPtrArray *decoders, const struct decoder_source *source)
{
	GArray *values = hit_value_array();

	for (guint i = 0; i < decoders->len; i++) {
		struct hit_value *value = hit_value_add(values, NULL);

		if (decoders->pdata[i])
			decoder_read(decoders->pdata[i], source, value);
	}
	return values;
}
