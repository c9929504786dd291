#include "dwarf/index/scanlog.h"

#include "dwarf/names/indexkey.h"

#define MIN_MEMO_BITS 6
#define MAX_MEMO_BITS 14
#define INPUT_BYTES_PER_MEMO 1024

/* Stand in for a type's shape in the tags of other things. */
#define FUNCTION_SHAPE 0
#define KEY_SHAPE (1ULL << 62)
#define FILE_SHAPE (1ULL << 63)

void scanlog_init(struct scanlog *log, uint64_t input_size)
{
	unsigned bits = g_bit_storage(input_size / INPUT_BYTES_PER_MEMO);

	*log = (struct scanlog){ .memo_bits = CLAMP(bits, MIN_MEMO_BITS, MAX_MEMO_BITS) };
	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++) {
		bool has_names = table >= TABLE_FUNCTIONS && table <= TABLE_TYPES;

		log->records[table] = g_array_new(false, false,
						  has_names ? sizeof(struct scan_name)
							    : index_element_size(table));
	}
	log->type_tags = g_new0(uint64_t, (size_t)1 << log->memo_bits);
	log->memos = g_new0(struct scan_memo, (size_t)1 << log->memo_bits);
}

void scanlog_clear(struct scanlog *log)
{
	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++)
		g_array_unref(log->records[table]);
	g_free(log->memos);
	g_free(log->type_tags);
}

void scanlog_forget_names(struct scanlog *log)
{
	log->salt = hash_mix(log->salt, 1);
}

struct scanlog_mark scanlog_mark(const struct scanlog *log)
{
	struct scanlog_mark mark = { 0 };

	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++)
		mark.counts[table] = log->records[table]->len;
	return mark;
}

static void shorten(struct scanlog *log, struct scanlog_mark mark)
{
	for (enum index_table table = SCANLOG_FIRST; table < SCANLOG_END; table++)
		g_array_set_size(log->records[table], mark.counts[table]);
	log->queued = 0;
}

void scanlog_truncate(struct scanlog *log, struct scanlog_mark mark)
{
	shorten(log, mark);
	scanlog_forget_names(log);
}

void scanlog_drain(struct scanlog *log)
{
	shorten(log, (struct scanlog_mark){ 0 });
}

static uint64_t tag_of(const struct scanlog *log, const char *name, uint64_t shape)
{
	return ((uintptr_t)name ^ log->salt ^ shape) * 0x9e3779b97f4a7c15ULL;
}

static struct scan_memo *memo_of(const struct scanlog *log, uint64_t tag)
{
	return &log->memos[tag >> (64 - log->memo_bits)];
}

/* C++ has many names with one key, so such a key has a memo of its own. */
static bool is_new_key(struct scanlog *log, uint64_t hash)
{
	const uint64_t tag = tag_of(log, NULL, hash ^ KEY_SHAPE);
	struct scan_memo *memo = memo_of(log, tag);
	const bool is_new = memo->tag != tag;

	memo->tag = tag;
	return is_new;
}

static size_t add_unfamiliar(struct scanlog *log, const struct scan_pending *item,
			     struct scan_name *record)
{
	size_t length;
	const char *key = indexkey_find(item->name, &length);
	const bool is_whole = key == item->name && !key[length];
	const size_t name_length = is_whole ? length : strlen(item->name);

	record->hash = hash_text(key, length);
	if (item->table == TABLE_TYPES)
		record->type_identity = hash_mix(hash_text(item->name, name_length), item->shape);
	if (item->table != TABLE_FUNCTIONS)
		g_array_append_vals(log->records[item->table], record, 1);
	else if (is_whole)
		g_array_append_vals(log->records[TABLE_KEYS], key, length + 1);
	else if (is_new_key(log, record->hash))
		g_array_append_vals(g_array_append_vals(log->records[TABLE_KEYS], key, length), "",
				    1);
	return name_length + SCANLOG_RECORD_STEPS;
}

