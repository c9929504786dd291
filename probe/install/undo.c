#include "probe/install/undo.h"

#include "dwarf/base/failure.h"
#include "probe/base/procs.h"
#include "probe/install/freshness.h"
#include "tracefs/rebind.h"
#include "tracefs/tracefile.h"

#include <fcntl.h>
#include <string.h>

struct undo {
	struct state *state;
	GPtrArray *mappings; /* read on first need */
	GError *failure;
};

static void note_failure(struct undo *undo, GError *failure)
{
	if (undo->failure)
		g_clear_error(&failure);
	else
		undo->failure = failure;
}

bool undo_addition(const struct usage *usage, const struct listed_event *event, GError **error)
{
	g_autoptr(GPtrArray) uses = usage_of(usage, event->group, event->name);

	return usage_disable(uses, event->group, event->name, error) &&
	       events_remove(event->group, event->name, error);
}

/* After a kill, someone else may have taken a name that the command never got to. */
static bool was_added_by(const struct journal_event *event, const struct listed_event *listed)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < event->sites->len; i++) {
		const struct journal_site *site = event->sites->pdata[i];

		g_hash_table_add(places, definition_format_place(site->def));
	}

	const struct event_def *first = listed->defs->pdata[0];
	g_autofree char *place = definition_format_place(first);

	/* The kernel lists a bare address hashed. */
	return g_hash_table_contains(places, place) || (!first->path && !first->symbol);
}

/* Returns whether all the additions are gone. */
static bool remove_added(struct undo *undo)
{
	const GPtrArray *added = undo->state->journal->add;
	g_autoptr(event_list) listed = events_list(&undo->failure);
	g_autoptr(usage) in_use = listed ? usage_read(&undo->failure) : NULL;

	for (guint i = 0; in_use && i < added->len; i++) {
		const struct journal_event *event = added->pdata[i];
		const struct listed_event *found = events_find(listed, event->group, event->name);
		GError *failure = NULL;

		if (!found || !was_added_by(event, found) || undo_addition(in_use, found, &failure))
			continue;
		state_forget(undo->state, event->group, event->name);
		note_failure(undo, failure);
	}
	return !undo->failure;
}

static int open_if_same(const char *path, const struct journal_site *site)
{
	g_auto(descriptor) fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_dev != site->device ||
	    status.st_ino != site->inode)
		return -1;
	return g_steal_fd(&fd);
}

/* A replaced file lives on for as long as some process runs it. */
static int open_inode(struct undo *undo, const struct journal_site *site)
{
	int fd = open_if_same(site->reach, site);

	if (fd < 0 && site->inode && !undo->mappings)
		undo->mappings = procs_all_mappings();
	for (guint i = 0; fd < 0 && site->inode && i < undo->mappings->len; i++) {
		const struct mapping *mapping = undo->mappings->pdata[i];

		fd = open_if_same(mapping->reach, site);
	}
	return fd;
}

/* The probe no longer holds the inode, whose number may now be given to any new file. */
static void note_lost_inode(struct state *state, const struct event_def *def)
{
	g_autofree char *key = events_key(def->group, def->name);
	struct plan_event *known = g_hash_table_lookup(state->events, key);

	if (known)
		known->binary.id.device = 0;
}

/* `defs` all have the place of `site`, but for their offsets. */
static bool restore_sites(struct undo *undo, const struct journal_site *site, const GPtrArray *defs,
			  GError **error)
{
	if (!site->def->path && !site->def->symbol)
		return fail(error, "the kernel does not tell its address");
	if (site->def->path && !freshness_reaches(site->def->path, site->device, site->inode)) {
		g_auto(descriptor) file = open_inode(undo, site);

		if (file < 0)
			note_lost_inode(undo->state, site->def);
		return rebind_add(defs, file, error);
	}
	for (guint i = 0; i < defs->len; i++)
		if (!events_add_listed(defs->pdata[i], error))
			return false;
	return true;
}

static bool on_same_file(const struct journal_site *a, const struct journal_site *b)
{
	return a->def->path && g_strcmp0(a->def->path, b->def->path) == 0 && a->inode == b->inode;
}

/* Of struct journal_site. NULL when the name now belongs to some other event. */
static GPtrArray *missing_sites(const struct journal_event *event,
				const struct listed_event *listed)
{
	g_autoptr(GHashTable) present =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) missing = g_ptr_array_new();

	for (guint i = 0; listed && i < listed->defs->len; i++)
		g_hash_table_add(present, definition_format(listed->defs->pdata[i]));
	for (guint i = 0; i < event->sites->len; i++) {
		struct journal_site *site = event->sites->pdata[i];
		g_autofree char *line = definition_format(site->def);

		if (!g_hash_table_contains(present, line))
			g_ptr_array_add(missing, site);
	}
	return listed && missing->len == event->sites->len ? NULL : g_steal_pointer(&missing);
}

static bool restore_event(struct undo *undo, const struct journal_event *event,
			  const struct listed_event *listed, GError **error)
{
	g_autoptr(GPtrArray) missing = missing_sites(event, listed);

	if (!missing)
		return fail(error, "another event has its name now");
	for (guint i = 0; i < missing->len;) {
		const struct journal_site *first = missing->pdata[i];
		g_autoptr(GPtrArray) defs = g_ptr_array_new();

		do
			g_ptr_array_add(defs, ((struct journal_site *)missing->pdata[i++])->def);
		while (i < missing->len && on_same_file(first, missing->pdata[i]));
		if (!restore_sites(undo, first, defs, error))
			return false;
	}
	return usage_restore(event->uses, event->group, event->name, error);
}

static void restore_removed(struct undo *undo)
{
	const GPtrArray *removed = undo->state->journal->remove;
	GError *failure = NULL;
	g_autoptr(event_list) listed = events_list(&failure);

	for (guint i = 0; listed && i < removed->len; i++) {
		const struct journal_event *event = removed->pdata[i];

		if (restore_event(undo, event, events_find(listed, event->group, event->name),
				  &failure))
			continue;
		g_prefix_error(&failure, "cannot put %s:%s back: ", event->group, event->name);
		note_failure(undo, g_steal_pointer(&failure));
	}
	note_failure(undo, failure);
}

bool undo_journal(struct state *state, GError **error)
{
	struct undo undo = { .state = state };
	struct journal *journal = state->journal;

	if (journal->adding && remove_added(&undo) && journal->remove->len) {
		journal->adding = false;
		/* Left as it is, the file would have the next command remove the old events. */
		if (!state_save(state, NULL))
			state_discard();
	}
	if (journal->remove->len)
		restore_removed(&undo);
	g_clear_pointer(&undo.mappings, g_ptr_array_unref);
	g_clear_pointer(&state->journal, journal_free);
	if (!undo.failure)
		return true;
	g_propagate_error(error, undo.failure);
	return false;
}
