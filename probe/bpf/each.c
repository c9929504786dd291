#include "probe/bpf/each.h"

#include <string.h>

#define WORD 8
#define CURSORS 2
#define OPEN_LOOP_PASSES 8
#define SIZE_FIELD ((int)offsetof(struct record_header, size))
#define TABLE_SIZE ((int)offsetof(union slot, bytes.size))

struct loop {
	const struct emitter *emitter;
	struct assembler *code;
	const struct read *read;
	int slot, status; /* of the read, in the record */
	int turn; /* on the stack */
	label done;
	read_emitter emit_read;
};

static int row_slot(unsigned position)
{
	return (int)(CURSORS + position) * WORD;
}

static int row_status(const struct read *read, unsigned position)
{
	return row_slot(read->body_size) + (int)position;
}

static int32_t row_size(const struct read *read)
{
	return (row_status(read, read->body_size) + WORD - 1) & -WORD;
}

unsigned each_room(const struct read *read)
{
	return read->size * row_size(read) + WORD;
}

static int cursor_of(const struct loop *loop, unsigned variable)
{
	return record_cursor(loop->read->walk->depth * ITERATOR_VARIABLES + variable);
}

static bool assign(const struct loop *loop, const GArray *assignments, GError **error)
{
	for (guint i = 0; i < assignments->len; i++) {
		const struct assignment *each = &g_array_index(assignments, struct assignment, i);

		if (!compute_value(loop->emitter, each->value, WORD, error))
			return false;
		emit_store(loop->code, WORD, RECORD, record_cursor(each->cursor), R0);
	}
	return true;
}

/* Takes room at the end of the record for as many rows as the count in R0, within the bound. */
static void reserve_table(const struct loop *loop)
{
	struct assembler *code = loop->code;
	const struct read *read = loop->read;
	label fits = assembler_label(code);

	emit_store_number(code, WORD, RECORD, loop->slot, 0);
	emit_store_number(code, 1, RECORD, loop->status, STATUS_FAULT);
	emit_branch_number(code, BPF_JNE, FAULT, 0, loop->done);
	emit_store_number(code, 1, RECORD, loop->status, 0);
	emit_branch_number(code, BPF_JSLE, R0, 0, loop->done);
	emit_store_number(code, 1, RECORD, loop->status, STATUS_CUT);
	emit_load(code, 4, R1, RECORD, SIZE_FIELD);
	emit_branch_number(code, BPF_JSGT, R1,
			   (int32_t)(loop->emitter->environment->capacity - each_room(read)),
			   loop->done);
	emit_alu_number(code, BPF_ADD, R1, WORD - 1);
	emit_alu_number(code, BPF_AND, R1, -WORD);
	emit_store(code, 4, RECORD, loop->slot, R1);
	emit_constant(code, R2, read->size);
	emit_branch(code, BPF_JGT, R0, R2, fits);
	emit_store_number(code, 1, RECORD, loop->status, 0);
	emit_alu(code, BPF_MOV, R2, R0);
	assembler_place(code, fits);
	emit_alu_number(code, BPF_MUL, R2, row_size(read));
	emit_alu(code, BPF_ADD, R1, R2);
	emit_store(code, 4, RECORD, SIZE_FIELD, R1);
}

/* Points R8 at the row that is so many bytes into the table. The check is for the verifier. */
static void find_row(const struct loop *loop, enum bpf_register distance)
{
	emit_load(loop->code, 4, R8, RECORD, loop->slot);
	emit_alu(loop->code, BPF_ADD, R8, distance);
	emit_branch_number(loop->code, BPF_JGT, R8,
			   (int32_t)loop->emitter->environment->capacity - row_size(loop->read),
			   loop->done);
	emit_alu(loop->code, BPF_ADD, R8, RECORD);
}

struct turns {
	label again;
	unsigned most, outer;
	uint64_t steps_before;
};

static struct turns begin_turns(const struct loop *loop, unsigned most)
{
	struct assembler *code = loop->code;
	struct turns turns = { assembler_label(code), most, code->turns, code->loop_steps };

