#include "probe/decode/kernelmap.h"

#include "dwarf/lookup/unit_line.h"
#include "dwarf/names/demangle.h"
#include "probe/resolve/target_kernel.h"
#include "tracefs/kernel.h"

struct kernelmap {
	struct targets *targets;
	GHashTable *files; /* from a module's name, or "", to its struct binary, or to NULL */
	GHashTable *places; /* by address */
};

struct kernelmap *kernelmap_new(struct targets *targets)
{
	struct kernelmap map = { targets, g_hash_table_new(g_str_hash, g_str_equal),
				 g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
						       g_free) };

	return g_memdup2(&map, sizeof(map));
}

void kernelmap_free(struct kernelmap *map)
{
	g_hash_table_unref(map->files);
	g_hash_table_unref(map->places);
	g_free(map);
}

void kernelmap_add_module(struct kernelmap *map, const struct target *target)
{
	if (target->binary->file)
		g_hash_table_insert(map->files, target->record.module, target->binary);
}

/* kallsyms also lists BPF programs and ftrace's trampolines as if they were modules. */
static struct binary *file_of(struct kernelmap *map, const char *module)
{
	void *binary = NULL;

	if (g_hash_table_lookup_extended(map->files, module ?: "", NULL, &binary))
		return binary;

	const struct target *target = !module || kernel_module_loaded(module)
					      ? target_kernel_open(map->targets, module, NULL)
					      : NULL;

	binary = target && target->binary->file ? target->binary : NULL;
	g_hash_table_insert(map->files, (char *)(module ?: ""), binary);
	return binary;
}

/* Each stack starts in assembly, which takes all units to find. */
void kernelmap_prepare(struct kernelmap *map)
{
	struct binary *vmlinux = file_of(map, NULL);
	unsigned line;

	if (vmlinux)
		unit_line_at(vmlinux, 0, &line);
}

/*
 * The kernel is moved as a whole. A module's sections are placed one by one, so there an address
 * counts from its own symbol, if no other has that name.
 */
static void find_in_file(struct kernelmap *map, uint64_t address, struct kernel_place *place)
{
	const struct kallsym *anchor = place->symbol->module
					       ? place->symbol
					       : kallsyms_find(NULL, kallsyms_text_name(), NULL);
	struct binary *binary = anchor ? file_of(map, place->symbol->module) : NULL;
	unsigned count = 0;
	const struct symbol *same =
		binary ? symtab_named(binary_symtab(binary), anchor->name, &count) : NULL;

	if (!same || count > 1)
		return;
	place->binary = binary;
	place->address = address - anchor->address + same->address;
}

const struct kernel_place *kernelmap_find(struct kernelmap *map, uint64_t address)
{
	struct kernel_place *place = g_hash_table_lookup(map->places, &address);

	if (place)
		return place;

	const struct kallsym *symbol = kallsyms_at(address);
	g_autofree char *function = symbol ? demangle_stem(symbol->name, NULL) : NULL;
	g_autofree char *label =
		g_strdup_printf("[%s]", symbol && symbol->module ? symbol->module : "kernel");

	place = g_new(struct kernel_place, 1);
	*place = (struct kernel_place){ symbol, g_intern_string(function),
					.label = g_intern_string(label) };
	if (symbol)
		find_in_file(map, address, place);
	g_hash_table_insert(map->places, g_memdup2(&address, sizeof(address)), place);
	return place;
}
