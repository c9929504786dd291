/* Compressed ELF sections: SHF_COMPRESSED with zlib or zstd, and the older .zdebug kind. */
#pragma once

#include "dwarf/elf/elffile.h"

/* A section may inflate to this many bytes, or to this many times its size if that is more. */
#define INFLATE_FREE_BYTES (32ULL << 20)
#define INFLATE_MAX_RATIO 100
#define INFLATE_MAX_BYTES (64ULL << 30)

enum packing {
	PACKING_NONE,
	PACKING_ZLIB,
	PACKING_ZSTD,
};

struct packed {
	enum packing packing;
	struct bytes stream;
	uint64_t size; /* once inflated */
};

/* Reads the compression header, if `section` has one, from its `stored` bytes. */
bool inflate_inspect(const struct elffile *file, const struct section *section, struct bytes stored,
		     struct packed *packed, GError **error);
bool inflate_within_limit(uint64_t stored_size, uint64_t size);
/* False unless the stream gives exactly `packed->size` bytes. */
bool inflate_into(const struct packed *packed, uint8_t *out);
