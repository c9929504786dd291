#include "probe/typing/terms.h"

#include "dwarf/vars/conversion.h"
#include "dwarf/vars/element.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/member.h"
#include "dwarf/vars/passed.h"
#include "probe/typing/comparison.h"
#include "probe/typing/fetches.h"
#include "probe/typing/names.h"
#include "probe/typing/steps.h"
#include "probe/typing/variants.h"

static const struct operand *operand_of(struct typing *typing, const struct term *term,
					GError **error);

/* For a question, which leaves no trace in the surroundings. They are copied to `untouched`. */
static struct typing trial_at(const struct typing_place *place, GPtrArray *operands,
			      struct surroundings *untouched)
{
	struct typing typing = { *place, .operands = operands };

	if (place->surroundings) {
		*untouched = *place->surroundings;
		typing.place.surroundings = untouched;
	}
	return typing;
}

bool terms_is_value(const char *name, const void *place)
{
	g_autoptr(GPtrArray) operands = operand_array();
	struct surroundings untouched;
	struct typing typing = trial_at(place, operands, &untouched);
	g_autoptr(GError) error = NULL;

	return names_find(&typing, name, &error) || error->code != FAILURE_NOT_FOUND;
}

bool terms_takes_word(const struct expression *expression, const struct term *left,
		      const char *word, const void *place)
{
	g_autoptr(GPtrArray) operands = operand_array();
	struct surroundings untouched;
	struct typing typing = trial_at(place, operands, &untouched);

	typing.expression = expression;

	const struct operand *operand = operand_of(&typing, left, NULL);

	return operand && comparison_takes_word(&typing, operand, word, true);
}

/* What `term` was when the call began. */
static const struct operand *at_entry(struct typing *typing, const struct term *term,
				      GError **error)
{
	const struct site *site = typing->place.site;
	g_autoptr(value) obstacle = passed_obstacle(site);
	struct typing earlier = *typing;

	if (!site->function) {
		g_set_error(error, FAILURE, FAILURE_NOT_FOUND,
			    "the entry of the call is not known for this event");
		return NULL;
	}
	if (typing->place.is_pending)
		return operand_of(typing, term, error);
	earlier.place.site = site->entry ?: site;
	earlier.place.surroundings = NULL;
	earlier.needs_return = earlier.is_condition = false;

	struct operand *found = (struct operand *)operand_of(&earlier, term, error);

	typing->failed_at = earlier.failed_at;
	if (found && typing->place.surroundings)
		typing->place.surroundings->has_own_name = true;
	if (!found || obstacle)
		return found ? operand_new(typing, (struct operand){ .value = value_typed(
									     value_ref(obstacle),
									     found->value->type) })
			     : NULL;
	found->is_partners |= !frame_is_at_entry(site);
	return found;
}

/*
 * A string that was passed by value is the function's own to change or free. At the return, its
 * length as it was passed would not fit its bytes. So all of it is taken at the entry.
 */
const struct operand *terms_whole(struct typing *typing, const struct term *term, GError **error)
{
	const struct operand *found = operand_of(typing, term, error);

	return found && passed_owns_memory(typing->place.site, found->value)
		       ? at_entry(typing, term, error)
		       : found;
}

static struct value *as_number(struct typing *typing, const struct term *term,
			       const struct operand *operand, GError **error)
{
	struct value *number = variants_number(typing, operand);

	if (number)
		return number;

	g_autofree char *text = expression_text_of(typing->expression, term);
	g_autofree char *type = operand_type_name(operand);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "'%s' is %s, and no number of at most 64 bits",
		    text, type);
	typing->failed_at = term;
	return NULL;
}

static struct value *number_of(struct typing *typing, const struct term *term,
			       const struct operand **operand, GError **error)
{
	*operand = operand_of(typing, term, error);
	return *operand ? as_number(typing, term, *operand, error) : NULL;
}

