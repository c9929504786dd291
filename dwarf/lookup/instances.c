#include "dwarf/lookup/instances.h"

#include "dwarf/base/progress.h"
#include "dwarf/code/flowgraph.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/lookup/forward.h"
#include "dwarf/lookup/ifunc.h"
#include "dwarf/lookup/missing.h"
#include "dwarf/names/indexkey.h"
#include "dwarf/names/name.h"
#include "dwarf/types/dietype.h"

#include <fnmatch.h>
#include <string.h>

struct lookup {
	struct binary *binary;
	struct debuginfo *info; /* may be NULL */
	const char *text;
	struct name *name; /* NULL for a glob */
	GPtrArray *all;
	GHashTable *taken; /* scopes, or functions that have none */
	GHashTable *verdicts; /* origin -> its name if it matches, else NULL */
	GHashTable *barred; /* functions that have the name without being what it means */
};

static void free_copy(void *data)
{
	g_free(((struct function_instance *)data)->name);
	g_free(((struct function_instance *)data)->folded_with);
	g_free(data);
}

void instances_clear(struct instances *found)
{
	g_clear_pointer(&found->all, g_ptr_array_unref);
}

bool instances_file_matches(const char *typed, const struct source_file *file)
{
	while (g_str_has_prefix(typed, "./") || g_str_has_prefix(typed, "../"))
		typed = strchr(typed, '/') + 1;
	for (const char *at = file ? file->path : NULL; at;
	     at = strchr(at, '/') ? strchr(at, '/') + 1 : NULL)
		if (strcmp(typed, at) == 0 ||
		    (name_is_glob(typed) && fnmatch(typed, at, FNM_PATHNAME) == 0))
			return true;
	return false;
}

static void add_copy(struct lookup *lookup, struct function *function, struct scope *scope,
		     const char *name)
{
	bool is_whole = !scope || scope == function->root;

	if (is_whole && g_hash_table_contains(lookup->barred, function))
		return;
	/* Go's wrappers have the name of the function that they go on to call. */
	if (scope && dwarf_hasattr_integrate(&scope->die, DW_AT_trampoline))
		return;
	if (!g_hash_table_add(lookup->taken, scope ?: (void *)function))
		return;

	struct function_instance copy = { .function = function,
					  .scope = scope,
					  .name = g_strdup(name),
					  .continues =
						  function_instance_continues(function, scope) };

	g_ptr_array_add(lookup->all, g_memdup2(&copy, sizeof(copy)));
}

static bool text_matches(const struct lookup *lookup, const char *full)
{
	return lookup->name ? name_matches(lookup->name, full)
			    : name_glob_matches(lookup->text, full);
}

/* Rust's older symbols lack the generic arguments, and compilers spell C++'s in their own way. */
static bool matches_as_described(const struct lookup *lookup, Dwarf_Die *die, const char *full)
{
	const char *own = die_name(die);
	const char *arguments = own ? strchr(own, '<') : NULL;

	if (!arguments || !strchr(lookup->text, '<'))
		return false;

	g_autofree char *qualified = die_qualified_name(die);
	g_autofree char *generic = g_strconcat(full, arguments, NULL);

	return text_matches(lookup, qualified) || text_matches(lookup, generic);
}

static bool matches_everyday_name(const struct lookup *lookup, Dwarf_Die *die, const char *full)
{
	g_autofree char *outermost = g_strndup(lookup->text, strcspn(lookup->text, ":<"));

	/* Finding a DIE's parents is slow, so only for names that have the right namespace. */
	if (!strstr(lookup->text, "::") || !strstr(full, outermost) || !die_name(die))
		return false;

	g_autofree char *everyday = die_everyday_name(die);
	const char *own = g_strrstr(full, die_name(die));
	g_autofree char *whole =
		g_strconcat(everyday, own ? own + strlen(die_name(die)) : "", NULL);

	return text_matches(lookup, whole);
}

