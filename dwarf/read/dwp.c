#include "dwarf/read/dwp.h"

#include "dwarf/read/form.h"

#include <string.h>
#include <unistd.h>

#define OFFSETS_HEADER_SIZE 8
#define SIGNATURE_SIZE 8
#define MAX_PROBES 128
#define MAX_SECTION_SIZE (1U << 30)

struct package {
	Elf *elf;
	GElf_Ehdr header;
	bool big_endian;
	unsigned version; /* of its index: 5, or 2 for GNU's extension of DWARF 4 */
	struct bytes sections[SECTION_COUNT];
};

/* The sections of one .dwo file, as they are put together again. */
struct assembly {
	GByteArray *sections[SECTION_COUNT];
	GHashTable *starts; /* where each part of the package has gone, by its address */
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
	case 2:
		return package->version == 5 ? SECTION_COUNT : SECTION_TYPES;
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

static void set_word(const struct package *package, GByteArray *bytes, size_t offset, uint32_t word)
{
	word = package->big_endian ? GUINT32_TO_BE(word) : GUINT32_TO_LE(word);
	memcpy(bytes->data + offset, &word, sizeof(word));
}

static struct bytes bytes_of(const GByteArray *array)
{
	return (struct bytes){ array->data, array->len };
}

/* DWARF 5, section 7.3.5.3. Rows count from 1. A sound table is at most two thirds full. */
static uint64_t find_row(const struct package *package, struct bytes index, uint64_t id)
{
	uint64_t slots = number_at(package, index, 12, 4);
	uint64_t slot = id & (slots - 1), step = (id >> 32 & (slots - 1)) | 1;

	for (uint64_t tries = 0; tries < MIN(slots, MAX_PROBES);
	     tries++, slot = (slot + step) & (slots - 1)) {
		uint64_t row = number_at(package, index, 16 + 8 * slots + 4 * slot, 4);

		if (!row || number_at(package, index, 16 + 8 * slot, 8) == id)
			return row;
	}
	return 0;
}

static bool find_parts(const struct package *package, struct bytes index, uint64_t row,
		       struct bytes parts[SECTION_COUNT])
{
	uint64_t columns = number_at(package, index, 4, 4), units = number_at(package, index, 8, 4);
	uint64_t table = 16 + 12 * number_at(package, index, 12, 4);

	if (!row || columns >= SECTION_COUNT)
		return false;
	for (uint64_t i = 0; i < columns; i++) {
		enum section_id section =
			section_of(package, number_at(package, index, table + 4 * i, 4));
		uint64_t offset = number_at(package, index, table + 4 * (row * columns + i), 4);
		uint64_t size =
			number_at(package, index, table + 4 * ((row + units) * columns + i), 4);

		if (section == SECTION_COUNT || !size)
			continue;
		if (offset + size > package->sections[section].size)
			return false;
		parts[section] = (struct bytes){ package->sections[section].data + offset, size };
	}
	return true;
}

static unsigned offsets_header_size(const struct package *package)
{
	return package->version == 5 ? OFFSETS_HEADER_SIZE : 0;
}

/*
 * All units share the strings. One takes only its own along, or each would copy them all. Their
 * offsets are those from `start` on.
 */
static bool gather_strings(const struct package *package, struct assembly *dwo, guint start)
{
	struct bytes all = package->sections[SECTION_STR];
	GByteArray *offsets = dwo->sections[SECTION_STR_OFFSETS];
	GByteArray *strings = dwo->sections[SECTION_STR];

	for (guint at = start + offsets_header_size(package); at + 4 <= offsets->len; at += 4) {
		uint64_t offset = number_at(package, bytes_of(offsets), at, 4);
		const uint8_t *end =
			offset < all.size ? memchr(all.data + offset, 0, all.size - offset) : NULL;
		void *moved;

		if (!end || strings->len > all.size)
			return false;
		if (!g_hash_table_lookup_extended(dwo->starts, all.data + offset, NULL, &moved)) {
			moved = GUINT_TO_POINTER(strings->len);
			g_hash_table_insert(dwo->starts, (void *)(all.data + offset), moved);
			g_byte_array_append(strings, all.data + offset,
					    end + 1 - (all.data + offset));
		}
		set_word(package, offsets, at, GPOINTER_TO_UINT(moved));
	}
	return true;
}

/* Appends a part unless it is there already, and gives where it starts. */
static bool add_part(const struct package *package, struct assembly *dwo, enum section_id id,
		     struct bytes part, guint *start)
{
	GByteArray *section = dwo->sections[id];
	void *known;

