#include "probe/trace/learning.h"

#include "dwarf/sites/landings.h"
#include "probe/base/procs.h"
#include "probe/base/report.h"
#include "probe/handler/claims.h"
#include "probe/resolve/pages.h"
#include "probe/resolve/place.h"
#include "probe/resolve/target.h"
#include "probe/trace/shared_event.h"

#include <string.h>

/* Where a call pushes nothing, the callee keeps the return address somewhere in its frame. */
#define FRAME_REACH 4096
/* The higher bytes of a return address may be a signature. */
#define PLAIN_BYTES 4

struct held {
	struct hit *hit;
	struct claim claim;
	const struct machine *machine;
	uint64_t return_address;
};

/* A return address, as some file has it. */
struct lesson {
	const struct capture *unplaced;
	struct target *target;
	uint64_t address;
	bool takes_claims;
};

struct learning {
	struct learning_context around;
	GArray *held, *lessons;
	bool has_stopped;
};

struct learning *learning_new(const struct learning_context *context)
{
	struct learning learning = { *context, g_array_new(false, false, sizeof(struct held)),
				     g_array_new(false, false, sizeof(struct lesson)), false };

	return g_memdup2(&learning, sizeof(learning));
}

void learning_free(struct learning *learning)
{
	for (guint i = 0; i < learning->held->len; i++)
		hit_free(g_array_index(learning->held, struct held, i).hit);
	g_array_unref(learning->held);
	g_array_unref(learning->lessons);
	g_free(learning);
}

static bool find_in_process(struct targets *targets, int pid, uint64_t address,
			    struct lesson *lesson)
{
	g_autoptr(GPtrArray) mappings = procs_mappings(pid);

	for (guint i = 0; i < mappings->len; i++) {
		const struct mapping *each = mappings->pdata[i];

		if (address < each->start || address >= each->end || !each->takes_uprobes ||
		    !each->inode)
			continue;
		lesson->target = target_of_mapping(targets, pid, each, NULL);
		return lesson->target && !lesson->target->is_copied_up &&
		       elffile_address_of(lesson->target->binary->file,
					  address - each->start + each->offset, &lesson->address);
	}
	return false;
}

/* One in the function's own file is known even once the process has ended. */
static bool locate(const struct learning *learning, const struct captured_hit *departure,
		   struct lesson *lesson)
{
	const struct capture *capture = departure->capture;
	const struct reading *readings = departure->source.readings;
	uint64_t address = readings[capture->notes.claim.return_address].number;
	uint64_t bias = readings[capture->notes.claim.function].number -
			capture->site->site->function->entry;

	*lesson = (struct lesson){ capture->unplaced, capture->resolution->located.target,
				   address - bias, false };
	if (elffile_is_code(lesson->target->binary->file, lesson->address))
		return pages_are_all_run(lesson->target);
	return !read_needs_bias(capture->unplaced->reader) && departure->record->process &&
	       procs_are_own() &&
	       find_in_process(learning->around.targets, departure->record->process, address,
			       lesson) &&
	       lesson->target->binary->machine == capture->site->where.binary->machine;
}

static struct site_notes notes_at(const struct capture *unplaced, const struct landing *landing,
				  const struct site *site)
{
	struct site_notes notes = site->role == SITE_LANDING ? unplaced->notes : NOTE_NO_NOTES;

	notes.claim = unplaced->notes.claim;
	notes.claim.callee = landing->callee;
	notes.claim.distance = (int64_t)(site->landing - site->address);
	notes.is_silent = site->role != SITE_LANDING;
	if (notes.is_silent)
		notes.claim.action = site->pc == landing->call ? CLAIM_WATCH : CLAIM_BYPASS;
	return notes;
}

/* The landing comes first, as the kernel plants them in that order, and no call may miss it. */
static bool define(const struct lesson *lesson, const struct landing *landing,
		   struct plan_event *event, GArray *added, GError **error)
{
	for (guint left = landing->sites->len; left--;) {
		const struct site *site = landing->sites->pdata[left];
		struct added_site each = { lesson->unplaced,
					   { site->binary, site->address, false },
					   notes_at(lesson->unplaced, landing, site) };
		g_autoptr(event_def) def = place_define(lesson->target, site, NULL, error);

		if (!def)
			return false;

		struct plan_site *place = plan_site_new(shared_event_definition(
			&(struct plan_site){ .def = def }, lesson->unplaced->tag));

		place_record(lesson->target, site, place);
		g_ptr_array_add(event->sites, place);
		g_array_append_val(added, each);
	}
	return true;
}

