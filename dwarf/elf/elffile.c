#include "dwarf/elf/elffile.h"

#include "dwarf/elf/unpack.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MAX_SECTIONS (1U << 20)

int elffile_open_regular(const char *path, GError **error)
{
	struct stat status;
	int fd = -1;

	/* Merely opening some devices acts on them, so look first. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		g_set_error(error, FAILURE, FAILURE_REFUSED, "%s is not a regular file", path);
		return -1;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		g_set_error(error, FAILURE, errno == ENOENT ? FAILURE_NOT_FOUND : FAILURE_REFUSED,
			    "cannot open %s: %s", path, g_strerror(errno));
	return fd;
}

static int find_no_debug_file(Dwfl_Module *module G_GNUC_UNUSED, void **data G_GNUC_UNUSED,
			      const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
			      const char *file G_GNUC_UNUSED, const char *link G_GNUC_UNUSED,
			      GElf_Word crc G_GNUC_UNUSED, char **found G_GNUC_UNUSED)
{
	return -1;
}

static bool lay_out_module(struct elffile *file, GError **error)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = find_no_debug_file,
		.section_address = dwfl_offline_section_address,
	};
	int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	Dwarf_Addr bias;

	elf_end(g_steal_pointer(&file->elf));
	file->dwfl = dwfl_begin(&callbacks);
	file->module = dwfl_report_offline(file->dwfl, "", file->path, fd);
	if (!file->module) {
		close(fd);
		return fail(error, "cannot read %s: %s", file->path, dwfl_errmsg(-1));
	}
	dwfl_report_end(file->dwfl, NULL, NULL);
	/* Asking for the DWARF is what relocates it. A module without any is fine. */
	dwfl_module_getdwarf(file->module, &bias);
	file->elf = dwfl_module_getelf(file->module, &bias);
	return file->elf || fail(error, "cannot read %s: %s", file->path, dwfl_errmsg(-1));
}

static bool read_sections(struct elffile *file, GError **error)
{
	size_t count, names;

	if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names) ||
	    count > MAX_SECTIONS)
		return fail(error, "%s is damaged: its section table cannot be read", file->path);
	file->sections = g_new0(struct section, count);
	file->section_count = count;
	for (size_t i = 0; i < count; i++) {
		struct section *section = &file->sections[i];

		section->scn = elf_getscn(file->elf, i);
		if (!gelf_getshdr(section->scn, &section->header))
			return fail(error, "%s is damaged: %s", file->path, elf_errmsg(-1));
		section->name = "a string table";
		/* libelf inflates these as soon as a string is asked for. */
		if (section->header.sh_type == SHT_STRTAB &&
		    (section->header.sh_flags & SHF_COMPRESSED) &&
		    !elffile_packing(file, section, elffile_contents(section),
				     &(struct packed){ 0 }, error))
			return false;
	}
	for (size_t i = 0; i < count; i++)
		file->sections[i].name =
			elf_strptr(file->elf, names, file->sections[i].header.sh_name) ?: "";
	return true;
}

/* libdwfl inflates all of a module's sections, whatever their size. */
static bool check_module_size(struct elffile *file, GError **error)
{
	uint64_t stored = 0, inflated = 0;

	if (!read_sections(file, error))
		return false;
	for (size_t i = 0; i < file->section_count; i++) {
		struct bytes contents = elffile_contents(&file->sections[i]);
		struct packed packed;

		if (!elffile_packing(file, &file->sections[i], contents, &packed, error))
			return false;
		stored += contents.size;
		inflated += packed.size;
	}
	g_clear_pointer(&file->sections, g_free);
	file->section_count = 0;
	return inflate_within_limit(MIN(stored, file->id.size), inflated) ||
	       fail(error, "%s inflates past the limit of %d times its size", file->path,
		    INFLATE_MAX_RATIO);
}

static bool read_headers(struct elffile *file, GError **error)
{
	const void *build_id;

	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF ||
	    !gelf_getehdr(file->elf, &file->header))
		return fail(error, "%s is not an ELF file", file->path);
	if (file->header.e_type == ET_REL && file->fd >= 0 &&
	    !(check_module_size(file, error) && lay_out_module(file, error)))
		return false;

	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);

	if (size > 0)
		identity_set_build_id(&file->id, build_id, size);
	return read_sections(file, error);
}

