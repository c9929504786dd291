#include "tracefs/layout.h"

#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <event-parse.h>
#include <string.h>

#define PRINT_FORMAT "\nprint fmt:"

struct layout {
	struct tep_handle *parser;
	struct tep_event *event;
};

struct layout *layout_read(const char *group, const char *name, GError **error)
{
	g_autofree char *file = instance_event_file("", group, name, "format");
	g_autofree char *text = tracefile_read(file, error);

	if (!text)
		return NULL;

	g_autoptr(layout) parsed = g_new0(struct layout, 1);
	const char *printing = strstr(text, PRINT_FORMAT);
	/* The kernel's way to print it is of no use here, and can be beyond the parser. */
	g_autofree char *fields = g_strdup_printf(
		"%.*s" PRINT_FORMAT " \"\"\n", printing ? (int)(printing - text) : INT_MAX, text);

	parsed->parser = tep_alloc();
	tep_set_long_size(parsed->parser, sizeof(long));
	if (tep_parse_format(parsed->parser, &parsed->event, fields, strlen(fields), group)) {
		g_set_error(error, REFUSAL, REFUSAL_OTHER, "cannot understand the format of %s:%s",
			    group, name);
		return NULL;
	}
	return g_steal_pointer(&parsed);
}

void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	tep_free(layout->parser);
	g_free(layout);
}

int layout_type(const struct layout *layout)
{
	return layout->event->id;
}

struct layout_field layout_find(const struct layout *layout, const char *name)
{
	const struct tep_format_field *field = tep_find_field(layout->event, name);

	if (!field)
		return (struct layout_field){ 0 };
	return (struct layout_field){ field->offset, field->size,
				      field->flags & TEP_FIELD_IS_DYNAMIC };
}

uint64_t layout_number(const struct record *record, struct layout_field field, unsigned size,
		       unsigned index)
{
	size_t offset = field.offset + (size_t)size * index;
	uint64_t number = 0;

	if (size > sizeof(number) || offset + size > record->size)
		return 0;
	memcpy((char *)&number + (G_BYTE_ORDER == G_BIG_ENDIAN ? sizeof(number) - size : 0),
	       record->data + offset, size);
	return number;
}

const char *layout_string(const struct record *record, struct layout_field field)
{
	uint32_t place = layout_number(record, field, sizeof(place), 0);
	size_t offset = place & 0xffff, size = place >> 16;

	if (!size || offset + size > record->size || !memchr(record->data + offset, '\0', size))
		return NULL;
	return (const char *)record->data + offset;
}
