#include "dwarf/base/region.h"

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

bool region_reserve(struct region *region, uint64_t size)
{
	if (size > SIZE_MAX / 2)
		return false;

	void *memory = mmap(NULL, size + page_size(), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return false;
	if (size >= HUGE_PAGES_FROM)
		madvise(memory, size, MADV_HUGEPAGE);
	*region = (struct region){ memory, size, false };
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

void region_release(const struct region *region, struct bytes part)
{
	size_t skew = (uintptr_t)part.data % page_size();

	if (region->is_file)
		madvise((void *)(part.data - skew), skew + part.size, MADV_DONTNEED);
}

void region_clear(struct region *region)
{
	size_t skew = (uintptr_t)region->data % page_size();

	if (region->data)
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
