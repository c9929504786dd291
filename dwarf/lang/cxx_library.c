/* Names that start with `_M_` are those of libstdc++, and those with two underscores of libc++. */
#include "dwarf/lang/cxx_library.h"

#include "dwarf/lang/cxx_blocks.h"
#include "dwarf/lang/cxx_nodes.h"
#include "dwarf/lang/cxx_variadic.h"
#include "dwarf/lang/nested.h"

#include <string.h>

static bool is_std(const struct value *object, const char *name)
{
	return type_is(object->type, "std::", name);
}

/*
 * libc++ keeps a short string within the object, and a bit says so. Before version 15 that has no
 * name: on a little-endian machine it is the lowest of the first byte, which the size shares.
 */
static bool read_short_or_long(const struct machine *machine, const struct value *object,
			       struct sequence *sequence)
{
	g_autoptr(value) both = nested_member(machine, object, "__rep_ __r_.__value_");
	g_autoptr(value) far = nested_pointer(machine, both, "__l.__data_");
	g_autoptr(value) far_size = nested_number(machine, both, "__l.__size_");
	g_autoptr(value) near = nested_member(machine, both, "__s.__data_");
	g_autoptr(value) near_size = nested_number(machine, both, "__s.__size_");
	g_autoptr(value) is_long = nested_number(machine, both, "__s.__is_long_");

	if (!far || !far_size || !near || !near_size)
		return false;
	if (!is_long) {
		if (machine->big_endian || nested_offset(machine, both->type, "__s.__size_", NULL))
			return false;
		is_long = value_bits(value_ref(near_size), 0, 1);
		near_size = value_bits(near_size, 1, 7);
	}

	struct value *data = value_choose(is_long, value_ref(far),
					  access_address(machine, near, type_target(far->type)));

	sequence->data = value_typed(
		value_explained(data, "is a string of libc++, whose place depends on its length"),
		far->type);
	sequence->length = value_typed(
		value_choose(is_long, value_ref(far_size), value_ref(near_size)), far_size->type);
	return true;
}

/*
 * clang only declares the struct that libstdc++ keeps a string's pointer in. Where that takes just
 * the first word, there is room for nothing else.
 */
static struct value *declared_pointer(const struct machine *machine, const struct value *object)
{
	struct type *holder = NULL, *character = type_parameter(object->type, 0);

	if (!character || nested_offset(machine, object->type, "_M_dataplus", &holder) != 0 ||
	    !holder || !holder->is_opaque ||
	    (object->type->size != machine->word_size &&
	     nested_offset(machine, object->type, "_M_string_length", NULL) != machine->word_size))
		return NULL;
	return access_member(
		machine, object,
		&(struct member){ .type = type_pointer_to(character, machine->word_size) });
}

static bool read_vector(const struct machine *machine, const struct value *object,
			struct sequence *sequence)
{
	g_autoptr(value) end =
		nested_pointer(machine, object, "_M_impl._M_finish __end_ __layout_.__boundary_");

	sequence->data =
		nested_pointer(machine, object, "_M_impl._M_start __begin_ __layout_.__begin_");
	/* libc++ can be configured to keep the size there. */
	sequence->length = nested_number(machine, object, "__layout_.__boundary_");
	if (sequence->length)
		return sequence->data;

	uint64_t size = sequence->data && end ? type_target(end->type)->size : 0;

	if (!size)
		return false;

	struct value *bytes = value_operate(OP_SUBTRACT, value_ref(end), value_ref(sequence->data));

	/* An end before the start is garbage, and not a great many elements. */
	bytes = value_operate(OP_WITHIN, bytes, value_constant(INT64_MAX));
	sequence->length = value_typed(value_operate(OP_DIVIDE, bytes, value_constant(size)),
				       type_integer(sizeof(uint64_t), false));
	return true;
}

/* The N of `array<T, N>` and `span<T, N>`. NULL for std::dynamic_extent. */
static struct value *fixed_length(const struct type *type)
{
	const char *comma = strrchr(type->tag, ',');
	char *end = NULL;
	uint64_t length = comma ? g_ascii_strtoull(comma + 1, &end, 10) : 0;

	return comma && end > comma + 1 && length <= INT32_MAX
		       ? value_typed(value_constant(length), type_integer(sizeof(length), false))
		       : NULL;
}

#define ARRAY_ELEMENTS "_M_elems __elems_"

static bool read_array(const struct machine *machine, const struct value *object,
		       struct sequence *sequence)
{
	g_autoptr(value) elements = nested_member(machine, object, ARRAY_ELEMENTS);
	bool is_array = elements && elements->type->kind == TYPE_ARRAY;

	sequence->length = fixed_length(object->type);
	if (!sequence->length || (!is_array && sequence->length->number))
		return false;
	sequence->data = access_address(
		machine, object, is_array ? type_target(elements->type) : type_integer(1, false));
	return true;
}

