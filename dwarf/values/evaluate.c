#include "dwarf/values/evaluate.h"

static enum outcome evaluate_operation(const struct value *tree, leaf_evaluator leaf,
				       const void *context, uint64_t *number)
{
	bool is_logical = tree->operation == OP_BOTH || tree->operation == OP_EITHER;
	uint64_t left = 0, right = 0, deciding = tree->operation == OP_EITHER;
	enum outcome first = evaluate_tree(tree->left, leaf, context, &left);

	*number = deciding;
	if (first == OUTCOME_KNOWN && (is_logical || tree->operation == OP_IF) && left == deciding)
		return OUTCOME_KNOWN;

	enum outcome second = evaluate_tree(tree->right, leaf, context, &right);

	if (second == OUTCOME_KNOWN && is_logical && right == deciding)
		return OUTCOME_KNOWN;
	if (first != OUTCOME_KNOWN || second != OUTCOME_KNOWN)
		return MAX(first, second);
	return operation_compute(tree->operation, left, right, number) ? OUTCOME_KNOWN
								       : OUTCOME_FAILED;
}

enum outcome evaluate_tree(const struct value *tree, leaf_evaluator leaf, const void *context,
			   uint64_t *number)
{
	uint64_t whole = 0;
	enum outcome outcome;

	switch (tree->kind) {
	case VALUE_CONSTANT:
		*number = tree->number;
		return OUTCOME_KNOWN;
	case VALUE_UNKNOWN:
		return OUTCOME_UNDECIDED;
	case VALUE_OPERATION:
		return evaluate_operation(tree, leaf, context, number);
	case VALUE_BITS:
		outcome = evaluate_tree(tree->left, leaf, context, &whole);
		operation_compute(tree->is_signed ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT,
				  whole << (64 - tree->number - tree->size), 64 - tree->size,
				  number);
		return outcome;
	default:
		return leaf(tree, context, number);
	}
}

static bool is_beyond_engines(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_MATCH || node->kind == VALUE_PARTNER ||
	       node->kind == VALUE_LENT || node->kind == VALUE_UNKNOWN;
}

bool evaluate_is_needed(const struct value *tree)
{
	return value_any(tree, is_beyond_engines, NULL);
}
