/*
 * rustc makes two functions of an `async fn f`. One is called `f`, and only packs the arguments
 * into a future. The other, `f::{async_fn#0}`, has the body, and runs each time that the future is
 * polled. Of the first, optimised code mostly has no trace.
 */
#pragma once

#include "dwarf/binary/die.h"

#define ASYNC_POLL_NAME "{async_fn#0}"

bool async_is_poll(Dwarf_Die *die);
/* From the symbol of a poll, the name of its function. */
char *async_function_name(const char *symbol);
/*
 * Marks those of these function_instances as continuing that do not stand for a call. Where `f` is
 * not out of line, a call begins with the first poll.
 */
void async_choose_entries(GPtrArray *copies);
