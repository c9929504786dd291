/* What a trace reads at each site, and how the readings turn back into fields. */
#pragma once

#include "probe/capture/subjects.h"
#include "probe/decode/decoder.h"
#include "probe/hit/hit.h"
#include "probe/plan/span.h"
#include "probe/plan/ticket.h"

struct capture {
	unsigned tag; /* its place among all */
	struct shown_event *event;
	enum subject_part part;
	bool has_stack;
	struct binary *go_runtime; /* where it is confined to calls in Go, their file; else NULL */
	/* Either the first two, or the third. */
	const struct resolution *resolution;
	const struct resolved_site *site;
	const struct existing *existing;
	int writer; /* of a watchpoint whose hits are shown: the read of the program counter; or -1
		     */
	bool is_sampled; /* that one, by perf, for want of a program */

	GArray *shortcuts; /* of struct shortcut, where its probes are not at the site; else NULL */
	struct reader *reader;
	/* These are of struct decoder. */
	GPtrArray *fields;
	GPtrArray *lent; /* what it records for the other probe of its call */
	GPtrArray *keys; /* as in struct hidden_fields */
	GPtrArray
		*offer; /* see lending.h; NULL for each value that it lacks, or that is of no use */
	const struct decoder *condition; /* NULL if every hit passes */
	bool may_drop_hits; /* an engine may, if they are sure to fail that */
	struct tally_key tally; /* without `reads` unless an engine may count its hits */

	struct ticket_key ticket;

	struct span_site span;
	int duration,
		beginning; /* of an end in the kernel: its reads of those two, the second a tag */

	struct site_notes notes;
	bool is_entry; /* that others are paired with */
	struct capture *entry; /* the one that it is paired with, or NULL */
	struct kept kept; /* of an entry */
	int frame_pointer; /* of an entry with a gate: the read of its caller's; or -1 */
	const struct capture *unplaced; /* of a function that makes claims: its landing for those */
	bool cannot_pair; /* the engine cannot read what its notes go by */

	/* When only counting, the sites at one address need one probe. */
	struct capture *stand_in;
	uint64_t count;
};

struct captures {
	GPtrArray *all; /* by tag */
	GPtrArray *events, *call_events; /* the second only tell where calls begin and end */
	GPtrArray *decoders; /* owns those of all the captures */
	GPtrArray *warnings;
	const struct subjects *subjects;
	bool are_spans_in_kernel;
	GArray *kept_terms; /* of int: where the notes of those have each value of an offer, or -1
			     */
	bool are_noted_in_kernel; /* their engine keeps the notes of numbers and of tail calls */
	unsigned unsupported; /* fields that this kind of reader cannot read, and another might */
	GError *failure; /* why it is of no use, or NULL */
};

/* Whether its entry records values for it, such as text, which only probe's own notes can keep. */
bool capture_borrows(const struct capture *capture);
/* Whether its hits count only within a call. */
bool capture_is_confined(const struct capture *capture);
/* The serial number of the claim that a hit has made, or 0. */
uint64_t capture_claim(const struct capture *capture, const struct reading *readings);
/* That of --hist, or NULL. */
const struct decoder *capture_value(const struct capture *capture);
/* Whether it is a landing that has no probe of its own: see plan/claim.h. */
bool capture_is_unplaced(const struct capture *capture);
/* The struct resolved_site or struct existing. */
const void *capture_owner(const struct capture *capture);
/* Takes over `reason`, unless an earlier one stands. */
void capture_refuse(struct captures *captures, GError *reason);
/* What a site is for. A stored one is just an address. */
enum site_role capture_role(const struct capture *capture);
