#include "tests/support/random_definition.h"

#include <inttypes.h>

#define PICK(random, ...)                                                                          \
	({                                                                                         \
		static const char *const choices[] = { __VA_ARGS__ };                              \
		choices[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))];                       \
	})

static uint64_t random_number(GRand *random)
{
	return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >>
	       g_rand_int_range(random, 0, 64);
}

static char *random_name(GRand *random, int longest)
{
	GString *name = g_string_new(PICK(random, "a", "Z", "_"));

	for (int left = g_rand_int_range(random, 0, longest); left; left--)
		g_string_append(name, PICK(random, "b", "Q", "_", "0", "9"));
	return g_string_free(name, FALSE);
}

static char *random_fetch(GRand *random)
{
	GString *fetch =
		g_string_new(PICK(random, "%di", "%r15", "%ip", "$stack", "$stack3", "$retval",
				  "$comm", "\\42", "\\-7", "\\0xffffffffffffffff", "\\\"text\"",
				  "@0x1000", "@+16", "@jiffies", "@jiffies+8"));
	int loads = g_rand_int_range(random, 0, g_rand_boolean(random) ? 3 : 17);

	for (int i = 0; i < loads; i++) {
		g_string_prepend(fetch, loads > 4 ? "+0("
						  : PICK(random, "+0(", "-8(", "+u16(", "-u0x20(",
							 "-9223372036854775808("));
		g_string_append_c(fetch, ')');
	}
	return g_string_free(fetch, FALSE);
}

const struct event_arg *random_definition_add_arg(GRand *random, struct event_def *def)
{
	g_autofree char *stem = random_name(random, DEFINITION_MAX_ARG_NAME - 3);
	g_autofree char *name = g_strdup_printf("%sx%u", stem, def->args->len);
	g_autofree char *fetch = random_fetch(random);

	definition_add_arg(def, g_rand_boolean(random) ? name : NULL, fetch,
			   PICK(random, NULL, "u8", "s16", "x32", "s64", "string", "ustring",
				"symbol", "symstr", "b3@5/8", "b64@0/64", "u16[4]", "x64[64]",
				"string[2]", "b1@0/32[2]"));
	return def->args->pdata[def->args->len - 1];
}

static void choose_place(GRand *random, struct event_def *def)
{
	if (def->kind == EVENT_UPROBE) {
		def->path = g_strdup(
			PICK(random, "/bin/sh", "./a:b", "/x(1)/%return", "/caf\xc3\xa9+1"));
		def->offset = random_number(random);
		def->semaphore = g_rand_boolean(random) ? random_number(random) : 0;
		return;
	}
	def->symbol = g_strdup(PICK(random, "vfs_read", "_text", "f.isra.0"));
	def->module = g_strdup(PICK(random, NULL, "dummy", "9p"));
	def->offset = def->kind == EVENT_KPROBE ? (uint32_t)random_number(random) : 0;
	def->maxactive = def->is_return ? g_rand_int_range(random, 0, 3) * 100 : 0;
}

struct event_def *random_definition(GRand *random)
{
	struct event_def *def =
		definition_new(g_rand_int_range(random, EVENT_UPROBE, EVENT_FPROBE + 1));

	def->is_return = g_rand_boolean(random);
	def->group = random_name(random, DEFINITION_MAX_NAME);
	def->name = random_name(random, DEFINITION_MAX_NAME);
	choose_place(random, def);
	for (int left = g_rand_int_range(random, 0, 12); left; left--) {
		random_definition_add_arg(random, def);
		if (!definition_check(def, NULL))
			g_ptr_array_remove_index(def->args, def->args->len - 1);
	}
	return def;
}
