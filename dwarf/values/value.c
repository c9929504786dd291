#include "dwarf/values/value.h"

/* DW_OP_dup lets a short expression stand for a huge tree. */
#define MAX_WEIGHT 1024

struct value *value_ref(const struct value *value)
{
	return g_rc_box_acquire((struct value *)value);
}

static void clear_value(void *data)
{
	struct value *value = data;

	g_clear_pointer(&value->left, value_unref);
	g_clear_pointer(&value->right, value_unref);
	g_clear_pointer(&value->earlier, value_unref);
	g_clear_pointer(&value->pieces, g_array_unref);
	g_bytes_unref(value->shown);
	g_free(value->reason);
}

void value_unref(struct value *value)
{
	g_rc_box_release_full(value, clear_value);
}

/* These grow only with the text of an expression, which has a limit of its own. */
static bool is_unbounded(const struct value *node)
{
	return node->kind == VALUE_SHOWN || value_is_operation(node, OP_BOTH) ||
	       value_is_operation(node, OP_EITHER) ||
	       (value_is_operation(node, OP_EQUAL) && node->right &&
		node->right->kind == VALUE_CONSTANT);
}

static struct value *make(struct value node)
{
	node.weight +=
		1 + (node.left ? node.left->weight : 0) + (node.right ? node.right->weight : 0);
	if (node.weight > MAX_WEIGHT && !is_unbounded(&node)) {
		clear_value(&node);
		node = (struct value){ .reason = g_strdup("takes too many steps to compute"),
				       .weight = 1 };
	}
	return g_rc_box_dup(sizeof(node), &node);
}

/* A private copy, for the constructors that only set a property. */
static struct value *private_copy(struct value *old)
{
	struct value *copy = g_rc_box_dup(sizeof(*old), old);

	copy->left = old->left ? value_ref(old->left) : NULL;
	copy->right = old->right ? value_ref(old->right) : NULL;
	copy->earlier = old->earlier ? value_ref(old->earlier) : NULL;
	copy->pieces = old->pieces ? g_array_ref(old->pieces) : NULL;
	copy->shown = old->shown ? g_bytes_ref(old->shown) : NULL;
	copy->reason = g_strdup(old->reason);
	value_unref(old);
	return copy;
}

struct value *value_unavailable(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *reason = g_strdup_vprintf(format, args);
	va_end(args);
	return make((struct value){ .kind = VALUE_UNAVAILABLE, .reason = reason });
}

struct value *value_register(uint64_t number)
{
	return make((struct value){ .kind = VALUE_REGISTER, .number = number });
}

struct value *value_constant(uint64_t number)
{
	return make((struct value){ .kind = VALUE_CONSTANT, .number = number });
}

struct value *value_address(uint64_t address)
{
	return make((struct value){ .kind = VALUE_ADDRESS, .number = address });
}

struct value *value_load(struct value *address, uint64_t size)
{
	if (address->kind == VALUE_UNAVAILABLE)
		return address;
	return make((struct value){ .kind = VALUE_LOAD, .left = address, .size = size });
}

bool value_is_operation(const struct value *value, enum value_operation operation)
{
	return value->kind == VALUE_OPERATION && value->operation == operation;
}

const struct value *value_base(const struct value *address)
{
	if (value_is_operation(address, OP_ADD) && address->right->kind == VALUE_CONSTANT)
		return address->left;
	return address;
}

int64_t value_offset(const struct value *address)
{
	return value_base(address) == address ? 0 : (int64_t)address->right->number;
}

struct value *value_add(struct value *base, int64_t offset)
{
	g_autoptr(value) left = base;

	if (!offset || left->kind == VALUE_UNAVAILABLE)
		return g_steal_pointer(&left);
	if (left->kind == VALUE_CONSTANT || left->kind == VALUE_ADDRESS)
		return make((struct value){ .kind = left->kind, .number = left->number + offset });
	if (left->kind == VALUE_IMPLICIT_POINTER)
		return value_implicit_pointer(value_ref(left->left), left->number + offset);
	if (left->kind == VALUE_OPERATION && left->operation == OP_ADD &&
	    left->right->kind == VALUE_CONSTANT)
		return value_add(value_ref(left->left), (int64_t)(left->right->number + offset));
	return make((struct value){ .kind = VALUE_OPERATION,
				    .operation = OP_ADD,
				    .left = g_steal_pointer(&left),
				    .right = value_constant(offset) });
}

