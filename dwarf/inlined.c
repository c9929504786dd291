#include "dwarf/inlined.h"

#include "dwarf/repeat.h"

struct walk {
	const struct code *code;
	const struct scope *copy;
	uint64_t lowest;
	uint64_t goal;
};

static bool is_inside(const struct walk *walk, guint position)
{
	return scope_holds(walk->copy, code_insn(walk->code, position)->address);
}

static enum visit find_way_in(guint position, guint from G_GNUC_UNUSED, void *data)
{
	const struct walk *walk = data;

	if (is_inside(walk, position) && !code_insn(walk->code, position)->is_padding)
		return VISIT_TURN_BACK;
	return code_insn(walk->code, position)->address < walk->lowest ? VISIT_FINISH : VISIT_GO_ON;
}

static enum visit find_goal(guint position, guint from, void *data)
{
	const struct walk *walk = data;
	uint64_t address = code_insn(walk->code, position)->address;

	if (address == walk->goal)
		return VISIT_FINISH;
	return position > from && address < walk->goal ? VISIT_GO_ON : VISIT_TURN_BACK;
}

static void add_entry(struct function *function, GArray *entries, uint64_t address)
{
	const struct line_row *row = function_row_at(function, address);
	struct inlined_entry entry = { address, row && row->address == address ? row->view : 0 };

	if (function_holds(function, address))
		g_array_append_val(entries, entry);
}

static uint64_t entry_address(const GArray *entries, guint position)
{
	return g_array_index(entries, struct inlined_entry, position).address;
}

/* Code that is hoisted onto some paths only leads on to the place that all paths pass. */
static void drop_early_entries(struct code *code, struct walk *walk, GArray *entries)
{
	for (guint i = entries->len; i-- > 1;) {
		walk->goal = entry_address(entries, i);
		if (code_walk(code, code_find(code, entry_address(entries, i - 1)), FORWARD,
			      find_goal, walk))
			g_array_remove_index(entries, i - 1);
	}
}

static struct run_of_insns run_from(const struct walk *walk, guint position)
{
	struct run_of_insns run = { position, position };

	while (run.last + 1 < code_count(walk->code) && is_inside(walk, run.last + 1))
		run.last++;
	return run;
}

static bool starts_alike(struct function *function, const struct insn *first,
			 const struct insn *again)
{
	const struct line_row *a = function_row_at(function, first->address);
	const struct line_row *b = function_row_at(function, again->address);

	return a && b && a->line == b->line && a->file == b->file;
}

static void add_by_flow(struct function *function, struct scope *copy, struct code *code,
			GArray *entries)
{
	struct walk walk = { code, copy, g_array_index(copy->ranges, struct range, 0).start, 0 };
	g_autoptr(GArray) later = g_array_new(false, false, sizeof(guint));

	for (guint r = 0; r < copy->ranges->len; r++) {
		struct range range = g_array_index(copy->ranges, struct range, r);
		int first = code_find(code, range.start);

		/* LLVM's range can take in the padding before a loop, which runs only once. */
		while (first >= 0 && first + 1 < (int)code_count(code) &&
		       code_insn(code, first)->is_padding &&
		       code_insn(code, first + 1)->address < range.end)
			first++;

		for (guint i = first;
		     first >= 0 && i < code_count(code) && code_insn(code, i)->address < range.end;
		     i++) {
			if (code_insn(code, i)->address == function->start ||
			    (((int)i == first || !code_only_falls_into(code, i)) &&
			     code_walk(code, i, BACKWARD, find_way_in, &walk)))
				add_entry(function, entries, code_insn(code, i)->address);
			else if ((int)i == first)
				g_array_append_val(later, i);
		}
	}
	drop_early_entries(code, &walk, entries);
	if (entries->len != 1)
		return;

	/* An unrolled loop makes one copy of several calls, each of which starts as the first does.
	 */
	struct run_of_insns first = run_from(&walk, code_find(code, entry_address(entries, 0)));

	for (guint i = 0; i < later->len; i++) {
		guint position = g_array_index(later, guint, i);

		if (starts_alike(function, code_insn(code, first.first),
				 code_insn(code, position)) &&
		    repeat_found(function, first, run_from(&walk, position)))
			add_entry(function, entries, code_insn(code, position)->address);
	}
}

GArray *inlined_entries(struct function *function, struct scope *copy)
{
	GArray *entries = g_array_new(false, false, sizeof(struct inlined_entry));

	if (copy->has_entry_pc) {
		struct inlined_entry entry = { copy->entry, copy->entry_view };

		if (function_holds(function, entry.address))
			g_array_append_val(entries, entry);
		return entries;
	}

	struct code *code = copy->ranges->len ? function_code(function) : NULL;

	if (code)
		add_by_flow(function, copy, code, entries);
	if (!entries->len)
		add_entry(function, entries, copy->entry);
	return entries;
}
