#include "probe/bpf/filter.h"

#include "dwarf/values/arithmetic.h"
#include "probe/bpf/verdicts.h"

#include <string.h>

/* Where the verifier follows each turn of a loop, a longer text is left to probe. */
#define MAX_MATCHED 256
/*
 * For all the texts of a site. The verifier puts off three branches for each character, and gives
 * up when 8192 are waiting (BPF_COMPLEXITY_LIMIT_JMP_SEQ). The reads and comparisons leave some
 * too.
 */
#define MAX_MATCHED_IN_ALL 1024
/* The verifier's work on open loops that follow one another grows faster than their number. */
#define MAX_OPEN_LOOPS 16
#define INSNS_PER_CHARACTER 24
/* Without a record, a value is computed anew for each test that names it. */
#define MAX_EARLY_NODES 64
/* A register holds the states up to this. A longer pattern counts as if it ended in a star there.
 */
#define LAST_STATE 63

struct filter_job {
	struct emitter emitter;
	unsigned most_matched; /* of each text */
	unsigned loops;
	struct filter_cost cost;
	const label *unsure; /* NULL to go on as if the test held */
};

/* Where to go when a test is true, when it is false, when only probe can tell, and when nobody can.
 */
struct outcomes {
	label yes, no, unsure, failed;
};

static bool collect_pattern(const struct value *node, const void *patterns)
{
	if (node->pattern && !g_ptr_array_find((GPtrArray *)patterns, node->pattern, NULL))
		g_ptr_array_add((GPtrArray *)patterns, (void *)node->pattern);
	return false;
}

void filter_collect_patterns(const struct decoder *condition, GPtrArray *patterns)
{
	value_any(condition->tree, collect_pattern, patterns);
}

size_t filter_table_words(const GPtrArray *patterns)
{
	return (size_t)patterns->len * AUTOMATON_BYTES;
}

void filter_fill_tables(const GPtrArray *patterns, uint64_t *words)
{
	for (size_t i = 0; i < patterns->len; i++)
		memcpy(words + i * AUTOMATON_BYTES,
		       ((const struct automaton *)patterns->pdata[i])->words->takes,
		       AUTOMATON_BYTES * sizeof(*words));
}

GArray *filter_reads(const struct decoder *condition)
{
	GArray *reads = g_array_new(false, false, sizeof(int));

	for (guint i = 0; i < condition->parts->len; i++) {
		const struct decoder *input = condition->parts->pdata[i];

		if (input->form == DECODE_NUMBER || decoder_is_one_text(input))
			g_array_append_val(reads, input->read);
		verdicts_collect_reads(input, reads);
	}
	return reads;
}

static bool is_not_a_reading(const struct value *node, const void *inputs)
{
	return node->kind == VALUE_INPUT &&
	       ((const struct decoder *)((const GPtrArray *)inputs)->pdata[node->number])->form !=
		       DECODE_NUMBER;
}

static bool is_of_numbers(const struct value *tree, const GPtrArray *inputs)
{
	return !evaluate_is_needed(tree) && !value_any(tree, is_not_a_reading, inputs);
}

/* The nodes that it takes to compute the tree without a record. */
static unsigned weight_of(const struct reader *site, const struct value *tree,
			  const GPtrArray *inputs)
{
	if (tree && tree->kind == VALUE_INPUT)
		return read_at(site, ((const struct decoder *)inputs->pdata[tree->number])->read)
			->value->weight;
	return tree ? weight_of(site, tree->left, inputs) + weight_of(site, tree->right, inputs)
		    : 0;
}

struct inputs_at {
	const struct reader *site;
	const GPtrArray *inputs;
};

static bool is_vector_input(const struct value *node, const void *data)
{
	const struct inputs_at *where = data;
	g_autoptr(GArray) reads = g_array_new(false, false, sizeof(int));

	if (node->kind == VALUE_INPUT)
		decoder_collect_reads(where->inputs->pdata[node->number], reads);
	for (guint i = 0; i < reads->len; i++)
		if (read_needs_vectors(where->site, g_array_index(reads, int, i)))
			return true;
	return false;
}

