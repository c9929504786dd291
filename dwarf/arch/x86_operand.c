#include "dwarf/arch/x86_operand.h"

#define REX_WIDE 8
#define REX_REGISTER 4
#define REX_INDEX 2
#define REX_BASE 1
#define TWO_BYTES 0x0f

/* An optional REX prefix, an opcode, a ModR/M byte with what it calls for, and perhaps a number. */
struct encoding {
	const struct machine *machine;
	uint8_t rex;
	unsigned opcode;
	const uint8_t *modrm;
	size_t length; /* from `modrm` to the number */
	struct bytes rest;
	uint64_t end; /* the address of `rest` */
};

/* The length of a ModR/M byte with what it calls for, as 32-bit and 64-bit addresses have it. */
size_t x86_operand_length(const uint8_t *modrm, size_t room)
{
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_sib = mode != 3 && base == 4;

	if (has_sib && room > 1)
		base = modrm[1] & 7;
	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static struct value *encoded_register(const struct machine *machine, unsigned encoding)
{
	static const uint8_t on_x86_64[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return value_register(machine->word_size == 8 && encoding < 8 ? on_x86_64[encoding]
								      : encoding);
}

static bool split(const struct machine *machine, struct bytes code, uint64_t address,
		  struct encoding *parts)
{
	uint8_t rex =
		machine->word_size == 8 && code.size && code.data[0] >> 4 == 4 ? code.data[0] : 0;
	size_t at = rex ? 1 : 0;

	if (code.size < at + 2)
		return false;

	unsigned opcode = code.data[at++];

	if (opcode == TWO_BYTES)
		opcode = opcode << 8 | code.data[at++];

	size_t length = at < code.size ? x86_operand_length(code.data + at, code.size - at) : 1;

	if (length > code.size - at)
		return false;
	*parts = (struct encoding){ machine,
				    rex,
				    opcode,
				    code.data + at,
				    length,
				    { code.data + at + length, code.size - at - length },
				    address + at + length };
	return true;
}

static struct value *register_in(const struct encoding *parts, unsigned bits, uint8_t extension)
{
	return encoded_register(parts->machine, (parts->rex & extension ? 8 : 0) + (bits & 7));
}

/* Of an operand in memory, in an instruction that ends with it. */
static struct value *address_of(const struct encoding *parts)
{
	const uint8_t *modrm = parts->modrm;
	bool has_sib = (modrm[0] & 7) == 4;
	bool has_base = modrm[0] >> 6 != 0 || (modrm[has_sib] & 7) != 5;
	size_t offset_size = parts->length - 1 - has_sib;
	uint64_t bytes = machine_read(parts->machine, modrm + 1 + has_sib, offset_size);
	int64_t offset = offset_size == 1 ? (int8_t)bytes : (int32_t)bytes;

	if (!has_base && !has_sib)
		return value_address(parts->machine->word_size == 8 ? parts->end + offset : bytes);

	struct value *sum =
		has_base ? register_in(parts, modrm[has_sib], REX_BASE) : value_constant(0);

	if (has_sib && (parts->rex & REX_INDEX || (modrm[1] >> 3 & 7) != 4))
		sum = value_operate(OP_ADD, sum,
				    value_operate(OP_SHIFT_LEFT,
						  register_in(parts, modrm[1] >> 3, REX_INDEX),
						  value_constant(modrm[1] >> 6)));
	return value_add(sum, offset);
}

static bool is_in_register(const struct encoding *parts)
{
	return parts->modrm[0] >> 6 == 3;
}

/* The one that ModR/M names, of which only `size` bytes are sure to count. */
static struct value *operand_of(const struct encoding *parts, unsigned size)
{
	return is_in_register(parts) ? register_in(parts, parts->modrm[0], REX_BASE)
				     : value_load(address_of(parts), size);
}

/* `jmp *%rax`, `call *8(%rax)` or `jmp *8(%rax,%rdx,8)`. */
struct value *x86_operand_destination(const struct machine *machine, struct bytes code,
				      uint64_t address)
{
	struct encoding parts;

	return split(machine, code, address, &parts) && parts.opcode == 0xff
		       ? operand_of(&parts, machine->word_size)
		       : NULL;
}

/* `add`, `and` or `shl`, of a register and a number. */
static struct value *with_number(const struct encoding *parts)
{
	size_t size = parts->opcode == 0x81 ? 4 : 1;
	unsigned variant = parts->modrm[0] >> 3 & 7;
	bool is_shift = parts->opcode == 0xc1;

	if (!is_in_register(parts) || parts->rest.size < size ||
	    (variant != 4 && (variant || is_shift)))
		return NULL;

	uint64_t bytes = machine_read(parts->machine, parts->rest.data, size);
	int64_t number = size == 1 ? (int8_t)bytes : (int32_t)bytes;

	if (is_shift)
		return value_operate(OP_SHIFT_LEFT, operand_of(parts, 0),
				     value_constant(bytes & (parts->rex & REX_WIDE ? 63 : 31)));
	return value_operate(variant ? OP_AND : OP_ADD, operand_of(parts, 0),
			     value_constant(number));
}

static struct value *sign_extended(struct value *word)
{
	return value_signed_bits(value_bits(word, 0, 32), 32);
}

static struct value *result_of(const struct encoding *parts, unsigned size)
{
	g_autoptr(value) named = register_in(parts, parts->modrm[0] >> 3, REX_REGISTER);

	switch (parts->opcode) {
	case 0x01: /* add */
	case 0x03:
		return value_operate(OP_ADD, value_ref(named), operand_of(parts, size));
	case 0x63: /* movslq */
		return size == 8 ? sign_extended(operand_of(parts, 4)) : NULL;
	case 0x81:
	case 0x83:
	case 0xc1:
		return with_number(parts);
	case 0x89: /* mov */
		return value_ref(named);
	case 0x8b:
		return operand_of(parts, size);
	case 0x8d: /* lea */
		return is_in_register(parts) ? NULL : address_of(parts);
	case 0x0fb6: /* movzb. Without a prefix, four of its registers are %ah and the like. */
		return is_in_register(parts) && !parts->rex && parts->modrm[0] & 4
			       ? NULL
			       : value_bits(operand_of(parts, 1), 0, 8);
	case 0x0fb7: /* movzw */
		return value_bits(operand_of(parts, 2), 0, 16);
	default:
		return NULL;
	}
}

struct value *x86_operand_result(const struct machine *machine, struct bytes code, uint64_t address)
{
	struct encoding parts;

	/* cltq */
	if (machine->word_size == 8 && code.size >= 2 && code.data[0] == 0x48 &&
	    code.data[1] == 0x98)
		return sign_extended(value_register(machine->return_register));
	if (!split(machine, code, address, &parts))
		return NULL;

	unsigned size = parts.rex & REX_WIDE ? 8 : 4;
	struct value *result = result_of(&parts, size);

	return result && size == 4 ? value_bits(result, 0, 32) : result;
}
