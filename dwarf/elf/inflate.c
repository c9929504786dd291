#include "dwarf/elf/inflate.h"

#include "dwarf/base/cursor.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define GNU_MAGIC "ZLIB"

bool inflate_within_limit(uint64_t stored_size, uint64_t size)
{
	return size <= MIN(INFLATE_MAX_BYTES, SIZE_MAX / 2) &&
	       (size <= INFLATE_FREE_BYTES || size / INFLATE_MAX_RATIO <= stored_size);
}

/* Both return the ELFCOMPRESS_ type. */
static uint64_t read_elf_header(struct cursor *cursor, unsigned word_size, uint64_t *size)
{
	uint64_t type = cursor_number(cursor, 4);

	cursor_skip(cursor, word_size - 4);
	*size = cursor_number(cursor, word_size);
	cursor_skip(cursor, word_size);
	return type;
}

static uint64_t read_gnu_header(struct cursor *cursor, uint64_t *size)
{
	const uint8_t *magic = cursor->at;

	cursor->big_endian = true;
	cursor_skip(cursor, strlen(GNU_MAGIC));
	*size = cursor_number(cursor, 8);
	if (!cursor->failed && memcmp(magic, GNU_MAGIC, strlen(GNU_MAGIC)) != 0)
		cursor_fail(cursor);
	return ELFCOMPRESS_ZLIB;
}

bool inflate_inspect(const GElf_Ehdr *file, const GElf_Shdr *section, const char *name,
		     const char *path, struct bytes stored, struct packed *packed, GError **error)
{
	struct cursor cursor = cursor_at(stored, 0, file->e_ident[EI_DATA] == ELFDATA2MSB);
	uint64_t type, size;

	*packed = (struct packed){ PACKING_NONE, stored, stored.size };
	if (section->sh_flags & SHF_COMPRESSED)
		type = read_elf_header(&cursor, file->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
				       &size);
	else if (g_str_has_prefix(name, ".zdebug"))
		type = read_gnu_header(&cursor, &size);
	else
		return true;
	if (cursor.failed || (type != ELFCOMPRESS_ZLIB && type != ELFCOMPRESS_ZSTD))
		return fail(error, "%s of %s is compressed with neither zlib nor zstd", name, path);
	if (!inflate_within_limit(stored.size, size))
		return fail(error,
			    "%s of %s claims to inflate from %zu to %" PRIu64
			    " bytes, past the limit of %d times its size",
			    name, path, stored.size, size, INFLATE_MAX_RATIO);
	*packed = (struct packed){ type == ELFCOMPRESS_ZLIB ? PACKING_ZLIB : PACKING_ZSTD,
				   { cursor.at, cursor_left(&cursor) },
				   size };
	return true;
}

static bool inflate_zlib(struct bytes stream, uint8_t *out, size_t size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	bool done = state && libdeflate_zlib_decompress(state, stream.data, stream.size, out, size,
							NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	return done;
}

bool inflate_into(const struct packed *packed, uint8_t *out)
{
	struct bytes stream = packed->stream;

	if (packed->packing == PACKING_ZLIB)
		return inflate_zlib(stream, out, packed->size);
	if (packed->packing == PACKING_ZSTD)
		return ZSTD_decompress(out, packed->size, stream.data, stream.size) == packed->size;
	if (stream.size)
		memcpy(out, stream.data, stream.size);
	return true;
}
