#include "probe/view/histogram.h"

#include "probe/hit/hit_value.h"

#include <inttypes.h>
#include <string.h>

#define BAR_WIDTH 40
#define MAX_EMPTY_ROWS 3
#define HALF 32

/* A sum of 64-bit values, and the bound of the last bucket, need more than 64 bits. */
struct wide {
	bool is_negative;
	uint32_t limbs[4]; /* its magnitude, the least significant first */
};

struct fine_bucket {
	uint64_t count, min, max;
};

struct bucket {
	int rank; /* 0 holds 0, N the values of N bits, and -1 - N their complements */
	uint64_t count, min, max;
	uint32_t sum[4]; /* in two's complement */
	struct fine_bucket fine[1 << TALLY_FINE_BITS]; /* the lowest values first */
};

static const unsigned percentiles[] = { 50, 90, 99 };

static struct bucket *bucket_at(const struct histogram *histogram, guint position)
{
	return &g_array_index(histogram->buckets, struct bucket, position);
}

void histogram_clear(struct histogram *histogram)
{
	g_clear_pointer(&histogram->buckets, g_array_unref);
}

/* Adds `number` << 32 * `limb`. */
static void add_at(uint32_t limbs[4], uint64_t number, int limb)
{
	for (uint64_t carry = 0; limb < 4; limb++, number >>= HALF) {
		carry += (uint64_t)limbs[limb] + (uint32_t)number;
		limbs[limb] = (uint32_t)carry;
		carry >>= HALF;
	}
}

void histogram_add(struct histogram *histogram, unsigned bucket, const struct tally *tally)
{
	int bits = (int)(bucket >> TALLY_FINE_BITS);
	int rank = bits < TALLY_NEGATIVE ? bits : TALLY_NEGATIVE - 1 - bits;
	unsigned fine = (rank < 0 ? ~bucket : bucket) & ((1U << TALLY_FINE_BITS) - 1);
	guint at = 0;

	histogram->buckets = histogram->buckets ?: g_array_new(false, false, sizeof(struct bucket));
	while (at < histogram->buckets->len && bucket_at(histogram, at)->rank < rank)
		at++;
	if (at == histogram->buckets->len || bucket_at(histogram, at)->rank != rank)
		g_array_insert_vals(histogram->buckets, at,
				    &((struct bucket){ .rank = rank, .min = UINT64_MAX }), 1);

	struct bucket *own = bucket_at(histogram, at);

	histogram->count += tally->count;
	own->count += tally->count;
	own->min = MIN(own->min, tally->min);
	own->max = MAX(own->max, tally->max);
	own->fine[fine].min =
		own->fine[fine].count ? MIN(own->fine[fine].min, tally->min) : tally->min;
	own->fine[fine].max = MAX(own->fine[fine].max, tally->max);
	own->fine[fine].count += tally->count;
	add_at(own->sum, tally->low, 0);
	add_at(own->sum, tally->high, 1);
	/* Each negative value was summed as 2^64 more than it is. */
	add_at(own->sum, rank < 0 ? -tally->count : 0, 2);
}

static struct wide wide_of(uint64_t number, bool is_negative)
{
	struct wide wide = { is_negative, { 0 } };

	add_at(wide.limbs, is_negative ? -number : number, 0);
	return wide;
}

static struct wide sum_of(const struct histogram *histogram)
{
	struct wide sum = { 0 };

	for (guint i = 0; histogram->buckets && i < histogram->buckets->len; i++)
		for (int limb = 0; limb < 4; limb++)
			add_at(sum.limbs, bucket_at(histogram, i)->sum[limb], limb);
	sum.is_negative = sum.limbs[3] >> (HALF - 1);
	for (int limb = 0; sum.is_negative && limb < 4; limb++)
		sum.limbs[limb] = ~sum.limbs[limb];
	add_at(sum.limbs, sum.is_negative, 0);
	return sum;
}

/* The least value of that rank. */
static struct wide bound_of(int rank)
{
	struct wide bound = { rank < 0, { 0 } };
	int bit = ABS(rank) - 1;

	if (rank)
		bound.limbs[bit / HALF] = 1U << bit % HALF;
	return bound;
}

static double real_of(struct wide wide)
{
	double real = 0;

	for (int limb = 4; limb--;)
		real = real * 0x1p32 + wide.limbs[limb];
	return wide.is_negative ? -real : real;
}

