/*
 * The linker describes the runtime's structures anew for each type of map, with the keys and values
 * in them: cmd/link/internal/ld/dwarf.go. Both kinds keep eight cells together, each with a byte
 * that says whether it is in use. A step of the walk looks at one cell, or at eight empty ones.
 */
#include "dwarf/lang/go_map.h"

#include "dwarf/lang/nested.h"

#define CELLS 8
/* A map that has just grown is 13/32 full, and the old buckets may be there too. */
#define STEPS_PER_ELEMENT 3
#define SPARE_STEPS 16
/* From runtime/map.go. Lesser bytes are of cells that are empty, or have moved to a new bucket. */
#define MIN_TOP_HASH 5
#define SAME_SIZE_GROW_BIT 3

/* Where a cell's key or value is in its bucket or group. */
struct column {
	struct type *type;
	int64_t offset;
	uint64_t stride;
};

enum {
	CELL = ITERATOR_OWN,
	CELLS_AT, /* the bucket or group */
	HOME, /* the bucket that this one is an overflow of, or the same; or the next in the
		 directory */
	END,
	DIRECTORY_END,
};

static bool read_column(const struct machine *machine, struct type *cells, const char *name,
			const char *in_slot, struct column *column)
{
	struct type *array = NULL;

	column->offset = nested_offset(machine, cells, name, &array);
	if (column->offset < 0 || array->kind != TYPE_ARRAY || array->count != CELLS)
		return false;
	column->type = type_target(array);
	column->stride = column->type->size;

	int64_t within = in_slot ? nested_offset(machine, column->type, in_slot, &column->type) : 0;

	column->offset += within;
	return within >= 0;
}

static struct value *in_cell(const struct iterator *walk, struct column column)
{
	struct value *distance =
		value_operate(OP_MULTIPLY, iterator_get(walk, CELL), value_constant(column.stride));

	return value_add(value_operate(OP_ADD, distance, iterator_get(walk, CELLS_AT)),
			 column.offset);
}

static struct value *is_zero(struct value *number)
{
	return value_operate(OP_EQUAL, number, value_constant(0));
}

/*
 * Returns the mark of the cell in hand. If the eight are all `empty` under `mask`, that is the last
 * of them.
 */
static struct value *read_mark(const struct machine *machine, struct iterator *walk, int64_t offset,
			       uint8_t mask, uint8_t empty)
{
	const uint64_t each = 0x0101010101010101;

	iterator_step(walk, ITERATOR_FOUND,
		      value_load(value_add(iterator_get(walk, CELLS_AT), offset), CELLS));

	struct value *is_empty =
		value_operate(OP_EQUAL,
			      value_operate(OP_AND, iterator_get(walk, ITERATOR_FOUND),
					    value_constant(each * mask)),
			      value_constant(each * empty));

	iterator_step(
		walk, CELL,
		value_operate(OP_OR, iterator_get(walk, CELL),
			      value_operate(OP_MULTIPLY, is_empty, value_constant(CELLS - 1))));

	struct value *byte = value_operate(OP_XOR, iterator_get(walk, CELL),
					   value_constant(machine->big_endian ? CELLS - 1 : 0));

	return value_bits(value_operate(OP_SHIFT_RIGHT, iterator_get(walk, ITERATOR_FOUND),
					value_operate(OP_MULTIPLY, byte, value_constant(8))),
			  0, 8);
}

/* A nil map is an empty one. The step ends with CELL at 0 when the eight are done. */
static struct iterator *new_walk(const struct value *map, struct value *count, unsigned depth)
{
	struct iterator *walk = iterator_new(depth, value_operate(OP_IF, value_ref(map), count));

	walk->steps_per_element = STEPS_PER_ELEMENT;
	walk->spare_steps = SPARE_STEPS;
	walk->may_be_sparse = true;
	iterator_start(walk, CELL, value_constant(0));
	return walk;
}

static void take_cell(struct iterator *walk, struct value *is_used, const struct column *columns)
{
	iterator_step(walk, ITERATOR_FOUND, is_used);
	iterator_step(walk, ITERATOR_ELEMENT, in_cell(walk, columns[0]));
	iterator_step(walk, ITERATOR_SECOND, in_cell(walk, columns[1]));
	iterator_step(walk, CELL,
		      value_operate(OP_AND, value_add(iterator_get(walk, CELL), 1),
				    value_constant(CELLS - 1)));
}

