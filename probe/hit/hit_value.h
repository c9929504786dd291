/* The value of one field in one hit, and how it is shown. */
#pragma once

#include "dwarf/lang/pretty.h"

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>

enum hit_value_kind {
	HIT_VALUE_FAULT, /* the read failed */
	HIT_VALUE_UNAVAILABLE, /* a member that cannot be fetched here */
	HIT_VALUE_SIGNED,
	HIT_VALUE_UNSIGNED,
	HIT_VALUE_HEX, /* an integer that the user asked for in hex */
	HIT_VALUE_POINTER,
	HIT_VALUE_BOOL,
	HIT_VALUE_FLOAT,
	HIT_VALUE_TEXT,
	HIT_VALUE_ARRAY,
	HIT_VALUE_STRUCT,
	HIT_VALUE_WORD, /* `title`, such as `nil` or `Some`, with at most one part */
};

struct hit_value {
	enum hit_value_kind kind;
	const char *name; /* of a field or a member */
	uint64_t number;
	unsigned size; /* of the number, in bytes */
	const char *label; /* shown in place of the number, as an enumerator is. It may be `text` */
	double real;
	bool is_single; /* a float, so it has fewer digits to show */
	GString *text; /* any bytes */
	GArray *parts; /* of struct hit_value */
	bool is_cut; /* the text or array goes on */
	enum type_display display;
	const char *title; /* in text, before the parts; may be NULL */
	const struct notation *notation; /* of the parts in text; NULL for that of C */
};

/* An array of struct hit_value that frees what they hold. */
GArray *hit_value_array(void);
/* Appends one, which is valid until the next is appended. */
struct hit_value *hit_value_add(GArray *data, const char *name);

void hit_value_clear(struct hit_value *value);
typedef struct hit_value hit_value;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(hit_value, hit_value_clear)
/* The copy shares its parts. */
void hit_value_copy(const struct hit_value *value, struct hit_value *copy);

/* `1.25ms`: three digits, in the unit that suits them. */
void hit_value_print_duration(GString *out, uint64_t nanoseconds);
/* Appends `text` with C's escapes for all that a terminal would act on or could not show. */
void hit_value_escape(GString *out, const char *text, size_t size);
/* `depth=9 name="anvil"`, each after a space. */
void hit_value_print_fields(GString *out, const GArray *fields);
/* Without its name. */
void hit_value_print(GString *out, const struct hit_value *value);
json_object *hit_value_json(const struct hit_value *value);
json_object *hit_value_json_fields(const GArray *fields);
/* The same as text, and faster. */
void hit_value_write_json_fields(GString *out, const GArray *fields);

/* Whether it, or any part of it, goes on beyond what is shown. */
bool hit_value_has_cut(const struct hit_value *value);
