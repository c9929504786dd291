#include "dwarf/lookup/search.h"

#include "dwarf/base/bisect.h"
#include "dwarf/base/progress.h"
#include "dwarf/lookup/async.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/lookup/forward.h"
#include "dwarf/lookup/ifunc.h"
#include "dwarf/lookup/pattern.h"
#include "dwarf/names/indexkey.h"

#include <fnmatch.h>
#include <string.h>

#define FEW_COPIES 4
#define FEW_BYTES 1024
#define PREFETCH_AHEAD 8
#define FINDING "finding functions"

struct lookup {
	struct binary *binary;
	struct debuginfo *info; /* may be NULL */
	const struct instances_query *query;
	const struct pattern *pattern;
	const char *file; /* where a glob's functions are declared; may be NULL */
	const char *base_name; /* of that, unless it is a glob too */
	double progress;
	bool is_literal; /* the text is all of a symbol's name */
	struct instances *found;
	GPtrArray *all;
	GHashTable *taken; /* scopes, or functions that have none */
	GHashTable *verdicts; /* origin -> its name if it matches, else NULL */
	GHashTable *barred; /* functions that have the name without being what it means */
};

static void add_copy(struct lookup *lookup, struct function *function, struct scope *scope,
		     const char *name)
{
	bool is_whole = !scope || scope == function->root;

	if (is_whole && g_hash_table_contains(lookup->barred, function))
		return;
	/* Go's wrappers have the name of the function that they go on to call. */
	if (scope && !lookup->is_literal && dwarf_hasattr_integrate(&scope->die, DW_AT_trampoline))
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

static bool is_full(struct lookup *lookup)
{
	lookup->found->is_partial |=
		lookup->query->enough && lookup->all->len >= lookup->query->enough;
	return lookup->found->is_partial;
}

static bool is_declared_elsewhere(const struct lookup *lookup, Dwarf_Die *die)
{
	const struct source_file *declared =
		lookup->file ? die_file(lookup->binary, die, DW_AT_decl_file) : NULL;

	return declared && !pattern_matches_file(lookup->file, declared);
}

static const char *verdict_on(struct lookup *lookup, Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	void *name;

	if (!g_hash_table_lookup_extended(lookup->verdicts, origin.addr, NULL, &name)) {
		name = pattern_match_die(lookup->pattern, die);
		g_hash_table_insert(lookup->verdicts, origin.addr, name);
	}
	return name;
}

static void search_entry(struct lookup *lookup, struct index_function entry)
{
	Dwarf_Die die, outer;
	const char *name =
		debuginfo_die(lookup->info, entry.die, &die) ? verdict_on(lookup, &die) : NULL;

	if (!name || is_declared_elsewhere(lookup, &die) ||
	    !debuginfo_die(lookup->info, entry.outer, &outer))
		return;
	progress_update(FINDING, lookup->progress);

	struct function *function = function_of_die(lookup->binary, &outer);
	struct scope *scope = scope_of_die(function->scopes, &die);

	if (scope && function_holds(function, function->entry))
		add_copy(lookup, function, scope, name);
}

static void search_entries(struct lookup *lookup, const GArray *entries, bool may_stop)
{
	uint64_t ruled_out = 0;

	for (guint i = 0; i < entries->len && !(may_stop && is_full(lookup)); i++) {
		const struct index_function *entry =
			&g_array_index(entries, struct index_function, i);

		/* The linkage names lie all over .debug_str. */
		__builtin_prefetch(debuginfo_symbol(
			lookup->info, entry + MIN(PREFETCH_AHEAD, entries->len - 1 - i)));
		if (ruled_out && entry->symbol == ruled_out)
			continue;
		if (pattern_may_match_linkage(lookup->pattern,
					      debuginfo_symbol(lookup->info, entry)))
			search_entry(lookup, *entry);
		else
			ruled_out = entry->symbol;
	}
}

/* A glob's functions are each taken or skipped whole, so only a name may stop among its copies. */
static void search_key(struct lookup *lookup, const char *key)
{
	g_autoptr(GArray) entries = index_functions(debuginfo_index(lookup->info), key);

	search_entries(lookup, entries, lookup->pattern->name);
}

/* Finding a copy's site takes reading and decoding all of the function that it is in. */
static bool is_cheap(const struct lookup *lookup, const GArray *entries)
{
	uint64_t bytes = 0;

	for (guint i = 0; i < entries->len && entries->len <= FEW_COPIES; i++) {
		Dwarf_Addr base, start, end;
		Dwarf_Die outer;

		if (!debuginfo_die(lookup->info,
				   g_array_index(entries, struct index_function, i).outer, &outer))
			continue;
		for (ptrdiff_t next = 0;
		     bytes <= FEW_BYTES &&
		     (next = dwarf_ranges(&outer, next, &base, &start, &end)) > 0;)
			bytes += end - start;
	}
	return entries->len <= FEW_COPIES && bytes <= FEW_BYTES;
}

/* Where some are enough, the cheap ones come first. */
static void search_keys(struct lookup *lookup, const char *glob)
{
	const struct index *index = debuginfo_index(lookup->info);
	size_t fixed = strcspn(glob, "*?[\\");
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) costly = g_ptr_array_new();
	struct index_keys place = { 0 };

	for (const char *key; !is_full(lookup) && (key = index_next_key(index, &place));) {
		if (strncmp(key, glob, fixed) != 0 || fnmatch(glob, key, 0) != 0 ||
		    !g_hash_table_add(seen, (char *)key))
			continue;

		g_autoptr(GArray) entries = index_functions(index, key);

		lookup->progress = (double)place.part / (double)index_batch_count(index);
		progress_update(FINDING, lookup->progress);
		if (lookup->query->enough && !is_cheap(lookup, entries))
			g_ptr_array_add(costly, (char *)key);
		else
			search_entries(lookup, entries, false);
	}
	for (guint i = 0; i < costly->len && !is_full(lookup); i++)
		search_key(lookup, costly->pdata[i]);
}

