#include "dwarf/read/lineprogram.h"

#include "dwarf/base/bisect.h"

#define MAX_OPCODE 255
/* A C++ unit's main sequence may have 200,000 rows, of which a function needs a few hundred. */
#define STRETCH_ROWS 256

struct machine {
	const struct lineheader *header;
	struct cursor cursor;
	struct line_row row;
};

/* Some rows of one sequence, and the state from which the machine gives them again. */
struct stretch {
	uint64_t sequence; /* the address at which that starts */
	uint64_t address; /* of its first row, or of the row before that in the sequence */
	const uint8_t *program;
	struct line_row state;
	uint32_t rows, first_row;
	bool is_first, is_run;
};

struct lineprogram {
	const struct lineheader *header;
	GArray *stretches; /* by sequence */
	struct line_row *rows; /* has room for all, in that order */
	bool is_complete;
	bool has_twins; /* sequences of one address, which the linker has folded */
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

/*
 * Runs on until it has given `limit` rows or the last of a sequence, and returns how many. `rows`
 * may be NULL. Nearly all the time goes here, so the machine is a local that can live in registers.
 */
__attribute__((flatten)) static inline uint32_t run(struct machine *saved, struct line_row *rows,
						    uint32_t limit)
{
	const struct lineheader header = *saved->header;
	struct machine machine = { &header, saved->cursor, saved->row };
	uint32_t count = 0;

	while (cursor_left(&machine.cursor)) {
		unsigned opcode = cursor_byte(&machine.cursor);
		bool adds_row = opcode >= header.opcode_base ? run_special(&machine, opcode)
				: opcode		     ? run_standard(&machine, opcode)
							     : run_extended(&machine);

		if (!adds_row)
			continue;
		if (rows)
			rows[count] = machine.row;
		machine.row.prologue_end = false;
		machine.row.view += machine.row.view < UINT16_MAX;
		if (++count == limit || machine.row.end_sequence)
			break;
	}
	saved->cursor = machine.cursor;
	saved->row = machine.row;
	return count;
}

/* Appends the stretches of the sequence at the cursor. Returns its rows, or 0 if it has no end. */
static size_t scan_sequence(struct machine *machine, GArray *stretches)
{
	struct stretch stretch = { 0 };
	size_t count = 0;

	machine->row = (struct line_row){ .line = 1,
					  .file = 1,
					  .is_statement = machine->header->starts_as_statement };
	while (cursor_left(&machine->cursor) && count <= LINEPROGRAM_MAX_ROWS) {
		stretch.program = machine->cursor.at;
		stretch.state = machine->row;
		stretch.is_first = !count;
		/* The first row tells where the sequence is. */
		stretch.rows = count ? 0 : run(machine, NULL, 1);
		stretch.address = machine->row.address;
		stretch.sequence = count ? stretch.sequence : stretch.address;
		if (!machine->row.end_sequence)
			stretch.rows += run(machine, NULL, STRETCH_ROWS);
		g_array_append_val(stretches, stretch);
		count += stretch.rows;
		if (machine->row.end_sequence)
			return count;
	}
	if (count)
		cursor_fail(&machine->cursor);
	return 0;
}

static struct stretch *stretch_at(const GArray *stretches, size_t position)
{
	return &g_array_index(stretches, struct stretch, position);
}

/* Returns the number of rows in the live sequences. */
static size_t scan_program(struct machine *machine, const struct elffile *file, GArray *live)
{
	size_t total = 0;

	while (cursor_left(&machine->cursor)) {
		guint first = live->len;
		size_t rows = scan_sequence(machine, live);
		bool is_live = rows >= 2 && elffile_is_code(file, stretch_at(live, first)->address);

		if (is_live && rows <= LINEPROGRAM_MAX_ROWS - total) {
			total += rows;
			continue;
		}
		g_array_set_size(live, first);
		if (is_live)
			cursor_fail(&machine->cursor);
	}
	return total;
}

struct lineprogram *lineprogram_scan(const struct lineheader *header, const struct elffile *file)
{
	struct lineprogram program = { header, g_array_new(false, false, sizeof(struct stretch)),
				       .rows = NULL };
	struct machine machine = { .header = header, .cursor = header->program };
	size_t total = scan_program(&machine, file, program.stretches);

	program.rows = g_try_new(struct line_row, total);
	program.is_complete = !machine.cursor.failed && (program.rows || !total);
	if (!program.rows)
		g_array_set_size(program.stretches, 0);
	/* This sort is stable, so a sequence stays together and in order. */
	g_array_sort(program.stretches, bisect_compare);
	for (guint i = 1; i < program.stretches->len; i++) {
		struct stretch *stretch = stretch_at(program.stretches, i), *before = stretch - 1;

		stretch->first_row = before->first_row + before->rows;
		program.has_twins |= stretch->is_first && stretch->sequence == before->sequence;
	}
	return g_memdup2(&program, sizeof(program));
}

void lineprogram_free(struct lineprogram *program)
{
	g_array_unref(program->stretches);
	g_free(program->rows);
	g_free(program);
}

bool lineprogram_is_complete(const struct lineprogram *program)
{
	return program->is_complete;
}

/* By sequence first, so that one whose addresses are damaged misleads no search in the others. */
static size_t last_stretch_before(const GArray *all, uint64_t address)
{
	size_t end = bisect_array(all, struct stretch, address);

	if (!end)
		return 0;

	size_t first = bisect_array(all, struct stretch, stretch_at(all, end - 1)->sequence);
	size_t before = bisect(&stretch_at(all, first)->address, end - first,
			       sizeof(struct stretch), address);

	return first + before - (before > 0);
}

const struct line_row *lineprogram_rows(struct lineprogram *program, uint64_t start, uint64_t end,
					size_t *count)
{
	const GArray *all = program->stretches;
	size_t first = program->has_twins ? 0 : last_stretch_before(all, start);

	*count = 0;
	for (size_t i = first;
	     i < all->len && (program->has_twins || stretch_at(all, i)->address < end); i++) {
		struct stretch *stretch = stretch_at(all, i);
		struct machine machine = { program->header, program->header->program,
					   stretch->state };

		machine.cursor.at = stretch->program;
		if (!stretch->is_run)
			run(&machine, program->rows + stretch->first_row, stretch->rows);
		stretch->is_run = true;
		*count += stretch->rows;
	}
	return *count ? program->rows + stretch_at(all, first)->first_row : NULL;
}