/* Takes over both. Adds their product, so `condition` is mostly 0 or 1. */
static void add_if(struct iterator *walk, unsigned variable, struct value *condition,
		   struct value *amount)
{
	iterator_step(walk, variable,
		      value_operate(OP_ADD, value_operate(OP_MULTIPLY, condition, amount),
				    iterator_get(walk, variable)));
}

static struct value *minus(const struct iterator *walk, struct value *number, unsigned variable)
{
	return value_operate(OP_SUBTRACT, number, iterator_get(walk, variable));
}

/*
 * While a map grows, each entry is either in an old bucket or in a new one. So the walk takes all
 * of the old buckets, if there are any, and then goes on with the new.
 */
static struct iterator *walk_buckets(const struct machine *machine, const struct value *map,
				     const struct value *header, struct column *columns,
				     unsigned depth)
{
	enum {
		NEW = END + 1
	};
	g_autoptr(value) count = nested_number(machine, header, "count");
	g_autoptr(value) flags = nested_number(machine, header, "flags");
	g_autoptr(value) order = nested_number(machine, header, "B");
	g_autoptr(value) buckets = nested_pointer(machine, header, "buckets");
	g_autoptr(value) old = nested_pointer(machine, header, "oldbuckets");
	struct type *bucket =
		count && flags && order && old && buckets ? type_target(buckets->type) : NULL;
	int64_t marks = nested_offset(machine, bucket, "tophash", NULL);
	int64_t overflow = nested_offset(machine, bucket, "overflow", NULL);

	if (!bucket || marks < 0 || overflow < 0 ||
	    !read_column(machine, bucket, "keys", NULL, &columns[0]) ||
	    !read_column(machine, bucket, "values", NULL, &columns[1]))
		return NULL;

	struct iterator *walk = new_walk(map, value_ref(count), depth);
	struct value *old_order =
		value_operate(OP_ADD, value_add(value_ref(order), -1),
			      value_bits(value_ref(flags), SAME_SIZE_GROW_BIT, 1));
	struct value *old_size =
		value_operate(OP_SHIFT_LEFT, value_constant(bucket->size), old_order);

	iterator_start(walk, NEW, value_ref(buckets));
	iterator_start(walk, HOME, value_choose(old, value_ref(old), iterator_get(walk, NEW)));
	iterator_start(walk, END,
		       value_operate(OP_IF, value_ref(old),
				     value_operate(OP_ADD, iterator_get(walk, HOME), old_size)));
	iterator_start(walk, CELLS_AT, iterator_get(walk, HOME));

	take_cell(walk,
		  value_operate(OP_LESS, value_constant(MIN_TOP_HASH - 1),
				read_mark(machine, walk, marks, 0xfc, 0)),
		  columns);
	/* After the last cell comes the overflow bucket, and where that is nil the next home. */
	add_if(walk, CELLS_AT, is_zero(iterator_get(walk, CELL)),
	       minus(walk,
		     value_load(value_add(iterator_get(walk, CELLS_AT), overflow),
				machine->word_size),
		     CELLS_AT));
	add_if(walk, HOME, is_zero(iterator_get(walk, CELLS_AT)), value_constant(bucket->size));
	add_if(walk, HOME, is_zero(minus(walk, iterator_get(walk, END), HOME)),
	       minus(walk, iterator_get(walk, NEW), HOME));
	add_if(walk, CELLS_AT, is_zero(iterator_get(walk, CELLS_AT)), iterator_get(walk, HOME));
	return walk;
}

