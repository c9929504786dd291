#include "dwarf/lang/iterator.h"

/* The way down to the last element that is shown, which no later one has made up for. */
#define TREE_SPARE_STEPS 16

static void clear_assignment(void *data)
{
	value_unref(((struct assignment *)data)->value);
}

static GArray *assignment_array(void)
{
	GArray *assignments = g_array_new(false, false, sizeof(struct assignment));

	g_array_set_clear_func(assignments, clear_assignment);
	return assignments;
}

struct iterator *iterator_new(unsigned depth, struct value *count)
{
	struct iterator walk = { depth, count, assignment_array(), assignment_array(),
				 .steps_per_element = 1 };

	return g_rc_box_dup(sizeof(walk), &walk);
}

struct iterator *iterator_ref(const struct iterator *walk)
{
	return g_rc_box_acquire((struct iterator *)walk);
}

static void clear_walk(void *data)
{
	struct iterator *walk = data;

	value_unref(walk->count);
	g_array_unref(walk->start);
	g_array_unref(walk->step);
}

void iterator_unref(struct iterator *walk)
{
	g_rc_box_release_full(walk, clear_walk);
}

struct value *iterator_get(const struct iterator *walk, unsigned variable)
{
	return value_cursor(walk->depth * ITERATOR_VARIABLES + variable);
}

struct value *iterator_object(const struct iterator *walk, unsigned variable, struct type *type)
{
	return value_typed(value_load(iterator_get(walk, variable), type->size), type);
}

static void assign(const struct iterator *walk, GArray *assignments, unsigned variable,
		   struct value *value)
{
	struct assignment assignment = { walk->depth * ITERATOR_VARIABLES + variable, value };

	g_array_append_val(assignments, assignment);
}

void iterator_start(struct iterator *walk, unsigned variable, struct value *value)
{
	assign(walk, walk->start, variable, value);
}

void iterator_step(struct iterator *walk, unsigned variable, struct value *value)
{
	assign(walk, walk->step, variable, value);
}

/* Each step comes to the element that ITERATOR_OWN points to. */
static struct iterator *new_chain(unsigned depth, struct value *count, struct value *first)
{
	struct iterator *walk = iterator_new(depth, count);

	iterator_start(walk, ITERATOR_FOUND, value_constant(1));
	iterator_start(walk, ITERATOR_OWN, first);
	iterator_step(walk, ITERATOR_ELEMENT, iterator_get(walk, ITERATOR_OWN));
	return walk;
}

struct iterator *iterator_array(unsigned depth, struct value *count, struct value *first,
				uint64_t size)
{
	struct iterator *walk = new_chain(depth, count, first);

	iterator_step(walk, ITERATOR_OWN,
		      value_add(iterator_get(walk, ITERATOR_ELEMENT), (int64_t)size));
	return walk;
}

static struct value *link_of(const struct iterator *walk, unsigned node, int64_t offset,
			     struct links links)
{
	return value_load(value_add(iterator_get(walk, node), offset), links.word_size);
}

struct iterator *iterator_list(unsigned depth, struct value *count, struct value *first,
			       struct links links)
{
	struct iterator *walk = new_chain(depth, count, first);

	iterator_step(walk, ITERATOR_OWN, link_of(walk, ITERATOR_ELEMENT, links.next, links));
	return walk;
}

static struct value *is_equal(const struct iterator *walk, unsigned first, unsigned second)
{
	return value_operate(OP_EQUAL, iterator_get(walk, first), iterator_get(walk, second));
}

enum {
	LIST_NEXT = ITERATOR_OWN,
	LIST_END,
	LIST_END_LATER,
};

struct iterator *iterator_open_list(unsigned depth, struct value *first, struct value *head,
				    int64_t offset)
{
	struct iterator *walk = iterator_new(depth, value_constant(INT32_MAX));

	walk->is_uncounted = true;
	iterator_start(walk, LIST_NEXT, first);
	iterator_start(walk, LIST_END, head ?: value_constant(0));
	iterator_start(walk, LIST_END_LATER, iterator_get(walk, head ? LIST_END : LIST_NEXT));

	iterator_step(walk, ITERATOR_SECOND, iterator_get(walk, LIST_NEXT));
	iterator_step(walk, ITERATOR_ELEMENT, value_add(iterator_get(walk, LIST_NEXT), -offset));

	struct value *is_null =
		value_operate(OP_EQUAL, iterator_get(walk, LIST_NEXT), value_constant(0));

	iterator_step(
		walk, ITERATOR_FOUND,
		value_operate(OP_XOR,
			      value_operate(OP_OR, is_null, is_equal(walk, LIST_NEXT, LIST_END)),
			      value_constant(1)));
	iterator_step(walk, LIST_END, iterator_get(walk, LIST_END_LATER));
	return walk;
}

void iterator_link(struct iterator *walk, struct value *next)
{
	iterator_step(walk, LIST_NEXT,
		      value_operate(OP_IF, iterator_get(walk, ITERATOR_FOUND), next));
}

/* Takes over `child`. */
static void child_or_parent(struct iterator *walk, unsigned variable, struct value *child,
			    unsigned parent)
{
	iterator_step(walk, variable, child);
	iterator_step(
		walk, variable,
		value_operate(OP_OR, iterator_get(walk, variable),
			      value_operate(OP_MULTIPLY, iterator_get(walk, parent),
					    value_operate(OP_EQUAL, iterator_get(walk, variable),
							  value_constant(0)))));
}

/* Takes over `condition`, which is 0 or 1. */
static void set_if(struct iterator *walk, unsigned variable, struct value *condition,
		   unsigned source)
{
	struct value *difference = value_operate(OP_SUBTRACT, iterator_get(walk, source),
						 iterator_get(walk, variable));

	iterator_step(walk, variable,
		      value_operate(OP_ADD, value_operate(OP_MULTIPLY, condition, difference),
				    iterator_get(walk, variable)));
}

/*
 * Each step goes along one edge, and so needs no stack and no inner loop: from the parent down to
 * the left, from the left down to the right, and from the right back up. A node's turn is when the
 * walk comes from its left child, or from its parent if it has no such child.
 */
struct iterator *iterator_tree(unsigned depth, struct value *count, struct value *leftmost,
			       struct links links)
{
	enum {
		NEXT = ITERATOR_OWN,
		PREVIOUS,
		PARENT,
		LEFT,
		RIGHT
	};
	struct iterator *walk = iterator_new(depth, count);

	walk->steps_per_element = 2;
	walk->spare_steps = TREE_SPARE_STEPS;
	iterator_start(walk, NEXT, leftmost);
	iterator_start(walk, ITERATOR_ELEMENT, link_of(walk, NEXT, links.parent, links));

	iterator_step(walk, PREVIOUS, iterator_get(walk, ITERATOR_ELEMENT));
	iterator_step(walk, ITERATOR_ELEMENT, iterator_get(walk, NEXT));
	iterator_step(walk, PARENT, link_of(walk, ITERATOR_ELEMENT, links.parent, links));
	child_or_parent(walk, LEFT, link_of(walk, ITERATOR_ELEMENT, links.left, links), PARENT);
	child_or_parent(walk, RIGHT, link_of(walk, ITERATOR_ELEMENT, links.right, links), PARENT);
	iterator_step(walk, ITERATOR_FOUND, is_equal(walk, PREVIOUS, LEFT));
	iterator_step(walk, NEXT, iterator_get(walk, PARENT));
	set_if(walk, NEXT, is_equal(walk, PREVIOUS, PARENT), LEFT);
	set_if(walk, NEXT, iterator_get(walk, ITERATOR_FOUND), RIGHT);
	return walk;
}
