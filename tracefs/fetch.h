/* The kernel's syntax for one argument: where a value is fetched from, and as which type. */
#pragma once

#include "tracefs/definition.h"

enum fetch_class {
	FETCH_NUMBER,
	FETCH_BITFIELD,
	FETCH_STRING, /* the text at the address that the fetch would load from */
	FETCH_SYMBOL_NAME, /* `symstr` */
	FETCH_FILE_NAME, /* `%pd` and `%pD` */
};

struct fetch_type {
	enum fetch_class class;
	unsigned size; /* of one element in the record's fixed part */
	unsigned count; /* 0 unless it is an array */
	bool is_signed, is_hex, is_char, kernel_only;
};

/* NULL stands for the kernel's default type. */
bool fetch_parse_type(const char *text, struct fetch_type *type, GError **error);
/* The type that the kernel gives `arg`, which for `$comm` is not the usual default. */
bool fetch_type_of(const struct event_arg *arg, struct fetch_type *type, GError **error);
/* Checks the fetch and the type, and that they go together in this kind of probe. */
bool fetch_check(const struct event_def *def, const struct event_arg *arg, GError **error);
/* Whether the running kernel can do a fetch that has passed that check. Needs tracefs. */
bool fetch_check_running(const struct event_def *def, const struct event_arg *arg, GError **error);

/* Reads a number as the kernel does, in C's three bases, and moves `text` past it. */
bool fetch_read_number(const char **text, uint64_t *number);
/* Whether the kernel would split a line at this byte, or a terminal act on it. */
bool fetch_is_separator(char c);
