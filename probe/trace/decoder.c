#include "probe/trace/decoder.h"

#include "dwarf/base/failure.h"
#include "dwarf/lang/language.h"
#include "tracefs/fetch.h"

#include <string.h>

struct builder {
	struct leaves *leaves;
	unsigned depth, parts;
};

GPtrArray *decoder_array(void)
{
	return g_ptr_array_new_with_free_func((GDestroyNotify)decoder_free);
}

void decoder_free(struct decoder *shape)
{
	if (!shape)
		return;
	g_free(shape->name);
	g_clear_pointer(&shape->parts, g_ptr_array_unref);
	g_free(shape);
}

static struct decoder *decoder_new(struct decoder shape)
{
	return g_memdup2(&shape, sizeof(shape));
}

static struct decoder *refuse_value(const char *reason, GError **error)
{
	g_set_error_literal(error, FAILURE, FAILURE_REFUSED, reason);
	return NULL;
}

/* HIT_VALUE_UNAVAILABLE for a type that is not one number. */
static struct decoder number_shape(struct type *type)
{
	struct decoder shape = { .kind = HIT_VALUE_UNAVAILABLE, .size = type->size };

	if (!type->size || type->size > sizeof(uint64_t) || (type->size & (type->size - 1)))
		return shape;
	if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
		shape.kind = HIT_VALUE_POINTER;
	else if (type->kind == TYPE_BOOL)
		shape.kind = HIT_VALUE_BOOL;
	else if (type->kind == TYPE_FLOAT && type->size >= sizeof(float))
		shape.kind = HIT_VALUE_FLOAT;
	else if (type_is_scalar(type))
		shape.kind = type->is_signed ? HIT_VALUE_SIGNED : HIT_VALUE_UNSIGNED;
	shape.enumeration = type->kind == TYPE_ENUM ? type : NULL;
	return shape;
}

static struct decoder *build_number(struct builder *builder, const struct value *value,
				    GError **error)
{
	struct decoder shape = number_shape(value->type);

	if (shape.kind == HIT_VALUE_UNAVAILABLE)
		return refuse_value("has a type that cannot be shown", error);
	shape.number = formula_of(builder->leaves, value, shape.size,
				  shape.kind == HIT_VALUE_SIGNED, error);
	return shape.number ? decoder_new(shape) : NULL;
}

/* Appends `count` numbers like `element` that lie at `memory`, with few of the kernel's arguments.
 */
static bool add_run(struct leaves *leaves, struct decoder *whole, const struct value *memory,
		    struct decoder element, unsigned count, GError **error)
{
	for (unsigned done = 0; done < count; done += DEFINITION_MAX_ARRAY) {
		unsigned length = MIN(count - done, DEFINITION_MAX_ARRAY);
		g_autoptr(value) start = value_load(
			value_add(value_ref(memory->left), done * element.size), element.size);
		g_autofree char *type = g_strdup_printf("u%u[%u]", 8 * element.size, length);
		g_autofree char *fetch = lower_fetch(&leaves->where, start, error);
		const struct formula *guard =
			fetch ? formula_guard(leaves, &(struct event_arg){ NULL, fetch, type })
			      : NULL;
		int arg = fetch ? formula_add_arg(leaves, fetch, type, error) : -1;

		if (arg < 0)
			return false;
		for (unsigned i = 0; i < length; i++) {
			element.number = formula_element(leaves, arg, element.size, i, guard);
			g_ptr_array_add(whole->parts, decoder_new(element));
		}
	}
	return true;
}

static struct decoder *build(struct builder *builder, const struct value *value, GError **error);

/* Keeps the first reason why a part cannot be had. False when there is no room for more. */
static bool add_part(struct builder *builder, struct decoder *whole, const char *name,
		     const struct value *value, GError **first_error)
{
	if (++builder->parts > DECODER_MAX_PARTS) {
		whole->is_cut = true;
		return false;
	}

	struct decoder *part = build(builder, value, *first_error ? NULL : first_error);

	whole->is_cut = builder->leaves->is_full;
	if (whole->is_cut && (!part || !part->parts)) {
		decoder_free(part);
		return false;
	}
	part = part ?: decoder_new((struct decoder){ .kind = HIT_VALUE_UNAVAILABLE });
	part->name = g_strdup(name);
	g_ptr_array_add(whole->parts, part);
	return !whole->is_cut;
}

