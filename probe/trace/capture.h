/* What a trace reads at each site, and how the readings turn back into fields. */
#pragma once

#include "probe/hit/decoder.h"
#include "probe/spec/where.h"
#include "probe/trace/subjects.h"

/* What the user knows as one event: the sites of one spec that share a name. */
struct shown_event {
	char *name;
	struct exactness exactness;
	bool is_incomplete; /* the kernel refused some of its sites */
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
	bool is_filtered; /* --where speaks of its spec */
	struct test *tests; /* for the kernel, one for each comparison; or NULL */
	int stack_pointer, return_address; /* the reads that follow a tail call, or -1 */

	/* When only counting, the sites at one address need one probe. */
	struct capture *stand_in;
	uint64_t count;
};

struct captures {
	GPtrArray *all; /* by tag */
	GPtrArray *events;
	GPtrArray *warnings;
	unsigned unsupported; /* fields that this kind of reader cannot read, and another might */
	GError *failure; /* why it is of no use, or NULL */
};

typedef struct reader *(*reader_maker)(const struct resolved_site *site, unsigned tag,
				       const void *context);

struct captures *captures_new(const struct subjects *subjects, reader_maker make_reader,
			      const void *context);
void captures_free(struct captures *captures);
typedef struct captures captures;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(captures, captures_free)

void captures_share_addresses(struct captures *captures);
/* What a site is for. A stored one is just an address. */
enum site_role capture_role(const struct capture *capture);