static void append_digits(GString *out, struct wide wide)
{
	gssize start = (gssize)g_string_append(out, wide.is_negative ? "-" : "")->len;

	do {
		uint64_t rest = 0;

		for (int limb = 4; limb--; rest %= 10) {
			rest = rest << HALF | wide.limbs[limb];
			wide.limbs[limb] = (uint32_t)(rest / 10);
		}
		g_string_insert_c(out, start, (char)('0' + rest));
	} while (real_of(wide) != 0);
}

/* A sum may need more than 64 bits, which JSON allows. */
static void add_wide(json_object *object, const char *key, struct wide wide)
{
	g_autoptr(GString) digits = g_string_new(NULL);

	append_digits(digits, wide);
	json_object_object_add(object, key, json_object_new_double_s(real_of(wide), digits->str));
}

static struct wide min_of(const struct histogram *histogram)
{
	return wide_of(bucket_at(histogram, 0)->min, bucket_at(histogram, 0)->rank < 0);
}

static struct wide max_of(const struct histogram *histogram)
{
	const struct bucket *last = bucket_at(histogram, histogram->buckets->len - 1);

	return wide_of(last->max, last->rank < 0);
}

/*
 * That at `place`, from 1, as if they were evenly spread. They differ by less than an eighth, so a
 * value within a sixteenth of both ends is never further than that from the true one.
 */
static uint64_t value_at(const struct fine_bucket *bucket, uint64_t place, bool is_negative)
{
	uint64_t width = bucket->max - bucket->min;
	uint64_t slack = (is_negative ? -bucket->max : bucket->min) / 16;

	if (place == 1 || place == bucket->count)
		return place == 1 ? bucket->min : bucket->max;

	uint64_t even =
		(uint64_t)((double)width * (double)(place - 1) / (double)(bucket->count - 1) + 0.5);

	return bucket->min + MIN(MAX(even, width - MIN(slack, width)), MIN(slack, width));
}

/* The least value that so many in a hundred do not exceed. */
static struct wide percentile_of(const struct histogram *histogram, unsigned percent)
{
	uint64_t place =
		histogram->count / 100 * percent + (histogram->count % 100 * percent + 99) / 100;

	for (guint i = 0;; i++) {
		const struct bucket *bucket = bucket_at(histogram, i);

		for (size_t j = 0; j < G_N_ELEMENTS(bucket->fine); place -= bucket->fine[j++].count)
			if (place <= bucket->fine[j].count)
				return wide_of(value_at(&bucket->fine[j], place, bucket->rank < 0),
					       bucket->rank < 0);
	}
}

double histogram_measure(const struct histogram *histogram, enum histogram_order order)
{
	if (!histogram->count)
		return -G_MAXDOUBLE;
	if (order == HISTOGRAM_MAX)
		return real_of(max_of(histogram));
	return real_of(sum_of(histogram)) /
	       (order == HISTOGRAM_MEAN ? (double)histogram->count : 1);
}

void histogram_add_json(const struct histogram *histogram, json_object *object)
{
	json_object_object_add(object, "min", NULL);
	json_object_object_add(object, "max", NULL);
	if (histogram->count) {
		add_wide(object, "min", min_of(histogram));
		add_wide(object, "max", max_of(histogram));
	}
	add_wide(object, "sum", sum_of(histogram));
	for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++) {
		g_autofree char *key = g_strdup_printf("p%u", percentiles[i]);

		json_object_object_add(object, key, NULL);
		if (histogram->count)
			add_wide(object, key, percentile_of(histogram, percentiles[i]));
	}

	json_object *buckets = json_add_array(object, "buckets");

	for (guint i = 0; histogram->count && i < histogram->buckets->len; i++) {
		json_object *bucket = json_append_object(buckets);

		add_wide(bucket, "from", bound_of(bucket_at(histogram, i)->rank));
		add_wide(bucket, "to", bound_of(bucket_at(histogram, i)->rank + 1));
		json_add_int(bucket, "count", (int64_t)bucket_at(histogram, i)->count);
	}
}

void histogram_append_sum(const struct histogram *histogram, GString *out)
{
	append_digits(out, sum_of(histogram));
}

