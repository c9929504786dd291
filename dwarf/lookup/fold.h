/* Different functions that the compiler or the linker gave one body, because their code is equal.
 */
#pragma once

#include "dwarf/lookup/function_instance.h"

/* Whether the user means the function of this symbol, too, by the name that found `copy`. */
typedef bool (*fold_judge)(const struct function_instance *copy, const struct symbol *symbol,
			   void *data);

/* Sets `folded_with` in each of `copies` whose entry is also that of a function that is not meant.
 */
void fold_mark(struct binary *binary, GPtrArray *copies, fold_judge is_meant, void *data);
/* Whether another function has been folded into this one, or the reverse. */
bool fold_is_shared(struct function *function);
/* Fails if one of `copies` is folded with another function; with `force`, only warns in `notes`. */
bool fold_check(const GPtrArray *copies, bool force, GPtrArray *notes, GError **error);
