#include "dwarf/read/abbrevtable.h"

#include "dwarf/base/hash.h"

#include <stdlib.h>

#define MAX_ABBREVS (1U << 20)
#define MAX_POOL_BYTES (256U << 20)
#define BLOCK_BYTES (256 << 10)
/* Until this much has been compiled, that is cheaper than to clear the memos. */
#define MEMOS_FROM_BYTES (128 << 10)
#define MEMO_BITS 14
#define HASHED_WORDS 6
#define LOW_BITS 0x7f7f7f7f7f7f7f7fULL

/* When two want one memo, the abbreviation that lost it is compiled again. */
struct abbrev_memo {
	uint64_t hash; /* of its bytes, and of what the sizes of forms depend on */
	const struct abbrev *abbrev;
};

static void *allocate_block(long size)
{
	return g_malloc(size);
}

void abbrevtable_init_pool(struct abbrev_pool *pool)
{
	*pool = (struct abbrev_pool){ .entries = g_array_new(false, false,
							     sizeof(struct abbrev_entry)) };
	obstack_specify_allocation(&pool->abbrevs, BLOCK_BYTES, 0, allocate_block, g_free);
}

void abbrevtable_clear_pool(struct abbrev_pool *pool)
{
	if (pool->entries)
		obstack_free(&pool->abbrevs, NULL);
	g_clear_pointer(&pool->memos, g_free);
	g_clear_pointer(&pool->entries, g_array_unref);
}

/* Guesses an abbreviation's size from the two zeros that end it, and hashes it. 0 if it is long. */
static inline uint32_t guess_size(const struct cursor *cursor, uint64_t *hash)
{
	if (cursor_left(cursor) < HASHED_WORDS * sizeof(uint64_t))
		return 0;
	for (uint32_t size = 0; size < 7 * HASHED_WORDS; size += 7) {
		const uint64_t word = cursor_load(cursor->at + size, 8, false);
		const uint64_t zeros = ~(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
		const uint64_t pairs = zeros & zeros >> 8;

		if (!pairs) {
			*hash = hash_mix(*hash, word);
			continue;
		}
		size += __builtin_ctzll(pairs) / 8 + 2;
		/* The first of the zeros may be a constant. */
		size += size > 2 && cursor->at[size - 3] == DW_FORM_implicit_const &&
			!cursor->at[size];
		*hash = hash_mix(*hash, word & (pairs ^ (pairs - 1))) + size;
		return size;
	}
	return 0;
}

static const struct abbrev *read_abbrev(struct abbrev_pool *pool, struct cursor *cursor,
					struct form_sizes sizes)
{
	const uint32_t format =
		cursor->big_endian << 24 | sizes.version << 16 | sizes.address << 8 | sizes.offset;
	const uint8_t *start = cursor->at;
	uint64_t hash = format * 0x9e3779b97f4a7c15ULL;
	const uint32_t size = guess_size(cursor, &hash);
	struct abbrev_memo *memo =
		size && pool->memos ? &pool->memos[hash >> (64 - MEMO_BITS)] : NULL;

	if (memo && memo->hash == hash && memo->abbrev) {
		cursor->at += size;
		return memo->abbrev;
	}

	const struct abbrev *abbrev = pool->memory < MAX_POOL_BYTES
					      ? abbrev_compile(cursor, sizes, &pool->abbrevs)
					      : NULL;

	if (!abbrev)
		return NULL;
	pool->memory += sizeof(*abbrev) + abbrev->step_count * sizeof(abbrev->steps[0]);
	if (memo && cursor->at == start + size)
		*memo = (struct abbrev_memo){ hash, abbrev };
	return abbrev;
}

static int compare_codes(const void *left, const void *right)
{
	const struct abbrev_entry *a = left, *b = right;

	return (a->code > b->code) - (a->code < b->code);
}

struct abbrev_table *abbrevtable_read(struct abbrev_pool *pool, struct cursor *cursor,
				      struct form_sizes sizes)
{
	struct abbrev_table head = { 0 };

	if (!pool->memos && pool->memory > MEMOS_FROM_BYTES)
		pool->memos = g_new0(struct abbrev_memo, 1 << MEMO_BITS);
	for (uint64_t code; cursor_left(cursor) && (code = cursor_uleb(cursor));) {
		const struct abbrev *abbrev = read_abbrev(pool, cursor, sizes);

		if (!abbrev || head.count == MAX_ABBREVS)
			return NULL;
		if (head.count == pool->entries->len)
			g_array_set_size(pool->entries, head.count + 1);
		g_array_index(pool->entries, struct abbrev_entry, head.count++) =
			(struct abbrev_entry){ code, abbrev };
		head.in_order += code == head.count;
		__builtin_prefetch(abbrev);
	}
	if (cursor->failed)
		return NULL;

	struct abbrev_table *table = g_malloc(abbrevtable_memory(head.count));

	*table = head;
	for (size_t i = 0; i < head.count; i++) {
		table->entries[i] = g_array_index(pool->entries, struct abbrev_entry, i);
		table->refers_outside |= table->entries[i].abbrev->refers_outside;
		table->refers_to_supplement |= table->entries[i].abbrev->refers_to_supplement;
	}
	if (head.in_order < head.count) {
		table->in_order = 0;
		qsort(table->entries, head.count, sizeof(table->entries[0]), compare_codes);
	}
	return table;
}

const struct abbrev *abbrevtable_search(const struct abbrev_table *table, uint64_t code)
{
	const struct abbrev_entry wanted = { .code = code };
	const struct abbrev_entry *found =
		bsearch(&wanted, table->entries, table->count, sizeof(wanted), compare_codes);

	return found ? found->abbrev : NULL;
}
