#include "probe/trace/existing.h"

#include "probe/hit/decoder.h"

#include <string.h>

struct existing_reader {
	struct reader reader;
	GArray *fields; /* of struct layout_field, for each read */
	struct layout_field next;
};

struct existing *existing_open(const char *group, const char *name, const struct plan_event *probe,
			       GError **error)
{
	struct layout *layout = layout_read(group, name, error);

	if (!layout)
		return NULL;

	struct existing event = { g_strdup(group), g_strdup(name),
				  probe ? probe->exactness : (struct exactness){ 0 }, layout,
				  probe && probe->binary.kind == TARGET_USER };

	return g_memdup2(&event, sizeof(event));
}

void existing_free(struct existing *event)
{
	layout_free(event->layout);
	g_free(event->group);
	g_free(event->name);
	g_free(event);
}

struct layout_field existing_field(const struct reader *reader, int read)
{
	return g_array_index(((const struct existing_reader *)reader)->fields, struct layout_field,
			     read);
}

static bool accept(struct reader *reader, const struct read *read G_GNUC_UNUSED,
		   GError **error G_GNUC_UNUSED)
{
	struct existing_reader *own = (struct existing_reader *)reader;

	g_array_append_val(own->fields, own->next);
	return true;
}

static bool unpack(const struct reader *reader, const struct record *record,
		   struct reading *readings)
{
	for (int i = 0; i < (int)reader->reads->len; i++) {
		const struct read *read = read_at(reader, i);
		struct layout_field field = existing_field(reader, i);
		struct bytes bytes;

		bytes.data = layout_bytes(record, field, &bytes.size);
		/* A string that the kernel could not read has not even its NUL. */
		readings[i] =
			(struct reading){ .is_read = bytes.data && (bytes.size || !field.is_text),
					  .bytes = bytes };
		if (read->kind == READ_NUMBER)
			readings[i].number =
				read_extend(layout_number(record, field, field.size, 0), field.size,
					    field.is_signed);
		else if (read->kind == READ_STRING && bytes.data)
			readings[i].bytes.size = strnlen((const char *)bytes.data, bytes.size);
	}
	return true;
}

static void clear(struct reader *reader)
{
	g_array_unref(((struct existing_reader *)reader)->fields);
}

static bool is_number_size(unsigned size)
{
	return size && size <= sizeof(uint64_t) && !(size & (size - 1));
}

static struct value *value_of(struct layout_field field)
{
	struct value *place = value_kernel_name(field.name);

	if (field.is_text)
		return value_typed(place, type_intern((struct type){ .kind = TYPE_STRING }));
	if (!field.element_size && is_number_size(field.size))
		return value_typed(place, field.is_pointer
						  ? type_intern((struct type){ .kind = TYPE_POINTER,
									       .size = field.size })
						  : type_integer(field.size, field.is_signed));

	struct type *element = type_integer(
		is_number_size(field.element_size) ? field.element_size : 1, field.is_signed);

	return value_typed(value_slice(place, value_kernel_name(field.name)),
			   type_array_of(element, 0, DISPLAY_NATURAL));
}

struct reader *existing_reader(const struct existing *event, GPtrArray *fields)
{
	struct existing_reader *own = read_new_reader(sizeof(*own), &(struct lowering){ 0 }, NULL);
	g_autoptr(GArray) all = layout_fields(event->layout);

	own->reader.accept = accept;
	own->reader.unpack = unpack;
	own->reader.clear = clear;
	own->fields = g_array_new(FALSE, FALSE, sizeof(struct layout_field));
	for (guint i = 0; i < all->len; i++) {
		own->next = g_array_index(all, struct layout_field, i);
		/* The kernel's own bookkeeping: `__probe_ip`, `__syscall_nr`. */
		if (g_str_has_prefix(own->next.name, "__"))
			continue;

		g_autoptr(value) whole = value_of(own->next);
		struct decoder *field = decoder_of(&own->reader, whole, NULL);

		field->name = g_strdup(own->next.name);
		g_ptr_array_add(fields, field);
	}
	return &own->reader;
}