/* Symbols spell out what a typedef such as size_t stands for. */
static bool matches_as_declared(const struct lookup *lookup, Dwarf_Die *die)
{
	g_autofree char *plain = function_instance_described_name(lookup->binary, die, false);
	g_autoptr(GString) declared = g_string_new(plain);

	function_instance_append_parameters(lookup->binary, declared, die);
	/* Those names have no `const`, so only numbers are certain to be the same. */
	return !strpbrk(strrchr(declared->str, '('), "*&") && text_matches(lookup, declared->str);
}

static char *name_if_matching(const struct lookup *lookup, Dwarf_Die *die)
{
	bool with_parameters = lookup->name && name_has_parameters(lookup->name);
	g_autofree char *full =
		function_instance_described_name(lookup->binary, die, with_parameters);

	if (!full || !(text_matches(lookup, full) || matches_as_described(lookup, die, full) ||
		       matches_everyday_name(lookup, die, full) ||
		       (with_parameters && matches_as_declared(lookup, die)) ||
		       g_strcmp0(die_linkage_name(die), lookup->text) == 0))
		return NULL;
	return with_parameters ? function_instance_described_name(lookup->binary, die, false)
			       : g_steal_pointer(&full);
}

static const char *verdict_on(struct lookup *lookup, Dwarf_Die *die)
{
	void *origin = die_origin(die).addr;
	void *name;

	if (!g_hash_table_lookup_extended(lookup->verdicts, origin, NULL, &name)) {
		name = name_if_matching(lookup, die);
		g_hash_table_insert(lookup->verdicts, origin, name);
	}
	return name;
}

static void search_key(struct lookup *lookup, const char *key)
{
	g_autoptr(GArray) entries = index_functions(debuginfo_index(lookup->info), key);

	for (guint i = 0; i < entries->len; i++) {
		struct index_function entry = g_array_index(entries, struct index_function, i);
		Dwarf_Die die, outer;

		progress_update("finding copies", -1);

		const char *name = debuginfo_die(lookup->info, entry.die, &die)
					   ? verdict_on(lookup, &die)
					   : NULL;

		if (!name || !debuginfo_die(lookup->info, entry.outer, &outer))
			continue;

		struct function *function = function_of_die(lookup->binary, &outer);
		struct scope *scope = scope_of_die(function->scopes, &die);

		if (scope && function_holds(function, function->entry))
			add_copy(lookup, function, scope, name);
	}
}

static void search_index(struct lookup *lookup)
{
	const struct index *index = debuginfo_index(lookup->info);

	if (lookup->name) {
		g_autofree char *readable = demangle_name(lookup->text, false);
		g_autoptr(name) parsed = name_parse(readable);

		search_key(lookup, name_key(parsed));
		return;
	}

	const char *last = name_glob_last(lookup->text);
	size_t fixed = strcspn(last, "*?[\\");
	g_autoptr(GHashTable) searched = g_hash_table_new(g_str_hash, g_str_equal);
	struct index_keys place = { 0 };

	for (const char *key; (key = index_next_key(index, &place));)
		if (strncmp(key, last, fixed) == 0 && fnmatch(last, key, 0) == 0 &&
		    g_hash_table_add(searched, (char *)key))
			search_key(lookup, key);
}

/* A symbol may be an alias, whose function is inlined elsewhere under the name that DWARF has. */
static void add_with_copies(struct lookup *lookup, struct function *function, const char *name)
{
	bool is_new = !g_hash_table_contains(lookup->taken, function->root);
	const char *described = function->root ? die_name(&function->root->die) : NULL;
	size_t length;

	add_copy(lookup, function, function->root, name);
	if (!is_new || !described)
		return;

	const char *start = indexkey_find(described, &length);
	g_autofree char *key = g_strndup(start, length);

	g_hash_table_insert(lookup->verdicts, (void *)function->root->origin, g_strdup(name));
	search_key(lookup, key);
}

