#include "dwarf/elf/symtab.h"

#include "dwarf/base/bisect.h"
#include "dwarf/base/hash.h"
#include "dwarf/base/keysort.h"
#include "dwarf/base/parallel.h"
#include "dwarf/base/region.h"

#include <stdatomic.h>
#include <wchar.h>

/* A few lookups are cheaper by a scan than by sorting 100,000 symbols first. */
#define ADDRESS_SCANS 32
#define NAME_SCANS 200
/* So many names take longer to hash than a thread takes to start. */
#define MANY_NAMES 20000
#define NAMES_AT_ONCE 8192
/*
 * A scan for an address keeps the symbols near it, as the next lookup is seldom far. With a byte on
 * each side for so many symbols in the table, sorting those takes less than the scan.
 */
#define SYMBOLS_PER_NEAR_BYTE 4
#define LEAST_NEAR_BYTES 4096U
/* Each further scan reaches twice as far as the last, up to this many times. */
#define MAX_DOUBLINGS 4U
#define MAX_NAME_HASHED 256

struct neighbours {
	const struct symbol *below; /* at the address or before it */
	const struct symbol *above;
};

/* The symbols from the end of the one before up to `end` have their names in one string table. */
struct stretch {
	size_t end;
	struct bytes names;
};

struct symtab {
	GArray *symbols;
	GArray *stretches;
	GStringChunk *names;
	/* The last table's places in `symbols`, from `first_unread` on, are filled at need. */
	struct elfsymbols unread;
	size_t first_unread;
	bool *is_read;
	wchar_t *hashes; /* of each symbol's name, in the type that wmemchr() searches */
	atomic_size_t next_to_hash;
	struct parallel_task hashing;
	GArray *by_hash; /* of struct keyed, whose item is a position */
	GArray *by_address; /* of struct keyed: all functions */
	GArray *near[ADDRESS_SCANS]; /* likewise: those that each scan found */
	unsigned address_scans, name_scans;
};

struct namesakes {
	const struct symbol *first;
	unsigned count;
};

struct symtab *symtab_new(void)
{
	struct symtab *symtab = g_new0(struct symtab, 1);

	symtab->symbols = g_array_new(false, false, sizeof(struct symbol));
	symtab->stretches = g_array_new(false, false, sizeof(struct stretch));
	symtab->names = g_string_chunk_new(4096);
	return symtab;
}

void symtab_free(struct symtab *symtab)
{
	if (!symtab)
		return;
	symtab->next_to_hash = symtab->symbols->len;
	parallel_await(&symtab->hashing);
	g_array_unref(symtab->symbols);
	g_array_unref(symtab->stretches);
	g_string_chunk_free(symtab->names);
	elfsymbols_close(&symtab->unread);
	g_free(symtab->is_read);
	g_free(symtab->hashes);
	g_clear_pointer(&symtab->by_hash, g_array_unref);
	g_clear_pointer(&symtab->by_address, g_array_unref);
	for (unsigned i = 0; i < symtab->address_scans; i++)
		g_array_unref(symtab->near[i]);
	g_free(symtab);
}

static const struct symbol *symbol_at(struct symtab *symtab, size_t position)
{
	struct symbol *symbol = &g_array_index(symtab->symbols, struct symbol, position);
	const size_t number = position - symtab->first_unread;

	if (position >= symtab->first_unread && !symtab->is_read[number]) {
		elfsymbols_read(&symtab->unread, number, symbol);
		symtab->is_read[number] = true;
	}
	return symbol;
}

const struct symbol *symtab_all(struct symtab *symtab, size_t *count)
{
	struct symbol *all = (void *)symtab->symbols->data;

	*count = symtab->symbols->len;
	if (symtab->first_unread == *count)
		return all;
	/* That thread reads the names from the table which is about to be closed. */
	parallel_await(&symtab->hashing);
	region_populate(all + symtab->first_unread, symtab->unread.count * sizeof(*all));
	for (size_t i = symtab->first_unread; i < *count; i++)
		symbol_at(symtab, i);
	symtab->first_unread = *count;
	elfsymbols_close(&symtab->unread);
	g_clear_pointer(&symtab->is_read, g_free);
	return all;
}

