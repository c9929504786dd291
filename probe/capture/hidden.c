#include "probe/capture/hidden.h"

#include "probe/base/naming.h"
#include "probe/base/report.h"
#include "probe/capture/lending.h"

/* How one test or key has fared at all the sites. */
struct fate {
	const struct expression *expression;
	const char *option;
	size_t start;
	bool is_had;
	GError *why_not;
};

struct typed_place {
	const struct place *place;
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

static struct typing_place typing_place_of(const struct job *job, const struct typed_place *typed,
					   struct surroundings *surroundings)
{
	surroundings->fields = typed->fields;
	return places_typing(job->subjects, typed->place, surroundings, job->warnings);
}

static bool type_conditions(struct job *job, struct typed_place *typed,
			    struct surroundings *surroundings, GError **error)
{
	const GPtrArray *conditions = job->query->selection.conditions;
	struct typing_place where = typing_place_of(job, typed, surroundings);

	job->option = "--where";
	for (guint i = 0; i < conditions->len; i++) {
		job->expression = conditions->pdata[i];
		if (typing_add_condition(&where, job->expression, &typed->condition, error))
			continue;
		g_prefix_error(error, "--where: ");
		if (typed->place->resolved && job->subjects->judged == SUBJECT_SHOWN &&
		    job->subjects->resolutions->len + job->subjects->existing->len > 1)
			failure_hint(error,
				     "that is in the event %s; a narrower spec leaves it out",
				     places_name(typed->place));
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

static bool type_keys(struct job *job, const struct typed_place *typed,
		      struct surroundings surroundings, GPtrArray *keys, GError **error)
{
	const struct selection *selection = &job->query->selection;
	struct typing_place where = typing_place_of(job, typed, &surroundings);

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
static bool type_subject(struct job *job, struct typed_place *all, guint count, GError **error)
{
	struct subjects *subjects = job->subjects;
	struct surroundings surroundings = { .all_names = job->all_names,
					     .looks_ahead = subjects->judged == SUBJECT_CALL,
					     .note = note,
					     .context = job };

	if (!surroundings.looks_ahead)
		lending_surround(subjects->of_beginnings ?: subjects->of_calls, &surroundings);
	for (guint i = 0; i < count; i++)
		if (!type_conditions(job, &all[i], &surroundings, error))
			return false;
	for (guint i = 0; i < count; i++) {
		const struct place *place = all[i].place;
		struct value *condition = surroundings.has_own_name ? all[i].condition.whole
								    : all[i].condition.general;
		struct hidden_fields *hidden = g_new0(struct hidden_fields, 1);

		if (condition && (condition->kind != VALUE_CONSTANT || !condition->number))
			hidden->condition = value_ref(condition);
		hidden->keys = field_array();
		g_hash_table_insert(subjects->hidden, (void *)place->owner, hidden);
		if (!type_keys(job, &all[i], surroundings, hidden->keys, error))
			return false;
		if (!surroundings.looks_ahead && looks_back(hidden) &&
		    !resolve_pair(place->resolution, job->query, place->resolved, error))
			return false;
	}
	return true;
}

static void clear_typed(void *data)
{
	struct typed_place *typed = data;

	g_ptr_array_unref(typed->fields);
	g_clear_pointer(&typed->condition.whole, value_unref);
	g_clear_pointer(&typed->condition.general, value_unref);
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

/* A whole call is judged at its entry, and what the return has is the other probe's. */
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

static GArray *typed_places_of(const GArray *places)
{
	GArray *all = g_array_new(false, false, sizeof(struct typed_place));

	g_array_set_clear_func(all, clear_typed);
	for (guint i = 0; i < places->len; i++) {
		const struct place *place = &g_array_index(places, struct place, i);
		struct typed_place typed = { place,
					     .fields = place->resolution && place->resolution->call
							       ? fields_of_call(place->resolution,
										place->resolved)
							       : places_fields(place) };

		g_array_append_val(all, typed);
	}
	return all;
}

/* Those of a call's entry do not hide its variables. */
static GHashTable *names_of_fields(const GArray *typed, bool is_of_calls)
{
	GHashTable *names = naming_set();

	for (guint i = 0; i < typed->len; i++) {
		const GPtrArray *fields = g_array_index(typed, struct typed_place, i).fields;

		for (guint j = 0; j < fields->len; j++)
			if (!is_of_calls || ((const struct field *)fields->pdata[j])->is_partners)
				g_hash_table_add(names, field_name(fields->pdata[j], j));
	}
	return names;
}

static bool type_subjects(struct job *job, GArray *typed, GError **error)
{
	struct typed_place *all = (struct typed_place *)typed->data;

	for (guint first = 0, end = 0; first < typed->len; first = end) {
		while (end < typed->len && all[end].place->subject == all[first].place->subject)
			end++;
		if (!type_subject(job, all + first, end - first, error))
			return false;
	}
	return true;
}

bool hidden_resolve(struct subjects *subjects, const struct query *query, GError **error)
{
	if (!query->selection.all->len)
		return true;

	g_autoptr(GArray) places = places_of(subjects, subjects->judged);
	g_autoptr(GArray) typed = typed_places_of(places);
	g_autoptr(GHashTable) names = names_of_fields(typed, subjects->judged == SUBJECT_CALL);
	g_autoptr(GArray) fates = g_array_new(false, false, sizeof(struct fate));
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct job job = { subjects, query, names, fates, .warnings = warnings };

	g_array_set_clear_func(fates, clear_fate);
	if (!type_subjects(&job, typed, error) || !judge_fates(fates, error))
		return false;
	report_warnings(warnings);
	return true;
}
