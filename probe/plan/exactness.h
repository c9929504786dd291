/* Telling the user which counts are exact. */
#pragma once

#include "probe/base/jsonread.h"
#include "probe/plan/plan.h"

/* Exact only if both are. */
struct exactness exactness_join(struct exactness a, struct exactness b);
/* `why` may be NULL. A doubt counts even where nothing else is known. */
struct exactness exactness_doubted(struct exactness exactness, const char *why);

/* "exact": true, false or null; and with false, "why". */
void exactness_write(json_object *object, struct exactness exactness);
struct exactness exactness_read(struct jsonread *reader, json_object *object);

/* Gathers the names of approximate events or lines, to say each reason once. */
struct exactness_notes;

struct exactness_notes *exactness_new_notes(void);
void exactness_note(struct exactness_notes *notes, const char *name, struct exactness exactness);
/* Appends a line for each reason, and frees `notes`. */
void exactness_finish_notes(struct exactness_notes *notes, GPtrArray *warnings);
/* All three, for the events that a plan adds. */
void exactness_warn(struct plan *plan);
