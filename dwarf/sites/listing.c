#include "dwarf/sites/listing.h"

#include "dwarf/base/progress.h"
#include "dwarf/code/closure.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/lookup/pattern.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/exactness_calls.h"
#include "dwarf/sites/gcc_split.h"
#include "dwarf/sites/line_sites.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/statement.h"

#include <string.h>

/* How many lines apart a function's name and its first row may be, or the ends of one statement. */
#define MAX_HEADER_LINES 64

static void free_listing(void *data)
{
	struct listing *listing = data;

	g_free(listing->function);
	g_ptr_array_unref(listing->copies);
	g_array_unref(listing->units);
	g_free(listing);
}

static struct listing *listing_for(GPtrArray *listings, GHashTable *known,
				   const struct listing *wanted)
{
	char *key = g_strdup_printf("%u:%s", wanted->declared_line, wanted->file->path);
	struct listing *listing = g_hash_table_lookup(known, key);

	if (!listing) {
		listing = g_memdup2(wanted, sizeof(*wanted));
		listing->function = g_strdup(wanted->function);
		listing->copies = g_ptr_array_new();
		listing->units = g_array_new(false, false, sizeof(die_ref));
		g_ptr_array_add(listings, listing);
	}
	g_hash_table_insert(known, key, listing);
	return listing;
}

static struct listing declaration_of(const struct function_instance *copy)
{
	struct function *function = copy->function;
	struct listing place = { .binary = function->binary, .function = copy->name };

	if (!copy->scope || (function_instance_resumes(function, copy->scope) &&
			     !die_number(&copy->scope->die, DW_AT_decl_line)))
		return place;

	const struct line_row *row = function_row_at(function, copy->scope->entry);

	place.file = die_file(function->binary, &copy->scope->die, DW_AT_decl_file);
	place.declared_line = function_declared_line(function, copy->scope);
	if (!place.file && row)
		place.file = function_row_file(function, row);
	return place;
}

GPtrArray *listing_of_functions(const struct instances *found, GError **error)
{
	g_autoptr(GPtrArray) listings = g_ptr_array_new_with_free_func(free_listing);
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) by_origin = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	const struct function_instance *first = found->all->pdata[0];

	/* Go's inlined copies have no line of their own, nor have the parts of gcc's coroutines. */
	for (int pass = 0; pass < 2; pass++) {
		for (guint i = 0; i < found->all->len; i++) {
			struct function_instance *copy = found->all->pdata[i];
			struct listing place = declaration_of(copy);
			struct listing *listing = NULL;

			if (pass == 0 && place.file && place.declared_line) {
				listing = listing_for(listings, known, &place);
				g_hash_table_insert(by_origin, (void *)copy->scope->origin,
						    listing);
				g_hash_table_insert(by_name, copy->name, listing);
			} else if (pass == 1 && copy->scope && !place.declared_line) {
				listing = function_instance_resumes(copy->function, copy->scope)
						  ? g_hash_table_lookup(by_name, copy->name)
						  : g_hash_table_lookup(by_origin,
									copy->scope->origin);
			}
			if (listing)
				g_ptr_array_add(listing->copies, copy);
		}
	}
	if (listings->len)
		return g_steal_pointer(&listings);
	if (binary_debuginfo(first->function->binary, error))
		g_set_error(
			error, FAILURE, FAILURE_REFUSED,
			"the debug info does not say at which line '%s' starts\nname its lines as FILE:LINE",
			first->name);
	return NULL;
}

static struct linetab *table_of_unit(struct binary *binary, die_ref ref, Dwarf_Die *unit)
{
	return debuginfo_die(binary->debuginfo, ref, unit)
		       ? debuginfo_lines(binary->debuginfo, unit->cu)
		       : NULL;
}

GPtrArray *listing_of_files(struct binary *binary, const char *file, GError **error)
{
	struct debuginfo *info = binary_debuginfo(binary, error);

	if (!info)
		return NULL;

	g_autoptr(GPtrArray) listings = g_ptr_array_new_with_free_func(free_listing);
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *base_name = g_path_get_basename(file);
	g_autoptr(GArray) units = index_units_with_file(debuginfo_index(info), base_name);
	const struct source_file *namesake = NULL;

	for (guint u = 0; u < units->len; u++) {
		die_ref ref = g_array_index(units, die_ref, u);
		Dwarf_Die unit;
		struct linetab *table = table_of_unit(binary, ref, &unit);

		for (size_t i = 0; table && i < linetab_file_count(table); i++) {
			struct listing place = { .binary = binary, .file = linetab_file(table, i) };

			if (pattern_matches_file(base_name, place.file))
				namesake = place.file;
			if (!pattern_matches_file(file, place.file))
				continue;

			GArray *of_file = listing_for(listings, known, &place)->units;

			if (!of_file->len ||
			    g_array_index(of_file, die_ref, of_file->len - 1) != ref)
				g_array_append_val(of_file, ref);
		}
	}
	if (listings->len)
		return g_steal_pointer(&listings);
	g_set_error(error, FAILURE, FAILURE_NOT_FOUND, "source file '%s' was not found in %s", file,
		    binary->path);
	if (namesake)
		failure_hint(error, "did you mean '%s'?", namesake->path);
	if (debuginfo_gap(info))
		failure_hint(error, "%s", debuginfo_gap(info));
	binary_hint_go_table(binary, error);
	return NULL;
}

