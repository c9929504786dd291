#include "probe/decode/symbolic.h"

#include "dwarf/names/demangle.h"
#include "tracefs/kallsyms.h"

#include <inttypes.h>

const char *symbolic_in_kernel(uint64_t address)
{
	const struct kallsym *symbol = kallsyms_at(address);

	return symbol && symbol->address == address ? symbol->name : NULL;
}

char *symbolic_in_file(struct binary *binary, uint64_t address)
{
	struct symtab *symtab = binary_symtab(binary);
	const struct symbol *symbol = elffile_is_code(binary->file, address)
					      ? symtab_function_at(symtab, address)
					      : symtab_data_at(symtab, address);

	if (!symbol || address - symbol->address >= MAX(symbol->size, 1))
		return NULL;

	g_autofree char *name = demangle_name(symbol->name, false) ?: g_strdup(symbol->name);

	if (address == symbol->address)
		return g_steal_pointer(&name);
	return g_strdup_printf("%s+%" PRIu64, name, address - symbol->address);
}

char *symbolic_in_process(struct codemap *map, int pid, uint64_t address)
{
	struct code_place place =
		address ? codemap_find(map, pid, address) : (struct code_place){ 0 };

	return place.binary ? symbolic_in_file(place.binary, place.address) : NULL;
}
