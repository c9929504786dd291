/*
 * Reads untrusted JSON. The first fault is kept in the reader and later ones are dropped, so that
 * a caller can take all the members of an object and then look once.
 */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

struct jsonread {
	GError *fault;
};

/* One object with nothing after it, whose "version" is `version`. */
json_object *jsonread_document(const char *text, size_t size, int version, GError **error);
void jsonread_fail(struct jsonread *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Moves the fault, if there is one, to `error`. */
bool jsonread_finish(struct jsonread *reader, GError **error);

/* A member that is missing or null gives NULL, 0 or false. One of another type is a fault. */
json_object *jsonread_member(struct jsonread *reader, json_object *object, const char *key,
			     json_type type);
const char *jsonread_text(struct jsonread *reader, json_object *object, const char *key);
uint64_t jsonread_hex(struct jsonread *reader, json_object *object, const char *key);
unsigned jsonread_count(struct jsonread *reader, json_object *object, const char *key);
bool jsonread_flag(struct jsonread *reader, json_object *object, const char *key);

/* Here a missing member is a fault. The text is then "". */
const char *jsonread_required_text(struct jsonread *reader, json_object *object, const char *key);
/* The object at `index` in the array `key`; NULL past its end, or after any fault. */
json_object *jsonread_item(struct jsonread *reader, json_object *object, const char *key,
			   size_t index);
