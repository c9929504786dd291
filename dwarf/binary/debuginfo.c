/*
 * To reach a DIE, libdw reads the header of every unit before it, which in a large file means
 * thousands of page faults. So a unit that refers to no other gets a handle of its own, whose
 * .debug_info is that unit alone. A DIE's `addr` is the same through any handle; its offset is not.
 */
#include "dwarf/binary/debuginfo.h"

#include "dwarf/base/progress.h"
#include "dwarf/index/scan.h"
#include "dwarf/read/dwhandle.h"
#include "dwarf/read/dwolink.h"
#include "dwarf/read/supplement.h"

#define INDEX_ENTRY "index"

struct debuginfo {
	const struct elffile *file;
	struct sections *sections, *alt_sections;
	struct unitlist *units, *alt_units; /* only when the index was not in the cache */
	struct scan *scan; /* likewise */
	struct cache_write *writing; /* of what that found */
	struct region image; /* from the cache */
	struct index *index;
	char *gap; /* met after indexing */
	Dwarf *whole, *alt;
	GHashTable *standalone; /* the first byte of a unit -> its own Dwarf */
	GHashTable *links; /* the position of a skeleton -> struct dwolink, or NULL */
	GHashTable *split_sections; /* a split Dwarf -> struct sections */
	GHashTable *lines; /* Dwarf_CU -> struct linetab, or NULL */
};

static bool build_index(struct debuginfo *info, GError **error)
{
	if (info->alt_sections)
		info->alt_units = unitlist_read(info->alt_sections, REF_FILE_ALT, NULL);
	info->units = unitlist_read(info->sections, REF_FILE_MAIN, info->alt_units);

	info->scan = scan_run(info->file, info->units, error);
	if (!info->scan)
		return false;
	/* .dwo files come and go without a change to the file that the cache knows. */
	if (!info->scan->has_split_units)
		info->writing = cache_store(info->sections->cache, INDEX_ENTRY, info->scan->parts,
					    info->scan->count);
	info->index = index_open(info->scan->parts, info->scan->count);
	return true;
}

static bool load_index(struct debuginfo *info)
{
	if (cache_load(info->sections->cache, INDEX_ENTRY, &info->image))
		info->index = index_open(&(struct bytes){ info->image.data, info->image.size }, 1);
	if (!info->index)
		region_clear(&info->image);
	return info->index;
}

static bool load(struct debuginfo *info, const struct elffile *alt, GError **error)
{
	info->sections = sections_open(info->file, alt, error);
	if (!info->sections)
		return false;
	if (alt) {
		info->alt_sections = sections_open(alt, NULL, error);
		if (!info->alt_sections || (supplement_of(info->file).path &&
					    !supplement_use_gnu_forms(info->sections, error)))
			return false;
	}
	return load_index(info) || build_index(info, error);
}

struct debuginfo *debuginfo_open(struct elffile *file, struct elffile *alt, GError **error)
{
	struct debuginfo *info = g_new0(struct debuginfo, 1);

	info->file = file;
	info->standalone = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dwhandle_close);
	info->links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)dwolink_free);
	info->split_sections = g_hash_table_new(NULL, NULL);
	info->lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)linetab_free);
	if (!load(info, alt, error))
		g_clear_pointer(&info, debuginfo_free);
	progress_end();
	return info;
}

void debuginfo_free(struct debuginfo *info)
{
	if (!info)
		return;
	g_hash_table_unref(info->lines);
	g_hash_table_unref(info->split_sections);
	g_hash_table_unref(info->links);
	g_hash_table_unref(info->standalone);
	dwhandle_close(info->whole);
	dwhandle_close(info->alt);
	index_free(info->index);
	cache_await(info->writing);
	scan_free(info->scan);
	region_clear(&info->image);
	unitlist_free(info->units);
	unitlist_free(info->alt_units);
	sections_free(info->sections);
	sections_free(info->alt_sections);
	g_free(info->gap);
	g_free(info);
}

const struct index *debuginfo_index(const struct debuginfo *info)
{
	return info->index;
}

const char *debuginfo_gap(const struct debuginfo *info)
{
	return index_gap(info->index) ?: info->gap;
}

const char *debuginfo_symbol(const struct debuginfo *info, const struct index_function *function)
{
	return function->symbol ? sections_string(info->sections, SECTION_STR, function->symbol)
				: NULL;
}

static void note_gap(struct debuginfo *info, const char *what)
{
	if (!info->gap)
		info->gap = g_strdup_printf("%s of %s cannot be read", what, info->file->path);
}

static Dwarf *alt_handle(struct debuginfo *info)
{
	if (!info->alt && info->alt_sections) {
		struct bytes contents[SECTION_COUNT];

		/* libdw refuses a file of strings alone, which dwz makes when no DIEs are shared.
		 */
		memcpy(contents, info->alt_sections->bytes, sizeof(contents));
		contents[SECTION_FRAME] = (struct bytes){ (const uint8_t *)"", 1 };
		info->alt = dwhandle_open(info->alt_sections, contents);
	}
	return info->alt;
}

