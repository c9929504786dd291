#include "dwarf/read/sections.h"

#include "dwarf/base/parallel.h"

#define FIRST_LAZY_SECTION SECTION_LOC
/* Less .debug_info than this is read in about the time that the cache would take. */
#define CACHE_FROM_BYTES (1 << 20)
#define OWN_MAPPING_FROM_BYTES (1 << 20)
/* Address space only. It is enough for the headers of 50,000 handles. */
#define HEADER_ROOM (64 << 20)
#define ACTIVITY "inflating debug info"

const char *sections_name(enum section_id id)
{
	static const char *const names[SECTION_COUNT] = {
		[SECTION_INFO] = "debug_info",
		[SECTION_STR] = "debug_str",
		[SECTION_LINE] = "debug_line",
		[SECTION_TYPES] = "debug_types",
		[SECTION_RNGLISTS] = "debug_rnglists",
		[SECTION_RANGES] = "debug_ranges",
		[SECTION_ABBREV] = "debug_abbrev",
		[SECTION_LINE_STR] = "debug_line_str",
		[SECTION_STR_OFFSETS] = "debug_str_offsets",
		[SECTION_ADDR] = "debug_addr",
		[SECTION_LOC] = "debug_loc",
		[SECTION_LOCLISTS] = "debug_loclists",
		[SECTION_FRAME] = "debug_frame",
	};

	return names[id];
}

static bool is_section(const struct section *section, enum section_id id, const char *suffix)
{
	const char *name = section->name, *wanted = sections_name(id);

	if (name[0] != '.' || section->header.sh_type == SHT_NOBITS || !section->header.sh_size)
		return false;
	name += name[1] == 'z' ? 2 : 1;
	return g_str_has_prefix(name, wanted) && g_str_equal(name + strlen(wanted), suffix);
}

static const struct section *find_section(const struct elffile *file, enum section_id id)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (is_section(&file->sections[i], id, "") &&
		    !(file->sections[i].header.sh_flags & SHF_GROUP))
			return &file->sections[i];
	return NULL;
}

static bool fail_memory(const struct sections *sections, enum section_id id, GError **error)
{
	return fail(error, "there is not enough memory for .%s of %s", sections_name(id),
		    sections->path);
}

static bool fail_inflating(const struct sections *sections, enum section_id id, GError **error)
{
	return fail(error, "%s is damaged: .%s cannot be inflated", sections->path,
		    sections_name(id));
}

/* libdwfl has inflated and relocated a module's sections, if it knows their compression. */
static bool inspect_relocated(struct sections *sections, enum section_id id,
			      const struct section *section, GError **error)
{
	Elf_Data *data = elf_getdata(section->scn, NULL);
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section->scn, &header) ||
	    (header.sh_flags & SHF_COMPRESSED))
		return fail(
			error,
			"elfutils cannot read %s of %s\n"
			"if it is compressed, `objcopy --decompress-debug-sections` undoes that",
			section->name, sections->path);
	sections->sources[id].packed =
		(struct packed){ PACKING_NONE, { data->d_buf, data->d_size }, data->d_size };
	return true;
}

static bool inspect(struct sections *sections, enum section_id id, const struct elffile *file,
		    const struct section *section, GError **error)
{
	struct section_source *source = &sections->sources[id];
	struct bytes stored = elffile_contents(section);

	if (!stored.size)
		return fail(error, "%s is damaged: %s lies outside the file", file->path,
			    section->name);
	if (!elffile_packing(file, section, stored, &source->packed, error))
		return false;
	/* A mapping of its own gives the pages of a compressed section back once it is inflated. */
	if (source->packed.packing != PACKING_NONE && file->fd >= 0 &&
	    stored.size >= OWN_MAPPING_FROM_BYTES &&
	    region_map(&source->stored, file->fd, section->header.sh_offset, stored.size))
		source->packed.stream.data =
			source->stored.data + (source->packed.stream.data - stored.data);
	return true;
}

