#include "probe/memory/snapshot.h"

#include <string.h>

/* A number that another thread writes meanwhile may be copied in parts. */
#define MAX_COPIES 16

struct snapshot {
	struct reader reader;
	struct memory *memory;
	uint64_t bias;
	/* What decoding changes, which sees a reader as constant. */
	uint64_t *cursors;
	GPtrArray *buffers; /* of the readings */
};

/* What a walk has left of each element. */
struct element {
	uint64_t cursors[ITERATOR_SECOND + 1];
};

struct evaluation {
	const struct snapshot *snapshot;
	unsigned size; /* of the low bytes that count */
};

static enum outcome evaluate_leaf(const struct value *leaf, const void *context, uint64_t *number);

static bool evaluate(const struct snapshot *snapshot, const struct value *tree, unsigned size,
		     uint64_t *number)
{
	bool is_leaf = tree->kind == VALUE_LOAD || tree->kind == VALUE_PIECES;

	return evaluate_tree(tree, evaluate_leaf,
			     &(struct evaluation){ snapshot, is_leaf ? size : sizeof(*number) },
			     number) == OUTCOME_KNOWN;
}

static bool find_address(const struct snapshot *snapshot, const struct value *tree,
			 uint64_t *address)
{
	unsigned word = snapshot->reader.where.binary->machine->word_size;
	bool is_found = evaluate(snapshot, tree, word, address);

	*address = read_extend(*address, word, false);
	return is_found;
}

static bool load(const struct snapshot *snapshot, const struct value *tree, unsigned size,
		 uint64_t *number)
{
	uint8_t bytes[sizeof(*number)];
	uint64_t address = 0;

	if (!find_address(snapshot, tree->left, &address))
		return false;
	for (unsigned copies = 0; copies < MAX_COPIES; copies++) {
		uint64_t last = *number;

		if (memory_read(snapshot->memory, address, bytes, size) != size)
			return false;
		*number = machine_read(snapshot->reader.where.binary->machine, bytes, size);
		/* A counter may change faster than it can be read twice, but its upper half not. */
		if (copies && *number >> 4 * size == last >> 4 * size)
			return true;
	}
	return false;
}

static bool join_pieces(const struct snapshot *snapshot, const GArray *pieces, unsigned size,
			uint64_t *number)
{
	uint64_t start = 0;

	*number = 0;
	for (guint i = 0; i < pieces->len && start < 8ULL * size; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);
		uint64_t part = 0;

		if (!evaluate(snapshot, piece->value, sizeof(part), &part))
			return false;
		if (piece->bit_size < 64)
			part &= (1ULL << piece->bit_size) - 1;
		*number |= part << start;
		start += piece->bit_size;
	}
	return start >= 8ULL * size;
}

static bool find_leaf(const struct evaluation *job, const struct value *leaf, uint64_t *number)
{
	const struct snapshot *snapshot = job->snapshot;

	*number = 0;
	switch (leaf->kind) {
	case VALUE_ADDRESS:
		*number = leaf->number + snapshot->bias;
		return snapshot->reader.where.binary->kind == BINARY_USER ||
		       read_kernel_address(&snapshot->reader, leaf->number, number, NULL);
	case VALUE_CURSOR:
		*number = snapshot->cursors[leaf->number];
		return true;
	case VALUE_LOAD:
		return load(snapshot, leaf, MIN(leaf->size ?: job->size, job->size), number);
	case VALUE_PIECES:
		return join_pieces(snapshot, leaf->pieces,
				   leaf->type && leaf->type->size ? MIN(leaf->type->size, job->size)
								  : job->size,
				   number);
	default:
		return false;
	}
}

static enum outcome evaluate_leaf(const struct value *leaf, const void *context, uint64_t *number)
{
	return find_leaf(context, leaf, number) ? OUTCOME_KNOWN : OUTCOME_FAILED;
}

