/*
 * Indexes and inflated sections, kept on disk between runs. Nothing here reports an error: a cache
 * that cannot be used only costs time. Several threads may use one cache.
 */
#pragma once

#include "dwarf/base/region.h"
#include "dwarf/elf/elffile.h"

struct cache;
struct cache_write;

/*
 * The entries that belong to `file` with its companion `alt`, which may be NULL. Returns NULL when
 * the cache is turned off, or its folder is not the user's alone.
 */
struct cache *cache_open(const struct elffile *file, const struct elffile *alt);
void cache_free(struct cache *cache);

/* Maps an entry into an empty region, or over a reserved one of the right size. */
bool cache_load(const struct cache *cache, const char *entry, struct region *region);

/*
 * Starts to write an entry, while the caller goes on. The bytes and the cache must last until
 * the result, which may be NULL, has been given to cache_await().
 */
struct cache_write *cache_store(const struct cache *cache, const char *entry,
				const struct bytes *pieces, size_t count);
void cache_await(struct cache_write *writing);
