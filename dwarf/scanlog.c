#include "dwarf/scanlog.h"

#include "dwarf/indexkey.h"

#define MIN_MEMO_BITS 6
#define INPUT_BYTES_PER_MEMO 1024
#define KEY_TEXT_BLOCK (64 << 10)

void scanlog_init(struct scanlog *log, uint64_t input_size)
{
	unsigned bits = g_bit_storage(input_size / INPUT_BYTES_PER_MEMO);

	for (enum scan_kind kind = 0; kind <= SCAN_KEYS; kind++)
		log->records[kind] = g_array_new(false, false, sizeof(struct scan_name));
	log->records[SCAN_RANGES] = g_array_new(false, false, sizeof(struct index_range));
	log->records[SCAN_FILES] = g_array_new(false, false, sizeof(uint32_t));
	log->key_text = g_string_chunk_new(KEY_TEXT_BLOCK);
	log->memos = g_new0(struct scan_memos, 1);
	log->memo_bits = CLAMP(bits, MIN_MEMO_BITS, SCANLOG_MEMO_BITS);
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
	memset(log->memos->names, 0, sizeof(log->memos->names[0]) << log->memo_bits);
}

void scanlog_truncate(struct scanlog *log, const guint positions[SCAN_KINDS])
{
	bool memos_outdated = positions[SCAN_KEYS] < log->records[SCAN_KEYS]->len ||
			      positions[SCAN_TYPES] < log->records[SCAN_TYPES]->len;

	for (enum scan_kind kind = 0; kind < SCAN_KINDS; kind++)
		g_array_set_size(log->records[kind], positions[kind]);
	if (memos_outdated) {
		memset(log->memos->keys, 0, sizeof(uint64_t) << log->memo_bits);
		memset(log->memos->types, 0, sizeof(uint64_t) << log->memo_bits);
	}
}

static size_t memo_slot(const struct scanlog *log, uint64_t value)
{
	return value * 0x9e3779b97f4a7c15ULL >> (64 - log->memo_bits);
}

static bool is_new(const struct scanlog *log, uint64_t *memo, uint64_t value)
{
	uint64_t *slot = &memo[memo_slot(log, value)];
	bool differs = *slot != value;

	*slot = value;
	return differs;
}

static struct name_memo *hash_name(struct scanlog *log, const char *name, size_t *steps)
{
	struct name_memo *memo = &log->memos->names[memo_slot(log, (uintptr_t)name)];

	if (memo->name != name) {
		size_t length;
		const char *key = indexkey_find(name, &length);

		*memo = (struct name_memo){ name, index_hash(key, length), 0 };
		*steps += strlen(name);
	}
	return memo;
}

static size_t add_name(struct scanlog *log, enum scan_kind kind, struct scan_name record)
{
	g_array_append_val(log->records[kind], record);
	return SCANLOG_RECORD_STEPS;
}

size_t scanlog_function(struct scanlog *log, const char *name, die_ref die, die_ref outer)
{
	size_t steps = 0, length;
	uint64_t hash = hash_name(log, name, &steps)->key_hash;

	if (is_new(log, log->memos->keys, hash)) {
		const char *key = indexkey_find(name, &length);

		key = g_string_chunk_insert_len(log->key_text, key, (gssize)length);
		steps += strlen(name) +
			 add_name(log, SCAN_KEYS, (struct scan_name){ hash, .key = key });
	}
	return steps +
	       add_name(log, SCAN_FUNCTIONS, (struct scan_name){ hash, die, .outer = outer });
}

size_t scanlog_variable(struct scanlog *log, const char *name, die_ref die)
{
	size_t steps = 0;
	uint64_t hash = hash_name(log, name, &steps)->key_hash;

	return steps + add_name(log, SCAN_VARIABLES, (struct scan_name){ hash, die, .outer = die });
}

size_t scanlog_type(struct scanlog *log, const char *name, die_ref die, uint64_t size,
		    uint64_t line)
{
	size_t steps = 0;
	struct name_memo *memo = hash_name(log, name, &steps);

	if (!memo->name_hash)
		memo->name_hash = index_hash(name, strlen(name));

	uint64_t identity = index_mix(index_mix(memo->name_hash, size), line);

	if (is_new(log, log->memos->types, identity))
		steps += add_name(
			log, SCAN_TYPES,
			(struct scan_name){ memo->key_hash, die, .type_identity = identity });
	return steps;
}

size_t scanlog_range(struct scanlog *log, uint64_t start, uint64_t end, die_ref die)
{
	struct index_range range = { .start = start, .end = end, .die = die };

	g_array_append_val(log->records[SCAN_RANGES], range);
	return SCANLOG_RECORD_STEPS;
}

size_t scanlog_file(struct scanlog *log, const char *path)
{
	struct file_memo *memo = &log->memos->files[memo_slot(log, (uintptr_t)path)];
	size_t steps = 4 * sizeof(memo->hash);

	if (memo->path != path) {
		size_t length = strlen(path);
		const char *slash = memrchr(path, '/', length);
		const char *base_name = slash ? slash + 1 : path;

		*memo = (struct file_memo){ path,
					    index_hash(base_name, path + length - base_name) };
		steps += length;
	}
	g_array_append_val(log->records[SCAN_FILES], memo->hash);
	return steps;
}
