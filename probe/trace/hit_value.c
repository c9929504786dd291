#include "probe/trace/hit_value.h"

#include "probe/base/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static void clear_datum(void *data)
{
	struct datum *datum = data;

	if (datum->text)
		g_string_free(datum->text, TRUE);
	if (datum->parts)
		g_array_unref(datum->parts);
}

GArray *datum_array(void)
{
	GArray *data = g_array_new(FALSE, TRUE, sizeof(struct datum));

	g_array_set_clear_func(data, clear_datum);
	return data;
}

struct datum *datum_add(GArray *data, const char *name)
{
	g_array_append_vals(data, &(struct datum){ .name = name }, 1);
	return &g_array_index(data, struct datum, data->len - 1);
}

static void escape_byte(GString *out, char byte)
{
	static const char special[] = "\n\t\r\"\\", letters[] = "ntr\"\\";
	const char *found = byte ? strchr(special, byte) : NULL;

	if (found)
		g_string_append_printf(out, "\\%c", letters[found - special]);
	else
		g_string_append_printf(out, "\\x%02x", (uint8_t)byte);
}

void datum_escape(GString *out, const char *text, size_t size)
{
	for (const char *end = text + size; text < end;) {
		gunichar c = g_utf8_get_char_validated(text, end - text);

		if (!g_unichar_validate(c) || !g_unichar_isprint(c) || c == '"' || c == '\\') {
			escape_byte(out, *text++);
			continue;
		}
		g_string_append_len(out, text, g_utf8_next_char(text) - text);
		text = g_utf8_next_char(text);
	}
}

/* With the fewest digits that read back as the same number. */
static void format_real(const struct datum *datum, char text[G_ASCII_DTOSTR_BUF_SIZE])
{
	for (int digits = datum->is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG;
	     digits++) {
		g_autofree char *format = g_strdup_printf("%%.%dg", digits);
		double back = g_ascii_strtod(
			g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, format, datum->real), NULL);

		if (datum->is_single ? (float)back == (float)datum->real : back == datum->real)
			return;
	}
}

static void print_datum(GString *out, const struct datum *datum);

static void print_named(GString *out, const struct datum *datum)
{
	if (datum->name) {
		datum_escape(out, datum->name, strlen(datum->name));
		g_string_append_c(out, '=');
	}
	print_datum(out, datum);
}

static void print_parts(GString *out, const struct datum *datum)
{
	g_string_append_c(out, '{');
	for (guint i = 0; i < datum->parts->len; i++) {
		if (i)
			g_string_append(out, datum->kind == DATUM_ARRAY ? "," : ", ");
		print_named(out, &g_array_index(datum->parts, struct datum, i));
	}
	g_string_append(out, datum->is_cut ? ",...}" : "}");
}

static void print_datum(GString *out, const struct datum *datum)
{
	char real[G_ASCII_DTOSTR_BUF_SIZE];

	if (datum->label) {
		datum_escape(out, datum->label, strlen(datum->label));
		return;
	}
	switch (datum->kind) {
	case DATUM_FAULT:
		g_string_append(out, "(fault)");
		break;
	case DATUM_UNAVAILABLE:
		g_string_append(out, "(unavailable)");
		break;
	case DATUM_SIGNED:
		g_string_append_printf(out, "%" PRId64, (int64_t)datum->number);
		break;
	case DATUM_UNSIGNED:
		g_string_append_printf(out, "%" PRIu64, datum->number);
		break;
	case DATUM_HEX:
	case DATUM_POINTER:
		g_string_append_printf(out, "0x%" PRIx64, datum->number);
		break;
	case DATUM_BOOL:
		g_string_append(out, datum->number ? "true" : "false");
		break;
	case DATUM_FLOAT:
		format_real(datum, real);
		g_string_append(out, real);
		break;
	case DATUM_TEXT:
		g_string_append_c(out, '"');
		datum_escape(out, datum->text->str, datum->text->len);
		g_string_append(out, datum->is_cut ? "\"..." : "\"");
		break;
	case DATUM_ARRAY:
	case DATUM_STRUCT:
		print_parts(out, datum);
		break;
	}
}

void datum_print_fields(GString *out, const GArray *fields)
{
	for (guint i = 0; i < fields->len; i++) {
		g_string_append_c(out, ' ');
		print_named(out, &g_array_index(fields, struct datum, i));
	}
}

/* JSON has no numbers for infinity and NaN. */
static json_object *real_json(const struct datum *datum)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	format_real(datum, text);
	return isfinite(datum->real) ? json_object_new_double_s(datum->real, text)
				     : json_text(text);
}

/* A string with a length may hold NULs, which GLib would replace. */
static json_object *text_json(const struct datum *datum)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t at = 0; at <= datum->text->len; at += strlen(datum->text->str + at) + 1) {
		g_autofree char *valid = g_utf8_make_valid(datum->text->str + at, -1);

		if (at)
			g_string_append_c(text, '\0');
		g_string_append(text, valid);
	}
	g_string_append(text, datum->is_cut ? "…" : "");
	return json_object_new_string_len(text->str, (int)text->len);
}

static json_object *datum_json(const struct datum *datum);

static json_object *array_json(const struct datum *datum)
{
	json_object *array = json_object_new_array_ext((int)datum->parts->len + 1);

	for (guint i = 0; i < datum->parts->len; i++)
		json_object_array_add(array,
				      datum_json(&g_array_index(datum->parts, struct datum, i)));
	return array;
}

static json_object *datum_json(const struct datum *datum)
{
	if (datum->label)
		return json_text(datum->label);
	switch (datum->kind) {
	case DATUM_FAULT:
	case DATUM_UNAVAILABLE:
		break;
	case DATUM_SIGNED:
		return json_object_new_int64((int64_t)datum->number);
	case DATUM_UNSIGNED:
	case DATUM_HEX:
		return json_object_new_uint64(datum->number);
	case DATUM_POINTER:
		return json_hex(datum->number);
	case DATUM_BOOL:
		return json_object_new_boolean(datum->number != 0);
	case DATUM_FLOAT:
		return real_json(datum);
	case DATUM_TEXT:
		return text_json(datum);
	case DATUM_ARRAY:
		return array_json(datum);
	case DATUM_STRUCT:
		return datum_json_fields(datum->parts);
	}
	return NULL;
}

json_object *datum_json_fields(const GArray *fields)
{
	json_object *object = json_object_new_object();

	for (guint i = 0; i < fields->len; i++) {
		const struct datum *field = &g_array_index(fields, struct datum, i);
		g_autofree char *key = g_utf8_make_valid(field->name, -1);

		json_object_object_add(object, key, datum_json(field));
	}
	return object;
}