static Dwarf *open_handle(struct debuginfo *info, struct bytes units)
{
	struct bytes contents[SECTION_COUNT];

	memcpy(contents, info->sections->bytes, sizeof(contents));
	contents[SECTION_INFO] = units;

	Dwarf *handle = dwhandle_open(info->sections, contents);

	if (handle && alt_handle(info))
		dwarf_setalt(handle, info->alt);
	return handle;
}

static Dwarf *whole_handle(struct debuginfo *info)
{
	if (!info->whole)
		info->whole = open_handle(info, info->sections->bytes[SECTION_INFO]);
	return info->whole;
}

static Dwarf *standalone_handle(struct debuginfo *info, uint64_t start, uint64_t size)
{
	struct cursor section = sections_cursor(info->sections, SECTION_INFO, start);
	struct cursor unit = cursor_take(&section, size);
	Dwarf *handle = g_hash_table_lookup(info->standalone, unit.at);

	if (handle || unit.failed)
		return handle;
	handle = open_handle(info, (struct bytes){ unit.at, size });
	g_hash_table_insert(info->standalone, (void *)unit.at, handle);
	return handle;
}

static Dwarf *split_handle(struct debuginfo *info, size_t position)
{
	void *key = GSIZE_TO_POINTER(position);
	struct dwolink *link = g_hash_table_lookup(info->links, key);

	if (info->units && !g_hash_table_contains(info->links, key)) {
		link = dwolink_open(info->sections, info->units, position);
		g_hash_table_insert(info->links, key, link);
		if (link)
			g_hash_table_insert(info->split_sections, link->split, link->dwo->sections);
	}
	return link ? link->split : NULL;
}

/* Also gives the offset that the DIE has in the handle. */
static Dwarf *handle_of(struct debuginfo *info, die_ref ref, uint64_t *offset)
{
	die_ref start;
	uint64_t size;

	*offset = ref_offset(ref);
	if (ref_file(ref) >= REF_FILE_FIRST_SPLIT)
		return split_handle(info, ref_file(ref) - REF_FILE_FIRST_SPLIT);
	if (ref_file(ref) == REF_FILE_ALT)
		return alt_handle(info);
	if (ref_in_types(ref) || !index_standalone_unit(info->index, ref, &start, &size))
		return whole_handle(info);
	*offset = ref - start;
	return standalone_handle(info, start, size);
}

bool debuginfo_die(struct debuginfo *info, die_ref ref, Dwarf_Die *die)
{
	uint64_t offset;
	Dwarf *handle = handle_of(info, ref, &offset);

	if (ref_in_types(ref) ? dwarf_offdie_types(handle, offset, die)
			      : dwarf_offdie(handle, offset, die))
		return true;
	note_gap(info, "a unit");
	return false;
}

static struct sections *sections_of(const struct debuginfo *info, Dwarf_CU *unit)
{
	Dwarf *handle = dwarf_cu_getdwarf(unit);

	if (handle == info->alt)
		return info->alt_sections;
	return g_hash_table_lookup(info->split_sections, handle) ?: info->sections;
}

static struct linetab *open_lines(struct debuginfo *info, Dwarf_CU *unit)
{
	struct linetab_source source = { .file = info->file, .alt = info->alt_sections };
	Dwarf_Attribute attribute;
	Dwarf_Die root;

	if (dwarf_cu_info(unit, NULL, NULL, &root, NULL, NULL, NULL, NULL) ||
	    dwarf_formudata(dwarf_attr_integrate(&root, DW_AT_stmt_list, &attribute),
			    &source.offset))
		return NULL;
	source.sections = sections_of(info, attribute.cu);
	source.directory =
		dwarf_formstring(dwarf_attr_integrate(&root, DW_AT_comp_dir, &attribute));
	return linetab_open(&source);
}

struct linetab *debuginfo_lines(struct debuginfo *info, Dwarf_CU *unit)
{
	void *table = NULL;

	if (!g_hash_table_lookup_extended(info->lines, unit, NULL, &table)) {
		table = open_lines(info, unit);
		g_hash_table_insert(info->lines, unit, table);
	}
	return table;
}

static struct bytes need(struct debuginfo *info, struct sections *sections, enum section_id id)
{
	bool slow = sections->sources[id].pending;
	bool filled = sections_need(sections, id, NULL);

	if (slow)
		progress_end();
	if (filled)
		return sections->bytes[id];
	note_gap(info, id == SECTION_FRAME ? "the call frames" : "the location lists");
	return (struct bytes){ 0 };
}

struct bytes debuginfo_locations(struct debuginfo *info, Dwarf_CU *unit)
{
	Dwarf_Half version;

	if (dwarf_cu_info(unit, &version, NULL, NULL, NULL, NULL, NULL, NULL))
		return (struct bytes){ 0 };
	return need(info, sections_of(info, unit), version >= 5 ? SECTION_LOCLISTS : SECTION_LOC);
}

Dwarf_CFI *debuginfo_cfi(struct debuginfo *info)
{
	return need(info, info->sections, SECTION_FRAME).size ? dwarf_getcfi(whole_handle(info))
							      : NULL;
}
