#include "dwarf/sites/line_sites.h"

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/gcc_label.h"
#include "dwarf/sites/go_stack_check.h"
#include "dwarf/sites/placement.h"
#include "dwarf/sites/unrolled.h"

enum relation {
	SAME_LINE,
	OTHER_LINE,
	CALLEE, /* inlined into the line, so control has not left that */
	NO_MARK,
};

struct inquiry {
	struct function *function;
	struct cfg *code; /* may be NULL */
	GArray *marks;
	struct statement *mark; /* the one that is being judged */
	GHashTable *arrivals; /* positions of marks */
	bool met_arrival;
	bool any_line; /* all lines of the mark's owner count as its own */
};

static enum relation relation_to(const struct inquiry *inquiry, guint position)
{
	struct statement *other = statement_at(inquiry->marks, position);
	struct scope *own = statement_owner(inquiry->function, inquiry->mark);
	struct scope *its = statement_owner(inquiry->function, other);

	if (its != own)
		return scope_is_within(its, own) ? CALLEE : OTHER_LINE;
	if (inquiry->any_line)
		return SAME_LINE;
	return other->line == inquiry->mark->line &&
			       statement_same_file(other->file, inquiry->mark->file)
		       ? SAME_LINE
		       : OTHER_LINE;
}

/* That of the last mark before `end` which is at `address` and not a callee's. */
static enum relation last_relation(const struct inquiry *inquiry, guint end, uint64_t address)
{
	for (guint i = end; i > 0 && statement_at(inquiry->marks, i - 1)->address == address; i--) {
		enum relation relation = relation_to(inquiry, i - 1);

		if (relation != CALLEE)
			return relation;
	}
	return NO_MARK;
}

static enum relation relation_after(const struct inquiry *inquiry, guint insn)
{
	uint64_t address = cfg_insn(inquiry->code, insn)->address;

	return last_relation(inquiry, statement_first(inquiry->marks, address + 1), address);
}

static bool is_way_in(const struct inquiry *inquiry, guint insn)
{
	return !cfg_predecessors(inquiry->code, insn).count ||
	       cfg_insn(inquiry->code, insn)->address == inquiry->function->start;
}

static enum visit find_other_line(guint insn, guint from G_GNUC_UNUSED, void *data)
{
	const struct inquiry *inquiry = data;
	enum relation relation = relation_after(inquiry, insn);

	if (relation == SAME_LINE)
		return VISIT_TURN_BACK;
	return relation == OTHER_LINE || is_way_in(inquiry, insn) ? VISIT_FINISH : VISIT_GO_ON;
}

static bool leaves_other_line(struct inquiry *inquiry, guint insn)
{
	enum visit verdict = find_other_line(insn, insn + 1, inquiry);

	return verdict == VISIT_GO_ON
		       ? cfg_walk(inquiry->code, insn, BACKWARD, find_other_line, inquiry)
		       : verdict == VISIT_FINISH;
}

static bool is_arrival(struct inquiry *inquiry, guint position)
{
	uint64_t address = inquiry->mark->address;
	enum relation relation = last_relation(inquiry, position, address);
	int insn = inquiry->code ? cfg_find(inquiry->code, address) : -1;

	if (relation != NO_MARK)
		return relation == OTHER_LINE;
	if (!inquiry->any_line &&
	    gcc_label_only_way_in(inquiry->function, address, inquiry->mark->view))
		return leaves_other_line(inquiry, insn - 1);
	if (insn >= 0)
		return is_way_in(inquiry, insn) ||
		       cfg_walk(inquiry->code, insn, BACKWARD, find_other_line, inquiry);
	while (position > 0 && relation_to(inquiry, position - 1) == CALLEE)
		position--;
	return position == 0 || relation_to(inquiry, position - 1) == OTHER_LINE;
}

/* The run of this line from the mark at `insn` on. */
static struct run_of_insns run_from(const struct inquiry *inquiry, guint insn)
{
	struct run_of_insns run = { insn, insn };

	while (run.last + 1 < cfg_count(inquiry->code) &&
	       cfg_only_falls_into(inquiry->code, run.last + 1) &&
	       relation_after(inquiry, run.last + 1) != OTHER_LINE)
		run.last++;
	return run;
}

/*
 * Without gcc's markers, a row is a statement whenever the line changes: also where one statement
 * spans lines, or is interleaved with the next. In straight code it then runs once, unless it does
 * the same again, as in an unrolled loop.
 */
static bool resumes_statement(const struct inquiry *inquiry)
{
	int insn = inquiry->code && !function_has_markers(inquiry->function)
			   ? cfg_find(inquiry->code, inquiry->mark->address)
			   : -1;

	for (int at = insn; at > 0 && cfg_only_falls_into(inquiry->code, at) &&
			    cfg_insn(inquiry->code, at - 1)->flow != FLOW_BRANCH;
	     at--)
		if (relation_after(inquiry, at - 1) == SAME_LINE)
			return !unrolled_found(inquiry->function, run_from(inquiry, at - 1),
					       run_from(inquiry, insn));
	return false;
}

