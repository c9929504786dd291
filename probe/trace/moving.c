#include "probe/trace/moving.h"

#include "dwarf/code/callers.h"
#include "probe/base/report.h"
#include "probe/handler/program.h"
#include "probe/resolve/pages.h"

#include <inttypes.h>
#include <math.h>

/* With more sites at returns, decoding all the callers would hold up the start of a trace. */
#define MAX_ENDS 1024

struct job {
	struct shortcuts *taken;
	const GPtrArray *all;
	const struct environment *environment;
	bool has_return_probes;
};

struct reader moving_reader(const struct capture *capture, const struct shortcut *shortcut)
{
	struct reader reader = *capture->reader;

	reader.where.address = shortcut->address;
	reader.shortcut = shortcut;
	return reader;
}

/* True for a register that the user has named, which may be one that only the site itself has. */
static bool collect_register(const struct value *node, const void *needed)
{
	if (node->kind == VALUE_REGISTER && node->number < SHORTCUT_REGISTERS)
		*(uint32_t *)needed |= 1U << node->number;
	return node->kind == VALUE_KERNEL_NAME;
}

/* A stack is unwound from where the probe is, which takes rules that are true at any instruction.
 */
static bool can_move(const struct capture *capture, uint32_t *needed)
{
	const struct site *site = capture->site ? capture->site->site : NULL;

	if (!site || read_any_needs_vectors(capture->reader) ||
	    read_any_node(capture->reader, collect_register, needed) ||
	    !pages_are_all_run(capture->resolution->located.target))
		return false;
	if (!capture->has_stack)
		return true;
	if (function_language(site->function)->moves_stacks)
		*needed |= 1U << site->binary->machine->go.goroutine;
	return site->binary->machine->has_cfi_in_epilogues && !site->landing;
}

/* Each read takes more steps there. */
static bool fits(const struct capture *capture, const GArray *shortcuts,
		 const struct environment *environment)
{
	for (guint i = 0; i < shortcuts->len; i++) {
		const struct shortcut *shortcut = &g_array_index(shortcuts, struct shortcut, i);
		struct reader reader = moving_reader(capture, shortcut);
		g_auto(assembler) code = assembler_new();

		for (guint j = 0; j < reader.reads->len; j++)
			if (!read_at(&reader, (int)j)->depth &&
			    !reads_emit(&(struct emitter){ &code, environment, .site = &reader },
					read_at(&reader, (int)j), j, NULL))
				return false;
		if (code.loop_steps || assembler_length(&code, environment->blinds_constants) >
					       program_max_insns(environment) / 8)
			return false;
	}
	return true;
}

static void report_move(const struct capture *capture)
{
	const struct site *site = capture->site->site;

	if (!capture->shortcuts->len)
		report_verbose("the site at 0x%" PRIx64 " needs no probe", site->address);
	for (guint i = 0; i < capture->shortcuts->len; i++) {
		const struct shortcut *shortcut =
			&g_array_index(capture->shortcuts, struct shortcut, i);

		report_verbose("the site at 0x%" PRIx64 " is probed at 0x%" PRIx64 "%s",
			       site->address, shortcut->address,
			       shortcut->kind == SHORTCUT_BYPASS ? ", a way round the call"
			       : shortcut->condition
				       ? ", a branch that may lead there, which costs less"
				       : ", which costs less");
	}
}

/*
 * Past an entry, the kernel's return probe has replaced the return address. A pair does without it
 * if both its probes see the same. A tree needs it to tell whose call this is, also when the return
 * probe is another tracer's.
 */
static bool may_be_late(const struct job *job, const struct capture *capture)
{
	return !job->has_return_probes && !(capture->is_entry && capture->notes.gate);
}

static void move(const struct job *job, struct capture *capture)
{
	uint32_t needed = 0;
	g_autoptr(GArray) found = can_move(capture, &needed)
					  ? shortcuts_find(job->taken, capture->site->site, needed,
							   may_be_late(job, capture))
					  : NULL;

	if (found && fits(capture, found, job->environment))
		capture->shortcuts = g_steal_pointer(&found);
}

