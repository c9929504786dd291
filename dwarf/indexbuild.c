#include "dwarf/indexbuild.h"

#include "dwarf/keysort.h"
#include "dwarf/parallel.h"

#define ENTRIES_PER_BUCKET 16
#define FILL_JOBS 7

struct builder {
	struct scan *scan;
	struct index_header header;
	uint8_t *image;
};

static void *table_of(const struct builder *builder, enum index_table table)
{
	return builder->image + builder->header.tables[table].offset;
}

static size_t count_in(const struct scan_result *result, enum scan_kind kind)
{
	return result->end[kind] - result->start[kind];
}

static struct scan_name *name_in(const struct scan_result *result, enum scan_kind kind, size_t i)
{
	return &g_array_index(result->log->records[kind], struct scan_name,
			      result->start[kind] + i);
}

static size_t count_all(const struct scan *scan, enum scan_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < scan->count; i++)
		count += count_in(&scan->results[i], kind);
	return count;
}

/* Keeps the first of each type or key. */
static void drop_repeats(struct scan *scan, enum scan_kind kind)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (struct scan_result *result = scan->results; result < scan->results + scan->count;
	     result++) {
		size_t kept = 0;

		for (size_t i = 0; i < count_in(result, kind); i++) {
			struct scan_name *name = name_in(result, kind, kept);

			*name = *name_in(result, kind, i);

			uint64_t *identity =
				kind == SCAN_TYPES ? &name->type_identity : &name->hash;

			/* Adding one that is there would replace it with this slot, which is
			 * reused. */
			if (!g_hash_table_contains(seen, identity))
				kept += g_hash_table_add(seen, identity);
		}
		result->end[kind] = result->start[kind] + kept;
	}
}

static size_t measure_keys(const struct scan *scan)
{
	size_t size = 0;

	for (size_t unit = 0; unit < scan->count; unit++)
		for (size_t i = 0; i < count_in(&scan->results[unit], SCAN_KEYS); i++)
			size += strlen(name_in(&scan->results[unit], SCAN_KEYS, i)->key) + 1;
	return size;
}

/*
 * Returns the image's size, or 0 when a table is too long for its 32-bit positions. Keys and types
 * get room for their repeats too, so that dropping those need not hold up the other tables.
 */
static uint64_t lay_out(struct index_header *header, const struct scan *scan)
{
	uint64_t size = sizeof(*header);

	header->magic = INDEX_MAGIC;
	for (enum index_table table = TABLE_FUNCTIONS; table <= TABLE_TYPES; table++) {
		size_t count = count_all(scan, (enum scan_kind)table);

		header->tables[table].count = count;
		header->tables[INDEX_BUCKETS_OF(table)].count = count / ENTRIES_PER_BUCKET + 2;
	}
	header->tables[TABLE_KEYS].count = count_all(scan, SCAN_KEYS);
	header->tables[TABLE_KEY_TEXT].count = measure_keys(scan);
	header->tables[TABLE_RANGES].count = count_all(scan, SCAN_RANGES);
	header->tables[TABLE_UNITS].count = scan->count;
	header->tables[TABLE_FILES].count = count_all(scan, SCAN_FILES);
	header->tables[TABLE_GAP].count = scan->gap ? strlen(scan->gap) + 1 : 0;
	for (enum index_table table = 0; table < TABLE_COUNT; table++) {
		if (header->tables[table].count > UINT32_MAX)
			return 0;
		header->tables[table].offset = size;
		size += header->tables[table].count * index_element_size(table);
		size += -size % sizeof(uint64_t);
	}
	return size;
}

/* A counting sort. It fills each bucket from its end, so going backwards keeps the file order. */
static void fill_names(const struct builder *builder, enum index_table table)
{
	const struct scan *scan = builder->scan;
	const enum scan_kind kind = (enum scan_kind)table;
	const size_t bucket_count = builder->header.tables[INDEX_BUCKETS_OF(table)].count - 1;
	struct index_entry *entries = table_of(builder, table);
	uint32_t *buckets = table_of(builder, INDEX_BUCKETS_OF(table));

	for (size_t unit = 0; unit < scan->count; unit++)
		for (size_t i = 0; i < count_in(&scan->results[unit], kind); i++)
			buckets[index_bucket(name_in(&scan->results[unit], kind, i)->hash,
					     bucket_count)]++;
	for (size_t i = 1; i <= bucket_count; i++)
		buckets[i] += buckets[i - 1];
	for (size_t unit = scan->count; unit--;) {
		for (size_t i = count_in(&scan->results[unit], kind); i--;) {
			const struct scan_name *name = name_in(&scan->results[unit], kind, i);

			entries[--buckets[index_bucket(name->hash, bucket_count)]] =
				(struct index_entry){
					.die = name->die,
					.hash = name->hash,
					.outer_distance = kind == SCAN_FUNCTIONS
								  ? name->die - name->outer
								  : 0,
				};
		}
	}
}

