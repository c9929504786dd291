/* The loops of BPF walk random lists and trees in order, and end whatever the memory holds. */
#include "dwarf/arch/processors.h"
#include "probe/decode/decoder_builder.h"
#include "tests/support/fake_site.h"

#include <string.h>

#define ROUNDS 200
#define MOST_NODES 100

struct node {
	uint64_t left, right, parent, next;
	uint64_t number;
};

/* At the start of the memory, with the nodes after it. */
struct container {
	uint64_t count, first;
	struct node nodes[MOST_NODES];
};

static uint64_t address_of(int position)
{
	return FAKE_MEMORY + offsetof(struct container, nodes) + position * sizeof(struct node);
}

/* Links the nodes from `low` up to `high`, nearly in balance, and returns their root. */
static uint64_t link_nodes(struct container *all, int low, int high, uint64_t parent, GRand *random)
{
	if (low == high)
		return 0;

	int third = (high - low) / 3, root = g_rand_int_range(random, low + third, high - third);
	struct node *node = &all->nodes[root];

	node->left = link_nodes(all, low, root, address_of(root), random);
	node->right = link_nodes(all, root + 1, high, address_of(root), random);
	node->parent = parent;
	node->next = address_of(root + 1);
	node->number = root;
	return address_of(root);
}

static struct decoder *decoder_for(struct fake_site *site, bool is_tree)
{
	const struct links links = { sizeof(uint64_t), offsetof(struct node, next),
				     offsetof(struct node, left), offsetof(struct node, right),
				     offsetof(struct node, parent) };
	struct value *count = value_load(value_constant(FAKE_MEMORY), sizeof(uint64_t));
	struct value *first = value_load(
		value_constant(FAKE_MEMORY + offsetof(struct container, first)), sizeof(uint64_t));
	struct iterator *walk = (is_tree ? iterator_tree : iterator_list)(0, count, first, links);
	struct value *number = value_load(
		value_add(iterator_get(walk, ITERATOR_ELEMENT), offsetof(struct node, number)),
		sizeof(uint64_t));
	g_autoptr(pretty) shown = pretty_collection(
		walk, pretty_value(value_typed(number, type_integer(sizeof(uint64_t), false))),
		NULL);
	struct builder builder = { &(struct decoding){ .reader = site->by_bpf }, site->by_bpf,
				   .machine = site->binary.machine };

	return decoder_build_pretty(&builder, shown, NULL);
}

/* Into the one element of the result. */
static GArray *walk_through(const struct fake_hit *hit, bool is_tree)
{
	g_autoptr(fake_site) site = fake_site_new(hit->machine, true);
	g_autoptr(decoder) decoder = decoder_for(site, is_tree);
	g_autofree struct reading *readings = g_new(struct reading, site->by_bpf->reads->len);
	struct record record = fake_site_run_bpf(site, hit, NULL);
	GArray *values = hit_value_array();

	g_assert_true(site->by_bpf->unpack(site->by_bpf, &record, readings));
	decoder_read(decoder, &(struct decoder_source){ .readings = readings },
		     hit_value_add(values, NULL));
	return values;
}

static void fill(struct fake_hit *hit, struct container *all, GRand *random)
{
	fake_hit_fill(hit, processors_of_kernel("x86_64", NULL), random);
	*all = (struct container){ g_rand_int_range(random, 0, MOST_NODES),
				   .first = address_of(0) };
	link_nodes(all, 0, (int)all->count, FAKE_MEMORY, random);
}

static GRand *seeded(void)
{
	return g_rand_new_with_seed(g_ascii_strtoull(g_getenv("PROBE_SEED") ?: "1", NULL, 10));
}

static void test_in_order(void)
{
	g_autoptr(GRand) random = seeded();
	struct container all;
	struct fake_hit hit;

	for (int round = 0; round < ROUNDS; round++) {
		fill(&hit, &all, random);
		memcpy(hit.memory, &all, sizeof(all));

		g_autoptr(GArray) values = walk_through(&hit, round % 2);
		const struct hit_value *shown = &g_array_index(values, struct hit_value, 0);

		g_assert_cmpint(shown->kind, ==, HIT_VALUE_ARRAY);
		g_assert_cmpuint(shown->parts->len, ==, MIN(all.count, DECODER_MAX_ELEMENTS));
		g_assert_cmpint(shown->is_cut, ==, all.count > DECODER_MAX_ELEMENTS);
		for (guint i = 0; i < shown->parts->len; i++)
			g_assert_cmpuint(g_array_index(shown->parts, struct hit_value, i).number,
					 ==, i);
	}
}

/* What is short of its count says so. */
static void test_corrupted(void)
{
	g_autoptr(GRand) random = seeded();
	unsigned short_ones = 0;
	struct container all;
	struct fake_hit hit;

	for (int round = 0; round < ROUNDS; round++) {
		fill(&hit, &all, random);
		for (int i = 0; i < MOST_NODES; i++) {
			uint64_t word =
				g_rand_boolean(random)
					? fake_hit_number(random)
					: address_of(g_rand_int_range(random, 0, MOST_NODES));

			memcpy((char *)&all +
				       sizeof(word) * g_rand_int_range(random, 1,
								       sizeof(all) / sizeof(word)),
			       &word, sizeof(word));
		}
		memcpy(hit.memory, &all, sizeof(all));

		g_autoptr(GArray) values = walk_through(&hit, round % 2);
		const struct hit_value *shown = &g_array_index(values, struct hit_value, 0);

		if (shown->kind == HIT_VALUE_FAULT)
			continue;
		g_assert_cmpuint(shown->parts->len, <=, MIN(all.count, DECODER_MAX_ELEMENTS));
		g_assert_cmpint(shown->is_cut, ==, shown->parts->len < all.count);
		short_ones += shown->is_cut;
	}
	g_assert_cmpuint(short_ones, >, ROUNDS / 4);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/iterators/in-order", test_in_order);
	g_test_add_func("/iterators/corrupted", test_corrupted);
	return g_test_run();
}