static bool read_any(const struct machine *machine, const struct value *object,
		     struct sequence *sequence)
{
	if (is_std(object, "vector"))
		return read_vector(machine, object, sequence);
	if (is_std(object, "array"))
		return read_array(machine, object, sequence);
	if (is_std(object, "span")) {
		sequence->data = nested_pointer(machine, object, "_M_ptr __data_ __data");
		sequence->length =
			nested_number(machine, object, "_M_extent._M_extent_value __size_ __size")
				?: fixed_length(object->type);
		return sequence->data && sequence->length;
	}
	sequence->ends_in_nul = is_std(object, "basic_string");
	sequence->is_text = sequence->ends_in_nul || is_std(object, "basic_string_view");
	if (!sequence->is_text)
		return false;
	if (read_short_or_long(machine, object, sequence))
		return true;
	sequence->data = nested_pointer(machine, object, "_M_dataplus._M_p _M_str __data_ __data")
				 ?: declared_pointer(machine, object);
	sequence->length = nested_number(machine, object, "_M_string_length _M_len __size_ __size");
	/* Under the ABI of before gcc 5, the length, the capacity and a count come before the text.
	 */
	if (sequence->data && !sequence->length && sequence->ends_in_nul &&
	    object->type->size == machine->word_size)
		sequence->length = value_typed(
			value_load(value_add(value_ref(sequence->data), -3LL * machine->word_size),
				   machine->word_size),
			type_integer(machine->word_size, false));
	return sequence->data && sequence->length;
}

bool cxx_library_sequence(const struct machine *machine, const struct value *object,
			  struct sequence *sequence)
{
	if (!read_any(machine, object, sequence))
		return false;
	sequence->is_class = true;
	sequence->is_text &= type_target(sequence->data->type)->size == 1 ||
			     type_target(sequence->data->type)->is_wide_char;
	sequence->ends_in_nul &= type_target(sequence->data->type)->size == 1;
	return true;
}

/* What a unique_ptr or a shared_ptr points to. NULL for anything else. */
static struct value *owned_by(const struct machine *machine, const struct value *object)
{
	g_autoptr(value) pointer =
		is_std(object, "unique_ptr") || is_std(object, "shared_ptr")
			? nested_pointer(
				  machine, object,
				  "_M_t._M_t.^_Head_base<0._M_head_impl _M_ptr __ptr_ __ptr_.__value_")
			: NULL;
	struct type *owned = pointer ? type_parameter(object->type, 0) : NULL;

	if (owned && owned->kind == TYPE_ARRAY)
		return value_typed(value_load(value_ref(pointer), 0),
				   type_array_of(type_target(pointer->type), 0, DISPLAY_NATURAL));
	return pointer ? access_element(machine, pointer, 0) : NULL;
}

/* The caller is to free both either way. */
static bool read_optional(const struct machine *machine, const struct value *object,
			  struct value **is_engaged, struct value **content)
{
	if (!is_std(object, "optional"))
		return false;
	*is_engaged = nested_member(machine, object, "_M_payload._M_engaged __engaged_");
	*content = nested_member(machine, object, "_M_payload._M_payload._M_value __val_");
	return *is_engaged && *content && (*is_engaged)->type->kind == TYPE_BOOL;
}

struct value *cxx_library_dereference(const struct machine *machine, const struct value *object)
{
	g_autoptr(value) is_engaged = NULL;
	g_autoptr(value) content = NULL;

	if (!read_optional(machine, object, &is_engaged, &content))
		return owned_by(machine, object);

	g_autoptr(value) condition = value_extended(is_engaged);

	return value_only_if(content, condition);
}

struct pretty *cxx_library_prettify(const struct machine *machine, const struct value *object,
				    unsigned depth)
{
	g_autoptr(value) is_engaged = NULL;
	g_autoptr(value) content = NULL;
	g_autoptr(value) owned = owned_by(machine, object);

	if (owned)
		return pretty_address(machine, owned);
	if (read_optional(machine, object, &is_engaged, &content)) {
		struct pretty *choice = pretty_choice(g_steal_pointer(&is_engaged));

		pretty_add_case(choice, false, pretty_word("nullopt"));
		pretty_add_case(choice, true, pretty_value(g_steal_pointer(&content)));
		return choice;
	}

	struct value *in_registers = object->kind != VALUE_LOAD && is_std(object, "array")
					     ? nested_member(machine, object, ARRAY_ELEMENTS)
					     : NULL;

	if (in_registers)
		return pretty_value(in_registers);
	return language_prettify_sequence(machine, object)
		       ?: cxx_nodes_prettify(machine, object, depth) ?: cxx_blocks_prettify(machine, object, depth) ?: cxx_variadic_prettify(machine, object);
}
