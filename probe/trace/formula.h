/*
 * A value in two parts: the leaves of its tree, which the kernel fetches, and the arithmetic
 * between them, which is done here for each hit. A formula is that tree again, with a VALUE_INPUT
 * for each argument of the definition.
 */
#pragma once

#include "probe/plan/read.h"
#include "tracefs/layout.h"

/* Collects the leaves of one site as the arguments of its definition. */
struct leaves {
	struct reader *reader;
	struct event_def *def;
	size_t line_length, record_size, max_record_size;
};

/* Where the records of one kernel event keep things. */
struct record_form {
	struct layout_field address; /* of the probe, in the process */
	struct layout_field args[];
};

/* Takes over `def`. */
void formula_begin(struct leaves *leaves, struct reader *reader, struct event_def *def);
void formula_end(struct leaves *leaves);
/* The number of a new argument; -1 on failure. These errors complete "it ...". */
int formula_add_arg(struct leaves *leaves, const char *fetch, const char *type, GError **error);
/* The low `size` bytes of the result are those of `value`. NULL on failure. */
struct value *formula_of(struct leaves *leaves, const struct value *value, unsigned size,
			 bool is_signed, GError **error);
/* Is `address`, unless that can be seen to lead nowhere. */
struct value *formula_of_pointer(struct leaves *leaves, const struct value *address,
				 bool in_user_memory, GError **error);
/* The argument that holds the whole result, or -1. */
int formula_arg(const struct value *formula);
/* False where a read failed. */
bool formula_evaluate(const struct leaves *leaves, const struct value *formula,
		      const struct record_form *form, const struct record *record,
		      uint64_t *result);
