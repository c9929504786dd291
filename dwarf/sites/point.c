#include "dwarf/sites/point.h"

#include "dwarf/base/progress.h"
#include "dwarf/lookup/fold.h"
#include "dwarf/sites/entry_sites.h"
#include "dwarf/sites/exactness_calls.h"
#include "dwarf/sites/gcc_split.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/returns.h"
#include "dwarf/sites/statement.h"

#include <inttypes.h>
#include <string.h>

static struct site *instruction_site(struct function *function, uint64_t address)
{
	struct scope *scope = function->root;

	if (scope && address != function->entry)
		scope = scope_at(function->scopes, address);
	return site_new(function, scope, SITE_OFFSET, address);
}

struct site *point_at_address(struct binary *binary, uint64_t address, GError **error)
{
	struct function *function = function_at(binary, address);

	if (function)
		return instruction_site(function, address);
	g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
		    "0x%" PRIx64
		    " is not in any function that %s describes, so it cannot be checked "
		    "to be an instruction",
		    address, binary->path);
	return NULL;
}

static bool refuse_outside(const struct function_instance *copy, uint64_t offset, GError **error)
{
	struct function *function = copy->function;
	struct cfg *code = function_cfg(function);
	int last = code ? cfg_before(code, function->start + MIN(offset, UINT32_MAX)) : -1;

	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "%s+%" PRIu64 " is outside the function, past its end", copy->name, offset);
	if (last >= 0)
		failure_hint(error, "its last instruction boundary before that is %s+%" PRIu64,
			     copy->name, cfg_insn(code, last)->address - function->start);
	return false;
}

static bool add_offset(const GPtrArray *copies, uint64_t offset, GPtrArray *sites, GError **error)
{
	const struct function_instance *first = copies->pdata[0];
	guint before = sites->len;

	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];
		uint64_t address = copy->function->start + offset;

		if (function_instance_is_inlined(copy) || (copy->continues && copy->is_poll) ||
		    (copy->continues &&
		     (copy->function->role == ROLE_PART || copy->function->role == ROLE_RESUMED)))
			continue;
		if (offset && sites->len > before)
			return fail(
				error,
				"several functions are called '%s', and an offset fits only one\n"
				"choose one by its symbol or its parameters, or as '%s@FILE+%" PRIu64
				"'",
				copy->name, copy->name, offset);
		if (!function_holds(copy->function, address))
			return refuse_outside(copy, offset, error);

		struct site *site =
			instruction_site(copy->function, offset ? address : copy->function->entry);

		/* The variables meant are those of the function named, whatever is inlined here. */
		while (site->scope && scope_instance(site->scope) != copy->function->root)
			site->scope = site->scope->parent;
		site->name = g_strdup(copy->name);
		g_ptr_array_add(sites, site);
		if (!placement_settle(site, error))
			return false;
	}
	return sites->len > before ||
	       fail(error,
		    "'%s' exists only as inlined copies, which have no offsets\nprobe one of its lines",
		    first->name);
}

static bool add_returns(const GPtrArray *copies, struct return_options options, GPtrArray *sites,
			GPtrArray *notes, GError **error)
{
	const struct function_instance *first = copies->pdata[0];
	g_autoptr(GPtrArray) whole = g_ptr_array_new();
	unsigned inlined = 0;
	bool is_async = false;

	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];

		if (copy->is_poll && !copy->continues)
			return fail(
				error,
				"'%s' is async, and its work is spread over the polls of its future\n"
				"probe its last line, or time each poll as '%s::{{closure}}%%return'",
				copy->name, copy->name);
		is_async |= copy->is_poll;
		if (copy->continues)
			continue;
		inlined += function_instance_is_inlined(copy);
		if (!function_instance_is_inlined(copy))
			g_ptr_array_add(whole, copies->pdata[i]);
	}
	if (inlined)
		return fail(error, "'%s' is inlined in %u %s, where it has no return to probe\n%s",
			    first->name, inlined, inlined == 1 ? "place" : "places",
			    whole->len ? "--no-inlines probes the returns of the other calls only"
				       : "probe the line after the call instead");
	if (is_async)
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"'%s' is async: it returns its future at once, so neither the result nor the duration is that of its work",
				first->name));
	return returns_add_sites(whole, options, sites, notes, error);
}

static bool add_entries(const GPtrArray *copies, bool force, GPtrArray *sites, GPtrArray *notes,
			GError **error)
{
	g_autoptr(GError) first = NULL;
	guint first_site = sites->len;
	unsigned skipped = 0;

	for (guint i = 0; i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];
		guint before = sites->len;

		progress_update("finding entries", (double)i / copies->len);
		if (copy->continues && !copy->scope && copy->function->role == ROLE_PART)
			g_ptr_array_add(
				notes,
				g_strdup_printf("the start of '%s' is inlined into its callers; "
						"without debug info those calls are missed",
						copy->name));
		if (copy->continues || entry_sites_add(copy, sites, first ? NULL : &first))
			continue;
		g_ptr_array_set_size(sites, (int)before);
		skipped++;
	}
	if (!skipped)
		return true;
	if (force && skipped < copies->len) {
		site_doubt(sites, first_site, "-f has left out copies that cannot be probed");
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"left out %u of %u copies, whose calls are missed; the first: %.*s",
				skipped, copies->len, (int)strcspn(first->message, "\n"),
				first->message));
		return true;
	}
	if (skipped < copies->len)
		failure_hint(
			&first,
			"-f leaves out the %u of its %u copies that cannot be probed, and misses their calls",
			skipped, copies->len);
	g_propagate_error(error, g_steal_pointer(&first));
	return false;
}

