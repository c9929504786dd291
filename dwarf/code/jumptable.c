#include "dwarf/code/jumptable.h"

#include "dwarf/base/bisect.h"

/* How far before an indirect jump the load from its table may be, and the table's address. */
#define LOAD_WINDOW 4
#define ADDRESS_WINDOW 8
#define MAX_TABLE_EDGES (1U << 20)

struct table {
	uint64_t address;
	unsigned entry_size;
};

struct reader {
	const GArray *insns;
	struct binary *binary;
	GArray *tables; /* by address */
	GArray *edges;
	guint *last_from; /* for each instruction, one more than the last jump to get an edge to it
			   */
	guint budget; /* of entries to read */
};

bool jumptable_is_used_at(const GArray *insns, guint position)
{
	for (guint back = 0; back <= MIN(position, LOAD_WINDOW); back++)
		if (insn_at(insns, position - back)->is_indexed)
			return true;
	return false;
}

/* Entries are addresses, or offsets from the table. -1 where one leads to no instruction. */
static int target_of(const struct reader *reader, const struct table *table, size_t offset)
{
	struct bytes bytes = binary_bytes_at(reader->binary, table->address + offset);

	if (bytes.size < table->entry_size)
		return -1;

	uint64_t entry = machine_read(reader->binary->machine, bytes.data, table->entry_size);

	return insn_position(reader->insns,
			     table->entry_size == 8 ? entry : table->address + (int32_t)entry);
}

static int compare_tables(const void *first, const void *second)
{
	const struct table *a = first, *b = second;

	return (a->address > b->address) - (a->address < b->address);
}

static void find_tables(struct reader *reader)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (guint i = 0; i < reader->insns->len; i++) {
		const uint64_t *reference = &insn_at(reader->insns, i)->reference;

		if (!*reference || !g_hash_table_add(seen, (void *)reference))
			continue;
		for (struct table table = { *reference, 4 }; table.entry_size <= 8;
		     table.entry_size += 4)
			if (target_of(reader, &table, 0) >= 0)
				g_array_append_val(reader->tables, table);
	}
	g_array_sort(reader->tables, compare_tables);
}

/* -1 when the compiler has moved the table's address away, as out of a loop. */
static int table_of(const struct reader *reader, guint jump)
{
	for (guint back = 0; back <= MIN(jump, ADDRESS_WINDOW); back++) {
		const struct insn *insn = insn_at(reader->insns, jump - back);
		guint at = bisect_array(reader->tables, struct table, insn->reference);

		if (back && insn->flow != FLOW_NEXT)
			break;
		if (at < reader->tables->len &&
		    g_array_index(reader->tables, struct table, at).address == insn->reference)
			return (int)at;
	}
	return -1;
}

static void add_edges_by(struct reader *reader, guint jump, guint position)
{
	const struct table *table = &g_array_index(reader->tables, struct table, position);
	guint next = bisect_array(reader->tables, struct table, table->address + 1);
	uint64_t size =
		next < reader->tables->len
			? g_array_index(reader->tables, struct table, next).address - table->address
			: UINT64_MAX;

	for (size_t offset = 0; offset < size && reader->budget; offset += table->entry_size) {
		int target = target_of(reader, table, offset);

		reader->budget--;
		if (target < 0)
			break;
		if (reader->last_from[target] != jump + 1)
			g_array_append_vals(reader->edges, &((struct edge){ jump, target }), 1);
		reader->last_from[target] = jump + 1;
	}
}

/* `return handlers[i](x)` is `jmp *(%rax,%rdi,8)`, with no frame and by whole addresses. */
static bool is_through_function_table(const GArray *insns, guint jump)
{
	for (guint back = 0; !insn_at(insns, jump)->is_switch && back <= MIN(jump, LOAD_WINDOW);
	     back++) {
		const struct insn *insn = insn_at(insns, jump - back);

		if (insn->is_indexed)
			return !back || insn->loads_pointer;
	}
	return false;
}

void jumptable_add_edges(const GArray *insns, struct binary *binary, const GArray *jumps,
			 GArray *edges)
{
	g_autoptr(GArray) tables = g_array_new(false, false, sizeof(struct table));
	g_autofree guint *last_from = g_new0(guint, insns->len);
	struct reader reader = { insns, binary, tables, edges, last_from, MAX_TABLE_EDGES };

	find_tables(&reader);
	for (guint i = 0; i < jumps->len && reader.budget; i++) {
		guint jump = g_array_index(jumps, guint, i);
		int own = table_of(&reader, jump);

		if (own >= 0)
			add_edges_by(&reader, jump, own);
		if (own < 0 && is_through_function_table(insns, jump))
			continue;
		for (guint t = 0; own < 0 && t < tables->len && reader.budget; t++)
			add_edges_by(&reader, jump, t);
	}
}
