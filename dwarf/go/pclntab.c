#include "dwarf/go/pclntab.h"

#include "dwarf/base/cursor.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define WORD 8
/* In the list that opens `functions`: a start in the code, and where the record is. */
#define ENTRY_SIZE 8

#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define FLAG_ASSEMBLY 4
#define PCDATA_INLINED_CALLS 2
#define FUNCDATA_INLINE_TREE 3

static uint32_t number_at(struct bytes bytes, uint64_t offset)
{
	struct cursor cursor = cursor_at(bytes, offset, false);
	uint32_t number = cursor_number(&cursor, 4);

	return cursor.failed ? PCLNTAB_NONE : number;
}

static bool starts_string(struct bytes strings, uint32_t offset)
{
	return offset < strings.size && (!offset || !strings.data[offset - 1]);
}

static uint32_t start_of(const struct pclntab *table, uint32_t number)
{
	return number_at(table->functions, (uint64_t)number * ENTRY_SIZE);
}

static uint32_t optional_entry(struct cursor entries, unsigned number, uint32_t absent)
{
	return cursor_skip(&entries, 4ULL * number) && cursor_left(&entries)
		       ? cursor_number(&entries, 4)
		       : absent;
}

/* The runtime's `_func`. */
static bool read_record(const struct pclntab *table, uint32_t number,
			struct pclntab_function *function, uint8_t *kind)
{
	uint32_t start = start_of(table, number), end = start_of(table, number + 1);
	struct cursor record =
		cursor_at(table->functions,
			  number_at(table->functions, (uint64_t)number * ENTRY_SIZE + 4), false);

	if (number >= table->count || cursor_number(&record, 4) != start || end < start)
		return false;
	function->range = (struct range){ table->text + start, table->text + end };
	function->source.name = cursor_number(&record, 4);
	function->argument_size = cursor_number(&record, 4);
	cursor_skip(&record, 4); /* deferreturn */
	for (int list = PCLNTAB_FRAME_SIZES; list <= PCLNTAB_LINES; list++)
		function->lists[list] = cursor_number(&record, 4);

	uint64_t pcdata_count = cursor_number(&record, 4);

	function->unit = cursor_number(&record, 4);
	function->source.start_line = table->has_start_lines ? cursor_number(&record, 4) : 0;
	*kind = cursor_byte(&record);

	uint8_t flags = cursor_byte(&record);

	cursor_skip(&record, 1);

	uint64_t funcdata_count = cursor_byte(&record);

	function->lists[PCLNTAB_INLINED_CALLS] =
		optional_entry(cursor_take(&record, 4 * pcdata_count), PCDATA_INLINED_CALLS, 0);
	function->inline_tree = optional_entry(cursor_take(&record, 4 * funcdata_count),
					       FUNCDATA_INLINE_TREE, PCLNTAB_NONE);
	function->source.is_wrapper = *kind && *kind == table->wrapper_kind;
	function->is_assembly = flags & FLAG_ASSEMBLY;
	function->is_outermost = flags & FLAG_TOP_FRAME;
	function->switches_stack = flags & FLAG_WRITES_SP;
	return !record.failed && starts_string(table->names, function->source.name);
}

bool pclntab_starts(struct bytes bytes)
{
	return bytes.size >= 8 && number_at(bytes, 0) >= MAGIC_1_18 && !bytes.data[4] &&
	       !bytes.data[5] && (bytes.data[6] == 1 || bytes.data[6] == 4) &&
	       bytes.data[7] == WORD;
}

static bool check_format(uint32_t magic, GError **error)
{
	if (magic == MAGIC_1_2 || magic == MAGIC_1_16)
		return fail(error, "is from Go %s, and probe reads those of Go 1.18 and later",
			    magic == MAGIC_1_2 ? "1.15 or earlier" : "1.16 or 1.17");
	return magic == MAGIC_1_18 || magic == MAGIC_1_20 ||
	       fail(error, "has the format 0x%x, which is newer than this probe", magic);
}

/* The header gives where each part starts, and they follow each other. */
static bool find_parts(struct cursor *header, struct bytes bytes, struct pclntab *table)
{
	struct bytes *parts[] = { &table->names, &table->units, &table->files, &table->lists,
				  &table->functions };
	uint64_t start = cursor_number(header, WORD);

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		uint64_t end =
			i + 1 < G_N_ELEMENTS(parts) ? cursor_number(header, WORD) : bytes.size;

		if (header->failed || start >= end || end > bytes.size)
			return false;
		*parts[i] = (struct bytes){ bytes.data + start, end - start };
		start = end;
	}
	return !table->names.data[table->names.size - 1] &&
	       !table->files.data[table->files.size - 1];
}

