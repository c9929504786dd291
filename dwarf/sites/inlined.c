#include "dwarf/sites/inlined.h"

#include "dwarf/sites/unrolled.h"

/* How many instructions of other statements can be scheduled between two of one call's. */
#define MAX_FOREIGN_INSNS 16
#define MAX_HOISTED_INSNS 4
#define MAX_COMPARED_ENTRIES 64

struct walk {
	struct cfg *code;
	const struct scope *copy;
	uint64_t lowest;
	unsigned insns_below;
};

static bool is_inside(const struct walk *walk, guint position)
{
	return scope_holds(walk->copy, cfg_insn(walk->code, position)->address);
}

/* Code just below the copy may be a part of its loop that has no line, so the walk goes further. */
static enum visit find_way_in(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;
	const struct insn *insn = cfg_insn(walk->code, position);

	if (is_inside(walk, position) && !insn->is_padding)
		return VISIT_TURN_BACK;
	if (insn->address >= walk->lowest)
		return VISIT_GO_ON;
	return !position || !cfg_predecessors(walk->code, position).count ||
			       ++walk->insns_below > MAX_FOREIGN_INSNS
		       ? VISIT_FINISH
		       : VISIT_GO_ON;
}

static bool has_way_in(struct walk walk, guint position)
{
	return cfg_walk(walk.code, position, BACKWARD, find_way_in, &walk);
}

