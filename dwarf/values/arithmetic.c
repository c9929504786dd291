#include "dwarf/values/arithmetic.h"

#define INT_SIZE 4U

struct type *arithmetic_integer_type(unsigned size, bool is_signed)
{
#define INTEGER(text, bytes, sign)                                                                 \
	{                                                                                          \
		.kind = TYPE_INTEGER, .name = (text), .size = (bytes), .is_signed = (sign)         \
	}
	static struct type types[2][2] = {
		{ INTEGER("unsigned int", 4, false), INTEGER("int", 4, true) },
		{ INTEGER("unsigned long", 8, false), INTEGER("long", 8, true) },
	};
#undef INTEGER

	return &types[size > INT_SIZE][is_signed];
}

struct type *arithmetic_real_type(unsigned size)
{
	static struct type types[] = {
		{ .kind = TYPE_FLOAT, .name = "float", .size = sizeof(float) },
		{ .kind = TYPE_FLOAT, .name = "double", .size = sizeof(double) }
	};

	return &types[size > sizeof(float)];
}

struct type *arithmetic_int(void)
{
	return arithmetic_integer_type(INT_SIZE, true);
}

bool arithmetic_is_number(const struct type *type)
{
	if (type->kind == TYPE_FLOAT)
		return type->size == sizeof(float) || type->size == sizeof(double);
	return type_is_scalar(type) && type->size && type->size <= sizeof(uint64_t);
}

static bool is_pointer(const struct value *number)
{
	return number->type->kind == TYPE_POINTER || number->type->kind == TYPE_REFERENCE;
}

static bool is_real(const struct value *number)
{
	return number->type->kind == TYPE_FLOAT;
}

bool arithmetic_is_integer(const struct type *type)
{
	return arithmetic_is_number(type) &&
	       (type->kind == TYPE_INTEGER || type->kind == TYPE_BOOL || type->kind == TYPE_ENUM);
}

static struct type *promoted_type(const struct value *number)
{
	const struct type *type = number->type;

	if (is_real(number))
		return arithmetic_real_type(type->size);
	if (type->size < INT_SIZE || (number->field_width && number->field_width < 8 * INT_SIZE))
		return arithmetic_int();
	return arithmetic_integer_type(type->size, type->is_signed);
}

struct type *arithmetic_common_type(const struct value *left, const struct value *right)
{
	struct type *first = promoted_type(left), *second = promoted_type(right);

	if (is_real(left) != is_real(right))
		return is_real(left) ? first : second;
	if (first->size != second->size)
		return first->size > second->size ? first : second;
	return first->is_signed ? second : first;
}

static struct value *convert_real(enum value_operation conversion, struct value *operand)
{
	return value_operate(conversion, operand, value_constant(0));
}

static struct value *as_double(const struct value *number)
{
	if (!is_real(number))
		return convert_real(number->type->is_signed ? OP_REAL_FROM_SIGNED
							    : OP_REAL_FROM_UNSIGNED,
				    value_extended(number));
	if (number->type->size == sizeof(float))
		return convert_real(OP_REAL_FROM_SINGLE, value_ref(number));
	return value_ref(number);
}

/* Takes over a double. */
static struct value *rounded_to(struct value *real, struct type *type)
{
	return value_typed(
		type->size == sizeof(float) ? convert_real(OP_REAL_TO_SINGLE, real) : real, type);
}

struct value *arithmetic_convert(const struct value *number, struct type *type)
{
	const struct type *own = number->type;

	if (type->kind == TYPE_BOOL)
		return value_typed(arithmetic_is_set(number), type);
	if (type->kind == TYPE_FLOAT && (!is_real(number) || own->size != type->size))
		return rounded_to(as_double(number), type);
	if (is_real(number) && type->kind != TYPE_FLOAT)
		return value_typed(convert_real(OP_REAL_TO_INTEGER, as_double(number)), type);
	return value_typed(type->size > own->size ? value_extended(number) : value_ref(number),
			   type);
}

/* Whether every number of the first type is one of the second too. */
static bool fits(const struct type *own, const struct type *type)
{
	if (own->is_signed == type->is_signed)
		return own->size <= type->size;
	return type->is_signed && own->size < type->size;
}

