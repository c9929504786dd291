/* What every JSON document shares. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>

/* {"version": 1, KEY: VALUE} */
json_object *json_document_of(const char *key, json_object *value);
/* The same with an empty array, which `items` receives. */
json_object *json_document(const char *key, json_object **items);
/* Appends an empty object to `array`, or adds an empty array to `object`, and returns it. */
json_object *json_append_object(json_object *array);
json_object *json_add_array(json_object *object, const char *key);

/* NULL gives null. Bytes that are not UTF-8 become U+FFFD. */
json_object *json_text(const char *text);
json_object *json_hex(uint64_t number);
void json_add_text(json_object *object, const char *key, const char *text);
void json_add_hex(json_object *object, const char *key, uint64_t number);
void json_add_int(json_object *object, const char *key, int64_t number);
void json_add_bool(json_object *object, const char *key, bool truth);
/* What `make` gives, which exists only while it is written. Objects take far more room than text.
 */
json_object *json_deferred(json_object *(*make)(const void *item, const void *context),
			   const void *item, const void *context);

/* Writes one line to stdout, and frees `document`. */
void json_print(json_object *document);
/* The same, to the end of `out`. */
void json_append_line(GString *out, json_object *document);
/* Likewise any value, without the line's end. */
void json_append(GString *out, json_object *value);
