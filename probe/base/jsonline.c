#include "probe/base/jsonline.h"

#include "probe/base/text.h"

#include <string.h>

bool jsonline_plain_text(GString *out, const char *text, size_t size)
{
	if (text_plain_length(text, size) < size)
		return false;
	g_string_append_c(out, '"');
	g_string_append_len(out, text, (gssize)size);
	g_string_append_c(out, '"');
	return true;
}

void jsonline_text(GString *out, const char *text)
{
	if (!jsonline_plain_text(out, text, strlen(text)))
		json_append(out, json_text(text));
}

void jsonline_key(GString *out, const char *key)
{
	if (out->str[out->len - 1] != '{')
		g_string_append_c(out, ',');
	g_string_append_c(out, ' ');
	jsonline_text(out, key);
	g_string_append_c(out, ':');
	g_string_append_c(out, ' ');
}
