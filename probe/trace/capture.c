#include "probe/trace/capture.h"

#include "dwarf/base/failure.h"
#include "probe/trace/condition.h"
#include "probe/trace/shaping.h"
#include "probe/trace/stack.h"

#include <string.h>

/* The kernel's limit, a page, less the terminator. */
#define MAX_FILTER 4000

enum {
	ARG_TAG,
	ARG_COMM,
};

/* Where the records of one kernel event keep things. */
struct record_form {
	struct layout_field address;
	guint arg_count;
	struct layout_field args[];
};

struct captures {
	GPtrArray *all; /* of struct capture, by tag */
	GPtrArray *formulas;
	struct shared_events shared_events;
	GHashTable *filters; /* from the event that carries them */
	GHashTable *forms; /* from a record's type */
};

static void free_capture(void *data)
{
	struct capture *capture = data;

	definition_free(capture->def);
	g_clear_pointer(&capture->fields, g_ptr_array_unref);
	g_free(capture);
}

void captures_free(struct captures *captures)
{
	if (!captures)
		return;
	g_ptr_array_unref(captures->all);
	g_ptr_array_unref(captures->formulas);
	shared_events_clear(&captures->shared_events);
	g_hash_table_unref(captures->filters);
	g_hash_table_unref(captures->forms);
	g_free(captures);
}

static void prepare_stack(struct capture *capture, struct leaves *leaves, struct codemap *map)
{
	struct binary *binary = codemap_add_binary(map, &capture->event->binary);

	/* A return probe fires in the caller. */
	if (!binary || capture->def->is_return)
		return;
	capture->place = (struct code_place){ capture->event->binary.path, capture->def->offset,
					      binary, capture->site->address };

	g_autoptr(value) caller = stack_caller(binary, capture->site->address);

	leaves->where = (struct lowering){ binary, capture->site->address, false };
	if (caller)
		capture->caller = formula_of(leaves, caller, caller->size, false, NULL);
}

static void add_capture(struct captures *captures, const struct plan_event *event,
			const struct plan_site *site, struct codemap *map, struct shaping *shaping)
{
	struct capture *capture = g_new0(struct capture, 1);
	struct leaves leaves = {
		.def = shared_event_definition(site, captures->all->len),
		.site = site,
		.formulas = captures->formulas,
	};

	*capture = (struct capture){ .event = event, .site = site, .def = leaves.def };
	g_ptr_array_add(captures->all, capture);
	/* The kernel's own table of names keeps only the latest, of a few tasks. */
	definition_add_arg(leaves.def, CONDITION_COMM_ARG, "$comm", "string");
	formula_begin(&leaves);
	if (map && event->binary.kind == TARGET_USER)
		prepare_stack(capture, &leaves, map);
	capture->fields = shaping_fields(shaping, &leaves, event->spec);
}

static bool refuse_unknown_field(const struct captures *captures, const char *name, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (guint i = 0; i < captures->all->len; i++) {
		const GPtrArray *fields = ((const struct capture *)captures->all->pdata[i])->fields;

		for (guint j = 0; j < fields->len; j++) {
			char *each = ((const struct decoder *)fields->pdata[j])->name;

			if (!g_ptr_array_find_with_equal_func(names, each, g_str_equal, NULL))
				g_ptr_array_add(names, each);
		}
	}
	g_ptr_array_add(names, "common_pid, comm, cpu");
	g_ptr_array_add(names, NULL);

	g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);

	return fail(
		error,
		"--where names '%s', which is not recorded\nadd it to the spec, or use one of: %s",
		name, list);
}

/* Adds to `specs` those that have the field. */
static bool check_comparison(const struct captures *captures, const struct comparison *comparison,
			     GHashTable *specs, GError **error)
{
	bool is_recorded = false;

	for (guint i = 0; i < captures->all->len; i++) {
		const struct capture *capture = captures->all->pdata[i];
		const struct decoder *field = decoder_find(capture->fields, comparison->field);

		if (!field)
			continue;
		if (!condition_check(comparison, field, error))
			return false;
		is_recorded = true;
		g_hash_table_add(specs, capture->event->spec);
	}
	if (is_recorded)
		return true;
	return condition_is_builtin(comparison->field)
		       ? condition_check(comparison, NULL, error)
		       : refuse_unknown_field(captures, comparison->field, error);
}

/* As with the kernel's filter for a group, a spec that has none of the fields is left alone. */
static bool mark_filtered(struct captures *captures, const struct where *where, GError **error)
{
	g_autoptr(GHashTable) specs = g_hash_table_new(g_str_hash, g_str_equal);
	const GPtrArray *comparisons = where_comparisons(where);

	for (guint i = 0; i < comparisons->len; i++)
		if (!check_comparison(captures, comparisons->pdata[i], specs, error))
			return false;
	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];

		capture->is_filtered = !g_hash_table_size(specs) ||
				       g_hash_table_contains(specs, capture->event->spec);
	}
	return true;
}

