/*
 * An entry is one file: its contents, which are mapped, and a trailer. Summing hundreds of
 * megabytes would cost more than the query, so an entry is sealed instead. Its modification time
 * is set into the past and recorded in the trailer, and any later write breaks that seal. Sums of
 * samples catch what a crash leaves. The access time orders entries for eviction.
 */
#include "dwarf/read/cache.h"

#include "dwarf/base/parallel.h"
#include "dwarf/read/cachedir.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Raise this whenever the index's layout or meaning changes. */
#define CACHE_FORMAT 4
#define KEY_DIGITS 24
#define SAMPLES 8
#define SAMPLE_SIZE 512
/* Some file systems keep times in steps of two seconds. */
#define TIME_STEP 2

struct cache {
	int folder;
	char *key;
};

struct cache_write {
	int folder, fd;
	char *name, *draft;
	struct bytes *pieces;
	size_t count, size;
	struct parallel_task task;
};

struct trailer {
	uint64_t size;
	int64_t sealed_at;
	uint64_t sum; /* of the entry's name and the samples */
};

/*
 * Anyone can give a file any build-id, and stripping keeps it, so the key also has the inode and
 * its times. The change time cannot be set back.
 */
static bool describe(GString *text, const struct elffile *file)
{
	struct stat status;

	if (fstat(file->fd, &status))
		return false;
	g_string_append_printf(text, " %s %ju %ju %jd %jd.%ld %jd.%ld", file->id.build_id,
			       (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
			       (intmax_t)status.st_size, (intmax_t)status.st_mtim.tv_sec,
			       status.st_mtim.tv_nsec, (intmax_t)status.st_ctim.tv_sec,
			       status.st_ctim.tv_nsec);
	return true;
}

struct cache *cache_open(const struct elffile *file, const struct elffile *alt)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_string_printf(text, "%s %d %d", PROBE_VERSION, CACHE_FORMAT, G_BYTE_ORDER);
	if (!describe(text, file) || (alt && !describe(text, alt)))
		return NULL;

	int folder = cachedir_open();

	if (folder < 0)
		return NULL;

	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
	struct cache *cache = g_new(struct cache, 1);

	cache->folder = folder;
	cache->key = g_strdup_printf("%.40s-%.*s", file->id.build_id[0] ? file->id.build_id : "0",
				     KEY_DIGITS, digest);
	return cache;
}

void cache_free(struct cache *cache)
{
	if (!cache)
		return;
	close(cache->folder);
	g_free(cache->key);
	g_free(cache);
}

static char *file_name(const struct cache *cache, const char *entry)
{
	return g_strconcat(cache->key, ".", entry, CACHEDIR_SUFFIX, NULL);
}

static uint64_t sum_samples(int fd, const char *name, uint64_t size)
{
	uint32_t sum = libdeflate_crc32(0, name, strlen(name));
	uint8_t sample[SAMPLE_SIZE];
	size_t length = MIN(size, sizeof(sample));

	for (unsigned i = 0; i < SAMPLES; i++) {
		off_t offset = (off_t)((size - length) * i / (SAMPLES - 1));

		if (pread(fd, sample, length, offset) != (ssize_t)length)
			return UINT64_MAX;
		sum = libdeflate_crc32(sum, sample, length);
	}
	return sum;
}

/* Returns the size of the contents, or 0 when the entry cannot be trusted. */
static uint64_t check_entry(int fd, const char *name)
{
	struct trailer trailer;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !cachedir_is_private(&status))
		return 0;

	off_t size = status.st_size - (off_t)sizeof(trailer);

	if (size <= 0 || pread(fd, &trailer, sizeof(trailer), size) != sizeof(trailer) ||
	    trailer.size != (uint64_t)size || trailer.sealed_at != status.st_mtim.tv_sec ||
	    trailer.sum != sum_samples(fd, name, size))
		return 0;
	return size;
}

bool cache_load(const struct cache *cache, const char *entry, struct region *region)
{
	static const struct timespec used_now[] = { { 0, UTIME_NOW }, { 0, UTIME_OMIT } };

	if (!cache)
		return false;

	g_autofree char *name = file_name(cache, entry);
	int fd = openat(cache->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return false;

	uint64_t size = check_entry(fd, name);
	bool loaded = size && (region->data ? size == region->size && region_overlay(region, fd)
					    : region_map(region, fd, 0, size));

	if (loaded)
		futimens(fd, used_now);
	close(fd);
	return loaded;
}

static bool write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const uint8_t *)data + done, size - done);

		if (written <= 0)
			return false;
		done += written;
	}
	return true;
}

static bool write_entry(const struct cache_write *writing)
{
	const int fd = writing->fd;

	for (size_t i = 0; i < writing->count; i++)
		if (!write_all(fd, writing->pieces[i].data, writing->pieces[i].size))
			return false;

	time_t past = (time(NULL) / TIME_STEP - 1) * TIME_STEP;
	struct trailer trailer = { writing->size, past,
				   sum_samples(fd, writing->name, writing->size) };
	const struct timespec times[] = { { 0, UTIME_NOW }, { past, 0 } };

	return write_all(fd, &trailer, sizeof(trailer)) && futimens(fd, times) == 0;
}

/* Takes no lock, so the process may fork meanwhile. */
static void finish_entry(void *data)
{
	const struct cache_write *writing = data;

	if (!write_entry(writing) ||
	    renameat(writing->folder, writing->draft, writing->folder, writing->name))
		unlinkat(writing->folder, writing->draft, 0);
	/* Until here the lock keeps others from removing the draft. */
	close(writing->fd);
}

struct cache_write *cache_store(const struct cache *cache, const char *entry,
				const struct bytes *pieces, size_t count)
{
	size_t size = sizeof(struct trailer);

	for (size_t i = 0; i < count; i++)
		size += pieces[i].size;

	if (!cache || !cachedir_make_room(cache->folder, size))
		return NULL;

	g_autofree char *draft =
		g_strdup_printf("%s.%s.%d" CACHEDIR_DRAFT_SUFFIX, cache->key, entry, (int)getpid());
	int fd = openat(cache->folder, draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return NULL;
	/* With its full size from the start, it counts when room is made for the next. */
	if (flock(fd, LOCK_EX | LOCK_NB) || posix_fallocate(fd, 0, (off_t)size)) {
		close(fd);
		unlinkat(cache->folder, draft, 0);
		return NULL;
	}

	struct cache_write *writing = g_new(struct cache_write, 1);

	*writing = (struct cache_write){ .folder = cache->folder,
					 .fd = fd,
					 .name = file_name(cache, entry),
					 .draft = g_steal_pointer(&draft),
					 .pieces = g_memdup2(pieces, count * sizeof(*pieces)),
					 .count = count,
					 .size = size - sizeof(struct trailer) };
	parallel_start(&writing->task, finish_entry, writing);
	return writing;
}

void cache_await(struct cache_write *writing)
{
	if (!writing)
		return;
	parallel_await(&writing->task);
	g_free(writing->pieces);
	g_free(writing->name);
	g_free(writing->draft);
	g_free(writing);
}
