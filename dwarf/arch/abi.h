/* Where a platform's C calling convention puts arguments and results. None of these is typed. */
#pragma once

#include "dwarf/arch/machine.h"

/* The last parameter of `call`, at the function's entry. */
struct value *abi_parameter(const struct machine *machine, const struct signature *call);
/* What a function returns, as it returns. */
struct value *abi_result(const struct machine *machine, struct type *result);

/*
 * For a table's `place_parameter`, what all conventions share: scalars of a word or less take
 * `registers` in order, and then, with `spills`, a word of the stack each.
 */
struct value *abi_place_word(const struct machine *machine, const struct signature *call,
			     struct bytes registers, bool spills);
/* The same in the table's `arguments`, unless a struct result may take the first of them. */
struct value *abi_place_in_registers(const struct machine *machine, const struct signature *call);

#define ABI_MAX_PARTS 256 /* a type from a damaged file may hold itself */

/* What holds for a member or a base holds for the whole. */
enum type_passing abi_passing(struct type *type);

/* An unmarked struct may be packed, so its alignment is known only to lie between two. */
struct alignment {
	uint64_t least, most;
};

/* With `of_members`, what the struct itself asks for does not count. */
struct alignment abi_alignment(struct type *type, bool of_members);

/* How far the arguments so far reach into the caller's stack. */
struct argument_stack {
	uint64_t size;
	bool is_unknown;
};

/* The place of the next, at a function's entry. NULL if that is not known. */
struct value *abi_push(const struct machine *machine, struct argument_stack *stack, uint64_t size,
		       struct alignment alignment);
/* Takes over the place of an object's address, which may be NULL. */
struct value *abi_by_address(struct value *pointer, const struct type *type);
uint64_t abi_align_up(uint64_t offset, uint64_t alignment);
