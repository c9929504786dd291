#include "probe/base/jsonread.h"

#include "dwarf/base/failure.h"

#include <string.h>

#define MAX_DEPTH 16

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

static bool check_version(json_object *document, int wanted, GError **error)
{
	json_object *version = json_object_object_get(document, "version");

	if (!json_object_is_type(version, json_type_int))
		return fail(error, "it has no \"version\"");
	if (json_object_get_int64(version) != wanted)
		return fail(error, "it has version %s, and this release of probe reads version %d",
			    json_object_get_string(version), wanted);
	return true;
}

static bool check_parsed(json_tokener *tokener, json_object *document, size_t size, GError **error)
{
	enum json_tokener_error cause = json_tokener_get_error(tokener);
	size_t end = json_tokener_get_parse_end(tokener);

	if (cause == json_tokener_continue)
		return fail(error, size ? "it is cut short" : "it is empty");
	if (cause != json_tokener_success)
		return fail(error, "it is not JSON: %s at byte %zu", json_tokener_error_desc(cause),
			    end);
	if (end < size)
		return fail(error, "something follows its end, at byte %zu", end);
	return json_object_is_type(document, json_type_object) ||
	       fail(error, "it is not a JSON object");
}

json_object *jsonread_document(const char *text, size_t size, int version, GError **error)
{
	g_autoptr(json_tokener) tokener = json_tokener_new_ex(MAX_DEPTH);
	g_autoptr(json_object) document =
		json_tokener_parse_ex(tokener, text, (int)MIN(size, INT_MAX));

	if (!check_parsed(tokener, document, size, error) ||
	    !check_version(document, version, error))
		return NULL;
	return g_steal_pointer(&document);
}

void jsonread_fail(struct jsonread *reader, const char *format, ...)
{
	va_list args;

	if (reader->fault)
		return;
	va_start(args, format);
	reader->fault = g_error_new_valist(FAILURE, FAILURE_REFUSED, format, args);
	va_end(args);
}

bool jsonread_finish(struct jsonread *reader, GError **error)
{
	if (!reader->fault)
		return true;
	g_propagate_error(error, g_steal_pointer(&reader->fault));
	return false;
}

json_object *jsonread_member(struct jsonread *reader, json_object *object, const char *key,
			     json_type type)
{
	json_object *member = json_object_object_get(object, key);

	if (!member || json_object_is_type(member, type))
		return member;
	jsonread_fail(reader, "\"%s\" is of type %s, not %s", key,
		      json_type_to_name(json_object_get_type(member)), json_type_to_name(type));
	return NULL;
}

const char *jsonread_text(struct jsonread *reader, json_object *object, const char *key)
{
	json_object *member = jsonread_member(reader, object, key, json_type_string);
	const char *text = json_object_get_string(member);

	if (text && strlen(text) != (size_t)json_object_get_string_len(member))
		jsonread_fail(reader, "\"%s\" holds a null character", key);
	return text;
}

const char *jsonread_required_text(struct jsonread *reader, json_object *object, const char *key)
{
	const char *text = jsonread_text(reader, object, key);

	if (!text)
		jsonread_fail(reader, "\"%s\" is missing", key);
	return text ?: "";
}

uint64_t jsonread_hex(struct jsonread *reader, json_object *object, const char *key)
{
	const char *text = jsonread_text(reader, object, key);
	guint64 number = 0;

	if (text && (!g_str_has_prefix(text, "0x") ||
		     !g_ascii_string_to_unsigned(text + 2, 16, 0, G_MAXUINT64, &number, NULL)))
		jsonread_fail(reader, "\"%s\" is not a number such as \"0x1f\"", key);
	return number;
}

unsigned jsonread_count(struct jsonread *reader, json_object *object, const char *key)
{
	int64_t number = json_object_get_int64(jsonread_member(reader, object, key, json_type_int));

	if (number < 0 || number > UINT_MAX)
		jsonread_fail(reader, "\"%s\" is out of range", key);
	return (unsigned)number;
}

bool jsonread_flag(struct jsonread *reader, json_object *object, const char *key)
{
	return json_object_get_boolean(jsonread_member(reader, object, key, json_type_boolean));
}

json_object *jsonread_item(struct jsonread *reader, json_object *object, const char *key,
			   size_t index)
{
	json_object *array = jsonread_member(reader, object, key, json_type_array);

	if (!array)
		jsonread_fail(reader, "\"%s\" is missing", key);
	if (reader->fault || index >= json_object_array_length(array))
		return NULL;

	json_object *item = json_object_array_get_idx(array, index);

	if (json_object_is_type(item, json_type_object))
		return item;
	jsonread_fail(reader, "\"%s\" holds something that is not an object", key);
	return NULL;
}