/* The names of variables seldom repeat, so they get no memos. */
static bool is_familiar(const struct scanlog *log, const struct scan_pending *item)
{
	return item->table != TABLE_VARIABLES && memo_of(log, item->tag)->tag == item->tag;
}

size_t scanlog_flush(struct scanlog *log)
{
	const struct scan_pending *end = log->queue + log->queued;
	struct scan_name functions[SCANLOG_QUEUE];
	size_t steps = 0, count = 0;

	for (const struct scan_pending *item = log->queue; item < end; item++)
		if (!is_familiar(log, item))
			__builtin_prefetch(item->name);
	for (const struct scan_pending *item = log->queue; item < end; item++) {
		struct scan_name record = { 0, item->die, .function = item->function };

		if (is_familiar(log, item)) {
			record.hash = memo_of(log, item->tag)->hash;
		} else {
			steps += add_unfamiliar(log, item, &record);
			if (item->table != TABLE_VARIABLES)
				*memo_of(log, item->tag) =
					(struct scan_memo){ item->tag, record.hash };
		}
		functions[count] = record;
		count += item->table == TABLE_FUNCTIONS;
	}
	g_array_append_vals(log->records[TABLE_FUNCTIONS], functions, count);
	log->queued = 0;
	return steps + count * SCANLOG_RECORD_STEPS;
}

static size_t enqueue(struct scanlog *log, struct scan_pending item)
{
	item.tag = tag_of(log, item.name, item.shape);
	if (item.table != TABLE_VARIABLES)
		__builtin_prefetch(memo_of(log, item.tag));
	log->queue[log->queued++] = item;
	return log->queued == SCANLOG_QUEUE ? scanlog_flush(log) : 0;
}

size_t scanlog_function(struct scanlog *log, const char *name, die_ref die,
			struct scan_function function)
{
	return enqueue(log, (struct scan_pending){ TABLE_FUNCTIONS, name, die, function,
						   FUNCTION_SHAPE, 0 });
}

size_t scanlog_type(struct scanlog *log, const char *name, die_ref die, uint64_t size,
		    uint64_t line)
{
	return enqueue(log,
		       (struct scan_pending){ TABLE_TYPES, name, die,
					      .shape = hash_mix(~size, line << 32 | line >> 32) });
}

size_t scanlog_variable(struct scanlog *log, const char *name, die_ref die)
{
	return enqueue(log, (struct scan_pending){ TABLE_VARIABLES, name, .die = die });
}

size_t scanlog_range(struct scanlog *log, uint64_t start, uint64_t end, die_ref die)
{
	struct index_range range = { .start = start, .end = end, .die = die };

	g_array_append_val(log->records[TABLE_RANGES], range);
	return SCANLOG_RECORD_STEPS;
}

static uint32_t hash_base_name(struct scanlog *log, const char *path, size_t *steps)
{
	const uint64_t tag = tag_of(log, path, FILE_SHAPE);
	struct scan_memo *memo = memo_of(log, tag);

	if (memo->tag != tag) {
		const size_t length = strlen(path);
		const char *slash = memrchr(path, '/', length);
		const char *base_name = slash ? slash + 1 : path;

		*memo = (struct scan_memo){ tag, hash_text(base_name, path + length - base_name) };
		*steps += length;
	}
	return memo->hash;
}

size_t scanlog_files(struct scanlog *log, const struct lineheader *lines, size_t most_steps)
{
	GArray *hashes = log->records[TABLE_FILES];
	size_t steps = 4 * sizeof(uint32_t) * lines->files->len;
	guint count = hashes->len;

	g_array_set_size(hashes, count + lines->files->len);
	for (guint i = 0; i < lines->files->len && steps <= most_steps; i++) {
		const char *path = g_array_index(lines->files, struct lineheader_path, i).name;

		if (path)
			g_array_index(hashes, uint32_t, count++) =
				hash_base_name(log, path, &steps);
	}
	g_array_set_size(hashes, count);
	return steps;
}
