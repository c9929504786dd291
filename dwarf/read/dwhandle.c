/*
 * From elfutils 0.189 libdw reads a section with elf_rawdata(), which knows only what is in the
 * file, and not what elf_newdata() added. So each handle is a real ELF image for elf_memory(). The
 * sections lie in one stretch of address space, behind some room for headers:
 *
 *     | header 1 | header 2 | ...free... | .debug_info | .debug_str | ...
 *
 * An image runs from its own header to the end of that stretch. All share the sections, and a
 * handle costs only its header.
 */
#include "dwarf/read/dwhandle.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The ELF header, the section headers with those of section 0 and of the names, and the names. */
#define NAME_BYTES 24
#define HEADER_BYTES (sizeof(Elf64_Ehdr) + (SECTION_COUNT + 2) * (sizeof(Elf64_Shdr) + NAME_BYTES))

struct extent {
	uint64_t offset, size;
};

/* The two classes of ELF have the same fields in these headers, and differ in the size of a word.
 */
struct writer {
	uint8_t *at;
	unsigned word;
	bool big_endian;
};

static void put(struct writer *writer, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++, value >>= 8)
		writer->at[writer->big_endian ? size - 1 - i : i] = value;
	writer->at += size;
}

static void put_section(struct writer *writer, unsigned type, size_t name, struct extent extent)
{
	put(writer, name, 4);
	put(writer, type, 4);
	put(writer, 0, 2 * writer->word); /* sh_flags, sh_addr */
	put(writer, extent.offset, writer->word);
	put(writer, extent.size, writer->word);
	put(writer, 0, 8 + 2 * writer->word); /* sh_link, sh_info, sh_addralign, sh_entsize */
}

/* False if the sections lie too far off for a 32-bit file. */
static bool write_header(uint8_t header[HEADER_BYTES], const struct sections *model,
			 const struct extent extents[SECTION_COUNT], const char *suffix)
{
	const bool wide = model->header.e_ident[EI_CLASS] == ELFCLASS64;
	const size_t header_size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	const size_t entry_size = wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	struct extent names = { header_size + (SECTION_COUNT + 2) * entry_size, 1 };
	struct writer writer = { header + header_size + entry_size, wide ? 8 : 4,
				 model->big_endian };
	unsigned count = 1;

	memset(header, 0, HEADER_BYTES);
	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		if (!extents[id].size)
			continue;
		if (!wide && extents[id].offset + extents[id].size > UINT32_MAX)
			return false;
		put_section(&writer, SHT_PROGBITS, names.size, extents[id]);
		names.size += 1 + g_snprintf((char *)header + names.offset + names.size, NAME_BYTES,
					     ".%s%s", sections_name(id), suffix);
		count++;
	}
	put_section(&writer, SHT_STRTAB, 0, names);

	writer.at = mempcpy(header, model->header.e_ident, EI_NIDENT);
	put(&writer, ET_REL, 2);
	put(&writer, model->header.e_machine, 2);
	put(&writer, EV_CURRENT, 4);
	put(&writer, 0, 2 * writer.word); /* e_entry, e_phoff */
	put(&writer, header_size, writer.word); /* e_shoff */
	put(&writer, model->header.e_flags, 4);
	put(&writer, header_size, 2);
	put(&writer, 0, 4); /* e_phentsize, e_phnum */
	put(&writer, entry_size, 2);
	put(&writer, count + 1, 2);
	put(&writer, count, 2); /* e_shstrndx */
	return true;
}

/* At least one zero follows what is taken, and ends any string that libdw reads without a bound. */
static uint8_t *take_room(struct sections *sections, size_t size)
{
	struct region *room = &sections->header_room;
	const size_t taken = (size / sizeof(uint64_t) + 1) * sizeof(uint64_t);

	if (taken > room->size)
		return NULL;
	room->data += taken;
	room->size -= taken;
	return room->data - taken;
}

static const uint8_t *bring_into_image(struct sections *sections, struct bytes bytes)
{
	if ((uintptr_t)bytes.data - (uintptr_t)sections->image.data < sections->image.size)
		return bytes.data;

	uint8_t *copy = take_room(sections, bytes.size);

	return copy ? memcpy(copy, bytes.data, bytes.size) : NULL;
}

/* An image starts at its header, so this goes to the far end of the room. */
const uint8_t *dwhandle_share(struct sections *sections, struct bytes bytes)
{
	struct region *room = &sections->header_room;

	if (bytes.size >= room->size)
		return NULL;
	room->size -= bytes.size + 1;
	return memcpy(room->data + room->size, bytes.data, bytes.size);
}

Dwarf *dwhandle_open(struct sections *sections, const struct bytes contents[SECTION_COUNT])
{
	struct extent extents[SECTION_COUNT] = { 0 };
	uint8_t *header = take_room(sections, HEADER_BYTES);

	if (!header)
		return NULL;
	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		if (!contents[id].size)
			continue;

		const uint8_t *data = bring_into_image(sections, contents[id]);

		if (!data)
			return NULL;
		extents[id] = (struct extent){ data - header, contents[id].size };
	}
	if (!write_header(header, sections, extents, ""))
		return NULL;

	Elf *elf = elf_memory((char *)header, sections->image.data + sections->image.size - header);
	Dwarf *handle = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	if (!handle)
		elf_end(elf);
	return handle;
}

void dwhandle_close(Dwarf *handle)
{
	Elf *elf = dwarf_getelf(handle);

	dwarf_end(handle);
	elf_end(elf);
}

static bool append(int fd, const void *data, size_t size)
{
	return !size || write(fd, data, size) == (ssize_t)size;
}

int dwhandle_write_split(const struct sections *sections)
{
	struct extent extents[SECTION_COUNT];
	uint8_t header[HEADER_BYTES];
	uint64_t end = HEADER_BYTES;
	int fd = memfd_create("probe", MFD_CLOEXEC);

	if (fd < 0)
		return -1;
	for (enum section_id id = 0; id < SECTION_COUNT; end += extents[id++].size)
		extents[id] = (struct extent){ end, sections->bytes[id].size };

	bool written =
		write_header(header, sections, extents, ".dwo") && append(fd, header, HEADER_BYTES);

	for (enum section_id id = 0; written && id < SECTION_COUNT; id++)
		written = append(fd, sections->bytes[id].data, sections->bytes[id].size);
	if (written)
		return fd;
	close(fd);
	return -1;
}
