#include "dwarf/lang/rust_library.h"

#include "dwarf/lang/nested.h"

#include <string.h>

#define MAX_NESTING 8
#define MAX_MEMBERS 4

/* A Vec has its pointer and its length some levels down, and not in every release the same. */
static struct value *find_within(const struct machine *machine, const struct value *object,
				 bool pointer, unsigned depth)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);

	for (size_t i = 0; depth < MAX_NESTING && i < MIN(count, MAX_MEMBERS); i++) {
		g_autoptr(value) part = access_member(machine, object, &members[i]);
		struct value *inner;

		if (pointer ? part->type->kind == TYPE_POINTER
			    : g_strcmp0(members[i].name, "len") == 0)
			return g_steal_pointer(&part);
		if (part->type->kind == TYPE_STRUCT &&
		    (inner = find_within(machine, part, pointer, depth + 1)))
			return inner;
	}
	return NULL;
}

/* What the name of a reference, a raw pointer or a box says that it points to; else NULL. */
static const char *pointee_name(const char *name)
{
	static const char *const prefixes[] = { "&mut ", "&", "*const ", "*mut ",
						"alloc::boxed::Box<" };

	for (size_t i = 0; name && i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return name + strlen(prefixes[i]);
	return NULL;
}

static bool names(const char *text, const char *name)
{
	return text && g_str_has_prefix(text, name) && strchr(",>", text[strlen(name)]);
}

static bool names_path(const char *text)
{
	return names(text, "std::path::Path") || names(text, "std::ffi::os_str::OsStr");
}

/* The pointer of an Rc or an Arc, to the counts and the value after them. NULL for any other. */
static struct value *counted_pointer(const struct machine *machine, const struct value *object)
{
	return type_is(object->type, "alloc::", "Rc") || type_is(object->type, "alloc::", "Arc")
		       ? nested_member(machine, object, "ptr.pointer")
		       : NULL;
}

static struct value *counted_value(const struct machine *machine, const struct value *pointer)
{
	g_autoptr(value) inner = access_element(machine, pointer, 0);

	return nested_member(machine, inner, "value data");
}

/* Of an Rc<str> or an Rc<[T]>. rustc gives the value the type of one element. */
static bool read_counted(const struct machine *machine, const struct value *object,
			 struct sequence *sequence)
{
	g_autoptr(value) wide = counted_pointer(machine, object);
	const char *parameter = wide ? strchr(object->type->tag, '<') : NULL;

	if (!parameter || (parameter[1] != '[' && !names(parameter + 1, "str")))
		return false;

	g_autoptr(value) pointer = nested_pointer(machine, wide, "data_ptr");
	g_autoptr(value) first = pointer ? counted_value(machine, pointer) : NULL;

	sequence->is_text = parameter[1] != '[';
	sequence->data = first ? access_address(machine, first, first->type) : NULL;
	sequence->length = nested_number(machine, wide, "length");
	return sequence->data && sequence->length;
}

static void set_element(const struct machine *machine, struct sequence *sequence,
			struct type *element)
{
	sequence->data = value_typed(sequence->data, type_pointer_to(element, machine->word_size));
}

bool rust_library_sequence(const struct machine *machine, const struct value *object,
			   struct sequence *sequence)
{
	const struct type *type = object->type;
	const char *pointee = pointee_name(type->name);
	bool is_path = names_path(pointee) || type_is(type, "std::", "PathBuf") ||
		       type_is(type, "std::", "OsString");
	bool is_string = names(pointee, "str") || g_strcmp0(type->name, "String") == 0;
	struct type *element = is_path				 ? type_integer(1, false)
			       : type_is(type, "alloc::", "Vec") ? type_parameter(type, 0)
								 : NULL;

	sequence->is_text = is_string || is_path;
	sequence->is_class = !is_string;
	if (!language_read_pair(machine, object, "data_ptr", "length", sequence)) {
		if (!is_string && !element)
			return read_counted(machine, object, sequence);
		sequence->data = find_within(machine, object, true, 0);
		sequence->length = find_within(machine, object, false, 0);
		if (!sequence->data || !sequence->length)
			return false;
	}
	/* Since Rust 1.82 a Vec's pointer is one to bytes, whatever the elements are. */
	if (element)
		set_element(machine, sequence, element);
	return true;
}

struct value *rust_library_dereference(const struct machine *machine, const struct value *object)
{
	g_autoptr(value) pointer = counted_pointer(machine, object);

	return pointer && pointer->type->kind == TYPE_POINTER ? counted_value(machine, pointer)
							      : NULL;
}

/*
 * hashbrown has a control byte for each slot, whose top bit is clear if that is in use. The slots
 * lie below the control bytes, in reverse order. A table that has just grown is 7/16 full.
 */
static struct iterator *walk_slots(const struct machine *machine, struct value *count,
				   struct value *control, struct value *mask, uint64_t size,
				   unsigned depth)
{
	enum {
		CONTROL = ITERATOR_OWN,
		END,
		BYTES,
		SLOTS /* that the step passes */
	};
	struct iterator *walk = iterator_new(depth, count);

	walk->steps_per_element = 3;
	walk->spare_steps = 16;
	walk->may_be_sparse = true;
	iterator_start(walk, CONTROL, control);
	iterator_start(walk, ITERATOR_ELEMENT, iterator_get(walk, CONTROL));
	iterator_start(walk, END,
		       value_operate(OP_ADD, iterator_get(walk, CONTROL), value_add(mask, 1)));

	const uint64_t top_bits = 0x8080808080808080;

	/* A group's worth of bytes follows the last. */
	iterator_step(walk, BYTES,
		      value_load(value_operate(OP_WITHIN, iterator_get(walk, CONTROL),
					       iterator_get(walk, END)),
				 sizeof(top_bits)));

	struct value *are_empty = value_operate(
		OP_EQUAL,
		value_operate(OP_AND, iterator_get(walk, BYTES), value_constant(top_bits)),
		value_constant(top_bits));

	iterator_step(walk, ITERATOR_FOUND,
		      value_operate(OP_XOR,
				    value_bits(iterator_get(walk, BYTES),
					       machine->big_endian ? 63 : 7, 1),
				    value_constant(1)));
	iterator_step(walk, SLOTS,
		      value_add(value_operate(OP_MULTIPLY, are_empty,
					      value_constant(sizeof(top_bits) - 1)),
				1));
	iterator_step(walk, ITERATOR_ELEMENT,
		      value_operate(OP_SUBTRACT, iterator_get(walk, ITERATOR_ELEMENT),
				    value_operate(OP_MULTIPLY, iterator_get(walk, SLOTS),
						  value_constant(size))));
	iterator_step(
		walk, CONTROL,
		value_operate(OP_ADD, iterator_get(walk, CONTROL), iterator_get(walk, SLOTS)));
	return walk;
}

static struct pretty *table_of(const struct machine *machine, const struct value *object,
			       unsigned depth)
{
	static const struct notation braces = { "{", ", ", .close = "}" };
	static const struct notation entry = { "", ": ", .close = "" };
	bool is_set = type_is(object->type, "std::", "HashSet");
	g_autoptr(value) table =
		is_set || type_is(object->type, "std::", "HashMap")
			? nested_member(machine, object, "base.table base.map.table")
			: NULL;
	g_autoptr(value) count = nested_number(machine, table, "table.items");
	g_autoptr(value) mask = nested_number(machine, table, "table.bucket_mask");
	g_autoptr(value) control = nested_pointer(machine, table, "table.ctrl.pointer");
	struct type *slot =
		table && count && mask && control ? type_parameter(table->type, 0) : NULL;

	if (!slot)
		return NULL;

	g_autoptr(iterator) walk = walk_slots(machine, value_ref(count), value_ref(control),
					      value_ref(mask), slot->size, depth);
	g_autoptr(value) pair = iterator_object(walk, ITERATOR_ELEMENT, slot);
	g_autoptr(value) key = nested_member(machine, pair, "__0");
	g_autoptr(value) mapped = nested_member(machine, pair, "__1");

	if (!key || !mapped)
		return NULL;
	return pretty_collection(iterator_ref(walk),
				 is_set ? pretty_value(value_ref(key))
					: pretty_entry(value_ref(key), value_ref(mapped), &entry),
				 &braces);
}

/* What a NonZero, a Cell or the like is around. NULL for any other. */
static struct value *unwrapped(const struct machine *machine, const struct value *object)
{
	static const char *const modules[] = {
		"core::num::nonzero::", "core::num::niche_types::",
		"core::cell::",		"core::sync::atomic::",
		"core::ptr::",		"core::mem::manually_drop::"
	};
	size_t count;
	const struct member *only = type_members(object->type, &count);
	g_autofree char *name = count == 1 ? type_full_name(object->type) : NULL;

	for (size_t i = 0; name && i < G_N_ELEMENTS(modules); i++)
		if (g_str_has_prefix(name, modules[i]))
			return access_member(machine, object, only);
	return NULL;
}

struct pretty *rust_library_prettify(const struct machine *machine, const struct value *object,
				     unsigned depth)
{
	const char *pointee = pointee_name(object->type->name);
	g_autoptr(value) shared = rust_library_dereference(machine, object);

	if (shared)
		return pretty_address(machine, shared);

	struct value *inner = unwrapped(machine, object);

	if (inner)
		return pretty_value(inner);
	/* One to a struct that ends in a slice has a length too, but not of such structs. */
	if (pointee && pointee[0] != '[' && !names(pointee, "str") && !names_path(pointee))
		return NULL;
	return language_prettify_sequence(machine, object) ?: table_of(machine, object, depth);
}
