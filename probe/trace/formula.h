/*
 * A value in two parts: the leaves of its tree, which the kernel fetches, and the arithmetic
 * between them, which is done here for each hit.
 */
#pragma once

#include "probe/plan/lower.h"
#include "probe/plan/plan.h"
#include "tracefs/layout.h"

struct formula;

/* Collects the leaves of one site as the arguments of its definition. */
struct leaves {
	struct event_def *def;
	const struct plan_site *site;
	struct lowering where;
	GPtrArray *formulas; /* owns them */
	size_t line_length, record_size;
	bool is_full; /* something was refused only for lack of room */
};

/* One hit, with where each argument of its definition is. */
struct sample {
	const struct record *record;
	const struct layout_field *args;
	guint arg_count;
	uint64_t address; /* of the probe, in the process */
};

void formula_begin(struct leaves *leaves);
/* The number of the argument, which is shared with any equal one; -1 on failure. */
int formula_add_arg(struct leaves *leaves, const char *fetch, const char *type, GError **error);

/* The low `size` bytes of `value`. NULL on failure, with an error that completes "it ...". */
const struct formula *formula_of(struct leaves *leaves, const struct value *value, unsigned size,
				 bool is_signed, GError **error);
/* Has a result unless a load in `arg` can be seen to have failed. NULL if none can. */
const struct formula *formula_guard(struct leaves *leaves, const struct event_arg *arg);
/* Element `index` of argument `arg`, where `guard`, if any, has a result. */
const struct formula *formula_element(struct leaves *leaves, int arg, unsigned size, unsigned index,
				      const struct formula *guard);

/* The argument that holds the whole result, or -1. */
int formula_arg(const struct formula *formula);
/* False where a read failed. */
bool formula_evaluate(const struct formula *formula, const struct sample *sample, uint64_t *result);
