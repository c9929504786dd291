#include "dwarf/types/godescriptor.h"

#include "dwarf/base/cursor.h"
#include "dwarf/lang/nested.h"

/* From cmd/internal/dwarf and internal/abi. */
#define AT_GO_RUNTIME_TYPE 0x2904
#define FLAG_EXTRA_STAR 2

#define MAX_NAME 0x3fff

struct descriptors {
	struct range range; /* empty without the symbols */
	GHashTable *by_name; /* of Dwarf_Die; NULL until first asked */
};

static void *descriptors_new(struct binary *binary)
{
	struct descriptors *all = g_new0(struct descriptors, 1);
	const struct symbol *start = symtab_named(binary_symtab(binary), "runtime.types", NULL);
	const struct symbol *end = symtab_named(binary_symtab(binary), "runtime.etypes", NULL);

	if (start && end)
		all->range = (struct range){ start->address, end->address };
	return all;
}

static void descriptors_free(void *data)
{
	g_clear_pointer(&((struct descriptors *)data)->by_name, g_hash_table_unref);
	g_free(data);
}

static GHashTable *list_types(Dwarf_Die *neighbour)
{
	GHashTable *by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	Dwarf_Die unit;

	if (!dwarf_diecu(neighbour, &unit, NULL, NULL))
		return by_name;
	die_for_each_child(child, &unit)
		if (dwarf_hasattr(&child, AT_GO_RUNTIME_TYPE) && die_name(&child))
			g_hash_table_insert(by_name, (char *)die_name(&child),
					    g_memdup2(&child, sizeof(child)));
	return by_name;
}

bool godescriptor_named(struct binary *binary, Dwarf_Die *neighbour, const char *name,
			Dwarf_Die *die)
{
	struct descriptors *all = binary_part(binary, descriptors_new, descriptors_free);

	all->by_name = all->by_name ?: list_types(neighbour);

	Dwarf_Die *found = g_hash_table_lookup(all->by_name, name);

	if (found)
		*die = *found;
	return found;
}

bool godescriptor_find(struct binary *binary, Dwarf_Die *neighbour, const char *name,
		       Dwarf_Die *die, uint64_t *address)
{
	struct descriptors *all = binary_part(binary, descriptors_new, descriptors_free);
	Dwarf_Attribute attribute;

	*address = 0;
	if (!godescriptor_named(binary, neighbour, name, die) ||
	    !dwarf_attr(die, AT_GO_RUNTIME_TYPE, &attribute) ||
	    dwarf_formaddr(&attribute, address) || !*address)
		return false;
	/* It counts from the first descriptor, except where an external linker has relocated it. */
	if (*address < all->range.end - all->range.start)
		*address += all->range.start;
	return *address >= all->range.start && *address < all->range.end;
}

static struct bytes bytes_at(struct binary *binary, const struct descriptors *all, uint64_t address)
{
	return address >= all->range.start && address < all->range.end
		       ? binary_bytes_at(binary, address)
		       : (struct bytes){ 0 };
}

char *godescriptor_name(struct binary *binary, struct type *layout, uint64_t address)
{
	const struct machine *machine = binary->machine;
	const struct descriptors *all = binary_part(binary, descriptors_new, descriptors_free);
	struct bytes descriptor = bytes_at(binary, all, address);
	int64_t flags_at = nested_offset(machine, layout, "tflag TFlag", NULL);
	int64_t name_at = nested_offset(machine, layout, "str Str", NULL);

	if (flags_at < 0 || name_at < 0 ||
	    descriptor.size < MAX(flags_at, name_at) + sizeof(uint32_t))
		return NULL;

	uint64_t offset = machine_read(machine, descriptor.data + name_at, sizeof(uint32_t));
	/* A byte of flags, the length as a LEB128, and the text. */
	struct cursor name = cursor_at(bytes_at(binary, all, all->range.start + offset), 1, false);
	uint64_t length = cursor_uleb(&name);
	/* T shares the name of *T. */
	bool has_star = descriptor.data[flags_at] & FLAG_EXTRA_STAR;

	if (length <= has_star || length > MIN(cursor_left(&name), MAX_NAME))
		return NULL;
	return g_strndup((const char *)name.at + has_star, length - has_star);
}
