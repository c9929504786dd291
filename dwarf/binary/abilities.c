#include "dwarf/binary/abilities.h"

#include "dwarf/base/cursor.h"

#include <string.h>

/* A property is its type, the size of its data, and the data, padded to 8 bytes. */
static bool has_shadow_stack_property(struct bytes properties)
{
	for (size_t at = 0; at + 3 * sizeof(uint32_t) <= properties.size;) {
		struct cursor cursor = cursor_at(properties, at, false);
		uint64_t type = cursor_number(&cursor, sizeof(uint32_t));
		uint64_t size = cursor_number(&cursor, sizeof(uint32_t));

		if (type == GNU_PROPERTY_X86_FEATURE_1_AND)
			return cursor_number(&cursor, sizeof(uint32_t)) &
			       GNU_PROPERTY_X86_FEATURE_1_SHSTK;
		at += 2 * sizeof(uint32_t) + (size + 7) / 8 * 8;
	}
	return false;
}

bool abilities_allows_shadow_stack(const struct binary *binary)
{
	const struct section *section = elffile_section(binary->file, ".note.gnu.property");
	Elf_Data *data = section && binary->machine->elf_machine == EM_X86_64
				 ? elf_getdata(section->scn, NULL)
				 : NULL;
	size_t owner, contents;
	GElf_Nhdr header;

	for (size_t at = 0;
	     data && data->d_buf && (at = gelf_getnote(data, at, &header, &owner, &contents));)
		if (header.n_type == NT_GNU_PROPERTY_TYPE_0 &&
		    has_shadow_stack_property(
			    (struct bytes){ (uint8_t *)data->d_buf + contents, header.n_descsz }))
			return true;
	return false;
}

bool abilities_registers_userfaultfd(const struct binary *binary)
{
	/* `mov $UFFDIO_REGISTER,%esi`, for ioctl(2). */
	static const uint8_t request[] = { 0xbe, 0x00, 0xaa, 0x20, 0xc0 };
	struct bytes text = elffile_contents(elffile_section(binary->file, ".text"));

	return binary->machine->elf_machine == EM_X86_64 && text.size &&
	       memmem(text.data, text.size, request, sizeof(request));
}
