/* One ELF file, open and mapped: a program, a library, a kernel, a module or a debug file. */
#pragma once

#include "dwarf/base/bytes.h"
#include "dwarf/base/failure.h"
#include "dwarf/elf/identity.h"
#include "dwarf/elf/inflate.h"

#include <elfutils/libdwfl.h>
#include <gelf.h>

struct section {
	const char *name;
	Elf_Scn *scn;
	GElf_Shdr header;
};

struct elffile {
	char *path;
	int fd; /* -1 for an image in memory */
	Elf *elf;
	GElf_Ehdr header;
	struct identity id;
	struct section *sections; /* by section number */
	size_t section_count;
	/* A module's sections are given addresses, and its DWARF is relocated, by libdwfl. */
	Dwfl *dwfl;
	Dwfl_Module *module;
	void *image;
};

/* Opens a regular file for reading, and never a FIFO or a device. Returns -1 on failure. */
int elffile_open_regular(const char *path, GError **error);

struct elffile *elffile_open(const char *path, GError **error);
/* These take over `fd` or `image`, also when they fail. `path` is for messages. */
struct elffile *elffile_adopt(int fd, const char *path, GError **error);
struct elffile *elffile_from_memory(void *image, size_t size, const char *path, GError **error);
void elffile_free(struct elffile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)
typedef struct elffile elffile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elffile, elffile_free)

bool elffile_big_endian(const struct elffile *file);
unsigned elffile_word_size(const struct elffile *file);

const struct section *elffile_section(const struct elffile *file, const char *name);
/* The loaded section that holds `address`. A debug file has these too, without their contents. */
const struct section *elffile_section_at(const struct elffile *file, uint64_t address);
/* False for the addresses that linkers give to discarded functions. */
bool elffile_is_code(const struct elffile *file, uint64_t address);
/* As stored, so possibly compressed. Empty when the section is NULL or has no contents. */
struct bytes elffile_contents(const struct section *section);
/* How the section's `stored` bytes are compressed, if they are. */
bool elffile_packing(const struct elffile *file, const struct section *section, struct bytes stored,
		     struct packed *packed, GError **error);
bool elffile_has_dwarf(const struct elffile *file);

/* Both go through the loaded segments. */
bool elffile_offset_of(const struct elffile *file, uint64_t address, uint64_t *offset);
bool elffile_address_of(const struct elffile *file, uint64_t offset, uint64_t *address);
