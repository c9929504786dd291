/*
 * The layout of an index, the same in memory and in the cache. It is a series of parts, each for a
 * run of units and small enough to be sorted within a processor's cache. A part is a header and
 * flat tables, in the host's byte order. A change here, or in what the scanner records, needs a new
 * CACHE_FORMAT.
 *
 * Names are filed by a 64-bit hash of their key. Its top bits choose a bucket, and its low half is
 * stored, so a lookup reads one short run of entries and compares no text.
 */
#pragma once

#include "dwarf/base/hash.h"
#include "dwarf/read/dieref.h"

#include <glib.h>
#include <string.h>

#define INDEX_MAGIC 0x7864692d62727070ULL

#define INDEX_MAX_PARTS 64

enum index_table {
	TABLE_FUNCTION_BUCKETS, /* of uint32_t: where each bucket starts, and the last one ends */
	TABLE_VARIABLE_BUCKETS,
	TABLE_TYPE_BUCKETS,
	TABLE_UNITS, /* of struct index_unit, by start */
	TABLE_FILES, /* of uint32_t: hashes of base names, unit after unit */
	TABLE_RANGES, /* of struct index_range, by start */
	TABLE_FUNCTIONS, /* of struct index_entry, by bucket and then in file order */
	TABLE_VARIABLES,
	TABLE_TYPES, /* likewise, of struct index_type */
	TABLE_KEYS, /* strings, one after another */
	TABLE_SYMBOLS, /* of uint32_t, one for each function; empty if all would be 0, as for C */
	TABLE_GAP, /* a string, or nothing */
	TABLE_COUNT,
};

#define INDEX_BUCKETS_OF(table) ((table)-TABLE_FUNCTIONS + TABLE_FUNCTION_BUCKETS)

struct index_header {
	uint64_t magic;
	uint64_t size; /* of the part */
	struct {
		uint64_t offset, count;
	} tables[TABLE_COUNT];
};

struct index_entry {
	die_ref die;
	uint32_t hash;
	uint32_t outer_distance;
};

struct index_type {
	struct index_entry entry;
	uint64_t identity; /* its name, size and line, hashed: it may be there twice */
};

struct index_range {
	uint64_t start, end;
	uint64_t reach; /* the highest end so far, which tells a search when to stop going back */
	die_ref die;
};

struct index_unit {
	die_ref start;
	die_ref root; /* for a skeleton, that of its split unit */
	uint32_t standalone_size; /* 0 unless it can be opened alone */
	uint32_t file_count;
};

static inline size_t index_element_size(enum index_table table)
{
	switch (table) {
	case TABLE_FUNCTIONS:
	case TABLE_VARIABLES:
		return sizeof(struct index_entry);
	case TABLE_TYPES:
		return sizeof(struct index_type);
	case TABLE_RANGES:
		return sizeof(struct index_range);
	case TABLE_UNITS:
		return sizeof(struct index_unit);
	case TABLE_KEYS:
	case TABLE_GAP:
		return 1;
	default:
		return sizeof(uint32_t);
	}
}

static inline size_t index_bucket(uint64_t hash, size_t buckets)
{
	return (hash >> 32) * buckets >> 32;
}
