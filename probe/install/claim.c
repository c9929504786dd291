#include "probe/install/claim.h"

#include "dwarf/base/failure.h"
#include "probe/install/freshness.h"
#include "tracefs/events.h"

#include <string.h>

struct claims {
	GHashTable *taken; /* from events_key() to the installed event, or NULL if it is no probe */
	GHashTable *planned; /* of events_key() */
	GHashTable *next_number; /* from a stem's events_key(), so that no number is tried twice */
};

static GHashTable *key_table(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void enter_all(GHashTable *table, const GPtrArray *events)
{
	for (guint i = 0; i < events->len; i++) {
		struct plan_event *event = events->pdata[i];

		g_hash_table_insert(table, events_key(event->group, event->name), event);
	}
}

static GHashTable *find_taken(const struct plan *plan, const GPtrArray *installed)
{
	g_autoptr(GHashTable) groups = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *taken = key_table();

	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		if (!g_hash_table_add(groups, event->group))
			continue;

		g_autoptr(GPtrArray) names = events_names_in(event->group);

		for (guint j = 0; j < names->len; j++)
			g_hash_table_insert(taken, events_key(event->group, names->pdata[j]), NULL);
	}
	enter_all(taken, installed);
	for (guint i = 0; i < plan->remove->len; i++) {
		const struct plan_event *event = plan->remove->pdata[i];
		g_autofree char *key = events_key(event->group, event->name);

		g_hash_table_remove(taken, key);
	}
	return taken;
}

static bool on_same_binary(const struct plan_event *event, const struct plan_event *holder)
{
	const struct plan_binary *ours = &event->binary, *theirs = &holder->binary;

	if (ours->kind != theirs->kind || g_strcmp0(ours->module, theirs->module) != 0)
		return false;
	if (ours->kind == TARGET_USER && !theirs->id.inode)
		return freshness_reaches(theirs->path, ours->id.device, ours->id.inode);
	if (ours->kind != TARGET_USER || ours->id.build_id[0] || theirs->id.build_id[0])
		return holder->state != EVENT_UNSAFE &&
		       (ours->kind != TARGET_USER || identity_agree(&ours->id, &theirs->id));
	/* With no build-id the times may differ for one build, which the holder's state allows for.
	 */
	return identity_same_inode(&ours->id, &theirs->id) && holder->state != EVENT_UNSAFE;
}

static bool refuse_twin(const struct plan_event *holder, GError **error)
{
	return fail(error,
		    "the event %s:%s already exists\n"
		    "remove it with `probe -d %s:%s`, add another with -f, or name the new one, "
		    "as NAME=SPEC",
		    holder->group, holder->name, holder->group, holder->name);
}

static char *numbered(const char *stem, unsigned number)
{
	g_autofree char *suffix = g_strdup_printf("_%u", number);

	return g_strdup_printf("%.*s%s", (int)(DEFINITION_MAX_NAME - strlen(suffix)), stem, suffix);
}

static bool renumber(struct claims *claims, struct plan_event *event, bool force, GError **error)
{
	if (!event->stem)
		event->stem = g_strdup(event->name);

	g_autofree char *stem_key = events_key(event->group, event->stem);
	unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(claims->next_number, stem_key));

	for (;;) {
		g_autofree char *name = numbered(event->stem, ++number);
		g_autofree char *key = events_key(event->group, name);
		const struct plan_event *holder = g_hash_table_lookup(claims->taken, key);

		/* The binary may have had to take this name for the same event before. */
		if (holder && !force && g_str_equal(holder->stem, event->stem) &&
		    on_same_binary(event, holder))
			return refuse_twin(holder, error);
		if (g_hash_table_contains(claims->taken, key) ||
		    g_hash_table_contains(claims->planned, key))
			continue;
		plan_event_rename(event, event->group, name);
		g_hash_table_add(claims->planned, g_steal_pointer(&key));
		g_hash_table_insert(claims->next_number, g_steal_pointer(&stem_key),
				    GUINT_TO_POINTER(number));
		return true;
	}
}

static bool claim(struct claims *claims, struct plan_event *event, bool force, GError **error)
{
	g_autofree char *key = events_key(event->group, event->name);
	const struct plan_event *holder = g_hash_table_lookup(claims->taken, key);

	if (!g_hash_table_contains(claims->taken, key))
		return true;
	if (!force && !holder)
		return fail(error,
			    "the kernel already has an event named %s, which is not a probe\n"
			    "choose another group or name, as GROUP:NAME=SPEC",
			    key);
	if (!force && on_same_binary(event, holder))
		return refuse_twin(holder, error);
	return renumber(claims, event, force, error);
}

bool claim_names(struct plan *plan, const GPtrArray *installed, bool force, GError **error)
{
	g_autoptr(GHashTable) taken = find_taken(plan, installed);
	g_autoptr(GHashTable) planned = key_table();
	g_autoptr(GHashTable) next_number = key_table();
	struct claims claims = { taken, planned, next_number };

	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		if (!g_hash_table_add(planned, events_key(event->group, event->name)))
			return fail(error, "two of the new events are named %s:%s", event->group,
				    event->name);
	}
	for (guint i = 0; i < plan->add->len; i++)
		if (!claim(&claims, plan->add->pdata[i], force, error))
			return false;
	return true;
}
