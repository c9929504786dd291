/* The units of one file, from their headers alone. */
#pragma once

#include "dwarf/read/dieref.h"
#include "dwarf/read/form.h"
#include "dwarf/read/sections.h"

#define UNITLIST_MAX_UNITS (1U << 22)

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
