#include "dwarf/binary/kernel_patched.h"

#include <wchar.h>

/* Each entry starts with the 32-bit distance from itself to its instruction. */
static const struct {
	const char
		*section; /* in a module; the kernel merges them, and brackets them with symbols */
	const char *start, *stop;
	size_t entry_size;
} tables[] = {
	{ "__jump_table", "__start___jump_table", "__stop___jump_table", 16 },
	{ ".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites", 8 },
	{ "__ex_table", "__start___ex_table", "__stop___ex_table", 12 },
};

static void *read_tables(struct binary *binary)
{
	/* All kernel text lies within 4 GiB, so the low half of an address tells it apart.
	 * wmemchr() searches those faster than a hash table is filled. */
	GArray *addresses = g_array_new(false, false, sizeof(wchar_t));

	for (size_t t = 0; t < G_N_ELEMENTS(tables); t++) {
		const struct section *section =
			elffile_section(binary_layout(binary), tables[t].section);
		uint64_t start = section ? section->header.sh_addr : 0;
		uint64_t size = section ? section->header.sh_size : 0;

		if (!section) {
			const struct symbol *first =
				symtab_named(binary_symtab(binary), tables[t].start, NULL);
			const struct symbol *last =
				symtab_named(binary_symtab(binary), tables[t].stop, NULL);

			start = first && last ? first->address : 0;
			size = start ? last->address - start : 0;
		}

		struct bytes bytes = binary_bytes_at(binary, start);

		const size_t count = MIN(size, bytes.size) / tables[t].entry_size;
		const guint first = addresses->len;

		g_array_set_size(addresses, first + count);
		for (size_t i = 0, at = 0; i < count; i++, at += tables[t].entry_size)
			g_array_index(addresses, wchar_t, first + i) =
				(wchar_t)(start + at +
					  machine_read(binary->machine, bytes.data + at, 4));
	}
	return addresses;
}

bool kernel_patched_holds(struct binary *binary, uint64_t address)
{
	if (!binary->file || !binary->machine->has_relative_patch_tables)
		return false;

	const GArray *addresses = binary_part(binary, read_tables, (GDestroyNotify)g_array_unref);

	return addresses->len &&
	       wmemchr((const void *)addresses->data, (wchar_t)address, addresses->len);
}
