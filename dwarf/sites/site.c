#include "dwarf/sites/site.h"

#include "dwarf/lookup/instances.h"

#include <inttypes.h>

struct site *site_new(struct function *function, struct scope *scope, enum site_role role,
		      uint64_t pc)
{
	struct site site = { .binary = function ? function->binary : NULL,
			     .function = function,
			     .scope = scope,
			     .role = role,
			     .address = pc,
			     .pc = pc };

	return g_memdup2(&site, sizeof(site));
}

void site_stand_for(struct site *site, struct function *function)
{
	site->function = function;
	site->scope = function->root;
	site->pc = function->entry;
}

void site_free(struct site *site)
{
	if (!site)
		return;
	g_clear_pointer(&site->twin, site_free);
	g_clear_pointer(&site->condition, value_unref);
	g_free(site->name);
	g_free(site);
}

GPtrArray *site_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
}

void site_doubt(GPtrArray *sites, guint first, const char *why)
{
	for (guint i = first; i < sites->len; i++) {
		struct site *site = sites->pdata[i];

		site->why_approximate = site->why_approximate ?: why;
	}
}

/*
 * Whether two sites at one address are copies that were merged (one hit), and not two calls in a
 * row (two hits). They are in a row if the first has no instruction there, and no paths join there.
 */
static bool is_one_pass(const struct site *earlier, const struct site *later)
{
	if (earlier->role != later->role || site_role_is_of_tail_call(later->role) ||
	    !earlier->scope || !later->scope ||
	    (scope_instance(earlier->scope)->ranges->len &&
	     scope_instance(later->scope)->ranges->len && earlier->view != later->view))
		return false;

	struct cfg *cfg = function_cfg(later->function);
	int position = cfg ? cfg_find(cfg, later->address) : -1;
	const struct site *first = earlier->view <= later->view ? earlier : later;

	return (position >= 0 && cfg_predecessors(cfg, position).count > 1) ||
	       scope_holds(scope_instance(first->scope), first->pc);
}

void site_merge_twins(GPtrArray *sites, guint first)
{
	g_autoptr(GHashTable) by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
	guint kept = first;

	for (guint i = first; i < sites->len; i++) {
		struct site *site = g_steal_pointer(&sites->pdata[i]);
		struct site *earlier = g_hash_table_lookup(by_address, &site->address);

		if (earlier && is_one_pass(earlier, site)) {
			site->twin = earlier->twin;
			earlier->twin = site;
			earlier->why_approximate =
				"the compiler has merged the code of several of its copies";
		} else {
			g_hash_table_insert(by_address, &site->address, site);
			sites->pdata[kept++] = site;
		}
	}
	g_ptr_array_set_size(sites, (int)kept);
}

/* Of the rows at one address, the first statement is the one that begins there. */
static const struct line_row *row_of(const struct site *site)
{
	const GArray *rows = function_rows(site->function);

	for (guint i = function_first_row(site->function, site->pc); i < rows->len; i++) {
		const struct line_row *row = &g_array_index(rows, struct line_row, i);

		if (row->address != site->pc)
			break;
		if (row->is_statement &&
		    (site->line ? row->line == site->line : row->view >= site->view))
			return row;
	}
	return function_row_at(site->function, site->pc);
}

void site_describe(const struct site *site, struct site_description *description)
{
	struct scope *instance = site->scope ? scope_instance(site->scope) : NULL;

	*description = (struct site_description){ .is_entry = site->role == SITE_ENTRY ||
							      site->role == SITE_INLINED };
	if (!site->function)
		return;
	description->function = function_instance_name(site->function, instance);
	description->is_entry |= site->role != SITE_LINE && site->pc == site->function->entry;
	if (!instance)
		return;

	const struct line_row *row = row_of(site);

	description->is_inlined = instance->kind == SCOPE_INLINED;
	description->declared_file = die_file(site->binary, &instance->die, DW_AT_decl_file);
	description->declared_line = function_declared_line(site->function, instance);
	if (description->is_entry && description->declared_file && description->declared_line) {
		description->file = description->declared_file;
		description->line = description->declared_line;
	} else if (site->line && (!row || row->line != site->line)) {
		description->file = description->declared_file;
		description->line = site->line;
	} else if (row) {
		description->file = function_row_file(site->function, row);
		description->line = row->line;
	}
	if (!description->declared_file)
		description->declared_file = description->file;
}

char *site_label(const struct site *site)
{
	const struct function *function = site->function;

	if (site->is_outside_code)
		return g_strdup_printf("the top level of %s", site->binary->path);
	if (!function || !(function->symbol || function->root))
		return g_strdup_printf("0x%" PRIx64, site->address);

	const struct symbol *symbol =
		symtab_function_at(binary_symtab(site->binary), site->address);
	bool is_elsewhere = symbol && symbol->address != function->start;
	g_autofree char *name =
		is_elsewhere ? demangle_name(symbol->name, false) : function_name(function);

	return g_strdup_printf(
		"%s%+" PRId64, name ?: "?",
		(int64_t)(site->address - (is_elsewhere ? symbol->address : function->start)));
}
