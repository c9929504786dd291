/*
 * A change goes: check all that can be checked, write the journal, remove, add, enable what was
 * enabled, and write the state without the journal. A failure at any step undoes the journal at
 * once; after a kill, the next command does.
 */
#include "probe/install/apply.h"

#include "dwarf/base/failure.h"
#include "dwarf/base/progress.h"
#include "probe/base/interrupt.h"
#include "probe/install/addition.h"
#include "probe/install/claim.h"
#include "probe/install/installed.h"
#include "probe/install/removal.h"
#include "probe/install/rundir.h"
#include "probe/install/undo.h"
#include "tracefs/instance.h"

struct apply {
	struct apply_options options;
	struct state *state;
	struct event_list *listed;
	GPtrArray *installed, *leftovers;
	struct plan *notes; /* only its warnings, which wait for the command's own plan */
};

static bool check_not_interrupted(GError **error)
{
	return !interrupt_pending() || fail(error, "interrupted, so nothing was changed");
}

static bool list_again(struct apply *apply, GError **error)
{
	struct event_list *listed = events_list(error);

	if (!listed)
		return false;
	/* Until `installed` is read, only the recovery removes anything. */
	for (guint i = 0; !apply->installed && apply->listed && i < apply->listed->events->len;
	     i++) {
		const struct listed_event *event = apply->listed->events->pdata[i];

		if (!events_find(listed, event->group, event->name))
			g_ptr_array_add(apply->leftovers,
					g_strconcat(event->group, ":", event->name, NULL));
	}
	events_list_free(apply->listed);
	apply->listed = listed;
	return true;
}

/* Probes work without the state. What must not stay is a journal that no longer holds. */
static bool save(struct apply *apply, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (state_save(apply->state, &failure))
		return true;
	if (!state_discard()) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return false;
	}
	if (!apply->state->journal)
		plan_warn(apply->notes,
			  "%s\nwithout it, -l has less to show and --refresh nothing to go by",
			  failure->message);
	return true;
}

/* Makes the state and the links agree with `apply->listed`. */
static bool settle(struct apply *apply, GError **error)
{
	state_prune(apply->state, apply->listed);
	rundir_tidy(apply->listed);
	return save(apply, error);
}

/* Such a command did all its work, or someone has cleared the events since. */
static bool only_removed_all(const struct journal *journal, const struct event_list *listed)
{
	for (guint i = 0; i < journal->remove->len; i++) {
		const struct journal_event *event = journal->remove->pdata[i];

		if (events_find(listed, event->group, event->name))
			return false;
	}
	return !journal->add->len;
}

static void undo_killed_command(struct apply *apply)
{
	g_autoptr(GError) failure = NULL;

	if (only_removed_all(apply->state->journal, apply->listed))
		g_clear_pointer(&apply->state->journal, journal_free);
	else if (undo_journal(apply->state, &failure))
		plan_warn(apply->notes,
			  "undid the half-done work of a probe command that was killed");
	else
		plan_warn(apply->notes, "a probe command was killed half-way, and %s",
			  failure->message);
}

/* Removes the events of each --trace and --count that has ended. True if there were any. */
static bool sweep_traces(struct apply *apply)
{
	g_autoptr(usage) in_use = NULL;

	instance_sweep();
	for (guint i = 0; i < apply->listed->events->len; i++) {
		const struct listed_event *event = apply->listed->events->pdata[i];
		g_autoptr(GError) failure = NULL;

		if (!instance_owner(event->group) || instance_exists(event->group))
			continue;
		in_use = in_use ?: usage_read(&failure);
		if (!in_use || !undo_addition(in_use, event, &failure))
			plan_warn(apply->notes, "%s", failure->message);
	}
	return in_use != NULL;
}

static bool recover(struct apply *apply, GError **error)
{
	bool changed = apply->state->journal != NULL;

	if (changed)
		undo_killed_command(apply);
	if (changed && !list_again(apply, error))
		return false;
	if (sweep_traces(apply) || changed)
		return list_again(apply, error) && settle(apply, error);
	rundir_tidy(apply->listed);
	return true;
}

struct apply *apply_begin(const struct apply_options *options, GError **error)
{
	if (!installed_lock(options->dry_run ? LOCK_TO_READ : LOCK_TO_CHANGE, error))
		return NULL;

	g_autoptr(apply) begun = g_new0(struct apply, 1);

	begun->options = *options;
	begun->leftovers = g_ptr_array_new_with_free_func(g_free);
	begun->notes = plan_new();
	begun->state = state_load();
	if (!list_again(begun, error) || (!options->dry_run && !recover(begun, error)))
		return NULL;
	begun->installed = installed_join(begun->listed, begun->state);
	return g_steal_pointer(&begun);
}