static bool add_symbol(struct lookup *lookup, const struct symbol *symbol, const char *name,
		       GPtrArray *notes, GError **error)
{
	struct function *function = function_at(lookup->binary, symbol->address);

	if (!function)
		return true;
	if (symbol->kind == SYMBOL_IFUNC) {
		g_autoptr(GPtrArray) choices =
			ifunc_implementations(function, name, lookup->name ? error : NULL);

		if (!choices && !lookup->name)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"left out '%s', an IFUNC whose implementations are not all known",
					name));
		if (choices && lookup->name)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"'%s' is an IFUNC: probing all %u of its implementations, which "
					"also fire if they are called by another name",
					name, choices->len));
		for (guint i = 0; choices && i < choices->len; i++) {
			struct function *choice = choices->pdata[i];
			guint before = lookup->all->len;

			add_copy(lookup, choice, choice->root, name);
			if (lookup->all->len > before)
				((struct function_instance *)lookup->all->pdata[before])
					->is_ifunc_choice = true;
		}
		return choices || !lookup->name;
	}
	if (function->start == symbol->address)
		add_with_copies(lookup, function, name);
	return true;
}

/* A plain name stands for itself, where a mangled or dotted one can be written in several ways. */
static bool may_match(const struct lookup *lookup, const char *symbol)
{
	return !lookup->name || demangle_is_mangled(symbol) || strchr(symbol, '.') ||
	       strcmp(symbol, lookup->text) == 0;
}

static char *symbol_name_if_matching(const struct lookup *lookup, const struct symbol *symbol)
{
	enum symbol_role role;
	g_autofree char *stem = demangle_stem(symbol->name, &role);

	if (role == ROLE_STUB || role == ROLE_COLD)
		return NULL;

	g_autofree char *full =
		demangle_name(stem, lookup->name && name_has_parameters(lookup->name));
	bool is_raw_match = lookup->name
				    ? strcmp(stem, lookup->text) == 0
				    : lookup->text[0] == '_' && fnmatch(lookup->text, stem, 0) == 0;

	return is_raw_match || text_matches(lookup, full) ? demangle_name(stem, false) : NULL;
}

/* The longest stretch of plain characters, which the symbol of every match must contain. */
static char *glob_needle(const char *glob)
{
	const char *best = "";
	size_t best_length = 0;

	for (const char *at = glob; *at && *at != '[' && !strstr(glob, "operator");
	     at += *at != '\0') {
		size_t length = strspn(at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");

		if (length > best_length) {
			best = at;
			best_length = length;
		}
		at += length;
	}
	return g_strndup(best, best_length);
}

/* A call by this name reaches the default version, and never an IFUNC's resolver. */
static void bar_impostors(struct lookup *lookup, GPtrArray *symbols)
{
	g_autoptr(GHashTable) current = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];

		if (symbol->version && !symbol->is_old_version)
			g_hash_table_insert(current, (char *)symbol->name, (void *)symbol);
	}
	for (guint i = symbols->len; i-- > 0;) {
		const struct symbol *symbol = symbols->pdata[i];
		const struct symbol *newest = g_hash_table_lookup(current, symbol->name);
		bool is_superseded =
			symbol->is_old_version && newest && newest->address != symbol->address;

		if (is_superseded || symbol->kind == SYMBOL_IFUNC)
			g_hash_table_add(lookup->barred,
					 function_at(lookup->binary, symbol->address));
		if (is_superseded)
			g_ptr_array_remove_index(symbols, i);
	}
}

static void add_thunks(struct lookup *lookup, const GPtrArray *candidates)
{
	guint found = lookup->all->len;

	for (guint i = 0; found && i < candidates->len; i++) {
		const struct symbol *symbol = candidates->pdata[i];
		g_autofree char *target = symbol->kind == SYMBOL_FUNCTION
						  ? demangle_thunk_target(symbol->name)
						  : NULL;
		g_autofree char *name =
			target ? symbol_name_if_matching(lookup, &(struct symbol){ .name = target })
			       : NULL;
		struct function *thunk = name ? function_at(lookup->binary, symbol->address) : NULL;

		if (thunk && thunk->start == symbol->address &&
		    !forward_reaches(thunk, lookup->all, found))
			add_copy(lookup, thunk, NULL, name);
	}
}

static bool is_meant(const struct function_instance *copy, const struct symbol *symbol, void *data)
{
	const struct lookup *lookup = data;
	g_autofree char *name = symbol_name_if_matching(lookup, symbol);

	return name && (lookup->name || strcmp(name, copy->name) == 0);
}

