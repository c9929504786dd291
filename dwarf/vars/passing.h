/*
 * Where a function's parameters are at its entry. Two witnesses can tell: the calling convention,
 * and the code, which is seen to copy each parameter to the place that the debug info gives for
 * later.
 *
 *     mov %esi,0xc(%rsp)       DW_OP_fbreg +12, for the whole function
 *
 * Where the convention is certain, it is believed unless the code contradicts it for some
 * parameter, as under gcc's ms_abi. Where the optimiser may have changed it, the two must agree.
 */
#pragma once

#include "dwarf/vars/variable_array.h"

/* Typed. NULL unless its place is known so. */
struct value *passing_place(struct function *function, Dwarf_Die *parameter);
/* Whether it is passed by its address, and the debug info gives it the place of that pointer. */
bool passing_describes_pointer(struct function *function, Dwarf_Die *parameter);
/* Whether the code or the debug info shows some parameter to come in that register. */
bool passing_takes_register(struct function *function, unsigned reg);
/* Whether the place that the debug info gives at the entry is one that the caller has filled. */
bool passing_is_described(struct function *function, Dwarf_Die *parameter);
bool passing_has_parameters(struct function *function);
/* Whether the code takes some parameter from another place than the convention's. */
bool passing_is_contradicted(struct function *function);
/* Whether the caller can have filled it. It goes by the registers at the entry. */
bool passing_is_callers_memory(const struct machine *machine, const struct value *memory);
/* Whether its callers are all known to LLVM, which may then have changed its signature unmarked. */
bool passing_is_llvm_internal(struct function *function);
/* Of struct variable: its named parameters, where the convention alone puts them. */
GPtrArray *passing_by_convention(struct function *function);
