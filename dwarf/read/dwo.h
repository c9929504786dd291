/* Finds and loads the .dwo file that holds the DIEs of a skeleton unit. */
#pragma once

#include "dwarf/read/rawreader.h"

#define DWO_MAX_BYTES (1 << 30)

struct dwo {
	struct sections *sections;
	struct unitlist *units;
	const struct unit_header *unit; /* the one that the skeleton stands for */
};

bool dwo_is_skeleton(const struct rawunit *unit);
uint64_t dwo_id(const struct rawunit *unit);

/* `file` is the number for its die_refs. */
struct dwo *dwo_open(const struct rawunit *skeleton, uint64_t file, GError **error);
void dwo_free(struct dwo *dwo);
typedef struct dwo dwo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dwo, dwo_free)
