/* What a trace reads at each site, and how the readings turn back into fields. */
#pragma once

#include "probe/hit/decoder.h"
#include "probe/plan/note.h"
#include "probe/plan/tally.h"
#include "probe/spec/where.h"
#include "probe/trace/subjects.h"

/* What the user knows as one event: the sites of one spec that share a name. */
struct shown_event {
	char *name;
	struct exactness exactness;
	bool is_incomplete; /* the kernel refused some of its sites */
};

/* Where a field's readings come from. */
struct field_source {
	int at_entry; /* which of the entry's fields it is, or -1 */
	int first_read, end_read;
};

struct capture {
	unsigned tag; /* its place among all */
	struct shown_event *event;
	/* Either the first two, or the third. */
	const struct resolution *resolution;
	const struct resolved_site *site;
	const struct existing *existing;

	struct reader *reader;
	GPtrArray *fields; /* of struct decoder */
	GArray *sources; /* one for each field; empty for an event that the kernel already had */
	bool is_filtered; /* --where speaks of its spec */
	struct test *tests; /* for the kernel, one for each comparison; or NULL */
	struct tally_key tally; /* without `reads` unless an engine may count its hits */

	struct site_notes notes;
	bool is_entry; /* that others are paired with */
	struct capture *entry; /* the one that it is paired with, or NULL */
	struct kept kept; /* of an entry */
	int frame_pointer; /* of an entry under --calls: the read of its caller's; or -1 */
	bool cannot_pair; /* the engine cannot read what its notes go by */

	/* When only counting, the sites at one address need one probe. */
	struct capture *stand_in;
	uint64_t count;
};

struct captures {
	GPtrArray *all; /* by tag */
	GPtrArray *events;
	GPtrArray *decoders; /* owns those of all the captures */
	GPtrArray *warnings;
	bool are_noted_in_kernel; /* their engine keeps the notes of numbers and of tail calls */
	unsigned unsupported; /* fields that this kind of reader cannot read, and another might */
	GError *failure; /* why it is of no use, or NULL */
};

/* Of the field that `path` names, or names a member of. NULL if that is not known. */
const struct field_source *capture_source(const struct capture *capture, const char *path);
/* Whether its entry records fields for it, such as text, which only probe's own notes can keep. */
bool capture_has_entry_fields(const struct capture *capture);
/* What a site is for. A stored one is just an address. */
enum site_role capture_role(const struct capture *capture);