/* The forms that the kernel can fetch: an offset, a mask of low bits and a shift. Else NULL. */
static struct value *fold_constant(enum value_operation operation, const struct value *left,
				   uint64_t number)
{
	if (operation == OP_ADD || operation == OP_SUBTRACT)
		return value_add(value_ref(left),
				 (int64_t)(operation == OP_ADD ? number : -number));
	if ((operation == OP_MULTIPLY && number == 1) || operation == OP_CHECKED)
		return value_ref(left);
	if ((operation == OP_BOTH && number) || (operation == OP_EITHER && !number))
		return value_ref(left);
	if (operation == OP_BOTH || operation == OP_EITHER)
		return value_constant(number);
	if (operation == OP_AND && number && (number & (number + 1)) == 0)
		return value_bits(value_ref(left), 0, __builtin_popcountll(number));
	if (operation == OP_SHIFT_RIGHT && number < 64)
		return value_bits(value_ref(left), number, 64 - number);
	return NULL;
}

struct value *value_operate(enum value_operation operation, struct value *left, struct value *right)
{
	g_autoptr(value) a = left;
	g_autoptr(value) b = right;
	struct value *folded = NULL;
	uint64_t result;

	if (a->kind == VALUE_UNAVAILABLE || b->kind == VALUE_UNAVAILABLE)
		return value_ref(a->kind == VALUE_UNAVAILABLE ? a : b);
	if (a->kind == VALUE_CONSTANT && b->kind == VALUE_CONSTANT)
		return operation_compute(operation, a->number, b->number, &result)
			       ? value_constant(result)
			       : value_unavailable(operation == OP_WITHIN ||
								   operation == OP_REAL_TO_INTEGER
							   ? "is out of bounds"
							   : "is computed by a division by zero");
	if (b->kind == VALUE_CONSTANT)
		folded = fold_constant(operation, a, b->number);
	else if (a->kind == VALUE_CONSTANT && (operation == OP_ADD || operation == OP_AND ||
					       operation == OP_BOTH || operation == OP_EITHER))
		folded = fold_constant(operation, b, a->number);
	return folded
		       ?: make((struct value){ .kind = VALUE_OPERATION,
					       .operation = operation,
					       .left = value_ref(a),
					       .right = value_ref(b) });
}

struct value *value_bits(struct value *whole, uint64_t shift, uint64_t width)
{
	g_autoptr(value) left = whole;

	if (left->kind == VALUE_UNAVAILABLE || (shift == 0 && width == 64))
		return g_steal_pointer(&left);
	if (!width || width > 64 || shift > 64 - width)
		return value_unavailable("does not fit the register that holds it");
	if (left->kind == VALUE_CONSTANT)
		return value_constant(left->number >> shift & ((1ULL << width) - 1));
	if (left->kind == VALUE_BITS && !left->is_signed && shift < left->size)
		width = MIN(width, left->size - shift);
	if (left->kind == VALUE_BITS && shift + width <= left->size)
		return value_bits(value_ref(left->left), left->number + shift, width);
	return make((struct value){ .kind = VALUE_BITS,
				    .left = g_steal_pointer(&left),
				    .number = shift,
				    .size = width });
}

struct value *value_implicit_pointer(struct value *object, uint64_t offset)
{
	if (object->kind != VALUE_LOAD)
		return make((struct value){
			.kind = VALUE_IMPLICIT_POINTER, .left = object, .number = offset });

	g_autoptr(value) in_memory = object;

	return value_add(value_ref(in_memory->left), (int64_t)offset);
}

struct value *value_slice(struct value *address, struct value *count)
{
	g_autoptr(value) left = address;
	g_autoptr(value) right = count;

	if (left->kind == VALUE_UNAVAILABLE || right->kind == VALUE_UNAVAILABLE)
		return value_ref(left->kind == VALUE_UNAVAILABLE ? left : right);
	return make((struct value){
		.kind = VALUE_SLICE, .left = value_ref(left), .right = value_ref(right) });
}

struct value *value_choose(const struct value *condition, struct value *yes, struct value *no)
{
	struct value *opposite = value_operate(OP_EQUAL, value_ref(condition), value_constant(0));

	return value_operate(OP_OR, value_operate(OP_IF, value_ref(condition), yes),
			     value_operate(OP_IF, opposite, no));
}

/* `check` is 0 where it can be read. */
static struct value *add_check(const struct value *object, const struct value *check)
{
	if (object->kind == VALUE_LOAD)
		return value_load(add_check(object->left, check), object->size);
	if (object->kind != VALUE_PIECES)
		return value_explained(
			value_operate(OP_ADD, value_ref(object), value_ref(check)),
			"is not always there, and the kernel's fetches cannot test for that");

	GArray *pieces = value_piece_array();

