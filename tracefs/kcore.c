#include "tracefs/kcore.h"

#include "tracefs/refusal.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <unistd.h>

#define KCORE "/proc/kcore"

/* The file is as large as the address space, and the kernel's own, so only its segments are read.
 */
struct kcore {
	int fd;
	ElfW(Ehdr) header;
	ElfW(Phdr) * segments;
};

static bool read_at(const struct kcore *core, void *bytes, size_t size, uint64_t offset)
{
	errno = EIO;
	return pread(core->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

struct kcore *kcore_open(GError **error)
{
	struct kcore *core = g_new0(struct kcore, 1);

	core->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (core->fd >= 0 && read_at(core, &core->header, sizeof(core->header), 0)) {
		core->segments = g_new(ElfW(Phdr), core->header.e_phnum);
		if (read_at(core, core->segments, core->header.e_phnum * sizeof(*core->segments),
			    core->header.e_phoff))
			return core;
	}
	g_set_error(error, REFUSAL, REFUSAL_OTHER, "cannot read " KCORE ": %s", g_strerror(errno));
	kcore_close(core);
	return NULL;
}

void kcore_close(struct kcore *core)
{
	if (core->fd >= 0)
		close(core->fd);
	g_free(core->segments);
	g_free(core);
}

bool kcore_read(const struct kcore *core, uint64_t address, void *bytes, size_t size,
		GError **error)
{
	for (unsigned i = 0; i < core->header.e_phnum; i++) {
		const ElfW(Phdr) *segment = &core->segments[i];

		if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
		    address - segment->p_vaddr + size <= segment->p_filesz)
			return read_at(core, bytes, size,
				       segment->p_offset + address - segment->p_vaddr) ||
			       refuse(error, "cannot read " KCORE ": %s", g_strerror(errno));
	}
	return refuse(error, KCORE " has nothing at 0x%" PRIx64, address);
}
