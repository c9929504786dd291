#include "dwarf/lang/cxx_nodes.h"

#include "dwarf/lang/language.h"
#include "dwarf/lang/nested.h"

#define MAX_TYPES_SEARCHED 256

/* All but the names of types are paths, as nested.h has them. */
struct family {
	const char *const *sets, *const *maps;
	const char *const *nodes;
	const char *count, *first;
	const char *next; /* of a node; NULL in a tree */
};

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct family families[] = {
	{ NAMES("set", "multiset"), NAMES("map", "multimap"), NAMES("_Rb_tree_node", "__tree_node"),
	  "_M_t._M_impl._M_node_count __tree_.__size_ __tree_.__pair3_.__value_",
	  "_M_t._M_impl._M_header._M_left __tree_.__begin_node_", NULL },
	{ NAMES("unordered_set", "unordered_multiset"),
	  NAMES("unordered_map", "unordered_multimap"), NAMES("_Hash_node", "__hash_node"),
	  "_M_h._M_element_count __table_.__size_ __table_.__p2_.__value_",
	  "_M_h._M_before_begin._M_nxt __table_.__first_node_.__next_ __table_.__p1_.__value_.__next_",
	  "_M_nxt __next_" },
	{ NAMES("list"), NULL, NAMES("_List_node", "__list_node"),
	  "_M_impl._M_node._M_size __size_ __size_alloc_.__value_",
	  "_M_impl._M_node._M_next __end_.__next_", "_M_next __next_" },
};

static bool is_one_of(const struct type *type, const char *const *names)
{
	for (; type && names && *names; names++)
		if (type_is(type, "std::", *names))
			return true;
	return false;
}

/*
 * A container's pointers have the type of a base of its nodes, which says nothing of the element.
 * But somewhere among its members and bases is an allocator, whose parameter is the node.
 */
static struct type *find_node(struct type *type, const char *const *names, unsigned *searched)
{
	size_t count;
	const struct member *members = type_members(type, &count);
	struct type *node = type_parameter(type, 0);

	if (is_one_of(node, names))
		return node;
	for (size_t i = 0; i < count; i++)
		if (members[i].kind <= MEMBER_BASE && members[i].type->kind == TYPE_STRUCT &&
		    (*searched)++ < MAX_TYPES_SEARCHED &&
		    (node = find_node(members[i].type, names, searched)))
			return node;
	return NULL;
}

/* Where the element is in its node, or -1. libstdc++ declares it as so many bytes. */
static int64_t find_element(const struct machine *machine, struct type *node, struct type **element)
{
	int64_t offset = nested_offset(machine, node, "_M_storage _M_data", NULL);

	*element = type_parameter(node, 0);
	if (offset >= 0)
		return *element ? offset : -1;
	return nested_offset(machine, node, "__value_.__cc_ __value_.__cc __value_", element);
}

/* Under the ABI of before gcc 5, a list does not know its size. */
static struct iterator *walk_ring(const struct machine *machine, const struct value *head,
				  const struct value *first, struct links links, unsigned depth)
{
	struct iterator *walk = iterator_open_list(depth, value_ref(first),
						   access_address(machine, head, head->type), 0);

	iterator_link(walk, value_load(value_add(iterator_get(walk, ITERATOR_SECOND), links.next),
				       links.word_size));
	return walk;
}

static struct iterator *new_walk(const struct machine *machine, const struct value *object,
				 const struct family *family, struct type *node, unsigned depth)
{
	g_autoptr(value) count = nested_number(machine, object, family->count);
	g_autoptr(value) first = nested_pointer(machine, object, family->first);
	struct links links = { .word_size = machine->word_size };
	g_autoptr(value) head =
		count || !first ? NULL : nested_member(machine, object, "_M_impl._M_node");

	if (!first || (!count && !head))
		return NULL;
	if (family->next) {
		links.next = nested_offset(machine, node, family->next, NULL);
		if (head && links.next >= 0)
			return walk_ring(machine, head, first, links, depth);
		return links.next < 0
			       ? NULL
			       : iterator_list(depth, value_ref(count), value_ref(first), links);
	}
	links.left = nested_offset(machine, node, "_M_left __left_", NULL);
	links.right = nested_offset(machine, node, "_M_right __right_", NULL);
	links.parent = nested_offset(machine, node, "_M_parent __parent_", NULL);
	return links.left < 0 || links.right < 0 || links.parent < 0
		       ? NULL
		       : iterator_tree(depth, value_ref(count), value_ref(first), links);
}

static struct pretty *collection_of(const struct machine *machine, const struct value *object,
				    const struct family *family, unsigned depth)
{
	struct type *node = find_node(object->type, family->nodes, &(unsigned){ 0 }), *type = NULL;
	int64_t offset = node ? find_element(machine, node, &type) : -1;
	g_autoptr(iterator) walk =
		offset < 0 ? NULL : new_walk(machine, object, family, node, depth);
	const struct notation *braces = object->type->language->array_notation;

	if (!walk)
		return NULL;

	g_autoptr(value) element = access_whole(
		machine,
		value_load(value_add(iterator_get(walk, ITERATOR_ELEMENT), offset), type->size),
		type);

	if (!is_one_of(object->type, family->maps))
		return pretty_collection(iterator_ref(walk), pretty_value(value_ref(element)),
					 braces);

	g_autoptr(value) key = nested_member(machine, element, "first");
	g_autoptr(value) mapped = nested_member(machine, element, "second");

	if (!key || !mapped)
		return NULL;
	return pretty_collection(iterator_ref(walk),
				 pretty_entry(value_ref(key), value_ref(mapped), braces), braces);
}

struct pretty *cxx_nodes_prettify(const struct machine *machine, const struct value *object,
				  unsigned depth)
{
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
		if (is_one_of(object->type, families[i].sets) ||
		    is_one_of(object->type, families[i].maps))
			return collection_of(machine, object, &families[i], depth);
	return NULL;
}