bool pclntab_open(struct pclntab *table, struct bytes bytes, GError **error)
{
	struct cursor header = cursor_at(bytes, WORD, false);
	uint32_t magic = number_at(bytes, 0);

	if (!check_format(magic, error))
		return false;
	*table = (struct pclntab){ .quantum = bytes.data[6],
				   .has_start_lines = magic == MAGIC_1_20 };

	uint64_t count = cursor_number(&header, WORD);

	cursor_skip(&header, 2ULL * WORD); /* the number of files; `text`, but only until Go 1.25 */
	if (!find_parts(&header, bytes, table) || !count ||
	    count >= MIN(table->functions.size / ENTRY_SIZE, UINT32_MAX))
		return fail(error, "is damaged in its header");
	table->count = count;
	/*
	 * The runtime numbers the kinds of function that it treats specially. Releases add to
	 * those, but wrappers have always come last, and every program has some.
	 */
	for (uint32_t i = 0; i < table->count; i++) {
		struct pclntab_function function;
		uint8_t kind;

		if (!read_record(table, i, &function, &kind))
			return fail(error, "is damaged at function %u", i);
		table->wrapper_kind = MAX(table->wrapper_kind, kind);
	}
	return true;
}

struct range pclntab_range(const struct pclntab *table)
{
	return (struct range){ table->text + start_of(table, 0),
			       table->text + start_of(table, table->count) };
}

bool pclntab_function(const struct pclntab *table, uint32_t number,
		      struct pclntab_function *function)
{
	uint8_t kind;

	return read_record(table, number, function, &kind);
}

bool pclntab_function_at(const struct pclntab *table, uint64_t start,
			 struct pclntab_function *function)
{
	uint32_t low = 0;

	for (uint32_t high = table->count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (table->text + start_of(table, middle) <= start)
			low = middle + 1;
		else
			high = middle;
	}
	return low && pclntab_function(table, low - 1, function) && function->range.start == start;
}

bool pclntab_is_go(const struct pclntab *table, uint64_t address)
{
	struct range code = pclntab_range(table);
	struct pclntab_function function;

	return address >= code.start && address < code.end &&
	       (!pclntab_function_at(table, address, &function) ||
		function.lists[PCLNTAB_FRAME_SIZES]);
}

/*
 * A list is pairs of LEB128 numbers: the change in the value, with its sign in the lowest bit, and
 * the length of the code that has it. The value starts as -1, and a later change of 0 ends it.
 */
bool pclntab_read_list(const struct pclntab *table, const struct pclntab_function *function,
		       enum pclntab_list list, GArray *runs)
{
	struct cursor cursor = cursor_at(table->lists, function->lists[list], false);
	uint64_t size = function->range.end - function->range.start, end = 0;
	uint32_t value = UINT32_MAX;

	g_array_set_size(runs, 0);
	if (!function->lists[list])
		return true;
	/* Many functions may share a list, so none reads more of it than it has code for. */
	for (uint64_t steps = 0; steps <= size + 1; steps++) {
		uint32_t change = cursor_uleb(&cursor);

		if (!change && steps)
			return !cursor.failed;

		uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&cursor) * table->quantum;

		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += length;
		if (end > size)
			return false;
		if (length)
			g_array_append_vals(runs, &(struct pclntab_run){ end, (int32_t)value }, 1);
	}
	return false;
}

/* The runtime's `inlinedCall`. */
bool pclntab_call(const struct pclntab *table, const struct pclntab_function *function,
		  uint32_t number, struct pclntab_call *call)
{
	const bool is_new = table->has_start_lines;
	struct cursor record = cursor_at(
		table->inline_trees, function->inline_tree + number * (is_new ? 16ULL : 20), false);

	cursor_skip(&record, is_new ? 0 : 2); /* the call around it */

	uint8_t kind = cursor_byte(&record);

	cursor_skip(&record, is_new ? 3 : 9); /* padding; in the old format also a file and line */
	call->callee.name = cursor_number(&record, 4);
	call->position = cursor_number(&record, 4);
	call->callee.start_line = is_new ? cursor_number(&record, 4) : 0;
	call->callee.is_wrapper = kind && kind == table->wrapper_kind;
	return function->inline_tree != PCLNTAB_NONE && !record.failed &&
	       kind <= table->wrapper_kind && starts_string(table->names, call->callee.name) &&
	       call->position < function->range.end - function->range.start;
}

const struct pclntab_run *pclntab_run_at(const GArray *runs, uint32_t position)
{
	guint low = 0;

	for (guint high = runs->len; low < high;) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(runs, struct pclntab_run, middle).end <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < runs->len ? &g_array_index(runs, struct pclntab_run, low) : NULL;
}

uint32_t pclntab_file(const struct pclntab *table, const struct pclntab_function *function,
		      int32_t number)
{
	uint32_t offset = number_at(table->units, 4 * ((uint64_t)function->unit + number));

	return number >= 0 && starts_string(table->files, offset) ? offset : PCLNTAB_NONE;
}
