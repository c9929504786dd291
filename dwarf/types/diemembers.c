#include "dwarf/types/diemembers.h"

struct job {
	struct binary *binary;
	diemembers_typer type_of;
	GArray *members;
};

static bool read_byte_offset(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	/* libdw gives a plain number as this operation, too. */
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops[0].atom != DW_OP_plus_uconst)
		return dwarf_whatform(&attribute) == DW_FORM_implicit_const &&
		       dwarf_formudata(&attribute, offset) == 0;
	*offset = ops[0].number;
	return true;
}

/*
 * gcc and clang both find a virtual base, from the object's address, with
 *     DW_OP_dup; DW_OP_deref; N; DW_OP_minus; DW_OP_deref; DW_OP_plus
 * This gives -N, or 0 for any other expression.
 */
static int64_t read_vtable_slot(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_data_member_location, &attribute), &ops,
			      &count) ||
	    count != 6 || ops[0].atom != DW_OP_dup || ops[1].atom != DW_OP_deref ||
	    ops[3].atom != DW_OP_minus || ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return 0;
	if (ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31)
		return DW_OP_lit0 - ops[2].atom;
	return ops[2].atom >= DW_OP_const1u && ops[2].atom <= DW_OP_consts ? (int64_t)-ops[2].number
									   : 0;
}

static uint64_t bit_offset_of(struct binary *binary, Dwarf_Die *die, const struct member *member,
			      uint64_t byte_offset)
{
	if (dwarf_hasattr(die, DW_AT_data_bit_offset))
		return die_number(die, DW_AT_data_bit_offset);
	if (!dwarf_hasattr(die, DW_AT_bit_offset))
		return 8 * byte_offset;

	/* The older form counts from the top of a storage unit, and is negative when packed. */
	uint64_t from_top = die_number(die, DW_AT_bit_offset);
	uint64_t unit = 8 * (die_number(die, DW_AT_byte_size) ?: member->type->size);

	return 8 * byte_offset +
	       (binary->machine->big_endian ? from_top : unit - from_top - member->bit_size);
}

static void add_variant_member(const struct job *job, Dwarf_Die *die, struct member member)
{
	uint64_t offset;

	if (!read_byte_offset(die, &offset))
		return;
	member.name = member.kind == MEMBER_VARIANT ? die_name(die) : NULL;
	member.type = job->type_of(job->binary, die);
	member.bit_offset = 8 * offset;
	g_array_append_val(job->members, member);
}

/* A discriminant of 128 bits is a block. False for one that does not fit in 63 of them. */
static bool read_discriminant(const struct job *job, Dwarf_Die *variant, uint64_t *number)
{
	const struct machine *machine = job->binary->machine;
	Dwarf_Attribute attribute;
	Dwarf_Block block;

	*number = 0;
	if (!dwarf_attr(variant, DW_AT_discr_value, &attribute) ||
	    !dwarf_formudata(&attribute, number))
		return !dwarf_hasattr(variant, DW_AT_discr_list);
	if (dwarf_formblock(&attribute, &block) || block.length != 2 * sizeof(*number))
		return false;
	*number = machine_read(machine, block.data + sizeof(*number) * machine->big_endian,
			       sizeof(*number));
	return *number <= INT64_MAX &&
	       !machine_read(machine, block.data + sizeof(*number) * !machine->big_endian,
			     sizeof(*number));
}

/*
 * rustc describes an enum as a variant part, in which each variant is a struct as large as the
 * whole. Where the discriminant is kept in values that a field cannot have, such as a null
 * pointer, the variant with that field has none of its own.
 */
static void add_variants(const struct job *job, Dwarf_Die *part)
{
	Dwarf_Die discriminant;
	uint64_t number;

	die_for_each_child(variant, part)
		if (!read_discriminant(job, &variant, &number))
			return;
	if (die_follow(part, DW_AT_discr, &discriminant))
		add_variant_member(job, &discriminant,
				   (struct member){ .kind = MEMBER_DISCRIMINANT });
	die_for_each_child(variant, part) {
		struct member member = { .kind = MEMBER_VARIANT,
					 .is_default =
						 !dwarf_hasattr(&variant, DW_AT_discr_value) };
		Dwarf_Die payload;

		read_discriminant(job, &variant, &member.discriminant);
		if (dwarf_tag(&variant) == DW_TAG_variant && dwarf_child(&variant, &payload) == 0 &&
		    die_name(&payload))
			add_variant_member(job, &payload, member);
	}
}

bool diemembers_has_variants(Dwarf_Die *die)
{
	die_for_each_child(child, die)
		if (dwarf_tag(&child) == DW_TAG_variant_part)
			return true;
	return false;
}

GArray *diemembers_read(struct binary *binary, Dwarf_Die *die, bool with_variants,
			diemembers_typer type_of)
{
	GArray *members = g_array_new(false, false, sizeof(struct member));

	die_for_each_child(child, die) {
		int tag = dwarf_tag(&child);
		uint64_t byte_offset;

		if (tag == DW_TAG_variant_part && with_variants)
			add_variants(&(struct job){ binary, type_of, members }, &child);
		if (tag != DW_TAG_member && tag != DW_TAG_inheritance && tag != DW_TAG_variable)
			continue;

		struct member member = { .kind = tag == DW_TAG_inheritance ? MEMBER_BASE
									   : MEMBER_FIELD,
					 .name = die_name(&child),
					 .type = type_of(binary, &child),
					 .alignment = die_number(&child, DW_AT_alignment),
					 .bit_size = MIN(die_number(&child, DW_AT_bit_size), 128),
					 .origin = child.addr };

		if (tag == DW_TAG_variable || die_flag(&child, DW_AT_declaration))
			member.kind = MEMBER_STATIC;
		else if (!read_byte_offset(&child, &byte_offset))
			member.kind = MEMBER_VIRTUAL_BASE;
		else
			member.bit_offset = bit_offset_of(binary, &child, &member, byte_offset);
		if (member.kind == MEMBER_VIRTUAL_BASE)
			member.vtable_slot = read_vtable_slot(&child);
		g_array_append_val(members, member);
	}
	return members;
}