static bool needs_vectors(const struct reader *site, const struct value *tree,
			  const GPtrArray *inputs)
{
	return value_any(tree, is_vector_input, &(struct inputs_at){ site, inputs });
}

static bool is_early(const struct reader *site, const struct value *tree, const GPtrArray *inputs)
{
	return is_of_numbers(tree, inputs) && !needs_vectors(site, tree, inputs) &&
	       weight_of(site, tree, inputs) <= MAX_EARLY_NODES;
}

static bool has_early_operand(const struct reader *site, const struct value *tree,
			      const GPtrArray *inputs)
{
	if (value_is_operation(tree, OP_BOTH))
		return has_early_operand(site, tree->left, inputs) ||
		       has_early_operand(site, tree->right, inputs);
	return is_early(site, tree, inputs);
}

bool filter_drops_early(const struct reader *site, const struct decoder *condition)
{
	return has_early_operand(site, condition->tree, condition->parts);
}

static bool has_middle_operand(const struct reader *site, const struct value *tree,
			       const GPtrArray *inputs)
{
	if (value_is_operation(tree, OP_BOTH))
		return has_middle_operand(site, tree->left, inputs) ||
		       has_middle_operand(site, tree->right, inputs);
	return !is_early(site, tree, inputs) && !needs_vectors(site, tree, inputs);
}

bool filter_drops_before_saving(const struct reader *site, const struct decoder *condition)
{
	return has_middle_operand(site, condition->tree, condition->parts);
}

bool filter_decides_early(const struct reader *site, const struct decoder *condition)
{
	return is_early(site, condition->tree, condition->parts);
}

/* Puts the text's address in R1 and its size in R2, and returns the most that may be looked at. */
static unsigned find_text(const struct emitter *emitter, int number, unsigned most,
			  struct outcomes to)
{
	struct assembler *code = emitter->code;
	const struct read *read = read_at(emitter->site, number);

	if (read_is_comm(read)) {
		emit_address(code, R1, RECORD, offsetof(struct record_header, comm));
		emit_constant(code, R2, G_SIZEOF_MEMBER(struct record_header, comm));
		return MIN(most, G_SIZEOF_MEMBER(struct record_header, comm));
	}
	emit_load(code, 1, R0, RECORD, record_status(emitter->site, number));
	emit_branch_number(code, BPF_JEQ, R0, STATUS_FAULT, to.failed);
	emit_load(code, 4, R1, RECORD, record_slot(number));
	emit_load(code, 4, R2, RECORD, record_slot(number) + (int)offsetof(union slot, bytes.size));
	emit_branch_number(code, BPF_JGT, R1,
			   (int32_t)(emitter->environment->capacity - reads_room(read)), to.unsure);
	emit_alu(code, BPF_ADD, R1, RECORD);
	return MIN(most, reads_room(read));
}

/* Where the loop over a text goes: at its NUL, at the end of what was read, and where it goes on.
 */
struct text_ends {
	label whole, read, cut;
};

/* A loop over the characters of a text, whose position is in R3. */
struct scan {
	label next;
	unsigned most;
	bool is_open; /* the verifier follows only a few of its turns */
};

static struct scan plan_scan(const struct filter_job *job, unsigned wanted)
{
	bool (*has_open_loops)(void) = job->emitter.environment->has_open_loops;
	unsigned most = MIN(MAX_MATCHED, job->most_matched);
	bool is_open = wanted > most && most >= MAX_MATCHED_IN_ALL / MAX_OPEN_LOOPS &&
		       has_open_loops && has_open_loops();

	return (struct scan){ assembler_label(job->emitter.code),
			      is_open ? wanted : MIN(wanted, most), is_open };
}

/* The verifier would follow a position that stays in a register. */
static void begin_scan(struct assembler *code, struct scan scan, label stopped)
{
	if (scan.is_open)
		emit_store_number(code, 8, RECORD, RECORD_BEFORE(turns), 0);
	else
		emit_constant(code, R3, 0);
	assembler_place(code, scan.next);
	if (scan.is_open) {
		emit_may_goto(code, stopped);
		emit_load(code, 8, R3, RECORD, RECORD_BEFORE(turns));
	}
}

