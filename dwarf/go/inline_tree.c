#include "dwarf/go/inline_tree.h"

/* Go's budget for inlining ends a chain of calls long before this. */
#define MAX_DEPTH 100
#define MAX_RANGES (1U << 20)

struct reader {
	const struct pclntab *table;
	const struct pclntab_function *function;
	const GArray *calls;
	GPtrArray *nodes;
	GHashTable *by_number;
	unsigned ranges;
};

static void free_node(void *data)
{
	g_clear_pointer(&((struct inline_node *)data)->ranges, g_array_unref);
	g_free(data);
}

static struct inline_node *add_node(GPtrArray *nodes, struct inline_node *parent,
				    struct pclntab_call call)
{
	struct inline_node *node = g_new(struct inline_node, 1);

	*node = (struct inline_node){ .call = call,
				      .parent = parent,
				      .own_position = PCLNTAB_NONE };
	g_ptr_array_add(nodes, node);
	if (!parent)
		return node;
	node->depth = parent->depth + 1;
	node->ranges = g_array_new(false, false, sizeof(struct range));
	*(parent->last_child ? &parent->last_child->next : &parent->first_child) = node;
	parent->last_child = node;
	return node;
}

/* The call around another is the one that has the instruction which the inner one points to. */
static struct inline_node *node_of(struct reader *reader, int32_t number, unsigned steps)
{
	struct inline_node *node =
		number < 0 ? reader->nodes->pdata[0]
			   : g_hash_table_lookup(reader->by_number, GINT_TO_POINTER(number));
	struct pclntab_call call;

	if (node || steps > MAX_DEPTH ||
	    !pclntab_call(reader->table, reader->function, number, &call))
		return node;

	const struct pclntab_run *around = pclntab_run_at(reader->calls, call.position);
	struct inline_node *parent = node_of(reader, around ? around->value : -1, steps + 1);

	if (!parent || parent->depth == MAX_DEPTH)
		return NULL;
	node = add_node(reader->nodes, parent, call);
	g_hash_table_insert(reader->by_number, GINT_TO_POINTER(number), node);
	return node;
}

static void add_range(struct reader *reader, struct inline_node *node, struct range range)
{
	for (; node->parent; node = node->parent) {
		GArray *ranges = node->ranges;
		struct range *last =
			ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;

		if (last && last->end == range.start) {
			last->end = range.end;
		} else {
			g_array_append_val(ranges, range);
			reader->ranges++;
		}
	}
}

GPtrArray *inline_tree_read(const struct pclntab *table, const struct pclntab_function *function,
			    const GArray *calls)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(free_node);
	g_autoptr(GHashTable) by_number = calls->len ? g_hash_table_new(NULL, NULL) : NULL;
	struct reader reader = { table, function, calls, nodes, by_number, 0 };
	struct inline_node *root =
		add_node(nodes, NULL, (struct pclntab_call){ .callee = function->source });
	uint32_t position = 0;

	for (guint i = 0; i < calls->len; i++) {
		const struct pclntab_run *run = &g_array_index(calls, struct pclntab_run, i);
		struct inline_node *node = node_of(&reader, run->value, 0);

		if (!node || reader.ranges > MAX_RANGES)
			return NULL;
		node->own_position = MIN(node->own_position, position);
		add_range(&reader, node,
			  (struct range){ function->range.start + position,
					  function->range.start + run->end });
		position = run->end;
	}
	root->own_position = MIN(root->own_position, position);
	return g_steal_pointer(&nodes);
}
