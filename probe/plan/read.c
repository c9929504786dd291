#include "probe/plan/read.h"

#include "tracefs/kallsyms.h"

static void clear_read(void *data)
{
	struct read *read = data;

	value_unref((struct value *)read->value);
	if (read->count)
		value_unref((struct value *)read->count);
	if (read->walk)
		iterator_unref((struct iterator *)read->walk);
}

void *read_new_reader(size_t size, const struct lowering *where, const struct plan_site *place)
{
	struct reader *reader = g_malloc0(size);

	reader->where = *where;
	reader->place = place;
	reader->reads = g_array_new(false, false, sizeof(struct read));
	g_array_set_clear_func(reader->reads, clear_read);
	return reader;
}

void read_free_reader(struct reader *reader)
{
	if (reader->clear)
		reader->clear(reader);
	g_array_unref(reader->reads);
	g_free(reader);
}

int read_add(struct reader *reader, struct read read, GError **error)
{
	if (!reader->accept(reader, &read, error))
		return -1;
	read.value = value_ref(read.value);
	read.count = read.count ? value_ref(read.count) : NULL;
	read.walk = read.walk ? iterator_ref(read.walk) : NULL;
	g_array_append_val(reader->reads, read);
	return (int)reader->reads->len - 1;
}

const struct read *read_at(const struct reader *reader, int number)
{
	return &g_array_index(reader->reads, struct read, number);
}

uint64_t read_extend(uint64_t number, unsigned size, bool is_signed)
{
	unsigned spare = 64 - 8 * size;

	return is_signed ? (uint64_t)((int64_t)(number << spare) >> spare)
			 : number << spare >> spare;
}

bool read_kernel_address(const struct reader *reader, uint64_t linked, uint64_t *address,
			 GError **error)
{
	const struct plan_site *place = reader->place;

	if (place->has_text_offset || g_strcmp0(place->def->symbol, kallsyms_text_name()) == 0) {
		if (!kallsyms_text(address, error))
			return false;
		*address += (place->has_text_offset ? place->text_offset : place->def->offset) +
			    linked - reader->where.address;
		return true;
	}

	/* A module's sections move apart when it is loaded. */
	const struct symbol *symbol = symtab_data_at(binary_symtab(reader->where.binary), linked);
	unsigned count = 0;
	const struct kallsym *loaded =
		symbol ? kallsyms_find(place->def->module, symbol->name, &count) : NULL;

	if (count != 1 || !loaded->address)
		return fail(error, "is in a module, and has no symbol of its own there");
	*address = loaded->address + linked - symbol->address;
	return true;
}
