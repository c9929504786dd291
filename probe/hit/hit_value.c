#include "probe/hit/hit_value.h"

#include "probe/base/jsonline.h"
#include "probe/base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

void hit_value_clear(struct hit_value *value)
{
	if (value->text)
		g_string_free(value->text, TRUE);
	if (value->parts)
		g_array_unref(value->parts);
}

GArray *hit_value_array(void)
{
	GArray *data = g_array_new(FALSE, TRUE, sizeof(struct hit_value));

	g_array_set_clear_func(data, (GDestroyNotify)hit_value_clear);
	return data;
}

struct hit_value *hit_value_add(GArray *data, const char *name)
{
	g_array_append_vals(data, &(struct hit_value){ .name = name }, 1);
	return &g_array_index(data, struct hit_value, data->len - 1);
}

void hit_value_copy(const struct hit_value *value, struct hit_value *copy)
{
	*copy = *value;
	copy->text =
		value->text ? g_string_new_len(value->text->str, (gssize)value->text->len) : NULL;
	if (value->text && value->label)
		copy->label = copy->text->str;
	copy->parts = value->parts ? g_array_ref(value->parts) : NULL;
}

void hit_value_print_duration(GString *out, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double amount = (double)nanoseconds;
	size_t unit = 0;

	for (; amount >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		amount /= 1000;
	g_string_append_printf(out, "%.*f%s",
			       !unit || amount >= 99.95 ? 0
			       : amount >= 9.995	? 1
							: 2,
			       amount, units[unit]);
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

void hit_value_escape(GString *out, const char *text, size_t size)
{
	for (const char *end = text + size; text < end;) {
		size_t plain = text_plain_length(text, end - text);

		if (plain) {
			g_string_append_len(out, text, (gssize)plain);
			text += plain;
			continue;
		}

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
static void format_real(const struct hit_value *value, char text[G_ASCII_DTOSTR_BUF_SIZE])
{
	for (int digits = value->is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG;
	     digits++) {
		g_autofree char *format = g_strdup_printf("%%.%dg", digits);
		double back = g_ascii_strtod(
			g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE, format, value->real), NULL);

		if (value->is_single ? (float)back == (float)value->real : back == value->real)
			return;
	}
}

/* Without a `binder` it leaves the name out. */
static void print_named(GString *out, const struct hit_value *value, const char *binder)
{
	if (value->name && binder) {
		hit_value_escape(out, value->name, strlen(value->name));
		g_string_append(out, binder);
	}
	hit_value_print(out, value);
}

static void print_title(GString *out, const struct hit_value *value)
{
	if (value->kind == HIT_VALUE_TEXT)
		hit_value_escape(out, value->text->str, value->text->len);
	else
		hit_value_print(out, value);
}

static void print_parts(GString *out, const struct hit_value *value)
{
	const struct notation plain = { "{", value->kind == HIT_VALUE_ARRAY ? "," : ", ", "}",
					.binder = "=" };
	const struct notation *notation = value->notation ?: &plain;
	guint first = notation->first_is_title && value->parts->len;

	if (value->title)
		hit_value_escape(out, value->title, strlen(value->title));
	if (value->title && !value->parts->len && !value->is_cut)
		return;
	if (first)
		print_title(out, &g_array_index(value->parts, struct hit_value, 0));
	g_string_append(out, notation->open);
	for (guint i = first; i < value->parts->len; i++) {
		if (i > first)
			g_string_append(out, notation->separator);
		print_named(out, &g_array_index(value->parts, struct hit_value, i),
			    notation->binder);
	}
	if (value->is_cut) {
		g_string_append(out, !value->notation	 ? ","
				     : value->parts->len ? notation->separator
							 : "");
		g_string_append(out, "...");
	}
	g_string_append(out, notation->close);
}

void hit_value_print(GString *out, const struct hit_value *value)
{
	char real[G_ASCII_DTOSTR_BUF_SIZE];

	if (value->label) {
		hit_value_escape(out, value->label, strlen(value->label));
		return;
	}
	if (value->display == DISPLAY_DURATION) {
		hit_value_print_duration(out, value->number);
		return;
	}
	switch (value->kind) {
	case HIT_VALUE_FAULT:
		g_string_append(out, "(fault)");
		break;
	case HIT_VALUE_UNAVAILABLE:
		g_string_append(out, "(unavailable)");
		break;
	case HIT_VALUE_SIGNED:
		text_append_signed(out, (int64_t)value->number);
		break;
	case HIT_VALUE_UNSIGNED:
		text_append_unsigned(out, value->number, 0);
		break;
	case HIT_VALUE_HEX:
	case HIT_VALUE_POINTER:
		g_string_append_printf(out, "0x%" PRIx64, value->number);
		break;
	case HIT_VALUE_BOOL:
		g_string_append(out, value->number ? "true" : "false");
		break;
	case HIT_VALUE_FLOAT:
		format_real(value, real);
		g_string_append(out, real);
		break;
	case HIT_VALUE_TEXT:
		g_string_append_c(out, '"');
		hit_value_escape(out, value->text->str, value->text->len);
		g_string_append(out, value->is_cut ? "\"..." : "\"");
		break;
	case HIT_VALUE_ARRAY:
	case HIT_VALUE_STRUCT:
	case HIT_VALUE_WORD:
		print_parts(out, value);
		break;
	}
}

void hit_value_print_fields(GString *out, const GArray *fields)
{
	for (guint i = 0; i < fields->len; i++) {
		g_string_append_c(out, ' ');
		print_named(out, &g_array_index(fields, struct hit_value, i), "=");
	}
}

/* JSON has no numbers for infinity and NaN. */
static json_object *real_json(const struct hit_value *value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	format_real(value, text);
	return isfinite(value->real) ? json_object_new_double_s(value->real, text)
				     : json_text(text);
}

/* A string with a length may hold NULs, which GLib would replace. */
static json_object *text_json(const struct hit_value *value)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t at = 0; at <= value->text->len; at += strlen(value->text->str + at) + 1) {
		g_autofree char *valid = g_utf8_make_valid(value->text->str + at, -1);

		if (at)
			g_string_append_c(text, '\0');
		g_string_append(text, valid);
	}
	g_string_append(text, value->is_cut ? "…" : "");
	return json_object_new_string_len(text->str, (int)text->len);
}

static json_object *array_json(const struct hit_value *value)
{
	json_object *array = json_object_new_array_ext((int)value->parts->len + 1);

	for (guint i = 0; i < value->parts->len; i++)
		json_object_array_add(
			array, hit_value_json(&g_array_index(value->parts, struct hit_value, i)));
	return array;
}

json_object *hit_value_json(const struct hit_value *value)
{
	if (value->label)
		return json_text(value->label);
	switch (value->kind) {
	case HIT_VALUE_FAULT:
	case HIT_VALUE_UNAVAILABLE:
		break;
	case HIT_VALUE_SIGNED:
		return json_object_new_int64((int64_t)value->number);
	case HIT_VALUE_UNSIGNED:
	case HIT_VALUE_HEX:
		return json_object_new_uint64(value->number);
	case HIT_VALUE_POINTER:
		return json_hex(value->number);
	case HIT_VALUE_BOOL:
		return json_object_new_boolean(value->number != 0);
	case HIT_VALUE_FLOAT:
		return real_json(value);
	case HIT_VALUE_TEXT:
		return text_json(value);
	case HIT_VALUE_ARRAY:
		return array_json(value);
	case HIT_VALUE_STRUCT:
		return hit_value_json_fields(value->parts);
	case HIT_VALUE_WORD:
		return value->parts->len ? hit_value_json_fields(value->parts)
					 : json_text(value->title);
	}
	return NULL;
}

json_object *hit_value_json_fields(const GArray *fields)
{
	json_object *object = json_object_new_object();

	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);
		g_autofree char *key = g_utf8_make_valid(field->name, -1);

		json_object_object_add(object, key, hit_value_json(field));
	}
	return object;
}