/* Much faster than by every key. Where it finds too many, it takes them back and fails. */
static bool search_all(struct lookup *lookup)
{
	const struct index *index = debuginfo_index(lookup->info);

	if (lookup->query->enough && !*lookup->pattern->needle && !lookup->file)
		return false;
	for (size_t place = 0; !is_full(lookup);) {
		g_autoptr(GArray) entries = index_next_functions(index, lookup->base_name, &place);

		if (!entries)
			return true;
		lookup->progress = (double)(place - 1) / (double)index_batch_count(index);
		progress_update(FINDING, lookup->progress);
		search_entries(lookup, entries, true);
	}
	g_ptr_array_set_size(lookup->all, 0);
	g_hash_table_remove_all(lookup->taken);
	lookup->found->is_partial = false;
	return false;
}

static char *key_of_name(const char *text)
{
	g_autofree char *readable = demangle_name(text, false);
	g_autoptr(name) parsed = name_parse(readable);

	return g_strdup(name_key(parsed));
}

/* A guess at the unit that has the function, or NULL. */
static Dwarf_CU *likely_unit(struct lookup *lookup)
{
	g_autofree char *key = key_of_name(lookup->pattern->text);
	g_autoptr(GArray) entries = index_functions(debuginfo_index(lookup->info), key);

	for (guint i = 0; i < MIN(entries->len, FEW_COPIES); i++) {
		const struct index_function *entry =
			&g_array_index(entries, struct index_function, i);
		Dwarf_Die die;

		if (pattern_may_match_linkage(lookup->pattern,
					      debuginfo_symbol(lookup->info, entry)) &&
		    debuginfo_die(lookup->info, entry->die, &die) && verdict_on(lookup, &die))
			return die.cu;
	}
	return NULL;
}

/*
 * Every site will need its unit's line table, and in the kernel a lookup of symbols by name. In a
 * large binary each takes as long as the search itself, so other threads begin on them now.
 */
static void work_ahead(struct lookup *lookup)
{
	Dwarf_CU *unit = lookup->info && lookup->pattern->name ? likely_unit(lookup) : NULL;
	struct linetab *table = unit ? debuginfo_lines(lookup->info, unit) : NULL;

	if (table)
		linetab_scan_ahead(table);
	if (lookup->query->is_for_sites && lookup->binary->kind == BINARY_KERNEL &&
	    (unit || !lookup->pattern->name))
		symtab_hash_ahead(binary_symtab(lookup->binary));
}

