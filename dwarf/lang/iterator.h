/*
 * How to come to each element of a container, as a small machine that an engine runs at the hit.
 * Its variables are VALUE_CURSOR leaves, and its steps assign trees to them. A linked list is
 *
 *     start:  next = list.first
 *     step:   element = next; next = element->next; found = 1
 *
 * The memory is live, so a walk never trusts it to end: the engine stops at `count` elements, at a
 * failed read, or after the number of steps that so many elements can take.
 */
#pragma once

#include "dwarf/values/value.h"

/* How many containers may lie within each other. */
#define ITERATOR_MAX_DEPTH 3

/* A step of a hash table passes up to eight empty cells. */
#define ITERATOR_SPARSE_STEPS 8192

enum iterator_variable {
	/* These two are all that an element's own trees may use. */
	ITERATOR_ELEMENT,
	ITERATOR_SECOND, /* for a value that is kept apart from its key */
	ITERATOR_FOUND, /* not 0 after a step that has come to an element */
	ITERATOR_OWN, /* and those after it */
	ITERATOR_VARIABLES = ITERATOR_OWN + 5,
};

struct assignment {
	unsigned cursor;
	struct value *value;
};

struct iterator {
	unsigned depth; /* the number of walks around it */
	struct value *count;
	GArray *start, *step; /* of struct assignment, in order */
	unsigned steps_per_element, spare_steps;
	bool may_be_sparse; /* where an engine can, an outermost walk takes ITERATOR_SPARSE_STEPS
			       more */
	bool is_uncounted; /* it ends at the first step that comes to no element */
};

/* Walks are counted. All of these take over the values that they are given. */
struct iterator *iterator_new(unsigned depth, struct value *count);
struct iterator *iterator_ref(const struct iterator *walk);
void iterator_unref(struct iterator *walk);
typedef struct iterator iterator;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(iterator, iterator_unref)

struct value *iterator_get(const struct iterator *walk, unsigned variable);
/* What the variable points to, typed. */
struct value *iterator_object(const struct iterator *walk, unsigned variable, struct type *type);
void iterator_start(struct iterator *walk, unsigned variable, struct value *value);
void iterator_step(struct iterator *walk, unsigned variable, struct value *value);

/* The addresses of `count` elements, `size` bytes apart. */
struct iterator *iterator_array(unsigned depth, struct value *count, struct value *first,
				uint64_t size);

/* These give the addresses of nodes, whose links are words at these offsets. */
struct links {
	unsigned word_size;
	int64_t next;
	int64_t left, right, parent;
};

struct iterator *iterator_list(unsigned depth, struct value *count, struct value *first,
			       struct links links);
/* A balanced tree, in order. */
struct iterator *iterator_tree(unsigned depth, struct value *count, struct value *leftmost,
			       struct links links);
/*
 * A list that nobody has counted. It ends at a null pointer, at `head`, or without one at `first`
 * again. Its elements are the addresses of the links, less `offset`. iterator_link() completes it
 * with the way from the link in hand, which is ITERATOR_SECOND, to the next.
 */
struct iterator *iterator_open_list(unsigned depth, struct value *first, struct value *head,
				    int64_t offset);
void iterator_link(struct iterator *walk, struct value *next);