static const struct read *next_shown_read(const struct capture *capture, guint *position)
{
	while (*position < capture->reader->reads->len)
		if (!read_at(capture->reader, (int)(*position)++)->is_of_call)
			return read_at(capture->reader, (int)*position - 1);
	return NULL;
}

static bool is_stack_pointer(const struct value *node, const void *machine)
{
	return node->kind == VALUE_REGISTER &&
	       node->number == ((const struct machine *)machine)->stack_pointer;
}

static bool is_same_beyond_frame(const struct capture *capture, const struct value *a,
				 const struct value *b)
{
	if (!a || !b)
		return a == b;
	return value_equal(a, b) &&
	       !value_any(a, is_stack_pointer, capture->reader->where.binary->machine);
}

/* Whether it makes no difference by which of the two a call has ended. */
static bool show_the_same(const struct capture *a, const struct capture *b)
{
	guint in_a = 0, in_b = 0;
	const struct read *one, *other;

	while ((one = next_shown_read(a, &in_a)), (other = next_shown_read(b, &in_b)), one && other)
		if (one->kind != other->kind || one->size != other->size ||
		    !is_same_beyond_frame(a, one->value, other->value) ||
		    !is_same_beyond_frame(a, one->count, other->count))
			return false;
	return one == other && a->entry == b->entry && a->event == b->event &&
	       decoder_equal(a->condition, b->condition) &&
	       decoder_all_equal(a->fields, b->fields) && decoder_all_equal(a->keys, b->keys) &&
	       decoder_all_equal(a->offer, b->offer);
}

/* Whether the first of a function's ends can stand for them all. */
static bool can_stand_for(const struct job *job, const GPtrArray *ends)
{
	const struct capture *first = ends->pdata[0];
	bool has_departure = false, has_landing = false;

	if (job->has_return_probes || first->has_stack || first->resolution->call ||
	    first->notes.condition >= 0 || (first->entry && first->entry->notes.condition >= 0) ||
	    (capture_role(first) != SITE_EXIT && capture_role(first) != SITE_TAIL_EXIT))
		return false;
	for (guint i = 0; i < job->all->len; i++)
		if (((const struct capture *)job->all->pdata[i])->stand_in)
			return false;
	for (guint i = 0; i < ends->len; i++) {
		enum site_role role = capture_role(ends->pdata[i]);

		has_departure |= role == SITE_DEPARTURE;
		has_landing |= role == SITE_LANDING;
		if (role != SITE_DEPARTURE && !site_role_is_auxiliary(role) &&
		    !show_the_same(first, ends->pdata[i]))
			return false;
	}
	return has_landing || !has_departure;
}

/* About how many ways lead to these sites without a call of their function. */
static unsigned count_strangers(const GPtrArray *ends)
{
	g_autoptr(GHashTable) callees = g_hash_table_new(NULL, NULL);
	unsigned count = 0;

	for (guint i = 0; i < ends->len; i++) {
		const struct site *site = ((const struct capture *)ends->pdata[i])->site->site;
		struct function *callee = site->role == SITE_TAIL_EXIT
						  ? function_at(site->binary, site->address)
						  : NULL;

		count += site->role == SITE_APPROACH;
		if (!callee || callee == site->function || !g_hash_table_add(callees, callee))
			continue;

		g_autoptr(GArray) callers = callers_candidates(callee);

		count += MAX(callers->len, 1) - 1;
	}
	return count;
}

static double stepped_share(const GPtrArray *ends)
{
	unsigned stepped = 0;

	for (guint i = 0; i < ends->len; i++) {
		const struct capture *each = ends->pdata[i];

		stepped += !each->shortcuts && !shortcuts_is_emulated(each->site->site->binary,
								      each->site->site->address);
	}
	return (double)stepped / ends->len;
}

