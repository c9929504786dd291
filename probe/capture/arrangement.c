#include "probe/capture/arrangement.h"

#include "dwarf/vars/frame.h"
#include "probe/base/naming.h"
#include "probe/capture/lending.h"

#define DURATION "duration"

#define for_each_place(places)                                                                     \
	for (struct place *place = (struct place *)(places)->data;                                 \
	     place < (struct place *)(places)->data + (places)->len; place++)

/* A field without a name goes by its position, which is about to change. `names` gets them all,
 * unless it is NULL. */
static void fix_names(const GArray *places, GHashTable *names)
{
	for_each_place(places) {
		for (guint i = 0; i < place->shown->len; i++) {
			struct field *field = place->shown->pdata[i];

			field->name = field->name ?: field_name(field, i);
			if (names)
				g_hash_table_add(names, g_strdup(field->name));
		}
	}
}

/* Gives the fields that have one of `others` for a name `NAME_1`, the same at each place. */
static void give_way(const GArray *places, GHashTable *others)
{
	g_autoptr(GHashTable) taken = naming_set();
	g_autoptr(GHashTable) renamed =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	GHashTableIter iterator;
	void *other;

	fix_names(places, taken);
	for (g_hash_table_iter_init(&iterator, others);
	     g_hash_table_iter_next(&iterator, &other, NULL);)
		g_hash_table_add(taken, g_strdup(other));
	for_each_place(places) {
		for (guint i = 0; i < place->shown->len; i++) {
			struct field *field = place->shown->pdata[i];
			g_autofree char *name = field->name;

			if (g_hash_table_contains(others, name) &&
			    !g_hash_table_contains(renamed, name))
				g_hash_table_insert(
					renamed, g_strdup(name),
					naming_unique(taken, name, DEFINITION_MAX_ARG_NAME));
			field->name = g_strdup(g_hash_table_lookup(renamed, name) ?: name);
		}
	}
}

static bool is_in_go(const struct place *place)
{
	const struct site *site = places_site(place);

	return site->function && function_language(site->function)->moves_stacks;
}

/* A system call's descriptors and pointers are its process's own. */
static bool is_of_program(const struct place *place)
{
	const struct existing *event = place->resolved ? NULL : place->owner;

	return event ? event->is_uprobe || existing_is_system_call(event)
		     : places_site(place)->binary->kind == BINARY_USER;
}

/* How many of the places of one end of the spans have something. */
struct census {
	guint places, keys, numbers, in_go;
	const struct place *keyless;
};

static struct census take_census(struct subjects *subjects, const GArray *places)
{
	struct census census = { .places = places->len };

	for_each_place(places) {
		const struct field *key = field_find(place->shown, SPEC_SPAN_KEY);
		g_autoptr(value) value =
			key && key->value ? field_cast(key, places_site(place)->binary->machine)
					  : NULL;

		census.keys += key != NULL;
		census.numbers += key && (!value || (arithmetic_is_number(value->type) &&
						     value->type->kind != TYPE_FLOAT));
		census.in_go += is_in_go(place);
		census.keyless = key ? census.keyless : place;
		subjects->is_key_in_process |= is_of_program(place);
	}
	return census;
}

static bool choose_key(struct subjects *subjects, const GArray *beginnings, const GArray *ends,
		       GError **error)
{
	struct census from = take_census(subjects, beginnings), to = take_census(subjects, ends);
	guint places = from.places + to.places, in_go = from.in_go + to.in_go;
	guint numbers = from.numbers + to.numbers;

	if (!from.keys || !to.keys) {
		subjects->span_key = in_go ? SPAN_BY_GOROUTINE : SPAN_BY_THREAD;
		return !in_go || in_go == places ||
		       fail(error,
			    "a goroutine may change threads, so an event in Go and one outside it cannot be paired by thread\n"
			    "give both a field key=EXPR");
	}
	if (from.keyless || to.keyless)
		return fail(error,
			    "%s has no field 'key', which the others of the span are paired by",
			    places_name(from.keyless ?: to.keyless));
	subjects->span_key = numbers ? SPAN_BY_NUMBER : SPAN_BY_VALUE;
	return !numbers || numbers == places ||
	       fail(error, "'key' is a number in some events of the span, and not in others\n"
			   "for the text that a pointer leads to, give it the type :string");
}

static bool has_same_key(const struct subjects *subjects, const struct place *a,
			 const struct place *b)
{
	if (subjects->span_key != SPAN_BY_NUMBER && subjects->span_key != SPAN_BY_VALUE)
		return true;
	return value_equal(field_find(a->shown, SPEC_SPAN_KEY)->value,
			   field_find(b->shown, SPEC_SPAN_KEY)->value);
}

