/* Printing a stack: for people, as JSON, and for flame graph tools. */
#pragma once

#include "probe/base/json.h"
#include "probe/hit/hit.h"

/*
 * A line for each frame, the innermost first, and a last one if the stack is cut. `with_source`
 * adds files, lines and inlined calls.
 */
void backtrace_append_text(GString *out, const struct stack *stack, bool with_source);
/* ` at reload (config.c:88)`, or without a line its symbol and file. */
void backtrace_append_place(GString *out, const struct frame *frame);
json_object *backtrace_frame_json(const struct frame *frame);
/* A new array of the frames. It does not say whether the stack is cut. */
json_object *backtrace_json(const struct stack *stack);
/* `main;handle;lookup`, without a newline. Stacks that differ only in their lines look the same. */
void backtrace_append_folded(GString *out, const struct stack *stack);