static void end_scan(struct filter_job *job, struct scan scan, unsigned texts)
{
	struct assembler *code = job->emitter.code;

	emit_alu_number(code, BPF_ADD, R3, 1);
	if (scan.is_open)
		emit_store(code, 8, RECORD, RECORD_BEFORE(turns), R3);
	emit_jump(code, scan.next);
	job->cost.loop_steps +=
		MAX(scan.is_open ? 0 : texts * scan.most * INSNS_PER_CHARACTER, FILTER_LOOP_STEPS);
}

/* That at position R3, which is within what was read. */
static void load_character(const struct emitter *emitter, const struct decoder *text,
			   enum bpf_register character, enum bpf_register start, label at_nul)
{
	struct assembler *code = emitter->code;

	emit_alu(code, BPF_MOV, character, start);
	emit_alu(code, BPF_ADD, character, R3);
	emit_load(code, 1, character, character, 0);
	if (text->form == DECODE_TEXT_TO_NUL || read_is_comm(read_at(emitter->site, text->read)))
		emit_branch_number(code, BPF_JEQ, character, 0, at_nul);
}

/* Places `read`, which leads on to one of the others, and then `whole`. Changes R5. */
static void place_ends(const struct emitter *emitter, const struct decoder *text,
		       struct text_ends ends)
{
	struct assembler *code = emitter->code;

	assembler_place(code, ends.read);
	if (text->is_cut) {
		emit_jump(code, ends.cut);
	} else if (!read_is_comm(read_at(emitter->site, text->read))) {
		emit_load(code, 1, R5, RECORD, record_status(emitter->site, text->read));
		emit_branch_number(code, BPF_JEQ, R5, STATUS_CUT, ends.cut);
	}
	assembler_place(code, ends.whole);
}

/* The state is in R0. */
static void judge_state(const struct emitter *emitter, const struct automaton *pattern,
			const struct decoder *text, struct text_ends ends, struct outcomes to)
{
	struct assembler *code = emitter->code;
	label matches = pattern->length > LAST_STATE ? to.unsure : to.yes;
	uint64_t last = 1ULL << MIN(pattern->length, LAST_STATE);

	place_ends(emitter, text, ends);
	emit_constant(code, R1, last);
	emit_branch(code, BPF_JSET, R0, R1, matches);
	emit_jump(code, to.no);
	assembler_place(code, ends.cut);
	emit_constant(code, R1, pattern->ends_in_star ? last : 0);
	emit_branch(code, BPF_JSET, R0, R1, matches);
	emit_jump(code, to.unsure);
}

/* As automaton_match(). R0 is the state, R3 the position, R4 the stars, and R8 the table. */
static void match_text(struct filter_job *job, const struct automaton *pattern,
		       const struct decoder *text, struct outcomes to)
{
	const struct emitter *emitter = &job->emitter;
	struct assembler *code = emitter->code;
	struct text_ends ends = { assembler_label(code), assembler_label(code),
				  assembler_label(code) };
	uint64_t stars = pattern->words->stars | (uint64_t)(pattern->length > LAST_STATE)
							 << LAST_STATE;
	bool has_inner_star = stars & ((1ULL << MIN(pattern->length, LAST_STATE)) - 1);
	struct scan scan =
		plan_scan(job, find_text(emitter, text->read,
					 has_inner_star ? UINT_MAX : pattern->length + 1, to));
	guint table = 0;

	g_ptr_array_find(emitter->environment->patterns, pattern, &table);
	emit_map_value(code, R8, emitter->environment->globals,
		       sizeof(struct globals) + table * sizeof(pattern->words->takes));
	emit_constant(code, R4, stars);
	emit_constant(code, R0, 1);
	begin_scan(code, scan, ends.cut);
	emit_branch(code, BPF_JGE, R3, R2, ends.read);
	emit_branch_number(code, BPF_JGE, R3, (int32_t)scan.most, ends.cut);
	load_character(emitter, text, R5, R1, ends.whole);
	emit_alu_number(code, BPF_LSH, R5, 3);
	emit_alu(code, BPF_ADD, R5, R8);
	emit_load(code, 8, R5, R5, 0);
	emit_alu(code, BPF_AND, R5, R0);
	emit_alu_number(code, BPF_LSH, R5, 1);
	emit_alu(code, BPF_AND, R0, R4);
	emit_alu(code, BPF_OR, R0, R5);
	emit_branch_number(code, BPF_JEQ, R0, 0, to.no);
	end_scan(job, scan, 1);
	judge_state(emitter, pattern, text, ends, to);
}

