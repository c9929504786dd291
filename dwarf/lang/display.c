#include "dwarf/lang/display.h"

#include "dwarf/lang/access.h"
#include "dwarf/values/arithmetic.h"
#include "dwarf/values/errnos.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

static struct type *number_type(const struct display *row, uint64_t size, bool is_signed,
				struct type *target)
{
	return type_intern((struct type){ .kind = TYPE_INTEGER,
					  .name = (char *)row->name,
					  .size = size,
					  .is_signed = is_signed,
					  .display = row->display,
					  .target = target });
}

/* The row's bytes: those of an integer, a struct or an array, or those that a pointer leads to. */
static struct value *take_bytes(const struct display *row, const struct value *variable,
				struct type *type)
{
	bool is_pointer = variable->type->kind == TYPE_POINTER;
	bool is_in_place = variable->type->size == row->size;

	if (!is_pointer && (is_in_place || (arithmetic_is_integer(variable->type) &&
					    variable->type->size > row->size)))
		return value_typed(value_ref(variable), type);
	if (!is_pointer && (variable->kind != VALUE_LOAD || variable->type->size < row->size))
		return NULL;

	struct value *load =
		value_load(value_ref(is_pointer ? variable : variable->left), row->size);

	return value_typed(variable->in_user_memory ? value_in_user_memory(load) : load, type);
}

static struct value *apply_network_order(const struct display *row, const struct machine *machine,
					 const struct value *variable)
{
	struct type *type = number_type(row, row->size, false, NULL);
	struct value *stored = take_bytes(row, variable, type);

	return stored && !machine->big_endian ? value_typed(value_reversed(stored, row->size), type)
					      : stored;
}

static struct value *apply_ipv4(const struct display *row,
				const struct machine *machine G_GNUC_UNUSED,
				const struct value *variable)
{
	return take_bytes(row, variable, number_type(row, row->size, false, NULL));
}

static struct value *apply_ipv6(const struct display *row,
				const struct machine *machine G_GNUC_UNUSED,
				const struct value *variable)
{
	g_autoptr(value) bytes = take_bytes(
		row, variable, type_array_of(type_integer(1, false), row->size, row->display));

	return bytes && bytes->kind == VALUE_LOAD ? g_steal_pointer(&bytes) : NULL;
}

static int family_of(const struct type *type)
{
	return type->display == DISPLAY_IPV4 ? AF_INET : AF_INET6;
}

static char *describe_address(const struct displayed *what)
{
	uint32_t four = what->number;
	char text[INET6_ADDRSTRLEN];

	return g_strdup(inet_ntop(family_of(what->type), what->bytes.data ?: (const void *)&four,
				  text, sizeof(text)));
}

static struct value *equals_address(const struct machine *machine, const struct value *value,
				    const char *text)
{
	uint8_t bytes[sizeof(struct in6_addr)];
	unsigned unit = MIN(value->type->size, sizeof(uint64_t));

	if (inet_pton(family_of(value->type), text, bytes) != 1)
		return NULL;

	struct value *all = value_constant(1);
	g_autoptr(value) words = value_typed(
		value_ref(value), type_array_of(type_integer(unit, false), value->type->size / unit,
						DISPLAY_NATURAL));

	for (unsigned i = 0; i < words->type->count; i++) {
		g_autoptr(value) word = access_element(machine, words, i);

		all = value_operate(
			OP_BOTH, all,
			value_operate(OP_EQUAL, value_extended(word),
				      value_constant(machine_read(machine, bytes + (size_t)i * unit,
								  unit))));
	}
	return all;
}

/* In an unsigned number or a pointer too, -2 is an error. */
static struct value *apply_errno(const struct display *row,
				 const struct machine *machine G_GNUC_UNUSED,
				 const struct value *variable)
{
	const struct type *own = variable->type;

	if (!arithmetic_is_number(own) || own->kind == TYPE_FLOAT)
		return NULL;
	return value_typed(value_ref(variable), number_type(row, own->size, own->is_signed, NULL));
}

static char *describe_errno(const struct displayed *what)
{
	uint64_t spare = what->type->size < sizeof(int) ? 0 : 64 - 8 * what->type->size;
	int64_t number = (int64_t)(what->number << spare) >> spare;

	return number >= -ERRNOS_MAX && number <= ERRNOS_MAX
		       ? g_strdup(errnos_name((int)ABS(number), true))
		       : NULL;
}

