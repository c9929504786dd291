/* Printing a stack: for people, as JSON, and for flame graph tools. */
#pragma once

#include "probe/base/json.h"
#include "probe/hit/stack.h"

/* Whether the text has files, lines and inlined calls, as with --pretty. At first it has not. */
void backtrace_show_source(bool is_shown);
/* A line for each frame, the innermost first, and a last one if the stack is cut. */
void backtrace_append_text(GString *out, const struct stack *stack);
/* A new array of the frames. It does not say whether the stack is cut. */
json_object *backtrace_json(const struct stack *stack);
/* `main;handle;lookup`, without a newline. Stacks that differ only in their lines look the same. */
void backtrace_append_folded(GString *out, const struct stack *stack);
