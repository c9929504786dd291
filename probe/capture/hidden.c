#include "probe/capture/hidden.h"

#include "probe/base/naming.h"
#include "probe/base/report.h"

/* How one test or key has fared at all the sites. */
struct fate {
	const struct expression *expression;
	const char *option;
	size_t start;
	bool is_had;
	GError *why_not;
};

/* One site, or an event that the kernel already had. */
struct place {
	const void *owner; /* its key among the subjects' hidden fields */
	struct resolved_site *resolved; /* NULL for such an event */
	struct site stand_in; /* where there is no site of the debug info */
	GPtrArray *fields;
	struct typed_condition condition;
};

struct job {
	struct subjects *subjects;
	const struct query *query;
	GHashTable *all_names;
	GArray *fates;
	GPtrArray *warnings;
	const struct expression *expression; /* the one in hand */
	const char *option;
};

static void note(void *context, size_t start, const GError *why_not)
{
	struct job *job = context;
	struct fate *fate = NULL;

	for (guint i = 0; !fate && i < job->fates->len; i++) {
		struct fate *each = &g_array_index(job->fates, struct fate, i);

		fate = each->expression == job->expression && each->start == start ? each : NULL;
	}
	if (!fate) {
		g_array_append_vals(
			job->fates,
			&((struct fate){ job->expression, job->option, .start = start }), 1);
		fate = &g_array_index(job->fates, struct fate, job->fates->len - 1);
	}
	fate->is_had |= !why_not;
	/* That something cannot be read says more than that another event has not got it. */
	if (why_not && (!fate->why_not || (fate->why_not->code == FAILURE_NOT_FOUND &&
					   why_not->code != FAILURE_NOT_FOUND))) {
		g_clear_error(&fate->why_not);
		fate->why_not = g_error_copy(why_not);
	}
}

static void clear_fate(void *data)
{
	g_clear_error(&((struct fate *)data)->why_not);
}

static bool judge_fates(const GArray *fates, GError **error)
{
	for (guint i = 0; i < fates->len; i++) {
		const struct fate *fate = &g_array_index(fates, struct fate, i);

		if (!fate->is_had)
			return fail(error, "%s: %s", fate->option, fate->why_not->message);
	}
	return true;
}

static struct typing_place typing_place_of(const struct job *job, const struct place *place,
					   struct surroundings *surroundings)
{
	const struct resolved_site *resolved = place->resolved;

	surroundings->fields = place->fields;
	return (struct typing_place){ resolved && resolved->site ? resolved->site
								 : &place->stand_in,
				      resolved ? resolved->marker_arguments : NULL, surroundings,
				      job->warnings, .has_decoder = true };
}

static bool type_conditions(struct job *job, struct place *place, struct surroundings *surroundings,
			    GError **error)
{
	const GPtrArray *conditions = job->query->selection.conditions;
	struct typing_place where = typing_place_of(job, place, surroundings);

	job->option = "--where";
	for (guint i = 0; i < conditions->len; i++) {
		job->expression = conditions->pdata[i];
		if (typing_add_condition(&where, job->expression, &place->condition, error))
			continue;
		g_prefix_error(error, "--where: ");
		if (place->resolved &&
		    job->subjects->resolutions->len + job->subjects->existing->len > 1 &&
		    !surroundings->is_of_calls)
			failure_hint(error,
				     "that is in the event %s; a narrower spec leaves it out",
				     place->resolved->stem);
		return false;
	}
	return true;
}

/* NULL where the site has no such key. */
static struct field *type_key(struct job *job, const struct typing_place *where,
			      const struct expression *expression, const char *option)
{
	g_autoptr(field) key = typing_field(where, expression);
	g_autoptr(GError) why_not =
		key->problem ? g_error_new_literal(FAILURE, FAILURE_NOT_FOUND, key->problem) : NULL;

	job->expression = expression;
	job->option = option;
	note(job, 0, why_not);
	key->name = g_strdup(expression->source);
	key->is_pretty = job->query->is_pretty;
	return why_not ? NULL : g_steal_pointer(&key);
}