static bool search(struct lookup *lookup, GPtrArray *notes, GError **error)
{
	/* `read_write.c` is tried as a function too, and most symbols hold its last component. */
	bool is_dotted = strchr(lookup->text, '.') && !strpbrk(lookup->text, ":<([");
	g_autofree char *needle = lookup->name && !is_dotted ? g_strdup(name_needle(lookup->name))
							     : glob_needle(lookup->text);
	g_autoptr(GPtrArray) symbols = g_ptr_array_new();
	g_autoptr(GPtrArray) candidates = symtab_containing(binary_symtab(lookup->binary), needle);

	for (guint i = 0; i < candidates->len; i++) {
		const struct symbol *symbol = candidates->pdata[i];

		if (symbol->kind > SYMBOL_IFUNC || !may_match(lookup, symbol->name))
			continue;

		g_autofree char *name = symbol_name_if_matching(lookup, symbol);

		if (name)
			g_ptr_array_add(symbols, (void *)symbol);
	}
	bar_impostors(lookup, symbols);
	if (lookup->info)
		search_index(lookup);
	progress_end();
	for (guint i = 0; i < symbols->len; i++) {
		g_autofree char *name = symbol_name_if_matching(lookup, symbols->pdata[i]);

		if (!add_symbol(lookup, symbols->pdata[i], name, notes, error))
			return false;
	}
	fold_mark(lookup->binary, lookup->all, is_meant, lookup);
	add_thunks(lookup, candidates);
	return true;
}

/* `name@VERSION`, and the pieces that people can only mean when they spell them out: `f.part.0`. */
static bool search_exact_symbol(struct lookup *lookup, const char *version, GPtrArray *notes,
				GError **error)
{
	g_autofree char *name = g_strndup(lookup->text, strcspn(lookup->text, "@"));
	g_autoptr(GPtrArray) candidates = symtab_containing(binary_symtab(lookup->binary), name);

	for (guint i = 0; i < candidates->len; i++) {
		const struct symbol *symbol = candidates->pdata[i];

		if (symbol->kind > SYMBOL_IFUNC || strcmp(symbol->name, name) != 0 ||
		    (version && g_strcmp0(symbol->version, version) != 0))
			continue;

		struct function *function = function_at(lookup->binary, symbol->address);

		if (function && function->start != symbol->address)
			return fail(error,
				    "'%s' is the middle of another function, not an entry\n"
				    "probe a line of that function, or its address",
				    name);
		if (symbol->kind == SYMBOL_IFUNC && !add_symbol(lookup, symbol, name, notes, error))
			return false;
		if (function && symbol->kind == SYMBOL_FUNCTION)
			add_copy(lookup, function, function->root, name);
	}
	for (guint i = 0; i < lookup->all->len; i++)
		((struct function_instance *)lookup->all->pdata[i])->continues = false;
	return true;
}

static bool collect(struct binary *binary, const char *text, bool as_glob, GPtrArray *all,
		    GPtrArray *notes, GError **error)
{
	g_autoptr(name) name = as_glob ? NULL : name_parse(text);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) barred = g_hash_table_new(NULL, NULL);
	struct lookup lookup = {
		binary, binary_debuginfo(binary, NULL), text, name, all, taken, verdicts, barred
	};
	const char *version = strrchr(text, '@');

	if (!search(&lookup, notes, error))
		return false;
	return as_glob || all->len || !(version || strpbrk(text, "._")) ||
	       search_exact_symbol(&lookup, version ? version + 1 : NULL, notes, error);
}

static bool is_declared_in(const struct function_instance *copy, const char *file)
{
	struct function *function = copy->function;

	if (!copy->scope)
		return false;

	const struct source_file *declared =
		die_file(function->binary, &copy->scope->die, DW_AT_decl_file);
	const struct line_row *row =
		declared ? NULL : function_row_at(function, copy->scope->entry);

	return instances_file_matches(file, row ? function_row_file(function, row) : declared);
}

