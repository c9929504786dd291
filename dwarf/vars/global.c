#include "dwarf/vars/global.h"

#include "dwarf/binary/linkage.h"
#include "dwarf/lookup/instances.h"
#include "dwarf/names/name.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/expression.h"
#include "dwarf/vars/location.h"
#include "dwarf/vars/tls.h"

#include <string.h>

#define MAX_IMPORT_DEPTH 8

static void list_unit(Dwarf_Die *unit, GArray *dies, GHashTable *seen, unsigned depth)
{
	if (depth > MAX_IMPORT_DEPTH || !g_hash_table_add(seen, unit->addr))
		return;
	die_for_each_child(child, unit) {
		int tag = dwarf_tag(&child);
		Dwarf_Die imported;

		if (tag == DW_TAG_variable && die_name(&child))
			g_array_append_val(dies, child);
		else if (tag == DW_TAG_imported_unit &&
			 die_follow(&child, DW_AT_import, &imported) &&
			 dwarf_tag(&imported) == DW_TAG_partial_unit)
			list_unit(&imported, dies, seen, depth + 1);
	}
}

static void *lists_new(struct binary *binary G_GNUC_UNUSED)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

GArray *global_list(const struct site *site)
{
	if (!site->scope)
		return g_array_new(false, false, sizeof(Dwarf_Die));

	GHashTable *by_unit =
		binary_part(site->binary, lists_new, (GDestroyNotify)g_hash_table_unref);
	Dwarf_Die *function = &scope_instance(site->scope)->die;
	Dwarf_Die origin = die_origin(function);
	Dwarf_Die unit;

	/* Under LTO the source file's unit is the origin's; under dwz that is one shared by many.
	 */
	if (!dwarf_diecu(&origin, &unit, NULL, NULL) ||
	    (dwarf_tag(&unit) == DW_TAG_partial_unit && !dwarf_diecu(function, &unit, NULL, NULL)))
		return g_array_new(false, false, sizeof(Dwarf_Die));

	GArray *dies = g_hash_table_lookup(by_unit, unit.addr);

	if (!dies) {
		g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

		dies = g_array_new(false, false, sizeof(Dwarf_Die));
		list_unit(&unit, dies, seen, 0);
		g_hash_table_insert(by_unit, unit.addr, dies);
	}
	return g_array_ref(dies);
}

static GArray *definitions_named(struct binary *binary, const char *key)
{
	g_autoptr(GArray) refs = index_variables(debuginfo_index(binary->debuginfo), key);
	GArray *dies = g_array_new(false, false, sizeof(Dwarf_Die));
	Dwarf_Die die;

	for (guint i = 0; i < refs->len; i++)
		if (debuginfo_die(binary->debuginfo, g_array_index(refs, die_ref, i), &die))
			g_array_append_val(dies, die);
	return dies;
}

static struct value *by_symbol(const struct site *site, Dwarf_Die *declaration)
{
	struct binary *binary = site->binary;
	const char *name = die_linkage_name(declaration) ?: die_name(declaration);
	struct type *type = dietype_of(binary, declaration);
	uint64_t slot = linkage_slot_of(binary, name);
	unsigned count;
	const struct symbol *symbol = symtab_named(binary_symtab(binary), name, &count);
	struct value *address;

	if (slot)
		address = value_load(value_address(slot), binary->machine->word_size);
	else if (count == 1 && symbol->kind == SYMBOL_DATA && symbol->is_global)
		address = location_static_at(site, symbol->address);
	else
		address = tls_address_of_symbol(binary, name)
				  ?: value_unavailable(
					     "is defined outside this file, or is optimised out");
	return value_typed(value_load(address, type->size), type);
}

/* gcc gives a static of C++ no linkage name. Outside a namespace it is `_ZL`, a length and the
 * name. */
static char *symbol_name(struct binary *binary, Dwarf_Die *die)
{
	const char *name = die_name(die);

	if (die_linkage_name(die) || !die_language(die)->has_namespaces)
		return g_strdup(die_linkage_name(die) ?: name);

	g_autofree char *qualified = die_qualified_name(binary, die);

	if (!name || g_strcmp0(qualified, name) != 0)
		return NULL;
	return die_flag(die, DW_AT_external) ? g_strdup(name)
					     : g_strdup_printf("_ZL%zu%s", strlen(name), name);
}

static bool is_at_file_scope(const struct site *site, const Dwarf_Die *die)
{
	g_autoptr(GArray) dies = global_list(site);

	for (guint i = 0; i < dies->len; i++)
		if (g_array_index(dies, Dwarf_Die, i).addr == die->addr)
			return true;
	return false;
}

/* For aarch64, gcc 12 and clang 14 give no thread-local variable a location. NULL if it is not one.
 */
static struct value *by_local_tls_symbol(const struct site *site, Dwarf_Die *die)
{
	struct binary *binary = site->binary;
	Dwarf_Die unit;

	if (!tls_is_in(binary))
		return NULL;

	const char *source = dwarf_diecu(die, &unit, NULL, NULL) ? die_name(&unit) : NULL;
	g_autofree char *name = source ? symbol_name(binary, die) : NULL;
	struct type *type = dietype_of(binary, die);
	g_autoptr(value) address = name ? tls_address_of_local(binary, name, type->size, source,
							       die_flag(die, DW_AT_external))
					: NULL;

	/* A local that is optimised out has no location either, and may share the name. */
	if (!address || !(die_flag(die, DW_AT_external) || is_at_file_scope(site, die)))
		return NULL;
	return value_typed(value_load(value_ref(address), type->size), type);
}

