/* From the subjects of a trace to a capture for each of their sites. */
#pragma once

#include "probe/trace/capture.h"

typedef struct reader *(*reader_maker)(const struct resolved_site *site, unsigned tag,
				       const void *context);

struct captures *captures_new(const struct subjects *subjects, reader_maker make_reader,
			      const void *context);
void captures_free(struct captures *captures);
typedef struct captures captures;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(captures, captures_free)

void captures_share_addresses(struct captures *captures);
