#include "probe/base/json.h"

#include <inttypes.h>
#include <printbuf.h>
#include <stdio.h>

#define JSON_VERSION 1

json_object *json_document_of(const char *key, json_object *value)
{
	json_object *document = json_object_new_object();

	json_add_int(document, "version", JSON_VERSION);
	json_object_object_add(document, key, value);
	return document;
}

json_object *json_document(const char *key, json_object **items)
{
	return json_document_of(key, *items = json_object_new_array());
}

json_object *json_append_object(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

json_object *json_add_array(json_object *object, const char *key)
{
	json_object *array = json_object_new_array();

	json_object_object_add(object, key, array);
	return array;
}

json_object *json_text(const char *text)
{
	if (!text)
		return NULL;

	g_autofree char *valid = g_utf8_make_valid(text, -1);

	return json_object_new_string(valid);
}

json_object *json_hex(uint64_t number)
{
	g_autofree char *text = g_strdup_printf("0x%" PRIx64, number);

	return json_object_new_string(text);
}

void json_add_text(json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_text(text));
}

void json_add_hex(json_object *object, const char *key, uint64_t number)
{
	json_object_object_add(object, key, json_hex(number));
}

void json_add_int(json_object *object, const char *key, int64_t number)
{
	json_object_object_add(object, key, json_object_new_int64(number));
}

void json_add_bool(json_object *object, const char *key, bool truth)
{
	json_object_object_add(object, key, json_object_new_boolean(truth));
}

struct deferred {
	json_object *(*make)(const void *item, const void *context);
	const void *item, *context;
};

static int write_deferred(json_object *object, struct printbuf *out, int level G_GNUC_UNUSED,
			  int flags)
{
	const struct deferred *deferred = json_object_get_userdata(object);
	json_object *made = deferred->make(deferred->item, deferred->context);
	size_t length;
	const char *text = json_object_to_json_string_length(made, flags, &length);
	int result = printbuf_memappend(out, text, (int)length);

	json_object_put(made);
	return result;
}

static void free_deferred(json_object *object G_GNUC_UNUSED, void *deferred)
{
	g_free(deferred);
}

json_object *json_deferred(json_object *(*make)(const void *item, const void *context),
			   const void *item, const void *context)
{
	json_object *object = json_object_new_boolean(false);

	json_object_set_serializer(
		object, write_deferred,
		g_memdup2(&(struct deferred){ make, item, context }, sizeof(struct deferred)),
		free_deferred);
	return object;
}

void json_append(GString *out, json_object *value)
{
	size_t size;
	const char *text = json_object_to_json_string_length(
		value, JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE, &size);
	const char *kept = text;

	/* json-c leaves DEL and the C1 controls as they are, and terminals act on those. */
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		if (g_ascii_isprint(*at) || !g_unichar_iscntrl(g_utf8_get_char(at)))
			continue;
		g_string_append_len(out, kept, at - kept);
		g_string_append_printf(out, "\\u%04x", g_utf8_get_char(at));
		kept = g_utf8_next_char(at);
	}
	g_string_append_len(out, kept, text + size - kept);
	json_object_put(value);
}

void json_append_line(GString *out, json_object *document)
{
	json_append(out, document);
	g_string_append_c(out, '\n');
}

void json_print(json_object *document)
{
	g_autoptr(GString) line = g_string_new(NULL);

	json_append_line(line, document);
	fwrite(line->str, 1, line->len, stdout);
}