static bool type_keys(struct job *job, const struct place *place, struct surroundings surroundings,
		      GPtrArray *keys, GError **error)
{
	const struct selection *selection = &job->query->selection;
	struct typing_place where = typing_place_of(job, place, &surroundings);

	for (guint i = 0; i < selection->keys->len; i++) {
		const struct expression *each = selection->keys->pdata[i];

		g_ptr_array_add(keys, g_str_equal(each->source, SELECTION_STACK)
					      ? NULL
					      : type_key(job, &where, each, "--by"));
	}
	surroundings.wants_number = true;

	struct field *value =
		selection->value ? type_key(job, &where, selection->value, "--hist") : NULL;
	g_autoptr(value) shown = value ? field_cast(value, where.site->binary->machine) : NULL;

	g_ptr_array_add(keys, value);
	if (!shown || (arithmetic_is_number(shown->type) && shown->type->kind != TYPE_FLOAT &&
		       shown->type->display != DISPLAY_TEXT))
		return true;
	return fail(error,
		    "--hist takes an integer, and %s is none\n--by '%s' counts each of its values",
		    value->name, value->name);
}

static bool looks_back(const struct hidden_fields *hidden)
{
	for (guint i = 0; i < hidden->keys->len; i++)
		if (hidden->keys->pdata[i] && field_looks_back(hidden->keys->pdata[i]))
			return true;
	return field_looks_back(&(struct field){ .value = hidden->condition });
}

/* The sites of one spec. If none has any name of the condition, only its other tests apply. */
static bool type_subject(struct job *job, struct resolution *resolution, GArray *places,
			 GError **error)
{
	struct surroundings surroundings = { .all_names = job->all_names,
					     .is_of_calls = resolution && resolution->call,
					     .note = note,
					     .context = job };
	struct place *all = (struct place *)places->data;

	for (guint i = 0; i < places->len; i++)
		if (!type_conditions(job, &all[i], &surroundings, error))
			return false;
	for (guint i = 0; i < places->len; i++) {
		struct value *condition = surroundings.has_own_name ? all[i].condition.whole
								    : all[i].condition.general;
		struct hidden_fields *hidden = g_new0(struct hidden_fields, 1);

		if (condition && (condition->kind != VALUE_CONSTANT || !condition->number))
			hidden->condition = value_ref(condition);
		hidden->keys = field_array();
		g_hash_table_insert(job->subjects->hidden, (void *)all[i].owner, hidden);
		if (!type_keys(job, &all[i], surroundings, hidden->keys, error))
			return false;
		if (!surroundings.is_of_calls && looks_back(hidden) &&
		    !resolve_pair(resolution, job->query, all[i].resolved, error))
			return false;
	}
	return true;
}

static void clear_place(void *data)
{
	struct place *place = data;

	g_ptr_array_unref(place->fields);
	g_clear_pointer(&place->condition.whole, value_unref);
	g_clear_pointer(&place->condition.general, value_unref);
}

static GArray *place_array(void)
{
	GArray *places = g_array_new(false, false, sizeof(struct place));

	g_array_set_clear_func(places, clear_place);
	return places;
}

static void add_copy(GPtrArray *fields, const struct field *field, bool is_partners)
{
	struct field copy = { g_strdup(field->name),
			      .type = g_strdup(field->type),
			      .value = field->value ? value_ref(field->value) : NULL,
			      .problem = g_strdup(field->problem),
			      .is_partners = is_partners,
			      .is_bare_result = field->is_bare_result };

	g_ptr_array_add(fields, g_memdup2(&copy, sizeof(copy)));
}

