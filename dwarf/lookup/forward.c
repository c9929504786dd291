#include "dwarf/lookup/forward.h"

#include "dwarf/lookup/function_instance.h"

#include <string.h>

static const char *symbol_of(const struct function_instance *copy)
{
	if (!function_instance_is_inlined(copy) && copy->function->symbol)
		return copy->function->symbol->name;
	return (copy->scope ? die_linkage_name(&copy->scope->die) : NULL) ?: "";
}

static bool is_wrapper(const struct function_instance *copy)
{
	return function_instance_is_inlined(copy) &&
	       die_language(&copy->scope->die)->has_inline_wrappers &&
	       (die_flag(&copy->scope->die, DW_AT_artificial) ||
		die_flag(&copy->scope->die, DW_AT_external));
}

static bool forwards_to(const struct function_instance *outer,
			const struct function_instance *inner)
{
	unsigned rank = demangle_variant_rank(symbol_of(outer));

	if (!inner || strcmp(outer->name, inner->name) != 0)
		return false;
	if (!rank)
		return is_wrapper(outer) &&
		       (!inner->scope || die_number(&inner->scope->die, DW_AT_decl_line) !=
						 die_number(&outer->scope->die, DW_AT_decl_line));

	g_autofree char *outer_name = demangle_name(symbol_of(outer), true);
	g_autofree char *inner_name = demangle_name(symbol_of(inner), true);

	return rank < demangle_variant_rank(symbol_of(inner)) &&
	       strcmp(outer_name, inner_name) == 0;
}

static bool calls_another(const struct function_instance *outer, GHashTable *by_entry)
{
	const GArray *ranges = outer->scope ? outer->scope->ranges : outer->function->ranges;
	struct cfg *code = function_cfg(outer->function);

	for (guint r = 0; code && r < ranges->len; r++) {
		struct range range = g_array_index(ranges, struct range, r);

		for (int i = cfg_find(code, range.start);
		     i >= 0 && i < (int)cfg_count(code) && cfg_insn(code, i)->address < range.end;
		     i++) {
			uint64_t target = cfg_insn(code, i)->target;

			if (target && g_hash_table_contains(by_entry, &target) &&
			    forwards_to(outer, g_hash_table_lookup(by_entry, &target)))
				return true;
		}
	}
	return false;
}

void forward_mark(GPtrArray *copies)
{
	g_autoptr(GHashTable) by_entry = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) by_scope = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < copies->len; i++) {
		struct function_instance *copy = copies->pdata[i];

		g_hash_table_insert(by_scope, copy->scope, copy);
		if (!function_instance_is_inlined(copy))
			g_hash_table_insert(by_entry, &copy->function->entry, copy);
	}
	for (guint i = 0; copies->len > 1 && i < copies->len; i++) {
		struct function_instance *copy = copies->pdata[i];
		struct function_instance *outer =
			function_instance_is_inlined(copy)
				? g_hash_table_lookup(by_scope, scope_instance(copy->scope->parent))
				: NULL;

		if (outer && forwards_to(outer, copy))
			outer->continues = true;
		if (g_hash_table_size(by_entry) &&
		    (demangle_variant_rank(symbol_of(copy)) || is_wrapper(copy)) &&
		    calls_another(copy, by_entry))
			copy->continues = true;
	}
}

bool forward_reaches(struct function *thunk, const GPtrArray *copies, guint count)
{
	struct cfg *code = function_cfg(thunk);

	for (guint c = 0; code && c < count; c++) {
		const struct function_instance *copy = copies->pdata[c];

		if (copy->function == thunk)
			return true;
		for (guint i = 0; i < cfg_count(code); i++)
			if (cfg_insn(code, i)->target == copy->function->entry)
				return true;
	}
	return !code;
}