struct span {
	unsigned first, last;
};

/*
 * Adds the functions that have a row in `span`. LLVM gives a line that only calls an inlined
 * function no row, just a DW_AT_call_line, so in its units `every` function is taken.
 */
static void add_unit_functions(const struct listing *listing, struct linetab *table,
			       struct span span, bool every, GPtrArray *functions)
{
	size_t count, files = linetab_file_count(table);
	const struct line_row *rows = linetab_rows(table, &count);
	g_autofree bool *is_wanted = g_new(bool, files + 1);
	struct function *function = NULL;

	for (size_t i = 0; i < files; i++)
		is_wanted[i] = place_same_file(linetab_file(table, i), listing->file);
	for (size_t i = 0; i < count; i++) {
		const struct line_row *row = &rows[i];

		if (row->end_sequence || (function && function_holds(function, row->address)) ||
		    !(every || (row->file < files && is_wanted[row->file] &&
				row->line >= span.first && row->line <= span.last)))
			continue;
		function = function_at(listing->binary, row->address);
		if (function && function->root)
			g_ptr_array_add(functions, function);
	}
}

static int compare_functions(const void *a, const void *b)
{
	const struct function *first = *(struct function *const *)a,
			      *second = *(struct function *const *)b;

	return (first->start > second->start) - (first->start < second->start);
}

static GPtrArray *functions_with(const struct listing *listing, struct span span)
{
	GPtrArray *functions = g_ptr_array_new();
	guint distinct = 0;

	for (guint i = 0; i < listing->copies->len; i++)
		g_ptr_array_add(functions,
				((struct function_instance *)listing->copies->pdata[i])->function);
	for (guint u = 0; u < listing->units->len; u++) {
		Dwarf_Die unit;
		struct linetab *table = table_of_unit(
			listing->binary, g_array_index(listing->units, die_ref, u), &unit);

		progress_update("reading line tables", (double)u / listing->units->len);
		if (table)
			add_unit_functions(listing, table, span, !die_is_from_gcc(&unit),
					   functions);
	}
	g_ptr_array_sort(functions, compare_functions);
	for (guint i = 0; i < functions->len; i++)
		if (!distinct || functions->pdata[i] != functions->pdata[distinct - 1])
			functions->pdata[distinct++] = functions->pdata[i];
	g_ptr_array_set_size(functions, (int)distinct);
	return functions;
}

/* The instances of the listing's function. NULL for a whole file, where any instance will do. */
static GHashTable *scopes_of(const struct listing *listing)
{
	GHashTable *scopes = listing->function ? g_hash_table_new(NULL, NULL) : NULL;

	for (guint i = 0; i < listing->copies->len; i++)
		g_hash_table_add(scopes,
				 ((struct function_instance *)listing->copies->pdata[i])->scope);
	return scopes;
}

static GPtrArray *statements_within(const struct listing *listing, GHashTable *scopes,
				    const struct flowgraph *graph, struct span span)
{
	GPtrArray *within = g_ptr_array_new();

	for (guint i = 0; i < graph->blocks->len; i++) {
		struct statement *statement = flowgraph_statement(graph, i);

		if (statement && statement->place.line >= span.first &&
		    statement->place.line <= span.last &&
		    place_same_file(statement->place.file, listing->file) &&
		    (!scopes || g_hash_table_contains(scopes, statement->owner) ||
		     closure_is_in(statement->owner, listing->function)))
			g_ptr_array_add(within, statement);
	}
	return within;
}

/* A function's name has no row, nor have the later lines of a statement, so look around them. */
static struct span with_header(struct span span)
{
	return (struct span){ span.first - MIN(span.first, MAX_HEADER_LINES),
			      span.last + MIN(UINT_MAX - span.last, MAX_HEADER_LINES) };
}

static unsigned line_declaring(const struct listing *listing, struct function *function,
			       struct scope *scope)
{
	return place_same_file(die_file(listing->binary, &scope->die, DW_AT_decl_file),
			       listing->file)
		       ? function_declared_line(function, scope)
		       : 0;
}

