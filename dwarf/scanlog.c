#include "dwarf/scanlog.h"

#include "dwarf/indexkey.h"

#define MIN_MEMO_BITS 6
#define MAX_MEMO_BITS 15
#define INPUT_BYTES_PER_MEMO 1024
#define KEY_TEXT_BLOCK (64 << 10)

/* Stand in for a type's shape in the tags of other things. */
#define FUNCTION_SHAPE 0
#define FILE_SHAPE (1ULL << 63)

void scanlog_init(struct scanlog *log, uint64_t input_size)
{
	unsigned bits = g_bit_storage(input_size / INPUT_BYTES_PER_MEMO);

	*log = (struct scanlog){ .memo_bits = CLAMP(bits, MIN_MEMO_BITS, MAX_MEMO_BITS) };
	for (enum scan_kind kind = 0; kind <= SCAN_KEYS; kind++)
		log->records[kind] = g_array_new(false, false, sizeof(struct scan_name));
	log->records[SCAN_RANGES] = g_array_new(false, false, sizeof(struct index_range));
	log->records[SCAN_FILES] = g_array_new(false, false, sizeof(uint32_t));
	log->key_text = g_string_chunk_new(KEY_TEXT_BLOCK);
	log->memos = g_new0(struct scan_memo, (size_t)1 << log->memo_bits);
}

void scanlog_clear(struct scanlog *log)
{
	for (enum scan_kind kind = 0; kind < SCAN_KINDS; kind++)
		g_array_unref(log->records[kind]);
	g_string_chunk_free(log->key_text);
	g_free(log->memos);
}

void scanlog_forget_names(struct scanlog *log)
{
	log->salt = index_mix(log->salt, 1);
}

void scanlog_truncate(struct scanlog *log, const guint positions[SCAN_KINDS])
{
	for (enum scan_kind kind = 0; kind < SCAN_KINDS; kind++)
		g_array_set_size(log->records[kind], positions[kind]);
	log->queued = 0;
	scanlog_forget_names(log);
}

static uint64_t tag_of(const struct scanlog *log, const char *name, uint64_t shape)
{
	return ((uintptr_t)name ^ log->salt ^ shape) * 0x9e3779b97f4a7c15ULL;
}

static struct scan_memo *memo_of(const struct scanlog *log, uint64_t tag)
{
	return &log->memos[tag >> (64 - log->memo_bits)];
}

static size_t add_name(struct scanlog *log, enum scan_kind kind, struct scan_name record)
{
	g_array_append_val(log->records[kind], record);
	return SCANLOG_RECORD_STEPS;
}

static size_t add_unfamiliar(struct scanlog *log, const struct scan_pending *item,
			     struct scan_memo *memo)
{
	size_t length, name_length = strlen(item->name);
	const char *key = indexkey_find(item->name, &length);
	struct scan_name record = { index_hash(key, length), item->die, { 0 } };

	*memo = (struct scan_memo){ item->tag, record.hash };
	if (item->outer)
		record.key = g_string_chunk_insert_len(log->key_text, key, (gssize)length);
	else
		record.type_identity = index_mix(index_hash(item->name, name_length), item->shape);
	return name_length + add_name(log, item->outer ? SCAN_KEYS : SCAN_TYPES, record);
}

size_t scanlog_flush(struct scanlog *log)
{
	size_t steps = 0;

	for (const struct scan_pending *item = log->queue; item < log->queue + log->queued; item++)
		if (memo_of(log, item->tag)->tag != item->tag)
			__builtin_prefetch(item->name);
	for (const struct scan_pending *item = log->queue; item < log->queue + log->queued;
	     item++) {
		struct scan_memo *memo = memo_of(log, item->tag);

		if (memo->tag != item->tag)
			steps += add_unfamiliar(log, item, memo);
		if (item->outer)
			steps += add_name(
				log, SCAN_FUNCTIONS,
				(struct scan_name){ memo->hash, item->die, .outer = item->outer });
	}
	log->queued = 0;
	return steps;
}

static size_t enqueue(struct scanlog *log, const char *name, die_ref die, die_ref outer,
		      uint64_t shape)
{
	uint64_t tag = tag_of(log, name, shape);

	__builtin_prefetch(memo_of(log, tag));
	log->queue[log->queued++] = (struct scan_pending){ name, die, outer, shape, tag };
	return log->queued == SCANLOG_QUEUE ? scanlog_flush(log) : 0;
}

size_t scanlog_function(struct scanlog *log, const char *name, die_ref die, die_ref outer)
{
	return enqueue(log, name, die, outer, FUNCTION_SHAPE);
}

size_t scanlog_type(struct scanlog *log, const char *name, die_ref die, uint64_t size,
		    uint64_t line)
{
	return enqueue(log, name, die, 0, index_mix(~size, line << 32 | line >> 32));
}

size_t scanlog_variable(struct scanlog *log, const char *name, die_ref die)
{
	size_t length;
	const char *key = indexkey_find(name, &length);

	return strlen(name) + add_name(log, SCAN_VARIABLES,
				       (struct scan_name){ index_hash(key, length), die, { 0 } });
}

size_t scanlog_range(struct scanlog *log, uint64_t start, uint64_t end, die_ref die)
{
	struct index_range range = { .start = start, .end = end, .die = die };

	g_array_append_val(log->records[SCAN_RANGES], range);
	return SCANLOG_RECORD_STEPS;
}

size_t scanlog_file(struct scanlog *log, const char *path)
{
	const uint64_t tag = tag_of(log, path, FILE_SHAPE);
	struct scan_memo *memo = memo_of(log, tag);
	size_t length = 0;

	if (memo->tag != tag) {
		length = strlen(path);

		const char *slash = memrchr(path, '/', length);
		const char *base_name = slash ? slash + 1 : path;

		*memo = (struct scan_memo){ tag, index_hash(base_name, path + length - base_name) };
	}

	uint32_t hash = memo->hash;

	g_array_append_val(log->records[SCAN_FILES], hash);
	return length + 4 * sizeof(hash);
}