static bool plant(const struct learning_context *around, struct lesson *lesson, GError **error)
{
	g_auto(landing) landing = { 0 };
	g_autoptr(plan_event) event = plan_event_new(&lesson->target->record);
	g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct added_site));

	if (!landings_at(lesson->target->binary, lesson->address, &landing))
		return fail(error, "it follows no call that takes probes");
	event->spec = g_strdup(lesson->unplaced->resolution->text);
	plan_event_rename(event, lesson->unplaced->site->group, lesson->unplaced->event->name);
	if (!define(lesson, &landing, event, added, error) ||
	    !session_add(around->session, event, error))
		return false;

	g_autoptr(layout) format = layout_read(event->group, event->name, error);
	g_autoptr(GArray) tids = session_threads(around->session);

	if (!format || !coverage_add(around->coverage, layout_type(format), error) ||
	    !engine_add_to_bpf(around->engine, event, added, tids, error))
		return false;
	lesson->takes_claims = landing.callee;
	return true;
}

/* Whether there is now a landing at which the departure's claim may hold. */
static bool learn(struct learning *learning, const struct captured_hit *departure)
{
	g_autoptr(GError) error = NULL;
	struct lesson lesson;

	if (learning->has_stopped || !locate(learning, departure, &lesson))
		return false;
	for (guint i = 0; i < learning->lessons->len; i++) {
		const struct lesson *known = &g_array_index(learning->lessons, struct lesson, i);

		if (known->unplaced == lesson.unplaced && known->address == lesson.address &&
		    known->target->record.id.inode == lesson.target->record.id.inode &&
		    known->target->record.id.device == lesson.target->record.id.device)
			return known->takes_claims;
	}
	if (learning->lessons->len == LEARNING_MAX_LANDINGS)
		return false;

	bool is_planted = plant(&learning->around, &lesson, &error);

	report_verbose("%s comes back to 0x%" G_GINT64_MODIFIER "x in %s, %s%s",
		       departure->capture->site->site->name, lesson.address,
		       lesson.target->binary->path,
		       is_planted ? "which is now probed" : "which is not probed: ",
		       is_planted ? "" : error->message);
	g_array_append_val(learning->lessons, lesson);
	return lesson.takes_claims;
}

/* A mistake here only delays the departure's hit, or gives it in place of the landing's. */
static bool seems_under_way(const struct held *held)
{
	int tid = held->hit->record.thread;
	uint64_t position = held->claim.key.position, top = procs_stack_pointer(tid);
	size_t reach =
		held->machine->pushes_return_address ? held->machine->word_size : FRAME_REACH;
	uint8_t below[FRAME_REACH];

	return top < position && procs_read(tid, position - reach, below, reach) &&
	       memmem(below, reach, &held->return_address, PLAIN_BYTES);
}

static int claims_of(const struct learning *learning)
{
	return engine_tables_of_bpf(learning->around.engine)->environment.claims;
}

static void settle(const struct learning *learning, const struct held *held)
{
	if (claims_withdraw(claims_of(learning), &held->claim))
		learning->around.release(held->hit, learning->around.context);
	else
		hit_free(held->hit);
}

static bool is_pending(const struct learning *learning, const struct held *held)
{
	return !learning->has_stopped && claims_is_open(claims_of(learning), &held->claim) &&
	       seems_under_way(held);
}

void learning_take(struct learning *learning, const struct captured_hit *departure, struct hit *hit)
{
	const struct capture *capture = departure->capture;
	const struct claim_notes *notes = &capture->notes.claim;
	const struct reading *readings = departure->source.readings;
	struct held held = { hit,
			     { { notes->id, departure->record->tgid,
				 readings[notes->position].number, readings[notes->mark].number },
			       capture_claim(capture, readings) },
			     capture->site->where.binary->machine,
			     readings[notes->return_address].number };
	bool may_land = learn(learning, departure);

	if (hit && may_land && is_pending(learning, &held))
		g_array_append_val(learning->held, held);
	else if (hit)
		settle(learning, &held);
}

void learning_review(struct learning *learning)
{
	for (guint i = 0; i < learning->held->len;) {
		const struct held *held = &g_array_index(learning->held, struct held, i);

		if (is_pending(learning, held)) {
			i++;
			continue;
		}
		settle(learning, held);
		g_array_remove_index(learning->held, i);
	}
}

void learning_stop(struct learning *learning)
{
	learning->has_stopped = true;
	learning_review(learning);
}