static bool has_any_part(const struct decoder *whole)
{
	for (guint i = 0; i < whole->parts->len; i++)
		if (((const struct decoder *)whole->parts->pdata[i])->kind != HIT_VALUE_UNAVAILABLE)
			return true;
	return false;
}

/* Takes over both. It fails if a part failed and none can be had. */
static struct decoder *finish(struct decoder *whole, GError *first_error, GError **error)
{
	if (!first_error || has_any_part(whole)) {
		g_clear_error(&first_error);
		return whole;
	}
	decoder_free(whole);
	g_propagate_error(error, first_error);
	return NULL;
}

/* The members of bases, and of anonymous structs and unions, count as the object's own. */
static bool add_members(struct builder *builder, struct decoder *whole, const struct value *object,
			GError **first_error)
{
	size_t count;
	const struct member *members = type_members(object->type, &count);
	bool has_room = ++builder->depth <= DECODER_MAX_DEPTH;

	whole->is_cut |= !has_room;
	for (size_t i = 0; has_room && i < count; i++) {
		if (members[i].kind != MEMBER_FIELD && members[i].kind != MEMBER_BASE)
			continue;

		g_autoptr(value) part =
			access_member(builder->leaves->where.binary->machine, object, &members[i]);

		if (members[i].name && members[i].kind == MEMBER_FIELD)
			has_room = add_part(builder, whole, members[i].name, part, first_error);
		else if (part->type->kind == TYPE_STRUCT)
			has_room = ++builder->parts <= DECODER_MAX_PARTS &&
				   add_members(builder, whole, part, first_error);
	}
	builder->depth--;
	return has_room;
}

static struct decoder *build_struct(struct builder *builder, const struct value *object,
				    GError **error)
{
	GError *first_error = NULL;

	if (object->type->is_opaque)
		return refuse_value("is of a type that the debug info only declares", error);

	struct decoder *whole =
		decoder_new((struct decoder){ .kind = HIT_VALUE_STRUCT, .parts = decoder_array() });

	add_members(builder, whole, object, &first_error);
	return finish(whole, first_error, error);
}

/* `unsigned char` and `uint8_t` are mostly bytes. */
static bool is_character(const struct type *type)
{
	return type->is_char && type->size == 1 &&
	       (type->is_signed || g_strcmp0(type->name, "char") == 0);
}

static struct decoder *build_array(struct builder *builder, const struct value *array,
				   GError **error)
{
	struct type *type = type_target(array->type);
	struct decoder element = number_shape(type);
	unsigned count = MIN(array->type->count,
			     is_character(type) ? DECODER_MAX_TEXT : DEFINITION_MAX_ARRAY);
	GError *first_error = NULL;

	if (!count)
		return refuse_value(
			"is an array of no known length; name an element, or give a :TYPE[N]",
			error);

	struct decoder *whole =
		decoder_new((struct decoder){ .kind = HIT_VALUE_ARRAY, .parts = decoder_array() });

	if (element.kind != HIT_VALUE_UNAVAILABLE && array->kind == VALUE_LOAD &&
	    array->size >= array->type->size && !array->in_user_memory) {
		add_run(builder->leaves, whole, array, element, count, &first_error);
	} else if (++builder->depth <= DECODER_MAX_DEPTH) {
		for (unsigned i = 0; i < count; i++) {
			g_autoptr(value) part =
				access_element(builder->leaves->where.binary->machine, array, i);

			if (!add_part(builder, whole, NULL, part, &first_error))
				break;
		}
		builder->depth--;
	}
	whole->is_cut |= whole->parts->len < array->type->count;
	if (is_character(type) && !first_error) {
		whole->kind = HIT_VALUE_TEXT;
		whole->source = TEXT_CHARACTERS;
	}
	return finish(whole, first_error, error);
}

bool decoder_is_counted_text(const struct machine *machine, const struct value *value)
{
	g_auto(sequence) text = { 0 };

	return language_sequence(machine, value, &text) && text.is_text;
}

