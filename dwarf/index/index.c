/* Lookups in an index image. It may come from a damaged file, so every offset in it is checked. */
#include "dwarf/index/index.h"

#include "dwarf/index/indexformat.h"

struct table {
	const void *data;
	size_t count;
};

struct part {
	struct table tables[TABLE_COUNT];
};

struct index {
	size_t count;
	struct part parts[INDEX_MAX_PARTS];
};

static const struct part *end_of(const struct index *index)
{
	return index->parts + index->count;
}

/* Returns the part's size, or 0. */
static size_t open_part(struct part *part, const uint8_t *image, size_t most)
{
	const struct index_header *header = (const void *)image;

	if (most < sizeof(*header) || header->magic != INDEX_MAGIC || header->size > most ||
	    header->size % sizeof(uint64_t))
		return 0;
	for (enum index_table table = 0; table < TABLE_COUNT; table++) {
		uint64_t offset = header->tables[table].offset, count = header->tables[table].count;

		if (offset > header->size || offset % sizeof(uint64_t) ||
		    count > (header->size - offset) / index_element_size(table))
			return 0;
		part->tables[table] = (struct table){ image + offset, count };
	}
	return header->size;
}

struct index *index_open(const struct bytes *images, size_t count)
{
	g_autofree struct index *index = g_new0(struct index, 1);

	for (const struct bytes *image = images; image < images + count; image++) {
		for (size_t at = 0, size; at < image->size; at += size) {
			size = index->count < INDEX_MAX_PARTS
				       ? open_part(&index->parts[index->count++], image->data + at,
						   image->size - at)
				       : 0;
			if (!size)
				return NULL;
		}
	}
	return g_steal_pointer(&index);
}

void index_free(struct index *index)
{
	g_free(index);
}

struct run {
	size_t next, end;
};

/* The positions in a part's table that may have this hash. */
static struct run bucket_of(const struct part *part, enum index_table table, uint64_t hash)
{
	const struct table buckets = part->tables[INDEX_BUCKETS_OF(table)];

	if (buckets.count < 2)
		return (struct run){ 0 };

	const uint32_t *bucket =
		(const uint32_t *)buckets.data + index_bucket(hash, buckets.count - 1);

	return (struct run){ bucket[0], MIN(bucket[1], part->tables[table].count) };
}

/* Of struct index_entry, with which a table's elements start. */
static GPtrArray *look_up(const struct index *index, enum index_table table, const char *key)
{
	GPtrArray *found = g_ptr_array_new();
	const uint64_t hash = hash_text(key, strlen(key));

	for (const struct part *part = index->parts; part < end_of(index); part++) {
		for (struct run run = bucket_of(part, table, hash); run.next < run.end;
		     run.next++) {
			const struct index_entry *entry =
				(const void *)((const char *)part->tables[table].data +
					       run.next * index_element_size(table));

			if (entry->hash == (uint32_t)hash)
				g_ptr_array_add(found, (void *)entry);
		}
	}
	return found;
}

static struct index_function function_in(const struct part *part, size_t position)
{
	const struct index_entry *entry =
		(const struct index_entry *)part->tables[TABLE_FUNCTIONS].data + position;
	const struct table symbols = part->tables[TABLE_SYMBOLS];

	return (struct index_function){ entry->die, entry->die - entry->outer_distance,
					position < symbols.count
						? ((const uint32_t *)symbols.data)[position]
						: 0 };
}

GArray *index_functions(const struct index *index, const char *key)
{
	GArray *found = g_array_new(false, false, sizeof(struct index_function));
	const uint64_t hash = hash_text(key, strlen(key));

	for (const struct part *part = index->parts; part < end_of(index); part++) {
		const struct index_entry *entries = part->tables[TABLE_FUNCTIONS].data;

		for (struct run run = bucket_of(part, TABLE_FUNCTIONS, hash); run.next < run.end;
		     run.next++) {
			if (entries[run.next].hash != (uint32_t)hash)
				continue;

			const struct index_function function = function_in(part, run.next);

			g_array_append_val(found, function);
		}
	}
	return found;
}

GArray *index_variables(const struct index *index, const char *key)
{
	g_autoptr(GPtrArray) entries = look_up(index, TABLE_VARIABLES, key);
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (guint i = 0; i < entries->len; i++)
		g_array_append_vals(found, &((const struct index_entry *)entries->pdata[i])->die,
				    1);
	return found;
}

GArray *index_types(const struct index *index, const char *key)
{
	g_autoptr(GPtrArray) entries = look_up(index, TABLE_TYPES, key);
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (guint i = 0; i < entries->len; i++) {
		struct index_type *type = entries->pdata[i];

		if (g_hash_table_add(seen, &type->identity))
			g_array_append_val(found, type->entry.die);
	}
	return found;
}

/* Moves `offset` past it. NULL at the end of the table, or for a string that runs over that. */
static const char *take_string(struct table text, size_t *offset)
{
	const char *start = (const char *)text.data + *offset;
	const char *end = memchr(start, 0, text.count - *offset);

	*offset = end ? *offset + (end + 1 - start) : 0;
	return end ? start : NULL;
}

const char *index_next_key(const struct index *index, struct index_keys *place)
{
	for (; place->part < index->count; place->part++) {
		const char *key =
			take_string(index->parts[place->part].tables[TABLE_KEYS], &place->offset);

		if (key)
			return key;
	}
	return NULL;
}

