/* --where in BPF drops no hit that passes it in probe, and nearly all that fail. */
#include "dwarf/arch/processors.h"
#include "probe/plan/regs.h"
#include "tests/support/fake_site.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define CONDITIONS 3000
#define NUMBERS 3
#define TEXTS 3
#define TEXT_ROOM 512
#define DEPTH 2

#define pick(random, count) g_rand_int_range(random, 0, count)
#define one_of(random, array) (array)[pick(random, G_N_ELEMENTS(array))]

static const char letters[] = "aaaabbb*]!-\\\xe9";
static const char *const tokens[] = { "a", "a",	   "b",	   "b",	   "*",	  "*",	   "*",
				      "?", "[ab]", "[!a]", "[]a]", "\\*", "[a-b]", "[[:alpha:]]",
				      "[", "!",	   "]",	   "[^b]", "\xe9" };

struct trial {
	GRand *random;
	struct fake_hit hit;
	GPtrArray *fields;
	uint64_t numbers[NUMBERS]; /* at the hit */
};

static void add_number(struct trial *trial, int position)
{
	unsigned kind = pick(trial->random, 4);
	struct type *type = kind ? type_integer(1U << pick(trial->random, 4), kind == 1)
				 : type_pointer_to(type_integer(4, true), 8);
	struct value *tree = value_register(pick(trial->random, FAKE_REGISTERS));
	g_autofree char *name = regs_name(trial->hit.machine, tree->number);
	uint64_t *number = &trial->numbers[position];

	*number = fake_hit_register(&trial->hit, name + 1);
	if (pick(trial->random, 2)) {
		tree = value_load(tree, 8);
		fake_hit_read(&trial->hit, *number, number, sizeof(*number));
	}
	*number = read_extend(*number, type->size, type->is_signed);
	fake_site_add_field(trial->fields, (char[]){ (char)('i' + position), '\0' },
			    value_typed(tree, type));
}

/* Some are unreadable, and some longer than a pattern or the filter's loop can be. */
static struct value *add_text(struct trial *trial, unsigned offset)
{
	int length = pick(trial->random, pick(trial->random, 8) ? 5 : 400);

	for (int i = 0; i <= length; i++)
		trial->hit.memory[offset + i] =
			i < length ? letters[pick(trial->random, sizeof(letters) - 1)] : 0;
	return value_constant(pick(trial->random, 10) ? FAKE_MEMORY + offset : 0);
}

static void add_fields(struct trial *trial)
{
	static struct type character = {
		.kind = TYPE_INTEGER, .name = "char", .size = 1, .is_char = true
	};
	unsigned count = pick(trial->random, 4) ? 300 : 3;

	for (int i = 0; i < NUMBERS; i++)
		add_number(trial, i);
	fake_site_add_field(
		trial->fields, "string",
		value_typed(add_text(trial, 0), type_intern((struct type){ .kind = TYPE_STRING })));
	fake_site_add_field(trial->fields, "array",
			    value_typed(value_load(add_text(trial, TEXT_ROOM), count),
					type_array_of(&character, count, DISPLAY_NATURAL)));
	fake_site_add_field(
		trial->fields, "counted",
		value_typed(value_slice(add_text(trial, 2 * TEXT_ROOM),
					value_constant(pick(trial->random, 8) ? 3 : 5000)),
			    type_array_of(&character, 0, DISPLAY_TEXT)));
}

static void append_number_comparison(GString *out, const struct trial *trial)
{
	static const char *const relations[] = { "==", "!=", "<", "<=", ">", ">=", "&" };
	static const char *const builtins[] = { "tid", "tgid", "cpu" };
	GRand *random = trial->random;
	int field = pick(random, NUMBERS);
	bool is_builtin = !pick(random, 8);
	uint64_t near = is_builtin	  ? 1
			: pick(random, 2) ? trial->numbers[field]
			: pick(random, 2) ? 0
					  : fake_hit_number(random);

	near += pick(random, 3) - 1;
	g_string_append(out, is_builtin
				     ? one_of(random, builtins)
				     : ((const struct field *)trial->fields->pdata[field])->name);
	g_string_append_printf(out, " %s ", one_of(random, relations));
	g_string_append_printf(out, pick(random, 2) ? "%" PRId64 : "%" PRIu64, near);
}

