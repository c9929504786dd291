/* Lookups in an index image. It may come from a damaged file, so every offset in it is checked. */
#include "dwarf/indexformat.h"

#include <stdlib.h>

struct table {
	const void *data;
	size_t count;
};

struct index {
	struct table tables[TABLE_COUNT];
};

static bool is_text(struct table table)
{
	return !table.count || !((const char *)table.data)[table.count - 1];
}

struct index *index_open(const void *image, size_t size)
{
	const struct index_header *header = image;
	struct index index;

	if (size < sizeof(*header) || header->magic != INDEX_MAGIC)
		return NULL;
	for (enum index_table table = 0; table < TABLE_COUNT; table++) {
		uint64_t offset = header->tables[table].offset, count = header->tables[table].count;

		if (offset > size || offset % sizeof(uint64_t) ||
		    count > (size - offset) / index_element_size(table))
			return NULL;
		index.tables[table] = (struct table){ (const char *)image + offset, count };
	}
	if (!is_text(index.tables[TABLE_KEY_TEXT]) || !is_text(index.tables[TABLE_GAP]))
		return NULL;
	return g_memdup2(&index, sizeof(index));
}

void index_free(struct index *index)
{
	g_free(index);
}

static GArray *look_up(const struct index *index, enum index_table table, const char *key)
{
	const struct table entries = index->tables[table];
	const struct table buckets = index->tables[INDEX_BUCKETS_OF(table)];
	GArray *found = g_array_new(false, false,
				    table == TABLE_FUNCTIONS ? sizeof(struct index_function)
							     : sizeof(die_ref));
	uint64_t hash = index_hash(key, strlen(key));

	if (buckets.count < 2)
		return found;

	const uint32_t *bucket =
		(const uint32_t *)buckets.data + index_bucket(hash, buckets.count - 1);

	for (size_t i = bucket[0]; i < MIN(bucket[1], entries.count); i++) {
		const struct index_entry *entry = (const struct index_entry *)entries.data + i;
		/* An array of die_ref takes only the first member. */
		struct index_function function = { entry->die, entry->die - entry->outer_distance };

		if (entry->hash == (uint32_t)hash)
			g_array_append_val(found, function);
	}
	return found;
}

GArray *index_functions(const struct index *index, const char *key)
{
	return look_up(index, TABLE_FUNCTIONS, key);
}

GArray *index_variables(const struct index *index, const char *key)
{
	return look_up(index, TABLE_VARIABLES, key);
}

GArray *index_types(const struct index *index, const char *key)
{
	return look_up(index, TABLE_TYPES, key);
}

size_t index_key_count(const struct index *index)
{
	return index->tables[TABLE_KEYS].count;
}

const char *index_key(const struct index *index, size_t position)
{
	const struct table text = index->tables[TABLE_KEY_TEXT];
	uint32_t offset = ((const uint32_t *)index->tables[TABLE_KEYS].data)[position];

	return offset < text.count ? (const char *)text.data + offset : "";
}

/* How many elements of a sorted table start at or before `value`. The start is their first member.
 */
static size_t count_up_to(const struct index *index, enum index_table table, uint64_t value)
{
	const uint64_t *words = index->tables[table].data;
	const size_t stride = index_element_size(table) / sizeof(*words);
	size_t low = 0, high = index->tables[table].count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (words[middle * stride] <= value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int compare_refs(const void *left, const void *right)
{
	const die_ref a = *(const die_ref *)left, b = *(const die_ref *)right;

	return (a > b) - (a < b);
}

static void sort_distinct(GArray *array)
{
	die_ref *refs = (die_ref *)array->data;
	guint kept = 0;

	g_array_sort(array, compare_refs);
	for (guint i = 0; i < array->len; i++)
		if (!kept || refs[kept - 1] != refs[i])
			refs[kept++] = refs[i];
	g_array_set_size(array, kept);
}

GArray *index_functions_at(const struct index *index, uint64_t address)
{
	const struct index_range *ranges = index->tables[TABLE_RANGES].data;
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (size_t i = count_up_to(index, TABLE_RANGES, address);
	     i && ranges[i - 1].reach > address; i--)
		if (ranges[i - 1].end > address)
			g_array_append_val(found, ranges[i - 1].die);
	sort_distinct(found);
	return found;
}

static bool contains(const uint32_t *hashes, size_t count, uint32_t hash)
{
	for (size_t i = 0; i < count; i++)
		if (hashes[i] == hash)
			return true;
	return false;
}

GArray *index_units_with_file(const struct index *index, const char *base_name)
{
	const struct index_unit *units = index->tables[TABLE_UNITS].data;
	const uint32_t *files = index->tables[TABLE_FILES].data;
	size_t left = index->tables[TABLE_FILES].count;
	uint32_t hash = index_hash(base_name, strlen(base_name));
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (size_t i = 0; i < index->tables[TABLE_UNITS].count && units[i].file_count <= left;
	     i++) {
		if (contains(files, units[i].file_count, hash))
			g_array_append_val(found, units[i].root);
		files += units[i].file_count;
		left -= units[i].file_count;
	}
	return found;
}

bool index_standalone_unit(const struct index *index, die_ref ref, die_ref *start, uint64_t *size)
{
	const struct index_unit *units = index->tables[TABLE_UNITS].data;
	size_t count = count_up_to(index, TABLE_UNITS, ref);

	if (!count)
		return false;
	*start = units[count - 1].start;
	*size = units[count - 1].standalone_size;
	return ref - *start < *size;
}

const char *index_gap(const struct index *index)
{
	return index->tables[TABLE_GAP].count ? index->tables[TABLE_GAP].data : NULL;
}

GArray *index_units(const struct index *index)
{
	const struct index_unit *units = index->tables[TABLE_UNITS].data;
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (size_t i = 0; i < index->tables[TABLE_UNITS].count; i++)
		if (units[i].file_count)
			g_array_append_val(found, units[i].root);
	return found;
}
