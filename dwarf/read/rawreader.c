#include "dwarf/read/rawreader.h"

/* Freeing little at a time lets the next unit reuse memory that is still in the cache. */
#define KEPT_MEMORY (8 << 10)
#define KEPT_FOR_REFERENCES (4 << 20)
#define KEPT_ABBREVS (8 << 20)

/* Tables are keyed by a unit that uses them. */
static guint hash_table_user(const void *key)
{
	return ((const struct unit_header *)key)->abbrev_offset;
}

static gboolean use_same_table(const void *left, const void *right)
{
	const struct unit_header *a = left, *b = right;

	return a->list == b->list && a->abbrev_offset == b->abbrev_offset &&
	       memcmp(&a->sizes, &b->sizes, sizeof(a->sizes)) == 0;
}

void rawreader_init(struct rawreader *reader)
{
	*reader = (struct rawreader){
		.units = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.tables = g_hash_table_new_full(hash_table_user, use_same_table, NULL, g_free),
		.budget = RAWREADER_FREE_STEPS,
	};
	abbrevtable_init_pool(&reader->pool);
}

void rawreader_clear(struct rawreader *reader)
{
	g_clear_pointer(&reader->units, g_hash_table_unref);
	g_clear_pointer(&reader->tables, g_hash_table_unref);
	abbrevtable_clear_pool(&reader->pool);
}

void rawreader_forget(struct rawreader *reader)
{
	g_hash_table_remove_all(reader->units);
	g_hash_table_remove_all(reader->tables);
	reader->memory = 0;
	if (reader->pool.memory > KEPT_ABBREVS) {
		abbrevtable_clear_pool(&reader->pool);
		abbrevtable_init_pool(&reader->pool);
	}
}

void rawreader_trim(struct rawreader *reader)
{
	if (reader->memory > (reader->crosses_units ? KEPT_FOR_REFERENCES : KEPT_MEMORY) ||
	    reader->pool.memory > KEPT_ABBREVS)
		rawreader_forget(reader);
}

static const struct abbrev_table *table_of(struct rawreader *reader,
					   const struct unit_header *header)
{
	struct abbrev_table *table = g_hash_table_lookup(reader->tables, header);

	if (table) {
		reader->crosses_units = true;
		return table;
	}

	struct cursor cursor =
		sections_cursor(header->list->sections, SECTION_ABBREV, header->abbrev_offset);
	const uint8_t *start = cursor.at;

	table = abbrevtable_read(&reader->pool, &cursor, header->sizes);
	rawreader_spend(reader, 16 * (cursor.at - start));
	if (table) {
		reader->memory += abbrevtable_memory(table->count);
		g_hash_table_insert(reader->tables, (void *)header, table);
	}
	return table;
}

struct rawunit *rawreader_unit(struct rawreader *reader, const struct unit_header *header)
{
	struct rawunit *unit = g_hash_table_lookup(reader->units, header);

	if (unit || !rawreader_spend(reader, sizeof(*unit)))
		return unit;

	const struct abbrev_table *table = table_of(reader, header);
	struct rawunit opened;

	if (!table)
		return NULL;
	if (!rawdie_open_unit(&opened, header, table)) {
		rawreader_spend(reader, header->bytes.size);
		return NULL;
	}
	rawreader_spend(reader, opened.children - header->bytes.data);
	unit = g_memdup2(&opened, sizeof(opened));
	reader->memory += sizeof(*unit);
	g_hash_table_insert(reader->units, (void *)header, unit);
	return unit;
}

static bool follow(struct rawreader *reader, const struct rawunit **unit, const struct rawdie *from,
		   enum slot slot, struct rawdie *to)
{
	uint64_t offset;
	const struct unit_header *header = rawdie_reference(*unit, from, slot, &offset);

	if (header != (*unit)->header) {
		*unit = header ? rawreader_unit(reader, header) : NULL;
		reader->crosses_units = true;
	}
	if (!*unit || offset < (*unit)->header->header_size)
		return false;

	struct cursor cursor = rawdie_cursor(*unit, offset);
	const uint8_t *start = cursor.at;
	const struct abbrev *abbrev = rawdie_abbrev(&cursor, *unit);

	if (abbrev)
		rawdie_read(&cursor, *unit, abbrev, to);
	return rawreader_spend(reader, cursor.at - start) && abbrev && !cursor.failed;
}

bool rawreader_name(struct rawreader *reader, const struct rawunit *unit, const struct rawdie *die,
		    struct raw_names *names)
{
	struct rawdie target;

	*names = (struct raw_names){ 0 };
	for (unsigned links = 0;; links++) {
		enum slot slot = rawdie_has(die, SLOT_ORIGIN) ? SLOT_ORIGIN : SLOT_SPECIFICATION;

		if (!names->symbol && rawdie_has(die, SLOT_LINKAGE_NAME))
			names->symbol = rawdie_string(unit, die, SLOT_LINKAGE_NAME);
		if (rawdie_has(die, SLOT_NAME))
			break;
		/* A signature stands for a whole type, which its own unit gives a name. */
		if (!rawdie_has(die, slot) || rawdie_attribute(die, slot).form == DW_FORM_ref_sig8)
			return true;
		if (links == RAWREADER_MAX_CHAIN || !follow(reader, &unit, die, slot, &target))
			return false;
		die = &target;
	}
	names->name = rawdie_string(unit, die, SLOT_NAME);
	return names->name;
}
