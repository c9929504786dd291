/*
 * The names that a tracepoint's own print format has for the values of one field. Of
 *
 *     print fmt: "location=%pS reason: %s", REC->location, __print_symbolic(REC->reason, ...)
 *
 * each conversion becomes the format of an event of its own, which libtraceevent then prints.
 */
#pragma once

#include "tracefs/layout.h"

struct printfmt;

/* NULL unless the format makes text of that field, and of it alone. */
struct printfmt *printfmt_new(const struct layout *layout, struct layout_field field);
void printfmt_free(struct printfmt *format);
/* `bytes` are the field's. NULL where it has no more to say than a number. */
char *printfmt_text(const struct printfmt *format, const void *bytes);
/* Calls `take` with each name of its __print_symbolic(). They live as long as `format`. */
void printfmt_each_symbol(const struct printfmt *format,
			  void (*take)(const char *name, uint64_t number, void *context),
			  void *context);
