/* --refresh. */
#include "probe/base/json.h"
#include "probe/cli/change.h"
#include "probe/cli/commands.h"
#include "probe/plan/planfile.h"
#include "probe/resolve/define.h"
#include "probe/resolve/grouping.h"
#include "probe/resolve/target_kernel.h"
#include "probe/spec/filter.h"

#include <string.h>

/* Of arrays of events: those that one spec put on one build. */
static GPtrArray *choose_families(const GPtrArray *installed, const struct filter *filter,
				  struct plan *plan)
{
	GPtrArray *families = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < installed->len; i++) {
		struct plan_event *event = installed->pdata[i];
		const struct plan_binary *binary = &event->binary;

		if (event->state == EVENT_LIVE ||
		    !filter_matches_event(filter, event->group, event->name))
			continue;
		if (!event->spec) {
			plan_warn(
				plan,
				"%s:%s is stale, but its spec is unknown\nremove it, and add it again",
				event->group, event->name);
			continue;
		}

		char *key = g_strdup_printf("%s\n%s\n%s\n%" G_GUINT64_FORMAT, event->spec,
					    binary->path ?: binary->module, binary->id.build_id,
					    binary->id.inode);
		GPtrArray *family = g_hash_table_lookup(by_key, key);

		if (!family) {
			family = g_ptr_array_new();
			g_ptr_array_add(families, family);
		}
		g_hash_table_insert(by_key, key, family);
		g_ptr_array_add(family, event);
	}
	return families;
}

static bool resolve_again(struct targets *targets, const struct plan_event *old, struct plan *fresh,
			  GError **error)
{
	const struct plan_binary *binary = &old->binary;
	struct query query = *targets->query;
	g_autoptr(spec) spec = spec_parse(old->spec, error);

	if (!spec)
		return false;
	if (spec->kind == SPEC_ADDRESS || (spec->part == PART_OFFSET && spec->number))
		return fail(error, "an address or offset means nothing in another build");
	query.no_inlines = old->no_inlines;
	query.returns = old->returns;

	struct target *target = binary->kind == TARGET_USER
					? target_at_path(targets, binary->root, binary->path, error)
					: target_kernel_open(targets, binary->module, error);

	g_autoptr(resolution) resolution =
		target ? resolve_in(target, &query, g_steal_pointer(&spec), error) : NULL;

	return resolution && define_events(resolution, &query, fresh, error);
}

static bool has_same_fields(const struct plan_event *a, const struct plan_event *b)
{
	return definition_compatible(((struct plan_site *)a->sites->pdata[0])->def,
				     ((struct plan_site *)b->sites->pdata[0])->def);
}

static bool all_share_stem(const GPtrArray *events)
{
	for (guint i = 1; i < events->len; i++)
		if (strcmp(((struct plan_event *)events->pdata[i])->stem,
			   ((struct plan_event *)events->pdata[0])->stem) != 0)
			return false;
	return true;
}

/* Gives each new event the name of the old one that it replaces, and moves it to the plan. */
static void pair_up(GPtrArray *unpaired, GPtrArray *fresh, bool any_stem, bool same_fields,
		    struct plan *plan)
{
	for (guint o = 0; o < unpaired->len; o++) {
		struct plan_event *old = unpaired->pdata[o];

		for (guint f = 0; f < fresh->len; f++) {
			struct plan_event *event = fresh->pdata[f];

			if ((!any_stem && strcmp(event->stem, old->stem) != 0) ||
			    (same_fields && !has_same_fields(event, old)))
				continue;
			plan_event_rename(event, old->group, old->name);
			g_ptr_array_add(plan->add, g_ptr_array_steal_index(fresh, f));
			g_ptr_array_remove_index(unpaired, o--);
			break;
		}
	}
}

static bool has_stem(const GPtrArray *events, const char *stem)
{
	for (guint i = 0; i < events->len; i++)
		if (strcmp(((struct plan_event *)events->pdata[i])->stem, stem) == 0)
			return true;
	return false;
}

static bool refresh_family(struct targets *targets, GPtrArray *family, struct plan *plan,
			   GPtrArray *extra, GError **error)
{
	const struct plan_event *first = family->pdata[0];
	g_autoptr(plan) fresh = plan_new();
	g_autoptr(GPtrArray) unpaired = g_ptr_array_copy(family, NULL, NULL);

	if (!resolve_again(targets, first, fresh, error)) {
		g_prefix_error(error, "cannot refresh %s:%s ('%s'): ", first->group, first->name,
			       first->spec);
		failure_hint(
			error,
			"nothing was changed; remove it with `probe -d %s:%s`, or refresh the others by name",
			first->group, first->name);
		(*error)->code = FAILURE_REFUSED;
		return false;
	}

	/* A line may be in another function now. Of a glob, only what was probed before is. */
	bool any_stem = !strpbrk(first->spec, "*?[") && all_share_stem(family) &&
			all_share_stem(fresh->add);

	pair_up(unpaired, fresh->add, any_stem, true, plan);
	pair_up(unpaired, fresh->add, any_stem, false, plan);
	for (guint i = 0; i < fresh->add->len; i++)
		if (any_stem || has_stem(family, ((struct plan_event *)fresh->add->pdata[i])->stem))
			g_ptr_array_add(extra, plan_event_ref(fresh->add->pdata[i]));
	for (guint i = 0; i < unpaired->len; i++)
		plan_warn(plan, "%s:%s has no sites in the new build, and is removed", first->group,
			  ((struct plan_event *)unpaired->pdata[i])->name);
	for (guint i = 0; i < family->len; i++)
		g_ptr_array_add(plan->remove, plan_event_ref(family->pdata[i]));
	for (guint i = 0; i < fresh->warnings->len; i++)
		plan_warn(plan, "%s", (char *)fresh->warnings->pdata[i]);
	return true;
}

static void report_refreshed(const struct options *options, const struct plan *plan)
{
	if (options->json && !plan->remove->len)
		json_print(planfile_format(plan->add, false));
	for (guint i = 0; !options->json && i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];
		g_autofree char *build = identity_label(&event->binary.id);

		report_line("Refreshed event: %s:%s (now on %s in %s of %s)", event->group,
			    event->name, ((struct plan_site *)event->sites->pdata[0])->point, build,
			    change_event_place(event));
	}
	if (!plan->remove->len)
		report_line("No probe is stale.");
}

int cmd_refresh(const struct options *options, struct targets *targets, GError **error)
{
	g_autoptr(filter) filter = filter_parse(options_request(options, 0)->text ?: "*", error);
	g_autoptr(apply) apply = filter ? change_begin(options, error) : NULL;

	if (!apply)
		return EXIT_FAILURE;

	g_autoptr(plan) plan = plan_new();
	g_autoptr(GPtrArray) families = choose_families(apply_installed(apply), filter, plan);
	g_autoptr(GPtrArray) extra = plan_event_array();

	for (guint i = 0; i < families->len; i++)
		if (!refresh_family(targets, families->pdata[i], plan, extra, error))
			return EXIT_FAILURE;
	for (guint i = 0; i < extra->len; i++)
		grouping_add_to_plan(plan, extra->pdata[i]);
	if (!plan->remove->len) {
		apply_take_warnings(apply, plan);
		report_warnings(plan->warnings);
	} else if (!change_commit(options, apply, plan, error)) {
		return EXIT_FAILURE;
	}
	report_refreshed(options, plan);
	return EXIT_SUCCESS;
}