/* The ends of a slice do not wrap round, so that `buf[0:len - 1]` of no bytes is empty. */
static struct value *bound_of(struct typing *typing, const struct term *term, bool is_of_slice,
			      GError **error)
{
	const struct term *offset = term->operands[1];
	bool is_sum = term->operator_kind == OPERATOR_ADD;
	const struct operand *operand;

	if (is_of_slice && term->kind == TERM_BINARY &&
	    (is_sum || term->operator_kind == OPERATOR_SUBTRACT) && offset->kind == TERM_NUMBER &&
	    !offset->literal.is_real) {
		struct value *base = bound_of(typing, term->operands[0], true, error);

		return base ? value_add(base, (int64_t)(is_sum ? offset->literal.number
							       : -offset->literal.number))
			    : NULL;
	}

	g_autoptr(value) number = number_of(typing, term, &operand, error);
	g_autofree char *text = expression_text_of(typing->expression, term);

	if (number && !arithmetic_is_integer(number->type)) {
		g_autofree char *type = type_name(number->type);

		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "the index '%s' is not an integer, but %s", text, type);
		typing->failed_at = term;
		return NULL;
	}
	if (number && number->kind == VALUE_UNAVAILABLE)
		return value_unavailable("needs '%s', which %s", text, number->reason);
	return number ? value_extended(number) : NULL;
}

static const struct operand *elements_of(struct typing *typing, const struct term *term,
					 GError **error)
{
	const struct operand *object = terms_whole(typing, term->operands[0], error);
	bool is_slice = term->kind == TERM_SLICE;

	if (!object)
		return NULL;

	/* The other probe reads the elements, so it has to have the index too. */
	struct typing here = *typing;
	bool looks_ahead = here.place.surroundings && here.place.surroundings->looks_ahead;

	if (object->is_partners && !looks_ahead) {
		here.place.site = here.place.site->entry;
		here.place.surroundings = NULL;
	}

	g_autoptr(value) start = bound_of(&here, term->operands[1], is_slice, error);
	g_autoptr(value) end =
		start && is_slice ? bound_of(&here, term->operands[2], true, error) : NULL;

	typing->failed_at = here.failed_at;
	typing->needs_return = here.needs_return;
	if (!start || (is_slice && !end)) {
		if (object->is_partners && !looks_ahead)
			failure_hint(
				error,
				"that is read at the entry, since the function may change or free what it owns");
		return NULL;
	}
	if (object->is_partners && looks_ahead && (is_slice || start->kind != VALUE_CONSTANT)) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "a call's result takes only a constant index here");
		return NULL;
	}
	return steps_elements(typing, object, start, end, error);
}

static const struct operand *member_of(struct typing *typing, const struct term *term,
				       GError **error)
{
	const struct term *left = term->operands[0];
	const struct operand *object = operand_of(typing, left, error);
	const struct operand *global =
		!object && left->kind == TERM_NAME
			? names_find_in_package(typing, left->text, term->text)
			: NULL;

	if (!global)
		return object ? steps_member(typing, object, term->text, error) : NULL;
	g_clear_error(error);
	typing->failed_at = NULL;
	return global;
}

static const struct operand *computed(struct typing *typing, struct value *value,
				      const struct operand *left, const struct operand *right)
{
	return operand_new(typing, (struct operand){ value, .is_carried = left->is_carried ||
									  right->is_carried });
}

static const struct operand *address_of(struct typing *typing, const struct term *term,
					GError **error)
{
	const struct operand *object = operand_of(typing, term, error);
	const struct operand *function =
		!object && term->kind == TERM_NAME ? names_find_function(typing, term->text) : NULL;

	if (function) {
		g_clear_error(error);
		typing->failed_at = NULL;
		return function;
	}

	g_autoptr(value) referent =
		object ? member_referent(operand_machine(typing), object->value) : NULL;

	return referent ? operand_derived(
				  typing, object,
				  access_address(operand_machine(typing), referent, referent->type))
			: NULL;
}

static const struct operand *unary_of(struct typing *typing, const struct term *term,
				      GError **error)
{
	enum operator_kind kind = term->operator_kind;
	const struct operand *operand;

	if (kind == OPERATOR_NOT)
		return operand_new(typing, (struct operand){ terms_truth(typing, term, error),
							     .is_carried = true });
	if (kind == OPERATOR_ADDRESS)
		return address_of(typing, term->operands[0], error);
	if (kind == OPERATOR_DEREFERENCE) {
		operand = terms_whole(typing, term->operands[0], error);
		return operand ? steps_target(typing, operand, error) : NULL;
	}

	g_autoptr(value) number = number_of(typing, term->operands[0], &operand, error);
	struct operand *result =
		number ? (struct operand *)computed(typing, arithmetic_unary(kind, number), operand,
						    operand)
		       : NULL;

	if (number && !result) {
		g_autofree char *type = type_name(number->type);

		g_set_error(error, FAILURE, FAILURE_REFUSED, "'%s' cannot be applied to %s",
			    expression_operator_text(kind), type);
	} else if (result && operand->is_literal && kind != OPERATOR_COMPLEMENT) {
		result->is_literal = true;
		result->is_negative =
			number->number && operand->is_negative != (kind == OPERATOR_NEGATE);
	}
	return result;
}

