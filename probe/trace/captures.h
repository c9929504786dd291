/* From the subjects of a trace to a capture for each of their sites. */
#pragma once

#include "probe/bpf/record.h"
#include "probe/trace/capture.h"

typedef struct reader *(*reader_maker)(const struct resolved_site *site, unsigned tag,
				       const void *context);

/* Programs read the tracepoints, unless `for_tracepoints` is NULL. */
struct captures *captures_new(const struct subjects *subjects, reader_maker make_reader,
			      const void *context, const struct environment *for_tracepoints);
void captures_free(struct captures *captures);
typedef struct captures captures;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(captures, captures_free)

void captures_share_addresses(struct captures *captures);
