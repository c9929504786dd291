/* Both engines read the same from random value trees, and that is what the trees mean. */
#include "dwarf/arch/processors.h"
#include "probe/plan/regs.h"
#include "tests/support/fake_site.h"

#include <string.h>

#define HITS 60
#define SITES_PER_HIT 40
#define READS_PER_SITE 4
#define DEPTH 4
#define TEXT_SIZE 100
#define REALS 3000

#define pick(random, count) g_rand_int_range(random, 0, count)

static struct value *random_tree(GRand *random, int depth);

static struct value *random_pointer(GRand *random, int depth)
{
	struct value *base;

	switch (pick(random, depth > 0 ? 8 : 4)) {
	case 0:
		return value_address(FAKE_LINKED_MEMORY + pick(random, FAKE_MEMORY_SIZE - 256));
	case 1 ... 3:
		base = value_register(pick(random, FAKE_REGISTERS));
		break;
	case 4 ... 6:
		base = value_load(random_pointer(random, depth - 1), 8);
		break;
	default:
		base = random_tree(random, depth - 1);
	}
	return value_add(base, 8L * (pick(random, 6) - 2));
}

static struct value *random_bits(GRand *random, int depth)
{
	int width = 1 + pick(random, 63);
	struct value *whole = random_tree(random, depth);
	struct value *bits = value_bits(whole, pick(random, 65 - width), width);

	return pick(random, 2) ? value_signed_bits(bits, width) : bits;
}

static struct value *random_pieces(GRand *random, int depth)
{
	GArray *pieces = value_piece_array();

	for (int filled = 0, width; filled < 64; filled += width) {
		width = pick(random, 2) ? 8 << pick(random, 4) : 1 + pick(random, 64);
		value_add_piece(pieces, random_tree(random, depth), width);
	}
	return value_pieces(pieces);
}

static struct value *random_tree(GRand *random, int depth)
{
	struct value *left, *right;

	switch (pick(random, depth > 0 ? 14 : 5)) {
	case 0 ... 1:
		return value_register(pick(random, FAKE_REGISTERS));
	case 2 ... 3:
		return value_constant(fake_hit_number(random));
	case 4:
		return value_address(FAKE_LINKED_MEMORY + pick(random, FAKE_MEMORY_SIZE));
	case 5 ... 7:
		left = random_pointer(random, depth - 1);
		return value_load(left, 1 + pick(random, 8));
	case 8:
		return random_bits(random, depth - 1);
	case 9:
		return random_pieces(random, depth - 2);
	default:
		left = random_tree(random, depth - 1);
		right = random_tree(random, depth - 1);
		if (pick(random, 4))
			return value_operate(pick(random, OP_BELOW + 1), left, right);
		return value_operate(
			g_rand_int_range(random, OP_REAL_EQUAL, OP_REAL_TO_INTEGER + 1), left,
			right);
	}
}

static struct read random_read(GRand *random)
{
	struct read read = { .kind = pick(random, 4)   ? READ_NUMBER
				     : pick(random, 2) ? READ_BYTES
						       : READ_STRING };

	if (read.kind == READ_NUMBER) {
		read.value = random_tree(random, DEPTH);
		read.size = pick(random, 2) ? 8 : 1U << pick(random, 3);
		read.is_signed = pick(random, 2);
		return read;
	}
	read.value = random_pointer(random, 2);
	read.element_size = read.kind == READ_STRING ? 1 : 1U << pick(random, 3);
	read.size = TEXT_SIZE;
	if (read.kind == READ_BYTES && pick(random, 2))
		read.count = value_signed_bits(value_bits(random_tree(random, 1), 0, 7), 7);
	return read;
}

/* The plain meaning of a read. */
struct meaning {
	const struct fake_hit *hit;
	bool has_fault;
	/* A fault that tracefs cannot be sure to see, as the pointer is not null or the like. */
	bool is_wild;
	bool is_at_end; /* a text in the last word of memory, which tracefs fetches by words */
	uint8_t bytes[TEXT_SIZE + 1];
};

static void copy(struct meaning *meaning, uint64_t address, void *to, size_t size)
{
	if (fake_hit_read(meaning->hit, address, to, size))
		return;
	meaning->has_fault = true;
	meaning->is_wild |= address + 256 > 512;
}

static uint64_t low_bits(uint64_t number, uint64_t width)
{
	return width < 64 ? number & ((1ULL << width) - 1) : number;
}