static bool move_to_landings(const struct job *job, const GPtrArray *ends, double stepped)
{
	struct capture *first = ends->pdata[0];
	uint32_t needed = 0;

	if (!stepped || !can_move(first, &needed) || !can_stand_for(job, ends))
		return false;

	g_autoptr(GPtrArray) sites = g_ptr_array_new();
	bool is_paired = first->notes.call.action == NOTE_TAKE && first->reader->kept->count;

	for (guint i = 0; i < ends->len; i++)
		g_ptr_array_add(sites,
				(void *)((const struct capture *)ends->pdata[i])->site->site);

	/* A function that is seldom called must not slow down the code that passes it by. */
	g_autoptr(GArray) found = shortcuts_find_landings(
		job->taken, sites, needed,
		(struct shortcuts_limits){ is_paired ? count_strangers(ends) : 0, stepped });

	if (!found || !fits(first, found, job->environment))
		return false;
	for (guint i = 0; i < ends->len; i++) {
		struct capture *each = ends->pdata[i];

		g_clear_pointer(&each->shortcuts, g_array_unref);
		each->shortcuts = i ? g_array_new(false, false, sizeof(struct shortcut))
				    : g_steal_pointer(&found);
	}
	first->notes.tail.action = NOTE_NONE;
	first->notes.claim.action = CLAIM_NONE;
	return true;
}

/* A tail call takes probes at several places, so landings are better even if they are stepped. */
static void move_ends(const struct job *job, const GPtrArray *ends)
{
	bool has_tail_call = false;

	for (guint i = 0; i < ends->len; i++)
		has_tail_call |= site_role_is_of_tail_call(capture_role(ends->pdata[i]));
	if (has_tail_call && move_to_landings(job, ends, INFINITY))
		return;
	for (guint i = 0; i < ends->len; i++)
		move(job, ends->pdata[i]);
	if (!has_tail_call)
		move_to_landings(job, ends, stepped_share(ends));
}

/* Takes those of the first one's function out of `all`. A return instruction comes first. */
static GPtrArray *take_ends(GPtrArray *all)
{
	const struct capture *model = all->pdata[0];
	GPtrArray *ends = g_ptr_array_new();

	for (guint left = all->len; left--;) {
		const struct capture *each = all->pdata[left];
		enum site_role role = capture_role(each);

		if (each->resolution == model->resolution &&
		    each->site->site->function == model->site->site->function)
			g_ptr_array_insert(ends,
					   role == SITE_EXIT || role == SITE_TAIL_EXIT ? 0 : -1,
					   g_ptr_array_remove_index(all, left));
	}
	return ends;
}

void moving_plan(const GPtrArray *all, const GPtrArray *own, const struct environment *environment)
{
	g_autoptr(shortcuts) taken = shortcuts_new();
	g_autoptr(GPtrArray) left = g_ptr_array_new();
	struct job job = { taken, all, environment, false };

	for (guint i = 0; i < all->len; i++) {
		const struct capture *capture = all->pdata[i];

		job.has_return_probes |= capture->site && capture->site->where.is_return &&
					 capture->site->where.binary->kind == BINARY_USER;
		if (capture->site && !capture_is_unplaced(capture))
			shortcuts_reserve(taken, capture->site->where.binary,
					  capture->site->where.address);
	}
	for (guint i = 0; i < own->len; i++)
		if (site_role_is_return(capture_role(own->pdata[i])))
			g_ptr_array_add(left, own->pdata[i]);
		else
			move(&job, own->pdata[i]);
	for (guint i = 0; left->len > MAX_ENDS && i < left->len; i++)
		move(&job, left->pdata[i]);
	while (left->len && left->len <= MAX_ENDS) {
		g_autoptr(GPtrArray) ends = take_ends(left);

		move_ends(&job, ends);
	}
	for (guint i = 0; i < own->len; i++)
		if (((const struct capture *)own->pdata[i])->shortcuts)
			report_move(own->pdata[i]);
}