static void search_index(struct lookup *lookup)
{
	const char *text = lookup->pattern->text;

	if (lookup->pattern->name) {
		g_autofree char *key = key_of_name(text);

		search_key(lookup, key);
	} else if (strcmp(name_glob_last(text), "*") != 0 || !search_all(lookup)) {
		search_keys(lookup, name_glob_last(text));
	}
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
			ifunc_implementations(function, name, lookup->pattern->name ? error : NULL);

		if (!choices && !lookup->pattern->name)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"left out '%s', an IFUNC whose implementations are not all known",
					name));
		if (choices && lookup->pattern->name)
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
		return choices || !lookup->pattern->name;
	}
	if (function->start == symbol->address)
		add_with_copies(lookup, function, name);
	return true;
}

static char *name_if_matching(const struct lookup *lookup, const struct symbol *symbol)
{
	return pattern_may_match_symbol(lookup->pattern, symbol->name)
		       ? pattern_match_symbol(lookup->pattern, symbol->name)
		       : NULL;
}

/*
 * A call by a name reaches its default version, and never an IFUNC's resolver. Returns the set of
 * symbols that are older versions.
 */
static GHashTable *bar_impostors(struct lookup *lookup, const GPtrArray *symbols)
{
	g_autoptr(GHashTable) current = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *superseded = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];

		if (symbol->version && !symbol->is_old_version)
			g_hash_table_insert(current, (char *)symbol->name, (void *)symbol);
	}
	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];
		const struct symbol *newest =
			symbol->is_old_version ? g_hash_table_lookup(current, symbol->name) : NULL;
		bool is_superseded = newest && newest->address != symbol->address;
		g_autofree char *name = is_superseded || symbol->kind == SYMBOL_IFUNC
						? name_if_matching(lookup, symbol)
						: NULL;

		if (name)
			g_hash_table_add(lookup->barred,
					 function_at(lookup->binary, symbol->address));
		if (is_superseded)
			g_hash_table_add(superseded, (void *)symbol);
	}
	return superseded;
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
			target ? pattern_match_symbol(lookup->pattern, target) : NULL;
		struct function *thunk = name ? function_at(lookup->binary, symbol->address) : NULL;

		if (thunk && thunk->start == symbol->address &&
		    !forward_reaches(thunk, lookup->all, found))
			add_copy(lookup, thunk, NULL, name);
	}
}

static void add_polls(struct lookup *lookup)
{
	g_autofree char *key = key_of_name(ASYNC_POLL_NAME);
	g_autoptr(GArray) entries = index_functions(debuginfo_index(lookup->info), key);

	for (guint i = 0; i < entries->len; i++) {
		const struct index_function *entry =
			&g_array_index(entries, struct index_function, i);
		const char *symbol = debuginfo_symbol(lookup->info, entry);
		guint before = lookup->all->len;
		Dwarf_Die die;

		if ((symbol && !strstr(symbol, lookup->pattern->needle)) ||
		    !debuginfo_die(lookup->info, entry->die, &die) || !async_is_poll(&die) ||
		    !die_linkage_name(&die))
			continue;

		g_autofree char *name = async_function_name(die_linkage_name(&die));

		if (!name || !name_matches(lookup->pattern->name, name))
			continue;
		g_hash_table_insert(lookup->verdicts, die_origin(&die).addr,
				    g_steal_pointer(&name));
		search_entry(lookup, *entry);
		if (lookup->all->len > before)
			((struct function_instance *)lookup->all->pdata[before])->is_poll = true;
	}
}

static bool is_meant(const struct function_instance *copy, const struct symbol *symbol, void *data)
{
	const struct lookup *lookup = data;
	g_autofree char *name = pattern_match_symbol(lookup->pattern, symbol->name);

	return name && (lookup->pattern->name || strcmp(name, copy->name) == 0);
}

/* Of struct symbol: the functions whose names have the needle, and that may be in the file. */
static GPtrArray *candidate_symbols(const struct lookup *lookup)
{
	GPtrArray *symbols =
		symtab_containing(binary_symtab(lookup->binary), lookup->pattern->needle);
	g_autoptr(GArray) starts =
		lookup->base_name && lookup->info
			? index_function_starts(debuginfo_index(lookup->info), lookup->base_name)
			: NULL;
	guint kept = 0;

	for (guint i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];
		guint at = starts ? bisect_array(starts, uint64_t, symbol->address) : 0;
		bool may_be_in_file =
			!starts ||
			(at < starts->len &&
			 g_array_index(starts, uint64_t, at) - symbol->address <= symbol->is_thumb);

		if (symbol->kind == SYMBOL_IFUNC ||
		    (symbol->kind == SYMBOL_FUNCTION && (may_be_in_file || symbol->version)))
			symbols->pdata[kept++] = (void *)symbol;
	}
	g_ptr_array_set_size(symbols, (int)kept);
	return symbols;
}

