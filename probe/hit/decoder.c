#include "probe/hit/decoder.h"

#include <string.h>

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
	g_clear_pointer(&decoder->parts, g_ptr_array_unref);
	decoder_free(decoder->key);
	g_free(decoder);
}

static const struct decoder *find_member(const struct decoder *whole, const char *path)
{
	const struct decoder *found = NULL;

	if (whole->form != DECODE_CHOICE)
		return decoder_find(whole->parts, path);
	for (guint i = 0; !found && i < whole->parts->len; i++)
		found = find_member(whole->parts->pdata[i], path);
	return found;
}

const struct decoder *decoder_find(const GPtrArray *fields, const char *path)
{
	size_t length = strcspn(path, ".");

	for (guint i = 0; fields && i < fields->len; i++) {
		const struct decoder *field = fields->pdata[i];

		if (field->name && strncmp(field->name, path, length) == 0 && !field->name[length])
			return path[length] ? find_member(field, path + length + 1) : field;
	}
	return NULL;
}
