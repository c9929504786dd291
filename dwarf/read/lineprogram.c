#include "dwarf/read/lineprogram.h"

#include "dwarf/base/bisect.h"

#define MAX_OPCODE 255

struct machine {
	const struct lineheader *header;
	struct cursor cursor;
	struct line_row row;
};

struct sequence {
	uint64_t address;
	const uint8_t *program;
	size_t rows, first_row;
	bool is_run;
};

struct lineprogram {
	const struct lineheader *header;
	GArray *sequences; /* by address */
	struct line_row *rows; /* has room for all, in that order */
	bool is_complete;
	bool has_twins; /* of one address, which the linker has folded */
};

static void advance(struct machine *machine, uint64_t instructions)
{
	uint64_t distance = instructions * machine->header->instruction_size;

	machine->row.address += distance;
	if (distance)
		machine->row.view = 0;
}

/* The three kinds of opcode return true when they add a row. */
static bool run_special(struct machine *machine, unsigned opcode)
{
	const struct lineheader *header = machine->header;
	unsigned step = opcode - header->opcode_base;

	advance(machine, step / header->line_range);
	machine->row.line += header->line_base + step % header->line_range;
	return true;
}

static bool run_extended(struct machine *machine)
{
	struct cursor operands = cursor_take(&machine->cursor, cursor_uleb(&machine->cursor));
	uint8_t opcode = cursor_byte(&operands);
	size_t size = cursor_left(&operands);

	if (opcode == DW_LNE_end_sequence) {
		machine->row.end_sequence = true;
		return true;
	}
	if (opcode == DW_LNE_set_address && size != 4 && size != 8) {
		cursor_fail(&machine->cursor);
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address = cursor_number(&operands, size);
		machine->row.view = 0;
	}
	return false;
}

static bool run_standard(struct machine *machine, unsigned opcode)
{
	const struct lineheader *header = machine->header;
	struct cursor *cursor = &machine->cursor;
	struct line_row *row = &machine->row;
	uint64_t operand;

	switch (opcode) {
	case DW_LNS_copy:
		return true;
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb(cursor));
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(cursor);
		break;
	case DW_LNS_set_file:
		operand = cursor_uleb(cursor);
		row->file = MIN(operand, UINT32_MAX);
		break;
	case DW_LNS_set_column:
		operand = cursor_uleb(cursor);
		row->column = MIN(operand, UINT16_MAX);
		break;
	case DW_LNS_negate_stmt:
		row->is_statement = !row->is_statement;
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (MAX_OPCODE - header->opcode_base) / header->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		/* Compilers use this one when they cannot tell if the address moves: views go on.
		 */
		row->address += cursor_number(cursor, 2);
		break;
	case DW_LNS_set_prologue_end:
		row->prologue_end = true;
		break;
	default:
		for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
			cursor_uleb(cursor);
	}
	return false;
}

/* Runs the sequence at the cursor, storing up to `room` rows. Returns 0 if it has no end. */
static size_t run_sequence(struct machine *machine, struct line_row *rows, size_t room)
{
	const struct lineheader *header = machine->header;
	struct line_row *row = &machine->row;
	size_t count = 0;

	*row = (struct line_row){ .line = 1,
				  .file = 1,
				  .is_statement = header->starts_as_statement };
	while (cursor_left(&machine->cursor)) {
		unsigned opcode = cursor_byte(&machine->cursor);
		bool adds_row = opcode >= header->opcode_base
					? count >= room || run_special(machine, opcode)
				: opcode ? run_standard(machine, opcode)
					 : run_extended(machine);

		if (!adds_row)
			continue;
		if (count < room)
			rows[count] = *row;
		count++;
		if (row->end_sequence)
			return count;
		row->prologue_end = false;
		row->view += row->view < UINT16_MAX;
	}
	if (count)
		cursor_fail(&machine->cursor);
	return 0;
}

static int compare_sequences(const void *left, const void *right)
{
	const struct sequence *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* Returns the number of rows in the live sequences. */
static size_t find_sequences(struct machine *machine, const struct elffile *file, GArray *live)
{
	size_t total = 0;

	while (cursor_left(&machine->cursor)) {
		struct sequence sequence = { .program = machine->cursor.at };
		struct line_row first;

		sequence.rows = run_sequence(machine, &first, 1);
		if (sequence.rows < 2 || !elffile_is_code(file, first.address))
			continue;
		if (sequence.rows > LINEPROGRAM_MAX_ROWS - total) {
			cursor_fail(&machine->cursor);
			break;
		}
		sequence.address = first.address;
		g_array_append_val(live, sequence);
		total += sequence.rows;
	}
	return total;
}

static struct sequence *sequence_at(const struct lineprogram *program, size_t position)
{
	return &g_array_index(program->sequences, struct sequence, position);
}

struct lineprogram *lineprogram_scan(const struct lineheader *header, const struct elffile *file)
{
	struct lineprogram program = { header, g_array_new(false, false, sizeof(struct sequence)),
				       .rows = NULL };
	struct machine machine = { .header = header, .cursor = header->program };
	size_t total = find_sequences(&machine, file, program.sequences);

	program.rows = g_try_new(struct line_row, total);
	program.is_complete = !machine.cursor.failed && (program.rows || !total);
	if (!program.rows)
		g_array_set_size(program.sequences, 0);
	g_array_sort(program.sequences, compare_sequences);
	for (guint i = 1; i < program.sequences->len; i++) {
		const struct sequence *before = sequence_at(&program, i - 1);

		sequence_at(&program, i)->first_row = before->first_row + before->rows;
		program.has_twins |= sequence_at(&program, i)->address == before->address;
	}
	return g_memdup2(&program, sizeof(program));
}

void lineprogram_free(struct lineprogram *program)
{
	g_array_unref(program->sequences);
	g_free(program->rows);
	g_free(program);
}

bool lineprogram_is_complete(const struct lineprogram *program)
{
	return program->is_complete;
}

const struct line_row *lineprogram_rows(struct lineprogram *program, uint64_t start, uint64_t end,
					size_t *count)
{
	const GArray *all = program->sequences;
	size_t first = program->has_twins
			       ? 0
			       : bisect(all->data, all->len, sizeof(struct sequence), start);

	first -= first > 0;
	*count = 0;
	for (size_t i = first;
	     i < all->len && (program->has_twins || sequence_at(program, i)->address < end); i++) {
		struct sequence *sequence = sequence_at(program, i);
		struct machine machine = { .header = program->header,
					   .cursor = program->header->program };

		machine.cursor.at = sequence->program;
		if (!sequence->is_run)
			run_sequence(&machine, program->rows + sequence->first_row, sequence->rows);
		sequence->is_run = true;
		*count += sequence->rows;
	}
	return *count ? program->rows + sequence_at(program, first)->first_row : NULL;
}