static bool is_same_variable(struct binary *binary, Dwarf_Die *declaration, Dwarf_Die *definition)
{
	if (die_origin(declaration).addr == die_origin(definition).addr)
		return true;
	if (!die_flag(declaration, DW_AT_external) || !die_flag(definition, DW_AT_external))
		return false;
	if (!die_language(declaration)->has_one_definition)
		return true;

	g_autofree char *declared = die_qualified_name(binary, declaration);
	g_autofree char *defined = die_qualified_name(binary, definition);

	return g_strcmp0(declared, defined) == 0;
}

struct value *global_of_declaration(const struct site *site, Dwarf_Die *declaration)
{
	if (dwarf_hasattr(declaration, DW_AT_location) ||
	    dwarf_hasattr_integrate(declaration, DW_AT_const_value))
		return expression_locate(site, declaration, 0);

	g_autoptr(GArray) dies = definitions_named(site->binary, die_name(declaration) ?: "");

	for (guint i = 0; i < dies->len; i++) {
		Dwarf_Die *die = &g_array_index(dies, Dwarf_Die, i);

		if (!is_same_variable(site->binary, declaration, die))
			continue;

		g_autoptr(value) found = expression_locate(site, die, 0);
		/* A weak definition that lost to another keeps its DIE, and its own storage. */
		bool may_have_lost =
			dies->len > 1 && found->kind == VALUE_LOAD && die_flag(die, DW_AT_external);
		g_autoptr(value) linked = may_have_lost ? by_symbol(site, die) : NULL;

		return value_ref(linked && linked->kind != VALUE_UNAVAILABLE ? linked : found);
	}
	/* Without a linkage name, a member's own would find some global. */
	if (!die_name(declaration) ||
	    (dwarf_tag(declaration) == DW_TAG_member && !die_linkage_name(declaration)))
		return expression_locate(site, declaration, 0);

	g_autoptr(value) found = die_flag(declaration, DW_AT_external)
					 ? by_symbol(site, declaration)
					 : expression_locate(site, declaration, 0);

	return (found->kind == VALUE_UNAVAILABLE ? by_local_tls_symbol(site, declaration) : NULL)
		       ?: value_ref(found);
}

static bool is_meant(struct binary *binary, const struct name *typed, Dwarf_Die *die,
		     const char *qualified)
{
	g_autofree char *everyday =
		name_matches(typed, qualified) ? NULL : die_everyday_name(binary, die);

	return !everyday || name_matches(typed, everyday);
}

static char *qualified_name(struct binary *binary, Dwarf_Die *die)
{
	return die_language(die)->has_namespaces ? die_qualified_name(binary, die)
						 : g_strdup(die_name(die));
}

/* The language's own rule: the innermost namespace around the function first, then this file. */
static unsigned visibility(const struct site *site, const char *function, Dwarf_Die *die,
			   const char *qualified)
{
	g_autoptr(GString) scope =
		g_string_new_len(qualified, (gssize)(strlen(qualified) - strlen(die_name(die))));
	bool is_near = site->scope && die_same_unit(die, &scope_instance(site->scope)->die);

	if (die_language(die)->has_packages)
		g_string_append_len(
			scope, qualified,
			strrchr(qualified, '.') ? strrchr(qualified, '.') + 1 - qualified : 0);
	g_string_replace(scope, "(anonymous namespace)::", "", 0);
	if (!is_near && !die_flag(die, DW_AT_external))
		return 1;
	return g_str_has_prefix(function, scope->str) ? 4 + 2 * (unsigned)scope->len + is_near
						      : 2U + is_near;
}

struct choice {
	Dwarf_Die *die;
	char *qualified;
	unsigned visibility;
	bool is_ambiguous;
};

static void weigh(const struct site *site, const struct name *typed, GArray *dies,
		  struct choice *best)
{
	g_autofree char *name =
		site->scope ? function_instance_name(site->function, scope_instance(site->scope))
			    : NULL;
	g_autoptr(GString) function = g_string_new(name);

	g_string_replace(function, "(anonymous namespace)::", "", 0);
	for (guint i = 0; i < dies->len; i++) {
		Dwarf_Die *die = &g_array_index(dies, Dwarf_Die, i);
		g_autofree char *qualified = die_name(die) && strstr(die_name(die), name_key(typed))
						     ? qualified_name(site->binary, die)
						     : NULL;
		unsigned rank = qualified && is_meant(site->binary, typed, die, qualified)
					? visibility(site, function->str, die, qualified)
					: 0;

		if (rank > best->visibility) {
			g_free(best->qualified);
			*best = (struct choice){ die, g_steal_pointer(&qualified), rank, false };
		} else if (rank && rank == best->visibility) {
			best->is_ambiguous |= rank == 1 || strcmp(qualified, best->qualified) != 0;
		}
	}
}

struct value *global_find(const struct site *site, const char *name)
{
	g_autoptr(name) typed = name_parse(name);
	g_autoptr(GArray) defined = definitions_named(site->binary, name_key(typed));
	/* These include what is only declared here, and statics that are optimised out but still
	 * hide others. */
	g_autoptr(GArray) declared = global_list(site);
	struct choice best = { 0 };

	weigh(site, typed, defined, &best);
	weigh(site, typed, declared, &best);
	g_free(best.qualified);
	if (!best.die)
		return NULL;
	if (best.is_ambiguous)
		return value_typed(
			value_unavailable(
				"is ambiguous: several files or namespaces have one of that name"),
			dietype_of(site->binary, best.die));
	return global_of_declaration(site, best.die);
}
