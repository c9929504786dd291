#include "dwarf/vars/variable.h"

#include "dwarf/arch/abi.h"
#include "dwarf/base/closest.h"
#include "dwarf/lang/access.h"
#include "dwarf/types/btf.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/global.h"
#include "dwarf/vars/local.h"
#include "dwarf/vars/location.h"
#include "dwarf/vars/member.h"
#include "dwarf/vars/stand_in.h"
#include "dwarf/vars/tls.h"
#include "dwarf/vars/visibility.h"

#include <string.h>

static struct value *evaluate(const struct site *site, struct variable *variable)
{
	Dwarf_Die *die = &variable->die;
	const char *why = visibility_why_ambiguous(site, variable);

	if (why)
		return value_typed(value_unavailable("is ambiguous: %s", why),
				   dietype_of(site->binary, die));
	if (!variable->scope ||
	    (dwarf_tag(die) == DW_TAG_variable && !dwarf_hasattr_integrate(die, DW_AT_location)))
		return global_of_declaration(site, die);

	g_autoptr(value) value = local_value(site, die);

	return (die_name(die) ?: "")[0] == '&' ? access_element(site->binary->machine, value, 0)
					       : g_steal_pointer(&value);
}

static bool explain_no_scope(const struct site *site, GError **error)
{
	g_autofree char *label = site_label(site);

	if (binary_debuginfo(site->binary, error))
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the debug info does not describe the code at %s\n%s", label,
			    binary_debuginfo_gap(site->binary)
				    ?: "registers can still be recorded, by their names");
	return false;
}

bool variable_check_described(const struct site *site, GError **error)
{
	if (!binary_has_only_go_table(site->binary, error))
		return site->scope || explain_no_scope(site, error);
	failure_hint(error, "Go's own table names no variables; "
			    "probe-spec(7) says which registers hold arguments and results");
	return false;
}

static GPtrArray *btf_parameters(const struct site *site, GError **error)
{
	const struct machine *machine = site->binary->machine;
	g_auto(prototype) prototype = { 0 };

	if (!btf_prototype(site->function, site->name, &prototype, error))
		return NULL;

	GPtrArray *variables = variable_array();
	struct signature call = { prototype.result, (struct type *const *)prototype.types->pdata,
				  .is_kernel = true };

	for (call.count = 1; call.count <= prototype.types->len; call.count++) {
		struct value *place =
			site->role == SITE_RETURN
				? value_unavailable(
					  "is gone when the function returns; --trace keeps a parameter that you name")
			: site->pc != site->function->entry
				? value_unavailable(
					  "is known only at the function's entry, without the kernel's debug info")
				: abi_parameter(machine, &call);

		variable_add(variables, prototype.names->pdata[call.count - 1],
			     access_whole(machine, place, call.parameters[call.count - 1]), true);
	}
	return variables;
}

static GPtrArray *visible(const struct site *site, bool with_globals, GError **error)
{
	GPtrArray *stand_ins = stand_in_parameters(site);

	if (stand_ins)
		return stand_ins;
	if (!site->scope && site->binary->btf_path && !binary_debuginfo(site->binary, NULL))
		return btf_parameters(site, error);
	if (!variable_check_described(site, error))
		return NULL;

	return visibility_collect(site, with_globals);
}

/* Takes over `found`. Each twin's debug info may hold only on its own way to the site. */
static struct value *agreed_with_twin(const struct site *site, const char *name,
				      struct value *found)
{
	if (!found || !site->twin || found->kind == VALUE_UNAVAILABLE)
		return found;

	g_autoptr(value) own = found;
	g_autoptr(value) other = variable_find(site->twin, name, NULL);

	if (value_equal(own, other))
		return g_steal_pointer(&own);
	return value_typed(
		value_unavailable(
			"differs between the calls whose code the compiler has merged here"),
		own->type);
}

GPtrArray *variable_list(const struct site *site, bool with_globals, GError **error)
{
	GPtrArray *variables = visible(site, with_globals, error);

	for (guint i = 0; variables && i < variables->len; i++) {
		struct variable *variable = variables->pdata[i];

		variable->value =
			variable->value
				?: agreed_with_twin(site, variable->name, evaluate(site, variable));
	}
	return variables;
}

static struct variable *named(const GPtrArray *variables, const char *name)
{
	for (guint i = 0; i < variables->len; i++)
		if (strcmp(((struct variable *)variables->pdata[i])->name, name) == 0)
			return variables->pdata[i];
	return NULL;
}

static struct value *static_of(const struct site *site, Dwarf_Die *parent, const char *name)
{
	if (dwarf_tag(parent) == DW_TAG_class_type || dwarf_tag(parent) == DW_TAG_structure_type) {
		g_autoptr(value) nothing =
			value_typed(value_unavailable("is a member, and there is no object here"),
				    dietype_at(site->binary, parent, &site->scope->die));

		return member_find(site, nothing, name, NULL);
	}
	if (dwarf_tag(parent) == DW_TAG_namespace)
		return NULL;
	die_for_each_child(child, parent) {
		if ((dwarf_tag(&child) != DW_TAG_variable &&
		     dwarf_tag(&child) != DW_TAG_formal_parameter) ||
		    g_strcmp0(die_name(&child), name) != 0)
			continue;
		if (location_is_static(&child) || !dwarf_hasattr(&child, DW_AT_location))
			return global_of_declaration(site, &child);
		return value_typed(value_unavailable("belongs to the function around this one"),
				   dietype_of(site->binary, &child));
	}
	return NULL;
}