/*
 * A function's first row is that of its opening brace. But Go has no such row, and newer LLVM
 * leaves it out where there is no prologue: the first row is then a statement's, and has
 * prologue_end.
 */
static bool is_opening_brace(struct function *function, const struct statement *statement)
{
	if (statement->address != function->start || statement->view || statement->is_call ||
	    function_language(function)->has_own_compiler)
		return false;

	const GArray *rows = function_rows(function);
	guint first = function_first_row(function, function->start);

	return first == rows->len || !g_array_index(rows, struct line_row, first).prologue_end;
}

static void add_lines(const struct listing *listing, GHashTable *scopes, struct function *function,
		      struct span span, GHashTable *lines)
{
	g_autoptr(GPtrArray) statements =
		statements_within(listing, scopes, statement_graph(function), with_header(span));

	for (guint i = 0; i < statements->len; i++) {
		const struct statement *statement = statements->pdata[i];
		unsigned declared = line_declaring(listing, function, statement->owner);

		/* Like perf, offer a function's entry at its name, not at its opening brace. */
		if (!declared || !is_opening_brace(function, statement))
			g_hash_table_add(lines, GUINT_TO_POINTER(statement->place.line));
		if (declared)
			g_hash_table_add(lines, GUINT_TO_POINTER(declared));
	}
}

static int compare_lines(const void *a, const void *b)
{
	return (*(const unsigned *)a > *(const unsigned *)b) -
	       (*(const unsigned *)a < *(const unsigned *)b);
}

GArray *listing_lines(const struct listing *listing, unsigned first, unsigned last)
{
	struct span span = { first, last };
	g_autoptr(GPtrArray) functions = functions_with(listing, with_header(span));
	g_autoptr(GHashTable) scopes = scopes_of(listing);
	g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
	GArray *sorted = g_array_new(false, false, sizeof(unsigned));
	GHashTableIter each;
	void *key;

	for (guint i = 0; i < functions->len; i++) {
		progress_update("reading lines", (double)i / functions->len);
		add_lines(listing, scopes, functions->pdata[i], span, lines);
	}
	progress_end();
	if (listing->function)
		g_hash_table_add(lines, GUINT_TO_POINTER(listing->declared_line));
	for (g_hash_table_iter_init(&each, lines); g_hash_table_iter_next(&each, &key, NULL);) {
		unsigned line = GPOINTER_TO_UINT(key);

		if (line >= first && line <= last)
			g_array_append_val(sorted, line);
	}
	g_array_sort(sorted, compare_lines);
	return sorted;
}

static bool add_entries_declared_at(const struct listing *listing, unsigned line, GPtrArray *sites,
				    GError **error)
{
	g_autoptr(GPtrArray) functions = functions_with(
		listing, (struct span){ line, with_header((struct span){ line, line }).last });
	g_autoptr(GHashTable) wanted = scopes_of(listing);

	for (guint f = 0; f < functions->len; f++) {
		struct function *function = functions->pdata[f];
		const GPtrArray *scopes = scope_list(function->scopes);

		for (guint i = 0; i < scopes->len; i++) {
			struct scope *scope = scopes->pdata[i];

			if (scope->kind == SCOPE_BLOCK ||
			    (wanted ? !g_hash_table_contains(wanted, scope)
				    : function_declared_line(function, scope) != line ||
					      !line_declaring(listing, function, scope)) ||
			    function_instance_continues(function, scope) ||
			    (scope != function->root &&
			     gcc_split_continues_copy(statement_graph(function), scope)))
				continue;

			g_autofree char *name = function_instance_name(function, scope);

			if (!entry_sites_add(&(struct function_instance){ .function = function,
									  .scope = scope,
									  .name = name },
					     sites, error))
				return false;
		}
	}
	return true;
}

/*
 * When gcc's -fipa-icf finds g() equal to f(), it may give g() its own copy of the code, with rows
 * but no DIE. Without scopes there is no flow graph, so each run of the line's rows there gets a
 * site.
 */
static bool add_undescribed(const struct listing *listing, struct linetab *table, unsigned line,
			    GPtrArray *sites, GError **error)
{
	size_t count;
	const struct line_row *rows = linetab_rows(table, &count);
	const struct function *running = NULL; /* the one in which the line's run has begun */

	for (const struct line_row *row = rows; row < rows + count; row++) {
		if (!row->is_statement || row->end_sequence)
			continue;

		bool is_wanted = row->line == line &&
				 place_same_file(linetab_file(table, row->file), listing->file);
		struct function *function =
			is_wanted ? function_at(listing->binary, row->address) : NULL;
		bool begins = function && !function->root && function != running;

		running = function;
		if (!begins)
			continue;

		struct site *site = site_new(function, NULL, SITE_LINE, row->address);

		site->name = function_name(function);
		g_ptr_array_add(sites, site);
		if (!placement_settle(site, error))
			return false;
	}
	return true;
}

