#include "dwarf/vars/stand_in.h"

#include "dwarf/lang/nested.h"
#include "dwarf/types/dietype.h"
#include "dwarf/vars/local.h"
#include "dwarf/vars/passing.h"

#include <string.h>

/* `future` may be NULL. */
static const struct member *first_state(const struct value *future)
{
	size_t count = 0;
	const struct member *members = future ? type_members(future->type, &count) : NULL;

	for (size_t i = 0; i < count; i++)
		if (members[i].kind == MEMBER_VARIANT &&
		    g_strcmp0(members[i].type->tag, "Unresumed") == 0)
			return &members[i];
	return NULL;
}

/* Typed and unavailable; or NULL. The type stands beside the poll, with this name unless generic.
 */
static struct value *lost_future(const struct site *site)
{
	g_autoptr(GArray) parents = die_parents(site->binary, &site->scope->die);

	if (!parents || !parents->len)
		return NULL;
	die_for_each_child(child, &g_array_index(parents, Dwarf_Die, parents->len - 1))
		if (g_strcmp0(die_name(&child), "{async_fn_env#0}") == 0)
			return value_typed(value_unavailable("is optimised out here"),
					   dietype_at(site->binary, &child, NULL));
	return NULL;
}

/* An inlined poll may have lost its parameter, but not the place of an argument in the future. */
static struct value *around_argument(const struct site *site, const struct value *future)
{
	const struct member *first = first_state(future);
	GArray *variables = scope_variables(site->scope);

	for (guint i = 0; first && i < variables->len; i++) {
		Dwarf_Die *die = &g_array_index(variables, Dwarf_Die, i);
		int64_t offset = die_name(die) ? nested_offset(site->binary->machine, first->type,
							       die_name(die), NULL)
					       : -1;
		g_autoptr(value) argument = offset < 0 ? NULL : local_value(site, die);

		if (argument && argument->kind == VALUE_LOAD && argument->size)
			return value_typed(value_load(value_add(value_ref(argument->left), -offset),
						      future->type->size),
					   future->type);
	}
	return value_ref(future);
}

/* A poll's first parameter is a Pin<&mut> of it. It is an enum, of the states that it can be in. */
static struct value *future_of(const struct site *site)
{
	const struct machine *machine = site->binary->machine;
	GArray *variables = scope_variables(site->scope);

	for (guint i = 0; i < variables->len; i++) {
		Dwarf_Die *die = &g_array_index(variables, Dwarf_Die, i);
		g_autoptr(value) pin =
			dwarf_tag(die) == DW_TAG_formal_parameter ? local_value(site, die) : NULL;
		g_autoptr(value) pointer = nested_pointer(machine, pin, "pointer __pointer");
		g_autoptr(value) future = pointer ? access_element(machine, pointer, 0) : NULL;

		if (future && future->kind != VALUE_UNAVAILABLE)
			return g_steal_pointer(&future);
	}

	g_autoptr(value) lost = lost_future(site);

	return lost ? around_argument(site, lost) : NULL;
}

struct value *stand_in_is_first_poll(const struct site *site)
{
	g_autoptr(value) future = future_of(site);
	const struct member *first = first_state(future);
	struct value *state = first ? access_discriminant(site->binary->machine, future) : NULL;

	return state ? value_operate(OP_EQUAL, state, value_constant(first->discriminant))
		     : value_unavailable("is optimised out here");
}

static GPtrArray *of_first_poll(const struct site *site)
{
	const struct machine *machine = site->binary->machine;
	GPtrArray *variables = variable_array();
	g_autoptr(value) future = future_of(site);
	const struct member *first = first_state(future);
	g_autoptr(value) arguments = first ? access_member(machine, future, first) : NULL;
	size_t count = 0;
	const struct member *members = arguments ? type_members(arguments->type, &count) : NULL;

	for (size_t i = 0; i < count; i++)
		if (members[i].name)
			variable_add(variables, members[i].name,
				     access_member(machine, arguments, &members[i]), true);
	return variables;
}

/* `_ZThn8_` takes 8 from `this`. `_ZTv0_n24_` adds what the vtable has 24 bytes before its start.
 */
static struct value *adjusted(const struct machine *machine, const char *symbol, struct value *self)
{
	char *rest = (char *)symbol + strlen("_ZTh");
	int64_t offsets[2] = { 0 };
	bool is_virtual = g_str_has_prefix(symbol, "_ZTv");

	for (int i = 0; i <= is_virtual; i++, rest++)
		offsets[i] = *rest == 'n' ? -g_ascii_strtoll(rest + 1, &rest, 10)
					  : g_ascii_strtoll(rest, &rest, 10);
	self = value_add(self, offsets[0]);
	if (!is_virtual)
		return self;

	struct value *vtable = value_load(value_ref(self), machine->word_size);

	return value_operate(OP_ADD, self,
			     value_load(value_add(vtable, offsets[1]), machine->word_size));
}

/* gcc may put the whole body in a thunk, and describes none of it. */
static GPtrArray *of_thunk(const struct site *site)
{
	struct binary *binary = site->binary;
	const struct symbol *own = site->function->symbol;
	g_autofree char *name = own ? demangle_thunk_target(own->name) : NULL;
	const struct symbol *symbol = name ? symtab_named(binary_symtab(binary), name, NULL) : NULL;
	struct function *target = symbol ? function_at(binary, symbol->address) : NULL;

	if (!target || !target->root)
		return NULL;

	GPtrArray *variables = passing_by_convention(target);
	struct variable *first = variables->len ? variables->pdata[0] : NULL;

	if (first && g_str_equal(first->name, "this")) {
		struct type *type = first->value->type;

		first->value =
			value_typed(adjusted(binary->machine, own->name, first->value), type);
	}
	return variables;
}

GPtrArray *stand_in_parameters(const struct site *site)
{
	if (site->is_first_poll)
		return of_first_poll(site);
	return !site->scope && site->function && site->role == SITE_ENTRY &&
			       site->pc == site->function->entry
		       ? of_thunk(site)
		       : NULL;
}