static bool coincide(const struct place *a, const struct place *b)
{
	if (a->resolved && b->resolved)
		return a->resolved->where.binary == b->resolved->where.binary &&
		       a->resolved->where.address == b->resolved->where.address &&
		       a->resolved->where.is_return == b->resolved->where.is_return &&
		       !site_role_is_of_tail_call(places_site(a)->role) &&
		       !site_role_is_of_tail_call(places_site(b)->role);
	return !a->resolved && !b->resolved &&
	       layout_type(((const struct existing *)a->owner)->layout) ==
		       layout_type(((const struct existing *)b->owner)->layout);
}

/* Two probes at one place fire in no set order. */
static bool check_apart(const struct subjects *subjects, const GArray *beginnings,
			const GArray *ends, GError **error)
{
	for_each_place(beginnings) {
		for (guint i = 0; i < ends->len; i++) {
			const struct place *end = &g_array_index(ends, struct place, i);

			if (coincide(place, end) && has_same_key(subjects, place, end))
				return fail(
					error,
					"%s and %s are at one place, with one key, so nothing says which comes first\n"
					"name two places",
					places_name(place), places_name(end));
		}
	}
	return true;
}

static struct field *new_duration(void)
{
	return field_new(DURATION, value_typed(value_lent(FIELD_LENT_DURATION), type_duration()));
}

/* One that only the end would give. */
static struct field *new_unknown(const struct field *at_end, guint position)
{
	g_autofree char *name = field_name(at_end, position);
	struct type *type = arithmetic_is_number(at_end->value->type) && !at_end->type
				    ? at_end->value->type
				    : type_integer(sizeof(uint64_t), true);
	struct field *field = field_new(name, value_typed(value_unknown(), type));

	field->is_yet_unknown = true;
	return field;
}

static void add_unknowns(GPtrArray *fields, const GPtrArray *at_end)
{
	for (guint i = 0; i < at_end->len; i++) {
		const struct field *field = at_end->pdata[i];

		if (!field->problem && !field_find(fields, field->name))
			g_ptr_array_add(fields, new_unknown(field, i));
	}
}

static void arrange_pending_spans(const GArray *beginnings, const GArray *ends)
{
	for_each_place(beginnings) {
		for (guint i = 0; i < ends->len; i++)
			add_unknowns(place->shown, g_array_index(ends, struct place, i).shown);
		g_ptr_array_add(place->shown, new_duration());
	}
}

static void arrange_ends(const struct lending *lending, const GArray *ends)
{
	for_each_place(ends) {
		struct field *duration = new_duration();

		duration->is_yet_unknown = places_site(place)->role == SITE_DEPARTURE;
		lending_add_fields(lending, place);
		g_ptr_array_add(place->shown, duration);
	}
}

/* A span that has a key shows it once, as its beginning has it. */
static void take_keys(struct subjects *subjects, const GArray *places, bool stays)
{
	if (subjects->span_key != SPAN_BY_NUMBER && subjects->span_key != SPAN_BY_VALUE)
		return;
	for_each_place(places) {
		struct field *key = field_find(place->shown, SPEC_SPAN_KEY);
		guint position = 0;

		g_ptr_array_find(place->shown, key, &position);
		g_hash_table_insert(subjects->keys, (void *)place->owner, key);
		if (!stays)
			g_ptr_array_add(subjects->unshown,
					g_ptr_array_steal_index(place->shown, position));
	}
}

/* The fields at the returns, as far as the entry can have them. */
static bool arrange_entry(struct subjects *subjects, const struct query *query,
			  const struct place *entry, const GPtrArray *at_return, GError **error)
{
	struct typing_place place =
		places_typing(subjects, entry, NULL, entry->resolution->located.notes);

	place.is_pretty = query->is_pretty;

	g_autoptr(GPtrArray) at_entry = arguments_at(entry->resolution->spec, &place, error);

	for (guint i = 0; at_entry && i < at_return->len; i++) {
		const struct field *wanted = at_return->pdata[i];
		g_autofree char *name = field_name(wanted, i);
		struct field *own = field_find(at_entry, name);
		guint position;

		if (own && !own->problem && g_ptr_array_find(at_entry, own, &position)) {
			at_entry->pdata[position] = field_new("", value_unknown());
			own->name = own->name ?: g_steal_pointer(&name);
			g_ptr_array_add(entry->shown, own);
		} else if (!wanted->problem) {
			g_ptr_array_add(entry->shown, new_unknown(wanted, i));
		} else if (!wanted->is_implied) {
			return fail(error, "%s", wanted->problem);
		}
	}
	return at_entry;
}

