#include "tracefs/layout.h"

#include "tracefs/instance.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <event-parse.h>
#include <string.h>

#define PRINT_FORMAT "\nprint fmt:"

struct layout {
	struct tep_handle *parser;
	struct tep_event *event;
	char *group;
	char **parts; /* of the file: its fields, and its print format */
};

struct tep_event *layout_parse_with(const struct layout *layout, struct tep_handle *parser,
				    const char *print_format)
{
	g_autofree char *text =
		g_strconcat(layout->parts[0], PRINT_FORMAT " ", print_format, "\n", NULL);
	struct tep_event *event;

	tep_set_long_size(parser, sizeof(long));
	tep_set_file_bigendian(parser,
			       G_BYTE_ORDER == G_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	return tep_parse_format(parser, &event, text, strlen(text), layout->group) ? NULL : event;
}

struct layout *layout_read(const char *group, const char *name, GError **error)
{
	g_autofree char *file = instance_event_file("", group, name, "format");
	g_autofree char *text = tracefile_read(file, error);

	if (!text)
		return NULL;

	g_autoptr(layout) parsed = g_new(struct layout, 1);

	*parsed = (struct layout){ tep_alloc(), NULL, g_strdup(group),
				   g_strsplit(text, PRINT_FORMAT, 2) };
	/* The whole of its print format can be beyond the parser. */
	parsed->event = *text ? layout_parse_with(parsed, parsed->parser, "\"\"") : NULL;
	if (parsed->event)
		return g_steal_pointer(&parsed);
	g_set_error(error, REFUSAL, REFUSAL_OTHER, "cannot understand the format of %s:%s", group,
		    name);
	return NULL;
}

const char *layout_print_format(const struct layout *layout)
{
	return layout->parts[1] ?: "";
}

void layout_free(struct layout *layout)
{
	if (!layout)
		return;
	tep_free(layout->parser);
	g_free(layout->group);
	g_strfreev(layout->parts);
	g_free(layout);
}

int layout_type(const struct layout *layout)
{
	return layout->event->id;
}

static struct layout_field describe(const struct tep_format_field *field)
{
	if (!field)
		return (struct layout_field){ 0 };
	return (struct layout_field){
		.offset = field->offset,
		.size = field->size,
		.is_dynamic = field->flags & TEP_FIELD_IS_DYNAMIC,
		.is_relative = field->flags & TEP_FIELD_IS_RELATIVE,
		.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = field->flags & TEP_FIELD_IS_POINTER,
		.is_text = field->flags & TEP_FIELD_IS_ARRAY && strstr(field->type, "char") &&
			   !strstr(field->type, "unsigned"),
		.element_size = field->flags & TEP_FIELD_IS_ARRAY ? MAX(field->elementsize, 1) : 0,
		.name = field->name,
	};
}

struct layout_field layout_find(const struct layout *layout, const char *name)
{
	return describe(tep_find_field(layout->event, name));
}

static bool is_number_size(unsigned size)
{
	return size && size <= sizeof(uint64_t) && !(size & (size - 1));
}

unsigned layout_stride(struct layout_field field)
{
	if (!field.element_size && is_number_size(field.size))
		return 0;
	return is_number_size(field.element_size) ? field.element_size : 1;
}

GArray *layout_fields(const struct layout *layout)
{
	GArray *fields = g_array_new(FALSE, FALSE, sizeof(struct layout_field));

	for (const struct tep_format_field *field = layout->event->format.fields; field;
	     field = field->next) {
		struct layout_field described = describe(field);

		g_array_append_val(fields, described);
	}
	return fields;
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

const uint8_t *layout_bytes(const struct record *record, struct layout_field field, size_t *size)
{
	uint32_t place = field.is_dynamic ? layout_number(record, field, sizeof(place), 0) : 0;
	size_t offset =
		!field.is_dynamic
			? field.offset
			: (place & 0xffff) + (field.is_relative ? field.offset + field.size : 0);

	*size = field.is_dynamic ? place >> 16 : field.size;
	return offset + *size <= record->size ? record->data + offset : NULL;
}

const char *layout_string(const struct record *record, struct layout_field field)
{
	size_t size;
	const uint8_t *text = layout_bytes(record, field, &size);

	return text && memchr(text, '\0', size) ? (const char *)text : NULL;
}