static const struct operand *arithmetic_of(struct typing *typing, const struct term *term,
					   GError **error)
{
	const struct operand *left, *right;
	g_autoptr(value) first = number_of(typing, term->operands[0], &left, error);
	g_autoptr(value) second =
		first ? number_of(typing, term->operands[1], &right, error) : NULL;

	if (!second)
		return NULL;

	struct value *result = arithmetic_binary(term->operator_kind, first, second);

	if (result)
		return computed(typing, result, left, right);

	g_autofree char *first_type = type_name(first->type);
	g_autofree char *second_type = type_name(second->type);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "'%s' cannot be applied to %s and %s",
		    expression_operator_text(term->operator_kind), first_type, second_type);
	return NULL;
}

static const struct operand *right_side_of(struct typing *typing, const struct term *term,
					   const struct operand *left, GError **error)
{
	const struct term *right = term->operands[1];
	bool is_name = right && right->kind == TERM_NAME;
	const char *word = term->text ?: is_name ? right->text : NULL;

	if (!right)
		return operand_of_text(typing, word, true);
	/* This spares the search for a meaning, which for a word that has none is a long one. */
	if (word && !left->text && comparison_takes_word(typing, left, word, true))
		return operand_of_text(typing, word, true);

	g_autoptr(GError) cause = NULL;
	const struct operand *found = terms_whole(typing, right, &cause);

	if (!found && word && !left->text && cause->code == FAILURE_NOT_FOUND) {
		if (is_name && left->value->type->kind == TYPE_POINTER)
			found = names_find_function(typing, word);
		if (!found && comparison_takes_word(typing, left, word, false))
			found = operand_of_text(typing, word, true);
	}
	if (found)
		typing->failed_at = NULL;
	if (!found && is_name && cause->code == FAILURE_NOT_FOUND)
		comparison_hint_word(typing, left, word, &cause);
	if (!found)
		g_propagate_error(error, g_steal_pointer(&cause));
	return found;
}

static const struct operand *comparison_of(struct typing *typing, const struct term *term,
					   GError **error)
{
	const struct operand *left = terms_whole(typing, term->operands[0], error);
	const struct operand *right = left ? right_side_of(typing, term, left, error) : NULL;

	if (!right)
		return NULL;
	return operand_new(typing, (struct operand){ comparison_apply(typing, term->operator_kind,
								      left, right, error),
						     .is_carried = true });
}

static bool is_logical(const struct term *term)
{
	return term->kind == TERM_BINARY &&
	       (term->operator_kind == OPERATOR_BOTH || term->operator_kind == OPERATOR_EITHER);
}

static struct value *test_of(struct typing *typing, const struct term *term, GError **error)
{
	const struct operand *operand = operand_of(typing, term, error);
	struct value *is_filled = operand ? variants_is_filled(typing, operand) : NULL;
	g_autoptr(value) number =
		operand && !is_filled ? as_number(typing, term, operand, error) : NULL;

	return number ? arithmetic_is_set(number) : is_filled;
}

/*
 * A test of what this event has not got is neither true nor false, as one of a failed read is. One
 * of what it has, but cannot be read here, leaves the hit undecided.
 */
static struct value *lenient_test_of(struct typing *typing, const struct term *term, GError **error)
{
	struct surroundings *surroundings = typing->place.surroundings;
	g_autoptr(GError) cause = NULL;

	typing->needs_return = false;

	g_autoptr(value) test = test_of(typing, term, &cause);
	const char *obstacle = test ? fetches_obstacle(typing->place.site, test) : NULL;

