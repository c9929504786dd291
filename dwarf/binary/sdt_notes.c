#include "dwarf/binary/sdt_notes.h"

#include "dwarf/base/cursor.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

static void read_note(struct binary *binary, struct bytes note, GArray *markers)
{
	const struct section *anchor = elffile_section(binary->file, ".stapsdt.base");
	struct cursor cursor = cursor_at(note, 0, binary->machine->big_endian);
	struct marker marker = { .address = cursor_number(&cursor, binary->machine->word_size) };
	uint64_t base = cursor_number(&cursor, binary->machine->word_size);
	/* Prelinking moves everything but the notes. */
	uint64_t shift = anchor && base ? anchor->header.sh_addr - base : 0;

	marker.semaphore = cursor_number(&cursor, binary->machine->word_size);
	marker.provider = cursor_string(&cursor);
	marker.name = cursor_string(&cursor);
	marker.arguments = cursor_string(&cursor);
	marker.address += shift;
	marker.semaphore += marker.semaphore ? shift : 0;
	if (marker.provider && marker.name && marker.arguments &&
	    elffile_is_code(binary->file, marker.address))
		g_array_append_val(markers, marker);
}

GArray *sdt_notes_read(struct binary *binary)
{
	const struct section *section =
		binary->kind == BINARY_USER ? elffile_section(binary->file, ".note.stapsdt") : NULL;
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GArray *markers = g_array_new(false, false, sizeof(struct marker));
	size_t owner, contents;
	GElf_Nhdr header;

	for (size_t at = 0;
	     data && data->d_buf && (at = gelf_getnote(data, at, &header, &owner, &contents));) {
		const uint8_t *bytes = data->d_buf;

		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    memcmp(bytes + owner, NOTE_OWNER, sizeof(NOTE_OWNER)) == 0)
			read_note(binary, (struct bytes){ bytes + contents, header.n_descsz },
				  markers);
	}
	return markers;
}
