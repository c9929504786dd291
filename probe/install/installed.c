#include "probe/install/installed.h"

#include "probe/base/report.h"
#include "probe/install/freshness.h"
#include "probe/install/rundir.h"

#include <errno.h>
#include <inttypes.h>

static void announce_wait(void)
{
	report_line(
		"probe: waiting for another probe command, which holds the lock on dynamic_events");
}

bool installed_lock(enum lock_mode mode, GError **error)
{
	return lock_take(mode, announce_wait, error);
}

char *installed_binary_key(const struct plan_binary *binary)
{
	const struct identity *id = &binary->id;

	return g_strdup_printf("%s %" PRIu64 " %" PRIu64 " %" PRId64 " %s %s %s", id->build_id,
			       id->device, id->inode, id->mtime_ns, binary->module ?: "",
			       binary->root ?: "", binary->path ?: "");
}

static void set_path(struct event_def *def, char *path)
{
	g_free(def->path);
	def->path = path;
}

/* All that the kernel's line tells is whether anything is at the path. */
static enum event_state judge_unknown(const struct plan_binary *binary)
{
	struct stat status;

	if (binary->path && *binary->path == '/' && stat(binary->path, &status) && errno == ENOENT)
		return EVENT_STALE;
	return EVENT_LIVE;
}

static struct plan_event *describe_unknown(const struct listed_event *listed)
{
	struct plan_event *event = plan_event_new(&(struct plan_binary){ 0 });

	event->group = g_strdup(listed->group);
	event->name = g_strdup(listed->name);
	event->stem = g_strdup(listed->name);
	for (guint i = 0; i < listed->defs->len; i++) {
		struct event_def *def = definition_copy(listed->defs->pdata[i]);
		char *target = def->path ? rundir_link_target(def->path) : NULL;

		if (target)
			set_path(def, target);
		plan_event_add_site(event, def);
	}

	const struct event_def *first = ((struct plan_site *)event->sites->pdata[0])->def;

	event->binary.path = g_strdup(first->path);
	event->binary.module = g_strdup(first->module);
	if (!first->path)
		event->binary.kind = first->module ? TARGET_MODULE : TARGET_KERNEL;
	event->state = judge_unknown(&event->binary);
	return event;
}

/* `judged` holds one event of each binary, so that a file is read once. */
static void judge_known(struct plan_event *event, GHashTable *judged)
{
	g_autofree char *key = installed_binary_key(&event->binary);
	const struct plan_event *earlier = g_hash_table_lookup(judged, key);

	if (earlier) {
		plan_binary_clear(&event->binary);
		plan_binary_copy(&event->binary, &earlier->binary);
		event->state = earlier->state;
	} else {
		event->state = freshness_judge(&event->binary);
		g_hash_table_insert(judged, g_steal_pointer(&key), event);
	}
	for (guint i = 0; i < event->sites->len; i++) {
		struct plan_site *site = event->sites->pdata[i];

		if (site->def->path)
			set_path(site->def, g_strdup(event->binary.path));
	}
}

/* A command that was killed as it replaced events may have left new ones under the old names. */
static GHashTable *names_in_doubt(const struct journal *journal)
{
	GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; journal && journal->adding && i < journal->add->len; i++) {
		const struct journal_event *event = journal->add->pdata[i];

		g_hash_table_add(keys, events_key(event->group, event->name));
	}
	return keys;
}

GPtrArray *installed_join(const struct event_list *listed, const struct state *state)
{
	g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) doubted = names_in_doubt(state->journal);
	GPtrArray *events = plan_event_array();

	for (guint i = 0; i < listed->events->len; i++) {
		const struct listed_event *entry = listed->events->pdata[i];
		g_autofree char *key = events_key(entry->group, entry->name);
		struct plan_event *event =
			g_hash_table_contains(doubted, key) ? NULL : state_describe(state, entry);

		if (event)
			judge_known(event, judged);
		g_ptr_array_add(events, event ?: describe_unknown(entry));
	}
	return events;
}

GPtrArray *installed_read(GError **error)
{
	if (!installed_lock(LOCK_TO_READ, error))
		return NULL;

	g_autoptr(event_list) listed = events_list(error);
	g_autoptr(state) known = state_load();

	lock_release();
	return listed ? installed_join(listed, known) : NULL;
}
