/*
 * The sites by which a trace sees each call of a function end, without touching a return address.
 * A `ret` takes an ordinary probe. A tail call is followed into its callee by a note, which is kept
 * under the call's position on the stack (probe/plan/note.h):
 *
 *     f:  test %edi,%edi
 *         jns 1f
 *         ret          SITE_EXIT
 *     1:  jmp g        SITE_TAIL_CALL makes the note
 *     g:  ...
 *         ret          SITE_TAIL_EXIT: it is f that returns, if there is a note to take
 *
 * An exception or longjmp() that leaves g leaves the note too, and the next call of g at that
 * position would take it. Unless g is proved to do neither, the note is therefore handed on at each
 * step, and is "in flight" between a jump and its target:
 *
 *     1:  jmp g        SITE_TAIL_CALL makes a note that is in flight
 *     g:  push %rbx    SITE_TAIL_ENTRY turns that into a plain one, or else drops any plain one
 *         ...
 *         jmp h        SITE_TAIL_JUMP puts the plain one in flight again
 *
 * A jump that leads to unknown code, or back to f, is a SITE_DEPARTURE: see landings.h.
 */
#pragma once

#include "dwarf/code/exits.h"
#include "dwarf/lookup/function_instance.h"
#include "dwarf/sites/site.h"

/*
 * Appends the sites for the `exits` of `instance`, which is among `instances`. On failure it
 * appends none, and the error completes "it ...".
 */
bool tail_calls_add_sites(const struct function_instance *instance, const GPtrArray *instances,
			  const GArray *exits, GPtrArray *sites, GError **error);
/* Appends a site on one of the instance's exits, or in code that one leads to. Likewise. */
struct site *tail_calls_add_site(const struct function_instance *instance, enum site_role role,
				 const struct exit *exit, GPtrArray *sites, GError **error);
/* Sets such an error for a jump that is not watched, and returns false. */
bool tail_calls_refuse(const struct exit *jump, GError **error);