static uint64_t evaluate(struct meaning *meaning, const struct value *tree, unsigned size)
{
	uint64_t left = tree->left ? evaluate(meaning, tree->left, 8) : 0, result = 0;
	g_autofree char *name = NULL;

	switch (tree->kind) {
	case VALUE_REGISTER:
		name = regs_name(meaning->hit->machine, tree->number);
		return fake_hit_register(meaning->hit, name + 1);
	case VALUE_ADDRESS:
		return tree->number - FAKE_LINKED_MEMORY + FAKE_MEMORY;
	case VALUE_LOAD:
		copy(meaning, left, &result, MIN(tree->size, size));
		return result;
	case VALUE_OPERATION:
		if (tree->operation == OP_IF && !left)
			return 0;
		meaning->has_fault |= !operation_compute(
			tree->operation, left, evaluate(meaning, tree->right, 8), &result);
		return result;
	case VALUE_BITS:
		result = low_bits(left >> tree->number, tree->size);
		return tree->is_signed && result >> (tree->size - 1)
			       ? result | ~low_bits(UINT64_MAX, tree->size)
			       : result;
	case VALUE_PIECES:
		for (unsigned i = 0, start = 0; start < 8 * size; i++) {
			const struct piece *piece = &g_array_index(tree->pieces, struct piece, i);

			result |= low_bits(evaluate(meaning, piece->value, 8), piece->bit_size)
				  << start;
			start += piece->bit_size;
		}
		return result;
	default:
		return tree->number;
	}
}

static struct reading meaning_of(struct meaning *meaning, const struct read *read)
{
	int64_t count = read->count ? (int64_t)evaluate(meaning, read->count, 8) : 1;

	if (count <= 0)
		return (struct reading){ .is_read = !meaning->has_fault };

	uint64_t number =
		evaluate(meaning, read->value, read->kind == READ_NUMBER ? read->size : 8);
	uint64_t size = 0;

	if (read->kind == READ_NUMBER)
		return (struct reading){ !meaning->has_fault,
					 .number =
						 read_extend(number, read->size, read->is_signed) };
	if (read->kind == READ_STRING) {
		meaning->is_at_end = FAKE_MEMORY + FAKE_MEMORY_SIZE - number < 8;
		for (; size <= read->size; size++) {
			copy(meaning, number + size, meaning->bytes + size, 1);
			if (!meaning->bytes[size])
				break;
		}
	} else {
		size = read->count ? (uint64_t)count * read->element_size : read->size;
		copy(meaning, number, meaning->bytes, MIN(size, read->size));
	}
	return (struct reading){ !meaning->has_fault, size > read->size,
				 .bytes = { meaning->bytes, MIN(size, read->size) } };
}

/* Each engine has its own length at which it cuts. */
static void assert_same(const struct read *read, struct reading got, struct reading expected)
{
	size_t shared = MIN(got.bytes.size, expected.bytes.size);

	g_assert_cmpint(got.is_read, ==, expected.is_read);
	if (!got.is_read)
		return;
	if (read->kind == READ_NUMBER) {
		g_assert_cmphex(got.number, ==, expected.number);
		return;
	}
	g_assert_cmpmem(got.bytes.data, shared, expected.bytes.data, shared);
	g_assert_true(got.is_cut || got.bytes.size >= expected.bytes.size + expected.is_cut);
	g_assert_true(expected.is_cut || expected.bytes.size >= got.bytes.size);
}

struct outcomes {
	unsigned reads, same_values, same_faults;
};

static void check_read(const struct fake_hit *hit, const struct read *read, struct reading by_bpf,
		       const struct reading *by_tracefs, struct outcomes *outcomes)
{
	struct meaning meaning = { .hit = hit };
	struct reading expected = meaning_of(&meaning, read);

	assert_same(read, by_bpf, expected);
	if (by_bpf.is_read)
		g_assert_cmpint(by_bpf.is_cut, ==, expected.is_cut);
	outcomes->reads++;
	if (!by_tracefs || meaning.is_wild || (meaning.is_at_end && !by_tracefs->is_read))
		return;
	assert_same(read, *by_tracefs, by_bpf);
	outcomes->same_values += by_bpf.is_read;
	outcomes->same_faults += !by_bpf.is_read;
}