/* A static method sees its class's statics, and a lambda those of the function that it is in. */
static struct value *in_enclosing_scopes(const struct site *site, const char *name)
{
	Dwarf_Die *function = &scope_instance(site->scope)->die;
	g_autoptr(GArray) parents = die_language(function)->has_class_scopes
					    ? die_parents(site->binary, function)
					    : NULL;
	struct value *found = NULL;

	for (guint i = parents ? parents->len : 0; !found && i-- > 0;)
		found = static_of(site, &g_array_index(parents, Dwarf_Die, i), name);
	return found;
}

static struct value *global_unless_captured(const struct site *site, const char *name)
{
	g_autoptr(value) global = global_find(site, name);

	if (!global || strchr(name, '.') || visibility_is_complete(site))
		return g_steal_pointer(&global);
	return value_typed(
		value_unavailable(
			"is ambiguous: the debug info does not say what this closure captures; name a global with its package"),
		global->type);
}

static struct value *outside_function(const struct site *site, const GPtrArray *locals,
				      const char *name)
{
	struct variable *object = named(locals, "this");
	g_autoptr(value) self = !object		? NULL
				: object->value ? value_ref(object->value)
				: die_flag(&object->die, DW_AT_artificial) ? evaluate(site, object)
									   : NULL;
	struct value *member = self ? member_find(site, self, name, NULL) : NULL;

	return member ?: !site->scope ? NULL : in_enclosing_scopes(site, name) ?: global_unless_captured(site, name);
}

static void explain_unknown(const struct site *site, const GPtrArray *locals, const char *name,
			    GError **error)
{
	g_autofree char *label = site_label(site);
	g_autofree char *place = NULL;
	struct closest *closest = closest_new(name);
	struct site_description where;

	site_describe(site, &where);
	g_free(where.function);
	if (where.file)
		place = g_strdup_printf(" (%s:%u)", where.file->name, where.line);
	g_set_error(error, FAILURE, FAILURE_REFUSED, "'%s' is not a variable at %s%s", name, label,
		    place ?: "");
	for (guint i = 0; i < locals->len; i++)
		closest_offer(closest, ((struct variable *)locals->pdata[i])->name);
	closest_hint(closest, error);
}

static struct value *outside_code(const struct site *site, const char *name, GError **error)
{
	bool is_described = binary_debuginfo(site->binary, error);
	struct value *found = is_described ? global_find(site, name) : NULL;

	if (is_described && !found)
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "'%s' is not a global variable of %s", name, site->binary->path);
	if (!found && symtab_named(binary_symtab(site->binary), name, NULL))
		failure_hint(error, "it has a symbol, which can be read with a type, as in @%s:s32",
			     name);
	if (!found)
		failure_hint(error,
			     site->binary->kind == BINARY_USER
				     ? "for a library's variable, name that library with -x"
				     : "for a program's variable, name the program with -x or -p");
	return found;
}

struct value *variable_find(const struct site *site, const char *name, GError **error)
{
	if (site->is_outside_code)
		return outside_code(site, name, error);

	g_autoptr(GError) failure = NULL;
	g_autoptr(GPtrArray) locals = visible(site, false, &failure);
	struct value *number = g_str_equal(name, "errno") && !(locals && named(locals, name))
				       ? tls_errno(site->binary)
				       : NULL;

	if (number)
		return number;
	if (!locals) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}

	struct variable *local = named(locals, name);

	if (local && local->value)
		return value_ref(local->value);

	bool is_in_scope =
		local && (local->is_parameter || !visibility_is_declared_later(site, &local->die));
	struct value *outer = is_in_scope ? NULL : outside_function(site, locals, name);

	if (!outer && !local && error)
		explain_unknown(site, locals, name, error);
	return agreed_with_twin(site, name, outer ?: local ? evaluate(site, local) : NULL);
}

bool variable_is_constant_text(struct variable *variable)
{
	struct type *type = variable->value->type;
	Dwarf_Die declared, pointer, target;

	return type->kind == TYPE_POINTER && g_strcmp0(type_target(type)->name, "char") == 0 &&
	       variable->die.addr && die_follow(&variable->die, DW_AT_type, &declared) &&
	       dwarf_peel_type(&declared, &pointer) == 0 &&
	       die_follow(&pointer, DW_AT_type, &target) && dwarf_tag(&target) == DW_TAG_const_type;
}

GArray *variable_ranges(const struct site *site, const struct variable *variable,
			variable_judge accepts, void *data)
{
	GArray *accepted = g_array_new(false, false, sizeof(struct range));
	struct variable copy = *variable;
	g_autoptr(GArray) listed = variable->die.addr ? location_ranges(site, &copy.die) : NULL;
	const GArray *ranges = listed
				       ?: variable->scope ? variable->scope->ranges
							  : site->function->ranges;

	for (guint i = 0; variable->die.addr && i < ranges->len; i++) {
		struct range range = g_array_index(ranges, struct range, i);
		struct site there = { .binary = site->binary,
				      .function = site->function,
				      .scope = site->scope,
				      .role = SITE_OFFSET,
				      .address = range.start,
				      .pc = range.start };

		if (!function_holds(site->function, range.start))
			continue;

		g_autoptr(value) value =
			listed ? evaluate(&there, &copy) : value_ref(variable->value);

		if (accepts(listed ? &there : site, value, data))
			g_array_append_val(accepted, range);
	}
	return accepted;
}