/* What holds for all the sites of a function. A return is as exact as the entry. */
static const char *doubt_about(const GPtrArray *copies, enum point_kind kind)
{
	const struct function_instance *first = copies->pdata[0];
	const char *why = exactness_calls_of_lookup(copies)
				  ?: exactness_calls_of_binary(first->function->binary);

	for (guint i = 0; !why && kind == POINT_RETURN && i < copies->len; i++) {
		const struct function_instance *copy = copies->pdata[i];

		why = copy->continues ? NULL : exactness_calls_of_entry(copy);
	}
	return why;
}

static bool add_sites(const GPtrArray *copies, enum point_kind kind, uint64_t offset,
		      struct return_options returns, bool force, GPtrArray *sites, GPtrArray *notes,
		      GError **error)
{
	const struct function_instance *first = copies->pdata[0];
	guint before = sites->len;

	if (kind != POINT_OFFSET && !fold_check(copies, force, notes, error))
		return false;

	bool added = kind == POINT_OFFSET   ? add_offset(copies, offset, sites, error)
		     : kind == POINT_RETURN ? add_returns(copies, returns, sites, notes, error)
					    : add_entries(copies, force, sites, notes, error);

	if (added && sites->len == before)
		return fail(
			error,
			kind == POINT_RETURN
				? "'%s' has no return to probe"
				: "'%s' has no entry left to probe: only pieces of it remain\nprobe one of its lines",
			first->name);
	if (!added) {
		g_ptr_array_set_size(sites, (int)before);
		return false;
	}
	site_merge_twins(sites, before);
	/* An offset stands for its instruction, whatever the source says. */
	if (kind != POINT_OFFSET)
		site_doubt(sites, before, doubt_about(copies, kind));
	return true;
}

/* Of arrays of copies: for a glob, one for each function. */
static GPtrArray *group_copies(const struct instances *found)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

	for (guint i = 0; i < found->all->len; i++) {
		struct function_instance *copy = found->all->pdata[i];
		char *name = found->by_glob ? copy->name : "";
		GPtrArray *group = g_hash_table_lookup(by_name, name);

		if (function_instance_is_inlined(copy) && !copy->continues)
			copy->continues = gcc_split_continues_copy(statement_graph(copy->function),
								   copy->scope);

		if (!group) {
			group = g_ptr_array_new();
			g_hash_table_insert(by_name, name, group);
			g_ptr_array_add(groups, group);
		}
		g_ptr_array_add(group, copy);
	}
	return groups;
}

GPtrArray *point_in_functions(const struct instances *found, enum point_kind kind, uint64_t offset,
			      struct return_options returns, bool force, GPtrArray *notes,
			      GError **error)
{
	g_autoptr(GPtrArray) groups = group_copies(found);
	g_autoptr(GPtrArray) sites = site_array();
	g_autoptr(GError) first = NULL;
	unsigned skipped = 0;

	for (guint i = 0; i < groups->len; i++) {
		progress_update("finding sites", groups->len > 1 ? (double)i / groups->len : -1);
		skipped += !add_sites(groups->pdata[i], kind, offset, returns, force, sites, notes,
				      first ? NULL : &first);
	}
	progress_end();
	if (!sites->len) {
		g_propagate_error(error, g_steal_pointer(&first));
		return NULL;
	}
	if (skipped)
		g_ptr_array_add(
			notes, g_strdup_printf(
				       "skipped %u of the %u functions that match; the first: %.*s",
				       skipped, groups->len, (int)strcspn(first->message, "\n"),
				       first->message));
	return g_steal_pointer(&sites);
}

/* Whether an event called `name` is named after this function, as `f`, `f_1` and `f_L3` are. */
static bool is_called(struct scope *scope, const char *name)
{
	const char *own = die_name(&scope->die);

	return own && g_str_has_prefix(name, own) &&
	       (!name[strlen(own)] || name[strlen(own)] == '_');
}

static bool take_inlined_entry(struct site *site, const char *name)
{
	for (const GSList *each = scope_bordering(site->function->scopes, site->pc); each;
	     each = each->next) {
		struct scope *copy = each->data;

		if (copy->entry == site->pc && is_called(copy, name)) {
			site->scope = copy;
			site->role = SITE_INLINED;
			return true;
		}
	}
	return false;
}

void point_interpret(struct site *site, const char *name)
{
	bool names_line = strstr(name, "_L");

	if (!site->scope || site->role != SITE_OFFSET ||
	    (!names_line && (take_inlined_entry(site, name) || site->pc == site->function->entry)))
		return;

	const struct flowgraph *graph = statement_graph(site->function);
	guint end = flowgraph_first_statement(graph, site->pc + 1);
	const struct statement *chosen = NULL;

	for (guint i = flowgraph_first_statement(graph, site->pc); i < end; i++) {
		const struct statement *statement =
			flowgraph_statement(graph, statement_at(graph->statements, i)->block);

		if (!statement)
			continue;

		g_autofree char *suffix = g_strdup_printf(
			"_L%u", statement->place.line -
					function_declared_line(site->function, statement->owner));

		if (!chosen ||
		    (is_called(statement->owner, name) &&
		     (names_line ? strstr(name, suffix) != NULL : !is_called(chosen->owner, name))))
			chosen = statement;
	}
	if (!chosen)
		return;
	site->role = SITE_LINE;
	site->scope = chosen->owner;
	site->line = chosen->place.line;
	site->view = chosen->view;
}
