#include "dwarf/values/operation.h"

#include <glib.h>
#include <math.h>

union real {
	uint64_t bits;
	double real;
};

union single {
	uint32_t bits;
	float real;
};

uint64_t operation_bits_of(double real)
{
	return (union real){ .real = isnan(real) ? NAN : real }.bits;
}

double operation_real_of(uint64_t bits)
{
	return (union real){ .bits = bits }.real;
}

static bool compute_real(enum value_operation operation, uint64_t left, uint64_t right,
			 uint64_t *result)
{
	double a = operation_real_of(left), b = operation_real_of(right);

	switch (operation) {
	case OP_REAL_ADD:
		*result = operation_bits_of(a + b);
		break;
	case OP_REAL_SUBTRACT:
		*result = operation_bits_of(a - b);
		break;
	case OP_REAL_MULTIPLY:
		*result = operation_bits_of(a * b);
		break;
	case OP_REAL_DIVIDE:
		if (b == 0)
			return false;
		*result = operation_bits_of(a / b);
		break;
	case OP_REAL_EQUAL:
		*result = a == b;
		break;
	case OP_REAL_LESS:
		*result = a < b;
		break;
	case OP_REAL_AT_MOST:
		*result = a <= b;
		break;
	case OP_REAL_FROM_SIGNED:
		*result = operation_bits_of((double)(int64_t)left);
		break;
	case OP_REAL_FROM_UNSIGNED:
		*result = operation_bits_of((double)left);
		break;
	case OP_REAL_FROM_SINGLE:
		*result = operation_bits_of((union single){ .bits = (uint32_t)left }.real);
		break;
	case OP_REAL_TO_SINGLE:
		*result = (union single){ .real = isnan(a) ? NAN : (float)a }.bits;
		break;
	default:
		if (!(a >= -0x1p63 && a < 0x1p64))
			return false;
		*result = a < 0 ? (uint64_t)(int64_t)a : (uint64_t)a;
	}
	return true;
}

bool operation_compute(enum value_operation operation, uint64_t left, uint64_t right,
		       uint64_t *result)
{
	switch (operation) {
	case OP_ADD:
		*result = left + right;
		break;
	case OP_SUBTRACT:
		*result = left - right;
		break;
	case OP_MULTIPLY:
		*result = left * right;
		break;
	case OP_DIVIDE:
		if (!right)
			return false;
		*result = right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
		break;
	case OP_MODULO:
		if (!right)
			return false;
		*result = left % right;
		break;
	case OP_DIVIDE_UNSIGNED:
		if (!right)
			return false;
		*result = left / right;
		break;
	case OP_REMAINDER:
		if (!right)
			return false;
		*result = right == UINT64_MAX ? 0 : (uint64_t)((int64_t)left % (int64_t)right);
		break;
	case OP_AND:
	case OP_BOTH:
		*result = left & right;
		break;
	case OP_OR:
	case OP_EITHER:
		*result = left | right;
		break;
	case OP_XOR:
		*result = left ^ right;
		break;
	case OP_SHIFT_LEFT:
		*result = right < 64 ? left << right : 0;
		break;
	case OP_SHIFT_RIGHT:
		*result = right < 64 ? left >> right : 0;
		break;
	case OP_SHIFT_RIGHT_SIGNED:
		*result = (uint64_t)((int64_t)left >> MIN(right, 63));
		break;
	case OP_EQUAL:
		*result = left == right;
		break;
	case OP_WITHIN:
		*result = left;
		return left < right;
	case OP_IF:
		*result = left ? right : 0;
		break;
	case OP_CHECKED:
		*result = left;
		break;
	case OP_LESS:
		*result = (int64_t)left < (int64_t)right;
		break;
	case OP_BELOW:
		*result = left < right;
		break;
	default:
		return compute_real(operation, left, right, result);
	}
	return true;
}