static void write_json(GString *out, const struct hit_value *value)
{
	enum hit_value_kind kind = value->kind;

	if (value->label)
		jsonline_text(out, value->label);
	else if (kind == HIT_VALUE_SIGNED)
		text_append_signed(out, (int64_t)value->number);
	else if (kind == HIT_VALUE_UNSIGNED || kind == HIT_VALUE_HEX)
		text_append_unsigned(out, value->number, 0);
	else if (kind == HIT_VALUE_POINTER)
		g_string_append_printf(out, "\"0x%" PRIx64 "\"", value->number);
	else if (kind == HIT_VALUE_STRUCT)
		hit_value_write_json_fields(out, value->parts);
	else if (kind != HIT_VALUE_TEXT || value->is_cut ||
		 !jsonline_plain_text(out, value->text->str, value->text->len))
		json_append(out, hit_value_json(value));
}

void hit_value_write_json_fields(GString *out, const GArray *fields)
{
	g_string_append_c(out, '{');
	for (guint i = 0; i < fields->len; i++) {
		const struct hit_value *field = &g_array_index(fields, struct hit_value, i);

		jsonline_key(out, field->name);
		write_json(out, field);
	}
	g_string_append(out, " }");
}

bool hit_value_has_cut(const struct hit_value *value)
{
	if (value->kind == HIT_VALUE_FAULT)
		return false;
	for (guint i = 0; value->parts && i < value->parts->len; i++)
		if (hit_value_has_cut(&g_array_index(value->parts, struct hit_value, i)))
			return true;
	return value->is_cut;
}
