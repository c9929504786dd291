/* The value of one field in one hit, and how it is shown. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>

enum datum_kind {
	DATUM_FAULT, /* the read failed */
	DATUM_UNAVAILABLE, /* a member that cannot be fetched here */
	DATUM_SIGNED,
	DATUM_UNSIGNED,
	DATUM_HEX, /* an integer that the user asked for in hex */
	DATUM_POINTER,
	DATUM_BOOL,
	DATUM_FLOAT,
	DATUM_TEXT,
	DATUM_ARRAY,
	DATUM_STRUCT,
};

struct datum {
	enum datum_kind kind;
	const char *name; /* of a field or a member */
	uint64_t number;
	const char *label; /* shown in place of the number, as an enumerator is */
	double real;
	bool is_single; /* a float, so it has fewer digits to show */
	GString *text; /* any bytes */
	GArray *parts; /* of struct datum */
	bool is_cut; /* the text or array goes on */
};

/* An array of struct datum that frees what they hold. */
GArray *datum_array(void);
/* Appends one, which is valid until the next is appended. */
struct datum *datum_add(GArray *data, const char *name);

/* Appends `text` with C's escapes for all that a terminal would act on or could not show. */
void datum_escape(GString *out, const char *text, size_t size);
/* `depth=9 name="anvil"`, each after a space. */
void datum_print_fields(GString *out, const GArray *fields);
json_object *datum_json_fields(const GArray *fields);