void symtab_read(struct symtab *symtab, const struct elffile *file, const struct elffile *main,
		 unsigned table_type)
{
	struct elfsymbols table;
	size_t count;

	if (!elfsymbols_open(&table, file, main, table_type, symtab->names))
		return;
	symtab_all(symtab, &count);
	elfsymbols_close(&symtab->unread);
	symtab->unread = table;
	symtab->is_read = g_new0(bool, table.count);
	g_array_set_size(symtab->symbols, count + table.count);
	g_array_append_vals(symtab->stretches,
			    &((struct stretch){ count + table.count, table.names }), 1);
	if (!table.plain)
		symtab_all(symtab, &count);
}

void symtab_add(struct symtab *symtab, struct symbol symbol)
{
	symbol.name = g_string_chunk_insert(symtab->names, symbol.name);
	symtab->first_unread = g_array_append_val(symtab->symbols, symbol)->len;
}

/* With its version, if it has not been read. */
static inline const char *name_at(const struct symtab *symtab, size_t position)
{
	const struct elfsymbols *unread = &symtab->unread;

	if (position < symtab->first_unread)
		return g_array_index(symtab->symbols, struct symbol, position).name;
	return (const char *)unread->names.data +
	       MIN(unread->plain[position - symtab->first_unread].st_name, unread->names.size - 1);
}

/* A bit for each offset in `names` at which a string starts that contains `text`. */
static uint8_t *mark_containing(struct bytes names, const char *text)
{
	uint8_t *marks = g_malloc0(names.size / CHAR_BIT + 1);
	const size_t length = strlen(text);
	const uint8_t *found;

	for (size_t from = 0; from < names.size &&
			      (found = memmem(names.data + from, names.size - from, text, length));
	     from = found - names.data + 1) {
		/* Linkers let a name be the tail of another. */
		for (size_t at = found - names.data + 1; at-- > from && names.data[at];)
			marks[at / CHAR_BIT] |= 1 << at % CHAR_BIT;
	}
	return marks;
}

static inline bool has_text(const char *name, const char *text, struct bytes names,
			    const uint8_t *marks)
{
	const size_t at = (uintptr_t)name - (uintptr_t)names.data;

	return at < names.size ? marks[at / CHAR_BIT] >> at % CHAR_BIT & 1
			       : strstr(name, text) != NULL;
}

static void add_containing(struct symtab *symtab, size_t first, struct stretch stretch,
			   const char *text, GPtrArray *found)
{
	g_autofree uint8_t *marks = mark_containing(stretch.names, text);

	for (size_t i = first; i < stretch.end; i++) {
		if (!has_text(name_at(symtab, i), text, stretch.names, marks))
			continue;

		const struct symbol *symbol = symbol_at(symtab, i);

		if (symbol->kind != SYMBOL_OTHER &&
		    has_text(symbol->name, text, stretch.names, marks))
			g_ptr_array_add(found, (void *)symbol);
	}
}

GPtrArray *symtab_containing(struct symtab *symtab, const char *text)
{
	GPtrArray *found = g_ptr_array_new();
	size_t first = 0;

	for (guint i = 0; *text && i < symtab->stretches->len; i++) {
		const struct stretch stretch = g_array_index(symtab->stretches, struct stretch, i);

		add_containing(symtab, first, stretch, text, found);
		first = stretch.end;
	}
	add_containing(symtab, first, (struct stretch){ .end = symtab->symbols->len }, text, found);
	return found;
}

static const struct keyed *keyed_at(const GArray *sorted, size_t position)
{
	return &g_array_index(sorted, struct keyed, position);
}

static size_t count_up_to(const GArray *sorted, uint64_t key)
{
	return key == UINT64_MAX ? sorted->len : bisect_array(sorted, struct keyed, key + 1);
}

static GArray *keyed_array(size_t count)
{
	return g_array_set_size(g_array_new(false, false, sizeof(struct keyed)), count);
}

static wchar_t hash_name(const char *name, bool may_have_version)
{
	const size_t length = strnlen(name, MAX_NAME_HASHED);
	const char *version = may_have_version ? memchr(name, '@', length) : NULL;
	const uint64_t hash = hash_text(name, version ? (size_t)(version - name) : length);

	/* Positive, so that there is a key below it. */
	return (wchar_t)(hash & INT32_MAX) | 1;
}

