/* How some integers are spread over the powers of two, with their extremes, sum and percentiles. */
#pragma once

#include "probe/base/json.h"
#include "probe/plan/tally.h"

/* Start with it zeroed. */
struct histogram {
	GArray *buckets; /* those that are not empty, the lowest values first */
	uint64_t count;
	bool is_duration;
};

void histogram_clear(struct histogram *histogram);
/* `bucket` is not TALLY_NO_VALUE. */
void histogram_add(struct histogram *histogram, unsigned bucket, const struct tally *tally);

/* What summaries can be sorted by. */
enum histogram_order {
	HISTOGRAM_COUNT,
	HISTOGRAM_SUM,
	HISTOGRAM_MAX,
	HISTOGRAM_MEAN,
};

/* For any but the first. One without values comes last. */
double histogram_measure(const struct histogram *histogram, enum histogram_order order);

/* min, max, sum, the percentiles and buckets. */
void histogram_add_json(const struct histogram *histogram, json_object *object);
void histogram_append_sum(const struct histogram *histogram, GString *out);
/* `, min 2, mean 21, max 64, sum 126`, and then a line for each bucket. */
void histogram_append_text(const struct histogram *histogram, bool with_percentiles, GString *out);
/* As long as `count` is of `most`. Any count but 0 gets a mark. */
void histogram_append_bar(GString *out, uint64_t count, uint64_t most, int width);