void apply_end(struct apply *apply)
{
	if (!apply)
		return;
	lock_release();
	state_free(apply->state);
	events_list_free(apply->listed);
	g_clear_pointer(&apply->installed, g_ptr_array_unref);
	g_ptr_array_unref(apply->leftovers);
	plan_free(apply->notes);
	g_free(apply);
}

GPtrArray *apply_installed(const struct apply *apply)
{
	return apply->installed;
}

GPtrArray *apply_leftovers(const struct apply *apply)
{
	return apply->leftovers;
}

void apply_take_warnings(struct apply *apply, struct plan *plan)
{
	for (guint i = 0; i < apply->notes->warnings->len; i++)
		plan_warn(plan, "%s", (const char *)apply->notes->warnings->pdata[i]);
	g_ptr_array_set_size(apply->notes->warnings, 0);
}

static bool remove_all(const struct journal *journal, GError **error)
{
	bool removed = true;

	for (guint i = 0; removed && i < journal->remove->len; i++) {
		progress_update("removing probes", (double)i / journal->remove->len);
		removed = check_not_interrupted(error) &&
			  removal_perform(journal->remove->pdata[i], error);
	}
	progress_end();
	return removed;
}

static bool enable_replacements(const struct apply *apply, GError **error)
{
	const GPtrArray *removed = apply->state->journal->remove;

	for (guint i = 0; i < removed->len; i++) {
		const struct journal_event *old = removed->pdata[i];

		if (events_find(apply->listed, old->group, old->name) &&
		    !usage_restore(old->uses, old->group, old->name, error))
			return false;
	}
	return true;
}

static bool perform(struct apply *apply, struct addition *addition, GError **error)
{
	struct journal *journal = apply->state->journal;

	if (journal->remove->len && (!save(apply, error) || !remove_all(journal, error)))
		return false;
	if (!journal->add->len)
		return true;
	journal->adding = true;
	return save(apply, error) && addition_perform(addition, check_not_interrupted, error) &&
	       list_again(apply, error) && enable_replacements(apply, error);
}

/* The journal is closed only if this is saved. If not, the state is as it was, to be undone. */
static bool record(struct apply *apply, const struct plan *plan, GError **error)
{
	g_autoptr(state) before = apply->state;

	apply->state = state_copy_events(before);
	for (guint i = 0; i < plan->remove->len; i++) {
		const struct plan_event *event = plan->remove->pdata[i];

		state_forget(apply->state, event->group, event->name);
	}
	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		state_remember(apply->state, event,
			       events_find(apply->listed, event->group, event->name));
	}
	/* A removal is complete by now, whether or not the kernel can be asked again. */
	if (!plan->add->len)
		list_again(apply, NULL);
	if (settle(apply, error))
		return true;
	state_free(apply->state);
	apply->state = g_steal_pointer(&before);
	return false;
}

static void roll_back(struct apply *apply, GError **error)
{
	g_autoptr(GError) failure = NULL;

	if (!undo_journal(apply->state, &failure))
		failure_hint(error,
			     "undoing the change failed too: %s\n`probe -l` shows what is left",
			     failure->message);
	if (list_again(apply, NULL))
		settle(apply, NULL);
}

static bool confirm(const struct apply *apply, const struct plan *plan, GError **error)
{
	return !apply->options.confirm || apply->options.confirm(plan, error);
}

static bool change(struct apply *apply, struct plan *plan, struct addition *addition,
		   GError **error)
{
	interrupt_catch(false);

	bool done = perform(apply, addition, error) && confirm(apply, plan, error) &&
		    record(apply, plan, error);

	if (!done)
		roll_back(apply, error);
	interrupt_release();
	return done;
}

static bool commit(struct apply *apply, struct plan *plan, GError **error)
{
	g_autoptr(journal) pending = journal_new();

	if (!claim_names(plan, apply->installed, apply->options.force, error))
		return false;

	g_autoptr(addition) adding = addition_prepare(plan, pending, error);

	if (!adding ||
	    !removal_prepare(plan, apply->listed, apply->options.dry_run, pending, error))
		return false;
	if (apply->options.dry_run)
		return confirm(apply, plan, error);
	apply->state->journal = g_steal_pointer(&pending);
	return change(apply, plan, adding, error);
}

bool apply_commit(struct apply *apply, struct plan *plan, GError **error)
{
	bool done = commit(apply, plan, error);

	apply_take_warnings(apply, plan);
	return done;
}
