/*
 * Go's DWARF lists a function's results among its parameters, but in optimised code it gives them
 * no place at a return. Their types are enough to work that out.
 */
#include "dwarf/vars/go_values.h"

#include "dwarf/arch/go_abi.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/frame.h"

#include <string.h>

#define NOT_BY_REGISTERS "code that is not known to follow Go's convention of registers"

/*
 * Assembly, the functions that cgo generates, and all code before Go 1.17 (on aarch64, 1.18) use
 * the stack instead, and on x86-64 may use the goroutine's register for something else. A symbol
 * says so by `.abi0`, but the runtime's table gives a wrapper just the name of its function.
 */
bool go_values_follows_convention(struct function *function)
{
	const GArray *rows = function_rows(function);
	const struct source_file *file =
		rows->len ? function_row_file(function, &g_array_index(rows, struct line_row, 0))
			  : NULL;
	const char *name = function->symbol ? function->symbol->name : "";
	unsigned namesakes = 0;

	if (!function->root || !function->binary->machine->go.integers.size)
		return false;
	if (dwarf_hasattr(&function->root->die, DW_AT_trampoline))
		symtab_named(binary_symtab(function->binary), name, &namesakes);
	return function->role != ROLE_STUB && namesakes < 2 &&
	       !(file && g_str_has_suffix(file->path, ".s")) && !strstr(name, "._Cfunc_") &&
	       !strstr(name, "._C2func_") && strstr(die_producer(&function->root->die), "regabi");
}

/* Older Go omits from its DWARF a parameter named `_`. The runtime knows what they all take. */
static bool has_all_parameters(struct function *function, const struct go_abi *call)
{
	const struct moduledata *module = binary_go_module(function->binary);
	struct pclntab_function record;

	return module && pclntab_function_at(&module->table, function->start, &record) &&
	       record.argument_size == go_abi_size(call);
}

static struct value *on_stack(const struct site *site, uint64_t offset, const struct type *type)
{
	struct value *cfa = site->role == SITE_RETURN
				    ? value_register(site->binary->machine->stack_pointer)
				    : frame_cfa(site);

	return value_load(value_add(cfa, (int64_t)offset), type->size);
}

static void add_result(const struct site *site, struct go_abi *call, Dwarf_Die *die,
		       struct type *type, GPtrArray *results)
{
	const char *own = die_name(die) ?: "~";
	g_autofree char *name = own[0] == '~' || g_str_equal(own, "_")
					? g_strdup_printf("r%u", results->len)
					: g_strdup(own + (own[0] == '&'));
	uint64_t offset = 0;
	struct value *place =
		go_abi_add_result(call, type, &offset) ?: on_stack(site, offset, type);

	variable_add(results, name, access_whole(call->machine, place, type), false)->die = *die;
}

static void withhold_stacked(GPtrArray *results)
{
	for (guint i = 0; i < results->len; i++) {
		struct variable *result = results->pdata[i];
		struct value *value = result->value;

		if (value->kind != VALUE_LOAD || !value->type->size)
			continue;
		result->value = value_typed(
			value_unavailable(
				"is on the stack, behind parameters that the debug info may leave out"),
			value->type);
		value_unref(value);
	}
}

static bool check_site(const struct site *site, GError **error)
{
	if (!site->function || !function_language(site->function)->has_result_parameters)
		return fail(error, "$results is for Go\n$retval is the result in other languages");
	if (!site_role_is_return(site->role))
		return fail(error, "$results exists only at a %%return");
	return variable_check_described(site, error) &&
	       (go_values_follows_convention(site->function) ||
		fail(error, "cannot record the results of '%s': it is " NOT_BY_REGISTERS,
		     site->name));
}

GPtrArray *go_values_results(const struct site *site, GError **error)
{
	if (!check_site(site, error))
		return NULL;

	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	struct go_abi call = { .machine = site->binary->machine };
	GPtrArray *results = variable_array();

	die_for_each_child(child, &site->function->root->die) {
		const char *name = die_name(&child) ?: "_";
		/* One that has moved to the heap is `&name`, but is passed like any other. */
		bool has_moved = name[0] == '&';

		/* A function that defers a call lists its results twice. */
		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    (!g_str_equal(name, "_") && !g_hash_table_add(seen, (char *)name + has_moved)))
			continue;

		struct type *type = dietype_of(site->binary, &child);

		type = has_moved ? type_target(type) : type;
		if (die_flag(&child, DW_AT_variable_parameter))
			add_result(site, &call, &child, type, results);
		else
			go_abi_add_parameter(&call, type);
	}
	if (call.stack_size && !has_all_parameters(site->function, &call))
		withhold_stacked(results);
	return results;
}

struct value *go_values_result(const struct site *site, const char *name)
{
	g_autoptr(GPtrArray) results = go_values_results(site, NULL);

	for (guint i = 0; results && i < results->len; i++) {
		struct variable *result = results->pdata[i];

		if (g_strcmp0(die_name(&result->die), name) == 0)
			return value_ref(result->value);
		if (!g_str_equal(result->name, name))
			continue;

		/* `r0` may also be the name of a variable. */
		g_autoptr(value) other = (die_name(&result->die) ?: "~")[0] == '&'
						 ? NULL
						 : variable_find(site, name, NULL);

		return other ? NULL : value_ref(result->value);
	}
	return NULL;
}

static bool described_goid_offset(struct binary *binary, uint64_t *offset)
{
	g_autoptr(GArray) refs = index_types(debuginfo_index(binary->debuginfo), "g");

	for (guint i = 0; i < refs->len; i++) {
		Dwarf_Die die;
		size_t count;

		if (!debuginfo_die(binary->debuginfo, g_array_index(refs, die_ref, i), &die) ||
		    g_strcmp0(die_name(&die), "runtime.g") != 0)
			continue;

		const struct member *members = type_members(dietype_at(binary, &die, NULL), &count);

		for (size_t m = 0; m < count; m++) {
			*offset = members[m].bit_offset / 8;
			if (g_strcmp0(members[m].name, "goid") == 0)
				return true;
		}
	}
	return false;
}

static void *find_goid_offset(struct binary *binary)
{
	uint64_t offset = 0;
	bool is_found = described_goid_offset(binary, &offset) ||
			(binary_go_module(binary) &&
			 moduledata_goid_offset(binary_go_module(binary), &offset));

	return is_found ? g_memdup2(&offset, sizeof(offset)) : NULL;
}

static struct value *goid_at(const struct site *site)
{
	if (!site->function || !function_language(site->function)->moves_stacks)
		return value_unavailable("exists only in Go");
	if (!go_values_follows_convention(site->function))
		return value_unavailable("cannot be found in " NOT_BY_REGISTERS);

	const uint64_t *offset = binary_part(site->binary, find_goid_offset, g_free);

	if (!offset)
		return value_unavailable(
			"is in the type runtime.g, which the file does not describe");
	return value_load(
		value_add(value_register(site->binary->machine->go.goroutine), (int64_t)*offset),
		sizeof(uint64_t));
}

struct value *go_values_goid(const struct site *site)
{
	return value_typed(goid_at(site), type_integer(sizeof(uint64_t), true));
}
