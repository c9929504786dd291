#include "dwarf/code/pack.h"

static void add_name(GHashTable *names, const Dwarf_Die *element, const char *stem, unsigned number)
{
	g_hash_table_insert(names, element->addr, g_strdup_printf("%s_%u", stem, number));
}

GHashTable *pack_names(Dwarf_Die *function)
{
	GHashTable *names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	Dwarf_Die origin = die_origin(function), previous = { 0 };
	unsigned unnamed = 0, namesakes = 0;

	if (!die_language(function)->has_parameter_packs)
		return names;
	die_for_each_child(child, &origin) {
		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			die_for_each_child(element, &child)
				add_name(names, &element, die_name(&child) ?: "pack", ++unnamed);

		const char *name =
			dwarf_tag(&child) == DW_TAG_formal_parameter ? die_name(&child) : NULL;

		if (!name)
			continue;
		namesakes =
			namesakes && g_strcmp0(name, die_name(&previous)) == 0 ? namesakes + 1 : 1;
		if (namesakes > 1) {
			add_name(names, &previous, name, namesakes - 1);
			add_name(names, &child, name, namesakes);
		}
		previous = child;
	}
	return names;
}
