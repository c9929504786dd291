/*
 * A large piece of memory whose size comes from the input, so that getting it may fail. Zeros
 * follow it, which end any string that libdw reads without a bound.
 */
#pragma once

#include "dwarf/base/bytes.h"

#include <glib.h>
#include <stdbool.h>

struct region {
	uint8_t *data;
	size_t size;
	bool is_file;
	bool is_slice; /* of a larger region, which owns the memory */
};

/* Zeroed, and takes no memory until it is written. */
bool region_reserve(struct region *region, uint64_t size);
/* The same for a region to cut slices from, much of which is never written. */
bool region_reserve_sparse(struct region *region, uint64_t size);
/* Puts the start of a file in the place of a reserved region's contents. */
bool region_overlay(struct region *region, int fd);
/* The caller has checked that the file is long enough. */
bool region_map(struct region *region, int fd, uint64_t offset, uint64_t size);
/* How much of a larger region a slice of this size takes at most. */
uint64_t region_slice_room(uint64_t size);
/* Cuts a zeroed slice off the front of `rest`, which must have that much room. */
struct region region_slice(struct region *rest, uint64_t size);
/* Fills a slice by mapping part of a file, which the caller has checked to be long enough. */
bool region_map_slice(struct region *slice, int fd, uint64_t offset);
/* Fills a region from writable memory, whose pages it gives back on the way. Their bytes are lost.
 */
void region_move_in(struct region *region, uint8_t *from);
/* Gives back the memory of a part that has been read. A file's pages return on the next read. */
void region_release(const struct region *region, struct bytes part);
void region_clear(struct region *region);

/* Faults in any memory that is about to be written, at once, which is cheaper than page by page. */
void region_populate(void *memory, size_t size);

static inline struct bytes region_bytes(const struct region *region)
{
	return (struct bytes){ region->data, region->size };
}
/* Its pages are then its own, and are not given back. */
bool region_make_writable(struct region *region);