static void keep_if(GPtrArray *all, bool (*keep)(const struct function_instance *, const char *),
		    const char *text)
{
	guint kept = 0;

	for (guint i = 0; i < all->len; i++) {
		void *copy = all->pdata[i];

		if (keep(copy, text)) {
			all->pdata[i] = all->pdata[kept];
			all->pdata[kept++] = copy;
		}
	}
	g_ptr_array_set_size(all, (int)kept);
}

static bool is_out_of_line(const struct function_instance *copy, const char *unused G_GNUC_UNUSED)
{
	return !function_instance_is_inlined(copy);
}

static void leave_out_inlined(GPtrArray *all)
{
	g_autoptr(GHashTable) inlined = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < all->len; i++) {
		struct function_instance *copy = all->pdata[i];

		if (function_instance_is_inlined(copy) && !copy->continues)
			g_hash_table_add(inlined, copy->name);
	}
	for (guint i = 0; i < all->len; i++) {
		struct function_instance *copy = all->pdata[i];

		copy->lacks_inlined_copies = g_hash_table_contains(inlined, copy->name);
	}
	keep_if(all, is_out_of_line, NULL);
}

static bool narrow(struct binary *binary, const struct instances_query *query, GPtrArray *all,
		   GError **error)
{
	if (query->file) {
		if (!binary_debuginfo(binary, error))
			return false;
		keep_if(all, is_declared_in, query->file);
		if (!all->len)
			return fail(error, "'%s' is in %s, but is not declared in a file '%s'",
				    query->name, binary->path, query->file);
	}
	if (query->no_inlines)
		leave_out_inlined(all);
	return all->len ||
	       fail(error, "'%s' exists only as inlined copies, which --no-inlines leaves out",
		    query->name);
}

static uint64_t address_of(const struct function_instance *copy)
{
	return function_instance_is_inlined(copy) ? copy->scope->entry : copy->function->entry;
}

static int compare_copies(const void *a, const void *b)
{
	uint64_t first = address_of(*(struct function_instance *const *)a);
	uint64_t second = address_of(*(struct function_instance *const *)b);

	return (first > second) - (first < second);
}

bool instances_find(struct binary *binary, const struct instances_query *query,
		    struct instances *found, GPtrArray *notes, GError **error)
{
	*found = (struct instances){ g_ptr_array_new_with_free_func(free_copy), false };
	if (!binary_check_debuginfo(binary, error))
		return false;
	/* Only these can be a name and still look like a glob. */
	if ((!name_is_glob(query->name) || strpbrk(query->name, "(<[") ||
	     strstr(query->name, "operator")) &&
	    !collect(binary, query->name, false, found->all, notes, error))
		return false;
	found->by_glob = !found->all->len && name_is_glob(query->name);
	if (found->by_glob && !collect(binary, query->name, true, found->all, notes, error))
		return false;
	if (!found->all->len)
		return error && missing_function(binary, query->name, error);
	forward_drop_go_wrappers(found->all);
	if (!narrow(binary, query, found->all, error))
		return false;
	g_ptr_array_sort(found->all, compare_copies);
	forward_mark(found->all);
	return true;
}

GArray *instances_declared_like(struct function *function, struct scope *instance)
{
	struct binary *binary = function->binary;
	const char *name = die_name(&instance->die) ?: "";
	size_t length;
	const char *start = indexkey_find(name, &length);
	g_autofree char *key = g_strndup(start, length);
	GArray *entries = index_functions(debuginfo_index(binary->debuginfo), key);
	const struct source_file *file = die_file(binary, &instance->die, DW_AT_decl_file);
	uint64_t line = die_number(&instance->die, DW_AT_decl_line);
	guint kept = 0;

	for (guint i = 0; i < entries->len; i++) {
		struct index_function entry = g_array_index(entries, struct index_function, i);
		Dwarf_Die die;

		if (debuginfo_die(binary->debuginfo, entry.die, &die) &&
		    (die_origin(&die).addr == instance->origin ||
		     (die_number(&die, DW_AT_decl_line) == line &&
		      place_same_file(die_file(binary, &die, DW_AT_decl_file), file))))
			g_array_index(entries, struct index_function, kept++) = entry;
	}
	return g_array_set_size(entries, kept);
}
