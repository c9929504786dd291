#include "probe/bpf/filter.h"

#include <string.h>

/* A longer text that still may match is left to probe. */
#define MAX_MATCHED 256
/*
 * For all the texts of a site. The verifier puts off three branches for each character, and gives
 * up when 8192 are waiting (BPF_COMPLEXITY_LIMIT_JMP_SEQ). The reads and comparisons leave some
 * too.
 */
#define MAX_MATCHED_IN_ALL 1024
#define INSNS_PER_CHARACTER 24
/* Without a record, a value is computed anew for each comparison that names it. */
#define MAX_EARLY_NODES 64

struct filter_job {
	const struct emitter *emitter;
	const struct test *tests;
	bool has_record;
	unsigned most_matched; /* of each text */
	unsigned loops, loop_cost;
	const label *unsure; /* NULL to go on as if the comparison held */
};

/* Where to go when a comparison is true, when it is false, and when only probe can tell. */
struct outcomes {
	label yes, no, unsure;
};

size_t filter_table_words(const struct where *where)
{
	return where ? (size_t)where_comparisons(where)->len * PATTERN_BYTES : 0;
}

void filter_fill_tables(const struct where *where, uint64_t *words)
{
	struct pattern pattern;

	for (size_t i = 0; i < filter_table_words(where) / PATTERN_BYTES; i++) {
		pattern_compile(where_comparisons(where)->pdata[i], &pattern);
		memcpy(words + i * PATTERN_BYTES, pattern.takes, sizeof(pattern.takes));
	}
}

static void load_number(struct assembler *code, int read)
{
	if (read >= 0)
		emit_load(code, 8, R0, RECORD, record_slot(read));
	else if (read == BUILTIN_CPU)
		emit_load(code, 4, R0, RECORD, offsetof(struct record_header, cpu));
	else
		emit_load(code, 4, R0, RECORD,
			  (int)offsetof(struct record_header, task) +
				  (read == BUILTIN_TGID ? 4 : 0));
}

/* The same with no record to take it from. */
static void compute_number(const struct emitter *emitter, int number, label fault)
{
	struct assembler *code = emitter->code;

	if (number >= 0) {
		const struct read *read = read_at(emitter->site, number);

		emit_constant(code, FAULT, 0);
		compute_value(emitter, read->value, read->size, NULL);
		compute_extend(code, R0, read->size, read->is_signed);
		emit_branch_number(code, BPF_JNE, FAULT, 0, fault);
	} else if (number == BUILTIN_CPU) {
		emit_call(code, BPF_FUNC_get_smp_processor_id);
	} else {
		emit_call(code, BPF_FUNC_get_current_pid_tgid);
		if (number == BUILTIN_TID)
			emit_alu_number(code, BPF_LSH, R0, 32);
		emit_alu_number(code, BPF_RSH, R0, 32);
	}
}

static void compare_number(struct assembler *code, enum relation relation, const struct test *test,
			   struct outcomes to)
{
	static const uint8_t conditions[][2] = {
		[RELATION_EQUAL] = { BPF_JEQ, BPF_JEQ },
		[RELATION_UNEQUAL] = { BPF_JNE, BPF_JNE },
		[RELATION_AT_MOST] = { BPF_JLE, BPF_JSLE },
		[RELATION_AT_LEAST] = { BPF_JGE, BPF_JSGE },
		[RELATION_LESS] = { BPF_JLT, BPF_JSLT },
		[RELATION_GREATER] = { BPF_JGT, BPF_JSGT },
		[RELATION_SHARES_BITS] = { BPF_JSET, BPF_JSET },
	};

	if (test->signed_size)
		compute_extend(code, R0, test->signed_size, true);
	if (test->bias)
		emit_alu_number(code, BPF_ADD, R0, (int32_t)test->bias);
	emit_constant(code, R1, test->operand + test->bias);
	emit_branch(code, conditions[relation][test->signed_size != 0], R0, R1, to.yes);
	emit_jump(code, to.no);
}

/* Puts the text's address in R1 and its size in R2, and returns the most that may be looked at. */
static unsigned find_text(const struct emitter *emitter, int number, unsigned most, label unsure)
{
	struct assembler *code = emitter->code;
	const struct read *read = number < 0 ? NULL : read_at(emitter->site, number);

	if (!read || reads_is_comm(read)) {
		emit_address(code, R1, RECORD, offsetof(struct record_header, comm));
		emit_constant(code, R2, G_SIZEOF_MEMBER(struct record_header, comm));
		return MIN(most, G_SIZEOF_MEMBER(struct record_header, comm));
	}
	emit_load(code, 4, R1, RECORD, record_slot(number));
	emit_load(code, 4, R2, RECORD, record_slot(number) + (int)offsetof(union slot, bytes.size));
	emit_branch_number(code, BPF_JGT, R1,
			   (int32_t)(emitter->environment->capacity - reads_room(read)), unsure);
	emit_alu(code, BPF_ADD, R1, RECORD);
	return MIN(most, reads_room(read));
}

/* R0 is the state, R3 the position, R4 the stars, and R8 the table. */
static void match_text(struct filter_job *job, const struct comparison *comparison, int read,
		       struct outcomes to)
{
	struct assembler *code = job->emitter->code;
	label next = assembler_label(code), end = assembler_label(code);
	struct pattern pattern;