static bool pair_calls(struct resolution *resolution, const struct query *query, GError **error)
{
	if (!resolution->spec || resolution->spec->part != PART_RETURN)
		return fail(
			error,
			"--pending goes with --from and --to, or with FUNC%%return, and '%s' is neither",
			resolution->text);
	if (!resolve_pair_returns(resolution, query, 0, error))
		return false;
	for (guint i = 0; i < resolution->sites->len; i++) {
		const struct resolved_site *site = resolution->sites->pdata[i];

		if (!site->entry && site->site->role == SITE_DEPARTURE)
			return fail(
				error,
				"'%s' is nothing but a jump\ntrace the function that it leads to",
				site->site->name);
	}
	return true;
}

static const GPtrArray *fields_at_return(const struct place *entry)
{
	const GPtrArray *sites = entry->resolution->sites;

	for (guint i = 0; i < sites->len; i++) {
		const struct resolved_site *site = sites->pdata[i];

		if (site->entry == entry->resolved && !site_role_is_auxiliary(site->site->role))
			return site->fields;
	}
	return entry->shown;
}

static bool arrange_pending_calls(struct subjects *subjects, const struct query *query,
				  GError **error)
{
	if (subjects->existing->len)
		return fail(
			error,
			"--pending goes with --from and --to, or with FUNC%%return, and %s is neither",
			((const struct existing *)subjects->existing->pdata[0])->name);
	for (guint i = 0; i < subjects->resolutions->len; i++) {
		struct resolution *resolution = subjects->resolutions->pdata[i];

		if (!resolution->call && !pair_calls(resolution, query, error))
			return false;
	}
	subjects->span_key = SPAN_BY_CALL;

	g_autoptr(GArray) entries = places_of(subjects, SUBJECT_BEGINNING);
	g_autoptr(GArray) returns = places_of(subjects, SUBJECT_END);

	for_each_place(entries)
		if (!arrange_entry(subjects, query, place, fields_at_return(place), error))
			return false;
	for_each_place(returns)
		g_ptr_array_set_size(place->shown, 0);
	return true;
}

/* The calls' fields go to the hits that come within them. `names` has those of all such hits. */
static void confine(struct subjects *subjects, const struct query *query, const GArray *places,
		    GHashTable *names)
{
	g_autoptr(GArray) entries = places_of(subjects, SUBJECT_CALL);

	if (!entries->len)
		return;
	/* Then the others are no hits of their own, and need no fields. */
	if (subjects->judged == SUBJECT_CALL)
		g_array_set_size(entries, 0);
	give_way(entries, names);
	subjects->of_calls = lending_new(subjects, g_steal_pointer(&entries), query->is_pretty);
	for_each_place(places)
		lending_add_fields(subjects->of_calls, place);
}

static bool arrange_spans(struct subjects *subjects, const struct query *query, GError **error)
{
	g_autoptr(GArray) beginnings = places_of(subjects, SUBJECT_BEGINNING);
	g_autoptr(GArray) ends = places_of(subjects, SUBJECT_END);
	g_autoptr(GHashTable) names = naming_set();

	if (!choose_key(subjects, beginnings, ends, error) ||
	    !check_apart(subjects, beginnings, ends, error))
		return false;
	fix_names(ends, NULL);
	take_keys(subjects, beginnings, true);
	take_keys(subjects, ends, false);
	g_hash_table_add(names, g_strdup(DURATION));
	give_way(beginnings, names);
	fix_names(beginnings, names);
	give_way(ends, names);
	fix_names(ends, names);
	confine(subjects, query, beginnings, names);
	if (subjects->is_pending) {
		arrange_pending_spans(beginnings, ends);
		return true;
	}
	subjects->of_beginnings = lending_new(subjects, g_array_ref(beginnings), query->is_pretty);
	subjects->of_beginnings->outer = subjects->of_calls;
	arrange_ends(subjects->of_beginnings, ends);
	return true;
}

bool arrangement_make(struct subjects *subjects, const struct query *query, GError **error)
{
	bool has_spans = g_hash_table_size(subjects->parts);

	if (has_spans ? !arrange_spans(subjects, query, error)
		      : subjects->is_pending && !arrange_pending_calls(subjects, query, error))
		return false;
	if (subjects->span_key && subjects->judged == SUBJECT_SHOWN)
		subjects->judged = subjects->is_pending ? SUBJECT_BEGINNING : SUBJECT_END;
	if (has_spans)
		return true;

	g_autoptr(GArray) places = places_of(subjects, subjects->judged);
	g_autoptr(GArray) calls = places_of(subjects, SUBJECT_CALL);
	g_autoptr(GHashTable) names = naming_set();

	if (calls->len)
		fix_names(places, names);
	confine(subjects, query, places, names);
	return true;
}