static void place(struct sections *sections, enum section_id id, const struct elffile *file,
		  const struct section *section, struct region *rest)
{
	struct section_source *source = &sections->sources[id];

	source->plain = region_slice(rest, source->packed.size);
	if (source->packed.packing != PACKING_NONE)
		source->pending = true;
	else if (file->module)
		region_move_in(&source->plain, (uint8_t *)source->packed.stream.data);
	else if (file->fd < 0 ||
		 !region_map_slice(&source->plain, file->fd, section->header.sh_offset))
		memcpy(source->plain.data, source->packed.stream.data, source->plain.size);
	sections->bytes[id] = region_bytes(&source->plain);
	sections->stored_size += section->header.sh_size;
}

static bool lay_out(struct sections *sections, const struct elffile *file, GError **error)
{
	const struct section *found[SECTION_COUNT];
	uint64_t size = HEADER_ROOM;

	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		found[id] = find_section(file, id);
		if (!found[id])
			continue;
		if (file->module ? !inspect_relocated(sections, id, found[id], error)
				 : !inspect(sections, id, file, found[id], error))
			return false;
		size += region_slice_room(sections->sources[id].packed.size);
	}
	if (!region_reserve_sparse(&sections->image, size))
		return fail(error, "there is not enough memory for the DWARF of %s", file->path);
	sections->header_room =
		(struct region){ .data = sections->image.data, .size = HEADER_ROOM };

	struct region rest = { .data = sections->image.data + HEADER_ROOM,
			       .size = size - HEADER_ROOM };

	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		if (found[id])
			place(sections, id, file, found[id], &rest);
	return true;
}

static void load_cached(struct sections *sections, enum section_id id)
{
	struct section_source *source = &sections->sources[id];

	if (source->pending && cache_load(sections->cache, sections_name(id), &source->plain))
		source->pending = false;
}

static void inflate_section(struct sections *sections, enum section_id id)
{
	struct section_source *source = &sections->sources[id];

	if (!source->pending)
		return;
	source->pending = false;
	source->damaged = !inflate_into(&source->packed, source->plain.data);
	region_clear(&source->stored);
	if (source->damaged)
		memset(source->plain.data, 0, source->plain.size);
	else
		source->writing =
			cache_store(sections->cache, sections_name(id), &sections->bytes[id], 1);
}

struct batch {
	struct sections *sections;
	enum section_id first;
	struct region first_output; /* empty unless that section is to be inflated */
};

static void inflate_job(void *data, size_t job, unsigned worker G_GNUC_UNUSED)
{
	const struct batch *batch = data;

	/* The first section takes longest, so a second thread starts by taking its page faults. */
	if (job == 1)
		region_populate(batch->first_output.data, batch->first_output.size);
	else
		inflate_section(batch->sections, batch->first + (job ? job - 1 : 0));
}

static bool fill(struct sections *sections, enum section_id first, enum section_id end,
		 GError **error)
{
	struct batch batch = { .sections = sections, .first = first };
	uint64_t bytes = 0;

	for (enum section_id id = first; id < end; id++) {
		load_cached(sections, id);
		if (sections->sources[id].pending)
			bytes += sections->bytes[id].size;
	}
	if (sections->sources[first].pending)
		batch.first_output = sections->sources[first].plain;
	parallel_run(inflate_job, &batch, end - first + 1, bytes, ACTIVITY);
	for (enum section_id id = first; id < end; id++)
		if (sections->sources[id].damaged)
			return fail_inflating(sections, id, error);
	return true;
}

/* Neither libdw nor sections_string() checks that a string ends within its section. */
static void drop_unfinished_strings(struct sections *sections)
{
	static const enum section_id ids[] = { SECTION_STR, SECTION_LINE_STR };

	for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
		struct bytes *strings = &sections->bytes[ids[i]];

		while (strings->size && strings->data[strings->size - 1])
			strings->size--;
	}
}

