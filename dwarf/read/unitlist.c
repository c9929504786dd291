#include "dwarf/read/unitlist.h"

#include <stdlib.h>

static bool read_fields(struct cursor *cursor, bool in_types, struct unit_header *header)
{
	uint64_t version = cursor_number(cursor, 2);
	struct form_sizes *sizes = &header->sizes;

	sizes->version = version;
	header->type = in_types ? DW_UT_type : DW_UT_compile;
	if (version >= 5) {
		header->type = cursor_byte(cursor);
		sizes->address = cursor_byte(cursor);
	}
	header->abbrev_offset = cursor_number(cursor, sizes->offset);
	if (version < 5)
		sizes->address = cursor_byte(cursor);
	if (header->type != DW_UT_compile && header->type != DW_UT_partial)
		header->id = cursor_number(cursor, 8);
	if (header->type == DW_UT_type || header->type == DW_UT_split_type)
		cursor_skip(cursor, sizes->offset);
	return !cursor->failed && version >= 2 && version <= 5 && (!in_types || version == 4) &&
	       header->type >= DW_UT_compile && header->type <= DW_UT_split_type &&
	       (sizes->address == 4 || sizes->address == 8);
}

/* libdw gets no further than the first bad header, so neither does this. */
static void read_section(struct unitlist *list, enum section_id id)
{
	struct cursor section = sections_cursor(list->sections, id, 0);
	const uint8_t *base = section.at;

	while (cursor_left(&section)) {
		const uint8_t *start = section.at;
		struct unit_header header = {
			.list = list,
			.ref = ref_make(list->file, id == SECTION_TYPES, start - base),
		};
		struct cursor unit = cursor_take_unit(&section, &header.sizes.offset);

		if (!read_fields(&unit, id == SECTION_TYPES, &header) ||
		    list->headers->len == UNITLIST_MAX_UNITS) {
			list->cut_short = true;
			return;
		}
		header.bytes = (struct bytes){ start, unit.end - start };
		header.header_size = unit.at - start;
		g_array_append_val(list->headers, header);
	}
}

struct unitlist *unitlist_read(const struct sections *sections, uint64_t file,
			       const struct unitlist *alt)
{
	struct unitlist *list = g_new(struct unitlist, 1);

	*list = (struct unitlist){
		.sections = sections,
		.alt = alt,
		.file = file,
		.headers = g_array_sized_new(false, false, sizeof(struct unit_header), 1),
	};
	read_section(list, SECTION_INFO);
	read_section(list, SECTION_TYPES);
	return list;
}

void unitlist_free(struct unitlist *list)
{
	if (!list)
		return;
	g_array_unref(list->headers);
	g_free(list);
}

static int compare_ref(const void *key, const void *element)
{
	const die_ref ref = *(const die_ref *)key;
	const struct unit_header *header = element;

	return ref < header->ref ? -1 : ref - header->ref >= header->bytes.size;
}

const struct unit_header *unitlist_find(const struct unitlist *list, uint64_t offset)
{
	if (!list || offset != ref_offset(offset))
		return NULL;

	die_ref ref = ref_make(list->file, false, offset);

	return bsearch(&ref, list->headers->data, list->headers->len, sizeof(struct unit_header),
		       compare_ref);
}