/* Where the probe for a mark before a label goes, so that the jumps to that do not pass it. */
static const struct insn *own_way_in(struct function *function, const struct statement *mark)
{
	const struct insn *way = gcc_label_only_way_in(function, mark->address, mark->view);

	return way && !insn_forks(way) ? way : NULL;
}

/* Judges the marks from `position` on that are at `address`. */
static enum visit pass_marks(struct inquiry *inquiry, guint position, uint64_t address)
{
	for (; position < inquiry->marks->len &&
	       statement_at(inquiry->marks, position)->address == address;
	     position++) {
		enum relation relation = relation_to(inquiry, position);

		if (relation == OTHER_LINE ||
		    statement_at(inquiry->marks, position) == inquiry->mark ||
		    (relation == SAME_LINE &&
		     own_way_in(inquiry->function, statement_at(inquiry->marks, position))))
			return VISIT_FINISH;
		if (relation == SAME_LINE &&
		    g_hash_table_contains(inquiry->arrivals, GUINT_TO_POINTER(position))) {
			inquiry->met_arrival = true;
			return VISIT_TURN_BACK;
		}
	}
	return VISIT_GO_ON;
}

static enum visit find_way_out(guint insn, guint from G_GNUC_UNUSED, void *data)
{
	struct inquiry *inquiry = data;
	uint64_t address = cfg_insn(inquiry->code, insn)->address;
	enum visit verdict = pass_marks(inquiry, statement_first(inquiry->marks, address), address);

	if (verdict == VISIT_GO_ON &&
	    (!cfg_successors(inquiry->code, insn).count || cfg_leaves(inquiry->code, insn)))
		return VISIT_FINISH;
	return verdict;
}

/* As the jump to a `while` loop's test does: the test counts the arrival, so this must not. */
static bool always_leads_to_another(struct inquiry *inquiry, guint position)
{
	int insn = inquiry->code ? cfg_find(inquiry->code, inquiry->mark->address) : -1;

	inquiry->met_arrival = false;
	return insn >= 0 &&
	       pass_marks(inquiry, position + 1, inquiry->mark->address) == VISIT_GO_ON &&
	       !cfg_walk(inquiry->code, insn, FORWARD, find_way_out, inquiry) &&
	       inquiry->met_arrival;
}

static bool add_site(struct inquiry *inquiry, GPtrArray *sites, GError **error)
{
	struct function *function = inquiry->function;
	struct statement *mark = inquiry->mark;
	struct range regrowth;
	uint64_t entry = go_stack_check_skip(function, &regrowth);
	const struct site *last = sites->len ? sites->pdata[sites->len - 1] : NULL;
	uint64_t pc =
		mark->address >= function->start && mark->address < entry ? entry : mark->address;
	struct scope *block = statement_block(function, mark);

	if ((pc >= regrowth.start && pc < regrowth.end) ||
	    (last && last->pc == pc && scope_instance(last->scope) == scope_instance(block)))
		return true;

	struct site *site = site_new(function, block, SITE_LINE, pc);

	site->view = mark->view;
	site->line = mark->line;
	site->name = function_instance_name(function, scope_instance(block));
	g_ptr_array_add(sites, site);

	const struct insn *way = own_way_in(function, mark);

	if (way)
		placement_step_back(site, way);
	return placement_settle(site, error);
}

bool line_sites_add(struct function *function, const GArray *positions, GPtrArray *sites,
		    GError **error)
{
	g_autoptr(GHashTable) arrivals = g_hash_table_new(NULL, NULL);
	struct inquiry inquiry = { .function = function,
				   .code = function_cfg(function),
				   .marks = statement_list(function),
				   .arrivals = arrivals };

	for (guint i = 0; i < positions->len; i++) {
		guint position = g_array_index(positions, guint, i);

		inquiry.mark = statement_at(inquiry.marks, position);
		/* The first row of a split function's second half repeats that of the first. */
		if (function->role == ROLE_PART && inquiry.mark->address == function->start &&
		    inquiry.mark->view == 0)
			continue;
		if (is_arrival(&inquiry, position) && !resumes_statement(&inquiry))
			g_hash_table_add(arrivals, GUINT_TO_POINTER(position));
	}
	for (guint i = 0; i < positions->len; i++) {
		guint position = g_array_index(positions, guint, i);

		inquiry.mark = statement_at(inquiry.marks, position);
		if (!g_hash_table_contains(arrivals, GUINT_TO_POINTER(position)))
			continue;
		if (always_leads_to_another(&inquiry, position))
			g_hash_table_remove(arrivals, GUINT_TO_POINTER(position));
		else if (!add_site(&inquiry, sites, error))
			return false;
	}
	return true;
}

bool line_sites_enters_owner(struct function *function, guint position)
{
	struct inquiry inquiry = { .function = function,
				   .code = function_cfg(function),
				   .marks = statement_list(function),
				   .any_line = true };

	inquiry.mark = statement_at(inquiry.marks, position);
	return is_arrival(&inquiry, position);
}
