#include "probe/decode/decoder.h"

GPtrArray *decoder_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)decoder_free);
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	g_free(decoder->name);
	g_clear_pointer(&decoder->tree, value_unref);
	g_clear_pointer(&decoder->origin, value_unref);
	g_clear_pointer(&decoder->parts, g_ptr_array_unref);
	decoder_free(decoder->key);
	g_free(decoder);
}

bool decoder_any(const struct decoder *decoder,
		 bool (*test)(const struct decoder *part, void *data), void *data)
{
	for (guint i = 0; decoder && decoder->parts && i < decoder->parts->len; i++)
		if (decoder_any(decoder->parts->pdata[i], test, data))
			return true;
	return decoder && (test(decoder, data) || decoder_any(decoder->key, test, data));
}

bool decoder_equal(const struct decoder *a, const struct decoder *b)
{
	if (!a || !b)
		return a == b;
	return a->form == b->form && a->size == b->size && a->number == b->number &&
	       (decoder_has_own_read(a) || a->read == b->read) &&
	       (a->tree && b->tree ? value_equal(a->tree, b->tree) : a->tree == b->tree) &&
	       decoder_equal(a->key, b->key) && decoder_all_equal(a->parts, b->parts);
}

bool decoder_all_equal(const GPtrArray *a, const GPtrArray *b)
{
	if (!a || !b || a->len != b->len)
		return a == b;
	for (guint i = 0; i < a->len; i++)
		if (!decoder_equal(a->pdata[i], b->pdata[i]))
			return false;
	return true;
}

bool decoder_is_one_text(const struct decoder *decoder)
{
	return decoder->form == DECODE_TEXT || decoder->form == DECODE_TEXT_TO_NUL;
}

bool decoder_has_own_read(const struct decoder *decoder)
{
	switch (decoder->form) {
	case DECODE_NUMBER:
	case DECODE_RUN:
	case DECODE_TEXT:
	case DECODE_TEXT_TO_NUL:
	case DECODE_HEX_DIGITS:
	case DECODE_DESCRIBED:
	case DECODE_EACH:
		return true;
	default:
		return false;
	}
}

static bool collect_read(const struct decoder *part, void *data)
{
	GArray *reads = data;

	for (guint i = 0; i < reads->len; i++)
		if (g_array_index(reads, int, i) == part->read)
			return false;
	if (decoder_has_own_read(part))
		g_array_append_val(reads, part->read);
	return false;
}

void decoder_collect_reads(const struct decoder *decoder, GArray *reads)
{
	decoder_any(decoder, collect_read, reads);
}

static bool has_binary(const struct decoder *part, void *unused G_GNUC_UNUSED)
{
	return part->binary;
}

bool decoder_names_address(const struct decoder *decoder)
{
	return decoder_any(decoder, has_binary, NULL);
}
