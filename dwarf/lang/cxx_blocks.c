#include "dwarf/lang/cxx_blocks.h"

#include "dwarf/lang/language.h"
#include "dwarf/lang/nested.h"

enum {
	INDEX = ITERATOR_OWN,
	TABLE, /* of words: the bits, or the addresses of blocks */
};

struct extent {
	struct value *table, *first, *count;
	uint64_t per_word; /* of the table, how many elements each stands for */
};

/* The number at these paths, which may be a pointer. */
static struct value *word_at(const struct machine *machine, const struct value *object,
			     const char *paths)
{
	return nested_pointer(machine, object, paths) ?: nested_number(machine, object, paths)
		       ?: value_unavailable("is kept by a library whose layout probe does not know");
}

/* In units of `size` bytes. */
static struct value *distance(const struct machine *machine, const struct value *object,
			      const char *from, const char *to, uint64_t size)
{
	return value_operate(OP_DIVIDE,
			     value_operate(OP_SUBTRACT, word_at(machine, object, to),
					   word_at(machine, object, from)),
			     value_constant(size));
}

static struct value *times(struct value *number, uint64_t factor)
{
	return value_operate(OP_MULTIPLY, number, value_constant(factor));
}

static struct extent extent_of_bits(const struct machine *machine, const struct value *object)
{
	unsigned word = machine->word_size;
	struct extent extent = { word_at(machine, object, "_M_impl._M_start._M_p __begin_"),
				 value_constant(0), nested_number(machine, object, "__size_"),
				 8ULL * word };

	if (!extent.count)
		extent.count =
			value_operate(OP_ADD,
				      times(distance(machine, object, "_M_impl._M_start._M_p",
						     "_M_impl._M_finish._M_p", word),
					    extent.per_word),
				      word_at(machine, object, "_M_impl._M_finish._M_offset"));
	return extent;
}

/* The size of a block is part of each library's ABI. */
static struct extent extent_of_deque(const struct machine *machine, const struct value *object,
				     uint64_t size)
{
	struct value *count = nested_number(machine, object, "__size_ __size_.__value_");

	if (count)
		return (struct extent){ word_at(machine, object, "__map_.__begin_"),
					word_at(machine, object, "__start_"), count,
					MAX(4096 / size, 16) };

	struct extent extent = { word_at(machine, object, "_M_impl._M_start._M_node"),
				 distance(machine, object, "_M_impl._M_start._M_first",
					  "_M_impl._M_start._M_cur", size),
				 .per_word = MAX(512 / size, 1) };
	struct value *end =
		value_operate(OP_ADD,
			      times(distance(machine, object, "_M_impl._M_start._M_node",
					     "_M_impl._M_finish._M_node", machine->word_size),
				    extent.per_word),
			      distance(machine, object, "_M_impl._M_finish._M_first",
				       "_M_impl._M_finish._M_cur", size));

	extent.count = value_operate(OP_SUBTRACT, end, value_ref(extent.first));
	return extent;
}

/* Takes over `extent`. `size` is that of an element in its block, or 0 for a bit. */
static struct iterator *new_walk(const struct machine *machine, struct extent extent, uint64_t size,
				 unsigned depth)
{
	struct iterator *walk = iterator_new(
		depth, value_operate(OP_WITHIN, extent.count, value_constant(INT64_MAX)));
	struct value *position = value_operate(OP_DIVIDE_UNSIGNED, iterator_get(walk, INDEX),
					       value_constant(extent.per_word));
	struct value *within = value_operate(OP_MODULO, iterator_get(walk, INDEX),
					     value_constant(extent.per_word));
	struct value *word = value_load(value_operate(OP_ADD, times(position, machine->word_size),
						      iterator_get(walk, TABLE)),
					machine->word_size);

	iterator_start(walk, ITERATOR_FOUND, value_constant(1));
	iterator_start(walk, INDEX, extent.first);
	iterator_start(walk, TABLE, extent.table);
	iterator_step(walk, ITERATOR_ELEMENT,
		      size ? value_operate(OP_ADD, word, times(within, size))
			   : value_bits(value_operate(OP_SHIFT_RIGHT, word, within), 0, 1));
	iterator_step(walk, INDEX, value_add(iterator_get(walk, INDEX), 1));
	return walk;
}

struct pretty *cxx_blocks_prettify(const struct machine *machine, const struct value *object,
				   unsigned depth)
{
	bool is_deque = type_is(object->type, "std::", "deque");
	struct type *element = is_deque || type_is(object->type, "std::", "vector")
				       ? type_parameter(object->type, 0)
				       : NULL;

	if (!element || !element->size || (!is_deque && element->kind != TYPE_BOOL))
		return NULL;

	struct iterator *walk =
		is_deque ? new_walk(machine, extent_of_deque(machine, object, element->size),
				    element->size, depth)
			 : new_walk(machine, extent_of_bits(machine, object), 0, depth);
	struct value *each = is_deque ? iterator_object(walk, ITERATOR_ELEMENT, element)
				      : value_typed(iterator_get(walk, ITERATOR_ELEMENT), element);

	return pretty_collection(walk, pretty_value(each), object->type->language->array_notation);
}
