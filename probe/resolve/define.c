#include "probe/resolve/define.h"

#include "dwarf/lang/display.h"
#include "probe/plan/raw.h"
#include "probe/resolve/grouping.h"
#include "probe/resolve/misses.h"
#include "probe/resolve/saved.h"
#include "tracefs/fetch.h"

#include <string.h>

static unsigned record_size(const struct event_def *def, const struct event_arg *more)
{
	struct fetch_type type;
	unsigned size = 0;

	for (guint i = 0; i <= def->args->len; i++)
		if (fetch_type_of(i < def->args->len ? def->args->pdata[i] : more, &type, NULL))
			size += type.size * MAX(type.count, 1);
	return size;
}

static bool lower_field(const struct lowering *where, const struct field *field,
			struct lowered *lowered, GError **error)
{
	if (field->fetch && display_named(field->type) && !g_str_equal(field->type, "symbol"))
		return fail(error, "cannot be recorded as ':%s', which only --trace has",
			    field->type);
	if (field->fetch) {
		*lowered = (struct lowered){ g_strdup(field->fetch), g_strdup(field->type), NULL };
		return raw_check_loads(where, field->fetch, error);
	}
	if (!lower_value(where, field->value, field->type, lowered, error))
		return false;
	if (field->is_bare_result && !field->name && field->value->kind == VALUE_REGISTER)
		g_clear_pointer(&lowered->type, g_free);
	return true;
}

static bool add_argument(const struct lowering *where, const struct field *field,
			 struct event_def *def, struct plan *plan, GError **error)
{
	struct lowered lowered = { 0 };
	bool is_lowered = lower_field(where, field, &lowered, error);
	g_autofree char *fetch = lowered.fetch;
	g_autofree char *type = lowered.type;

	if (!is_lowered)
		return false;
	if (field->is_implied &&
	    (def->args->len == DEFINITION_MAX_ARGS ||
	     record_size(def, &(struct event_arg){ field->name, fetch, type }) >
		     DEFINITION_MAX_RECORD))
		return fail(error, "does not fit the kernel's record");
	definition_add_arg(def, field->name, fetch, type);
	if (lowered.caveat)
		plan_warn(plan, "'%s' %s", field->text, lowered.caveat);
	return true;
}

/* What the line "Added new event" shows: `depth id=it->id`. */
static void append_label(GString *summary, const struct field *field)
{
	g_string_append(summary, summary->len ? " " : "");
	if (field->name && (strcmp(field->name, field->text) != 0))
		g_string_append_printf(summary, "%s=", field->name);
	g_string_append(summary, field->text);
	if (field->type && !field->is_implied)
		g_string_append_printf(summary, ":%s", field->type);
}

static void add_site(const struct resolved_site *site, struct grouping *grouping,
		     struct misses *misses, struct plan *plan)
{
	struct plan_site *record = plan_site_copy(site->place, definition_copy(site->place->def));
	g_autoptr(GString) summary = g_string_new(NULL);

	for (guint i = 0; i < site->fields->len; i++) {
		const struct field *field = site->fields->pdata[i];
		g_autoptr(GError) reason = NULL;

		if (!field->problem &&
		    add_argument(&site->where, field, record->def, plan, &reason))
			append_label(summary, field);
		misses_note(misses, site, field, reason ? reason->message : NULL);
	}
	grouping_add(grouping, site, summary->str, record);
}

bool define_events(const struct resolution *resolution, const struct query *query,
		   struct plan *plan, GError **error)
{
	const struct located *located = &resolution->located;
	g_autoptr(grouping) grouping =
		grouping_new(&located->target->record, resolution->spec, query);
	g_autoptr(misses) misses = misses_new(resolution);

	for (guint i = 0; i < located->notes->len; i++)
		plan_warn(plan, "%s", (char *)located->notes->pdata[i]);
	if (query->pid && located->target->binary->kind == BINARY_USER && query->setting.is_live)
		plan_warn(plan,
			  "a uprobe fires for every process that maps the file, not only for %d\n"
			  "`perf record -p %d` or `probe -p %d --trace` keep to that one",
			  query->pid, query->pid, query->pid);
	for (guint i = 0; i < resolution->sites->len; i++)
		add_site(resolution->sites->pdata[i], grouping, misses, plan);
	return misses_judge(misses, true, plan->warnings, error) &&
	       grouping_finish(grouping, plan, error);
}

static bool define_request(struct targets *targets, const struct request *request,
			   struct plan *plan, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(resolution) resolution = resolve_request(targets, request, &cause);

	return (resolution && define_events(resolution, targets->query, plan, &cause)) ||
	       saved_replay(targets, request, plan, cause, error);
}

bool define_check_size(const struct query *query, const struct plan *plan, GError **error)
{
	uint64_t sites = 0;

	for (guint i = 0; i < plan->add->len; i++)
		sites += ((struct plan_event *)plan->add->pdata[i])->sites->len;
	return resolve_check_size(query, sites, error);
}

bool define_requests(struct targets *targets, const GArray *requests, struct plan *plan,
		     GError **error)
{
	for (guint i = 0; i < requests->len; i++)
		if (!define_request(targets, &g_array_index(requests, struct request, i), plan,
				    error))
			return false;
	return define_check_size(targets->query, plan, error);
}
