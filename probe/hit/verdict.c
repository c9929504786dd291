#include "probe/hit/verdict.h"

#include "probe/plan/read.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

static enum truth truth_of(bool fact)
{
	return fact ? TRUTH_TRUE : TRUTH_FALSE;
}

/* `order` is below, at or above 0 as the field is to the operand. */
static enum truth judge_order(enum relation relation, int order)
{
	switch (relation) {
	case RELATION_EQUAL:
		return truth_of(order == 0);
	case RELATION_UNEQUAL:
		return truth_of(order != 0);
	case RELATION_AT_MOST:
		return truth_of(order <= 0);
	case RELATION_AT_LEAST:
		return truth_of(order >= 0);
	case RELATION_LESS:
		return truth_of(order < 0);
	case RELATION_GREATER:
		return truth_of(order > 0);
	default:
		return TRUTH_UNKNOWN;
	}
}

static enum truth compare_text(const struct comparison *comparison, const char *text)
{
	/* As in the kernel, a leading `!` turns a pattern round. */
	bool negated = *comparison->text == '!';

	if (comparison->relation == RELATION_MATCHES)
		return truth_of((fnmatch(comparison->text + negated, text, 0) == 0) != negated);
	return judge_order(comparison->relation, strcmp(text, comparison->text));
}

static enum truth compare_real(const struct comparison *comparison, const struct hit_value *value,
			       double real)
{
	double operand = value->is_single ? (float)comparison->real : comparison->real;

	if (isnan(real))
		return truth_of(comparison->relation == RELATION_UNEQUAL);
	return judge_order(comparison->relation, (real > operand) - (real < operand));
}

bool verdict_asks_for_sign(const struct comparison *comparison)
{
	if (!comparison->is_integer || comparison->relation == RELATION_SHARES_BITS)
		return false;
	return comparison->is_negative ||
	       (!comparison->number && comparison->relation == RELATION_LESS);
}

static bool is_taken_as_negative(const struct comparison *comparison, const struct hit_value *value)
{
	if (value->kind == HIT_VALUE_SIGNED || !verdict_asks_for_sign(comparison))
		return value->kind == HIT_VALUE_SIGNED && (int64_t)value->number < 0;

	int64_t number = (int64_t)read_extend(value->number, value->size, true);

	return number < 0 && (value->kind != HIT_VALUE_POINTER || number >= -VERDICT_MAX_ERRNO);
}

static enum truth compare_integer(const struct comparison *comparison,
				  const struct hit_value *value)
{
	uint64_t number = value->number, operand = comparison->number;
	bool is_negative = is_taken_as_negative(comparison, value);

	if (is_negative && value->kind != HIT_VALUE_SIGNED)
		number = read_extend(number, value->size, true);
	if (!comparison->is_integer && comparison->is_real)
		return compare_real(comparison, value,
				    is_negative ? (double)(int64_t)number : (double)number);
	if (!comparison->is_integer && value->kind == HIT_VALUE_BOOL)
		return compare_text(comparison, number ? "true" : "false");
	if (!comparison->is_integer)
		return compare_text(comparison, value->label ?: "");
	if (comparison->relation == RELATION_SHARES_BITS)
		return truth_of(number & operand);
	if (is_negative != comparison->is_negative)
		return judge_order(comparison->relation, is_negative ? -1 : 1);
	return judge_order(comparison->relation, (number > operand) - (number < operand));
}

/* What is one of several things at each hit, such as an optional, is simply not the others. */
static enum truth compare_unlike(const struct comparison *comparison)
{
	return comparison->relation == RELATION_EQUAL || comparison->relation == RELATION_UNEQUAL
		       ? judge_order(comparison->relation, 1)
		       : TRUTH_UNKNOWN;
}

static enum truth compare(const struct comparison *comparison, const struct hit_value *value)
{
	switch (value ? value->kind : HIT_VALUE_UNAVAILABLE) {
	case HIT_VALUE_SIGNED:
	case HIT_VALUE_UNSIGNED:
	case HIT_VALUE_HEX:
	case HIT_VALUE_POINTER:
	case HIT_VALUE_BOOL:
		return compare_integer(comparison, value);
	case HIT_VALUE_FLOAT:
		return comparison->is_real ? compare_real(comparison, value, value->real)
					   : compare_unlike(comparison);
	case HIT_VALUE_TEXT:
		return compare_text(comparison, value->text->str);
	case HIT_VALUE_WORD:
		return comparison->relation == RELATION_MATCHES || !comparison->is_real
			       ? compare_text(comparison, value->title)
			       : compare_unlike(comparison);
	case HIT_VALUE_ARRAY:
	case HIT_VALUE_STRUCT:
		return compare_unlike(comparison);
	default:
		return TRUTH_UNKNOWN;
	}
}

static enum truth judge(const struct where_node *node,
			const struct hit_value *(*find)(const char *, void *), void *context)
{
	if (node->kind == WHERE_COMPARISON)
		return compare(node->comparison, find(node->comparison->field, context));

	enum truth left = judge(node->left, find, context);

	if (node->kind == WHERE_NOT)
		return TRUTH_TRUE - left;

	enum truth right = judge(node->right, find, context);

	return node->kind == WHERE_AND ? MIN(left, right) : MAX(left, right);
}

enum truth verdict_of(const struct where *where,
		      const struct hit_value *(*find)(const char *field, void *context),
		      void *context)
{
	return judge(where_root(where), find, context);
}