static struct value *equals_errno(const struct machine *machine G_GNUC_UNUSED,
				  const struct value *value, const char *text)
{
	int64_t number = errnos_number(text);
	bool has_sign = value->type->is_signed || value->type->size >= sizeof(int);
	g_autoptr(value) own =
		value_typed(value_ref(value), type_integer(value->type->size, has_sign));

	if (!number)
		return NULL;
	return value_operate(OP_EITHER,
			     value_operate(OP_EQUAL, value_extended(own), value_constant(number)),
			     value_operate(OP_EQUAL, value_extended(own), value_constant(-number)));
}

static struct value *apply_flags(const struct display *row,
				 const struct machine *machine G_GNUC_UNUSED,
				 const struct value *variable)
{
	struct type *own = variable->type;

	if (own->kind != TYPE_ENUM || !arithmetic_is_number(own))
		return NULL;
	return value_typed(value_ref(variable), number_type(row, own->size, false, own));
}

/* A name for several bits, as a mask has, is used only for exactly those. */
static char *describe_flags(const struct displayed *what)
{
	struct type *enumeration = type_target(what->type);
	GString *text = g_string_new(type_enumerator(enumeration, what->number));
	uint64_t unnamed = 0;

	for (uint64_t left = text->len ? 0 : what->number; left; left &= left - 1) {
		const char *name = type_enumerator(enumeration, left & -left);

		if (name)
			g_string_append_printf(text, "%s%s", text->len ? "|" : "", name);
		else
			unnamed |= left & -left;
	}
	if (unnamed || !text->len)
		g_string_append_printf(text, "%s%#" PRIx64, text->len ? "|" : "", unnamed);
	return g_string_free(text, false);
}

/* Its name is not the row's to find: see decode/decoder_read.c. */
static struct value *apply_symbol(const struct display *row, const struct machine *machine,
				  const struct value *variable)
{
	struct type *type = type_intern((struct type){
		.kind = TYPE_POINTER, .size = machine->word_size, .display = row->display });

	if (variable->type->size != machine->word_size || variable->type->kind == TYPE_FLOAT)
		return NULL;
	return value_typed(value_ref(variable), type);
}

/* Likewise. */
static struct value *apply_cgroup(const struct display *row,
				  const struct machine *machine G_GNUC_UNUSED,
				  const struct value *variable)
{
	return arithmetic_is_integer(variable->type) && variable->type->size == row->size
		       ? value_typed(value_ref(variable), number_type(row, row->size, false, NULL))
		       : NULL;
}

static const struct display rows[] = {
	{ "be16", DISPLAY_NATURAL, 2, "2 bytes or more", apply_network_order, NULL, NULL },
	{ "be32", DISPLAY_NATURAL, 4, "4 bytes or more", apply_network_order, NULL, NULL },
	{ "be64", DISPLAY_NATURAL, 8, "8 bytes or more", apply_network_order, NULL, NULL },
	{ "ipv4", DISPLAY_IPV4, 4, "4 bytes or more", apply_ipv4, describe_address,
	  equals_address },
	{ "ipv6", DISPLAY_IPV6, 16, "16 bytes in memory", apply_ipv6, describe_address,
	  equals_address },
	{ "errno", DISPLAY_ERRNO, 0, "an integer", apply_errno, describe_errno, equals_errno },
	{ "flags", DISPLAY_FLAGS, 0, "an enumeration; cast it to one", apply_flags, describe_flags,
	  NULL },
	{ "symbol", DISPLAY_SYMBOL, 0, "as large as an address", apply_symbol, NULL, NULL },
	{ "cgroup", DISPLAY_CGROUP, 8, "an integer of 8 bytes", apply_cgroup, NULL, NULL },
};

const struct display *display_named(const char *name)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(rows); i++)
		if (g_str_equal(rows[i].name, name))
			return &rows[i];
	return NULL;
}

const struct display *display_of(const struct type *type)
{
	for (size_t i = 0; type->display != DISPLAY_NATURAL && i < G_N_ELEMENTS(rows); i++)
		if (rows[i].display == type->display)
			return &rows[i];
	return NULL;
}

struct value *display_apply(const struct display *row, const struct machine *machine,
			    const struct value *variable)
{
	struct value *shown = row->apply(row, machine, variable);

	if (shown)
		return shown;

	g_autofree char *name = type_name(variable->type);

	return value_typed(variable->kind == VALUE_UNAVAILABLE
				   ? value_ref(variable)
				   : value_unavailable("is of type %s, and ':%s' needs %s", name,
						       row->name, row->needs),
			   arithmetic_int());
}
