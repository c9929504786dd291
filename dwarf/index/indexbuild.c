#include "dwarf/index/indexbuild.h"

#include "dwarf/base/keysort.h"

#define ENTRIES_PER_BUCKET 16

static void *table_of(const struct region *part, enum index_table table)
{
	return part->data + ((const struct index_header *)part->data)->tables[table].offset;
}

/* `header` has the counts. Positions in a table have 32 bits. */
static bool allocate(struct index_header *header, struct region *part)
{
	header->magic = INDEX_MAGIC;
	header->size = sizeof(*header);
	for (enum index_table table = 0; table < TABLE_COUNT; table++) {
		if (header->tables[table].count > UINT32_MAX)
			return false;
		header->tables[table].offset = header->size;
		header->size += header->tables[table].count * index_element_size(table);
		header->size += -header->size % sizeof(uint64_t);
	}
	if (!region_reserve(part, header->size))
		return false;
	region_populate(part->data, part->size);
	memcpy(part->data, header, sizeof(*header));
	return true;
}

static size_t bucket_count(const GArray *names)
{
	return names->len / ENTRIES_PER_BUCKET + 1;
}

/* A counting sort. It fills each bucket from its end, so going backwards keeps the file order. */
static void fill_names(const struct region *part, enum index_table table, const GArray *log)
{
	const struct scan_name *names = (const void *)log->data;
	const size_t count = bucket_count(log);
	void *entries = table_of(part, table);
	uint32_t *symbols = table_of(part, TABLE_SYMBOLS);
	uint32_t *buckets = table_of(part, INDEX_BUCKETS_OF(table));

	for (size_t i = 0; i < log->len; i++)
		buckets[index_bucket(names[i].hash, count)]++;
	for (size_t i = 1; i <= count; i++)
		buckets[i] += buckets[i - 1];
	for (size_t i = log->len; i--;) {
		const struct scan_name *name = &names[i];
		const struct index_entry entry = { name->die, name->hash,
						   table == TABLE_FUNCTIONS
							   ? name->function.outer_distance
							   : 0 };
		const uint32_t at = --buckets[index_bucket(name->hash, count)];

		if (table == TABLE_FUNCTIONS && name->function.symbol)
			symbols[at] = name->function.symbol;
		if (table == TABLE_TYPES)
			((struct index_type *)entries)[at] =
				(struct index_type){ entry, name->type_identity };
		else
			((struct index_entry *)entries)[at] = entry;
	}
}

static void fill_ranges(const struct region *part, const GArray *log)
{
	struct index_range *ranges = table_of(part, TABLE_RANGES);
	g_autofree struct keyed *sorted = g_new(struct keyed, log->len);
	uint64_t reach = 0;

	for (guint i = 0; i < log->len; i++) {
		const struct index_range *range = &g_array_index(log, struct index_range, i);

		sorted[i] = (struct keyed){ range->start, range };
	}
	keysort_numbers(sorted, log->len);
	for (guint i = 0; i < log->len; i++) {
		ranges[i] = *(const struct index_range *)sorted[i].item;
		ranges[i].reach = reach = MAX(reach, ranges[i].end);
	}
}

static void fill_as_is(const struct region *part, enum index_table table, const GArray *log)
{
	if (log->len)
		memcpy(table_of(part, table), log->data, log->len * index_element_size(table));
}

static size_t symbol_count(const GArray *functions)
{
	for (guint i = 0; i < functions->len; i++)
		if (g_array_index(functions, struct scan_name, i).function.symbol)
			return functions->len;
	return 0;
}

bool indexbuild_part(const struct scanlog *log, struct region *part)
{
	struct index_header header = { 0 };

	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++)
		header.tables[table].count = log->records[table]->len;
	for (enum index_table table = TABLE_FUNCTIONS; table <= TABLE_TYPES; table++)
		header.tables[INDEX_BUCKETS_OF(table)].count =
			bucket_count(log->records[table]) + 1;
	header.tables[TABLE_SYMBOLS].count = symbol_count(log->records[TABLE_FUNCTIONS]);
	if (!allocate(&header, part))
		return false;
	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++) {
		if (table >= TABLE_FUNCTIONS && table <= TABLE_TYPES)
			fill_names(part, table, log->records[table]);
		else if (table == TABLE_RANGES)
			fill_ranges(part, log->records[table]);
		else
			fill_as_is(part, table, log->records[table]);
	}
	return true;
}

bool indexbuild_gap(const char *gap, struct region *part)
{
	struct index_header header = { .tables[TABLE_GAP].count = gap ? strlen(gap) + 1 : 0 };

	if (!allocate(&header, part))
		return false;
	if (gap)
		g_stpcpy(table_of(part, TABLE_GAP), gap);
	return true;
}
