/* --where in BPF drops no hit that passes it in probe, and nearly all that fail. */
#include "dwarf/arch/processors.h"
#include "probe/trace/condition.h"
#include "tests/support/fake_site.h"

#include <inttypes.h>
#include <string.h>

#define CONDITIONS 3000
#define NUMBERS 3
#define FIELDS (NUMBERS + 2)
#define DEPTH 2

#define pick(random, count) g_rand_int_range(random, 0, count)
#define one_of(random, array) (array)[pick(random, G_N_ELEMENTS(array))]

struct trial {
	GRand *random;
	struct fake_hit hit;
	struct capture capture;
	GArray *values; /* of the fields at the hit */
};

/* Takes over the read's value. */
static void add_field(struct trial *trial, const char *name, struct decoder field, struct read read)
{
	g_autoptr(value) tree = (struct value *)read.value;

	field.name = g_strdup(name);
	field.size = read.size;
	field.read = read_add(trial->capture.reader, read, NULL);
	g_assert_cmpint(field.read, >=, 0);
	g_ptr_array_add(trial->capture.fields, g_memdup2(&field, sizeof(field)));
}

static void add_number(struct trial *trial, const char *name)
{
	static const enum hit_value_kind kinds[] = { HIT_VALUE_SIGNED, HIT_VALUE_UNSIGNED,
						     HIT_VALUE_HEX, HIT_VALUE_POINTER };
	enum hit_value_kind kind = one_of(trial->random, kinds);
	unsigned size = kind == HIT_VALUE_POINTER ? 8 : 1U << pick(trial->random, 4);
	struct value *tree = value_register(pick(trial->random, FAKE_REGISTERS));

	add_field(trial, name, (struct decoder){ .form = DECODE_NUMBER, .kind = kind },
		  (struct read){ READ_NUMBER, pick(trial->random, 2) ? value_load(tree, 8) : tree,
				 .size = size, .is_signed = kind == HIT_VALUE_SIGNED });
}

/* Some are unreadable, some cut, and some longer than a pattern or the filter's loop can be. */
static void add_text(struct trial *trial, const char *name, enum read_kind kind, unsigned offset)
{
	static const char letters[] = "aaaabbb*]!-\\\xe9";
	int length = pick(trial->random, pick(trial->random, 8) ? 5 : 400);

	for (int i = 0; i <= length; i++)
		trial->hit.memory[offset + i] =
			i < length ? letters[pick(trial->random, sizeof(letters) - 1)] : 0;
	add_field(trial, name,
		  (struct decoder){ .form = kind == READ_STRING ? DECODE_TEXT : DECODE_TEXT_TO_NUL,
				    .kind = HIT_VALUE_TEXT },
		  (struct read){ kind,
				 value_constant(pick(trial->random, 10) ? FAKE_MEMORY + offset : 0),
				 .size = pick(trial->random, 4) ? 300 : 3, .element_size = 1 });
}

static void append_number_comparison(GString *out, const struct trial *trial)
{
	static const char *const relations[] = { "==", "!=", "<", "<=", ">", ">=", "&" };
	static const char *const builtins[] = { "tid", "tgid", "cpu" };
	GRand *random = trial->random;
	const struct hit_value *field =
		&g_array_index(trial->values, struct hit_value, pick(random, NUMBERS));
	bool is_builtin = !pick(random, 8);
	uint64_t near = is_builtin	  ? 1
			: pick(random, 2) ? field->number
			: pick(random, 2) ? 0
					  : fake_hit_number(random);

	near += pick(random, 3) - 1;
	g_string_append(out, is_builtin ? one_of(random, builtins) : field->name);
	g_string_append_printf(out, " %s ", one_of(random, relations));
	g_string_append_printf(out, pick(random, 2) ? "%" PRId64 : "%" PRIu64, near);
}

static void append_text_comparison(GString *out, const struct trial *trial)
{
	static const char *const relations[] = { "==", "!=", "~", "~", "~" };
	static const char *const tokens[] = { "a",    "a",   "b",     "b",	     "*",
					      "*",    "*",   "?",     "[ab]",	     "[!a]",
					      "[]a]", "\\*", "[a-b]", "[[:alpha:]]", "[",
					      "!",    "]",   "[^b]",  "\xe9" };
	GRand *random = trial->random;
	const struct hit_value *field = &g_array_index(trial->values, struct hit_value,
						       NUMBERS + pick(random, FIELDS - NUMBERS));

	g_string_append(out, pick(random, 8) ? field->name : "comm");
	g_string_append_printf(out, " %s \"", one_of(random, relations));
	if (field->text && !pick(random, 3))
		g_string_append_len(out, field->text->str,
				    MIN((gssize)field->text->len, 60 + pick(random, 8)));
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
	g_autoptr(GPtrArray) fields = decoder_array();
	g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct field_source));
	g_autoptr(GArray) values = trial->values = hit_value_array();
	struct reading readings[FIELDS];

	trial->capture =
		(struct capture){ .reader = site->by_bpf, .fields = fields, .sources = sources };
	for (int i = 0; i < NUMBERS; i++)
		add_number(trial, (char[]){ (char)('i' + i), '\0' });
	add_text(trial, "string", READ_STRING, 0);
	add_text(trial, "array", READ_BYTES, 512);

	struct record record = fake_site_run_bpf(site, &trial->hit, NULL, NULL);

	g_assert_true(site->by_bpf->unpack(site->by_bpf, &record, readings));
	for (guint i = 0; i < fields->len; i++)
		decoder_read(fields->pdata[i], readings, hit_value_add(values, NULL));

	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GPtrArray) all = g_ptr_array_new(), events = g_ptr_array_new();

	append_condition(text, trial, DEPTH);
	g_ptr_array_add(all, &trial->capture);

	g_autoptr(where) where = where_parse(text->str, NULL);

	if (!where ||
	    !condition_bind(where, &(struct captures){ .all = all, .events = events }, NULL))
		return;

	g_autofree struct test *tests = trial->capture.tests;
	bool passes = condition_judge(where, values, &record) == TRUTH_TRUE;
	bool is_dropped = !fake_site_run_bpf(site, &trial->hit, where, tests).size;

	if (passes && is_dropped) {
		g_string_append(text, " drops");
		hit_value_print_fields(text, values);
		g_error("%s", text->str);
	}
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

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/filter/random-conditions", test_random_conditions);
	return g_test_run();
}
