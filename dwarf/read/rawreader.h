/*
 * What one thread needs to read DIEs in any unit: the units and abbreviation tables that it has
 * opened, and a budget. Damaged DWARF can point at one long table, list or name from everywhere,
 * so all work that is not a single pass is paid for, at about a step for each byte read or kept.
 */
#pragma once

#include "dwarf/read/rawdie.h"

#define RAWREADER_FREE_STEPS (128 << 20)
#define RAWREADER_STEPS_PER_BYTE 256
/* As far as dwarf_attr_integrate() goes. */
#define RAWREADER_MAX_CHAIN 16

struct rawreader {
	GHashTable *units, *tables;
	struct abbrev_pool pool;
	size_t memory;
	int64_t budget;
	bool crosses_units; /* a unit has needed another, or its table */
};

void rawreader_init(struct rawreader *reader);
void rawreader_clear(struct rawreader *reader);
typedef struct rawreader rawreader;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rawreader, rawreader_clear)

/* Both end the life of all open units. The second does so only if they take much memory. */
void rawreader_forget(struct rawreader *reader);
void rawreader_trim(struct rawreader *reader);

static inline void rawreader_allow(struct rawreader *reader, const struct sections *sections)
{
	reader->budget += (int64_t)sections->stored_size * RAWREADER_STEPS_PER_BYTE;
}

static inline bool rawreader_spend(struct rawreader *reader, size_t steps)
{
	reader->budget -= (int64_t)steps;
	return reader->budget >= 0;
}

/* NULL when the unit is damaged. */
struct rawunit *rawreader_unit(struct rawreader *reader, const struct unit_header *header);

struct raw_names {
	const char *name, *symbol; /* either may be NULL */
};

/* Follows origins and specifications to a name, and notes a linkage name on the way. False when the
 * chain is bad. */
bool rawreader_name(struct rawreader *reader, const struct rawunit *unit, const struct rawdie *die,
		    struct raw_names *names);
