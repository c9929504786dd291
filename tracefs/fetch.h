/* The kernel's syntax for one argument: where a value is fetched from, and as which type. */
#pragma once

#include "tracefs/definition.h"

/* The kernel has room for 16 steps, and the last one marks the end. */
#define FETCH_MAX_STEPS 15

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
	unsigned bit_width, bit_shift;
	bool is_signed, is_hex, is_char, is_user, kernel_only;
};

enum fetch_source {
	FETCH_FROM_REGISTER, /* `text`, with its `%` */
	FETCH_FROM_RESULT,
	FETCH_FROM_STACK,
	FETCH_FROM_STACK_SLOT, /* `number` */
	FETCH_FROM_ARGUMENT, /* `number`, from 1; or `text` */
	FETCH_FROM_COMM,
	FETCH_FROM_CONSTANT, /* `number` */
	FETCH_FROM_TEXT,
	FETCH_FROM_SYMBOL, /* the address of `text`, plus `number` */
	FETCH_FROM_FILE_OFFSET, /* the address of the file's byte `number` */
	FETCH_FROM_NAME, /* `text`, which the kernel looks up in its BTF */
};

/* A fetch taken apart: `+8(+0(%di))` is a register and two loads, and `@sym` an address and one. */
struct fetch {
	enum fetch_source source;
	char text[DEFINITION_MAX_ARG_TEXT + 1];
	uint64_t number;
	unsigned load_count;
	struct {
		int64_t offset;
		bool from_user;
	} loads[FETCH_MAX_STEPS];
};

/* NULL stands for the kernel's default type. */
bool fetch_parse_type(const char *text, struct fetch_type *type, GError **error);
/* The type that the kernel gives `arg`, which for `$comm` is not the usual default. */
bool fetch_type_of(const struct event_arg *arg, struct fetch_type *type, GError **error);
/* Only the kind of `def`, and whether it is a return probe, matter here. */
bool fetch_parse(const struct event_def *def, const char *text, struct fetch *fetch,
		 GError **error);
/* Checks the fetch and the type, and that they go together in this kind of probe. */
bool fetch_check(const struct event_def *def, const struct event_arg *arg, GError **error);
/* Whether the running kernel can do a fetch that has passed that check. Needs tracefs. */
bool fetch_check_running(const struct event_def *def, const struct event_arg *arg, GError **error);
