#include "probe/plan/cast.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/display.h"
#include "dwarf/lang/language.h"
#include "tracefs/fetch.h"

#include <string.h>

static struct value *misfit(const struct value *value, const char *reason)
{
	return value_typed(value_unavailable("%s", reason), value->type ?: type_integer(8, false));
}

static struct type *displayed(unsigned size, enum type_display display)
{
	return type_intern((struct type){ .kind = TYPE_INTEGER, .size = size, .display = display });
}

static struct type *element_type(const struct machine *machine, struct fetch_type type)
{
	if (type.class == FETCH_STRING)
		return type_intern((struct type){ .kind = TYPE_STRING,
						  .size = machine->word_size,
						  .in_user_memory = type.is_user });
	if (type.kernel_only)
		return type_intern((struct type){ .kind = TYPE_POINTER,
						  .size = machine->word_size,
						  .display = DISPLAY_SYMBOL });
	if (type.is_hex || type.is_char)
		return displayed(type.size, type.is_hex ? DISPLAY_HEX : DISPLAY_TEXT);
	return type_integer(type.size, type.is_signed);
}

static struct value *as_element(const struct machine *machine, struct value *value,
				struct fetch_type type)
{
	return value_typed(type.class == FETCH_BITFIELD
				   ? value_bits(value, type.bit_shift, type.bit_width)
				   : value,
			   element_type(machine, type));
}

static struct value *load_from(const struct value *address, uint64_t offset, uint64_t size,
			       bool in_user_memory)
{
	struct value *load = value_load(value_add(value_ref(address), (int64_t)offset), size);

	return in_user_memory ? value_in_user_memory(load) : load;
}

/* What is at `address`. An array of strings is one of pointers. */
static struct value *cast_memory(const struct machine *machine, const struct value *address,
				 bool in_user_memory, struct fetch_type type)
{
	type.is_user |= in_user_memory;

	struct type *element = element_type(machine, type);
	struct type *array = type_array_of(element, type.count, DISPLAY_NATURAL);

	if (!type.count)
		return as_element(machine,
				  type.class == FETCH_STRING
					  ? value_ref(address)
					  : load_from(address, 0, element->size, in_user_memory),
				  type);
	if (type.class != FETCH_BITFIELD)
		return value_typed(load_from(address, 0, array->size, in_user_memory), array);

	GArray *fields = value_piece_array();

	for (uint64_t at = 0; at < array->size; at += element->size)
		value_add_piece(fields,
				as_element(machine,
					   load_from(address, at, element->size, in_user_memory),
					   type),
				8 * element->size);
	return value_typed(value_pieces(fields), array);
}

struct value *cast_fetch(const struct machine *machine, const struct value *fetch, const char *cast)
{
	g_autoptr(GError) error = NULL;
	struct fetch_type type;

	if (fetch->kind == VALUE_UNAVAILABLE)
		return misfit(fetch, fetch->reason);
	if (display_named(cast)) {
		g_autoptr(value) word =
			value_typed(value_ref(fetch), type_integer(machine->word_size, false));
		g_autoptr(value) address = fetch->kind == VALUE_LOAD && display_named(cast)->size
						   ? access_address(machine, word, word->type)
						   : NULL;

		return display_apply(display_named(cast), machine, address ?: word);
	}
	if (!fetch_parse_type(cast, &type, &error))
		return misfit(fetch, "cannot take that type");
	if (type.class == FETCH_SYMBOL_NAME || type.class == FETCH_FILE_NAME)
		return value_typed(value_ref(fetch),
				   type_intern((struct type){ .kind = TYPE_OTHER,
							      .name = (char *)cast,
							      .display = DISPLAY_BY_KERNEL }));
	if (!cast)
		type.size = machine->word_size;
	if (fetch->kind == VALUE_LOAD)
		return cast_memory(machine, fetch->left, fetch->in_user_memory, type);
	return type.count ? misfit(fetch, "is not in memory, where arrays are read")
			  : as_element(machine, value_ref(fetch), type);
}

static bool has_bytes(struct type *type)
{
	return (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) &&
	       (type_target(type)->kind == TYPE_INTEGER || type_target(type)->kind == TYPE_ENUM) &&
	       type_target(type)->size == 1;
}

bool cast_has_bytes(const struct machine *machine, const struct value *variable)
{
	g_auto(sequence) elements = { 0 };

	if (language_find_sequence(machine, variable, &elements))
		return elements.is_text || has_bytes(elements.data->type);
	return has_bytes(variable->type);
}

bool cast_check_string(const struct machine *machine, struct type *type, GError **error)
{
	g_autofree char *name = type_name(type);

	if (type->is_opaque || (type->kind == TYPE_REFERENCE && type_target(type)->is_opaque))
		return fail(
			error,
			"is of type %s, which the debug info only declares\nwith clang, build it with -fstandalone-debug",
			name);
	return type == type_integer(machine->word_size, type->is_signed) || has_bytes(type) ||
	       (type->kind == TYPE_POINTER && type_target(type)->kind == TYPE_VOID) ||
	       fail(error, "is of type %s, and a string needs a pointer to or an array of char",
		    name);
}

