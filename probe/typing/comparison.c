#include "probe/typing/comparison.h"

#include "dwarf/base/closest.h"
#include "dwarf/lang/display.h"
#include "dwarf/values/errnos.h"
#include "dwarf/vars/conversion.h"
#include "probe/plan/cast.h"
#include "probe/plan/plan.h"
#include "probe/typing/variants.h"

#include <string.h>

#define MAX_NESTING 16

/* `kind` is never OPERATOR_UNEQUAL, which is the opposite of OPERATOR_EQUAL. */
struct comparison {
	struct typing *typing;
	enum operator_kind kind;
	const struct operand *right;
	unsigned nesting;
};

static bool is_char_array(struct type *type)
{
	return type->kind == TYPE_ARRAY && type_is_character(type_target(type));
}

/* NULL unless it is text by its type. */
static struct value *as_text(const struct typing *typing, const struct operand *operand)
{
	g_autoptr(value) object = operand_referent(typing, operand);
	struct type *type = object->type;

	if (type->kind == TYPE_STRING || type->display == DISPLAY_TEXT ||
	    type->display == DISPLAY_BY_KERNEL ||
	    (type->kind == TYPE_ARRAY && type->display == DISPLAY_HEX) ||
	    (is_char_array(type) && type->count && object->kind != VALUE_SLICE))
		return g_steal_pointer(&object);
	return language_text(operand_machine(typing), object);
}

/* The same beside a text, where a `char *` or any sequence of bytes can be nothing else. */
static struct value *taken_as_text(const struct typing *typing, const struct operand *operand)
{
	struct value *text = as_text(typing, operand);
	g_autoptr(value) object = operand_referent(typing, operand);

	if (text || display_of(object->type))
		return text ?: g_steal_pointer(&object);
	if (!cast_has_bytes(operand_machine(typing), object))
		return NULL;
	return cast_variable(operand_machine(typing), object,
			     typing->expression->in_user_memory ? "ustring" : "string");
}

/* Beside a pointer or another array, an array of char is its address, as in C. */
static bool is_only_text(const struct typing *typing, const struct operand *operand)
{
	g_autoptr(value) text = as_text(typing, operand);

	return text && (!is_char_array(text->type) || text->kind == VALUE_SLICE);
}

static bool shown_takes_word(struct typing *typing, const struct operand *left,
			     const struct pretty *shown, const char *word, bool has_meaning)
{
	if (shown->kind == PRETTY_VALUE)
		return comparison_takes_word(typing,
					     operand_derived(typing, left, value_ref(shown->value)),
					     word, has_meaning);
	if (shown->kind == PRETTY_WORD)
		return !has_meaning || g_str_equal(shown->title, word);
	for (guint i = 0; shown->kind == PRETTY_CHOICE && i < shown->parts->len; i++)
		if (shown_takes_word(typing, left, shown->parts->pdata[i], word, has_meaning))
			return true;
	return shown->kind == PRETTY_TEXT || shown->kind == PRETTY_NAME;
}

bool comparison_takes_word(struct typing *typing, const struct operand *left, const char *word,
			   bool has_meaning)
{
	g_autoptr(value) text = as_text(typing, left);
	g_autoptr(pretty) shown = text ? NULL : variants_of(typing, left);
	g_autoptr(value) object = operand_referent(typing, left);
	const struct display *display = display_of(object->type);
	g_autoptr(value) test = display && display->equals
					? display->equals(operand_machine(typing), object, word)
					: NULL;

	if (shown)
		return shown_takes_word(typing, left, shown, word, has_meaning);
	if (object->type->kind == TYPE_ENUM || object->type->enumerators)
		return type_enumerator_named(object->type, word);
	return text || test || (display && !has_meaning);
}

void comparison_hint_word(const struct typing *typing, const struct operand *left, const char *word,
			  GError **error)
{
	g_autoptr(value) object = operand_referent(typing, left);
	g_autofree char *type = type_name(object->type);
	struct closest *closest = closest_new(word);
	size_t count;
	const struct enumerator *all = type_enumerators(object->type, &count);

	for (size_t i = 0; i < count; i++)
		closest_offer(closest, all[i].name);
	closest_hint(closest, error);
	if (cast_has_bytes(operand_machine(typing), object))
		failure_hint(error, "to compare a %s with text, put that in quotes", type);
	else if (!count)
		failure_hint(error, "nor is it text, since the left side is a number, of type %s",
			     type);
}

/* Takes over both, which are on 64 bits. `less` is the operation that orders them. */
static struct value *order(enum operator_kind kind, enum value_operation less, struct value *left,
			   struct value *right)
{
	bool is_real = less == OP_REAL_LESS;

