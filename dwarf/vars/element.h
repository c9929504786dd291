/* Elements and slices whose place is known only at the hit: `rows[n]`, `buf[0:len]`. */
#pragma once

#include "dwarf/lang/language.h"

/*
 * Of an array, a pointer or a language's sequence. All is borrowed, and the bounds are 64-bit
 * numbers. Where the object knows its length, an index past that is a failed read, and a slice ends
 * there. The results are typed, and possibly unavailable.
 */
struct value *element_at(const struct machine *machine, const struct value *object,
			 const struct value *index, GError **error);
struct value *element_slice(const struct machine *machine, const struct value *object,
			    const struct value *first, const struct value *last, GError **error);
/* `$len(object)`: how many there are, also of a map and behind pointers. */
struct value *element_count(const struct machine *machine, const struct value *object,
			    GError **error);
