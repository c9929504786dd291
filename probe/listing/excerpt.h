/* The source lines that -L shows, with or without their counts. */
#pragma once

#include "probe/resolve/locate.h"
#include "probe/resolve/source.h"

struct excerpt_line {
	unsigned number; /* in the file */
	const char *text;
	bool is_probeable;
	bool has_hits;
	uint64_t hits;
	struct exactness exactness;
};

struct excerpt {
	const struct listing *listing;
	struct source *source;
	GArray *lines; /* of struct excerpt_line */
};

/* Of struct excerpt, for the request's LINES. They borrow from `located`, which this fills. */
GPtrArray *excerpt_find(struct targets *targets, const struct request *request,
			struct located *located, GError **error);
/* If any line has hits, a column of counts and bars comes first. */
void excerpt_print(const GPtrArray *excerpts, bool as_json);
/* That ends with this. */
void excerpt_warn_of_approximate_counts(const GPtrArray *excerpts);

/* Finds out which lines would be counted exactly. That takes choosing their sites. */
void excerpt_judge(const GPtrArray *excerpts, struct target *target, const struct query *query);