static void *new_buffer(const struct snapshot *snapshot, size_t size)
{
	g_ptr_array_add(snapshot->buffers, g_malloc0(size));
	return snapshot->buffers->pdata[snapshot->buffers->len - 1];
}

static struct reading read_string(const struct snapshot *snapshot, const struct read *read)
{
	char *text = new_buffer(snapshot, read->size + 1);
	uint64_t address = 0;
	size_t size = find_address(snapshot, read->value, &address)
			      ? memory_read(snapshot->memory, address, text, read->size + 1)
			      : 0;
	size_t length = strnlen(text, size);

	return (struct reading){ length < size || length > read->size, length > read->size,
				 .bytes = { (const uint8_t *)text, MIN(length, read->size) } };
}

static struct reading read_bytes(const struct snapshot *snapshot, const struct read *read)
{
	uint64_t most = read->size / read->element_size, count = most, address = 0;

	if (read->count && !evaluate(snapshot, read->count, sizeof(count), &count))
		return (struct reading){ 0 };
	if ((int64_t)count <= 0)
		return (struct reading){ .is_read = true };

	size_t size = MIN(count, most) * read->element_size;
	uint8_t *bytes = new_buffer(snapshot, size);

	return (struct reading){ find_address(snapshot, read->value, &address) &&
					 memory_read(snapshot->memory, address, bytes, size) ==
						 size,
				 count > most, .bytes = { bytes, size } };
}

static uint64_t *cursors_of(const struct snapshot *snapshot, const struct iterator *walk)
{
	return snapshot->cursors + (size_t)walk->depth * ITERATOR_VARIABLES;
}

static bool assign(const struct snapshot *snapshot, const GArray *assignments)
{
	for (guint i = 0; i < assignments->len; i++) {
		const struct assignment *each = &g_array_index(assignments, struct assignment, i);
		uint64_t number = 0;

		if (!evaluate(snapshot, each->value, sizeof(number), &number))
			return false;
		snapshot->cursors[each->cursor] = number;
	}
	return true;
}

/* As bpf/each.c does it. A walk that ends before its count is cut. */
static struct reading walk(const struct snapshot *snapshot, const struct read *read)
{
	const struct iterator *machine = read->walk;
	const uint64_t *cursors = cursors_of(snapshot, machine);
	struct element *elements = new_buffer(snapshot, (read->size + 1) * sizeof(*elements));
	unsigned steps = (read->size + 1) * machine->steps_per_element + machine->spare_steps +
			 (machine->may_be_sparse ? ITERATOR_SPARSE_STEPS : 0);
	uint64_t count = 0, found = 0;
	bool is_sound = evaluate(snapshot, machine->count, sizeof(count), &count);

	if (is_sound && (int64_t)count <= 0)
		return (struct reading){ .is_read = true };
	is_sound = is_sound && assign(snapshot, machine->start);
	while (is_sound && found < MIN(count, read->size + 1ULL) && steps-- &&
	       (is_sound = assign(snapshot, machine->step))) {
		if (cursors[ITERATOR_FOUND])
			memcpy(&elements[found++], cursors, sizeof(*elements));
		else if (machine->is_uncounted)
			count = found;
	}
	return (struct reading){ is_sound || found, found < count || found > read->size,
				 .bytes.data = (const uint8_t *)elements,
				 .elements = MIN(found, read->size) };
}

static struct reading make_read(const struct snapshot *snapshot, const struct read *read,
				const struct reading *readings)
{
	struct read_guard guard = read->guard;
	uint64_t number = 0;

	if (guard.is_set &&
	    (!readings[guard.read].is_read || (readings[guard.read].number - guard.first >
					       guard.last - guard.first) != guard.is_outside))
		return (struct reading){ 0 };
	if (read->kind == READ_STRING)
		return read_string(snapshot, read);
	if (read->kind == READ_BYTES)
		return read_bytes(snapshot, read);
	if (read->kind == READ_EACH)
		return walk(snapshot, read);

	bool is_read = evaluate(snapshot, read->value, read->size, &number);

	return (struct reading){ is_read,
				 .number = read_extend(number, read->size, read->is_signed) };
}