	if (kind == OPERATOR_EQUAL)
		return value_operate(is_real ? OP_REAL_EQUAL : OP_EQUAL, left, right);
	if (kind == OPERATOR_GREATER || kind == OPERATOR_AT_LEAST)
		return order(kind == OPERATOR_GREATER ? OPERATOR_LESS : OPERATOR_AT_MOST, less,
			     right, left);
	if (kind == OPERATOR_LESS)
		return value_operate(less, left, right);
	return is_real ? value_operate(OP_REAL_AT_MOST, left, right)
		       : arithmetic_opposite(value_operate(less, right, left));
}

/* For a number that is always on one side of the other, if it can be read at all. */
static struct value *foregone(enum operator_kind kind, bool is_less, const struct value *number)
{
	return value_operate(
		OP_CHECKED, order(kind, OP_LESS, value_constant(!is_less), value_constant(is_less)),
		value_ref(number));
}

static struct value *with_literal(enum operator_kind kind, const struct operand *left,
				  const struct value *number, const struct operand *right,
				  GError **error)
{
	g_autoptr(value) literal =
		value_typed(value_ref(right->value),
			    type_integer(right->value->type->size, right->is_negative));
	g_autoptr(value) wide = value_extended(literal);
	uint64_t bound = wide->number, size = number->type->size;
	bool asks_for_sign = right->is_negative ||
			     (!bound && (kind == OPERATOR_LESS || kind == OPERATOR_AT_LEAST));

	/* An int of -1 is 0xffffffff in a 64-bit register, so its sign takes a size. */
	if (asks_for_sign && left->is_bare_word && size > sizeof(int)) {
		g_set_error(
			error, FAILURE, FAILURE_REFUSED,
			"that asks whether a register is negative, but nothing says how many of its bits count\n"
			"record it with :s32 for an int, or :s64 for a long or a pointer");
		return NULL;
	}
	if (!asks_for_sign && !number->type->is_signed)
		return order(kind, OP_BELOW, value_extended(number), value_constant(bound));
	if (!right->is_negative && bound > INT64_MAX)
		return foregone(kind, true, number);

	g_autoptr(value) with_sign = value_typed(value_ref(number), type_integer(size, true));

	if (number->type->kind != TYPE_POINTER)
		return order(kind, OP_LESS,
			     value_extended(number->type->is_signed ? number : with_sign),
			     value_constant(bound));
	if ((int64_t)bound < -ERRNOS_MAX)
		return foregone(kind, false, number);
	/* This wraps the error codes round, to below all other pointers. */
	return order(kind, OP_BELOW, value_add(value_extended(with_sign), ERRNOS_MAX),
		     value_constant(bound + ERRNOS_MAX));
}

static void warn_of_byte_order(const struct typing *typing, const struct value *number,
			       const struct value *other)
{
	const char *name = number->type->name ?: "";

	if (other->kind == VALUE_CONSTANT && other->number &&
	    !operand_machine(typing)->big_endian &&
	    g_strv_contains((const char *const[]){ "__be16", "__be32", "__be64", NULL }, name))
		plan_add_warning(
			typing->place.warnings,
			g_strdup_printf(
				"'%s' compares a %s, which is in network order, with a number\n"
				"give it :be16, :be32 or :be64 for its value, or :ipv4 for an address",
				typing->expression->source, name));
}

static struct value *refuse_types(struct comparison job, const struct operand *left, GError **error)
{
	g_autofree char *first = operand_type_name(left);
	g_autofree char *second = job.right->text ? g_strdup_printf("'%s'", job.right->text)
						  : operand_type_name(job.right);
	g_autoptr(value) object = operand_referent(job.typing, left);
	struct type *type = object->type;

	g_set_error(error, FAILURE, FAILURE_REFUSED, "%s%s cannot be %s %s", first,
		    arithmetic_is_number(type) && !left->walk ? ", which is a number," : "",
		    job.kind == OPERATOR_MATCHES ? "matched to" : "compared with", second);
	if (type->kind == TYPE_POINTER && job.right->text)
		failure_hint(error, "to compare text, give it the type :string");
	else if (type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY)
		failure_hint(error, "name a member or an element");
	return NULL;
}

static struct value *compare_numbers(struct comparison job, const struct operand *left,
				     GError **error)
{
	g_autoptr(value) first = variants_number(job.typing, left);
	g_autoptr(value) second = variants_number(job.typing, job.right);

	if (!first || !second || job.kind == OPERATOR_MATCHES)
		return refuse_types(job, left, error);
	warn_of_byte_order(job.typing, first, second);
	conversion_meet(operand_machine(job.typing), &first, &second);

	struct type *type = arithmetic_common_type(first, second);

	if (type->kind != TYPE_FLOAT && job.right->is_literal && !left->is_literal)
		return with_literal(job.kind, left, first, job.right, error);
	if (first->type->kind == TYPE_FLOAT && job.right->is_literal)
		type = arithmetic_real_type(first->type->size);

	enum value_operation less = type->is_signed ? OP_LESS : OP_BELOW;

	return order(job.kind, type->kind == TYPE_FLOAT ? OP_REAL_LESS : less,
		     arithmetic_widened(first, type), arithmetic_widened(second, type));
}

