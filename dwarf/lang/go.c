/* The table of Go. */
#include "dwarf/lang/go_interface.h"
#include "dwarf/lang/go_map.h"
#include "dwarf/lang/go_pieces.h"
#include "dwarf/lang/language.h"
#include "dwarf/lang/nested.h"

#include <dwarf.h>

static bool read_sequence(const struct machine *machine, const struct value *object,
			  struct sequence *sequence)
{
	/* A named string type, and the shape of one in generic code, are structs like `string`. */
	if (!language_read_pair(machine, object, "str", "len", sequence))
		return language_read_pair(machine, object, "array", "len", sequence);
	sequence->is_text = type_target(sequence->data->type)->size == 1;
	return true;
}

/* That of a nil channel is 0. */
static struct value *length_of_channel(const struct machine *machine, const struct value *object)
{
	if (object->type->kind != TYPE_POINTER ||
	    !g_str_has_prefix(type_target(object->type)->tag ?: "", "hchan<"))
		return NULL;

	g_autoptr(value) channel = access_element(machine, object, 0);
	struct value *count = nested_number(machine, channel, "qcount");

	return count ? value_operate(OP_IF, value_ref(object), count) : NULL;
}

static struct pretty *prettify(const struct machine *machine, const struct value *object,
			       unsigned depth)
{
	static const struct notation fields = { "{", " ", "}", .binder = ":" };

	if (object->type->kind == TYPE_POINTER)
		return go_map_prettify(machine, object, depth);
	if (object->type->kind != TYPE_STRUCT)
		return NULL;
	return language_prettify_sequence(machine, object)
		       ?: go_interface_prettify(machine, object)
		       ?: pretty_members(machine, object, PRETTY_RECORD, &fields);
}

/* The Go specification, "Index expressions": for a pointer to an array, a[x] is (*a)[x]. */
static enum indexing indexing(struct type *pointer)
{
	struct type *target = type_target(pointer);

	return target->kind == TYPE_ARRAY || target->kind == TYPE_STRUCT ? INDEXING_TARGET
									 : INDEXING_NEIGHBOURS;
}

const struct language go_language = {
	.name = "Go",
	.dwarf_codes = (const uint16_t[]){ DW_LANG_Go, 0 },
	.debug_advice = "build it without -s and -w in -ldflags",
	.has_packages = true,
	.has_one_definition = true,
	.has_exceptions = true,
	.has_abi_wrappers = true,
	.moves_stacks = true,
	.has_result_parameters = true,
	.has_own_compiler = true,
	.has_function_values = true,
	.mend_location = go_pieces_mend,
	.indexing = indexing,
	.read_sequence = read_sequence,
	.length = length_of_channel,
	.prettify = prettify,
	.array_notation = &(const struct notation){ "[", " ", .close = "]" },
};