/* All the bytes of a slice, a language's sequence or an array, as one text. Else NULL. */
static struct value *as_one_text(const struct machine *machine, const struct value *variable,
				 enum type_display display)
{
	g_auto(sequence) elements = { 0 };
	struct type *type = variable->type;
	g_autoptr(value) slice = NULL;

	if (language_find_sequence(machine, variable, &elements)) {
		type = elements.data->type;
		slice = language_slice(&elements, type);
	} else if (variable->kind == VALUE_SLICE) {
		slice = value_ref(variable);
	} else if (display == DISPLAY_HEX && type->kind == TYPE_ARRAY && type->count &&
		   variable->kind == VALUE_LOAD) {
		slice = value_slice(value_ref(variable->left), value_constant(type->count));
		slice = variable->in_user_memory ? value_in_user_memory(slice) : slice;
	} else if (display == DISPLAY_TEXT && type_target(type)->is_wide_char &&
		   (type->kind == TYPE_POINTER ||
		    (type->kind == TYPE_ARRAY && variable->kind == VALUE_LOAD))) {
		slice = value_slice(
			value_ref(type->kind == TYPE_POINTER ? variable : variable->left),
			value_constant(LANGUAGE_UP_TO_NUL | type->count));
	}
	if (!slice)
		return NULL;
	if (type_target(type)->is_wide_char && display == DISPLAY_TEXT)
		return value_typed(g_steal_pointer(&slice), language_text_type(type));
	if (type_target(type)->is_wide_char || (!has_bytes(type) && !elements.is_text))
		return misfit(variable, "has elements that are not bytes");
	return value_typed(g_steal_pointer(&slice),
			   type_array_of(type_integer(1, false), 0, display));
}

static struct value *cast_string(const struct machine *machine, const struct value *variable,
				 struct fetch_type type)
{
	struct value *counted = as_one_text(machine, variable, DISPLAY_TEXT);
	g_autoptr(GError) error = NULL;

	if (counted)
		return type.is_user ? value_in_user_memory(counted) : counted;
	if (!cast_check_string(machine, variable->type, &error))
		return misfit(variable, error->message);
	if (variable->type->kind != TYPE_ARRAY)
		return cast_memory(machine, variable, variable->in_user_memory, type);
	return variable->kind == VALUE_LOAD
		       ? cast_memory(machine, variable->left, variable->in_user_memory, type)
		       : value_ref(variable);
}

/* The bytes beyond a variable are not its own, so a wider cast keeps its size. */
static struct type *number_type(const struct type *own, char letter, uint64_t size)
{
	bool is_signed = letter == 's' && (size <= own->size || own->is_signed);

	size = MIN(size, own->size ?: size);
	if (size > sizeof(uint64_t) || !size || (size & (size - 1)))
		return NULL;
	if (letter != 'x')
		return type_integer(size, is_signed);
	return own->kind == TYPE_POINTER
		       ? type_intern((struct type){ .kind = TYPE_POINTER, .size = size })
		       : displayed(size, DISPLAY_HEX);
}

/* `size` is 0 for a bare letter, which on an array applies to each element. */
static struct value *cast_number(const struct value *variable, char letter, unsigned size)
{
	struct type *own = variable->type;
	bool is_for_elements = own->kind == TYPE_ARRAY && !size;
	struct type *number = is_for_elements ? type_target(own) : own;
	struct type *type = number_type(number, letter, size ?: number->size);

	if (!type || (variable->kind == VALUE_SLICE && !is_for_elements))
		return misfit(variable, "is not of a size that a number has");
	if (is_for_elements)
		return value_typed(value_ref(variable),
				   type_array_of(type, own->count, DISPLAY_NATURAL));
	if (variable->kind == VALUE_LOAD && (own->kind == TYPE_ARRAY || own->kind == TYPE_STRUCT))
		return value_typed(
			load_from(variable->left, 0, type->size, variable->in_user_memory), type);
	return value_typed(value_ref(variable), type);
}

struct value *cast_variable(const struct machine *machine, const struct value *variable,
			    const char *cast)
{
	struct fetch_type type = { 0 };

	if (display_named(cast))
		return display_apply(display_named(cast), machine, variable);
	if (g_str_equal(cast, "hex"))
		return as_one_text(machine, variable, DISPLAY_HEX)
			       ?: misfit(variable,
					 "has no length, which ':hex' needs; take a slice, as in buf[0:len]");
	if (cast[1] && !fetch_parse_type(cast, &type, NULL))
		return misfit(variable, "cannot take that type");
	if (!cast[1] || (g_ascii_isdigit(cast[1]) && strchr("sux", *cast) && !type.count))
		return cast_number(variable, *cast, type.size);
	if (type.class == FETCH_STRING && !type.count)
		return cast_string(machine, variable, type);
	/* An array type reads on from where a pointer points, as a string does. */
	if (type.count && variable->type->kind == TYPE_POINTER)
		return cast_memory(machine, variable, variable->in_user_memory, type);
	if (type.count && type.class == FETCH_NUMBER && variable->type->size &&
	    (uint64_t)type.size * type.count > variable->type->size)
		return misfit(variable, "is smaller than that array");
	return cast_fetch(machine, variable, cast);
}
