#include "dwarf/read/dwolink.h"

#include "dwarf/read/dwhandle.h"
#include "dwarf/read/rawranges.h"

#include <unistd.h>

/* The stand-in is always 64-bit DWARF, so that any offset fits. */
#define OFFSET_SIZE 8
#define LENGTH_SIZE 12

struct writer {
	GByteArray *info, *abbrev;
	bool big_endian;
};

static void put_at(struct writer *writer, size_t offset, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++, value >>= 8)
		writer->info->data[offset + (writer->big_endian ? size - 1 - i : i)] = value;
}

static void put(struct writer *writer, uint64_t value, unsigned size)
{
	g_byte_array_set_size(writer->info, writer->info->len + size);
	put_at(writer, writer->info->len - size, value, size);
}

static void declare(struct writer *writer, unsigned value)
{
	do {
		uint8_t byte = (value & 0x7f) | (value >= 0x80 ? 0x80 : 0);

		g_byte_array_append(writer->abbrev, &byte, 1);
	} while (value >>= 7);
}

static void put_number(struct writer *writer, unsigned attribute, unsigned form, uint64_t value,
		       unsigned size)
{
	declare(writer, attribute);
	declare(writer, form);
	put(writer, value, size);
}

static void put_offset(struct writer *writer, unsigned attribute, uint64_t value)
{
	put_number(writer, attribute, DW_FORM_sec_offset, value, OFFSET_SIZE);
}

static void put_string(struct writer *writer, unsigned attribute, const char *text)
{
	declare(writer, attribute);
	declare(writer, DW_FORM_string);
	g_byte_array_append(writer->info, (const uint8_t *)text, strlen(text) + 1);
}

static void put_header(struct writer *writer, const struct rawunit *skeleton)
{
	const struct form_sizes sizes = skeleton->header->sizes;

	put(writer, UINT32_MAX, 4);
	put(writer, 0, OFFSET_SIZE);
	put(writer, sizes.version >= 5 ? 5 : 4, 2);
	if (sizes.version >= 5) {
		put(writer, DW_UT_skeleton, 1);
		put(writer, sizes.address, 1);
		put(writer, 0, OFFSET_SIZE);
		put(writer, dwo_id(skeleton), 8);
	} else {
		put(writer, 0, OFFSET_SIZE);
		put(writer, sizes.address, 1);
	}
	put(writer, 1, 1);
	declare(writer, 1);
	declare(writer, sizes.version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit);
	declare(writer, DW_CHILDREN_no);
}

static void put_code(struct writer *writer, const struct rawunit *skeleton)
{
	const unsigned size = skeleton->header->sizes.address;
	struct rawranges ranges;
	uint64_t offset;

	rawranges_begin(&ranges, skeleton, &skeleton->root);
	put_number(writer, DW_AT_low_pc, DW_FORM_addr, skeleton->base_address, size);
	if (ranges.single)
		put_number(writer, DW_AT_high_pc, DW_FORM_addr, ranges.end, size);
	else if (rawdie_has(&skeleton->root, SLOT_RANGES) &&
		 rawranges_offset(skeleton, &skeleton->root, &offset))
		put_offset(writer, DW_AT_ranges, offset);
}

static void put_skeleton(struct writer *writer, const struct rawunit *skeleton, const char *path)
{
	const char *directory = rawdie_string(skeleton, &skeleton->root, SLOT_COMP_DIR);

	put_header(writer, skeleton);
	put_string(writer, DW_AT_GNU_dwo_name, path);
	if (directory)
		put_string(writer, DW_AT_comp_dir, directory);
	if (rawdie_has(&skeleton->root, SLOT_STMT_LIST))
		put_offset(writer, DW_AT_stmt_list,
			   rawdie_number(&skeleton->root, SLOT_STMT_LIST, 0));
	put_code(writer, skeleton);
	put_offset(writer, DW_AT_GNU_addr_base, skeleton->address_base);
	put_offset(writer, DW_AT_GNU_ranges_base, skeleton->range_base);
	put_number(writer, DW_AT_GNU_dwo_id, DW_FORM_data8, dwo_id(skeleton), 8);
	/* Two zeros end the attributes, and a third the table. */
	for (unsigned i = 0; i < 3; i++)
		declare(writer, 0);
	put_at(writer, LENGTH_SIZE - OFFSET_SIZE, writer->info->len - LENGTH_SIZE, OFFSET_SIZE);
}

static bool link_through(struct dwolink *link, struct sections *sections,
			 const struct rawunit *skeleton, int fd)
{
	g_autoptr(GByteArray) info = g_byte_array_new();
	g_autoptr(GByteArray) abbrev = g_byte_array_new();
	struct writer writer = { info, abbrev, sections->big_endian };
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	struct bytes contents[SECTION_COUNT];
	Dwarf_Die split = { 0 };
	Dwarf_CU *unit;

	put_skeleton(&writer, skeleton, path);
	memcpy(contents, sections->bytes, sizeof(contents));
	contents[SECTION_INFO] = (struct bytes){ info->data, info->len };
	contents[SECTION_ABBREV] = (struct bytes){ abbrev->data, abbrev->len };
	contents[SECTION_TYPES] = (struct bytes){ 0 };
	link->skeleton = dwhandle_open(sections, contents);
	if (dwarf_get_units(link->skeleton, NULL, &unit, NULL, NULL, NULL, &split) || !split.cu)
		return false;
	link->split = dwarf_cu_getdwarf(split.cu);
	return true;
}

/* libdw would open the files of any skeletons in there, with none of the checks. */
static bool has_skeletons(const struct dwo *dwo, struct rawreader *reader)
{
	for (guint i = 0; i < dwo->units->headers->len; i++) {
		const struct unit_header *header = unitlist_at(dwo->units, i);
		const struct rawunit *unit = rawreader_unit(reader, header);

		if (!unit || header->type == DW_UT_skeleton ||
		    (header->sizes.version < 5 && unit->root.abbrev->children == CHILDREN_NONE &&
		     rawdie_has(&unit->root, SLOT_DWO_NAME)))
			return true;
	}
	return false;
}

struct dwolink *dwolink_open(struct sections *sections, const struct unitlist *units,
			     size_t position)
{
	g_autoptr(dwolink) link = g_new0(struct dwolink, 1);
	g_auto(rawreader) reader;

	rawreader_init(&reader);
	if (position >= units->headers->len)
		return NULL;

	const struct rawunit *skeleton = rawreader_unit(&reader, unitlist_at(units, position));

	if (!skeleton || !dwo_is_skeleton(skeleton))
		return NULL;
	link->dwo = dwo_open(skeleton, REF_FILE_FIRST_SPLIT + position, NULL);
	if (!link->dwo || has_skeletons(link->dwo, &reader))
		return NULL;

	int fd = dwhandle_write_split(link->dwo->sections);

	if (fd < 0)
		return NULL;

	bool linked = link_through(link, sections, skeleton, fd);

	close(fd);
	return linked ? g_steal_pointer(&link) : NULL;
}

void dwolink_free(struct dwolink *link)
{
	if (!link)
		return;
	dwhandle_close(link->skeleton);
	dwo_free(link->dwo);
	g_free(link);
}
