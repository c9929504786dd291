#include "dwarf/elf/unpack.h"

#include "dwarf/elf/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#define MAX_UNPACKED (1ULL << 30)
#define XZ_MEMORY (256ULL << 20)

/* Each returns how many bytes it wrote, or 0. */
static size_t unpack_xz(struct bytes packed, uint8_t *out, size_t room)
{
	uint64_t memory = XZ_MEMORY;
	size_t read = 0, size = 0;

	return lzma_stream_buffer_decode(&memory, 0, NULL, packed.data, &read, packed.size, out,
					 &size, room) == LZMA_OK
		       ? size
		       : 0;
}

static size_t unpack_zstd(struct bytes packed, uint8_t *out, size_t room)
{
	size_t size = ZSTD_decompress(out, room, packed.data, packed.size);

	return ZSTD_isError(size) ? 0 : size;
}

static size_t unpack_gzip(struct bytes packed, uint8_t *out, size_t room)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	size_t size = 0;

	if (decompressor &&
	    libdeflate_gzip_decompress(decompressor, packed.data, packed.size, out, room, &size))
		size = 0;
	libdeflate_free_decompressor(decompressor);
	return size;
}

static const struct format {
	const char *magic;
	size_t (*unpack)(struct bytes packed, uint8_t *out, size_t room);
} formats[] = {
	{ "\xfd"
	  "7zXZ",
	  unpack_xz },
	{ "\x28\xb5\x2f\xfd", unpack_zstd },
	{ "\x1f\x8b", unpack_gzip },
};

static const struct format *format_of(struct bytes bytes)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (bytes.size > strlen(formats[i].magic) &&
		    memcmp(bytes.data, formats[i].magic, strlen(formats[i].magic)) == 0)
			return &formats[i];
	return NULL;
}

bool unpack_is_packed(struct bytes bytes)
{
	return format_of(bytes);
}

int unpack_to_file(struct bytes packed, const char *name, GError **error)
{
	const struct format *format = format_of(packed);
	size_t room =
		CLAMP((uint64_t)packed.size * INFLATE_MAX_RATIO, INFLATE_FREE_BYTES, MAX_UNPACKED);
	int fd = format ? memfd_create("unpacked", MFD_CLOEXEC) : -1;
	/* The pages that stay unused are never touched. */
	uint8_t *out = fd >= 0 && ftruncate(fd, (off_t)room) == 0
			       ? mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
			       : MAP_FAILED;
	size_t size = out == MAP_FAILED ? 0 : format->unpack(packed, out, room);

	if (out != MAP_FAILED)
		munmap(out, room);
	if (size && ftruncate(fd, (off_t)size) == 0)
		return fd;
	if (fd >= 0)
		close(fd);
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "cannot unpack %s: it is damaged, or would be over the limit of %zu MiB", name,
		    room >> 20);
	return -1;
}
