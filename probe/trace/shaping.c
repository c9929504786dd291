#include "probe/trace/shaping.h"

#include "dwarf/base/failure.h"
#include "probe/resolve/field.h"
#include "tracefs/fetch.h"

#include <string.h>

/* How one field of one spec fared over all its sites. */
struct outcome {
	const struct field *field;
	char *first_problem;
	unsigned shown, missed;
	bool is_cut;
};

struct shaping {
	GPtrArray *outcomes;
	GHashTable *by_key;
};

static void free_outcome(void *data)
{
	g_free(((struct outcome *)data)->first_problem);
	g_free(data);
}

struct shaping *shaping_new(void)
{
	struct shaping *shaping = g_new(struct shaping, 1);

	shaping->outcomes = g_ptr_array_new_with_free_func(free_outcome);
	shaping->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return shaping;
}

void shaping_free(struct shaping *shaping)
{
	g_ptr_array_unref(shaping->outcomes);
	g_hash_table_unref(shaping->by_key);
	g_free(shaping);
}

static struct outcome *outcome_of(struct shaping *shaping, const char *spec,
				  const struct field *field)
{
	g_autofree char *key = g_strjoin("\n", spec, field->text, field->type, NULL);
	struct outcome *outcome = g_hash_table_lookup(shaping->by_key, key);

	if (outcome)
		return outcome;
	outcome = g_new0(struct outcome, 1);
	outcome->field = field;
	g_ptr_array_add(shaping->outcomes, outcome);
	g_hash_table_insert(shaping->by_key, g_steal_pointer(&key), outcome);
	return outcome;
}

/* The size that `s`, `u32` or the like gives a number; 0 for any other cast or value. */
static unsigned cast_size(const char *cast, const struct type *type)
{
	struct fetch_type parsed;

	if (!strchr("sux", *cast) || (!type_is_scalar(type) && type->kind != TYPE_FLOAT) ||
	    type->size > sizeof(uint64_t))
		return 0;
	if (!cast[1])
		return type->size;
	return g_ascii_isdigit(cast[1]) && fetch_parse_type(cast, &parsed, NULL) && !parsed.count
		       ? parsed.size
		       : 0;
}

/* The bytes beyond a variable are not its own, so a wider cast keeps its size. */
static struct decoder *shape_cast(struct leaves *leaves, const struct value *value, char letter,
				  unsigned size, GError **error)
{
	const struct type *type = value->type;
	bool is_signed = letter == 's' && (size <= type->size || type->is_signed);
	g_autoptr(value) cast =
		value_typed(value_ref(value), type_integer(MIN(size, type->size), is_signed));
	struct decoder *shape = decoder_of_value(leaves, cast, error);

	if (shape && letter == 'x')
		shape->kind = type->kind == TYPE_POINTER ? HIT_VALUE_POINTER : HIT_VALUE_HEX;
	return shape;
}

static struct decoder *shape_as_the_kernel_would(struct leaves *leaves, const struct field *field,
						 GError **error)
{
	struct lowered lowered;

	if (!lower_value(&field->where, field->value, field->type, &lowered, error))
		return NULL;

	struct decoder *shape = decoder_of_arg(
		leaves, &(struct event_arg){ NULL, lowered.fetch, lowered.type }, error);

	g_free(lowered.fetch);
	g_free(lowered.type);
	return shape;
}

static struct decoder *shape_field(struct leaves *leaves, const struct field *field, GError **error)
{
	leaves->where = field->where;
	if (field->fetch)
		return decoder_of_arg(
			leaves, &(struct event_arg){ NULL, field->fetch, field->type }, error);
	if (!field->type || (g_str_equal(field->type, "string") &&
			     decoder_is_counted_text(leaves->where.binary->machine, field->value)))
		return decoder_of_value(leaves, field->value, error);

	unsigned size = cast_size(field->type, field->value->type);

	if (size && !(size & (size - 1)))
		return shape_cast(leaves, field->value, *field->type, size, error);
	return shape_as_the_kernel_would(leaves, field, error);
}

static struct decoder *try_field(struct outcome *outcome, struct leaves *leaves,
				 const struct field *field, guint position)
{
	g_autoptr(GError) reason = NULL;
	struct decoder *shape = shape_field(leaves, field, &reason);

	if (!shape) {
		if (!outcome->missed++)
			outcome->first_problem = g_strdup_printf(
				"cannot show '%s' at %s: it %s", field->text,
				leaves->site->point ?: leaves->def->name, reason->message);
		return NULL;
	}
	outcome->shown++;
	outcome->is_cut |= shape->is_cut && leaves->is_full;
	shape->name = g_strdup(field->name) ?: g_strdup_printf("arg%u", position + 1);
	return shape;
}

static bool takes_much_room(const struct field *field)
{
	return field->value && !field->type &&
	       (field->value->type->kind == TYPE_STRUCT || field->value->type->kind == TYPE_ARRAY);
}

GPtrArray *shaping_fields(struct shaping *shaping, struct leaves *leaves, const char *spec)
{
	const GPtrArray *fields = leaves->site->fields;
	g_autofree struct decoder **made = g_new0(struct decoder *, fields->len);
	GPtrArray *shapes = decoder_array();

	/* Structs and arrays come second, as they can be cut to the room that is left. */
	for (int large = 0; large <= 1; large++)
		for (guint i = 0; i < fields->len; i++) {
			const struct field *field = fields->pdata[i];

			if (!field->problem && takes_much_room(field) == large)
				made[i] = try_field(outcome_of(shaping, spec, field), leaves, field,
						    i);
		}
	for (guint i = 0; i < fields->len; i++)
		if (made[i])
			g_ptr_array_add(shapes, made[i]);
	return shapes;
}

bool shaping_judge(const struct shaping *shaping, struct plan *plan, GError **error)
{
	for (guint i = 0; i < shaping->outcomes->len; i++) {
		const struct outcome *outcome = shaping->outcomes->pdata[i];
		const char *text = outcome->field->text;

		if (!outcome->shown && !outcome->field->is_implied)
			return fail(error, "%s", outcome->first_problem);
		if (!outcome->shown)
			plan_warn(plan, "left out '%s'\n%s", text, outcome->first_problem);
		else if (outcome->missed)
			plan_warn(plan, "'%s' is missing at %u sites\n%s", text, outcome->missed,
				  outcome->first_problem);
		if (outcome->is_cut)
			plan_warn(
				plan,
				"only the start of '%s' fits in one probe\nname the members that you need",
				text);
	}
	return true;
}