static struct elffile *elffile_new(int fd, const char *path)
{
	struct elffile *file = g_new0(struct elffile, 1);

	elf_version(EV_CURRENT);
	file->fd = fd;
	file->path = g_strdup(path);
	return file;
}

static bool unpack_module(struct elffile *file, GError **error)
{
	g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file->fd, false, error);

	if (!mapped)
		return false;

	struct bytes bytes = { (const uint8_t *)g_mapped_file_get_contents(mapped),
			       g_mapped_file_get_length(mapped) };

	if (unpack_is_packed(bytes)) {
		close(file->fd);
		file->fd = unpack_to_file(bytes, file->path, error);
	}
	return file->fd >= 0;
}

struct elffile *elffile_adopt(int fd, const char *path, GError **error)
{
	g_autoptr(elffile) file = elffile_new(fd, path);
	struct stat status;

	if (fstat(fd, &status) == 0)
		identity_set_file(&file->id, &status);
	if (strstr(path, ".ko.") && !unpack_module(file, error))
		return NULL;
	/* Writable, as the kernel puts enabled uprobes' breakpoints in a read-only mapping. */
	file->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
	return read_headers(file, error) ? g_steal_pointer(&file) : NULL;
}

struct elffile *elffile_open(const char *path, GError **error)
{
	int fd = elffile_open_regular(path, error);

	return fd < 0 ? NULL : elffile_adopt(fd, path, error);
}

struct elffile *elffile_from_memory(void *image, size_t size, const char *path, GError **error)
{
	g_autoptr(elffile) file = elffile_new(-1, path);

	file->image = image;
	file->elf = elf_memory(image, size);
	return read_headers(file, error) ? g_steal_pointer(&file) : NULL;
}

void elffile_free(struct elffile *file)
{
	if (!file)
		return;
	if (file->dwfl)
		dwfl_end(file->dwfl);
	else
		elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->image);
	g_free(file->sections);
	g_free(file->path);
	g_free(file);
}

bool elffile_big_endian(const struct elffile *file)
{
	return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

unsigned elffile_word_size(const struct elffile *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

const struct section *elffile_section(const struct elffile *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (strcmp(file->sections[i].name, name) == 0)
			return &file->sections[i];
	return NULL;
}

const struct section *elffile_section_at(const struct elffile *file, uint64_t address)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		/* .tbss takes no room, so it overlaps the sections after it. */
		if ((header->sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
		    address - header->sh_addr < header->sh_size)
			return &file->sections[i];
	}
	return NULL;
}

bool elffile_is_code(const struct elffile *file, uint64_t address)
{
	const struct section *section = elffile_section_at(file, address);

	return address && section && (section->header.sh_flags & SHF_EXECINSTR);
}

struct bytes elffile_contents(const struct section *section)
{
	Elf_Data *data = NULL;

	if (section && section->header.sh_type != SHT_NOBITS)
		data = elf_rawdata(section->scn, NULL);
	if (!data || !data->d_buf)
		return (struct bytes){ 0 };
	return (struct bytes){ data->d_buf, data->d_size };
}

bool elffile_packing(const struct elffile *file, const struct section *section, struct bytes stored,
		     struct packed *packed, GError **error)
{
	return inflate_inspect(&file->header, &section->header, section->name, file->path, stored,
			       packed, error);
}

bool elffile_has_dwarf(const struct elffile *file)
{
	const struct section *info =
		elffile_section(file, ".debug_info") ?: elffile_section(file, ".zdebug_info");

	return info && info->header.sh_type != SHT_NOBITS && info->header.sh_size;
}

static bool translate(const struct elffile *file, uint64_t from, bool from_address, uint64_t *to)
{
	size_t count;

	if (elf_getphdrnum(file->elf, &count))
		return false;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(file->elf, (int)i, &segment))
			return false;

		uint64_t distance = from - (from_address ? segment.p_vaddr : segment.p_offset);

		if (segment.p_type == PT_LOAD && distance < segment.p_filesz) {
			*to = distance + (from_address ? segment.p_offset : segment.p_vaddr);
			return true;
		}
	}
	return false;
}

bool elffile_offset_of(const struct elffile *file, uint64_t address, uint64_t *offset)
{
	return translate(file, address, true, offset);
}

bool elffile_address_of(const struct elffile *file, uint64_t offset, uint64_t *address)
{
	return translate(file, offset, false, address);
}
