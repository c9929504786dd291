#include "dwarf/binary/die.h"

#include "dwarf/lang/languages.h"

#include <string.h>

#define MAX_CHAIN 16
#define MAX_NESTING 64

static const char *die_string(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;

	return failure_one_line(dwarf_formstring(dwarf_attr_integrate(die, attribute, &found)));
}

const char *die_name(Dwarf_Die *die)
{
	return die_string(die, DW_AT_name);
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_string(die, DW_AT_linkage_name) ?: die_string(die, DW_AT_MIPS_linkage_name);
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	bool flag;

	return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? 0 : number;
}

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result)
{
	Dwarf_Attribute found;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), result);
}

const struct source_file *die_file(struct binary *binary, Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;

	/* dwarf_decl_file() would reject file 0, which DWARF 5 allows and clang uses. */
	if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number))
		return NULL;

	/* With LTO or dwz the attribute comes from another unit, and counts in that one's table. */
	struct linetab *table = debuginfo_lines(binary->debuginfo, found.cu);

	return table ? linetab_file(table, number) : NULL;
}

static bool follow_own(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Die next;

	if (!dwarf_formref_die(dwarf_attr(die, attribute, &found), &next))
		return false;
	*die = next;
	return true;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;

	for (unsigned i = 0; i < MAX_CHAIN && follow_own(&origin, DW_AT_abstract_origin); i++)
		continue;
	return origin;
}

static int unit_language(Dwarf_Die *die)
{
	Dwarf_Die unit;

	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

const struct language *die_language(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	int language = unit_language(&origin);

	/* dwz's partial units have no language. */
	return languages_find(language > 0 ? language : unit_language(die));
}

const char *die_producer(Dwarf_Die *die)
{
	Dwarf_Die unit;
	const char *producer =
		dwarf_diecu(die, &unit, NULL, NULL) ? die_string(&unit, DW_AT_producer) : NULL;

	return producer ?: "";
}

bool die_is_from_gcc(Dwarf_Die *die)
{
	const char *producer = die_producer(die);

	return g_str_has_prefix(producer, "GNU ") && !g_str_has_prefix(producer, "GNU AS");
}

static const void *source_unit(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	Dwarf_Die unit;

	if (!dwarf_diecu(&origin, &unit, NULL, NULL) || dwarf_tag(&unit) == DW_TAG_partial_unit)
		return dwarf_diecu(die, &unit, NULL, NULL) ? unit.addr : NULL;
	return unit.addr;
}

bool die_same_unit(Dwarf_Die *a, Dwarf_Die *b)
{
	return source_unit(a) == source_unit(b);
}

/* The first children of a DIE. They are listed only as far as a search has needed them. */
struct brood {
	GPtrArray *addresses;
	Dwarf_Die last;
	bool is_complete;
};

static void free_brood(void *data)
{
	g_ptr_array_unref(((struct brood *)data)->addresses);
	g_free(data);
}

static void *broods_new(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(NULL, NULL, NULL, free_brood);
}

static const GPtrArray *children_up_to(GHashTable *broods, Dwarf_Die *parent, const void *goal)
{
	struct brood *brood = g_hash_table_lookup(broods, parent->addr);

	if (!brood) {
		brood = g_new(struct brood, 1);
		brood->addresses = g_ptr_array_new();
		brood->is_complete = dwarf_child(parent, &brood->last) != 0;
		g_hash_table_insert(broods, parent->addr, brood);
	}
	while (!brood->is_complete && brood->last.addr <= goal) {
		g_ptr_array_add(brood->addresses, brood->last.addr);
		brood->is_complete = dwarf_siblingof(&brood->last, &brood->last) != 0;
	}
	return brood->addresses;
}

/*
 * DIEs do not point to their parents, but lie between them and their next siblings. A C++ unit has
 * tens of thousands of children, and a pattern asks for the parents of as many.
 */
static bool step_toward(GHashTable *broods, Dwarf_Die *parent, const Dwarf_Die *goal)
{
	const GPtrArray *children = children_up_to(broods, parent, goal->addr);
	guint low = 0, high = children->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (children->pdata[middle] <= goal->addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low &&
	       dwarf_die_addr_die(dwarf_cu_getdwarf(parent->cu), children->pdata[low - 1], parent);
}

GArray *die_parents(struct binary *binary, Dwarf_Die *die)
{
	GHashTable *broods = binary_part(binary, broods_new, (GDestroyNotify)g_hash_table_unref);
	GArray *parents = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Die declaration = die_origin(die);
	Dwarf_Die at;

	for (unsigned i = 0; i < MAX_CHAIN && follow_own(&declaration, DW_AT_specification); i++)
		continue;
	if (!dwarf_diecu(&declaration, &at, NULL, NULL))
		return parents;
	while (parents->len < MAX_NESTING && step_toward(broods, &at, &declaration) &&
	       at.addr != declaration.addr)
		g_array_append_val(parents, at);
	return parents;
}

static char *qualify(struct binary *binary, Dwarf_Die *die, bool with_inline)
{
	if (!die_name(die))
		return NULL;

	g_autoptr(GArray) parents = die_parents(binary, die);
	GString *name = g_string_new(NULL);

	for (guint i = 0; i < parents->len; i++) {
		Dwarf_Die *parent = &g_array_index(parents, Dwarf_Die, i);

		follow_own(parent, DW_AT_signature);
		if (!with_inline && die_flag(parent, DW_AT_export_symbols))
			continue;
		if (die_name(parent))
			g_string_append_printf(name, "%s::", die_name(parent));
		else if (dwarf_tag(parent) == DW_TAG_namespace)
			g_string_append(name, "(anonymous namespace)::");
	}
	g_string_append(name, die_name(die));
	return g_string_free(name, false);
}

char *die_qualified_name(struct binary *binary, Dwarf_Die *die)
{
	return qualify(binary, die, true);
}

char *die_everyday_name(struct binary *binary, Dwarf_Die *die)
{
	return qualify(binary, die, false);
}
