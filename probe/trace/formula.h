/*
 * A value in two parts: the leaves of its tree, which the kernel fetches, and the arithmetic
 * between them, which is done here for each hit.
 */
#pragma once

#include "probe/plan/read.h"
#include "tracefs/layout.h"

struct formula;

/* Collects the leaves of one site as the arguments of its definition. */
struct leaves {
	struct reader *reader;
	struct event_def *def;
	GPtrArray *formulas; /* owns them */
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
/* The low `size` bytes of the result are those of `value`. */
const struct formula *formula_of(struct leaves *leaves, const struct value *value, unsigned size,
				 bool is_signed, GError **error);
/* Is `address`, unless that can be seen to lead nowhere. */
const struct formula *formula_of_pointer(struct leaves *leaves, const struct value *address,
					 bool in_user_memory, GError **error);
/* The argument that holds the whole result, or -1. */
int formula_arg(const struct formula *formula);
/* False where a read failed. */
bool formula_evaluate(const struct formula *formula, const struct record_form *form,
		      const struct record *record, uint64_t *result);
