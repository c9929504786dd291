/*
 * The sites that fire once when a function returns.
 *
 * SITE_EXIT is an ordinary probe on a return instruction, which changes nothing in the program.
 * SITE_RETURN is the kernel's return probe. It works wherever the stack is as a call left it, so at
 * the entry and at a tail call. But it replaces the return address, which some programs do not
 * survive: see return_hazards.h.
 *
 * A trace needs no return probe, since it can watch a tail call too (tail_calls.h). A probe that
 * stays in the kernel cannot. It takes the kernel's where that is proved harmless, for the whole
 * call or else for what follows each tail call.
 */
#pragma once

#include "dwarf/sites/return_method.h"
#include "dwarf/sites/site.h"

/* Appends the sites of one function's out-of-line `instances` to `sites`, and warnings to `notes`.
 */
bool returns_add_sites(const GPtrArray *instances, struct return_options options, GPtrArray *sites,
		       GPtrArray *notes, GError **error);
/* Whether its code shows that no call of it ever comes back. */
bool returns_are_absent(struct function *function);
/* Whether the kernel's return probe would find a return address here, that stays put. `function`
 * may be NULL. */
bool returns_has_return_address(struct binary *binary, struct function *function, uint64_t address);