/* R1 and R2 are the first's address and size, R4 and R8 the second's, and R3 is the position. */
static void compare_texts(struct filter_job *job, const struct decoder *first,
			  const struct decoder *second, struct outcomes to)
{
	const struct emitter *emitter = &job->emitter;
	struct assembler *code = emitter->code;
	struct text_ends first_ends = { assembler_label(code), assembler_label(code), to.unsure };
	struct text_ends second_ends = { assembler_label(code), assembler_label(code), to.unsure };
	struct text_ends both_end = { assembler_label(code), assembler_label(code), to.unsure };
	unsigned most = find_text(emitter, second->read, UINT_MAX, to);

	emit_alu(code, BPF_MOV, R4, R1);
	emit_alu(code, BPF_MOV, R8, R2);

	struct scan scan = plan_scan(job, find_text(emitter, first->read, most, to));

	begin_scan(code, scan, to.unsure);
	emit_branch_number(code, BPF_JGE, R3, (int32_t)scan.most, to.unsure);
	emit_branch(code, BPF_JGE, R3, R2, first_ends.read);
	load_character(emitter, first, R0, R1, first_ends.whole);
	emit_branch(code, BPF_JGE, R3, R8, second_ends.read);
	load_character(emitter, second, R5, R4, second_ends.whole);
	emit_branch(code, BPF_JNE, R0, R5, to.no);
	end_scan(job, scan, 2);
	place_ends(emitter, second, second_ends);
	emit_jump(code, to.no);
	place_ends(emitter, first, first_ends);
	emit_branch(code, BPF_JGE, R3, R8, both_end.read);
	load_character(emitter, second, R5, R4, both_end.whole);
	emit_jump(code, to.no);
	place_ends(emitter, second, both_end);
	emit_jump(code, to.yes);
}

/* NULL unless the record has that operand of a VALUE_MATCH as plain text. */
static const struct decoder *text_in_record(const struct emitter *emitter,
					    const struct value *input)
{
	const struct decoder *text = emitter->inputs->pdata[input->number];

	return emitter->has_record && decoder_is_one_text(text) ? text : NULL;
}

static void test_text(struct filter_job *job, const struct value *test, struct outcomes to)
{
	const struct decoder *text = text_in_record(&job->emitter, test->left);
	const struct decoder *other =
		test->right ? text_in_record(&job->emitter, test->right) : text;

	if (job->emitter.has_record)
		verdicts_emit(&job->emitter, test,
			      (struct verdict_labels){ to.yes, to.no, to.failed });
	if (!text || !other || job->loops++ >= FILTER_MAX_LOOPS)
		emit_jump(job->emitter.code, to.unsure);
	else if (test->pattern)
		match_text(job, test->pattern, text, to);
	else
		compare_texts(job, text, other, to);
}

static bool loads_memory(const struct value *node, const void *data)
{
	const struct emitter *emitter = data;
	const struct decoder *input =
		node->kind == VALUE_INPUT ? emitter->inputs->pdata[node->number] : NULL;

	return input ? value_any(read_at(emitter->site, input->read)->value, loads_memory, data)
		     : node->kind == VALUE_LOAD;
}

/* Most pages are resident, and a hit that is dropped costs less without the means to wait for one.
 */