	emit_constant(code, R0, 0);
	emit_store(code, WORD, FP, loop->turn, R0);
	assembler_place(code, turns.again);
	code->turns = MAX(code->turns, 1) * most;
	return turns;
}

static void count_turn(const struct loop *loop, struct turns turns, enum bpf_register base,
		       int counter)
{
	struct assembler *code = loop->code;

	emit_load(code, WORD, R0, base, counter);
	emit_alu_number(code, BPF_ADD, R0, 1);
	emit_store(code, WORD, base, counter, R0);
	emit_branch_number(code, BPF_JLT, R0, (int32_t)turns.most, turns.again);
	code->turns = turns.outer;
	code->loop_steps = MAX(code->loop_steps, turns.steps_before + ASSEMBLER_LOOP_STEPS);
}

static void end_turns(const struct loop *loop, struct turns turns)
{
	count_turn(loop, turns, FP, loop->turn);
}

/* The verifier does not follow a count that is in a map, so it passes this loop only a few times.
 */
static struct turns begin_many_turns(const struct loop *loop, unsigned most, label stopped)
{
	struct assembler *code = loop->code;
	struct turns turns = { assembler_label(code), most, code->turns, code->loop_steps };

	emit_store_number(code, WORD, RECORD, RECORD_BEFORE(turns), 0);
	assembler_place(code, turns.again);
	emit_may_goto(code, stopped);
	code->turns = MAX(code->turns, 1) * OPEN_LOOP_PASSES;
	return turns;
}

static void end_many_turns(const struct loop *loop, struct turns turns)
{
	count_turn(loop, turns, RECORD, RECORD_BEFORE(turns));
}

static void add_row(const struct loop *loop)
{
	struct assembler *code = loop->code;

	emit_load(code, 4, R1, RECORD, loop->slot + TABLE_SIZE);
	find_row(loop, R1);
	for (int i = 0; i < CURSORS; i++) {
		emit_load(code, WORD, R0, RECORD, cursor_of(loop, i));
		emit_store(code, WORD, R8, i * WORD, R0);
	}
	emit_alu_number(code, BPF_ADD, R1, row_size(loop->read));
	emit_store(code, 4, RECORD, loop->slot + TABLE_SIZE, R1);
}

/* Goes to `is_full` if the table has all the rows that it has room for. */
static void check_room(const struct loop *loop, label is_full)
{
	struct assembler *code = loop->code;

	emit_load(code, 4, R1, RECORD, loop->slot + TABLE_SIZE);
	emit_load(code, 4, R0, RECORD, loop->slot);
	emit_alu(code, BPF_ADD, R1, R0);
	emit_load(code, 4, R0, RECORD, SIZE_FIELD);
	emit_branch(code, BPF_JGE, R1, R0, is_full);
}

/* A walk that ends before its count is cut; one that fails before its first element is a fault. */
static bool emit_walk(const struct loop *loop, GError **error)
{
	struct assembler *code = loop->code;
	const struct iterator *walk = loop->read->walk;
	label next = assembler_label(code), failed = assembler_label(code);
	label cut = assembler_label(code), ended = assembler_label(code),
	      walked = assembler_label(code);

	if (!assign(loop, walk->start, error))
		return false;
	emit_branch_number(code, BPF_JNE, FAULT, 0, failed);

	unsigned most =
		loop->read->size * walk->steps_per_element + walk->spare_steps + walk->is_uncounted;
	bool is_long = walk->may_be_sparse && !loop->read->depth &&
		       loop->emitter->environment->has_open_loops &&
		       loop->emitter->environment->has_open_loops();
	struct turns turns = is_long ? begin_many_turns(loop, most + ITERATOR_SPARSE_STEPS, cut)
				     : begin_turns(loop, most);

	emit_constant(code, FAULT, 0);
	if (!assign(loop, walk->step, error))
		return false;
	emit_branch_number(code, BPF_JNE, FAULT, 0, failed);
	emit_load(code, WORD, R0, RECORD, cursor_of(loop, ITERATOR_FOUND));
	emit_branch_number(code, BPF_JEQ, R0, 0, walk->is_uncounted ? ended : next);
	/* Without a count, only one more element shows that there is more. */
	if (walk->is_uncounted)
		check_room(loop, cut);
	add_row(loop);
	if (!walk->is_uncounted)
		check_room(loop, walked);
	assembler_place(code, next);
	(is_long ? end_many_turns : end_turns)(loop, turns);
	emit_jump(code, cut);

	assembler_place(code, ended);
	emit_store_number(code, 1, RECORD, loop->status, 0);
	emit_jump(code, walked);

	assembler_place(code, failed);
	emit_store_number(code, 1, RECORD, loop->status, STATUS_FAULT);
	emit_load(code, 4, R0, RECORD, loop->slot + TABLE_SIZE);
	emit_branch_number(code, BPF_JEQ, R0, 0, loop->done);
	assembler_place(code, cut);
	emit_store_number(code, 1, RECORD, loop->status, STATUS_CUT);
	assembler_place(code, walked);
	return true;
}