	for (guint i = 0; i < object->pieces->len; i++) {
		const struct piece *piece = &g_array_index(object->pieces, struct piece, i);

		value_add_piece(pieces, add_check(piece->value, check), piece->bit_size);
	}
	return value_pieces(pieces);
}

struct value *value_only_if(const struct value *object, const struct value *condition)
{
	g_autoptr(value) check = value_operate(
		OP_WITHIN, value_operate(OP_EQUAL, value_ref(condition), value_constant(0)),
		value_constant(1));

	if (condition->kind == VALUE_CONSTANT && !condition->number)
		return value_typed(value_unavailable("is never there at this place"), object->type);
	return value_typed(add_check(object, check), object->type);
}

struct value *value_cursor(unsigned number)
{
	return make((struct value){ .kind = VALUE_CURSOR, .number = number });
}

struct value *value_context(enum value_context context)
{
	return make((struct value){ .kind = VALUE_CONTEXT, .number = context });
}

struct value *value_kernel_name(const char *name)
{
	return make((struct value){ .kind = VALUE_KERNEL_NAME, .reason = g_strdup(name) });
}

struct value *value_at_entry(struct value *earlier, uint64_t size)
{
	if (earlier->kind == VALUE_UNAVAILABLE || earlier->kind == VALUE_CONSTANT)
		return earlier;
	return make((struct value){ .kind = VALUE_AT_ENTRY, .earlier = earlier, .size = size });
}

struct value *value_partner(struct value *object)
{
	if (object->kind == VALUE_UNAVAILABLE || object->kind == VALUE_CONSTANT)
		return object;
	return make(
		(struct value){ .kind = VALUE_PARTNER, .type = object->type, .earlier = object });
}

struct value *value_match(struct value *text, struct value *other, const struct automaton *pattern)
{
	g_autoptr(value) match = make((struct value){
		.kind = VALUE_MATCH, .left = text, .right = other, .pattern = pattern });

	if (match->left && match->left->kind == VALUE_UNAVAILABLE)
		return value_ref(match->left);
	if (match->right && match->right->kind == VALUE_UNAVAILABLE)
		return value_ref(match->right);
	return g_steal_pointer(&match);
}

struct value *value_shown(GBytes *shown, GArray *trees)
{
	return make((struct value){ .kind = VALUE_SHOWN, .shown = shown, .pieces = trees });
}

struct value *value_unknown(void)
{
	return make((struct value){ .kind = VALUE_UNKNOWN });
}

struct value *value_lent(unsigned number)
{
	return make((struct value){ .kind = VALUE_LENT, .number = number });
}

struct value *value_input(unsigned number)
{
	return make((struct value){ .kind = VALUE_INPUT, .number = number });
}

struct value *value_failed(void)
{
	return make((struct value){ .kind = VALUE_OPERATION,
				    .operation = OP_WITHIN,
				    .left = value_constant(0),
				    .right = value_constant(0) });
}

bool value_is_failed(const struct value *value)
{
	return value_is_operation(value, OP_WITHIN) && value->right->kind == VALUE_CONSTANT &&
	       !value->right->number;
}

struct value *value_with_operands(const struct value *node, struct value *left, struct value *right)
{
	struct value *copy = private_copy(value_ref(node));

	g_clear_pointer(&copy->left, value_unref);
	g_clear_pointer(&copy->right, value_unref);
	copy->left = left;
	copy->right = right;
	return copy;
}

struct value *value_extended(const struct value *number)
{
	uint64_t spare = 64 - 8 * MIN(number->type->size, 8);
	struct value *on_top = value_ref(number);

	if (!spare)
		return on_top;
	if (!number->type->is_signed)
		return value_bits(on_top, 0, 64 - spare);
	on_top = value_operate(OP_SHIFT_LEFT, on_top, value_constant(spare));
	return value_operate(OP_SHIFT_RIGHT_SIGNED, on_top, value_constant(spare));
}

static bool is_shift(const struct value *tree, enum value_operation operation)
{
	return value_is_operation(tree, operation) && tree->right->kind == VALUE_CONSTANT;
}

const struct value *value_unextended(const struct value *tree)
{
	const struct value *number;
	uint64_t width;
	bool is_signed = tree->kind != VALUE_BITS;

	if (tree->kind == VALUE_BITS && !tree->number && !tree->is_signed) {
		number = tree->left;
		width = tree->size;
	} else if (is_shift(tree, OP_SHIFT_RIGHT_SIGNED) && is_shift(tree->left, OP_SHIFT_LEFT) &&
		   tree->right->number == tree->left->right->number) {
		number = tree->left->left;
		width = 64 - tree->right->number;
	} else {
		return NULL;
	}
	return number->type && 8 * number->type->size == width &&
			       number->type->is_signed == is_signed
		       ? number
		       : NULL;
}