static bool is_reached_from_inside(const struct walk *walk, guint position)
{
	struct edges before = cfg_predecessors(walk->code, position);

	for (guint i = 0; i < before.count; i++)
		if (is_inside(walk, before.to[i]))
			return true;
	return false;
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

/* Follows one call, as far as it can be told from what comes after. */
struct call {
	const struct walk *walk;
	GHashTable *foreign; /* for an instruction, how many in a row have been outside the copy */
	guint goal, own_insns;
	bool only_forward, reaches_goal, ends_elsewhere;
};

static enum visit follow_call(guint position, guint from, void *data)
{
	struct call *call = data;
	guint foreign = is_inside(call->walk, position)
				? 0
				: GPOINTER_TO_UINT(g_hash_table_lookup(call->foreign,
								       GUINT_TO_POINTER(from))) +
					  1;

	if (foreign > MAX_FOREIGN_INSNS || (call->only_forward && position <= from) ||
	    cfg_insn(call->walk->code, position)->flow == FLOW_RETURN) {
		call->ends_elsewhere = true;
		return VISIT_TURN_BACK;
	}
	if (position == call->goal) {
		call->reaches_goal = true;
		return VISIT_TURN_BACK;
	}
	call->own_insns += !foreign;
	g_hash_table_insert(call->foreign, GUINT_TO_POINTER(position), GUINT_TO_POINTER(foreign));
	return VISIT_GO_ON;
}

/* For code of a function that is inlined into the copy, the line of that call. */
static unsigned line_in_copy(struct function *function, const struct scope *copy, uint64_t address)
{
	const struct line_row *row = function_row_at(function, address);
	unsigned line = row ? row->line : 0;

	for (struct scope *at = scope_at(function->scopes, address); at && at != copy;
	     at = at->parent)
		if (at->kind == SCOPE_INLINED)
			line = die_number(&at->die, DW_AT_call_line);
	return line ?: UINT_MAX;
}

/*
 * Where one call passes two ways in, the second is a tail that it shares with other code, or only
 * seems to be reached, after a call that never returns. Or else the first is code that was hoisted
 * onto some of the paths to the second. Returns the one that is no entry, or 0.
 */
static uint64_t false_entry(struct function *function, const struct walk *walk, uint64_t first,
			    uint64_t second)
{
	g_autoptr(GHashTable) foreign = g_hash_table_new(NULL, NULL);
	unsigned first_line = line_in_copy(function, walk->copy, first);
	unsigned second_line = line_in_copy(function, walk->copy, second);
	/* By way of the caller's loop, duplicates of one start lead to each other too. */
	struct call call = { .walk = walk,
			     .foreign = foreign,
			     .goal = cfg_find(walk->code, second),
			     .only_forward = second_line <= first_line };

	cfg_walk(walk->code, cfg_find(walk->code, first), FORWARD, follow_call, &call);
	if (!call.reaches_goal)
		return 0;
	return !call.ends_elsewhere &&
			       (second_line <= first_line || call.own_insns < MAX_HOISTED_INSNS)
		       ? first
		       : second;
}

static void drop_false_entries(struct function *function, const struct walk *walk, GArray *entries)
{
	const guint count = entries->len <= MAX_COMPARED_ENTRIES ? entries->len : 0;
	bool is_false[MAX_COMPARED_ENTRIES] = { false };

	for (guint i = 0; i < count; i++) {
		for (guint j = 0; j < count && !is_false[i]; j++) {
			uint64_t wrong =
				i == j || is_false[j]
					? 0
					: false_entry(function, walk, entry_address(entries, i),
						      entry_address(entries, j));

			if (wrong)
				is_false[wrong == entry_address(entries, i) ? i : j] = true;
		}
	}
	for (guint i = count; i-- > 0;)
		if (is_false[i])
			g_array_remove_index(entries, i);
}

static struct run_of_insns run_from(const struct walk *walk, guint position)
{
	struct run_of_insns run = { position, position };

	while (run.last + 1 < cfg_count(walk->code) && is_inside(walk, run.last + 1))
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

static void add_by_flow(struct function *function, struct scope *copy, struct cfg *code,
			GArray *entries)
{
	struct walk walk = { code, copy, g_array_index(copy->ranges, struct range, 0).start, 0 };
	g_autoptr(GArray) later = g_array_new(false, false, sizeof(guint));

	for (guint r = 0; r < copy->ranges->len; r++) {
		struct range range = g_array_index(copy->ranges, struct range, r);
		int first = cfg_find(code, range.start);

		/* LLVM's range can take in the padding before a loop, which runs only once. */
		while (first >= 0 && first + 1 < (int)cfg_count(code) &&
		       cfg_insn(code, first)->is_padding &&
		       cfg_insn(code, first + 1)->address < range.end)
			first++;

		for (guint i = first;
		     first >= 0 && i < cfg_count(code) && cfg_insn(code, i)->address < range.end;
		     i++) {
			if (cfg_insn(code, i)->address == function->start ||
			    (((int)i == first || !cfg_only_falls_into(code, i)) &&
			     has_way_in(walk, i)))
				add_entry(function, entries, cfg_insn(code, i)->address);
			else if ((int)i == first && !is_reached_from_inside(&walk, i))
				g_array_append_val(later, i);
		}
	}
	drop_false_entries(function, &walk, entries);
	if (entries->len != 1)
		return;

	/* An unrolled loop makes one copy of several calls, each of which starts as the first does.
	 */
	struct run_of_insns first = run_from(&walk, cfg_find(code, entry_address(entries, 0)));

	for (guint i = 0; i < later->len; i++) {
		guint position = g_array_index(later, guint, i);

		if (starts_alike(function, cfg_insn(code, first.first), cfg_insn(code, position)) &&
		    unrolled_found(function, first, run_from(&walk, position)))
			add_entry(function, entries, cfg_insn(code, position)->address);
	}
}

struct vicinity {
	struct function *function;
	struct walk walk;
	unsigned foreign_insns;
};

/* Newer LLVM gives code that it has merged from several calls a copy at line 0. */
static bool is_merged(struct scope *scope)
{
	for (; scope->parent; scope = scope->parent)
		if (scope->kind == SCOPE_INLINED && !die_number(&scope->die, DW_AT_call_line))
			return !die_is_from_gcc(&scope->die);
	return false;
}

static enum visit find_rest_of_call(guint position, guint from G_GNUC_UNUSED, void *data)
{
	struct vicinity *vicinity = data;
	uint64_t address = cfg_insn(vicinity->walk.code, position)->address;

	if (is_inside(&vicinity->walk, position))
		return VISIT_GO_ON;
	for (struct scope *at = scope_at(vicinity->function->scopes, address); at->parent;
	     at = at->parent)
		if (at->kind == SCOPE_INLINED && at->origin == vicinity->walk.copy->origin &&
		    !is_merged(at))
			return VISIT_FINISH;
	return ++vicinity->foreign_insns < MAX_FOREIGN_INSNS ? VISIT_GO_ON : VISIT_TURN_BACK;
}

/* Whether the copy is only a beginning or an end that other copies share. */
static bool is_shared_piece(struct function *function, struct scope *copy, struct cfg *code)
{
	int start = is_merged(copy) ? cfg_find(code, copy->entry) : -1;
	struct vicinity ahead = { function, { .code = code, .copy = copy }, 0 }, behind = ahead;

	return start >= 0 && (cfg_walk(code, start, FORWARD, find_rest_of_call, &ahead) ||
			      cfg_walk(code, start, BACKWARD, find_rest_of_call, &behind));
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

	struct cfg *code = copy->ranges->len ? function_cfg(function) : NULL;

	if (code && is_shared_piece(function, copy, code))
		return entries;
	if (code)
		add_by_flow(function, copy, code, entries);
	if (!entries->len)
		add_entry(function, entries, copy->entry);
	return entries;
}