	if (job->loops++ >= FILTER_MAX_LOOPS) {
		emit_jump(code, to.unsure);
		return;
	}
	pattern_compile(comparison, &pattern);

	label matches = pattern.is_partial ? to.unsure : pattern.is_negated ? to.no : to.yes;
	label differs = pattern.is_negated ? to.yes : to.no;
	unsigned most =
		find_text(job->emitter, read,
			  MIN(pattern.stars ? MAX_MATCHED : pattern.length + 1, job->most_matched),
			  to.unsure);

	emit_map_value(code, R8, job->emitter->environment->globals,
		       sizeof(struct globals) + comparison->position * sizeof(pattern.takes));
	emit_constant(code, R4, pattern.stars);
	emit_constant(code, R0, 1);
	emit_constant(code, R3, 0);
	assembler_place(code, next);
	emit_branch(code, BPF_JGE, R3, R2, end);
	emit_branch_number(code, BPF_JGE, R3, (int32_t)most, to.unsure);
	emit_alu(code, BPF_MOV, R5, R1);
	emit_alu(code, BPF_ADD, R5, R3);
	emit_load(code, 1, R5, R5, 0);
	emit_branch_number(code, BPF_JEQ, R5, 0, end);
	emit_alu_number(code, BPF_LSH, R5, 3);
	emit_alu(code, BPF_ADD, R5, R8);
	emit_load(code, 8, R5, R5, 0);
	emit_alu(code, BPF_AND, R5, R0);
	emit_alu_number(code, BPF_LSH, R5, 1);
	emit_alu(code, BPF_AND, R0, R4);
	emit_alu(code, BPF_OR, R0, R5);
	emit_branch_number(code, BPF_JEQ, R0, 0, differs);
	emit_alu_number(code, BPF_ADD, R3, 1);
	emit_jump(code, next);
	assembler_place(code, end);
	emit_constant(code, R1, 1ULL << pattern.length);
	emit_branch(code, BPF_JSET, R0, R1, matches);
	emit_jump(code, differs);
	job->loop_cost += MAX(most * INSNS_PER_CHARACTER, FILTER_LOOP_STEPS);
}

/* What could not be read is neither true nor false, so it fails with or without a `!`. */
static void emit_comparison(struct filter_job *job, const struct comparison *comparison,
			    bool is_negated, label pass, label drop)
{
	const struct emitter *emitter = job->emitter;
	const struct test *test = &job->tests[comparison->position];
	struct outcomes to = { is_negated ? drop : pass, is_negated ? pass : drop,
			       job->unsure ? *job->unsure : pass };

	if (test->kind == TEST_UNKNOWN || test->kind == TEST_MISSING) {
		emit_jump(emitter->code, test->kind == TEST_UNKNOWN ? to.unsure : drop);
		return;
	}
	if (job->has_record && test->read >= 0 &&
	    !reads_is_comm(read_at(emitter->site, test->read))) {
		emit_load(emitter->code, 1, R0, RECORD, record_status(emitter->site, test->read));
		emit_branch_number(emitter->code, BPF_JEQ, R0, STATUS_FAULT, drop);
	}
	if (test->kind == TEST_TEXT) {
		match_text(job, comparison, test->read, to);
		return;
	}
	if (job->has_record)
		load_number(emitter->code, test->read);
	else
		compute_number(emitter, test->read, drop);
	compare_number(emitter->code, comparison->relation, test, to);
}

static void emit_node(struct filter_job *job, const struct where_node *node, bool is_negated,
		      label pass, label drop)
{
	if (node->kind == WHERE_COMPARISON) {
		emit_comparison(job, node->comparison, is_negated, pass, drop);
		return;
	}
	if (node->kind == WHERE_NOT) {
		emit_node(job, node->left, !is_negated, pass, drop);
		return;
	}

	label right = assembler_label(job->emitter->code);
	bool needs_both = (node->kind == WHERE_AND) != is_negated;

	emit_node(job, node->left, is_negated, needs_both ? right : pass,
		  needs_both ? drop : right);
	assembler_place(job->emitter->code, right);
	emit_node(job, node->right, is_negated, pass, drop);
}

bool filter_needs_record(const struct reader *site, const struct where *where,
			 const struct test *tests)
{
	unsigned nodes = 0;

	for (guint i = 0; i < where_comparisons(where)->len; i++) {
		if (tests[i].kind == TEST_TEXT)
			return true;
		if (tests[i].kind == TEST_NUMBER && tests[i].read >= 0)
			nodes += read_at(site, tests[i].read)->value->weight;
	}
	return nodes > MAX_EARLY_NODES;
}

unsigned filter_emit(const struct emitter *emitter, const struct where *where,
		     const struct test *tests, label drop, const label *unsure)
{
	unsigned texts = 0;

	for (guint i = 0; i < where_comparisons(where)->len; i++)
		texts += tests[i].kind == TEST_TEXT;

	struct filter_job job = { emitter, tests, filter_needs_record(emitter->site, where, tests),
				  MAX_MATCHED_IN_ALL / CLAMP(texts, 1, FILTER_MAX_LOOPS),
				  .unsure = unsure };
	label pass = assembler_label(emitter->code);

	emit_node(&job, where_root(where), false, pass, drop);
	assembler_place(emitter->code, pass);
	return job.loop_cost;
}