static struct decoder *build_counted_text(struct builder *builder, const struct value *text,
					  GError **error)
{
	struct leaves *leaves = builder->leaves;
	g_auto(sequence) parts = { 0 };

	language_sequence(leaves->where.binary->machine, text, &parts);

	g_autoptr(value) bytes = value_load(value_ref(parts.data), 1);
	g_autoptr(decoder) whole = decoder_new((struct decoder){
		.kind = HIT_VALUE_TEXT, .source = TEXT_COUNTED, .parts = decoder_array() });

	if (bytes->kind == VALUE_UNAVAILABLE)
		return refuse_value(bytes->reason, error);
	whole->number = formula_of(leaves, parts.length, leaves->where.binary->machine->word_size,
				   false, error);
	if (!whole->number || !add_run(leaves, whole, bytes, number_shape(type_integer(1, false)),
				       DECODER_MAX_TEXT, error))
		return NULL;
	return g_steal_pointer(&whole);
}

static struct decoder *build(struct builder *builder, const struct value *value, GError **error)
{
	if (value->kind == VALUE_UNAVAILABLE)
		return refuse_value(value->reason, error);
	if (decoder_is_counted_text(builder->leaves->where.binary->machine, value))
		return build_counted_text(builder, value, error);
	if (value->type->kind == TYPE_STRUCT)
		return build_struct(builder, value, error);
	if (value->type->kind == TYPE_ARRAY)
		return build_array(builder, value, error);
	return build_number(builder, value, error);
}

struct decoder *decoder_of_value(struct leaves *leaves, const struct value *value, GError **error)
{
	return build(&(struct builder){ .leaves = leaves }, value, error);
}

static struct decoder *arg_element(struct leaves *leaves, int arg, const struct fetch_type *type,
				   unsigned index, const struct formula *guard)
{
	if (type->class != FETCH_NUMBER && type->class != FETCH_BITFIELD)
		return decoder_new((struct decoder){
			.kind = HIT_VALUE_TEXT, .number = guard, .arg = arg, .index = index });

	struct decoder *number = decoder_new((struct decoder){
		.kind = type->is_signed ? HIT_VALUE_SIGNED
			: type->is_hex	? HIT_VALUE_HEX
					: HIT_VALUE_UNSIGNED,
		.size = type->size,
		.number = formula_element(leaves, arg, type->size, index, guard),
		.is_kernel_symbol = type->kernel_only,
	});

	if (!type->is_char)
		return number;

	struct decoder *text = decoder_new((struct decoder){
		.kind = HIT_VALUE_TEXT, .source = TEXT_CHARACTERS, .parts = decoder_array() });

	g_ptr_array_add(text->parts, number);
	return text;
}

struct decoder *decoder_of_arg(struct leaves *leaves, const struct event_arg *arg, GError **error)
{
	struct fetch_type type;

	if (!fetch_type_of(arg, &type, error))
		return NULL;

	/* Linux 6.1 has no `char`, and the formatting is done here in any case. */
	g_autofree char *bytes =
		type.count ? g_strdup_printf("u8[%u]", type.count) : g_strdup("u8");
	const struct formula *guard = formula_guard(leaves, arg);
	int number = formula_add_arg(leaves, arg->fetch, type.is_char ? bytes : arg->type, error);

	if (number < 0)
		return NULL;
	if (!type.count)
		return arg_element(leaves, number, &type, 0, guard);

	struct decoder *whole =
		decoder_new((struct decoder){ .kind = HIT_VALUE_ARRAY, .parts = decoder_array() });

	for (unsigned i = 0; i < type.count; i++)
		g_ptr_array_add(whole->parts, arg_element(leaves, number, &type, i, guard));
	return whole;
}

const struct decoder *decoder_find(const GPtrArray *fields, const char *path)
{
	size_t length = strcspn(path, ".");

	for (guint i = 0; fields && i < fields->len; i++) {
		const struct decoder *field = fields->pdata[i];

		if (field->name && strncmp(field->name, path, length) == 0 && !field->name[length])
			return path[length] ? decoder_find(field->parts, path + length + 1) : field;
	}
	return NULL;
}
