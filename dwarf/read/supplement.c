#include "dwarf/read/supplement.h"

#include "dwarf/read/dwhandle.h"
#include "dwarf/read/unitlist.h"

#include <dwarf.h>
#include <string.h>

struct supplement supplement_of(const struct elffile *file)
{
	/* It starts with a version, and a flag that the path makes needless. */
	struct cursor cursor =
		cursor_at(elffile_contents(elffile_section(file, ".debug_sup")), 3, false);
	const char *path = cursor_string(&cursor);
	uint64_t size = cursor_uleb(&cursor);
	const uint8_t *checksum = cursor.at;

	cursor_skip(&cursor, size);
	return cursor.failed ? (struct supplement){ 0 }
			     : (struct supplement){ path, { checksum, size } };
}

static uint64_t copy_number(struct cursor *cursor, GByteArray *to)
{
	const uint8_t *start = cursor->at;
	uint64_t number = cursor_uleb(cursor);

	if (!cursor->failed)
		g_byte_array_append(to, start, cursor->at - start);
	return number;
}

static void copy_attributes(struct cursor *cursor, GByteArray *to)
{
	static const uint8_t longer[] = { 0x80 | (DW_FORM_GNU_ref_alt & 0x7f),
					  DW_FORM_GNU_ref_alt >> 7 };

	for (uint64_t name = 1; name && !cursor->failed;) {
		name = copy_number(cursor, to);

		guint before = to->len;
		uint64_t form = copy_number(cursor, to);

		if (form == DW_FORM_implicit_const)
			copy_number(cursor, to);
		if (form == DW_FORM_ref_sup4)
			g_byte_array_append(g_byte_array_set_size(to, before), longer,
					    sizeof(longer));
	}
}

/* `moves` gets one more than the new offset of each abbreviation, by its old. */
static void copy_abbreviations(const struct sections *sections, GByteArray *to, GHashTable *moves)
{
	struct cursor cursor = sections_cursor(sections, SECTION_ABBREV, 0);

	while (cursor_left(&cursor) && !cursor.failed) {
		g_hash_table_insert(
			moves, GSIZE_TO_POINTER(cursor.at - sections->bytes[SECTION_ABBREV].data),
			GUINT_TO_POINTER(to->len + 1));
		if (!copy_number(&cursor, to))
			continue;
		/* The tag, and whether it has children. */
		copy_number(&cursor, to);
		copy_number(&cursor, to);
		copy_attributes(&cursor, to);
	}
}

static bool point_unit(const struct sections *sections, const struct unit_header *unit,
		       GHashTable *moves)
{
	uint32_t offset =
		GPOINTER_TO_UINT(g_hash_table_lookup(moves, GSIZE_TO_POINTER(unit->abbrev_offset)));

	if (!offset-- || unit->sizes.offset != sizeof(offset))
		return false;
	offset = sections->big_endian ? GUINT32_TO_BE(offset) : GUINT32_TO_LE(offset);
	memcpy((uint8_t *)unit->bytes.data + (unit->sizes.version >= 5 ? 8 : 6), &offset,
	       sizeof(offset));
	return true;
}

bool supplement_use_gnu_forms(struct sections *sections, GError **error)
{
	g_autoptr(GByteArray) abbreviations = g_byte_array_new();
	g_autoptr(GHashTable) moves = g_hash_table_new(NULL, NULL);
	g_autoptr(unitlist) units = unitlist_read(sections, REF_FILE_MAIN, NULL);
	bool is_done = sections_make_writable(sections, SECTION_INFO) &&
		       sections_make_writable(sections, SECTION_TYPES);

	copy_abbreviations(sections, abbreviations, moves);
	for (guint i = 0; is_done && i < units->headers->len; i++)
		is_done = point_unit(sections, unitlist_at(units, i), moves);

	struct bytes copy = { abbreviations->data, abbreviations->len };

	copy.data = is_done && copy.size ? dwhandle_share(sections, copy) : NULL;
	if (!copy.data)
		return fail(error, "the references of %s to its supplementary file cannot be read",
			    sections->path);
	sections->bytes[SECTION_ABBREV] = copy;
	return true;
}
