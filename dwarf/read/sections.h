/* The DWARF sections of one file, as plain bytes: mapped, inflated, or taken from the cache. */
#pragma once

#include "dwarf/base/cursor.h"
#include "dwarf/elf/elffile.h"
#include "dwarf/read/cache.h"

enum section_id {
	SECTION_INFO,
	SECTION_STR,
	SECTION_LINE,
	SECTION_TYPES,
	SECTION_RNGLISTS,
	SECTION_RANGES,
	SECTION_ABBREV,
	SECTION_LINE_STR,
	SECTION_STR_OFFSETS,
	SECTION_ADDR,
	/* These have their place from the start, but hold zeros until sections_need() fills them.
	 */
	SECTION_LOC,
	SECTION_LOCLISTS,
	SECTION_FRAME,
	SECTION_COUNT,
};

struct section_source {
	struct packed packed;
	struct region stored, plain;
	struct cache_write *writing;
	bool pending, damaged;
};

struct sections {
	char *path;
	GElf_Ehdr header;
	bool big_endian;
	struct bytes bytes[SECTION_COUNT];
	/* Holds them all, after the room where dwhandle_open() writes ELF headers. Not for a .dwo.
	 */
	struct region image;
	struct region header_room;
	uint64_t stored_size; /* of all of them in the file */
	struct cache *cache; /* NULL for a file that is not worth it */
	struct section_source sources[SECTION_COUNT];
};

/*
 * `file` is borrowed, but a module's relocated DWARF is moved out of it. Its dwz companion `alt`,
 * which may be NULL, only goes into the cache's key.
 */
struct sections *sections_open(const struct elffile *file, const struct elffile *alt,
			       GError **error);
/* Copies all the sections of a .dwo file, which is not needed afterwards. */
struct sections *sections_open_split(const struct elffile *file, GError **error);
/* Likewise, of these. NULL if there is no memory for them. */
struct sections *sections_of_parts(const char *path, const GElf_Ehdr *header,
				   const struct bytes parts[SECTION_COUNT]);
void sections_free(struct sections *sections);
typedef struct sections sections;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sections, sections_free)

/* Without its leading dot. */
const char *sections_name(enum section_id id);
bool sections_need(struct sections *sections, enum section_id id, GError **error);
/* No file gets the changes, nor does the cache. */
bool sections_make_writable(struct sections *sections, enum section_id id);
/* Says that a part will not be read again soon. */
void sections_release(const struct sections *sections, enum section_id id, struct bytes part);

static inline struct cursor sections_cursor(const struct sections *sections, enum section_id id,
					    uint64_t offset)
{
	return cursor_at(sections->bytes[id], offset, sections->big_endian);
}

/* From a section of strings, whose last one is known to end. NULL past that. */
static inline const char *sections_string(const struct sections *sections, enum section_id id,
					  uint64_t offset)
{
	if (!sections || offset >= sections->bytes[id].size)
		return NULL;
	return (const char *)sections->bytes[id].data + offset;
}
