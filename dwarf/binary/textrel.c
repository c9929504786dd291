#include "dwarf/binary/textrel.h"

#include "dwarf/base/bisect.h"

static bool has_text_relocations(const struct elffile *file)
{
	const struct section *section = elffile_section(file, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section->scn, NULL) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == DT_TEXTREL ||
		    (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
			return true;
	return false;
}

/* SHT_RELR holds an address, and then odd words with a bit for each of the words that follow it. */
static void read_packed_relocations(const struct machine *machine, struct bytes table,
				    GArray *addresses)
{
	uint64_t next = 0;

	for (size_t at = 0; at + machine->word_size <= table.size; at += machine->word_size) {
		uint64_t entry = machine_read(machine, table.data + at, machine->word_size);
		uint64_t bitmap = entry & 1 ? entry >> 1 : 1;
		unsigned words = entry & 1 ? 8 * machine->word_size - 1 : 1;

		next = entry & 1 ? next : entry;
		for (unsigned i = 0; i < words; i++, next += machine->word_size)
			if (bitmap >> i & 1)
				g_array_append_val(addresses, next);
	}
}

/* Of uint64_t, sorted: where any relocation applies, in a file that has some in its code. */
static void *read_patched_addresses(struct binary *binary)
{
	const struct machine *machine = binary->machine;
	GArray *addresses = g_array_new(false, false, sizeof(uint64_t));
	size_t count = has_text_relocations(binary->file) ? binary->file->section_count : 0;

	for (size_t i = 0; i < count; i++) {
		const GElf_Shdr *header = &binary->file->sections[i].header;
		struct bytes table = header->sh_flags & SHF_ALLOC
					     ? elffile_contents(&binary->file->sections[i])
					     : (struct bytes){ 0 };
		/* Both kinds of entry start with the address. */
		size_t size = (header->sh_type == SHT_RELA  ? 3
			       : header->sh_type == SHT_REL ? 2
							    : 0) *
			      machine->word_size;

		if (header->sh_type == SHT_RELR)
			read_packed_relocations(machine, table, addresses);
		for (size_t at = 0; size && at + size <= table.size; at += size)
			g_array_append_vals(addresses,
					    &(uint64_t){ machine_read(machine, table.data + at,
								      machine->word_size) },
					    1);
	}
	g_array_sort(addresses, bisect_compare);
	return addresses;
}

bool textrel_patches(struct binary *binary, uint64_t address, size_t size)
{
	const GArray *addresses =
		binary_part(binary, read_patched_addresses, (GDestroyNotify)g_array_unref);
	size_t first = bisect_array(addresses, uint64_t, address);

	return first < addresses->len && g_array_index(addresses, uint64_t, first) - address < size;
}