static void check_site(const struct fake_hit *hit, GRand *random, struct outcomes *outcomes)
{
	g_autoptr(fake_site) site = fake_site_new(hit->machine, pick(random, 2));
	struct reading by_bpf[READS_PER_SITE], by_tracefs[READS_PER_SITE];
	int fetched[READS_PER_SITE] = { 0 };

	while (site->by_bpf->reads->len < READS_PER_SITE) {
		struct read read = random_read(random);
		g_autoptr(value) tree = (struct value *)read.value;
		g_autoptr(value) count = (struct value *)read.count;
		int number = read_add(site->by_bpf, read, NULL);

		if (number >= 0)
			fetched[number] = read_add(site->by_tracefs, read, NULL);
	}

	struct record record = fake_site_run_bpf(site, hit, NULL);
	g_autofree uint8_t *kept = g_memdup2(record.data, record.size);

	record.data = kept;
	g_assert_true(site->by_bpf->unpack(site->by_bpf, &record, by_bpf));
	record = fake_site_run_tracefs(site, hit);
	g_assert_true(site->by_tracefs->unpack(site->by_tracefs, &record, by_tracefs));
	for (int i = 0; i < READS_PER_SITE; i++)
		check_read(hit, read_at(site->by_bpf, i), by_bpf[i],
			   fetched[i] < 0 ? NULL : &by_tracefs[fetched[i]], outcomes);
}

static void test_random_trees(const void *processor)
{
	g_autoptr(GRand) random =
		g_rand_new_with_seed(g_ascii_strtoull(g_getenv("PROBE_SEED") ?: "1", NULL, 10));
	struct outcomes outcomes = { 0 };
	struct fake_hit hit;

	for (int i = 0; i < HITS; i++) {
		fake_hit_fill(&hit, processors_of_kernel(processor, NULL), random);
		for (int j = 0; j < SITES_PER_HIT; j++)
			check_site(&hit, random, &outcomes);
	}
	g_test_message("of %u reads, both engines gave %u values and %u faults", outcomes.reads,
		       outcomes.same_values, outcomes.same_faults);
	g_assert_cmpuint(outcomes.same_values, >, outcomes.reads / 2);
	g_assert_cmpuint(outcomes.same_faults, >, outcomes.reads / 50);
}

/* Near the limits of both formats, with few bits set or few clear, so that ties and carries come.
 */
static uint64_t random_real(GRand *random)
{
	static const int exponents[] = { 0,    1,    54,   511,	 874,  897, 1022,
					 1023, 1086, 1150, 1535, 2046, 2047 };
	uint64_t fraction = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
	int exponent = exponents[pick(random, G_N_ELEMENTS(exponents))];

	if (pick(random, 2))
		exponent += pick(random, 2) ? pick(random, 3) - 1 : pick(random, 120) - 60;
	if (pick(random, 4))
		fraction = (pick(random, 2) ? UINT64_MAX << pick(random, 53) : 0) ^
			   (uint64_t)pick(random, 2) << pick(random, 53);
	return (uint64_t)pick(random, 2) << 63 | (uint64_t)CLAMP(exponent, 0, 2047) << 52 |
	       low_bits(fraction, 52);
}

static void test_reals(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct fake_hit hit;

	fake_hit_fill(&hit, processors_of_kernel("x86_64", NULL), random);
	for (int operation = OP_REAL_EQUAL; operation <= OP_REAL_TO_INTEGER; operation++) {
		g_autoptr(fake_site) site = fake_site_new(hit.machine, false);
		g_autoptr(value) tree =
			value_operate(operation, value_load(value_constant(FAKE_MEMORY), 8),
				      value_load(value_constant(FAKE_MEMORY + 8), 8));

		read_add(site->by_bpf, (struct read){ READ_NUMBER, tree, .size = 8 }, NULL);
		for (int i = 0; i < REALS; i++) {
			uint64_t operands[] = { random_real(random), random_real(random) };
			struct reading reading;

			if (operation == OP_REAL_FROM_SINGLE)
				operands[0] = operands[0] >> 32;
			memcpy(hit.memory, operands, sizeof(operands));

			struct record record = fake_site_run_bpf(site, &hit, NULL);

			g_assert_true(site->by_bpf->unpack(site->by_bpf, &record, &reading));
			check_read(&hit, read_at(site->by_bpf, 0), reading, NULL,
				   &(struct outcomes){ 0 });
		}
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_data_func("/engines/random-trees/x86-64", "x86_64", test_random_trees);
	g_test_add_data_func("/engines/random-trees/aarch64", "aarch64", test_random_trees);
	g_test_add_func("/engines/reals", test_reals);
	return g_test_run();
}