static struct sections *sections_new(const char *path, const GElf_Ehdr *header)
{
	struct sections *sections = g_new0(struct sections, 1);

	sections->path = g_strdup(path);
	sections->header = *header;
	sections->big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
	return sections;
}

struct sections *sections_open(const struct elffile *file, const struct elffile *alt,
			       GError **error)
{
	g_autoptr(sections) opened = sections_new(file->path, &file->header);

	if (!lay_out(opened, file, error))
		return NULL;
	if (!file->module && opened->bytes[SECTION_INFO].size >= CACHE_FROM_BYTES)
		opened->cache = cache_open(file, alt);
	if (!fill(opened, 0, FIRST_LAZY_SECTION, error))
		return NULL;
	drop_unfinished_strings(opened);
	return g_steal_pointer(&opened);
}

/* gcc gives each type unit of a .dwo file a section of its own, all under one name. */
static bool join_pieces(struct sections *sections, enum section_id id, const struct elffile *file,
			GError **error)
{
	g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(struct packed));
	struct region *joined = &sections->sources[id].plain;
	uint64_t stored = 0, size = 0;

	for (size_t i = 0; i < file->section_count; i++) {
		const struct section *section = &file->sections[i];
		struct packed piece;

		if (!is_section(section, id, ".dwo"))
			continue;
		if (!elffile_packing(file, section, elffile_contents(section), &piece, error))
			return false;
		g_array_append_val(pieces, piece);
		stored += piece.stream.size;
		size += piece.size;
	}
	if (!size)
		return true;
	stored = MIN(stored, file->id.size);
	if (!inflate_within_limit(stored, size) || !region_reserve(joined, size))
		return fail_memory(sections, id, error);
	size = 0;
	for (guint i = 0; i < pieces->len; i++) {
		const struct packed *piece = &g_array_index(pieces, struct packed, i);

		if (!inflate_into(piece, joined->data + size))
			return fail_inflating(sections, id, error);
		size += piece->size;
	}
	sections->bytes[id] = region_bytes(joined);
	sections->stored_size += stored;
	return true;
}

struct sections *sections_open_split(const struct elffile *file, GError **error)
{
	g_autoptr(sections) opened = sections_new(file->path, &file->header);

	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		if (!join_pieces(opened, id, file, error))
			return NULL;
	drop_unfinished_strings(opened);
	return g_steal_pointer(&opened);
}

struct sections *sections_of_parts(const char *path, const GElf_Ehdr *header,
				   const struct bytes parts[SECTION_COUNT])
{
	g_autoptr(sections) made = sections_new(path, header);

	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		struct region *copy = &made->sources[id].plain;

		if (!parts[id].size)
			continue;
		if (!region_reserve(copy, parts[id].size))
			return NULL;
		memcpy(copy->data, parts[id].data, parts[id].size);
		made->bytes[id] = region_bytes(copy);
		made->stored_size += parts[id].size;
	}
	return g_steal_pointer(&made);
}

void sections_free(struct sections *sections)
{
	if (!sections)
		return;
	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		cache_await(sections->sources[id].writing);
		region_clear(&sections->sources[id].stored);
		region_clear(&sections->sources[id].plain);
	}
	region_clear(&sections->image);
	cache_free(sections->cache);
	g_free(sections->path);
	g_free(sections);
}

bool sections_need(struct sections *sections, enum section_id id, GError **error)
{
	return fill(sections, id, id + 1, error);
}

bool sections_make_writable(struct sections *sections, enum section_id id)
{
	struct section_source *source = &sections->sources[id];

	cache_await(g_steal_pointer(&source->writing));
	return !source->plain.size || region_make_writable(&source->plain);
}

void sections_release(const struct sections *sections, enum section_id id, struct bytes part)
{
	region_release(&sections->sources[id].plain, part);
}