/* Under --calls it is typed at the entry, and what the return has is the other probe's. */
static GPtrArray *fields_of_call(const struct resolution *resolution,
				 const struct resolved_site *entry)
{
	GPtrArray *fields = field_array();
	g_autoptr(value) duration =
		value_typed(value_context(CONTEXT_TIME), type_integer(sizeof(uint64_t), false));

	add_copy(fields, &(struct field){ "duration", .value = duration }, true);
	for (guint i = 0; i < entry->fields->len; i++)
		if (g_strcmp0(((const struct field *)entry->fields->pdata[i])->name, "result") != 0)
			add_copy(fields, entry->fields->pdata[i], false);
	for (guint i = 0; i < resolution->sites->len; i++) {
		const GPtrArray *results =
			((const struct resolved_site *)resolution->sites->pdata[i])->fields;

		if (results->len && !((const struct field *)results->pdata[0])->problem) {
			add_copy(fields, results->pdata[0], true);
			break;
		}
	}
	return fields;
}

/* Its arguments hide its own fields of the same names. */
static GPtrArray *fields_of_event(const struct existing *event)
{
	GPtrArray *fields = g_ptr_array_new();

	if (event->fields != event->recorded)
		g_ptr_array_extend(fields, event->fields, NULL, NULL);
	g_ptr_array_extend(fields, event->recorded, NULL, NULL);
	return fields;
}

static GArray *places_of(const struct resolution *resolution)
{
	const GPtrArray *sites = resolution->call ? resolution->entries : resolution->sites;
	GArray *places = place_array();

	for (guint i = 0; i < sites->len && (!resolution->call || resolution->call->depth == 1);
	     i++) {
		struct resolved_site *resolved = sites->pdata[i];
		struct place place = {
			resolved, resolved,
			.stand_in = { resolved->where.binary,
				      .role = resolved->where.is_return ? SITE_RETURN : SITE_OFFSET,
				      .address = resolved->where.address }
		};

		if (resolved->site && site_role_is_auxiliary(resolved->site->role))
			continue;
		place.fields = resolution->call ? fields_of_call(resolution, resolved)
						: g_ptr_array_ref(resolved->fields);
		g_array_append_val(places, place);
	}
	return places;
}

static void add_names(GHashTable *names, const GPtrArray *fields)
{
	for (guint i = 0; i < fields->len; i++)
		g_hash_table_add(names, field_name(fields->pdata[i], i));
}

static GHashTable *names_of_fields(const struct subjects *subjects)
{
	GHashTable *names = naming_set();

	for (guint i = 0; i < subjects->resolutions->len; i++) {
		const GPtrArray *sites =
			((const struct resolution *)subjects->resolutions->pdata[i])->sites;

		for (guint j = 0; j < sites->len; j++)
			add_names(names, ((const struct resolved_site *)sites->pdata[j])->fields);
	}
	for (guint i = 0; i < subjects->existing->len; i++) {
		g_autoptr(GPtrArray) fields = fields_of_event(subjects->existing->pdata[i]);

		add_names(names, fields);
	}
	return names;
}

static bool type_subjects(struct job *job, GError **error)
{
	const struct subjects *subjects = job->subjects;

	for (guint i = 0; i < subjects->resolutions->len; i++) {
		g_autoptr(GArray) places = places_of(subjects->resolutions->pdata[i]);

		if (!type_subject(job, subjects->resolutions->pdata[i], places, error))
			return false;
	}
	for (guint i = 0; i < subjects->existing->len; i++) {
		const struct existing *event = subjects->existing->pdata[i];
		g_autoptr(GArray) places = place_array();
		struct place place = { event, .stand_in = event->site,
				       .fields = fields_of_event(event) };

		g_array_append_val(places, place);
		if (!type_subject(job, NULL, places, error))
			return false;
	}
	return true;
}

bool hidden_resolve(struct subjects *subjects, const struct query *query, GError **error)
{
	if (!query->selection.all->len)
		return true;

	g_autoptr(GHashTable) names = names_of_fields(subjects);
	g_autoptr(GArray) fates = g_array_new(false, false, sizeof(struct fate));
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct job job = { subjects, query, names, fates, .warnings = warnings };

	g_array_set_clear_func(fates, clear_fate);
	if (!type_subjects(&job, error) || !judge_fates(fates, error))
		return false;
	report_warnings(warnings);
	return true;
}