	if (cause && cause->code == FAILURE_REFUSED) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return NULL;
	}
	if (obstacle) {
		g_autofree char *text = expression_text_of(typing->expression, term);
		g_autofree char *label = typing->place.site->function
						 ? site_label(typing->place.site)
						 : g_strdup("this event");

		cause = g_error_new(FAILURE, FAILURE_UNSUPPORTED,
				    "'%s' cannot be judged at %s: something in it %s", text, label,
				    obstacle);
	} else if (cause) {
		expression_point_at(typing->expression, g_steal_pointer(&typing->failed_at),
				    &cause);
	}
	surroundings->note(surroundings->context, term->start, cause);
	surroundings->lacks_name |= cause && cause->code == FAILURE_NOT_FOUND;
	if (cause && cause->code == FAILURE_NOT_FOUND)
		return arithmetic_truth(value_failed());
	if (cause || (typing->needs_return && typing->place.site->role == SITE_DEPARTURE))
		return arithmetic_truth(value_unknown());
	return g_steal_pointer(&test);
}

struct value *terms_truth(struct typing *typing, const struct term *term, GError **error)
{
	term = expression_ungrouped(term);
	if (!is_logical(term) && !(term->kind == TERM_UNARY && term->operator_kind == OPERATOR_NOT))
		return (typing->is_condition ? lenient_test_of : test_of)(typing, term, error);

	g_autoptr(value) left = terms_truth(typing, term->operands[0], error);

	if (left && term->kind == TERM_UNARY)
		return arithmetic_opposite(g_steal_pointer(&left));

	struct value *right = left ? terms_truth(typing, term->operands[1], error) : NULL;

	if (!right)
		return NULL;
	return arithmetic_truth(
		value_operate(term->operator_kind == OPERATOR_BOTH ? OP_BOTH : OP_EITHER,
			      g_steal_pointer(&left), right));
}

/* Arms that are no numbers, such as two texts, make a variant. */
static struct value *choice_of(struct typing *typing, const struct value *truth,
			       const struct operand *yes, const struct operand *no)
{
	struct pretty *choice = pretty_choice(value_ref(truth));

	pretty_add_case(choice, 1,
			pretty_value(operand_here(typing, yes,
						  operand_listed(yes, value_ref(yes->value)))));
	pretty_add_case(
		choice, 0,
		pretty_value(operand_here(typing, no, operand_listed(no, value_ref(no->value)))));
	return pretty_as_value(choice);
}

static const struct operand *conditional_of(struct typing *typing, const struct term *term,
					    GError **error)
{
	g_autoptr(value) truth = terms_truth(typing, term->operands[0], error);
	const struct operand *yes = truth ? terms_whole(typing, term->operands[1], error) : NULL;
	const struct operand *no = yes ? terms_whole(typing, term->operands[2], error) : NULL;

	if (!no)
		return NULL;

	g_autoptr(value) first = variants_number(typing, yes);
	g_autoptr(value) second = variants_number(typing, no);

	if (first && second)
		conversion_meet(operand_machine(typing), &first, &second);

	struct value *result = first && second ? arithmetic_choose(truth, first, second) : NULL;

	if (!first && !second)
		result = truth->kind == VALUE_UNAVAILABLE ? value_ref(truth)
							  : choice_of(typing, truth, yes, no);
	if (result)
		return computed(typing, result, yes, no);

	g_autofree char *first_type = operand_type_name(yes);
	g_autofree char *second_type = operand_type_name(no);

	g_set_error(error, FAILURE, FAILURE_REFUSED, "'?:' cannot choose between %s and %s",
		    first_type, second_type);
	return NULL;
}

/* A cast to a number takes what a variant holds or a reference refers to, and not their bytes. */
static const struct operand *cast_of(struct typing *typing, const struct term *term, GError **error)
{
	const struct site *site = typing->place.site;
	const struct operand *operand = operand_of(typing, term->operands[0], error);
	struct type *wanted = operand ? conversion_type(site, term->text, error) : NULL;
	struct value *held = NULL;

	if (!wanted)
		return NULL;
	if (wanted->kind == TYPE_BOOL)
		held = variants_is_filled(typing, operand);
	if (!held && arithmetic_is_number(wanted) && operand->value->type->kind != TYPE_ARRAY &&
	    (wanted->kind != TYPE_POINTER || !type_is_scalar(operand->value->type)) &&
	    (operand->variant || operand->value->type->language))
		held = variants_number(typing, operand);
	if (held)
		operand = computed(typing, held, operand, operand);
	return operand_derived(
		typing, operand,
		conversion_apply(site->binary->machine, operand->value, wanted, error));
}