static void compute_operand(struct filter_job *job, const struct value *number, label failed)
{
	struct emitter emitter = job->emitter;
	label computed = assembler_label(emitter.code);

	if (!emitter.has_record && compute_can_page_in(&emitter) &&
	    value_any(number, loads_memory, &emitter)) {
		emitter.is_first_try = true;
		emit_constant(emitter.code, FAULT, 0);
		compute_value(&emitter, number, sizeof(uint64_t), NULL);
		emit_branch_number(emitter.code, BPF_JEQ, FAULT, 0, computed);
	}
	emit_constant(emitter.code, FAULT, 0);
	job->cost.has_failed |= !compute_value(&job->emitter, number, sizeof(uint64_t), NULL);
	emit_branch_number(emitter.code, BPF_JNE, FAULT, 0, failed);
	assembler_place(emitter.code, computed);
}

/* Most tests have a constant on one side, and then end in one branch. */
static void test_number(struct filter_job *job, const struct value *test, struct outcomes to)
{
	struct assembler *code = job->emitter.code;
	const struct value *number = test;
	enum bpf_register left = R0, right = R1;
	unsigned condition = value_is_operation(test, OP_EQUAL) ? BPF_JEQ : 0;
	uint64_t bound = 0;

	if (value_is_operation(test, OP_LESS) || value_is_operation(test, OP_BELOW))
		condition = test->operation == OP_LESS ? BPF_JSLT : BPF_JLT;
	if (condition && test->right->kind == VALUE_CONSTANT) {
		number = test->left;
		bound = test->right->number;
	} else if (condition && test->left->kind == VALUE_CONSTANT) {
		number = test->right;
		bound = test->left->number;
		left = R1;
		right = R0;
	} else {
		condition = BPF_JNE;
	}
	compute_operand(job, number, to.failed);
	if (left == R0 && bound <= INT32_MAX) {
		emit_branch_number(code, condition, R0, (int32_t)bound, to.yes);
	} else {
		emit_constant(code, R1, bound);
		emit_branch(code, condition, left, right, to.yes);
	}
	emit_jump(code, to.no);
}

/* What could not be read is neither true nor false, so it fails with or without a `!`. */
static void emit_test(struct filter_job *job, const struct value *test, bool is_negated, label pass,
		      label drop)
{
	const struct emitter *emitter = &job->emitter;
	struct outcomes to = { is_negated ? drop : pass, is_negated ? pass : drop,
			       job->unsure ? *job->unsure : pass, drop };
	bool must_wait =
		emitter->is_before_saving && needs_vectors(emitter->site, test, emitter->inputs);

	if (!must_wait && (emitter->has_record ? is_of_numbers(test, emitter->inputs)
					       : is_early(emitter->site, test, emitter->inputs)))
		test_number(job, test, to);
	else if (!must_wait && test->kind == VALUE_MATCH)
		test_text(job, test, to);
	else
		emit_jump(emitter->code, to.unsure);
}

static void emit_node(struct filter_job *job, const struct value *node, bool is_negated, label pass,
		      label drop)
{
	if (arithmetic_is_opposite(node)) {
		emit_node(job, node->left, !is_negated, pass, drop);
		return;
	}
	if (!value_is_operation(node, OP_BOTH) && !value_is_operation(node, OP_EITHER)) {
		emit_test(job, node, is_negated, pass, drop);
		return;
	}

	label right = assembler_label(job->emitter.code);
	bool needs_both = (node->operation == OP_BOTH) != is_negated;

	emit_node(job, node->left, is_negated, needs_both ? right : pass,
		  needs_both ? drop : right);
	assembler_place(job->emitter.code, right);
	emit_node(job, node->right, is_negated, pass, drop);
}

static unsigned count_texts(const struct value *tree)
{
	if (!tree)
		return 0;
	if (tree->kind == VALUE_MATCH)
		return tree->pattern ? 1 : 2;
	return count_texts(tree->left) + count_texts(tree->right);
}

struct filter_cost filter_emit(const struct emitter *emitter, const struct decoder *condition,
			       label drop, const label *unsure)
{
	unsigned texts = count_texts(condition->tree);
	struct filter_job job = { *emitter, MAX_MATCHED_IN_ALL / CLAMP(texts, 1, FILTER_MAX_LOOPS),
				  .unsure = unsure };
	label pass = assembler_label(emitter->code);

	job.emitter.inputs = condition->parts;
	emit_node(&job, condition->tree, false, pass, drop);
	assembler_place(emitter->code, pass);
	return job.cost;
}
