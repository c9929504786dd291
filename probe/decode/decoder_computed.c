/*
 * The decoder of a tree that probe computes itself. Its variables and texts become inputs, each
 * with a decoder of its own, and the operations stay:
 *
 *     both(less(0, load(p + 8)), match(string at p))      both(less(0, input 0), match(input 1))
 *
 * An input shares its read with a field that has the same, so the two cannot disagree.
 */
#include "dwarf/values/arithmetic.h"
#include "probe/decode/decoder_builder.h"

struct split {
	struct builder builder;
	GPtrArray *inputs;
	GError **error;
};

/* Takes over `decoder`, which may be NULL. */
static struct value *add_input(struct split *split, struct decoder *decoder)
{
	if (!decoder)
		return NULL;
	for (guint i = 0; decoder_has_own_read(decoder) && i < split->inputs->len; i++) {
		const struct decoder *known = split->inputs->pdata[i];

		if (known->form == decoder->form && known->read == decoder->read &&
		    known->type == decoder->type) {
			decoder_free(decoder);
			return value_input(i);
		}
	}
	g_ptr_array_add(split->inputs, decoder);
	return value_input(split->inputs->len - 1);
}

static struct read read_of(const struct value *number)
{
	struct read read = { READ_NUMBER, number, .size = sizeof(uint64_t), .is_hidden = true };

	if (number->type && arithmetic_is_number(number->type)) {
		read.size = number->type->size;
		read.is_signed = number->type->is_signed && arithmetic_is_integer(number->type);
	} else if (number->kind == VALUE_LOAD && number->size) {
		read.size = MIN(number->size, read.size);
	}
	return read;
}

static bool is_input(const struct split *split, const struct value *tree)
{
	struct read read = read_of(tree);

	if (tree->kind == VALUE_OPERATION || tree->kind == VALUE_BITS)
		return tree->type && !arithmetic_is_truth(tree) && !split->builder.walks &&
		       read_find(split->builder.reader, &read) >= 0;
	return tree->kind != VALUE_CONSTANT && tree->kind != VALUE_UNKNOWN &&
	       tree->kind != VALUE_MATCH;
}

static struct value *number_input(struct split *split, const struct value *number)
{
	struct read read = read_of(number);
	struct decoder decoder = { .form = DECODE_NUMBER,
				   .kind = read.is_signed ? HIT_VALUE_SIGNED : HIT_VALUE_UNSIGNED,
				   .size = read.size };

	if (number->kind == VALUE_PARTNER || number->kind == VALUE_LENT)
		return add_input(split, decoder_build(&split->builder, number, split->error));
	return add_input(split, decoder_with_read(&split->builder, decoder, read, split->error));
}

static struct value *text_input(struct split *split, const struct value *text)
{
	return add_input(split, decoder_build(&split->builder, text, split->error));
}

static struct value *split_tree(struct split *split, const struct value *tree)
{
	const struct value *narrow = value_unextended(tree);

	/* A reading comes extended. */
	if (narrow && is_input(split, narrow))
		return number_input(split, narrow);
	if (is_input(split, tree))
		return number_input(split, tree);
	if (!tree->left)
		return value_ref(tree);

	struct value *(*operand)(struct split *, const struct value *) =
		tree->kind == VALUE_MATCH ? text_input : split_tree;
	g_autoptr(value) left = operand(split, tree->left);
	struct value *right = left && tree->right ? operand(split, tree->right) : NULL;

	if (!left || (tree->right && !right))
		return NULL;
	return value_with_operands(tree, g_steal_pointer(&left), right);
}

struct decoder *decoder_build_computed(struct builder *builder, struct decoder number,
				       const struct value *tree, GError **error)
{
	g_autoptr(decoder) computed = decoder_new(number);
	struct split split = { *builder, computed->parts = decoder_array(), error };

	split.builder.is_operand = true;
	split.builder.is_pretty = false;
	computed->form = DECODE_COMPUTED;
	computed->tree = split_tree(&split, tree);
	return computed->tree ? g_steal_pointer(&computed) : NULL;
}