struct value *arithmetic_widened(const struct value *number, struct type *type)
{
	if (!is_real(number) && type->kind != TYPE_FLOAT && fits(number->type, type))
		return value_extended(number);

	g_autoptr(value) converted = arithmetic_convert(number, type);

	return is_real(converted) ? as_double(converted) : value_extended(converted);
}

struct value *arithmetic_truth(struct value *tree)
{
	return value_typed(tree, arithmetic_int());
}

bool arithmetic_is_truth(const struct value *tree)
{
	switch (tree->kind == VALUE_OPERATION ? tree->operation : OP_ADD) {
	case OP_EQUAL:
	case OP_LESS:
	case OP_BELOW:
	case OP_BOTH:
	case OP_EITHER:
	case OP_REAL_EQUAL:
	case OP_REAL_LESS:
	case OP_REAL_AT_MOST:
		return true;
	default:
		return tree->kind == VALUE_MATCH || tree->kind == VALUE_UNKNOWN ||
		       value_is_failed(tree);
	}
}

bool arithmetic_is_opposite(const struct value *tree)
{
	return value_is_operation(tree, OP_EQUAL) && tree->right->kind == VALUE_CONSTANT &&
	       !tree->right->number && arithmetic_is_truth(tree->left);
}

struct value *arithmetic_opposite(struct value *truth)
{
	return arithmetic_truth(value_operate(OP_EQUAL, truth, value_constant(0)));
}

struct value *arithmetic_is_set(const struct value *number)
{
	if (arithmetic_is_truth(number))
		return arithmetic_truth(value_ref(number));
	if (is_real(number))
		return arithmetic_opposite(
			value_operate(OP_REAL_EQUAL, as_double(number), value_constant(0)));
	return arithmetic_opposite(
		value_operate(OP_EQUAL, value_extended(number), value_constant(0)));
}

struct value *arithmetic_unary(enum operator_kind kind, const struct value *number)
{
	struct type *type = promoted_type(number);

	if (is_pointer(number) || (is_real(number) && kind == OPERATOR_COMPLEMENT))
		return NULL;

	struct value *operand = arithmetic_convert(number, type);

	if (kind == OPERATOR_COMPLEMENT)
		operand = value_operate(OP_XOR, operand, value_constant(UINT64_MAX));
	else if (kind == OPERATOR_NEGATE && is_real(number))
		operand = value_operate(OP_XOR, operand,
					value_constant(1ULL << (8 * type->size - 1)));
	else if (kind == OPERATOR_NEGATE)
		operand = value_operate(OP_SUBTRACT, value_constant(0), operand);
	return value_typed(operand, type);
}

/* As in GNU C, a pointer to void or to a function steps by bytes. 0 where it is not known. */
static uint64_t step_of(const struct value *pointer)
{
	const struct type *target = type_target(pointer->type);

	return target->kind == TYPE_VOID || target->kind == TYPE_FUNCTION ? 1 : target->size;
}

static struct value *distance(const struct value *left, const struct value *right)
{
	struct type *type = arithmetic_integer_type(left->type->size, true);
	g_autoptr(value) bytes =
		value_typed(value_operate(OP_SUBTRACT, value_ref(left), value_ref(right)), type);

	if (step_of(left) != step_of(right))
		return NULL;
	if (step_of(left) == 1)
		return g_steal_pointer(&bytes);
	return value_typed(
		value_operate(OP_DIVIDE, value_extended(bytes), value_constant(step_of(left))),
		type);
}

static struct value *on_pointer(enum operator_kind kind, const struct value *pointer,
				const struct value *other)
{
	if ((kind != OPERATOR_ADD && kind != OPERATOR_SUBTRACT) || is_real(other) ||
	    !step_of(pointer))
		return NULL;
	if (is_pointer(other))
		return kind == OPERATOR_SUBTRACT ? distance(pointer, other) : NULL;

	struct value *bytes =
		value_operate(OP_MULTIPLY, value_extended(other), value_constant(step_of(pointer)));

	return value_typed(value_operate(kind == OPERATOR_ADD ? OP_ADD : OP_SUBTRACT,
					 value_ref(pointer), bytes),
			   pointer->type);
}

