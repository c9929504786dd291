#include "dwarf/vars/visibility.h"

#include "dwarf/code/closure.h"
#include "dwarf/vars/global.h"
#include "dwarf/vars/location.h"

struct collection {
	const struct site *site;
	GPtrArray *variables; /* without their values */
	GHashTable *by_name;
	/* The last that the search has left, for the scopes around it. */
	struct closure_start closure;
};

static bool named_like_parameter(Dwarf_Die *function, Dwarf_Die *variable)
{
	Dwarf_Die origin = die_origin(function);

	die_for_each_child(child, &origin)
		if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
		    g_strcmp0(die_name(&child), die_name(variable)) == 0)
			return true;
	return false;
}

static uint64_t declared_line(Dwarf_Die *die)
{
	return die_number(die, DW_AT_decl_line);
}

bool visibility_is_declared_later(const struct site *site, Dwarf_Die *die)
{
	bool is_at_entry = site->role == SITE_ENTRY || site->role == SITE_INLINED;

	if (is_at_entry && dwarf_tag(die) == DW_TAG_variable)
		return location_is_static(die) && !die_is_from_gcc(die) && site->scope &&
		       named_like_parameter(&site->scope->die, die);
	return site->line && declared_line(die) > site->line;
}

/* clang moves the statics of blocks up to their function, so where such a one's scope ends is lost.
 */
static bool is_hoisted_rival(const struct site *site, struct variable *first,
			     const struct scope *scope, Dwarf_Die *second)
{
	if (!scope || scope->kind == SCOPE_BLOCK ||
	    die_origin(&first->die).addr == die_origin(second).addr ||
	    visibility_is_declared_later(site, &first->die) ||
	    visibility_is_declared_later(site, second) || die_is_from_gcc(second))
		return false;

	bool second_is_later = declared_line(second) > declared_line(&first->die);

	return location_is_static(second_is_later ? second : &first->die) &&
	       (second_is_later || first->scope == scope);
}

/* Why the site may lie outside the scope of a variable of Go that is declared above it. */
static const char *why_doubtful(const struct collection *found, const struct scope *scope,
				Dwarf_Die *die)
{
	uint64_t line = declared_line(die);

	if (!scope || dwarf_tag(die) != DW_TAG_variable || !die_language(die)->has_own_compiler)
		return NULL;
	if (found->closure.latest && line >= found->closure.earliest)
		return "two variables have that name, and this closure may be what initialises one";
	/* No block ends between a declaration and the next line. */
	if (scope->kind == SCOPE_INLINED &&
	    line + 1 != (found->closure.latest ?: found->site->line))
		return "two variables have that name, and the debug info has no blocks for an inlined function";
	return NULL;
}

/* Of two in one inlined copy of Go, which describes no blocks there, the later is the inner. */
static bool is_inner_in_copy(const struct collection *found, struct variable *first,
			     const struct scope *scope, Dwarf_Die *second)
{
	bool is_at_its_entry = found->site->role == SITE_INLINED && !found->closure.latest;

	return scope && scope == first->scope && scope->kind == SCOPE_INLINED && !is_at_its_entry &&
	       declared_line(second) > declared_line(&first->die) &&
	       die_language(second)->has_own_compiler;
}

/* Whether `die` takes the name from a variable that was found first. */
static bool takes_over(const struct collection *found, struct variable *first,
		       const struct scope *scope, Dwarf_Die *die)
{
	const struct site *site = found->site;

	if (is_hoisted_rival(site, first, scope, die)) {
		first->why_doubtful =
			"a block has a static of that name, and the debug info does not say where the block ends";
		first->has_rival = true;
		return false;
	}
	/* A name hides others only from its declaration on. */
	if (visibility_is_declared_later(site, die))
		return false;
	if (visibility_is_declared_later(site, &first->die))
		return true;
	/* Go describes a loop's variable twice, and a copy repeats those of its origin. */
	first->has_rival |= declared_line(die) != declared_line(&first->die);
	return is_inner_in_copy(found, first, scope, die);
}

static void collect_die(struct collection *found, struct scope *scope, Dwarf_Die *die)
{
	const char *name = scope ? scope_variable_name(scope, die) : die_name(die);
	bool is_captured = scope && found->closure.latest;

	if (!name || !*name || (is_captured && declared_line(die) > found->closure.latest))
		return;
	/* Go names a variable that has moved to the heap `&name`, and gives its address. */
	name += name[0] == '&';

	struct variable *hiding = g_hash_table_lookup(found->by_name, name);

	if (hiding && !takes_over(found, hiding, scope, die))
		return;

	struct variable *variable = hiding ?: variable_add(found->variables, name, NULL, false);

	variable->is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter && !is_captured &&
				 !die_flag(die, DW_AT_variable_parameter);
	variable->die = *die;
	variable->scope = scope;
	variable->why_doubtful = why_doubtful(found, scope, die);
	g_hash_table_insert(found->by_name, variable->name, variable);
}

static struct scope *scope_around(const struct site *site, struct scope *scope,
				  struct closure_start *closure)
{
	return scope->kind == SCOPE_BLOCK ? scope->parent
					  : closure_surroundings(site->function, scope, closure);
}

GPtrArray *visibility_collect(const struct site *site, bool with_globals)
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) globals = with_globals ? global_list(site) : NULL;
	struct collection found = { .site = site,
				    .variables = variable_array(),
				    .by_name = by_name };

	for (struct scope *scope = site->scope; scope;
	     scope = scope_around(site, scope, &found.closure)) {
		GArray *dies = scope_variables(scope);

		for (guint i = 0; i < dies->len; i++)
			collect_die(&found, scope, &g_array_index(dies, Dwarf_Die, i));
	}
	for (guint i = 0; globals && i < globals->len; i++)
		collect_die(&found, NULL, &g_array_index(globals, Dwarf_Die, i));
	return found.variables;
}

bool visibility_is_complete(const struct site *site)
{
	struct scope *outermost = site->scope;
	struct closure_start closure;

	for (struct scope *next; (next = scope_around(site, outermost, &closure));)
		outermost = next;
	/* One that is a function of its own describes what it captures. */
	return outermost->kind != SCOPE_INLINED || !closure_is(outermost);
}

const char *visibility_why_ambiguous(const struct site *site, const struct variable *variable)
{
	if (!variable->why_doubtful || variable->has_rival)
		return variable->why_doubtful;

	const char *function = die_name(&scope_instance(variable->scope)->die) ?: "";
	g_autofree char *qualified = g_strdup_printf(
		"%.*s%s", (int)closure_package_length(function), function, variable->name);
	g_autoptr(value) global = global_find(site, qualified);

	return global ? variable->why_doubtful : NULL;
}