static void make_reads(const struct reader *reader, unsigned first, unsigned count, unsigned depth,
		       struct reading *readings)
{
	for (unsigned i = first; i < first + count; i++) {
		const struct read *read = read_at(reader, (int)i);

		readings[i] = read->depth == depth
				      ? make_read((const struct snapshot *)reader, read, readings)
				      : (struct reading){ 0 };
	}
}

static bool unpack(const struct reader *reader, const struct record *record G_GNUC_UNUSED,
		   struct reading *readings)
{
	g_ptr_array_set_size(((const struct snapshot *)reader)->buffers, 0);
	make_reads(reader, 0, reader->reads->len, 0, readings);
	return true;
}

static void unpack_element(const struct reader *reader, int number, unsigned element,
			   struct reading *readings)
{
	const struct read *read = read_at(reader, number);

	memcpy(cursors_of((const struct snapshot *)reader, read->walk),
	       readings[number].bytes.data + element * sizeof(struct element),
	       sizeof(struct element));
	make_reads(reader, read->body_start, read->body_size, read->depth + 1, readings);
}

static bool is_of_thread(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return node->kind == VALUE_REGISTER || node->kind == VALUE_CONTEXT ||
	       node->in_user_memory || node->kind == VALUE_KERNEL_NAME;
}

static bool is_missing(const struct value *node, const void *error)
{
	return (node->kind == VALUE_UNAVAILABLE || node->kind == VALUE_IMPLICIT_POINTER) &&
	       !fail((GError **)error, "%s",
		     node->reason ?: "points to something that has no address");
}

static bool is_unplaced(const struct value *node, const void *snapshot)
{
	return node->kind == VALUE_ADDRESS &&
	       !evaluate(snapshot, node, sizeof(uint64_t), &(uint64_t){ 0 });
}

static bool accept(struct reader *reader, const struct read *read, GError **error)
{
	if (read->kind == READ_BY_KERNEL)
		return fail(error, "has the type %s, which only a probe has", read->kernel_type);
	if (value_any(read->value, is_missing, error))
		return false;
	if (read->in_user_memory || value_any(read->value, is_of_thread, NULL))
		return fail(error,
			    "is not the same in each thread or on each CPU, so it takes --trace");
	return !value_any(read->value, is_unplaced, reader) ||
	       fail(error, "has no one address that the kernel's symbols show to this user");
}

static void clear(struct reader *reader)
{
	struct snapshot *own = (struct snapshot *)reader;

	memory_close(own->memory);
	g_ptr_array_unref(own->buffers);
	g_free(own->cursors);
}

/* The memory comes first, so that it cannot be that of a later program than the mappings are. */
struct reader *snapshot_new(struct targets *targets, const struct global *global, int pid,
			    GError **error)
{
	g_autoptr(memory) memory = memory_open(pid, error);
	uint64_t bias = 0;

	if (!memory || (pid && !globals_find_bias(targets, global, pid, &bias, error)))
		return NULL;

	struct snapshot *own = read_new_reader(
		sizeof(*own),
		&(struct lowering){ global->site.binary, .address = global->site.address },
		&global->place);

	own->reader.accept = accept;
	own->reader.unpack = unpack;
	own->reader.unpack_element = unpack_element;
	own->reader.clear = clear;
	own->memory = g_steal_pointer(&memory);
	own->bias = bias;
	own->cursors = g_new0(uint64_t, (size_t)ITERATOR_MAX_DEPTH * ITERATOR_VARIABLES);
	own->buffers = g_ptr_array_new_with_free_func(g_free);
	return &own->reader;
}

const struct memory *snapshot_memory(const struct reader *snapshot)
{
	return ((const struct snapshot *)snapshot)->memory;
}
