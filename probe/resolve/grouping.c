#include "probe/resolve/grouping.h"

#include "probe/base/naming.h"
#include "probe/plan/exactness.h"

#include <string.h>

struct grouping {
	const struct plan_binary *binary;
	const struct spec *spec;
	const struct query *query;
	GPtrArray *families; /* each an array of the events that share a stem */
	GHashTable *by_stem;
	GHashTable *lines; /* an event's address and one of its definitions */
	bool has_twins;
};

struct grouping *grouping_new(const struct plan_binary *binary, const struct spec *spec,
			      const struct query *query)
{
	struct grouping grouping = {
		binary,	      spec,
		query,	      g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
		naming_set(), naming_set(),
		false
	};

	return g_memdup2(&grouping, sizeof(grouping));
}

void grouping_free(struct grouping *grouping)
{
	g_hash_table_unref(grouping->lines);
	g_hash_table_unref(grouping->by_stem);
	g_ptr_array_unref(grouping->families);
	g_free(grouping);
}

static const struct event_def *first_definition(const struct plan_event *event)
{
	return ((struct plan_site *)event->sites->pdata[0])->def;
}

/* The kernel refuses a definition that the event has already, yet two calls can share an address.
 */
static bool claim_line(struct grouping *grouping, const struct plan_event *event,
		       const struct event_def *def)
{
	g_autofree char *line = definition_format(def);

	return g_hash_table_add(grouping->lines,
				g_strdup_printf("%p %s", (const void *)event, line));
}

static struct plan_event *new_event(const struct grouping *grouping, const char *group,
				    const char *stem, const char *function, const char *arguments)
{
	struct plan_event *event = plan_event_new(grouping->binary);
	struct spec narrowed = *grouping->spec;

	narrowed.name = (char *)function ?: narrowed.name;
	event->group = g_strdup(group);
	event->stem = g_strdup(stem);
	event->spec = spec_format(grouping->spec);
	event->no_inlines = grouping->query->no_inlines;
	event->returns = grouping->query->returns;
	event->exactness.is_known = true;
	event->asked_point = spec_format_point(&narrowed);
	event->asked_arguments = g_strdup(arguments);
	return event;
}

void grouping_add(struct grouping *grouping, const struct resolved_site *resolved,
		  const char *arguments, struct plan_site *site)
{
	const char *group = resolved->group, *stem = resolved->stem, *function = resolved->function;
	g_autofree char *key =
		g_strjoin(" ", group, stem, grouping->spec->event ? NULL : function, NULL);
	GPtrArray *family = g_hash_table_lookup(grouping->by_stem, key);
	struct plan_event *event = NULL;

	if (!family) {
		family = plan_event_array();
		g_ptr_array_add(grouping->families, family);
		g_hash_table_insert(grouping->by_stem, g_steal_pointer(&key), family);
	}
	plan_site_rename(site, group, stem);
	for (guint i = 0; !event && i < family->len; i++) {
		if (!definition_compatible(first_definition(family->pdata[i]), site->def))
			continue;
		if (claim_line(grouping, family->pdata[i], site->def))
			event = family->pdata[i];
		else
			grouping->has_twins = true;
	}
	if (!event) {
		event = new_event(grouping, group, stem, grouping->spec->event ? NULL : function,
				  arguments);
		claim_line(grouping, event, site->def);
		g_ptr_array_add(family, event);
	}
	event->exactness = exactness_join(event->exactness, resolved->exactness);
	g_ptr_array_add(event->sites, site);
}

static int fullest_first(const void *a, const void *b)
{
	return (int)first_definition(*(struct plan_event *const *)b)->args->len -
	       (int)first_definition(*(struct plan_event *const *)a)->args->len;
}

static GHashTable *names_in(const struct plan *plan, const char *group)
{
	GHashTable *taken = naming_set();

	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		if (strcmp(event->group, group) == 0)
			g_hash_table_add(taken, g_strdup(event->name));
	}
	return taken;
}

void grouping_add_to_plan(struct plan *plan, struct plan_event *event)
{
	g_autoptr(GHashTable) taken = names_in(plan, event->group);
	bool is_taken = g_hash_table_contains(taken, event->name);
	g_autofree char *name = naming_unique(
		taken, is_taken && event->stem ? event->stem : event->name, DEFINITION_MAX_NAME);

	plan_event_rename(event, event->group, name);
	g_ptr_array_add(plan->add, plan_event_ref(event));
}

static bool add_event(struct plan_event *event, GHashTable *names_by_group, struct plan *plan,
		      GError **error)
{
	GHashTable *taken = g_hash_table_lookup(names_by_group, event->group);

	if (!taken) {
		taken = names_in(plan, event->group);
		g_hash_table_insert(names_by_group, g_strdup(event->group), taken);
	}

	g_autofree char *name = naming_unique(taken, event->stem, DEFINITION_MAX_NAME);

	plan_event_rename(event, event->group, name);
	for (guint i = 0; i < event->sites->len; i++)
		if (!definition_check(((struct plan_site *)event->sites->pdata[i])->def, error))
			return false;
	g_ptr_array_add(plan->add, plan_event_ref(event));
	return true;
}

bool grouping_finish(struct grouping *grouping, struct plan *plan, GError **error)
{
	g_autoptr(GHashTable) names_by_group = g_hash_table_new_full(
		g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);

	if (grouping->has_twins)
		plan_warn(
			plan,
			"some calls share one address, so the later of them form an event of their own");
	for (guint f = 0; f < grouping->families->len; f++) {
		GPtrArray *family = grouping->families->pdata[f];

		g_ptr_array_sort(family, fullest_first);
		for (guint i = 0; i < family->len; i++) {
			struct plan_event *event = family->pdata[i];

			if (family->len > 1 && !event->exactness.why_not)
				event->exactness.why_not =
					"the spec's sites form several events, and only their sum is exact";
			if (!add_event(event, names_by_group, plan, error))
				return false;
		}
	}
	return true;
}