static bool search(struct lookup *lookup, GPtrArray *notes, GError **error)
{
	work_ahead(lookup);

	g_autoptr(GPtrArray) candidates = candidate_symbols(lookup);
	g_autoptr(GHashTable) superseded = bar_impostors(lookup, candidates);

	if (lookup->info)
		search_index(lookup);
	for (guint i = 0; i < candidates->len && !is_full(lookup); i++) {
		const struct symbol *symbol = candidates->pdata[i];
		g_autofree char *name = g_hash_table_contains(superseded, symbol)
						? NULL
						: name_if_matching(lookup, symbol);

		if (!name)
			continue;
		progress_update("reading symbols", (double)i / candidates->len);
		if (!add_symbol(lookup, symbol, name, notes, error))
			return false;
	}
	fold_mark(lookup->binary, lookup->all, is_meant, lookup);
	if (!is_full(lookup))
		add_thunks(lookup, candidates);
	if (lookup->info && lookup->pattern->name)
		add_polls(lookup);
	progress_end();
	return true;
}

static bool is_called(const struct symbol *symbol, const char *name)
{
	g_autofree char *listed =
		demangle_is_mangled(symbol->name) ? demangle_name(symbol->name, false) : NULL;

	return strcmp(symbol->name, name) == 0 || g_strcmp0(listed, name) == 0;
}

static bool add_literal(struct lookup *lookup, const struct symbol *symbol, const char *name,
			GPtrArray *notes, GError **error)
{
	struct function *function = function_at(lookup->binary, symbol->address);

	if (!function)
		return fail(error, "'%s' is only a label: no code follows it", name);
	if (function->start != symbol->address)
		return fail(error,
			    "'%s' is the middle of another function, not an entry\n"
			    "probe a line of that function, or its address",
			    name);
	if (symbol->kind == SYMBOL_IFUNC)
		return add_symbol(lookup, symbol, name, notes, error);
	add_copy(lookup, function, function->root, name);
	return true;
}

/*
 * `name@VERSION`, and what people can only mean when they spell it out, as -F does: `f.part.0`,
 * `virtual thunk to Cart::add(int)`, or a wrapper that Go has generated.
 */
static bool search_literally(struct lookup *lookup, GPtrArray *notes, GError **error)
{
	const char *text = lookup->pattern->text;
	const char *version = strrchr(text, '@');
	g_autofree char *name = g_strndup(text, strcspn(text, "@"));
	g_autofree char *word = name_longest_word(name, false);
	g_autoptr(GPtrArray) candidates = symtab_containing(binary_symtab(lookup->binary), word);

	lookup->is_literal = true;
	for (guint i = 0; i < candidates->len; i++) {
		const struct symbol *symbol = candidates->pdata[i];

		if (symbol->kind <= SYMBOL_IFUNC && is_called(symbol, name) &&
		    (!version || g_strcmp0(symbol->version, version + 1) == 0) &&
		    !add_literal(lookup, symbol, name, notes, error))
			return false;
	}
	for (guint i = 0; i < lookup->all->len; i++)
		((struct function_instance *)lookup->all->pdata[i])->continues = false;
	return true;
}

bool search_functions(struct binary *binary, const struct instances_query *query,
		      struct instances *found, GPtrArray *notes, GError **error)
{
	/* `fs/open.c` is tried as a function too, but only in Go and C++ may a name have a slash.
	 */
	if (binary->kind != BINARY_USER && !found->by_glob && strchr(query->name, '/'))
		return true;

	g_auto(pattern) pattern = pattern_of(binary, query->name, found->by_glob);
	g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) verdicts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) barred = g_hash_table_new(NULL, NULL);
	const char *file = found->by_glob ? query->file : NULL;
	g_autofree char *base_name = file ? g_path_get_basename(file) : NULL;
	struct lookup lookup = { .binary = binary,
				 .info = binary_debuginfo(binary, NULL),
				 .query = query,
				 .pattern = &pattern,
				 .file = file,
				 .base_name =
					 base_name && !name_is_glob(base_name) ? base_name : NULL,
				 .progress = -1,
				 .found = found,
				 .all = found->all,
				 .taken = taken,
				 .verdicts = verdicts,
				 .barred = barred };

	return search(&lookup, notes, error) &&
	       (found->by_glob || found->all->len || search_literally(&lookup, notes, error));
}
