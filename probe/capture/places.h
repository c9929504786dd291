/* The sites of specs and the events that the kernel already has, alike, for typing expressions. */
#pragma once

#include "probe/capture/subjects.h"

struct place {
	const void *owner; /* the struct resolved_site or struct existing */
	const void *subject; /* the struct resolution, or that event again */
	struct resolution *resolution; /* NULL for an event, as is the next */
	struct resolved_site *resolved;
	struct site stand_in; /* where there is no site of the debug info */
	GPtrArray *shown; /* its fields */
};

/* Of struct place: those that have this part, with a subject's together. Of a call, the top entry.
 */
GArray *places_of(const struct subjects *subjects, enum subject_part part);
const struct site *places_site(const struct place *place);
/* The fields that its expressions see: those that it shows, and then all of an event's own. */
GPtrArray *places_fields(const struct place *place);
/* Of the name of its event, for messages. */
const char *places_name(const struct place *place);
struct typing_place places_typing(const struct subjects *subjects, const struct place *place,
				  struct surroundings *surroundings, GPtrArray *warnings);
