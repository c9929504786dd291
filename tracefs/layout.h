/* Where an event's fields are in its records, as its `format` file says. */
#pragma once

#include "tracefs/record.h"

#include <glib.h>
#include <stdbool.h>

struct layout_field {
	unsigned offset, size;
	bool is_dynamic; /* it holds where its bytes are in the record, and how many */
	bool is_relative; /* counting from its own end */
	bool is_signed, is_pointer, is_text;
	unsigned element_size; /* 0 unless it is an array */
	const char *name;
};

struct layout;

struct layout *layout_read(const char *group, const char *name, GError **error);
void layout_free(struct layout *layout);
typedef struct layout layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(layout, layout_free)

/* What follows `print fmt:`. */
const char *layout_print_format(const struct layout *layout);
struct tep_handle;
/* Adds the event to libtraceevent's `parser`, with another such text. NULL if that fails. */
struct tep_event *layout_parse_with(const struct layout *layout, struct tep_handle *parser,
				    const char *print_format);

/* The `type` of its records. */
int layout_type(const struct layout *layout);
/* Of size 0 when there is no such field. */
struct layout_field layout_find(const struct layout *layout, const char *name);

/* The size of each element of a field that is shown as several; 0 for one that is a number. */
unsigned layout_stride(struct layout_field field);

/* Of struct layout_field: the event's own, without those that every event has. */
GArray *layout_fields(const struct layout *layout);
/* Element `index` of a field whose elements have `size` bytes; 0 past the end of the record. */
uint64_t layout_number(const struct record *record, struct layout_field field, unsigned size,
		       unsigned index);
/* All the bytes of a field, or NULL past the end of the record. */
const uint8_t *layout_bytes(const struct record *record, struct layout_field field, size_t *size);
/* A string field's text, or NULL where the kernel could not read it. */
const char *layout_string(const struct record *record, struct layout_field field);