/* How many elements of a sorted table start at or before `value`, which is their first member. */
static size_t count_up_to(const struct part *part, enum index_table table, uint64_t value)
{
	const uint64_t *words = part->tables[table].data;
	const size_t stride = index_element_size(table) / sizeof(*words);
	size_t low = 0, high = part->tables[table].count;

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
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (const struct part *part = index->parts; part < end_of(index); part++) {
		const struct index_range *ranges = part->tables[TABLE_RANGES].data;

		for (size_t i = count_up_to(part, TABLE_RANGES, address);
		     i && ranges[i - 1].reach > address; i--)
			if (ranges[i - 1].end > address)
				g_array_append_val(found, ranges[i - 1].die);
	}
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

/* Without a name, any file will do. */
static GArray *units_with(const struct index *index, const char *base_name)
{
	const uint32_t hash = base_name ? hash_text(base_name, strlen(base_name)) : 0;
	GArray *found = g_array_new(false, false, sizeof(die_ref));

	for (const struct part *part = index->parts; part < end_of(index); part++) {
		const struct index_unit *units = part->tables[TABLE_UNITS].data;
		const uint32_t *files = part->tables[TABLE_FILES].data;
		size_t left = part->tables[TABLE_FILES].count;

		for (size_t i = 0;
		     i < part->tables[TABLE_UNITS].count && units[i].file_count <= left; i++) {
			if (base_name ? contains(files, units[i].file_count, hash)
				      : units[i].file_count)
				g_array_append_val(found, units[i].root);
			files += units[i].file_count;
			left -= units[i].file_count;
		}
	}
	return found;
}

GArray *index_units_with_file(const struct index *index, const char *base_name)
{
	return units_with(index, base_name);
}

GArray *index_units(const struct index *index)
{
	return units_with(index, NULL);
}

/*
 * For each unit of a part, whether one of its functions could be declared in a file of this base
 * name. Only a unit that refers to no other is certain to list all such files itself.
 */
static bool *units_open_to(const struct part *part, const char *base_name)
{
	const uint32_t hash = base_name ? hash_text(base_name, strlen(base_name)) : 0;
	const struct index_unit *units = part->tables[TABLE_UNITS].data;
	const uint32_t *files = part->tables[TABLE_FILES].data;
	size_t left = part->tables[TABLE_FILES].count;
	bool *is_open = g_new(bool, part->tables[TABLE_UNITS].count);

	for (size_t i = 0; i < part->tables[TABLE_UNITS].count; i++) {
		size_t count = MIN(units[i].file_count, left);

		is_open[i] = !base_name || contains(files, count, hash);
		files += count;
		left -= count;
	}
	return is_open;
}

static bool is_in_open_unit(const struct part *part, const bool *is_open, die_ref die)
{
	const struct index_unit *units = part->tables[TABLE_UNITS].data;
	size_t after = count_up_to(part, TABLE_UNITS, die);

	return !after || is_open[after - 1] ||
	       die - units[after - 1].start >= units[after - 1].standalone_size;
}

GArray *index_next_functions(const struct index *index, const char *base_name, size_t *place)
{
	if (*place >= index->count)
		return NULL;

	const struct part *part = &index->parts[(*place)++];
	const struct index_entry *entries = part->tables[TABLE_FUNCTIONS].data;
	g_autofree bool *is_open = units_open_to(part, base_name);
	GArray *found = g_array_new(false, false, sizeof(struct index_function));
	guint count = 0;

	g_array_set_size(found, part->tables[TABLE_FUNCTIONS].count);
	for (guint i = 0; i < found->len; i++)
		if (!base_name || is_in_open_unit(part, is_open, entries[i].die))
			g_array_index(found, struct index_function, count++) = function_in(part, i);
	return g_array_set_size(found, count);
}

size_t index_batch_count(const struct index *index)
{
	return index->count;
}

GArray *index_function_starts(const struct index *index, const char *base_name)
{
	GArray *found = g_array_new(false, false, sizeof(uint64_t));

	for (const struct part *part = index->parts; part < end_of(index); part++) {
		const struct index_range *ranges = part->tables[TABLE_RANGES].data;
		g_autofree bool *is_open = units_open_to(part, base_name);

		for (size_t i = 0; i < part->tables[TABLE_RANGES].count; i++)
			if (is_in_open_unit(part, is_open, ranges[i].die))
				g_array_append_vals(found, &ranges[i].start, 1);
	}
	sort_distinct(found);
	return found;
}

bool index_standalone_unit(const struct index *index, die_ref ref, die_ref *start, uint64_t *size)
{
	for (size_t i = index->count; i--;) {
		const struct part *part = &index->parts[i];
		const struct index_unit *units = part->tables[TABLE_UNITS].data;

		if (!part->tables[TABLE_UNITS].count || units->start > ref)
			continue;
		units += MAX(count_up_to(part, TABLE_UNITS, ref), 1) - 1;
		*start = units->start;
		*size = units->standalone_size;
		return ref - *start < *size;
	}
	return false;
}

const char *index_gap(const struct index *index)
{
	size_t offset = 0;

	return index->count ? take_string(index->parts[index->count - 1].tables[TABLE_GAP], &offset)
			    : NULL;
}
