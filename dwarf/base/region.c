#include "dwarf/base/region.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* In a virtual machine a fresh huge page is dear, so they pay only for very large regions. */
#define HUGE_PAGES_FROM (64 << 20)
#define POPULATE_FROM (64 << 10)
#define POPULATE_STEP (4 << 20)

static size_t page_size(void)
{
	return sysconf(_SC_PAGESIZE);
}

static void advise_huge_pages(const struct region *region)
{
	if (region->size >= HUGE_PAGES_FROM)
		madvise(region->data, region->size, MADV_HUGEPAGE);
}

static bool reserve(struct region *region, uint64_t size)
{
	if (size > SIZE_MAX / 2)
		return false;

	void *memory = mmap(NULL, size + page_size(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	*region = (struct region){ .data = memory, .size = size };
	return true;
}

bool region_reserve(struct region *region, uint64_t size)
{
	if (!reserve(region, size))
		return false;
	advise_huge_pages(region);
	return true;
}

bool region_reserve_sparse(struct region *region, uint64_t size)
{
	if (!reserve(region, size))
		return false;
	madvise(region->data, size, MADV_NOHUGEPAGE);
	return true;
}

static bool overlay_from(struct region *region, int fd, uint64_t offset)
{
	region->is_file = mmap(region->data, region->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd,
			       (off_t)offset) != MAP_FAILED;
	return region->is_file;
}

bool region_overlay(struct region *region, int fd)
{
	return overlay_from(region, fd, 0);
}

bool region_map(struct region *region, int fd, uint64_t offset, uint64_t size)
{
	size_t skew = offset % page_size();

	if (!region_reserve(region, skew + size))
		return false;
	if (!overlay_from(region, fd, offset - skew)) {
		region_clear(region);
		return false;
	}
	region->data += skew;
	region->size = size;
	return true;
}

/* Whole pages, with one for a mapping that starts inside a page, and one of zeros. */
uint64_t region_slice_room(uint64_t size)
{
	return (size / page_size() + 3) * page_size();
}

struct region region_slice(struct region *rest, uint64_t size)
{
	struct region slice = { .data = rest->data, .size = size, .is_slice = true };

	rest->data += region_slice_room(size);
	rest->size -= region_slice_room(size);
	advise_huge_pages(&slice);
	return slice;
}

bool region_map_slice(struct region *slice, int fd, uint64_t offset)
{
	size_t skew = offset % page_size();
	struct region pages = { .data = slice->data, .size = skew + slice->size };

	if (!overlay_from(&pages, fd, offset - skew))
		return false;
	slice->data += skew;
	slice->is_file = true;
	return true;
}

void region_move_in(struct region *region, uint8_t *from)
{
	size_t done = MIN(-(uintptr_t)from % page_size(), region->size);

	memcpy(region->data, from, done);
	for (; region->size - done >= POPULATE_STEP; done += POPULATE_STEP) {
		region_populate(region->data + done, POPULATE_STEP);
		memcpy(region->data + done, from + done, POPULATE_STEP);
		madvise(from + done, POPULATE_STEP, MADV_DONTNEED);
	}
	memcpy(region->data + done, from + done, region->size - done);
}

void region_release(const struct region *region, struct bytes part)
{
	size_t skew = (uintptr_t)part.data % page_size();

	if (region->is_file)
		madvise((void *)(part.data - skew), skew + part.size, MADV_DONTNEED);
}

void region_clear(struct region *region)
{
	size_t skew = (uintptr_t)region->data % page_size();

	if (region->data && !region->is_slice)
		munmap(region->data - skew, skew + region->size + page_size());
	*region = (struct region){ 0 };
}

void region_populate(void *memory, size_t size)
{
	const size_t skew = (uintptr_t)memory % page_size();

	/*
	 * A kernel before 5.14 refuses this, which only costs time. While it lasts no thread can
	 * map memory, so it goes in steps.
	 */
	for (size_t done = 0; size >= POPULATE_FROM && done < skew + size; done += POPULATE_STEP)
		madvise((uint8_t *)memory - skew + done, MIN(POPULATE_STEP, skew + size - done),
			MADV_POPULATE_WRITE);
}

bool region_make_writable(struct region *region)
{
	size_t skew = (uintptr_t)region->data % page_size();

	region->is_file = false;
	return !mprotect(region->data - skew, skew + region->size, PROT_READ | PROT_WRITE);
}