/* Where CELLS_AT has come to END. A table has its share of the directory by its depth. */
static void go_to_next_table(const struct machine *machine, struct iterator *walk,
			     const struct value *tables, struct type *type, uint64_t group_size)
{
	g_autoptr(value) table = iterator_object(walk, ITERATOR_SECOND, type);
	g_autoptr(value) is_due = iterator_get(walk, ITERATOR_FOUND);
	struct value *place = value_operate(OP_WITHIN, iterator_get(walk, HOME),
					    iterator_get(walk, DIRECTORY_END));
	struct value *share = value_operate(OP_SHIFT_RIGHT, value_ref(tables),
					    nested_number(machine, table, "localDepth"));
	struct value *size = value_operate(
		OP_MULTIPLY, value_add(nested_number(machine, table, "groups.lengthMask"), 1),
		value_constant(group_size));

	iterator_step(walk, ITERATOR_FOUND,
		      is_zero(minus(walk, iterator_get(walk, END), CELLS_AT)));
	iterator_step(
		walk, ITERATOR_SECOND,
		value_operate(OP_IF, value_ref(is_due), value_load(place, machine->word_size)));
	add_if(walk, HOME, value_operate(OP_IF, value_ref(is_due), share),
	       value_constant(machine->word_size));
	iterator_step(walk, CELLS_AT,
		      value_choose(is_due, nested_pointer(machine, table, "groups.data"),
				   iterator_get(walk, CELLS_AT)));
	iterator_step(walk, END,
		      value_choose(is_due,
				   value_operate(OP_ADD, iterator_get(walk, CELLS_AT), size),
				   iterator_get(walk, END)));
}

/*
 * A map of up to eight entries points straight to one group. Any other has a directory of tables,
 * in which one table may have several places in a row.
 */
static struct iterator *walk_groups(const struct machine *machine, const struct value *map,
				    const struct value *header, struct column *columns,
				    unsigned depth)
{
	g_autoptr(value) count = nested_number(machine, header, "used");
	g_autoptr(value) tables = nested_number(machine, header, "dirLen");
	g_autoptr(value) directory = nested_pointer(machine, header, "dirPtr");
	g_autoptr(value) first =
		count && tables && directory ? access_element(machine, directory, 0) : NULL;
	g_autoptr(value) table = first ? access_element(machine, first, 0) : NULL;
	g_autoptr(value) groups = nested_pointer(machine, table, "groups.data");
	g_autoptr(value) mask = nested_number(machine, table, "groups.lengthMask");
	g_autoptr(value) own_depth = nested_number(machine, table, "localDepth");
	struct type *group = groups && mask && own_depth ? type_target(groups->type) : NULL;
	int64_t marks = nested_offset(machine, group, "ctrl", NULL);

	if (!table || !group || marks < 0 || machine->big_endian ||
	    !read_column(machine, group, "slots", "key", &columns[0]) ||
	    !read_column(machine, group, "slots", "elem", &columns[1]))
		return NULL;

	struct iterator *walk = new_walk(map, value_ref(count), depth);
	struct value *is_small = is_zero(value_ref(tables));

	iterator_start(walk, HOME, value_ref(directory));
	iterator_start(walk, CELLS_AT,
		       value_operate(OP_IF, value_ref(is_small), iterator_get(walk, HOME)));
	iterator_start(walk, END,
		       value_operate(OP_IF, is_small,
				     value_add(iterator_get(walk, HOME), (int64_t)group->size)));
	iterator_start(walk, DIRECTORY_END,
		       value_operate(OP_ADD, iterator_get(walk, HOME),
				     value_operate(OP_MULTIPLY, value_ref(tables),
						   value_constant(machine->word_size))));
	go_to_next_table(machine, walk, tables, table->type, group->size);
	take_cell(walk, is_zero(value_bits(read_mark(machine, walk, marks, 0x80, 0x80), 7, 1)),
		  columns);
	add_if(walk, CELLS_AT, is_zero(iterator_get(walk, CELL)), value_constant(group->size));
	return walk;
}

struct pretty *go_map_prettify(const struct machine *machine, const struct value *object,
			       unsigned depth)
{
	static const struct notation brackets = { "map[", " ", .close = "]" };
	static const struct notation entry = { "", ":", .close = "" };
	const char *tag = type_target(object->type)->tag ?: "";
	bool has_buckets = g_str_has_prefix(tag, "hash<");
	struct column columns[2];

	if (!has_buckets && !g_str_has_prefix(tag, "map<"))
		return NULL;

	g_autoptr(value) header = access_element(machine, object, 0);
	struct iterator *walk =
		(has_buckets ? walk_buckets : walk_groups)(machine, object, header, columns, depth);

	if (!walk)
		return NULL;
	return pretty_collection(
		walk,
		pretty_entry(iterator_object(walk, ITERATOR_ELEMENT, columns[0].type),
			     iterator_object(walk, ITERATOR_SECOND, columns[1].type), &entry),
		&brackets);
}
