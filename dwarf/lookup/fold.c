#include "dwarf/lookup/fold.h"

#include "dwarf/base/progress.h"

#include <string.h>

static bool linker_may_fold(const struct binary *binary)
{
	const struct elffile *file = binary->debug ?: binary->file;
	struct bytes comment = elffile_contents(elffile_section(file, ".comment"));

	return elffile_section(file, ".note.gnu.gold-version") ||
	       (comment.size && (memmem(comment.data, comment.size, "LLD", 3) ||
				 memmem(comment.data, comment.size, "mold", 4)));
}

static void add_definitions(Dwarf_Die *member, GHashTable *names)
{
	Dwarf_Die unit;

	if (!dwarf_diecu(member, &unit, NULL, NULL))
		return;
	die_for_each_child(child, &unit) {
		/* A header's `extern inline` may have the name of an alias, and assemblers describe
		 * each alias. */
		if (dwarf_tag(&child) == DW_TAG_subprogram &&
		    !dwarf_hasattr(&child, DW_AT_declaration) && die_name(&child) &&
		    die_number(&child, DW_AT_decl_line) &&
		    !(dwarf_hasattr(&child, DW_AT_inline) && die_flag(&child, DW_AT_external)))
			g_hash_table_add(names,
					 (char *)(die_linkage_name(&child) ?: die_name(&child)));
	}
}

static void *define_everywhere(struct binary *binary)
{
	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) units = index_units(debuginfo_index(binary->debuginfo));
	Dwarf_Die unit;

	for (guint i = 0; i < units->len; i++) {
		progress_update("looking for folded functions", (double)i / units->len);
		if (debuginfo_die(binary->debuginfo, g_array_index(units, die_ref, i), &unit))
			add_definitions(&unit, names);
	}
	progress_end();
	return names;
}

/* The names of the functions that the source defines, where one could be folded into this one. */
static GHashTable *definitions_near(struct function *function)
{
	if (function->root && linker_may_fold(function->binary))
		return g_hash_table_ref(binary_part(function->binary, define_everywhere,
						    (GDestroyNotify)g_hash_table_unref));

	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
	Dwarf_Die origin = function->root ? die_origin(&function->root->die) : (Dwarf_Die){ 0 };

	if (function->root)
		add_definitions(&origin, names);
	return names;
}

/* An alias is only a second symbol. A folded function has a definition, or a signature, of its own.
 */
static void judge(struct function_instance *copy, const GPtrArray *symbols, fold_judge is_meant,
		  void *data)
{
	g_autoptr(GHashTable) functions =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) defined = NULL;
	const struct symbol *stranger = NULL;

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];
		enum symbol_role role;
		g_autofree char *stem = demangle_stem(symbol->name, &role);

		if (!defined && !demangle_is_mangled(stem))
			defined = definitions_near(copy->function);
		if (role == ROLE_STUB ||
		    !(demangle_is_mangled(stem) || g_hash_table_contains(defined, stem)))
			continue;
		g_hash_table_add(functions, demangle_name(stem, true));
		if (!is_meant(copy, symbol, data) && (!stranger || symbol > stranger))
			stranger = symbol;
	}
	if (stranger && g_hash_table_size(functions) > 1)
		copy->folded_with = demangle_name(stranger->name, true);
}

static bool has_several_names(const GPtrArray *symbols)
{
	for (guint i = 1; i < symbols->len; i++)
		if (strcmp(((struct symbol *)symbols->pdata[i])->name,
			   ((struct symbol *)symbols->pdata[0])->name) != 0)
			return true;
	return false;
}

void fold_mark(struct binary *binary, GPtrArray *copies, fold_judge is_meant, void *data)
{
	for (guint i = 0; i < copies->len; i++) {
		struct function_instance *copy = copies->pdata[i];

		if (function_instance_is_inlined(copy))
			continue;

		g_autoptr(GPtrArray) symbols =
			symtab_starting_at(binary_symtab(binary), copy->function->start);

		if (has_several_names(symbols))
			judge(copy, symbols, is_meant, data);
	}
}

static bool is_own_symbol(const struct function_instance *copy, const struct symbol *symbol,
			  void *data G_GNUC_UNUSED)
{
	return symbol == copy->function->symbol;
}

bool fold_is_shared(struct function *function)
{
	struct function_instance whole = { .function = function, .scope = function->root };
	g_autoptr(GPtrArray) copies = g_ptr_array_new();

	g_ptr_array_add(copies, &whole);
	fold_mark(function->binary, copies, is_own_symbol, NULL);

	g_autofree char *other = whole.folded_with;

	return other;
}

bool fold_check(const GPtrArray *copies, bool force, GPtrArray *notes, GError **error)
{
	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];

		if (!copy->folded_with)
			continue;

		g_autofree char *fact = g_strdup_printf(
			"'%s' was folded into one function with '%s', whose calls a probe would count too",
			copy->name, copy->folded_with);

		if (!force)
			return fail(error, "%s\n-f probes it all the same", fact);
		g_ptr_array_add(notes, g_steal_pointer(&fact));
	}
	return true;
}
