#include "dwarf/arch/x86_operand.h"

#define REX_INDEX 2
#define REX_BASE 1

/* The part of an instruction that names one operand: a ModR/M byte, with what it calls for. */
struct encoding {
	const struct machine *machine;
	uint8_t rex;
	const uint8_t *modrm;
	size_t length;
	uint64_t end; /* the address of the next instruction */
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

/* `jmp *%rax`, `call *8(%rax)` or `jmp *8(%rax,%rdx,8)`: a REX prefix, ff, and the operand. */
struct value *x86_operand_destination(const struct machine *machine, struct bytes code,
				      uint64_t address)
{
	uint8_t rex = code.size && code.data[0] >> 4 == 4 ? code.data[0] : 0;
	size_t start = rex ? 2 : 1;

	if (code.size <= start || code.data[start - 1] != 0xff)
		return NULL;

	size_t length = x86_operand_length(code.data + start, code.size - start);
	struct encoding parts = { machine, rex, code.data + start, length,
				  address + start + length };

	if (length > code.size - start)
		return NULL;
	if (parts.modrm[0] >> 6 == 3)
		return register_in(&parts, parts.modrm[0], REX_BASE);
	return value_load(address_of(&parts), machine->word_size);
}