	*start = section->len;
	if (!part.size)
		return true;
	if (g_hash_table_lookup_extended(dwo->starts, part.data, NULL, &known)) {
		*start = GPOINTER_TO_UINT(known);
		return *start + part.size <= section->len;
	}
	if (section->len + part.size > MIN(package->sections[id].size, MAX_SECTION_SIZE))
		return false;
	g_hash_table_insert(dwo->starts, (void *)part.data, GUINT_TO_POINTER(*start));
	g_byte_array_append(section, part.data, part.size);
	return id != SECTION_STR_OFFSETS || gather_strings(package, dwo, *start);
}

/* Leaves the cursor at the attributes of that abbreviation. */
static void find_abbreviation(struct cursor *table, uint64_t code)
{
	while (!table->failed) {
		bool is_found = cursor_uleb(table) == code;

		cursor_uleb(table);
		cursor_byte(table);
		if (is_found)
			return;
		for (uint64_t name = 1; name && !table->failed;) {
			name = cursor_uleb(table);
			if (cursor_uleb(table) == DW_FORM_implicit_const)
				cursor_sleb(table);
		}
	}
}

/*
 * A type unit counts its strings from the offsets of the file that it was first seen in. There is
 * no room for one more attribute to say where those are now. But its DW_AT_stmt_list, which only
 * names the files of declarations, has the same form, and so gives way to DW_AT_str_offsets_base.
 */
static bool rebase_strings(const struct package *package, GByteArray *units, struct cursor root,
			   struct form_sizes sizes, GByteArray *abbreviations, guint table_start,
			   uint32_t base)
{
	struct cursor table = cursor_at(bytes_of(abbreviations), table_start, package->big_endian);

	find_abbreviation(&table, cursor_uleb(&root));
	while (!table.failed && !root.failed) {
		size_t place = table.at - abbreviations->data;
		uint64_t name = cursor_uleb(&table), form = cursor_uleb(&table);

		if ((name == DW_AT_stmt_list || name == DW_AT_str_offsets_base) &&
		    form == DW_FORM_sec_offset && cursor_left(&root) >= sizeof(base)) {
			abbreviations->data[place] = DW_AT_str_offsets_base;
			set_word(package, units, root.at - units->data, base);
			return true;
		}
		if (form == DW_FORM_implicit_const)
			cursor_sleb(&table);
		else
			form_read(&root, form, sizes);
	}
	return false;
}

static enum section_id section_of_types(const struct package *package)
{
	return package->version == 5 ? SECTION_INFO : SECTION_TYPES;
}

static bool add_type_unit(const struct package *package, struct assembly *dwo,
			  const struct bytes parts[SECTION_COUNT])
{
	enum section_id id = section_of_types(package);
	GByteArray *units = dwo->sections[id];
	/* In the header of a unit of 32-bit DWARF. */
	unsigned table_field = package->version == 5 ? 8 : 6,
		 address_field = package->version == 5 ? 7 : 10,
		 root = package->version == 5 ? 24 : 23;
	struct form_sizes sizes = { number_at(package, parts[id], 4, 2),
				    number_at(package, parts[id], address_field, 1), 4 };
	guint start, table, offsets;

	if (parts[id].size <= root || !add_part(package, dwo, id, parts[id], &start) ||
	    !add_part(package, dwo, SECTION_ABBREV, parts[SECTION_ABBREV], &table) ||
	    !add_part(package, dwo, SECTION_STR_OFFSETS, parts[SECTION_STR_OFFSETS], &offsets))
		return false;
	table += number_at(package, parts[id], table_field, 4);
	set_word(package, units, start + table_field, table);
	if (rebase_strings(package, units,
			   cursor_at(bytes_of(units), start + root, package->big_endian), sizes,
			   dwo->sections[SECTION_ABBREV], table,
			   offsets + offsets_header_size(package)) ||
	    !offsets)
		return true;
	/* A type that is missing is better than one with the wrong names. */
	g_byte_array_set_size(units, start);
	return true;
}

/*
 * Adds those that `unit` refers to, and those that they do. Any eight bytes that are a signature
 * count as a reference, so no DIE has to be parsed.
 */
static bool add_type_units(const struct package *package, struct assembly *dwo, struct bytes unit)
{
	struct bytes index = section_named(package, ".debug_tu_index");
	g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) units = g_array_new(false, false, sizeof(struct bytes));

	g_array_append_val(units, unit);
	for (guint i = 0; index.size && i < units->len; i++) {
		unit = g_array_index(units, struct bytes, i);
		for (size_t at = 0; at + SIGNATURE_SIZE <= unit.size; at++) {
			uint64_t row = find_row(package, index,
						number_at(package, unit, at, SIGNATURE_SIZE));
			struct bytes parts[SECTION_COUNT] = { 0 };

			if (!row || !g_hash_table_add(rows, GSIZE_TO_POINTER(row)))
				continue;
			if (!find_parts(package, index, row, parts) ||
			    g_hash_table_contains(dwo->starts,
						  parts[section_of_types(package)].data) ||
			    !add_type_unit(package, dwo, parts))
				return false;
			g_array_append_val(units, parts[section_of_types(package)]);
		}
	}
	return true;
}

static bool assemble(struct package *package, uint64_t id, struct assembly *dwo)
{
	struct bytes index = section_named(package, ".debug_cu_index");
	struct bytes parts[SECTION_COUNT] = { 0 };
	guint start;

	package->version = number_at(package, index, 0, 2) == 5 ? 5 : 2;
	for (enum section_id each = 0; each < SECTION_COUNT; each++)
		package->sections[each] = whole_section(package, each);
	if (!find_parts(package, index, find_row(package, index, id), parts))
		return false;
	for (enum section_id each = 0; each < SECTION_COUNT; each++)
		if (!add_part(package, dwo, each, parts[each], &start))
			return false;
	return add_type_units(package, dwo, parts[SECTION_INFO]);
}

static struct sections *extract(struct package *package, const char *path, uint64_t id)
{
	if (!gelf_getehdr(package->elf, &package->header))
		return NULL;
	package->big_endian = package->header.e_ident[EI_DATA] == ELFDATA2MSB;

	g_autoptr(GPtrArray) owner =
		g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
	g_autoptr(GHashTable) starts = g_hash_table_new(NULL, NULL);
	struct assembly dwo = { .starts = starts };
	struct bytes parts[SECTION_COUNT];

	for (enum section_id each = 0; each < SECTION_COUNT; each++)
		g_ptr_array_add(owner, dwo.sections[each] = g_byte_array_new());
	if (!assemble(package, id, &dwo))
		return NULL;
	for (enum section_id each = 0; each < SECTION_COUNT; each++)
		parts[each] = bytes_of(dwo.sections[each]);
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
