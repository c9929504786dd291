#include "dwarf/lookup/fold.h"

#include "dwarf/base/progress.h"

#include <string.h>

static bool is_linked_by(const struct binary *binary, const char *linker)
{
	struct bytes comment =
		elffile_contents(elffile_section(binary->debug ?: binary->file, ".comment"));

	return comment.size && memmem(comment.data, comment.size, linker, strlen(linker));
}

static bool linker_may_fold(const struct binary *binary)
{
	return elffile_section(binary->debug ?: binary->file, ".note.gnu.gold-version") ||
	       is_linked_by(binary, "LLD") || is_linked_by(binary, "mold");
}

static void add_definitions(struct binary *binary G_GNUC_UNUSED, Dwarf_Die *member,
			    GHashTable *names)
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

static void for_each_unit(struct binary *binary,
			  void (*add)(struct binary *binary, Dwarf_Die *unit, GHashTable *found),
			  GHashTable *found)
{
	g_autoptr(GArray) units = index_units(debuginfo_index(binary->debuginfo));
	Dwarf_Die unit;

	for (guint i = 0; i < units->len; i++) {
		progress_update("looking for folded functions", (double)i / units->len);
		if (debuginfo_die(binary->debuginfo, g_array_index(units, die_ref, i), &unit))
			add(binary, &unit, found);
	}
	progress_end();
}

static void *define_everywhere(struct binary *binary)
{
	GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_unit(binary, add_definitions, names);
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
		add_definitions(function->binary, &origin, names);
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

static bool is_own_symbol(const struct function_instance *copy G_GNUC_UNUSED,
			  const struct symbol *symbol, void *own)
{
	g_autofree char *name = demangle_name(symbol->name, true);
	g_autofree char *own_name =
		own ? demangle_name(((const struct symbol *)own)->name, true) : NULL;

	return g_strcmp0(name, own_name) == 0;
}

char *fold_partner(struct function *function, const struct symbol *own)
{
	struct function_instance whole = { .function = function, .scope = function->root };
	g_autoptr(GPtrArray) copies = g_ptr_array_new();

	g_ptr_array_add(copies, &whole);
	fold_mark(function->binary, copies, is_own_symbol, (void *)own);
	return whole.folded_with;
}

bool fold_is_shared(struct function *function)
{
	g_autofree char *other = fold_partner(function, function->symbol);

	return other || fold_may_hide_another(function);
}

/* The namespaces in `parent` go to `parents`. */
static void add_discarded_in(struct binary *binary, Dwarf_Die parent, GArray *parents,
			     GHashTable *sizes)
{
	die_for_each_child(child, &parent) {
		Dwarf_Addr start, end;

		if (dwarf_tag(&child) == DW_TAG_namespace)
			g_array_append_val(parents, child);
		if (dwarf_tag(&child) != DW_TAG_subprogram || dwarf_lowpc(&child, &start) ||
		    elffile_is_code(binary->file, start) || dwarf_highpc(&child, &end))
			continue;
		/* Each unit has its own copy of an inline function, and one of them is kept. */
		if (!symtab_named(binary_symtab(binary), die_linkage_name(&child) ?: die_name(&child) ?: "", NULL))
			g_hash_table_add(sizes, GSIZE_TO_POINTER(end - start));
	}
}

static void add_discarded(struct binary *binary, Dwarf_Die *unit, GHashTable *sizes)
{
	g_autoptr(GArray) parents = g_array_new(false, false, sizeof(Dwarf_Die));

	g_array_append_val(parents, *unit);
	for (guint i = 0; i < parents->len; i++)
		add_discarded_in(binary, g_array_index(parents, Dwarf_Die, i), parents, sizes);
}

static void *find_discarded_sizes(struct binary *binary)
{
	GHashTable *sizes = g_hash_table_new(NULL, NULL);

	if (is_linked_by(binary, "mold"))
		for_each_unit(binary, add_discarded, sizes);
	return sizes;
}

bool fold_may_hide_another(struct function *function)
{
	return function->root && function->symbol &&
	       g_hash_table_contains(binary_part(function->binary, find_discarded_sizes,
						 (GDestroyNotify)g_hash_table_unref),
				     GSIZE_TO_POINTER(function->symbol->size));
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

		if (!force && !copy->is_found_by_address)
			return fail(error, "%s\n-f probes it all the same", fact);
		g_ptr_array_add(notes, g_steal_pointer(&fact));
	}
	return true;
}

char *fold_shown_name(const char *name, const char *partner)
{
	return partner ? g_strdup_printf("%s (or %s)", name, partner) : g_strdup(name);
}
