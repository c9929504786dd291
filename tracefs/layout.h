/* Where an event's fields are in its records, as its `format` file says. */
#pragma once

#include "tracefs/stream.h"

struct layout_field {
	unsigned offset, size;
	bool is_string;
};

struct layout;

struct layout *layout_read(const char *group, const char *name, GError **error);
void layout_free(struct layout *layout);
typedef struct layout layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(layout, layout_free)

/* The `type` of its records. */
int layout_type(const struct layout *layout);
/* Of size 0 when there is no such field. */
struct layout_field layout_find(const struct layout *layout, const char *name);

/* Element `index` of a field whose elements have `size` bytes; 0 past the end of the record. */
uint64_t layout_number(const struct record *record, struct layout_field field, unsigned size,
		       unsigned index);
/* A string field's text, or NULL where the kernel could not read it. */
const char *layout_string(const struct record *record, struct layout_field field);
