/* From the subjects of a trace to a capture for each of their sites. */
#pragma once

#include "probe/capture/capture.h"

struct reader_makers {
	struct reader *(*of_site)(const struct resolved_site *site, unsigned tag,
				  const void *context);
	const void *site_context;
	bool can_add_sites; /* while the trace runs */
	bool can_keep_spans; /* both kinds of reader can */
	/* With NULL, tracepoints are sampled. */
	struct reader *(*of_tracepoint)(const struct existing *tracepoint, const void *context);
	const void *tracepoint_context;
};

/* What is wanted of the hits. */
struct captures_use {
	bool shows_hits; /* else only their keys matter */
	bool with_stacks;
};

/* `subjects` must outlive them. */
struct captures *captures_new(const struct subjects *subjects, const struct reader_makers *makers,
			      struct captures_use use);
void captures_free(struct captures *captures);
typedef struct captures captures;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(captures, captures_free)

void captures_share_addresses(struct captures *captures);
