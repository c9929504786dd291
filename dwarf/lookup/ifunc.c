#include "dwarf/lookup/ifunc.h"

#include "dwarf/binary/linkage.h"

#include <inttypes.h>
#include <string.h>

static void add_choice(struct binary *binary, uint64_t address, GPtrArray *choices)
{
	struct function *function = function_at(binary, address);

	if (function && function->start == address && !g_ptr_array_find(choices, function, NULL))
		g_ptr_array_add(choices, function);
}

/* A pointer that it loads from anywhere but the GOT, or gets from a call, could be any function. */
static bool hides_a_choice(struct binary *binary, const struct insn *insn, GPtrArray *choices)
{
	if (insn->flow == FLOW_CALL) {
		const struct symbol *callee =
			symtab_function_at(binary_symtab(binary), insn->target);

		return !callee || !g_str_has_prefix(callee->name, "__cpu_indicator_init");
	}
	if (!insn->loads_pointer)
		return false;

	const char *name = linkage_symbol_in(binary, insn->reference);
	const struct symbol *symbol = name ? symtab_named(binary_symtab(binary), name, NULL) : NULL;

	if (symbol && symbol->kind == SYMBOL_FUNCTION)
		add_choice(binary, symbol->address, choices);
	return !name;
}

static bool enter_each_other(const GPtrArray *choices)
{
	for (guint c = 0; c < choices->len; c++) {
		struct cfg *code = function_cfg(choices->pdata[c]);

		for (guint i = 0; code && i < cfg_count(code); i++)
			for (guint other = 0; other < choices->len; other++)
				if (other != c &&
				    cfg_insn(code, i)->target ==
					    ((struct function *)choices->pdata[other])->entry)
					return true;
	}
	return false;
}

static void name_candidates(const GPtrArray *choices, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (guint i = 0; i < choices->len; i++) {
		const struct function *choice = choices->pdata[i];
		uint64_t offset = 0;

		elffile_offset_of(choice->binary->file, choice->start, &offset);
		if (choice->symbol)
			g_string_append_printf(list, " %s", choice->symbol->name);
		else
			g_string_append_printf(list, " 0x%" PRIx64, offset);
	}
	if (choices->len)
		failure_hint(error, "probe the candidates by name:%s", list->str);
	else
		failure_hint(error, "probe an implementation by name: -F lists the functions");
}

GPtrArray *ifunc_implementations(struct function *resolver, const char *name, GError **error)
{
	g_autoptr(GPtrArray) choices = g_ptr_array_new();
	struct binary *binary = resolver->binary;
	struct cfg *code = binary->machine->finds_all_references ? function_cfg(resolver) : NULL;
	bool is_complete = true;

	for (guint i = 0; code && i < cfg_count(code); i++) {
		const struct insn *insn = cfg_insn(code, i);

		if (insn->reference && insn->reference != resolver->start)
			add_choice(binary, insn->reference, choices);
		if (hides_a_choice(binary, insn, choices) || cfg_leaves(code, i))
			is_complete = false;
	}
	if (is_complete && choices->len && !enter_each_other(choices))
		return g_steal_pointer(&choices);
	g_set_error(error, FAILURE, FAILURE_REFUSED,
		    "'%s' is an IFUNC: one of several implementations is chosen when the program "
		    "starts, and they cannot all be identified and told apart",
		    name);
	name_candidates(choices, error);
	return NULL;
}