static void fill_types(struct builder *builder)
{
	drop_repeats(builder->scan, SCAN_TYPES);
	builder->header.tables[TABLE_TYPES].count = count_all(builder->scan, SCAN_TYPES);
	fill_names(builder, TABLE_TYPES);
}

static void fill_keys(struct builder *builder)
{
	const struct scan *scan = builder->scan;
	uint32_t *offsets = table_of(builder, TABLE_KEYS);
	char *text = table_of(builder, TABLE_KEY_TEXT), *at = text;

	drop_repeats(builder->scan, SCAN_KEYS);
	for (size_t unit = 0; unit < scan->count; unit++) {
		for (size_t i = 0; i < count_in(&scan->results[unit], SCAN_KEYS); i++) {
			*offsets++ = at - text;
			at = g_stpcpy(at, name_in(&scan->results[unit], SCAN_KEYS, i)->key) + 1;
		}
	}
	builder->header.tables[TABLE_KEYS].count = count_all(scan, SCAN_KEYS);
	builder->header.tables[TABLE_KEY_TEXT].count = at - text;
}

static void fill_files(const struct builder *builder)
{
	uint32_t *at = table_of(builder, TABLE_FILES);

	for (size_t unit = 0; unit < builder->scan->count; unit++) {
		const struct scan_result *result = &builder->scan->results[unit];

		if (count_in(result, SCAN_FILES))
			at = mempcpy(at,
				     &g_array_index(result->log->records[SCAN_FILES], uint32_t,
						    result->start[SCAN_FILES]),
				     count_in(result, SCAN_FILES) * sizeof(*at));
	}
}

static void fill_ranges(const struct builder *builder)
{
	struct index_range *ranges = table_of(builder, TABLE_RANGES);
	g_autofree struct keyed *sorted =
		g_new(struct keyed, builder->header.tables[TABLE_RANGES].count);
	uint64_t reach = 0;
	size_t count = 0;

	for (size_t unit = 0; unit < builder->scan->count; unit++) {
		const struct scan_result *result = &builder->scan->results[unit];

		for (size_t i = result->start[SCAN_RANGES]; i < result->end[SCAN_RANGES]; i++) {
			const struct index_range *range = &g_array_index(
				result->log->records[SCAN_RANGES], struct index_range, i);

			sorted[count++] = (struct keyed){ range->start, range };
		}
	}
	keysort_numbers(sorted, count);
	for (size_t i = 0; i < count; i++) {
		ranges[i] = *(const struct index_range *)sorted[i].item;
		ranges[i].reach = reach = MAX(reach, ranges[i].end);
	}
}

static void fill_units(const struct builder *builder)
{
	struct index_unit *units = table_of(builder, TABLE_UNITS);

	for (size_t i = 0; i < builder->scan->count; i++)
		units[i] = builder->scan->results[i].unit;
}

static void fill_table(void *data, size_t job, unsigned worker G_GNUC_UNUSED)
{
	/* The slowest come first. */
	static const enum index_table order[FILL_JOBS] = { TABLE_KEYS,	    TABLE_FUNCTIONS,
							   TABLE_RANGES,    TABLE_TYPES,
							   TABLE_VARIABLES, TABLE_FILES,
							   TABLE_UNITS };
	const enum index_table table = order[job];
	struct builder *builder = data;

	if (table == TABLE_KEYS)
		fill_keys(builder);
	else if (table == TABLE_RANGES)
		fill_ranges(builder);
	else if (table == TABLE_TYPES)
		fill_types(builder);
	else if (table == TABLE_FILES)
		fill_files(builder);
	else if (table == TABLE_UNITS)
		fill_units(builder);
	else
		fill_names(builder, table);
}

bool indexbuild_image(struct scan *scan, struct region *image)
{
	struct builder builder = { .scan = scan };
	uint64_t size = lay_out(&builder.header, scan);

	if (!size || !region_reserve(image, size))
		return false;
	builder.image = image->data;
	parallel_run(fill_table, &builder, FILL_JOBS, size, "indexing debug info");
	if (scan->gap)
		g_stpcpy(table_of(&builder, TABLE_GAP), scan->gap);
	memcpy(image->data, &builder.header, sizeof(builder.header));
	return true;
}
