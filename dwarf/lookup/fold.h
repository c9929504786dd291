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
/* The name of a function other than that of `own` that has this body too, or NULL. */
char *fold_partner(struct function *function, const struct symbol *own);
/*
 * mold leaves no symbol of a function that it has folded into another, only a DIE like that of one
 * that nobody calls. This says whether there is one with as much code as `function`.
 */
bool fold_may_hide_another(struct function *function);
/* Either of those. */
bool fold_is_shared(struct function *function);
/* Fails if one of `copies` is folded with another function; with `force`, only warns in `notes`. */
bool fold_check(const GPtrArray *copies, bool force, GPtrArray *notes, GError **error);
/* `credit (or debit)`. Without a `partner`, just the name. */
char *fold_shown_name(const char *name, const char *partner);
