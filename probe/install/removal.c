#include "probe/install/removal.h"

#include "dwarf/base/failure.h"
#include "probe/base/procs.h"
#include "tracefs/instance.h"
#include "tracefs/rebind.h"
#include "tracefs/refusal.h"
#include "tracefs/tracefile.h"

#include <fcntl.h>

static bool refuse_held(const char *key, GError **error)
{
	g_autofree char *users = procs_using_perf();

	if (users)
		return fail(error,
			    "%s is busy: it is open as a perf event\n"
			    "stop the program that records it; perf events are open in %s",
			    key, users);
	return fail(error,
		    "%s is busy: it is open as a perf event, or another event is built on it\n"
		    "stop the perf or BPF program that uses it, or remove that event",
		    key);
}

static bool check_use(const struct journal_event *event, const struct event_use *use, bool replaced,
		      GError **error)
{
	g_autofree char *key = events_key(event->group, event->name);
	g_autofree char *file =
		usage_path(use, event->group, event->name, use->triggered ? "trigger" : "enable");
	if (!use->enabled && !use->triggered)
		return true;
	if (use->triggered)
		return fail(error,
			    "%s is busy: it has a trigger, or is the target of one\n"
			    "see %s, and write each trigger to it again with '!' in front",
			    key, file);

	g_autofree char *quoted = g_shell_quote(file);

	return replaced || fail(error,
				"%s is busy: it is enabled\n"
				"disable it first:  echo 0 > %s",
				key, *use->instance ? quoted : file);
}

static bool try_file(struct journal_site *site, const char *path, GError **error)
{
	g_auto(descriptor) fd = open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	bool found;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return true;
	if (!rebind_is_on(site->def, fd, &found, error))
		return false;
	if (found) {
		site->device = status.st_dev;
		site->inode = status.st_ino;
		site->reach = g_strdup(path);
	}
	return true;
}

/* Somebody else's probe may be on a file that has since been replaced. Only the kernel knows. */
static bool find_inode(struct journal_site *site, GError **error)
{
	if (!try_file(site, site->def->path, error))
		return false;
	if (site->inode)
		return true;

	g_autoptr(GPtrArray) mappings = procs_all_mappings();

	for (guint i = 0; i < mappings->len && !site->inode; i++) {
		const struct mapping *mapping = mappings->pdata[i];

		if (g_str_has_suffix(mapping->path, PROCS_DELETED) &&
		    !try_file(site, mapping->reach, error))
			return false;
	}
	return true;
}

static bool find_inodes(struct journal_event *event, GError **error)
{
	const struct journal_site *previous = NULL;

	for (guint i = 0; i < event->sites->len; previous = event->sites->pdata[i++]) {
		struct journal_site *site = event->sites->pdata[i];

		if (previous && g_str_equal(previous->def->path, site->def->path)) {
			site->device = previous->device;
			site->inode = previous->inode;
			site->reach = g_strdup(previous->reach);
		} else if (!find_inode(site, error)) {
			return false;
		}
	}
	return true;
}

static struct journal_event *note_event(struct journal *journal, const struct plan_event *event,
					const struct listed_event *listed,
					const struct usage *usage)
{
	struct journal_event *noted = journal_add_event(journal->remove, event->group, event->name);
	const struct plan_binary *binary = &event->binary;

	g_ptr_array_unref(noted->uses);
	noted->uses = usage_of(usage, event->group, event->name);
	for (guint i = 0; i < listed->defs->len; i++) {
		struct journal_site *site =
			journal_add_site(noted, definition_copy(listed->defs->pdata[i]));

		if (binary->kind != TARGET_USER || !binary->id.inode)
			continue;
		site->device = binary->id.device;
		site->inode = binary->id.inode;
		site->reach = g_strconcat(binary->root ?: "", binary->path, NULL);
	}
	return noted;
}

static bool is_enabled(const struct journal_event *event)
{
	for (guint i = 0; i < event->uses->len; i++)
		if (((const struct event_use *)event->uses->pdata[i])->enabled)
			return true;
	return false;
}

