#include "dwarf/read/dwp.h"

#include <string.h>
#include <unistd.h>

#define OFFSETS_HEADER_SIZE 8

struct package {
	Elf *elf;
	GElf_Ehdr header;
	bool big_endian;
	unsigned version; /* of its index: 5, or 2 for GNU's extension of DWARF 4 */
};

static struct bytes section_named(const struct package *package, const char *name)
{
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *each = NULL; !elf_getshdrstrndx(package->elf, &names) &&
				   (each = elf_nextscn(package->elf, each));) {
		if (!gelf_getshdr(each, &header) || header.sh_flags & SHF_COMPRESSED ||
		    g_strcmp0(elf_strptr(package->elf, names, header.sh_name), name) != 0)
			continue;

		const Elf_Data *data = elf_rawdata(each, NULL);

		if (data && data->d_buf)
			return (struct bytes){ data->d_buf, data->d_size };
	}
	return (struct bytes){ 0 };
}

static struct bytes whole_section(const struct package *package, enum section_id id)
{
	g_autofree char *name = g_strconcat(".", sections_name(id), ".dwo", NULL);

	return section_named(package, name);
}

/* By its DW_SECT_ number. SECTION_COUNT for one that is of no use. */
static enum section_id section_of(const struct package *package, uint64_t column)
{
	switch (column) {
	case 1:
		return SECTION_INFO;
	case 3:
		return SECTION_ABBREV;
	case 4:
		return SECTION_LINE;
	case 5:
		return package->version == 5 ? SECTION_LOCLISTS : SECTION_LOC;
	case 6:
		return SECTION_STR_OFFSETS;
	case 8:
		return package->version == 5 ? SECTION_RNGLISTS : SECTION_COUNT;
	default:
		return SECTION_COUNT;
	}
}

/* 0 past the end. */
static uint64_t number_at(const struct package *package, struct bytes bytes, uint64_t offset,
			  unsigned size)
{
	struct cursor cursor = cursor_at(bytes, offset, package->big_endian);

	return cursor_number(&cursor, size);
}

/* DWARF 5, section 7.3.5.3. Rows count from 1. */
static uint64_t find_row(const struct package *package, struct bytes index, uint64_t slots,
			 uint64_t id)
{
	uint64_t slot = id & (slots - 1), step = (id >> 32 & (slots - 1)) | 1;

	for (uint64_t tries = 0; tries < slots; tries++, slot = (slot + step) & (slots - 1)) {
		uint64_t row = number_at(package, index, 16 + 8 * slots + 4 * slot, 4);

		if (!row || number_at(package, index, 16 + 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

static bool find_parts(struct package *package, uint64_t id, struct bytes parts[SECTION_COUNT])
{
	struct bytes index = section_named(package, ".debug_cu_index");
	uint64_t columns = number_at(package, index, 4, 4), units = number_at(package, index, 8, 4);
	uint64_t slots = number_at(package, index, 12, 4), table = 16 + 12 * slots;
	uint64_t row = table < index.size && columns < SECTION_COUNT
			       ? find_row(package, index, slots, id)
			       : 0;

	package->version = number_at(package, index, 0, 2) == 5 ? 5 : 2;
	for (uint64_t i = 0; row && i < columns; i++) {
		enum section_id section =
			section_of(package, number_at(package, index, table + 4 * i, 4));
		uint64_t offset = number_at(package, index, table + 4 * (row * columns + i), 4);
		uint64_t size =
			number_at(package, index, table + 4 * ((row + units) * columns + i), 4);

		if (section == SECTION_COUNT || !size)
			continue;

		struct bytes whole = whole_section(package, section);

		if (offset + size > whole.size)
			return false;
		parts[section] = (struct bytes){ whole.data + offset, size };
	}
	return row;
}

/* All units share the strings. One takes only its own along, or each would copy them all. */
static bool gather_strings(const struct package *package, GByteArray *offsets, GByteArray *strings)
{
	struct bytes all = whole_section(package, SECTION_STR);

	for (guint at = package->version == 5 ? OFFSETS_HEADER_SIZE : 0; at + 4 <= offsets->len;
	     at += 4) {
		uint64_t offset =
			number_at(package, (struct bytes){ offsets->data, offsets->len }, at, 4);
		const uint8_t *end =
			offset < all.size ? memchr(all.data + offset, 0, all.size - offset) : NULL;
		uint32_t moved = package->big_endian ? GUINT32_TO_BE(strings->len)
						     : GUINT32_TO_LE(strings->len);

		if (!end || strings->len > all.size)
			return false;
		memcpy(offsets->data + at, &moved, sizeof(moved));
		g_byte_array_append(strings, all.data + offset, end + 1 - (all.data + offset));
	}
	return true;
}

static struct sections *extract(struct package *package, const char *path, uint64_t id)
{
	struct bytes parts[SECTION_COUNT] = { 0 };
	g_autoptr(GByteArray) offsets = g_byte_array_new();
	g_autoptr(GByteArray) strings = g_byte_array_new();

	if (!gelf_getehdr(package->elf, &package->header))
		return NULL;
	package->big_endian = package->header.e_ident[EI_DATA] == ELFDATA2MSB;
	if (!find_parts(package, id, parts))
		return NULL;
	g_byte_array_append(offsets, parts[SECTION_STR_OFFSETS].data,
			    parts[SECTION_STR_OFFSETS].size);
	if (!gather_strings(package, offsets, strings))
		return NULL;
	parts[SECTION_STR_OFFSETS] = (struct bytes){ offsets->data, offsets->len };
	parts[SECTION_STR] = (struct bytes){ strings->data, strings->len };
	return sections_of_parts(path, &package->header, parts);
}

struct sections *dwp_extract(const char *path, uint64_t id, GError **error)
{
	int fd = elffile_open_regular(path, error);

	if (fd < 0)
		return NULL;

	struct package package = { .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	struct sections *sections = package.elf ? extract(&package, path, id) : NULL;

	elf_end(package.elf);
	close(fd);
	if (!sections)
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "%s is damaged, compressed or from another build", path);
	return sections;
}