static bool add_arrivals(const struct listing *listing, struct span near, unsigned line,
			 GPtrArray *sites, GError **error)
{
	g_autoptr(GPtrArray) functions = functions_with(listing, near);
	g_autoptr(GHashTable) scopes = scopes_of(listing);

	return line_sites_add((struct place){ listing->file, line, 0 }, functions, scopes, sites,
			      error);
}

static bool add_sites(const struct listing *listing, unsigned line, GPtrArray *sites,
		      GError **error)
{
	struct span span = { line, line };
	guint before = sites->len;

	/* The line of a function's name stands for its entry. */
	if ((!listing->function || line == listing->declared_line) &&
	    !add_entries_declared_at(listing, line, sites, error))
		return false;
	if (sites->len == before && !add_arrivals(listing, span, line, sites, error))
		return false;
	/*
	 * A line that only calls an inlined function, within a long statement, may have no row. So
	 * try again with the functions that have rows nearby.
	 */
	return sites->len > before || listing->function ||
	       add_arrivals(listing, with_header(span), line, sites, error);
}

static bool has_damaged_table(const struct listing *listing)
{
	for (guint i = 0; i < listing->copies->len; i++)
		if (!function_has_all_rows(
			    ((struct function_instance *)listing->copies->pdata[i])->function))
			return true;
	for (guint u = 0; u < listing->units->len; u++) {
		Dwarf_Die unit;
		struct linetab *table = table_of_unit(
			listing->binary, g_array_index(listing->units, die_ref, u), &unit);

		if (!table || !linetab_is_complete(table))
			return true;
	}
	return false;
}

/* What holds for all the sites of a line, which are those from `first` on. */
static const char *doubt_about(const struct listing *listing, const GPtrArray *sites, guint first)
{
	const struct function *previous = NULL;

	if (has_damaged_table(listing))
		return WHY_DAMAGED_LINES;
	for (guint i = first; i < sites->len; i++) {
		const struct site *site = sites->pdata[i];

		if (!site->scope)
			return "the compiler found its function equal to another, and describes only that";
		if (site->function != previous && fold_is_shared(site->function))
			return WHY_FOLDED;
		previous = site->function;
	}
	return exactness_calls_of_lookup(listing->copies)
		       ?: exactness_calls_of_binary(listing->binary);
}

/*
 * The lines of a Go function take in those of its closures. One closure may be both inlined and a
 * function of its own, so its line is looked for in the whole file.
 */
static bool add_closure_sites(const struct listing *listing, unsigned line, GPtrArray *sites,
			      GError **error)
{
	const struct function_instance *copy = listing->copies->pdata[0];
	g_autoptr(GPtrArray) files =
		function_language(copy->function)->has_own_compiler
			? listing_of_files(listing->binary, listing->file->path, NULL)
			: NULL;
	g_autoptr(GPtrArray) found = site_array();
	g_autoptr(GError) failure = NULL;
	bool is_closure = false;

	for (guint i = 0; files && !failure && i < files->len; i++)
		if (place_same_file(((struct listing *)files->pdata[i])->file, listing->file))
			listing_add_sites(files->pdata[i], line, found, &failure);
	for (guint i = 0; i < found->len; i++) {
		struct scope *scope = ((struct site *)found->pdata[i])->scope;

		is_closure |= scope && closure_is_in(scope_instance(scope), listing->function);
	}
	if (is_closure && failure) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return false;
	}
	if (is_closure)
		g_ptr_array_extend_and_steal(sites, g_steal_pointer(&found));
	return true;
}

bool listing_add_sites(const struct listing *listing, unsigned line, GPtrArray *sites,
		       GError **error)
{
	guint before = sites->len;

	if (!add_sites(listing, line, sites, error))
		return false;
	for (guint u = 0; u < listing->units->len; u++) {
		Dwarf_Die unit;
		struct linetab *table = table_of_unit(
			listing->binary, g_array_index(listing->units, die_ref, u), &unit);

		if (table && !add_undescribed(listing, table, line, sites, error))
			return false;
	}
	if (sites->len == before && has_damaged_table(listing))
		return fail(error,
			    "no code was found for line %u of %s, but its line table is damaged",
			    line, listing->file->name);
	if (sites->len == before && listing->function)
		return add_closure_sites(listing, line, sites, error);
	site_merge_twins(sites, before);
	site_doubt(sites, before, doubt_about(listing, sites, before));
	return true;
}
