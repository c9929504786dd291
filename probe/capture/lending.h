/*
 * What a hit lends to later ones at other places: the beginning of a span to its end, and the entry
 * of a call to the hits within that. It makes an offer, a list of values:
 *
 *     the duration | each of its fields | each term that a borrower's expression has of those
 *
 * A term that names only lent fields is typed and computed where they are. So in
 * `r->size > 100 && status == 500` the beginning reads `r->size`, by its own types and while `r` is
 * valid, and the end sees a VALUE_LENT with the truth. Lenders may differ in all but the result.
 */
#pragma once

#include "probe/capture/places.h"

struct lent_term {
	char *text;
	struct type *type;
	GHashTable *fields; /* its struct field at each lender that has it, by the owner */
};

/* Takes over `lenders`. The subjects are to own it. */
struct lending *lending_new(const struct subjects *subjects, GArray *lenders, bool is_pretty);
/* Puts a field for each of the lenders' before the place's own. */
void lending_add_fields(const struct lending *lending, const struct place *borrower);
/* Lets the expressions of a borrower see them. `lending` may be NULL. */
void lending_surround(struct lending *lending, struct surroundings *surroundings);

/* Of term `number` in an offer. */
unsigned lending_position(const struct lending *lending, guint number);
