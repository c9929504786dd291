#include "tests/support/oracle.h"

#include "dwarf/names/indexkey.h"
#include "dwarf/read/unitlist.h"

struct walk {
	struct oracle *oracle;
	const struct elffile *file;
	GHashTable *seen_types;
	uint64_t file_number;
	bool in_types, has_code;
};

struct scope {
	bool in_function;
	die_ref live_function; /* or 0 */
};

static die_ref ref_of(const struct walk *walk, Dwarf_Die *die)
{
	return ref_make(walk->file_number, walk->in_types, dwarf_dieoffset(die));
}

static GArray *list_for(GHashTable *table, Dwarf_Die *die, size_t element_size)
{
	const char *name = dwarf_diename(die);
	size_t length;

	if (!name)
		return NULL;

	const char *start = indexkey_find(name, &length);
	g_autofree char *key = g_strndup(start, length);
	GArray *list = g_hash_table_lookup(table, key);

	if (!list) {
		list = g_array_new(false, false, element_size);
		g_hash_table_insert(table, g_steal_pointer(&key), list);
	}
	return list;
}

static bool find_code(const struct walk *walk, Dwarf_Die *die, GArray *ranges)
{
	Dwarf_Addr base, start, end;
	bool found = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct oracle_range range = { start, end, ref_of(walk, die) };

		if (start >= end || !elffile_is_code(walk->file, start))
			continue;
		if (ranges)
			g_array_append_val(ranges, range);
		found = true;
	}
	return found;
}

static void add_function(struct walk *walk, Dwarf_Die *die, die_ref outer)
{
	struct index_function function = { ref_of(walk, die), outer, 0 };
	GArray *list = list_for(walk->oracle->functions, die, sizeof(function));

	if (list && outer)
		g_array_append_val(list, function);
}

static void add_variable(struct walk *walk, Dwarf_Die *die, struct scope scope)
{
	GArray *list = list_for(walk->oracle->variables, die, sizeof(die_ref));
	die_ref ref = ref_of(walk, die);

	if (list && !scope.in_function &&
	    (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value)))
		g_array_append_val(list, ref);
}

static void add_type(struct walk *walk, Dwarf_Die *die)
{
	GArray *list = list_for(walk->oracle->types, die, sizeof(die_ref));
	die_ref ref = ref_of(walk, die);
	Dwarf_Word size = 0, line = 0;
	Dwarf_Attribute attribute;

	if (!list || dwarf_hasattr(die, DW_AT_declaration) || !dwarf_hasattr(die, DW_AT_byte_size))
		return;
	dwarf_formudata(dwarf_attr(die, DW_AT_byte_size, &attribute), &size);
	dwarf_formudata(dwarf_attr(die, DW_AT_decl_line, &attribute), &line);
	if (g_hash_table_add(walk->seen_types, g_strdup_printf("%s %ju %ju", dwarf_diename(die),
							       (uintmax_t)size, (uintmax_t)line)))
		g_array_append_val(list, ref);
}

static void visit(struct walk *walk, Dwarf_Die *die, struct scope scope)
{
	Dwarf_Die child;

	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		scope.in_function = true;
		scope.live_function =
			find_code(walk, die, walk->oracle->ranges) ? ref_of(walk, die) : 0;
		walk->has_code = walk->has_code || scope.live_function;
		add_function(walk, die, scope.live_function);
		break;
	case DW_TAG_inlined_subroutine:
		if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges) ||
		    dwarf_hasattr(die, DW_AT_entry_pc))
			add_function(walk, die, scope.live_function);
		break;
	case DW_TAG_variable:
		add_variable(walk, die, scope);
		break;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		add_type(walk, die);
		break;
	default:
		break;
	}
	for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child))
		visit(walk, &child, scope);
}

static void visit_units(struct walk *walk, Dwarf *dwarf, uint64_t file_number)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die root, split;
	Dwarf_Half version;
	uint8_t type;

	for (size_t position = 0;
	     dwarf_get_units(dwarf, unit, &unit, &version, &type, &root, &split) == 0; position++) {
		Dwarf_Die *top = type == DW_UT_skeleton ? &split : &root;

		if (!top->addr)
			continue;
		walk->file_number = top == &split ? REF_FILE_FIRST_SPLIT + position : file_number;
		walk->in_types = type == DW_UT_type && version < 5;
		walk->has_code = find_code(walk, &root, NULL);
		visit(walk, top, (struct scope){ 0 });

		struct oracle_unit found = { ref_of(walk, top), root };

		if (walk->has_code)
			g_array_append_val(walk->oracle->units, found);
	}
}

static GHashTable *new_lists(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_array_unref);
}

void oracle_walk(struct oracle *oracle, Dwarf *dwarf, const struct elffile *file)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct walk walk = { .oracle = oracle, .file = file, .seen_types = seen };

	*oracle = (struct oracle){
		.functions = new_lists(),
		.variables = new_lists(),
		.types = new_lists(),
		.ranges = g_array_new(false, false, sizeof(struct oracle_range)),
		.units = g_array_new(false, false, sizeof(struct oracle_unit)),
	};
	visit_units(&walk, dwarf, REF_FILE_MAIN);
	visit_units(&walk, dwarf_getalt(dwarf), REF_FILE_ALT);
}

void oracle_clear(struct oracle *oracle)
{
	g_hash_table_unref(oracle->functions);
	g_hash_table_unref(oracle->variables);
	g_hash_table_unref(oracle->types);
	g_array_unref(oracle->ranges);
	g_array_unref(oracle->units);
}