/*
 * Older kernels remove a busy event's sites until one is left, and free uprobes that are still
 * armed. The test arms the probes, so it is made only of those known to be on the right code.
 */
static bool check_perf(const GPtrArray *verified, GError **error)
{
	g_autofree char *users = verified->len ? procs_using_perf() : NULL;

	if (!users)
		return true;

	g_autoptr(GPtrArray) held = usage_held_by_perf(verified, error);

	return held && (!held->len || refuse_held(held->pdata[0], error));
}

static GHashTable *keys_of(const GPtrArray *events)
{
	GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];

		g_hash_table_add(keys, events_key(event->group, event->name));
	}
	return keys;
}

static bool check_uses(const struct journal_event *event, GHashTable *replaced, GError **error)
{
	g_autofree char *key = events_key(event->group, event->name);

	if (instance_owner(event->group) && instance_exists(event->group))
		return fail(
			error,
			"%s is busy: probe is tracing it, as pid %d\nstop that command, which removes its own events",
			key, instance_owner(event->group));
	for (guint i = 0; i < event->uses->len; i++)
		if (!check_use(event, event->uses->pdata[i], g_hash_table_contains(replaced, key),
			       error))
			return false;
	return true;
}

static bool cannot_be_restored(const struct journal_event *event)
{
	const struct event_def *def = ((const struct journal_site *)event->sites->pdata[0])->def;

	return !def->path && !def->symbol;
}

static int compare_risk(const void *left, const void *right)
{
	return cannot_be_restored(*(const struct journal_event *const *)left) -
	       cannot_be_restored(*(const struct journal_event *const *)right);
}

/* Nothing can fail after the last removal of a command that adds nothing. */
static bool find_unknown_inodes(const struct plan *plan, struct journal *journal, GError **error)
{
	for (guint i = 0; i + !plan->add->len < journal->remove->len; i++) {
		struct journal_event *event = journal->remove->pdata[i];
		const struct journal_site *first = event->sites->pdata[0];

		if (first->def->path && !first->inode && !find_inodes(event, error))
			return false;
	}
	return true;
}

bool removal_prepare(const struct plan *plan, const struct event_list *listed, bool dry_run,
		     struct journal *journal, GError **error)
{
	if (!plan->remove->len)
		return true;

	g_autoptr(usage) in_use = usage_read(error);
	g_autoptr(GHashTable) replaced = keys_of(plan->add);
	g_autoptr(GPtrArray) verified = g_ptr_array_new();

	for (guint i = 0; in_use && i < plan->remove->len; i++) {
		const struct plan_event *event = plan->remove->pdata[i];
		const struct listed_event *entry = events_find(listed, event->group, event->name);

		if (!entry)
			return fail(error, "there is no event %s:%s", event->group, event->name);

		const struct journal_event *noted = note_event(journal, event, entry, in_use);

		if (!check_uses(noted, replaced, error))
			return false;
		if (event->binary.kind == TARGET_USER && event->spec &&
		    event->state != EVENT_UNSAFE && !is_enabled(noted) &&
		    (plan->remove->len > 1 || entry->defs->len > 1))
			g_ptr_array_add(verified, (void *)entry);
	}
	g_ptr_array_sort(journal->remove, compare_risk);
	return in_use && (dry_run || (check_perf(verified, error) &&
				      find_unknown_inodes(plan, journal, error)));
}

bool removal_perform(const struct journal_event *event, GError **error)
{
	g_autofree char *key = events_key(event->group, event->name);
	GError *failure = NULL;

	if (usage_disable(event->uses, event->group, event->name, &failure) &&
	    events_remove(event->group, event->name, &failure))
		return true;
	if (!g_error_matches(failure, REFUSAL, REFUSAL_BUSY)) {
		g_propagate_error(error, failure);
		return false;
	}
	g_error_free(failure);
	return refuse_held(key, error);
}