/* Two threads may share the work. */
static void hash_names(void *data)
{
	struct symtab *symtab = data;
	const size_t count = symtab->symbols->len;
	const bool has_versions = symtab->unread.version_names && !symtab->unread.versions;

	for (size_t first;
	     (first = atomic_fetch_add(&symtab->next_to_hash, NAMES_AT_ONCE)) < count;) {
		const size_t end = MIN(first + NAMES_AT_ONCE, count);

		for (size_t i = first; i < end; i++) {
			__builtin_prefetch(name_at(symtab, MIN(i + 16, end - 1)));
			symtab->hashes[i] = hash_name(name_at(symtab, i),
						      i >= symtab->first_unread && has_versions);
		}
	}
}

void symtab_hash_ahead(struct symtab *symtab)
{
	if (symtab->hashes)
		return;
	symtab->hashes = g_new(wchar_t, symtab->symbols->len + 1);
	if (symtab->symbols->len > MANY_NAMES)
		parallel_start(&symtab->hashing, hash_names, symtab);
}

static void prepare_names(struct symtab *symtab)
{
	const size_t count = symtab->symbols->len;

	if (!symtab->name_scans) {
		symtab_hash_ahead(symtab);
		hash_names(symtab);
		parallel_await(&symtab->hashing);
	}
	if (!symtab->by_hash && symtab->name_scans++ > NAME_SCANS) {
		symtab->by_hash = keyed_array(count);
		for (size_t i = 0; i < count; i++)
			g_array_index(symtab->by_hash, struct keyed, i) =
				(struct keyed){ symtab->hashes[i], GSIZE_TO_POINTER(i) };
		keysort_numbers((void *)symtab->by_hash->data, count);
	}
}

static void count_namesake(struct namesakes *namesakes, const struct symbol *symbol,
			   const char *name)
{
	if (symbol->kind >= SYMBOL_IMPORTED || strcmp(symbol->name, name) != 0)
		return;
	if (!namesakes->first || namesakes->first->address != symbol->address)
		namesakes->count++;
	if (!namesakes->first)
		namesakes->first = symbol;
}

const struct symbol *symtab_named(struct symtab *symtab, const char *name, unsigned *count)
{
	const wchar_t hash = hash_name(name, false);
	const size_t total = symtab->symbols->len;
	struct namesakes found = { 0 };

	prepare_names(symtab);
	if (symtab->by_hash) {
		for (size_t i = count_up_to(symtab->by_hash, hash - 1);
		     i < total && keyed_at(symtab->by_hash, i)->key == (uint64_t)hash; i++) {
			const size_t position =
				GPOINTER_TO_SIZE(keyed_at(symtab->by_hash, i)->item);

			count_namesake(&found, symbol_at(symtab, position), name);
		}
	} else {
		const wchar_t *end = symtab->hashes + total;

		for (const wchar_t *at = symtab->hashes; (at = wmemchr(at, hash, end - at)); at++)
			count_namesake(&found, symbol_at(symtab, at - symtab->hashes), name);
	}
	if (count)
		*count = found.count;
	return found.first;
}

static bool is_function(const struct symbol *symbol)
{
	return symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_IFUNC;
}

/* Of several names for one address, the one that people know comes last. */
static int compare_symbols(const struct symbol *a, const struct symbol *b)
{
	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	if (!a->size != !b->size)
		return a->size ? 1 : -1;
	if (a->kind != b->kind)
		return a->kind == SYMBOL_FUNCTION ? 1 : -1;
	if (a->is_global != b->is_global)
		return a->is_global ? 1 : -1;
	return (int)strspn(b->name, "_") - (int)strspn(a->name, "_") ?: (a < b) - (a > b);
}

static void add_if_function(GArray *list, const struct symbol *symbol)
{
	const struct keyed entry = { symbol->address, symbol };

	if (is_function(symbol))
		g_array_append_val(list, entry);
}