static void carry(struct captures *captures, const struct capture *capture,
		  const struct where *where)
{
	g_autofree char *filter =
		capture->is_filtered ? condition_for_kernel(where, capture->fields, capture->def)
				     : NULL;

	if (filter && strlen(filter) > MAX_FILTER)
		g_clear_pointer(&filter, g_free);

	struct plan_event *shared =
		shared_event_add(&captures->shared_events, capture->event, capture->site,
				 definition_copy(capture->def), filter);

	if (filter)
		g_hash_table_insert(captures->filters, shared, g_steal_pointer(&filter));
}

/* Sites that -a would have to split into `f` and `f_1` are all `f` here. Another spec's are not. */
static void name_captures(const struct captures *captures)
{
	const struct capture *first = NULL;

	for (guint i = 0; i < captures->all->len; i++) {
		struct capture *capture = captures->all->pdata[i];
		const struct plan_event *event = capture->event;

		if (!first || !g_str_equal(first->event->spec, event->spec) ||
		    !g_str_equal(first->event->stem, event->stem) ||
		    !identity_agree(&first->event->binary.id, &event->binary.id))
			first = capture;
		capture->name = first->event->name;
	}
}

struct captures *captures_new(struct plan *plan, const struct where *where, struct codemap *map,
			      GError **error)
{
	g_autoptr(captures) made = g_new0(struct captures, 1);
	g_autoptr(shaping) outcomes = shaping_new();

	made->all = g_ptr_array_new_with_free_func(free_capture);
	made->formulas = g_ptr_array_new_with_free_func(g_free);
	made->filters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	made->forms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	shared_events_init(&made->shared_events);
	for (guint i = 0; i < plan->add->len; i++) {
		const struct plan_event *event = plan->add->pdata[i];

		for (guint j = 0; j < event->sites->len; j++)
			add_capture(made, event, event->sites->pdata[j], map, outcomes);
	}
	if (!shaping_judge(outcomes, plan, error) || (where && !mark_filtered(made, where, error)))
		return NULL;
	name_captures(made);
	for (guint i = 0; i < made->all->len; i++)
		carry(made, made->all->pdata[i], where);
	return g_steal_pointer(&made);
}

struct plan *captures_plan(const struct captures *captures)
{
	return captures->shared_events.plan;
}

bool captures_all_have_filters(const struct captures *captures)
{
	return g_hash_table_size(captures->filters) >= captures->shared_events.plan->add->len;
}

static bool learn_form(struct captures *captures, const struct plan_event *event, GError **error)
{
	const struct event_def *def = ((const struct plan_site *)event->sites->pdata[0])->def;
	g_autoptr(layout) format = layout_read(event->group, event->name, error);

	if (!format)
		return false;

	struct record_form *form = g_malloc(sizeof(*form) + def->args->len * sizeof(form->args[0]));

	form->address = layout_find(format, def->is_return ? "__probe_func" : "__probe_ip");
	form->arg_count = def->args->len;
	for (guint i = 0; i < def->args->len; i++)
		form->args[i] =
			layout_find(format, ((const struct event_arg *)def->args->pdata[i])->name);
	g_hash_table_insert(captures->forms, GINT_TO_POINTER(layout_type(format)), form);
	return true;
}

bool captures_attach(struct captures *captures, const struct session *session, GError **error)
{
	const GPtrArray *events = captures->shared_events.plan->add;

	for (guint i = 0; i < events->len; i++) {
		const struct plan_event *event = events->pdata[i];
		const char *filter = g_hash_table_lookup(captures->filters, event);

		if (!learn_form(captures, event, error) ||
		    (filter && !instance_write_event(session_instance(session), event->name,
						     "filter", filter, error)))
			return false;
	}
	return true;
}

bool captures_identify(const struct captures *captures, const struct record *record,
		       struct captured *found)
{
	const struct record_form *form =
		g_hash_table_lookup(captures->forms, GINT_TO_POINTER(record->type));
	uint64_t tag =
		form ? layout_number(record, form->args[ARG_TAG], sizeof(uint32_t), 0) : UINT64_MAX;

	if (tag >= captures->all->len)
		return false;
	found->capture = captures->all->pdata[tag];
	found->sample =
		(struct sample){ record, form->args, form->arg_count,
				 layout_number(record, form->address, form->address.size, 0) };
	found->comm = layout_string(record, form->args[ARG_COMM]) ?: "";
	return true;
}