/* `mode == RUNNING`, also in quotes. NULL if the text names nothing of that type. */
static const struct operand *named_number(struct typing *typing, struct type *type,
					  const char *text)
{
	const struct enumerator *named = type_enumerator_named(type, text);
	bool is_true = g_str_equal(text, "true");

	if (!named && (type->kind != TYPE_BOOL || (!is_true && !g_str_equal(text, "false"))))
		return NULL;
	return operand_new(
		typing,
		(struct operand){ .value = value_typed(
					  value_constant(named ? named->number : is_true), type) });
}

/* Takes over `text`, which is derived from `left`. */
static struct value *compare_text(struct comparison job, const struct operand *left,
				  struct value *text, GError **error)
{
	g_autoptr(value) subject = operand_here(job.typing, left, text);
	struct value *other = job.right->text || job.kind != OPERATOR_EQUAL
				      ? NULL
				      : taken_as_text(job.typing, job.right);

	if (job.kind != OPERATOR_EQUAL && job.kind != OPERATOR_MATCHES) {
		g_set_error(error, FAILURE, FAILURE_REFUSED, "text has no order\nuse ==, != or ~");
		return NULL;
	}
	if (other)
		return value_match(g_steal_pointer(&subject),
				   operand_here(job.typing, job.right, other), NULL);
	if (!job.right->text)
		return refuse_types(job, left, error);
	return value_match(g_steal_pointer(&subject), NULL,
			   automaton_of(job.right->text, job.kind == OPERATOR_MATCHES));
}

/* It compares the number, so that the kernel can. */
static struct value *compare_label(struct comparison job, const struct operand *left,
				   const struct value *object, GError **error)
{
	const struct display *display = display_of(object->type);
	struct value *test = display->equals(operand_machine(job.typing), object, job.right->text);

	if (test)
		return operand_number_here(job.typing, left, arithmetic_truth(test));
	g_set_error(error, FAILURE, FAILURE_REFUSED, "'%s' is nothing that ':%s' shows",
		    job.right->text, display->name);
	return NULL;
}

static struct value *compare(struct comparison job, const struct operand *left, GError **error);

static struct value *compare_shown(struct comparison job, const struct operand *left,
				   const struct pretty *shown, GError **error);

static void list_words(const struct pretty *choice, GString *words)
{
	for (guint i = 0; i < choice->parts->len; i++) {
		const struct pretty *each = choice->parts->pdata[i];

		if (each->kind == PRETTY_CHOICE)
			list_words(each, words);
		else if (each->kind == PRETTY_WORD)
			g_string_append_printf(words, "%s%s", words->len ? ", " : "", each->title);
	}
}

/* One of the guards holds, so this is the result for that part. It has to suit one of them. */
static struct value *compare_choice(struct comparison job, const struct operand *left,
				    const struct pretty *choice, GError **error)
{
	g_autoptr(value) any = value_constant(0);
	g_autoptr(GString) words = g_string_new(NULL);
	bool suits_any = false, has_default = false;

	for (guint i = 0; i < choice->parts->len; i++) {
		const struct pretty *each = choice->parts->pdata[i];
		g_autoptr(value) result = compare_shown(job, left, each, NULL);

		suits_any |= result && !value_is_failed(result);
		has_default |= each->is_default;
		if (!result)
			result = job.kind == OPERATOR_EQUAL ? value_constant(0) : value_failed();
		any = value_operate(
			OP_EITHER, any,
			value_operate(OP_BOTH, variants_guard(job.typing, left, choice, each),
				      result->kind == VALUE_UNAVAILABLE ? value_unknown()
									: value_ref(result)));
	}
	if (!has_default)
		any = value_operate(OP_EITHER, any,
				    value_operate(OP_BOTH,
						  variants_guard(job.typing, left, choice, NULL),
						  value_failed()));
	if (suits_any)
		return g_steal_pointer(&any);
	refuse_types(job, left, error);
	list_words(choice, words);
	if (words->len)
		failure_hint(error, "or test whether it is one of: %s", words->str);
	return NULL;
}

