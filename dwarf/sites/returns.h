/*
 * The sites that fire once when a function returns. The kernel's return probe replaces the return
 * address, which kills a program that then unwinds or moves its stack. Where that can happen, the
 * function's return instructions are probed in its place.
 */
#pragma once

#include "dwarf/lookup/instances.h"
#include "dwarf/sites/site.h"

/* Whether the kernel's return probe is harmless in this function, and fires once a call. */
bool returns_can_hijack(struct function *function);
/* Appends the sites of one out-of-line copy to `sites`. */
bool returns_add_sites(const struct function_instance *copy, bool hijack, GPtrArray *sites,
		       GError **error);