struct value *value_reversed(struct value *number, uint64_t size)
{
	g_autoptr(value) stored = number;
	struct value *reversed = value_bits(value_ref(stored), 8 * (size - 1), 8);

	for (uint64_t i = 1; i < size && size <= sizeof(uint64_t); i++)
		reversed = value_operate(
			OP_OR, reversed,
			value_operate(OP_SHIFT_LEFT,
				      value_bits(value_ref(stored), 8 * (size - 1 - i), 8),
				      value_constant(8 * i)));
	return value_explained(
		reversed,
		"is stored in the other byte order, and the kernel cannot swap bytes; --trace shows it");
}

static void clear_piece(void *data)
{
	value_unref(((struct piece *)data)->value);
}

GArray *value_piece_array(void)
{
	GArray *pieces = g_array_new(false, false, sizeof(struct piece));

	g_array_set_clear_func(pieces, clear_piece);
	return pieces;
}

void value_add_piece(GArray *pieces, struct value *value, uint64_t bit_size)
{
	struct piece piece = { value, bit_size };

	g_array_append_val(pieces, piece);
}

struct value *value_pieces(GArray *pieces)
{
	struct value node = { .kind = VALUE_PIECES, .pieces = pieces };

	for (guint i = 0; i < pieces->len && node.weight <= MAX_WEIGHT; i++)
		node.weight += g_array_index(pieces, struct piece, i).value->weight;
	return make(node);
}

struct value *value_typed(struct value *value, struct type *type)
{
	struct value *typed = private_copy(value);

	typed->type = type;
	typed->field_width = 0;
	return typed;
}

struct value *value_signed_bits(struct value *bits, uint64_t width)
{
	struct value *marked = private_copy(bits);

	if (marked->kind == VALUE_CONSTANT && width && width < 64)
		marked->number =
			(uint64_t)((int64_t)(marked->number << (64 - width)) >> (64 - width));
	marked->is_signed = marked->kind == VALUE_BITS;
	return marked;
}

struct value *value_explained(struct value *value, const char *reason)
{
	struct value *explained = private_copy(value);

	explained->reason = explained->reason ?: g_strdup(reason);
	return explained;
}

struct value *value_in_user_memory(struct value *value)
{
	struct value *marked = private_copy(value);

	if (marked->kind == VALUE_BITS && marked->left)
		marked->left = value_in_user_memory(marked->left);
	marked->in_user_memory = true;
	return marked;
}

bool value_equal(const struct value *a, const struct value *b)
{
	if (!a || !b)
		return a == b;
	if (a->kind != b->kind || a->operation != b->operation || a->number != b->number ||
	    a->size != b->size || a->is_signed != b->is_signed ||
	    a->in_user_memory != b->in_user_memory || a->pattern != b->pattern ||
	    a->shown != b->shown ||
	    (a->kind == VALUE_KERNEL_NAME && !g_str_equal(a->reason, b->reason)) ||
	    (a->pieces && a->pieces->len != b->pieces->len))
		return false;
	for (guint i = 0; a->pieces && i < a->pieces->len; i++) {
		const struct piece *first = &g_array_index(a->pieces, struct piece, i);
		const struct piece *second = &g_array_index(b->pieces, struct piece, i);

		if (first->bit_size != second->bit_size ||
		    !value_equal(first->value, second->value))
			return false;
	}
	return value_equal(a->left, b->left) && value_equal(a->right, b->right) &&
	       value_equal(a->earlier, b->earlier);
}

bool value_any(const struct value *value, bool (*test)(const struct value *node, const void *data),
	       const void *data)
{
	for (guint i = 0; value && value->pieces && i < value->pieces->len; i++)
		if (value_any(g_array_index(value->pieces, struct piece, i).value, test, data))
			return true;
	return value && (test(value, data) || value_any(value->left, test, data) ||
			 value_any(value->right, test, data));
}

static bool is_of_kind(const struct value *node, const void *kind)
{
	return node->kind == *(const enum value_kind *)kind;
}

bool value_has_kind(const struct value *value, enum value_kind kind)
{
	return value_any(value, is_of_kind, &kind);
}

static bool is_register(const struct value *node, const void *number)
{
	return node->kind == VALUE_REGISTER && node->number == *(const uint64_t *)number;
}

bool value_has_register(const struct value *value, uint64_t number)
{
	return value_any(value, is_register, &number);
}
