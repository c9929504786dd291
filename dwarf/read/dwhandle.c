#include "dwarf/read/dwhandle.h"

#include <sys/mman.h>
#include <unistd.h>

static bool add_section(Elf *elf, unsigned type, size_t name, struct bytes contents)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);
	GElf_Shdr header = { .sh_name = name, .sh_type = type, .sh_size = contents.size };

	if (!data)
		return false;
	data->d_buf = (void *)contents.data;
	data->d_size = contents.size;
	data->d_align = 1;
	return gelf_update_shdr(section, &header);
}

/* The section names are in `names`, which must last while they are looked at. */
static Elf *make_elf(int fd, const GElf_Ehdr *model, const struct bytes contents[SECTION_COUNT],
		     const char *suffix, GString *names)
{
	g_autoptr(Elf) elf = elf_begin(fd, ELF_C_WRITE, NULL);
	GElf_Ehdr header = { .e_type = ET_REL,
			     .e_machine = model->e_machine,
			     .e_version = EV_CURRENT,
			     .e_flags = model->e_flags,
			     .e_shstrndx = 1 };

	if (!elf || !gelf_newehdr(elf, model->e_ident[EI_CLASS]))
		return NULL;
	g_string_append_c(names, '\0');
	for (enum section_id id = 0; id < SECTION_COUNT; id++) {
		if (!contents[id].size)
			continue;
		if (!add_section(elf, SHT_PROGBITS, names->len, contents[id]))
			return NULL;
		g_string_append_c(names, '.');
		g_string_append(g_string_append(names, sections_name(id)), suffix);
		g_string_append_c(names, '\0');
		header.e_shstrndx++;
	}
	memcpy(header.e_ident, model->e_ident, EI_NIDENT);
	if (!add_section(elf, SHT_STRTAB, 0, (struct bytes){ (uint8_t *)names->str, names->len }) ||
	    !gelf_update_ehdr(elf, &header))
		return NULL;
	return g_steal_pointer(&elf);
}

Dwarf *dwhandle_open(const GElf_Ehdr *header, const struct bytes contents[SECTION_COUNT])
{
	g_autoptr(GString) names = g_string_new(NULL);
	/* libelf wants a descriptor even for a file that is never written. */
	int fd = memfd_create("probe", MFD_CLOEXEC);

	if (fd < 0)
		return NULL;

	Elf *elf = make_elf(fd, header, contents, "", names);

	elf_cntl(elf, ELF_C_FDDONE);
	close(fd);

	Dwarf *handle = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	if (!handle)
		elf_end(elf);
	return handle;
}

void dwhandle_close(Dwarf *handle)
{
	Elf *elf = dwarf_getelf(handle);

	dwarf_end(handle);
	elf_end(elf);
}

int dwhandle_write_split(const struct sections *sections)
{
	g_autoptr(GString) names = g_string_new(NULL);
	int fd = memfd_create("probe", MFD_CLOEXEC);

	if (fd < 0)
		return -1;

	g_autoptr(Elf) elf = make_elf(fd, &sections->header, sections->bytes, ".dwo", names);

	if (elf && elf_update(elf, ELF_C_WRITE) > 0)
		return fd;
	close(fd);
	return -1;
}
