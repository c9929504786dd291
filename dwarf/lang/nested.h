/*
 * Recognising a library's type by the members that the debug info gives it.
 *
 * `paths` lists the ways in which releases of the libraries have kept one thing, with spaces
 * between them: `_M_impl._M_start __begin_`. The first that fits counts. Each name is also looked
 * for in bases and anonymous members, and `^Name` is the base whose name starts so.
 */
#pragma once

#include "dwarf/lang/access.h"

/* These borrow `object`, which may be NULL. They return NULL if no path fits. */
struct value *nested_member(const struct machine *machine, const struct value *object,
			    const char *paths);
struct value *nested_pointer(const struct machine *machine, const struct value *object,
			     const char *paths);
/* An integer or a bool, on 64 bits. */
struct value *nested_number(const struct machine *machine, const struct value *object,
			    const char *paths);

/* In bytes; -1 if no path fits. `member`, unless NULL, gets its type. `type` may be NULL. */
int64_t nested_offset(const struct machine *machine, struct type *type, const char *paths,
		      struct type **member);