/* A float is computed as a double and rounded, which for these four gives the same. */
static struct value *on_reals(enum operator_kind kind, const struct value *left,
			      const struct value *right)
{
	static const enum value_operation operations[] = {
		[OPERATOR_ADD] = OP_REAL_ADD,
		[OPERATOR_SUBTRACT] = OP_REAL_SUBTRACT,
		[OPERATOR_MULTIPLY] = OP_REAL_MULTIPLY,
		[OPERATOR_DIVIDE] = OP_REAL_DIVIDE,
	};
	struct type *type = arithmetic_common_type(left, right);

	if (kind >= G_N_ELEMENTS(operations))
		return NULL;
	return rounded_to(value_operate(operations[kind], arithmetic_widened(left, type),
					arithmetic_widened(right, type)),
			  type);
}

static struct value *on_integers(enum operator_kind kind, const struct value *left,
				 const struct value *right)
{
	/* The second is for a signed type. Where they differ, the upper bits matter. */
	static const enum value_operation operations[][2] = {
		[OPERATOR_ADD] = { OP_ADD, OP_ADD },
		[OPERATOR_SUBTRACT] = { OP_SUBTRACT, OP_SUBTRACT },
		[OPERATOR_MULTIPLY] = { OP_MULTIPLY, OP_MULTIPLY },
		[OPERATOR_DIVIDE] = { OP_DIVIDE_UNSIGNED, OP_DIVIDE },
		[OPERATOR_REMAINDER] = { OP_MODULO, OP_REMAINDER },
		[OPERATOR_AND] = { OP_AND, OP_AND },
		[OPERATOR_OR] = { OP_OR, OP_OR },
		[OPERATOR_XOR] = { OP_XOR, OP_XOR },
		[OPERATOR_SHIFT_LEFT] = { OP_SHIFT_LEFT, OP_SHIFT_LEFT },
		[OPERATOR_SHIFT_RIGHT] = { OP_SHIFT_RIGHT, OP_SHIFT_RIGHT_SIGNED },
	};
	bool is_shift = kind == OPERATOR_SHIFT_LEFT || kind == OPERATOR_SHIFT_RIGHT;
	struct type *type = is_shift ? promoted_type(left) : arithmetic_common_type(left, right);
	struct value *(*prepare)(const struct value *, struct type *) =
		operations[kind][false] == operations[kind][true] ? arithmetic_convert
								  : arithmetic_widened;

	return value_typed(value_operate(operations[kind][type->is_signed], prepare(left, type),
					 is_shift ? value_extended(right) : prepare(right, type)),
			   type);
}

/* It fails at the hit and not now, since it may be in an arm that is never taken. */
static bool divides_by_zero(enum operator_kind kind, const struct value *left,
			    const struct value *right)
{
	g_autoptr(value) is_set = arithmetic_is_set(right);

	return (kind == OPERATOR_DIVIDE || kind == OPERATOR_REMAINDER) &&
	       left->kind == VALUE_CONSTANT && is_set->kind == VALUE_CONSTANT && !is_set->number;
}

struct value *arithmetic_binary(enum operator_kind kind, const struct value *left,
				const struct value *right)
{
	/* C has no `pointer & 7`, but it can mean only one thing. */
	if (kind == OPERATOR_AND && !is_real(left) && !is_real(right))
		return on_integers(kind, left, right);
	if (is_pointer(left))
		return on_pointer(kind, left, right);
	if (is_pointer(right))
		return kind == OPERATOR_ADD ? on_pointer(kind, right, left) : NULL;
	if (divides_by_zero(kind, left, right))
		return value_typed(value_failed(), arithmetic_common_type(left, right));
	if (is_real(left) || is_real(right))
		return on_reals(kind, left, right);
	return on_integers(kind, left, right);
}

struct value *arithmetic_choose(const struct value *truth, const struct value *yes,
				const struct value *no)
{
	struct type *type = arithmetic_common_type(yes, no);

	if ((is_pointer(yes) || is_pointer(no)) && type->kind == TYPE_FLOAT)
		return NULL;
	if (is_pointer(no) && (!is_pointer(yes) || type_target(yes->type)->kind == TYPE_VOID))
		type = no->type;
	else if (is_pointer(yes) || (yes->type == no->type && yes->type->size >= INT_SIZE &&
				     !yes->field_width && !no->field_width))
		type = yes->type;
	return value_typed(
		value_choose(truth, arithmetic_convert(yes, type), arithmetic_convert(no, type)),
		type);
}
