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

struct keeping {
	struct kept *kept;
	GError **error;
};

bool read_touches_memory(const struct reader *reader)
{
	for (guint i = 0; i < reader->reads->len; i++) {
		const struct read *read = read_at(reader, (int)i);

		if (!read->is_of_call && !read_is_comm(read) &&
		    (read->kind != READ_NUMBER || value_has_kind(read->value, VALUE_LOAD)))
			return true;
	}
	return false;
}

static bool any_assigned(const GArray *assignments,
			 bool (*test)(const struct value *node, const void *data), const void *data)
{
	for (guint i = 0; i < assignments->len; i++)
		if (value_any(g_array_index(assignments, struct assignment, i).value, test, data))
			return true;
	return false;
}

static bool any_node_of(const struct read *read,
			bool (*test)(const struct value *node, const void *data), const void *data)
{
	const struct iterator *walk = read->walk;

	return value_any(read->value, test, data) || value_any(read->count, test, data) ||
	       (walk &&
		(value_any(walk->count, test, data) || any_assigned(walk->start, test, data) ||
		 any_assigned(walk->step, test, data)));
}

bool read_any_node(const struct reader *reader,
		   bool (*test)(const struct value *node, const void *data), const void *data)
{
	for (guint i = 0; i < reader->reads->len; i++)
		if (any_node_of(read_at(reader, (int)i), test, data))
			return true;
	return false;
}

static bool is_address(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_ADDRESS;
}

bool read_needs_bias(const struct reader *reader)
{
	return read_any_node(reader, is_address, NULL);
}

bool read_is_certain(const struct reader *reader, const struct value *address)
{
	const struct value *base = value_base(address);

	return base->kind == VALUE_ADDRESS ||
	       (base->kind == VALUE_REGISTER &&
		base->number == reader->where.binary->machine->stack_pointer);
}

static bool is_uncertain_load(const struct value *node, const void *reader)
{
	return node->kind == VALUE_LOAD && !read_is_certain(reader, node->left);
}

bool read_takes_number_through_pointer(const struct reader *reader)
{
	for (guint i = 0; i < reader->reads->len; i++) {
		const struct read *read = read_at(reader, (int)i);

		if (read->is_of_call || read->kind == READ_STRING || read->kind == READ_BY_KERNEL)
			continue;
		if ((read->kind == READ_BYTES && !read_is_certain(reader, read->value)) ||
		    (read->value && value_any(read->value, is_uncertain_load, reader)))
			return true;
	}
	return false;
}

int read_kept_position(const struct kept *kept, const struct value *node)
{
	for (unsigned i = 0; kept && i < kept->count; i++) {
		const struct read *read = read_at(kept->entry, kept->reads[i]);

		if (read->size == node->size && value_equal(read->value, node->earlier))
			return (int)i;
	}
	return -1;
}

static bool cannot_be_kept(const struct value *node, const void *data)
{
	const struct keeping *job = data;
	struct kept *kept = job->kept;

	if (node->kind != VALUE_AT_ENTRY || read_kept_position(kept, node) >= 0)
		return false;
	if (kept->count == READ_MAX_KEPT)
		return !fail(job->error, "does not fit, as an entry keeps only %d numbers",
			     READ_MAX_KEPT - 1);
	kept->reads[kept->count] = read_add(
		kept->entry, (struct read){ READ_NUMBER, node->earlier, .size = node->size },
		job->error);
	if (kept->reads[kept->count] < 0)
		return true;
	kept->count++;
	return false;
}

int read_add(struct reader *reader, struct read read, GError **error)
{
	/* This has the entry read all that is needed of it. */
	if (reader->kept &&
	    any_node_of(&read, cannot_be_kept, &(struct keeping){ reader->kept, error }))
		return -1;
	if (!reader->accept(reader, &read, error))
		return -1;
	read.value = value_ref(read.value);
	read.count = read.count ? value_ref(read.count) : NULL;
	read.walk = read.walk ? iterator_ref(read.walk) : NULL;
	g_array_append_val(reader->reads, read);
	return (int)reader->reads->len - 1;
}

int read_find(const struct reader *reader, const struct read *read)
{
	for (int i = 0; !read->depth && read->kind != READ_EACH && i < (int)reader->reads->len;
	     i++) {
		const struct read *each = read_at(reader, i);

		if ((read->is_hidden || each->is_hidden) && each->kind == read->kind &&
		    each->size == read->size && !each->depth && !each->guard.is_set &&
		    !each->is_of_call && each->is_signed == read->is_signed &&
		    each->element_size == read->element_size &&
		    each->in_user_memory == read->in_user_memory &&
		    each->kernel_type == read->kernel_type &&
		    value_equal(each->value, read->value) && value_equal(each->count, read->count))
			return i;
	}
	return -1;
}

const struct read *read_at(const struct reader *reader, int number)
{
	return &g_array_index(reader->reads, struct read, number);
}

static void clear_reading(void *reading)
{
	g_free((void *)((struct reading *)reading)->bytes.data);
}

GArray *read_copy_readings(const struct reader *reader, const struct reading *readings)
{
	GArray *copies = g_array_sized_new(false, false, sizeof(*readings), reader->reads->len);

	g_array_set_clear_func(copies, clear_reading);
	for (guint i = 0; i < reader->reads->len; i++) {
		struct reading copy = readings[i];

		copy.bytes.data =
			copy.is_read && copy.bytes.data
				? g_memdup2(copy.bytes.size ? copy.bytes.data : (const uint8_t *)"",
					    MAX(copy.bytes.size, 1))
				: NULL;
		g_array_append_val(copies, copy);
	}
	return copies;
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

struct layout_field read_field(const struct reader *reader, const struct value *name)
{
	return layout_find(reader->layout, name->reason + (*name->reason == READ_COUNT_MARK));
}

bool read_is_comm(const struct read *read)
{
	return read->value->kind == VALUE_CONTEXT && read->value->number == CONTEXT_COMM;
}

enum outcome read_context(const struct record *record, const struct value *context,
			  uint64_t *number)
{
	switch (context->number) {
	case CONTEXT_TIME:
		*number = record->time;
		return OUTCOME_KNOWN;
	case CONTEXT_CPU:
		*number = record->cpu;
		return OUTCOME_KNOWN;
	case CONTEXT_THREAD_ID:
	case CONTEXT_PROCESS_ID:
		*number = context->number == CONTEXT_THREAD_ID ? record->thread : record->process;
		return *number || !record->pid ? OUTCOME_KNOWN : OUTCOME_FAILED;
	default:
		return OUTCOME_FAILED;
	}
}

unsigned read_most_bytes(const struct read *read)
{
	if (read->kind != READ_BYTES || !read->count || read->count->kind != VALUE_CONSTANT)
		return read->size;
	return MIN(read->count->number, read->size / read->element_size) * read->element_size;
}

static bool is_vector(const struct value *node, const void *machine)
{
	return node->kind == VALUE_REGISTER && machine_vector(machine, node->number) >= 0;
}

bool read_has_vector(const struct reader *reader, const struct value *tree)
{
	return value_any(tree, is_vector, reader->where.binary->machine);
}

bool read_needs_vectors(const struct reader *reader, int number)
{
	return number >= 0 && (read_has_vector(reader, read_at(reader, number)->value) ||
			       read_has_vector(reader, read_at(reader, number)->count));
}

bool read_any_needs_vectors(const struct reader *reader)
{
	return read_any_node(reader, is_vector, reader->where.binary->machine);
}