/* Those from `low` to `high`. Of several at one address, the best known comes last. */
static GArray *sort_functions(struct symtab *symtab, uint64_t low, uint64_t high)
{
	const struct symbol *all = (const void *)symtab->symbols->data;
	const Elf64_Sym *unread = symtab->unread.plain;
	const size_t first_unread = symtab->first_unread, unread_count = symtab->unread.count;
	GArray *sorted = keyed_array(0);

	for (size_t i = 0; i < first_unread; i++)
		if (all[i].address - low <= high - low)
			add_if_function(sorted, &all[i]);
	for (size_t i = 0; i < unread_count; i++)
		if (G_UNLIKELY(unread[i].st_value - low <= high - low))
			add_if_function(sorted, symbol_at(symtab, first_unread + i));

	struct keyed *list = (void *)sorted->data;

	keysort_numbers(list, sorted->len);
	for (size_t i = 1; i < sorted->len; i++) {
		const struct keyed before = list[i - 1];

		if (before.key == list[i].key && compare_symbols(before.item, list[i].item) > 0) {
			list[i - 1] = list[i];
			list[i] = before;
		}
	}
	return sorted;
}

static bool surrounds(const GArray *sorted, uint64_t address)
{
	return sorted->len && keyed_at(sorted, 0)->key <= address &&
	       address < keyed_at(sorted, sorted->len - 1)->key;
}

/* Sorted functions among which are the nearest on both sides of `address`, if there are any. */
static const GArray *functions_around(struct symtab *symtab, uint64_t address)
{
	if (symtab->by_address)
		return symtab->by_address;
	for (unsigned i = 0; i < symtab->address_scans; i++)
		if (surrounds(symtab->near[i], address))
			return symtab->near[i];
	for (bool may_widen = true; may_widen && symtab->address_scans < ADDRESS_SCANS;) {
		const uint64_t reach = (uint64_t)MAX(symtab->symbols->len / SYMBOLS_PER_NEAR_BYTE,
						     LEAST_NEAR_BYTES)
				       << MIN(symtab->address_scans, MAX_DOUBLINGS);
		GArray *near = sort_functions(symtab, address - MIN(address, reach),
					      address + MIN(~address, reach));

		may_widen = symtab->address_scans < MAX_DOUBLINGS;
		symtab->near[symtab->address_scans++] = near;
		if (surrounds(near, address))
			return near;
	}
	return symtab->by_address = sort_functions(symtab, 0, UINT64_MAX);
}

static struct neighbours find_neighbours(struct symtab *symtab, uint64_t address)
{
	const GArray *sorted = functions_around(symtab, address);
	const size_t after = count_up_to(sorted, address);

	return (struct neighbours){ after ? keyed_at(sorted, after - 1)->item : NULL,
				    after < sorted->len ? keyed_at(sorted, after)->item : NULL };
}

GPtrArray *symtab_starting_at(struct symtab *symtab, uint64_t address)
{
	const GArray *sorted = functions_around(symtab, address);
	GPtrArray *found = g_ptr_array_new();

	for (size_t i = bisect_array(sorted, struct keyed, address);
	     i < sorted->len && keyed_at(sorted, i)->key == address; i++)
		if (((const struct symbol *)keyed_at(sorted, i)->item)->kind == SYMBOL_FUNCTION)
			g_ptr_array_add(found, (void *)keyed_at(sorted, i)->item);
	return found;
}

const struct symbol *symtab_function_at(struct symtab *symtab, uint64_t address)
{
	const struct symbol *symbol = find_neighbours(symtab, address).below;

	return symbol && (!symbol->size || address - symbol->address < symbol->size) ? symbol
										     : NULL;
}

const struct symbol *symtab_data_at(struct symtab *symtab, uint64_t address)
{
	size_t count;
	const struct symbol *all = symtab_all(symtab, &count);
	const struct symbol *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (all[i].kind == SYMBOL_DATA && address - all[i].address < all[i].size &&
		    (!found || (all[i].is_global && !found->is_global)))
			found = &all[i];
	return found;
}

uint64_t symtab_end_of(struct symtab *symtab, const struct symbol *symbol)
{
	if (symbol->size)
		return symbol->address + symbol->size;

	const struct symbol *next = find_neighbours(symtab, symbol->address).above;

	return next ? next->address : 0;
}
