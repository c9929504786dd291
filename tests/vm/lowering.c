/* Whatever lower_value() makes of a value, the kernel takes. */
#include "dwarf/arch/processors.h"
#include "probe/plan/lower.h"
#include "tracefs/events.h"
#include "tracefs/fetch.h"
#include "tracefs/tracefile.h"

#define SEED 20240609
#define DEFINITIONS 60
#define ARGS_EACH 20
#define MAX_DEPTH 14
#define TEXT 0xffffffff81000000
#define JIFFIES 0xffffffff82000000

struct generator {
	GRand *random;
	GPtrArray *types;
	struct lowering where;
};

static unsigned below(struct generator *generator, unsigned limit)
{
	return g_rand_int_range(generator->random, 0, (gint32)limit);
}

static uint64_t any_number(struct generator *generator)
{
	uint64_t bits =
		(uint64_t)g_rand_int(generator->random) << 32 | g_rand_int(generator->random);
	uint64_t number = bits >> (below(generator, 4) ? 56 : below(generator, 64));

	return below(generator, 3) ? number : -number;
}

static struct value *any_source(struct generator *generator)
{
	bool in_kernel = generator->where.binary->kind != BINARY_USER;

	switch (below(generator, 5)) {
	case 0:
		return value_constant(any_number(generator));
	case 1:
		return value_address((in_kernel ? JIFFIES : 0x4000) + below(generator, 16));
	default:
		return value_register(below(generator, 20));
	}
}

static struct value *any_value(struct generator *generator, unsigned depth)
{
	if (!depth)
		return any_source(generator);

	struct value *inner = any_value(generator, depth - 1);

	switch (below(generator, 16)) {
	case 0:
		return value_bits(inner, below(generator, 2) * below(generator, 40),
				  1 + below(generator, 32));
	case 1:
		return value_operate(below(generator, OP_LESS + 1), inner, any_source(generator));
	case 2:
		return value_in_user_memory(value_load(inner, 8));
	case 3:
		return value_load(inner, 1 + below(generator, 16));
	default:
		return value_load(value_add(inner, depth > 4 ? 0 : (int64_t)any_number(generator)),
				  8);
	}
}

static struct type *any_type(struct generator *generator)
{
	static const enum type_kind kinds[] = { TYPE_POINTER, TYPE_POINTER, TYPE_ARRAY, TYPE_STRUCT,
						TYPE_FLOAT };
	unsigned size = 1U << below(generator, 4);

	if (below(generator, 2))
		return type_integer(size, below(generator, 2));

	struct type *type =
		type_new(generator->types, kinds[below(generator, G_N_ELEMENTS(kinds))], 8);

	type->name = g_strdup("sample");
	type->target = type_new(generator->types, TYPE_INTEGER, size);
	type->target->is_char = size == 1;
	if (type->kind == TYPE_ARRAY) {
		type->count = below(generator, 10);
		type->size = type->count * size;
	}
	return type;
}

/* A cast may be refused by the check, with the user's own type as the reason. Nothing else may. */
static void add_lowered(struct generator *generator, struct event_def *def)
{
	static const char *const casts[] = { "x",      "s",	  "u8",	    "s32",	 "x64",
					     "string", "ustring", "u16[3]", "string[2]", "b3@1/8" };
	const char *cast =
		below(generator, 2) ? NULL : casts[below(generator, G_N_ELEMENTS(casts))];
	unsigned depth = below(generator, below(generator, 4) ? 4 : MAX_DEPTH);
	g_autoptr(value) sample = value_typed(any_value(generator, depth), any_type(generator));
	g_autoptr(GError) error = NULL;
	struct lowered lowered;

	if (!lower_value(&generator->where, sample, cast, &lowered, NULL))
		return;

	const struct event_arg arg = { NULL, lowered.fetch, lowered.type };

	if (definition_check_arg(def, &arg, cast ? NULL : &error) &&
	    fetch_check_running(def, &arg, NULL))
		definition_add_arg(def, NULL, lowered.fetch, lowered.type);
	g_assert_no_error(error);
	g_free(lowered.fetch);
	g_free(lowered.type);
}

static void check_lowering(struct binary *binary, const char *line)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	g_autoptr(GPtrArray) types = type_array();

	g_assert_true(tracefile_check(NULL));
	for (unsigned round = 0; round < DEFINITIONS; round++) {
		g_autoptr(event_def) def = definition_parse(line, NULL);
		g_autoptr(GError) error = NULL;
		struct generator generator = { random, types, { binary, 0x1000, round % 2 } };

		def->is_return = generator.where.is_return;
		while (def->args->len < ARGS_EACH)
			add_lowered(&generator, def);
		events_add(def, &error);
		g_assert_no_error(error);
		g_assert_true(events_remove(def->group, def->name, NULL));
	}
}

static void test_programs(void)
{
	g_autoptr(binary) self = binary_new(BINARY_USER, elffile_open("/proc/self/exe", NULL),
					    "self", &(struct search){ 0 }, NULL);

	check_lowering(self, "p:lowering/sample /proc/self/exe:0x1000");
}

static void test_kernel(void)
{
	struct symtab *symbols = symtab_new();

	symtab_add(symbols, (struct symbol){ .name = "_text", .address = TEXT });
	symtab_add(symbols,
		   (struct symbol){
			   .name = "jiffies", .address = JIFFIES, .size = 8, .kind = SYMBOL_DATA });

	g_autoptr(binary) kernel = binary_new_bare(
		BINARY_KERNEL, processors_of_kernel("x86_64", NULL), "kernel", symbols, "");

	check_lowering(kernel, "p:lowering/sample vfs_read");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/lowering/programs", test_programs);
	g_test_add_func("/lowering/kernel", test_kernel);
	return g_test_run();
}
