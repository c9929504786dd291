#include "probe/bpf/verdicts.h"

#include "probe/bpf/loader.h"
#include "probe/decode/symbolic.h"

#define PLACE_BITS 10
#define TABLE_WORDS (1U << PLACE_BITS)

/* All that a verdict depends on, besides the number. */
struct name_test {
	const struct automaton *pattern;
	const struct type *type, *context;
	const struct binary *binary;
};

/* The reads of a number, and of how far its file has been moved; or -1. */
struct named_number {
	int read, bias;
};

static int read_of_number(const struct decoder *decoder)
{
	return decoder && decoder->form == DECODE_NUMBER ? decoder->read : -1;
}

static struct named_number number_of(const struct decoder *input)
{
	if (input->form == DECODE_NAME)
		return (struct named_number){ read_of_number(input->key), -1 };
	if (!input->binary)
		return (struct named_number){ read_of_number(input), -1 };

	int bias = read_of_number(input->key);

	return (struct named_number){ bias < 0 ? -1 : read_of_number(input), bias };
}

/* NULL unless the node tests a name. */
static const struct decoder *input_of(const struct value *node, const GPtrArray *inputs)
{
	const struct decoder *input = node->pattern ? inputs->pdata[node->left->number] : NULL;

	return input && number_of(input).read >= 0 ? input : NULL;
}

static struct name_test test_of(const struct value *node, const struct decoder *input)
{
	return (struct name_test){ node->pattern, input->type, input->context, input->binary };
}

static int find(const GArray *tests, struct name_test wanted)
{
	for (guint i = 0; tests && i < tests->len; i++) {
		const struct name_test *test = &g_array_index(tests, struct name_test, i);

		if (test->pattern == wanted.pattern && test->type == wanted.type &&
		    test->context == wanted.context && test->binary == wanted.binary)
			return (int)i;
	}
	return -1;
}

GArray *verdicts_new_tests(void)
{
	return g_array_new(false, false, sizeof(struct name_test));
}

struct collection {
	GArray *tests;
	const GPtrArray *inputs;
};

static bool collect(const struct value *node, const void *data)
{
	const struct collection *job = data;
	const struct decoder *input = input_of(node, job->inputs);

	if (!input)
		return false;

	struct name_test test = test_of(node, input);

	if (find(job->tests, test) < 0)
		g_array_append_val(job->tests, test);
	return false;
}

void verdicts_collect(GArray *tests, const struct decoder *condition)
{
	value_any(condition->tree, collect, &(struct collection){ tests, condition->parts });
}

static size_t table_start(int test, bool verdict)
{
	return (2 * (size_t)test + verdict) * TABLE_WORDS;
}

size_t verdicts_size(const struct environment *environment)
{
	return table_start((int)environment->name_tests->len, false) * sizeof(uint64_t);
}

int verdicts_new_map(const struct environment *environment, uint64_t **words, GError **error)
{
	size_t size = verdicts_size(environment);
	int map = loader_shared(size, (void **)words, error);

	/* The first place is that of 0, so to be empty it needs a number that belongs elsewhere. */
	for (size_t start = 0; map >= 0 && start < size / sizeof(**words); start += TABLE_WORDS)
		(*words)[start] = 1;
	return map;
}

void verdicts_collect_reads(const struct decoder *input, GArray *reads)
{
	struct named_number number = number_of(input);

	if (number.read >= 0)
		g_array_append_val(reads, number.read);
	if (number.read >= 0 && number.bias >= 0)
		g_array_append_val(reads, number.bias);
}

void verdicts_emit(const struct emitter *emitter, const struct value *test,
		   struct verdict_labels to)
{
	struct assembler *code = emitter->code;
	const struct decoder *input = input_of(test, emitter->inputs);
	int position = input ? find(emitter->environment->name_tests, test_of(test, input)) : -1;

	if (position < 0)
		return;

	struct named_number number = number_of(input);

	emit_load(code, 1, R0, RECORD, record_status(emitter->site, number.read));
	emit_branch_number(code, BPF_JNE, R0, 0, to.failed);
	emit_load(code, 8, R0, RECORD, record_slot(number.read));
	if (number.bias >= 0) {
		emit_load(code, 8, R1, RECORD, record_slot(number.bias));
		emit_alu(code, BPF_SUB, R0, R1);
	}
	emit_constant(code, R1, RECORD_GOLDEN_RATIO);
	emit_alu(code, BPF_MUL, R1, R0);
	emit_alu_number(code, BPF_RSH, R1, 64 - PLACE_BITS);
	emit_alu_number(code, BPF_MUL, R1, sizeof(uint64_t));
	emit_map_value(code, R2, emitter->environment->verdicts,
		       table_start(position, false) * sizeof(uint64_t));
	emit_alu(code, BPF_ADD, R2, R1);
	emit_load(code, 8, R1, R2, 0);
	emit_branch(code, BPF_JEQ, R0, R1, to.no);
	emit_load(code, 8, R1, R2, TABLE_WORDS * sizeof(uint64_t));
	emit_branch(code, BPF_JEQ, R0, R1, to.yes);
}

struct lesson {
	const struct environment *environment;
	volatile uint64_t *words;
	const struct decoder *condition;
	const struct decoder_source *source;
};

static bool teach(const struct value *node, const void *data)
{
	const struct lesson *job = data;
	const struct decoder *input = input_of(node, job->condition->parts);
	int position = input ? find(job->environment->name_tests, test_of(node, input)) : -1;

	if (position < 0)
		return false;

	const struct reading *readings = job->source->readings;
	struct named_number reads = number_of(input);
	uint64_t number =
		readings[reads.read].number - (reads.bias < 0 ? 0 : readings[reads.bias].number);
	volatile uint64_t *place = job->words + (number * RECORD_GOLDEN_RATIO >> (64 - PLACE_BITS));

	if (place[table_start(position, false)] == number ||
	    place[table_start(position, true)] == number)
		return false;

	/* What lies outside the file differs between processes, and changes. */
	g_autofree char *name = input->binary ? symbolic_in_file(input->binary, number) : NULL;
	struct decoder test = *job->condition;
	uint64_t verdict;

	test.tree = (struct value *)node;
	if ((name || !input->binary) &&
	    decoder_evaluate(&test, job->source, &verdict) == OUTCOME_KNOWN)
		place[table_start(position, verdict)] = number;
	return false;
}

void verdicts_teach(const struct environment *environment, volatile uint64_t *words,
		    const struct decoder *condition, const struct decoder_source *source)
{
	value_any(condition->tree, teach,
		  &(struct lesson){ environment, words, condition, source });
}
