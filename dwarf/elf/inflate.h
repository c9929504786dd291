/* Compressed ELF sections: SHF_COMPRESSED with zlib or zstd, and the older .zdebug kind. */
#pragma once

#include "dwarf/base/bytes.h"
#include "dwarf/base/failure.h"

#include <gelf.h>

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

/* Reads the compression header, if the section has one. `name` and `path` are for messages. */
bool inflate_inspect(const GElf_Ehdr *file, const GElf_Shdr *section, const char *name,
		     const char *path, struct bytes stored, struct packed *packed, GError **error);
bool inflate_within_limit(uint64_t stored_size, uint64_t size);
/* False unless the stream gives exactly `packed->size` bytes. */
bool inflate_into(const struct packed *packed, uint8_t *out);
