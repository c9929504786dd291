#include "tests/support/fake_hit.h"

#include "probe/plan/regs.h"

#include <string.h>

#define WORD sizeof(uint64_t)

static uint64_t good_pointer(GRand *random)
{
	return FAKE_MEMORY + WORD * g_rand_int_range(random, 0, FAKE_MEMORY_SIZE / WORD);
}

uint64_t fake_hit_number(GRand *random)
{
	int64_t small = g_rand_int_range(random, -2, 3);
	uint64_t noise = g_rand_int(random);

	switch (g_rand_int_range(random, 0, 12)) {
	case 0:
		return small;
	case 1:
		return g_rand_int_range(random, -70, 70);
	case 2:
		return (1ULL << (8 * g_rand_int_range(random, 1, 9) - 1 - (noise & 1))) * 2 + small;
	case 3:
		return noise << 32 | g_rand_int(random);
	case 4:
		return FAKE_MEMORY + FAKE_MEMORY_SIZE - noise % 12;
	default:
		return good_pointer(random);
	}
}

static uint64_t *register_named(const struct fake_hit *hit, const char *name)
{
	int position = regs_position(hit->machine->kernel_registers.frame_order, name);

	g_assert_cmpint(position, >=, 0);
	return (uint64_t *)&hit->registers[position];
}

void fake_hit_fill(struct fake_hit *hit, const struct machine *machine, GRand *random)
{
	*hit = (struct fake_hit){ .machine = machine, .tid = 2, .tgid = 1, .comm = "ab" };
	hit->cpu = g_rand_int_range(random, 0, 3);
	for (size_t i = 0; i < G_N_ELEMENTS(hit->registers); i++)
		hit->registers[i] = fake_hit_number(random);
	*register_named(hit, "sp") = FAKE_MEMORY + FAKE_MEMORY_SIZE / 2;
	*register_named(hit, machine->kernel_registers.program_counter) =
		FAKE_MEMORY - FAKE_LINKED_MEMORY + FAKE_LINKED_SITE;
	for (size_t at = 0; at < FAKE_MEMORY_SIZE; at += WORD)
		memcpy(hit->memory + at, &(uint64_t){ fake_hit_number(random) }, WORD);
	for (int texts = 0; texts < 4; texts++) {
		size_t at = good_pointer(random) - FAKE_MEMORY;
		size_t size = g_rand_int_range(random, 1, 300);

		memset(hit->memory + at, 'a' + texts, MIN(size, FAKE_MEMORY_SIZE - at));
	}
}

bool fake_hit_read(const struct fake_hit *hit, uint64_t address, void *to, size_t size)
{
	uint64_t offset = address - FAKE_MEMORY;

	memset(to, 0, size);
	if (offset > FAKE_MEMORY_SIZE || size > FAKE_MEMORY_SIZE - offset)
		return false;
	memcpy(to, hit->memory + offset, size);
	return true;
}

uint64_t fake_hit_register(const struct fake_hit *hit, const char *name)
{
	return *register_named(hit, name);
}