static void append_value(const struct histogram *histogram, GString *out, struct wide value)
{
	if (histogram->is_duration && !value.limbs[2] && !value.limbs[3])
		hit_value_print_duration(out, (uint64_t)value.limbs[1] << HALF | value.limbs[0]);
	else
		append_digits(out, value);
}

void histogram_append_bar(GString *out, uint64_t count, uint64_t most, int width)
{
	int length = count ? 1 + (int)((width - 1) * (double)count / (double)most) : 0;

	while (length--)
		g_string_append_c(out, '#');
}

/* The buckets from -2 to 1 have one value each. */
static char *label_of(const struct histogram *histogram, int rank)
{
	GString *label = g_string_new(rank > 1 || rank < -2 ? "[" : "");

	append_value(histogram, label, bound_of(rank));
	if (rank > 1 || rank < -2) {
		append_value(histogram, g_string_append(label, ", "), bound_of(rank + 1));
		g_string_append_c(label, ')');
	}
	return g_string_free(label, false);
}

static void append_row(GString *out, const char *label, int width, uint64_t count, uint64_t most)
{
	g_string_append_printf(out, "  %-*s %10" PRIu64 "%s", width, label, count,
			       count ? " " : "");
	histogram_append_bar(out, count, most, BAR_WIDTH);
	g_string_append_c(out, '\n');
}

static void append_rows(const struct histogram *histogram, GString *out)
{
	uint64_t most = 0;
	int width = 0;

	for (guint i = 0; i < histogram->buckets->len; i++)
		most = MAX(most, bucket_at(histogram, i)->count);
	for (int rank = bucket_at(histogram, 0)->rank;
	     rank <= bucket_at(histogram, histogram->buckets->len - 1)->rank; rank++) {
		g_autofree char *label = label_of(histogram, rank);

		width = MAX(width, (int)strlen(label));
	}
	for (guint i = 0; i < histogram->buckets->len; i++) {
		const struct bucket *bucket = bucket_at(histogram, i);
		int rank = i ? bucket_at(histogram, i - 1)->rank + 1 : bucket->rank;

		if (bucket->rank - rank > MAX_EMPTY_ROWS) {
			g_string_append(out, "  ...\n");
			rank = bucket->rank;
		}
		for (; rank <= bucket->rank; rank++) {
			g_autofree char *label = label_of(histogram, rank);

			append_row(out, label, width, rank == bucket->rank ? bucket->count : 0,
				   most);
		}
	}
}

/* A double would round a large mean to outside its own values. So this divides, bit by bit. */
static struct wide rounded_quotient(struct wide dividend, uint64_t divisor)
{
	uint64_t quotient = 0, rest = 0;
	struct wide result = { .is_negative = dividend.is_negative };

	for (int bit = 4 * HALF; bit--;) {
		rest = rest << 1 | (dividend.limbs[bit / HALF] >> bit % HALF & 1);
		quotient = quotient << 1 | (rest >= divisor);
		rest -= rest >= divisor ? divisor : 0;
	}
	add_at(result.limbs, quotient + (rest >= divisor - rest), 0);
	return result;
}

static void append_mean(const struct histogram *histogram, GString *out)
{
	struct wide sum = sum_of(histogram);
	double mean = real_of(sum) / (double)histogram->count;

	if (ABS(mean) < 100 && !histogram->is_duration)
		g_string_append_printf(out, "%.1f", mean);
	else
		append_value(histogram, out, rounded_quotient(sum, histogram->count));
}

void histogram_append_text(const struct histogram *histogram, bool with_percentiles, GString *out)
{
	if (!histogram->count) {
		g_string_append_c(out, '\n');
		return;
	}

	append_value(histogram, g_string_append(out, ", min "), min_of(histogram));
	append_mean(histogram, g_string_append(out, ", mean "));
	append_value(histogram, g_string_append(out, ", max "), max_of(histogram));
	append_value(histogram, g_string_append(out, ", sum "), sum_of(histogram));
	for (size_t i = 0; with_percentiles && i < G_N_ELEMENTS(percentiles); i++) {
		g_string_append_printf(out, "%s p%u ", i ? "," : ";", percentiles[i]);
		append_value(histogram, out, percentile_of(histogram, percentiles[i]));
	}
	g_string_append_c(out, '\n');
	append_rows(histogram, out);
}
