#include "tracefs/kallsyms.h"

#include "tracefs/refusal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define KALLSYMS "/proc/kallsyms"
#define MAX_LINE 1024
/* Beyond the last symbol of a module comes memory that is not that symbol's. */
#define MAX_FUNCTION_SIZE (1U << 20)

struct entry {
	struct kallsym symbol;
	struct entry *namesake; /* the next of the same name */
};

static struct {
	FILE *file; /* NULL once all is read */
	int failure;
	GStringChunk *text;
	GPtrArray *symbols;
	GHashTable *by_name; /* of the first `named` symbols */
	guint named;
	GPtrArray *by_address;
} table;

static void start(void)
{
	if (table.symbols)
		return;
	table.symbols = g_ptr_array_new();
	table.text = g_string_chunk_new(1U << 18);
	table.by_name = g_hash_table_new(g_str_hash, g_str_equal);
	table.file = fopen(KALLSYMS, "re");
	table.failure = table.file ? 0 : errno;
}

/* `ffffffffc0a01000 t dummy_xmit\t[dummy]` */
static void add_line(char *line)
{
	char *at;
	uint64_t address = strtoull(line, &at, 16);

	if (at[0] != ' ' || !at[1] || at[2] != ' ')
		return;

	char *name = at + 3;
	size_t length = strcspn(name, "\t\n");
	char *module = strchr(name + length, '[');
	struct entry *entry = g_new0(struct entry, 1);

	entry->symbol.address = address;
	entry->symbol.type = at[1];
	entry->symbol.name = g_string_chunk_insert_len(table.text, name, (gssize)length);
	if (module) {
		module[strcspn(module, "]")] = '\0';
		entry->symbol.module = g_string_chunk_insert_const(table.text, module + 1);
	}
	g_ptr_array_add(table.symbols, entry);
}

/* The symbol at `index`, reading up to it if need be. */
static struct entry *entry_at(guint index)
{
	char line[MAX_LINE];

	start();
	while (index >= table.symbols->len && table.file) {
		if (fgets_unlocked(line, sizeof(line), table.file))
			add_line(line);
		else
			(void)fclose(g_steal_pointer(&table.file));
	}
	return index < table.symbols->len ? table.symbols->pdata[index] : NULL;
}

static bool check_readable(GError **error)
{
	start();
	if (!table.failure)
		return true;
	return refuse(error,
		      "cannot read " KALLSYMS ": %s\n"
		      "kernel probes need /proc, and a kernel built with CONFIG_KALLSYMS",
		      g_strerror(table.failure));
}

const GPtrArray *kallsyms_all(GError **error)
{
	entry_at(G_MAXUINT);
	return check_readable(error) ? table.symbols : NULL;
}

bool kallsyms_is_function(const struct kallsym *symbol)
{
	return g_ascii_tolower(symbol->type) == 't' || g_ascii_tolower(symbol->type) == 'w';
}

bool kallsyms_hidden(void)
{
	const struct entry *entry;

	/* Per-CPU variables come first, and some of those really are at 0. */
	for (guint i = 0; (entry = entry_at(i)); i++)
		if (kallsyms_is_function(&entry->symbol))
			return !entry->symbol.address;
	return true;
}

/*
 * Without CONFIG_KALLSYMS_ALL, the list starts at `_stext` (symbol_valid() in scripts/kallsyms.c).
 * On x86-64 `_text` is the same address. On arm64 the boot header lies between them.
 */
const char *kallsyms_text_name(void)
{
	return !kallsyms_find(NULL, "_text", NULL) && kallsyms_find(NULL, "_stext", NULL) ? "_stext"
											  : "_text";
}

bool kallsyms_text(uint64_t *address, GError **error)
{
	if (!check_readable(error))
		return false;

	const struct kallsym *text = kallsyms_find(NULL, kallsyms_text_name(), NULL);

	if (!text)
		return refuse(error, KALLSYMS " does not list _text");
	if (!text->address)
		return refuse(error, "the kernel hides its addresses in " KALLSYMS "\n"
				     "run as root, with the sysctl kernel.kptr_restrict at 0 or 1");
	*address = text->address;
	return true;
}

static const struct entry *index_next_name(void)
{
	struct entry *entry = entry_at(table.named);

	if (!entry)
		return NULL;
	table.named++;

	struct entry *first = g_hash_table_lookup(table.by_name, entry->symbol.name);

	if (first) {
		entry->namesake = first->namesake;
		first->namesake = entry;
	} else {
		g_hash_table_insert(table.by_name, (char *)entry->symbol.name, entry);
	}
	return entry;
}

static bool is_in(const struct entry *entry, const char *module)
{
	return !module || g_strcmp0(entry->symbol.module, module) == 0;
}

const struct kallsym *kallsyms_find(const char *module, const char *name, unsigned *count)
{
	const struct entry *found = NULL, *entry;
	unsigned matches = 0;

	start();
	while (count && index_next_name())
		;
	for (entry = g_hash_table_lookup(table.by_name, name); entry; entry = entry->namesake)
		if (is_in(entry, module) &&
		    (!matches++ || (module && entry->symbol.address <= found->symbol.address)))
			found = entry;
	while (!found && (entry = index_next_name()))
		if (is_in(entry, module) && strcmp(entry->symbol.name, name) == 0)
			found = entry;
	if (count)
		*count = matches;
	return found ? &found->symbol : NULL;
}

/*
 * A module's have the type `a` (elf_type() in kernel/module/kallsyms.c). The kernel's lie between
 * two symbols; when the addresses are hidden, those of x86-64 before Linux 6.15 still have `A`.
 */
bool kallsyms_is_per_cpu(const char *name)
{
	const struct kallsym *symbol = kallsyms_find(NULL, name, NULL);

	if (!symbol || g_ascii_tolower(symbol->type) == 'a')
		return symbol;

	const struct kallsym *first = kallsyms_find(NULL, "__per_cpu_start", NULL);
	const struct kallsym *end = kallsyms_find(NULL, "__per_cpu_end", NULL);

	return first && end && symbol->address >= first->address && symbol->address < end->address;
}

static int alias_rank(const struct kallsym *symbol)
{
	return 4 * kallsyms_is_function(symbol) + 2 * (symbol->type == 'T') +
	       (*symbol->name != '_');
}

/* Of symbols at one address, the best name comes last. */
static int compare_addresses(const void *left, const void *right)
{
	const struct kallsym *a = *(const struct kallsym *const *)left;
	const struct kallsym *b = *(const struct kallsym *const *)right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return alias_rank(a) - alias_rank(b);
}

/* The position in `by_address` of the first symbol above `address`. */
static guint first_above(uint64_t address)
{
	if (!table.by_address) {
		entry_at(G_MAXUINT);
		table.by_address = g_ptr_array_copy(table.symbols, NULL, NULL);
		g_ptr_array_sort(table.by_address, compare_addresses);
	}

	guint low = 0, high = table.by_address->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;
		const struct kallsym *symbol = table.by_address->pdata[middle];

		if (symbol->address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct kallsym *kallsyms_at(uint64_t address)
{
	guint above = first_above(address);
	const struct kallsym *symbol = above ? table.by_address->pdata[above - 1] : NULL;

	if (!symbol || !symbol->address || !kallsyms_is_function(symbol) ||
	    address - symbol->address > MAX_FUNCTION_SIZE)
		return NULL;
	return symbol;
}
