#include "dwarf/sites/gcc_label.h"

#include "dwarf/sites/statement.h"

#define MAX_UNMARKED_INSNS 64

/* Such marks stand again at the target of the jump that follows, and have yet to be passed. */
static bool has_forwarded_marks(struct function *function, uint64_t address)
{
	const GArray *rows = function_rows(function);

	for (guint i = function_first_row(function, address);
	     i < function_first_row(function, address + 1); i++)
		if (statement_forwarded(function, &g_array_index(rows, struct line_row, i)))
			return true;
	return false;
}

/* The statement that control is in after `insn`, or NULL when that depends on the way there. */
static struct statement *current_mark(struct function *function, guint insn)
{
	const struct cfg *code = function_cfg(function);
	const GArray *marks = function->marks;

	for (unsigned steps = 0; steps < MAX_UNMARKED_INSNS; steps++) {
		uint64_t address = cfg_insn(code, insn)->address;
		guint end = statement_first(marks, address + 1);

		if (end && statement_at(marks, end - 1)->address == address)
			return statement_at(marks, end - 1);
		if (cfg_predecessors(code, insn).count != 1 ||
		    has_forwarded_marks(function, address))
			break;
		insn = cfg_predecessors(code, insn).to[0];
	}
	return NULL;
}

static bool is_same_statement(struct function *function, struct statement *a, struct statement *b)
{
	return a && a->address != b->address && statement_same_place(a, b) &&
	       statement_owner(function, a) == statement_owner(function, b);
}

/* Marks at a jump have no code between them and its target, so each of them is current there. */
static bool has_just_passed(struct function *function, guint insn, struct statement *mark)
{
	const struct insn *last = cfg_insn(function_cfg(function), insn);
	const GArray *marks = function->marks;

	for (guint i = statement_first(marks, last->address);
	     last->flow == FLOW_JUMP && i < statement_first(marks, last->address + 1); i++)
		if (is_same_statement(function, statement_at(marks, i), mark))
			return true;
	return is_same_statement(function, current_mark(function, insn), mark);
}

/* A statement does not follow itself, so jumps that all come from it land behind its duplicate. */
static bool is_jumped_over(struct function *function, const struct cfg *code, guint insn,
			   struct statement *mark)
{
	struct edges before = cfg_predecessors(code, insn);
	guint jumps_over = 0;
	bool falls_in = false;

	for (guint i = 0; i < before.count; i++) {
		bool is_same = has_just_passed(function, before.to[i], mark);

		if (before.to[i] + 1 == insn)
			falls_in = !is_same;
		else
			jumps_over += is_same;
	}
	return falls_in && jumps_over == before.count - 1;
}

/* The line of the last statement of `like`'s owner that control has passed after `insn`, or 0. */
static unsigned line_passed(struct function *function, guint insn, struct statement *like)
{
	const struct cfg *code = function_cfg(function);
	const GArray *marks = function->marks;
	struct scope *owner = statement_owner(function, like);

	for (unsigned steps = 0; steps < MAX_UNMARKED_INSNS; steps++) {
		uint64_t address = cfg_insn(code, insn)->address;

		if (has_forwarded_marks(function, address))
			break;
		for (guint i = statement_first(marks, address + 1);
		     i-- > statement_first(marks, address);) {
			struct statement *mark = statement_at(marks, i);

			if (statement_owner(function, mark) == owner)
				return statement_same_file(mark->file, like->file) ? mark->line : 0;
			if (!scope_is_within(mark->owner, owner))
				return 0;
		}
		if (cfg_predecessors(code, insn).count != 1)
			break;
		insn = cfg_predecessors(code, insn).to[0];
	}
	return 0;
}

/*
 * Whether control that comes from `insn` goes on behind the mark at `position`, as the order of the
 * source shows: it would go back to the mark only to come forward again at the same address, or
 * skip ahead to it only to be back on the line that it left.
 */
static bool lands_behind(struct function *function, guint insn, guint position)
{
	const GArray *marks = function->marks;
	struct statement *mark = statement_at(marks, position);
	unsigned from = line_passed(function, insn, mark);
	guint end = statement_first(marks, mark->address + 1);

	for (guint i = position + 1; from && i < end; i++) {
		struct statement *later = statement_at(marks, i);

		if (statement_owner(function, later) == mark->owner &&
		    (mark->line < from ? later->line >= from
				       : mark->line > from && later->line == from))
			return true;
	}

	const struct line_row *row = function_row_at(function, mark->address);

	return mark->line < from && row && row->line > from &&
	       statement_same_file(function_row_file(function, row), mark->file);
}

/* One jump is proof enough: the label stands behind the mark for all of them. */
static bool is_passed_by(struct function *function, const struct cfg *code, guint insn,
			 guint position)
{
	struct edges before = cfg_predecessors(code, insn);
	bool falls_in = false, jumps_past = false;

	for (guint i = 0; i < before.count; i++) {
		bool is_behind = lands_behind(function, before.to[i], position);

		if (before.to[i] + 1 == insn)
			falls_in = !is_behind;
		else
			jumps_past |= is_behind;
	}
	return falls_in && jumps_past;
}

const struct insn *gcc_label_only_way_in(struct function *function, uint64_t address, unsigned view)
{
	const struct cfg *code = function_has_markers(function) ? function_cfg(function) : NULL;
	int insn = code ? cfg_find(code, address) : -1;

	if (insn < 0 || cfg_predecessors(code, insn).count < 2)
		return NULL;

	const GArray *marks = statement_list(function);

	for (guint i = statement_first(marks, address);
	     i < marks->len && statement_at(marks, i)->address == address; i++)
		if (statement_at(marks, i)->view >= view &&
		    (is_jumped_over(function, code, insn, statement_at(marks, i)) ||
		     is_passed_by(function, code, insn, i)))
			return cfg_insn(code, insn - 1);
	return NULL;
}
