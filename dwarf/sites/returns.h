/*
 * The sites that fire once when a function returns. There are three kinds:
 *
 *     f:  test %edi,%edi
 *         jns 1f
 *         ret          SITE_EXIT: an ordinary probe, which changes nothing in the program
 *     1:  jmp g        SITE_TAIL_CALL notes the stack pointer; or SITE_RETURN
 *     g:  ...
 *         ret          SITE_TAIL_EXIT: it is f that returns if the stack pointer is one noted
 *
 * SITE_RETURN is the kernel's return probe. It works wherever the stack is as a call left it, so at
 * the entry and at a tail call, and needs to know nothing of the callee. But it replaces the return
 * address, which some programs do not survive: see return_hazards.h.
 *
 * A trace takes return instructions, and the kernel's probe only where a tail call cannot be
 * followed. A probe that stays in the kernel cannot follow any, so it is the kernel's return probe
 * unless there is a hazard.
 */
#pragma once

#include "dwarf/sites/return_method.h"
#include "dwarf/sites/site.h"

/* Appends the sites of one function's out-of-line `instances` to `sites`, and warnings to `notes`.
 */
bool returns_add_sites(const GPtrArray *instances, struct return_options options, GPtrArray *sites,
		       GPtrArray *notes, GError **error);
/* Whether the kernel's return probe would find a return address here, that stays put. `function`
 * may be NULL. */
bool returns_has_return_address(struct binary *binary, struct function *function, uint64_t address);
