#include "dwarf/sites/gcc_split.h"

#include "dwarf/sites/statement.h"

#define MAX_STRAIGHT_INSNS 64

struct crossings {
	GHashTable *parts; /* functions, by their start */
	GHashTable *heads; /* marks from which the line runs on into a part */
	GHashTable *openings; /* the marks at which it does */
	bool is_conditional; /* control can also leave one of the heads for another line */
};

/* From one site on. */
struct walk {
	struct crossings *crossings;
	struct function *function;
	struct cfg *code;
	struct statement *origin;
	struct scope *owner;
	bool crosses, escapes;
};

static struct statement *mark_if_any(struct function *function, guint position)
{
	const GArray *marks = statement_list(function);

	return position < marks->len ? statement_at(marks, position) : NULL;
}

static guint position_of(const struct site *site)
{
	guint position = statement_first(statement_list(site->function), site->pc);
	const struct statement *mark;

	while ((mark = mark_if_any(site->function, position)) &&
	       (mark->view < site->view || mark->line != site->line))
		position++;
	return position;
}

static bool is_same_line(const struct statement *a, const struct statement *b)
{
	return a->line == b->line && statement_same_file(a->file, b->file);
}

/* Where the first run of instructions without a branch or a label ends. */
static uint64_t straight_end(const struct cfg *code, uint64_t start)
{
	int first = code ? cfg_find(code, start) : -1, last = first;

	if (first < 0)
		return start;
	while (last - first < MAX_STRAIGHT_INSNS && last + 1 < (int)cfg_count(code) &&
	       cfg_insn(code, last)->flow <= FLOW_CALL &&
	       (last == first || cfg_only_falls_into(code, last)))
		last++;
	return cfg_insn(code, last)->address;
}

/* Whether the part whose first mark is at `position` opens with the walk's line. */
static bool cross(struct walk *walk, struct function *function, struct scope *part, guint position)
{
	struct statement *mark = mark_if_any(function, position);
	uint64_t end = mark ? straight_end(function_cfg(function), mark->address) : 0;

	for (; mark && mark->address <= end; mark = mark_if_any(function, ++position)) {
		if (statement_owner(function, mark) == part && is_same_line(mark, walk->origin)) {
			g_hash_table_add(walk->crossings->openings, mark);
			return walk->crosses = true;
		}
	}
	return false;
}

static bool cross_by_call(struct walk *walk, const struct insn *insn)
{
	struct function *part = g_hash_table_lookup(walk->crossings->parts, &insn->target);

	return part &&
	       cross(walk, part, part->root, statement_first(statement_list(part), part->start));
}

static bool is_own_part(const struct walk *walk, struct scope *scope)
{
	return scope_is_rejoined_part(scope) && scope_instance(scope->parent) == walk->owner;
}

/* Statements that the head only names have no branch or call between them and the part. */
static bool cross_ahead(struct walk *walk, int insn, guint position)
{
	for (unsigned steps = 0; insn >= 0 && steps < MAX_STRAIGHT_INSNS; steps++) {
		const struct insn *at = cfg_insn(walk->code, insn);
		struct statement *mark;

		if (steps)
			position = statement_first(statement_list(walk->function), at->address);
		for (;
		     (mark = mark_if_any(walk->function, position)) && mark->address == at->address;
		     position++) {
			struct scope *owner = statement_owner(walk->function, mark);

			if (is_own_part(walk, owner))
				return cross(walk, walk->function, owner, position);
			if (!scope_is_within(owner, walk->owner))
				return false;
		}
		if (at->flow != FLOW_NEXT &&
		    (at->flow != FLOW_JUMP || cfg_leaves(walk->code, insn)))
			return at->flow != FLOW_BRANCH && cross_by_call(walk, at);
		insn = cfg_find(walk->code,
				at->flow == FLOW_JUMP ? at->target : at->address + at->size);
	}
	return false;
}

/* Passes an instruction, and its marks from `position` on. */
static enum visit pass(struct walk *walk, guint insn, guint position)
{
	const struct insn *at = cfg_insn(walk->code, insn);
	struct statement *mark;

	for (; (mark = mark_if_any(walk->function, position)) && mark->address == at->address;
	     position++) {
		struct scope *owner = statement_owner(walk->function, mark);

		if (owner == walk->owner
			    ? is_same_line(mark, walk->origin)
			    : scope_is_within(owner, walk->owner) && !is_own_part(walk, owner))
			continue;
		walk->escapes |= !cross_ahead(walk, (int)insn, position);
		return VISIT_TURN_BACK;
	}
	if (cross_by_call(walk, at))
		return at->flow == FLOW_BRANCH ? VISIT_GO_ON : VISIT_TURN_BACK;
	walk->escapes |= !cfg_successors(walk->code, insn).count || cfg_leaves(walk->code, insn);
	return VISIT_GO_ON;
}

static enum visit visit(guint insn, guint from G_GNUC_UNUSED, void *data)
{
	struct walk *walk = data;

	return pass(walk, insn,
		    statement_first(statement_list(walk->function),
				    cfg_insn(walk->code, insn)->address));
}

static void follow_line(struct crossings *crossings, const struct site *site)
{
	guint position = position_of(site);
	struct walk walk = { .crossings = crossings,
			     .function = site->function,
			     .code = function_cfg(site->function),
			     .origin = mark_if_any(site->function, position),
			     .owner = scope_instance(site->scope) };
	int insn = walk.code && walk.origin ? cfg_find(walk.code, site->pc) : -1;

	if (insn >= 0 && pass(&walk, insn, position) == VISIT_GO_ON)
		cfg_walk(walk.code, insn, FORWARD, visit, &walk);
	if (!walk.crosses)
		return;
	g_hash_table_add(crossings->heads, walk.origin);
	crossings->is_conditional |= walk.escapes;
}

void gcc_split_drop_repeats(GPtrArray *sites, guint first)
{
	g_autoptr(GHashTable) parts = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autoptr(GHashTable) heads = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) openings = g_hash_table_new(NULL, NULL);
	struct crossings crossings = { parts, heads, openings, false };
	bool has_rejoined = false;

	for (guint i = first; i < sites->len; i++) {
		const struct site *site = sites->pdata[i];

		if (site->function->role == ROLE_PART)
			g_hash_table_insert(parts, &site->function->start, site->function);
		has_rejoined |= scope_is_rejoined_part(scope_instance(site->scope));
	}
	if (!has_rejoined && !g_hash_table_size(parts))
		return;
	for (guint i = first; i < sites->len; i++)
		follow_line(&crossings, sites->pdata[i]);

	/* Where either will do, the part is one site for all the heads, and has the variables. */
	GHashTable *repeats = crossings.is_conditional ? openings : heads;

	for (guint i = sites->len; i-- > first;) {
		const struct site *site = sites->pdata[i];

		if (g_hash_table_contains(repeats, mark_if_any(site->function, position_of(site))))
			g_ptr_array_remove_index(sites, i);
	}
}

bool gcc_split_continues_copy(struct function *function, struct scope *copy)
{
	struct scope *part = copy;

	while (part->kind == SCOPE_INLINED && !part->has_entry_pc && !scope_is_rejoined_part(part))
		part = scope_instance(part->parent);
	if (part == copy ||
	    !(part == function->root ? function->role == ROLE_PART
				     : part->has_entry_pc && scope_is_rejoined_part(part)))
		return false;

	uint64_t start = part == function->root ? function->start : part->entry;

	/* With markers, a copy that began here would have an entry of its own. */
	return function_has_markers(function) && copy->entry >= start &&
	       copy->entry <= straight_end(function_cfg(function), start);
}
