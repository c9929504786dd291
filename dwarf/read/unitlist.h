/* The units of one file, from their headers alone. */
#pragma once

#include "dwarf/index/index.h"
#include "dwarf/read/form.h"
#include "dwarf/read/sections.h"

#define UNITLIST_MAX_UNITS (1U << 22)

/*
 * A die_ref is a file's number, a bit for .debug_types, and an offset in the section. A .dwo file
 * is numbered after the position of its skeleton among the main file's units.
 */
#define REF_OFFSET_BITS 40

enum {
	REF_FILE_MAIN,
	REF_FILE_ALT,
	REF_FILE_FIRST_SPLIT,
};

static inline die_ref ref_make(uint64_t file, bool in_types, uint64_t offset)
{
	return (file << 1 | in_types) << REF_OFFSET_BITS | offset;
}

static inline uint64_t ref_file(die_ref ref)
{
	return ref >> (REF_OFFSET_BITS + 1);
}

static inline bool ref_in_types(die_ref ref)
{
	return ref >> REF_OFFSET_BITS & 1;
}

static inline uint64_t ref_offset(die_ref ref)
{
	return ref & ((1ULL << REF_OFFSET_BITS) - 1);
}

struct unit_header {
	const struct unitlist *list;
	die_ref ref; /* of the header's first byte */
	struct bytes bytes; /* the header included */
	uint64_t abbrev_offset;
	uint64_t id; /* pairs a DWARF 5 skeleton with its split unit */
	struct form_sizes sizes;
	uint8_t header_size;
	uint8_t type; /* DW_UT_ */
};

struct unitlist {
	const struct sections *sections;
	const struct unitlist *alt; /* the dwz companion's, or NULL */
	uint64_t file;
	GArray *headers; /* of struct unit_header, by ref */
	bool cut_short; /* by a header that cannot be read */
};

struct unitlist *unitlist_read(const struct sections *sections, uint64_t file,
			       const struct unitlist *alt);
void unitlist_free(struct unitlist *list);
typedef struct unitlist unitlist;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(unitlist, unitlist_free)

static inline const struct unit_header *unitlist_at(const struct unitlist *list, size_t position)
{
	return &g_array_index(list->headers, struct unit_header, position);
}

/* The unit that holds this offset of .debug_info, or NULL. */
const struct unit_header *unitlist_find(const struct unitlist *list, uint64_t offset);