/* A name that it has not is refused, since that is more likely a slip. */
static struct value *compare_word(struct comparison job, const struct operand *left,
				  const char *title, GError **error)
{
	const char *text = job.right->text;

	if (text && job.kind == OPERATOR_MATCHES)
		return value_constant(
			automaton_match(automaton_of(text, true),
					(struct bytes){ (const uint8_t *)title, strlen(title) },
					false) == AUTOMATON_MATCHES);
	if (text && job.kind == OPERATOR_EQUAL && g_str_equal(text, title))
		return value_constant(1);
	return refuse_types(job, left, error);
}

static struct value *compare_shown(struct comparison job, const struct operand *left,
				   const struct pretty *shown, GError **error)
{
	switch (job.nesting++ < MAX_NESTING ? shown->kind : PRETTY_RECORD) {
	case PRETTY_VALUE:
		if (value_is_failed(shown->value))
			return value_failed();
		if (shown->value->kind == VALUE_UNAVAILABLE)
			return value_ref(shown->value);
		return compare(job, operand_derived(job.typing, left, value_ref(shown->value)),
			       error);
	case PRETTY_CHOICE:
		return compare_choice(job, left, shown, error);
	case PRETTY_WORD:
		return compare_word(job, left, shown->title, error);
	case PRETTY_TEXT:
	case PRETTY_NAME:
		return compare_text(job, left, pretty_as_value(pretty_copy(shown)), error);
	default:
		return refuse_types(job, left, error);
	}
}

/* A Go slice is nil if its pointer is. NULL for anything else. */
static const struct operand *pointer_of_slice(struct comparison job, const struct operand *left)
{
	g_auto(sequence) slice = { 0 };

	if (job.right->value->kind != VALUE_CONSTANT ||
	    job.right->value->type->kind != TYPE_POINTER ||
	    !language_sequence(operand_machine(job.typing), left->value, &slice) || slice.is_text ||
	    slice.is_class)
		return NULL;
	return operand_derived(job.typing, left, value_ref(slice.data));
}

static struct value *compare(struct comparison job, const struct operand *left, GError **error)
{
	struct typing *typing = job.typing;
	g_autoptr(value) object = operand_referent(typing, left);
	const struct display *display = display_of(object->type);
	const char *word = job.right->text;

	if (left->walk || job.right->walk)
		return refuse_types(job, left, error);
	if (!left->variant && word && display && display->equals && job.kind == OPERATOR_EQUAL)
		return compare_label(job, left, object, error);

	bool is_of_text = word || is_only_text(typing, left) || is_only_text(typing, job.right);
	struct value *text = is_of_text && !left->variant ? taken_as_text(typing, left) : NULL;

	if (text)
		return compare_text(job, left, text, error);
	left = pointer_of_slice(job, left) ?: left;

	g_autoptr(pretty) shown = variants_of(typing, left);

	if (shown)
		return compare_shown(job, left, shown, error);
	if (word)
		job.right = named_number(typing, object->type, word) ?: job.right;
	return compare_numbers(job, left, error);
}

static enum operator_kind mirrored(enum operator_kind kind)
{
	static const enum operator_kind mirrors[] = {
		[OPERATOR_EQUAL] = OPERATOR_EQUAL,	[OPERATOR_LESS] = OPERATOR_GREATER,
		[OPERATOR_AT_MOST] = OPERATOR_AT_LEAST, [OPERATOR_GREATER] = OPERATOR_LESS,
		[OPERATOR_AT_LEAST] = OPERATOR_AT_MOST,
	};

	return mirrors[kind];
}

/* The rules look for a literal on the right. */
static struct value *compare_either_way(struct typing *typing, enum operator_kind kind,
					const struct operand *left, const struct operand *right,
					GError **error)
{
	if (kind != OPERATOR_MATCHES && (left->is_literal || left->text) && !right->is_literal &&
	    !right->text)
		return compare((struct comparison){ typing, mirrored(kind), left, 0 }, right,
			       error);
	return compare((struct comparison){ typing, kind, right, 0 }, left, error);
}

struct value *comparison_apply(struct typing *typing, enum operator_kind kind,
			       const struct operand *left, const struct operand *right,
			       GError **error)
{
	struct value *truth;

	/* As in the kernel's filters, a leading `!` turns a pattern round. */
	if (kind == OPERATOR_UNEQUAL ||
	    (kind == OPERATOR_MATCHES && right->text && *right->text == '!')) {
		truth = kind == OPERATOR_UNEQUAL
				? compare_either_way(typing, OPERATOR_EQUAL, left, right, error)
				: compare_either_way(
					  typing, kind, left,
					  operand_of_text(typing, right->text + 1, false), error);
		return truth ? arithmetic_opposite(truth) : NULL;
	}
	truth = compare_either_way(typing, kind, left, right, error);
	return truth ? arithmetic_truth(truth) : NULL;
}