static void distance_of_turn(const struct loop *loop)
{
	emit_load(loop->code, WORD, R1, FP, loop->turn);
	emit_alu_number(loop->code, BPF_MUL, R1, row_size(loop->read));
}

static void emit_body(const struct loop *loop)
{
	struct assembler *code = loop->code;
	const struct reader *site = loop->emitter->site;
	const struct read *read = loop->read;
	struct turns turns = begin_turns(loop, read->size);

	distance_of_turn(loop);
	emit_load(code, 4, R0, RECORD, loop->slot + TABLE_SIZE);
	emit_branch(code, BPF_JGE, R1, R0, loop->done);
	find_row(loop, R1);
	for (int i = 0; i < CURSORS; i++) {
		emit_load(code, WORD, R0, R8, i * WORD);
		emit_store(code, WORD, RECORD, cursor_of(loop, i), R0);
	}
	for (unsigned i = read->body_start; i < read->body_start + read->body_size; i++)
		if (read_at(site, (int)i)->depth == read->depth + 1)
			loop->emit_read(loop->emitter, read_at(site, (int)i), i, NULL);
	distance_of_turn(loop);
	find_row(loop, R1);
	for (unsigned i = 0; i < read->body_size; i++) {
		if (read_at(site, (int)(read->body_start + i))->depth != read->depth + 1)
			continue;
		emit_load(code, WORD, R0, RECORD, record_slot(read->body_start + i));
		emit_store(code, WORD, R8, row_slot(i), R0);
		emit_load(code, 1, R0, RECORD, record_status(site, read->body_start + i));
		emit_store(code, 1, R8, row_status(read, i), R0);
	}
	end_turns(loop, turns);
}

bool each_emit(const struct emitter *emitter, const struct read *read, unsigned number, label done,
	       read_emitter emit_read, GError **error)
{
	struct loop loop = { .emitter = emitter,
			     .code = emitter->code,
			     .read = read,
			     .slot = record_slot(number),
			     .status = record_status(emitter->site, number),
			     .turn = COMPUTE_TURN(read->depth),
			     .done = done,
			     .emit_read = emit_read };

	if (each_room(read) > RECORD_MAX_RECORD / 2)
		return fail(error, "has elements that are too large; name one, and its members");
	if (!compute_value(emitter, read->walk->count, WORD, error))
		return false;
	reserve_table(&loop);
	if (!emit_walk(&loop, error))
		return false;
	emit_body(&loop);
	return true;
}

void each_unpack(const struct read *read, struct bytes record, union slot slot,
		 struct reading *reading)
{
	reading->bytes = record;
	reading->number = slot.bytes.offset;
	reading->elements = slot.bytes.size / row_size(read);
}

uint8_t each_result(const struct read *read, const struct reading *reading, unsigned element,
		    unsigned position, union slot *slot)
{
	const uint8_t *row =
		reading->bytes.data + reading->number + (size_t)element * row_size(read);

	memcpy(slot, row + row_slot(position), sizeof(*slot));
	return row[row_status(read, position)];
}