static void append_text_comparison(GString *out, const struct trial *trial)
{
	static const char *const relations[] = { "==", "!=", "~", "~", "~" };
	GRand *random = trial->random;
	int field = pick(random, TEXTS);

	g_string_append(
		out, pick(random, 8)
			     ? ((const struct field *)trial->fields->pdata[NUMBERS + field])->name
			     : "comm");
	if (!pick(random, 4)) {
		g_string_append_printf(
			out, " %s (%s)", relations[pick(random, 2)],
			((const struct field *)trial->fields->pdata[NUMBERS + pick(random, TEXTS)])
				->name);
		return;
	}
	g_string_append_printf(out, " %s \"", one_of(random, relations));
	if (!pick(random, 3))
		g_string_append_printf(out, "%.*s", 60 + pick(random, 8),
				       trial->hit.memory + (size_t)field * TEXT_ROOM);
	for (int left = pick(random, 4); left; left--)
		g_string_append(out, one_of(random, tokens));
	g_string_append_c(out, '"');
}

static void append_condition(GString *out, const struct trial *trial, int depth)
{
	int form = pick(trial->random, depth ? 5 : 2);

	if (form < 2) {
		(form ? append_text_comparison : append_number_comparison)(out, trial);
		return;
	}
	g_string_append(out, form == 2 ? "!(" : "(");
	append_condition(out, trial, depth - 1);
	if (form > 2) {
		g_string_append(out, form == 3 ? " && " : " || ");
		append_condition(out, trial, depth - 1);
	}
	g_string_append_c(out, ')');
}

struct outcomes {
	unsigned passing, failing, dropped;
};

static void check_condition(struct trial *trial, struct outcomes *outcomes)
{
	g_autoptr(fake_site) site = fake_site_new(trial->hit.machine, pick(trial->random, 2));
	g_autoptr(GPtrArray) fields = trial->fields = field_array();
	g_autoptr(GString) text = g_string_new(NULL);
	uint64_t truth;

	add_fields(trial);
	append_condition(text, trial, DEPTH);

	g_autoptr(decoder) condition = fake_site_condition(site, site->by_bpf, fields, text->str);

	if (!condition)
		g_error("%s is refused", text->str);

	enum outcome outcome = fake_site_judge(site, &trial->hit, condition, &truth);
	bool passes = outcome == OUTCOME_KNOWN && truth;
	bool is_dropped = !fake_site_run_bpf(site, &trial->hit, condition).size;

	if (passes && is_dropped)
		g_error("%s drops a hit that passes", text->str);
	outcomes->passing += passes;
	outcomes->failing += !passes;
	outcomes->dropped += is_dropped;
}

static void test_random_conditions(void)
{
	g_autoptr(GRand) random =
		g_rand_new_with_seed(g_ascii_strtoull(g_getenv("PROBE_SEED") ?: "1", NULL, 10));
	struct trial trial = { .random = random };
	struct outcomes outcomes = { 0 };

	for (int i = 0; i < CONDITIONS; i++) {
		if (i % 10 == 0)
			fake_hit_fill(&trial.hit, processors_of_kernel("x86_64", NULL), random);
		check_condition(&trial, &outcomes);
	}
	g_test_message("%u hits pass, and of %u that fail, %u are dropped", outcomes.passing,
		       outcomes.failing, outcomes.dropped);
	g_assert_cmpuint(MIN(outcomes.passing, outcomes.failing), >, CONDITIONS / 4);
	g_assert_cmpuint(outcomes.dropped, >, outcomes.failing * 9 / 10);
}

/* A verdict on the start of a text has to hold for the whole. */
static void test_random_globs(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned matches = 0;

	for (int i = 0; i < 10 * CONDITIONS; i++) {
		g_autofree char *start =
			g_strnfill(pick(random, 8) ? 0 : 60 + pick(random, 80), 'a');
		g_autoptr(GString) glob = g_string_new(start), text = g_string_new(start);

		for (int left = pick(random, 5); left; left--)
			g_string_append(glob, one_of(random, tokens));
		for (int left = pick(random, 5); left; left--)
			g_string_append_c(text, letters[pick(random, sizeof(letters) - 1)]);

		const struct automaton *automaton = automaton_of(glob->str, true);
		struct bytes bytes = { (const uint8_t *)text->str, text->len };
		enum automaton_verdict expected =
			fnmatch(glob->str, text->str, 0) ? AUTOMATON_DIFFERS : AUTOMATON_MATCHES;

		if (automaton_match(automaton, bytes, false) != expected)
			g_error("'%s' and '%s'", glob->str, text->str);
		bytes.size = pick(random, (int)text->len + 1);

		enum automaton_verdict early = automaton_match(automaton, bytes, true);

		g_assert_true(early == expected || early == AUTOMATON_UNDECIDED);
		matches += expected == AUTOMATON_MATCHES;
	}
	g_assert_cmpuint(matches, >, CONDITIONS / 2);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/filter/random-conditions", test_random_conditions);
	g_test_add_func("/filter/random-globs", test_random_globs);
	return g_test_run();
}
