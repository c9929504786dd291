/* Functions of one name that call each other for one call in the source, which must count once. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Marks as continuing each of `copies` that only hands its call on to another of them: a
 * deleting destructor to the plain one, or an inline wrapper to the function that it checks.
 */
void forward_mark(GPtrArray *copies);
/* Removes the wrappers that Go generates for others of `copies`. Changes their order. */
void forward_drop_go_wrappers(GPtrArray *copies);

struct function;
/* Whether a thunk calls or holds one of the first `count` copies. gcc may put the bare body in it.
 */
bool forward_reaches(struct function *thunk, const GPtrArray *copies, guint count);