static const struct operand *size_of(struct typing *typing, const struct term *term, GError **error)
{
	const struct operand *operand =
		term->text ? NULL : operand_of(typing, term->operands[0], error);
	struct type *type = term->text ? conversion_type(typing->place.site, term->text, error)
			    : operand  ? operand->value->type
				       : NULL;

	if (type && type->kind == TYPE_REFERENCE)
		type = type_target(type);
	if (type && !type->size) {
		g_autofree char *name = operand ? operand_type_name(operand) : type_name(type);

		g_set_error(error, FAILURE, FAILURE_REFUSED, "the size of %s is not known", name);
		return NULL;
	}
	return type ? operand_new(
			      typing,
			      (struct operand){
				      .value = value_typed(
					      value_constant(type->size),
					      arithmetic_integer_type(
						      operand_machine(typing)->word_size, false)) })
		    : NULL;
}

static const struct operand *display_of_term(struct typing *typing, const struct term *term,
					     GError **error)
{
	const struct term *inner = term->operands[0];
	bool is_user_text = typing->expression->in_user_memory && g_str_equal(term->text, "string");

	if (inner->kind == TERM_RAW)
		return names_raw(typing, inner->text, term->text, error);

	const struct operand *object = terms_whole(typing, inner, error);

	return object ? steps_display(typing, object, is_user_text ? "ustring" : term->text, error)
		      : NULL;
}

/* A number is kept, and then is one like any other: what it points to is read later. */
static const struct operand *kept_from_entry(struct typing *typing, const struct term *term,
					     GError **error)
{
	const struct operand *found = at_entry(typing, term, error);

	if (!found || !found->is_partners || found->walk ||
	    !arithmetic_is_number(found->value->type) || found->value->type->kind == TYPE_REFERENCE)
		return found;
	return operand_new(typing, (struct operand){ operand_number_here(typing, found,
									 value_ref(found->value)),
						     .is_bare_word = found->is_bare_word });
}

static const struct operand *dispatch(struct typing *typing, const struct term *term,
				      GError **error)
{
	const struct operand *inner;

	switch (term->kind) {
	case TERM_NAME:
		return names_find(typing, term->text, error);
	case TERM_NUMBER:
	case TERM_QUOTED:
		return names_literal(typing, term);
	case TERM_RAW:
		return names_raw(typing, term->text, NULL, error);
	case TERM_GROUP:
		return operand_of(typing, term->operands[0], error);
	case TERM_MEMBER:
		return member_of(typing, term, error);
	case TERM_INDEX:
	case TERM_SLICE:
		return elements_of(typing, term, error);
	case TERM_UNARY:
		return unary_of(typing, term, error);
	case TERM_BINARY:
		if (is_logical(term))
			return operand_new(typing,
					   (struct operand){ terms_truth(typing, term, error),
							     .is_carried = true });
		return (term->operator_kind >= OPERATOR_EQUAL ? comparison_of
							      : arithmetic_of)(typing, term, error);
	case TERM_CONDITIONAL:
		return conditional_of(typing, term, error);
	case TERM_CAST:
		return cast_of(typing, term, error);
	case TERM_SIZE:
		return size_of(typing, term, error);
	case TERM_DISPLAY:
		return display_of_term(typing, term, error);
	case TERM_LENGTH:
		inner = operand_of(typing, term->operands[0], error);
		return inner ? operand_derived(
				       typing, inner,
				       element_count(operand_machine(typing), inner->value, error))
			     : NULL;
	case TERM_LIST:
		inner = operand_of(typing, term->operands[0], error);
		return inner ? steps_list(typing, inner, term, error) : NULL;
	case TERM_AT_ENTRY:
		return kept_from_entry(typing, term->operands[0], error);
	}
	return NULL;
}

static const struct operand *operand_of(struct typing *typing, const struct term *term,
					GError **error)
{
	struct surroundings *surroundings = typing->place.surroundings;
	struct value *lent =
		surroundings && surroundings->borrow ? surroundings->borrow(typing, term) : NULL;

	if (lent) {
		surroundings->has_own_name = true;
		return operand_new(typing, (struct operand){ lent, .is_carried = true });
	}

	const struct operand *operand = dispatch(typing, term, error);

	if (!operand && !typing->failed_at)
		typing->failed_at = term;
	return operand;
}
