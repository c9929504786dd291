#include "probe/trace/formula.h"

#include "dwarf/base/failure.h"
#include "tracefs/features.h"
#include "tracefs/fetch.h"

#include <string.h>

/* The definition is yet to get a private group and name, and perhaps a link for its path. */
#define ROOM_FOR_NAMES 256
#define UNMAPPED_PAGE 4096U
/* What is left of perf's 2048 bytes after the common fields, the address and the thread's name. */
#define SMALL_RECORD 1980

enum formula_kind {
	FORMULA_CONSTANT,
	FORMULA_ARG, /* valid where `left`, if any, is */
	FORMULA_FROM_PROBE, /* `number` bytes from the probe's address */
	FORMULA_OPERATION,
	FORMULA_TIME,
	FORMULA_KEPT, /* number `arg` of `kept` */
	FORMULA_WITHIN, /* `left`, if it is from `number` to `last` */
};

struct formula {
	enum formula_kind kind;
	enum value_operation operation;
	const struct formula *left, *right;
	const struct kept *kept;
	uint64_t number, last;
	int arg;
	unsigned size;
};

void formula_begin(struct leaves *leaves, struct reader *reader, struct event_def *def)
{
	g_autofree char *line = definition_format(def);

	*leaves = (struct leaves){ reader,
				   def,
				   g_ptr_array_new_with_free_func(g_free),
				   strlen(line) + ROOM_FOR_NAMES,
				   sizeof(uint32_t),
				   features_has_quirk(QUIRK_SMALL_PERF_RECORDS)
					   ? SMALL_RECORD
					   : DEFINITION_MAX_RECORD };
}

void formula_end(struct leaves *leaves)
{
	definition_free(leaves->def);
	g_ptr_array_unref(leaves->formulas);
}

static int find_arg(const struct event_def *def, const char *fetch, const char *type)
{
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		if (g_str_equal(arg->fetch, fetch) && g_strcmp0(arg->type, type) == 0)
			return (int)i;
	}
	return -1;
}

static bool take_room(struct leaves *leaves, const struct event_arg *arg, GError **error)
{
	struct fetch_type type;

	if (!definition_check_arg(leaves->def, arg, error) || !fetch_type_of(arg, &type, error)) {
		g_prefix_error(error, "is out of reach, as ");
		return false;
	}

	size_t line = leaves->line_length + strlen(" =:") + strlen(arg->name) + strlen(arg->fetch) +
		      strlen(arg->type ?: "");
	size_t record = leaves->record_size + type.size * MAX(type.count, 1);

	/* Once a guard has not fitted, nothing that it would have guarded may. */
	if (leaves->reader->is_full || leaves->def->args->len >= DEFINITION_MAX_ARGS ||
	    line > DEFINITION_MAX_LINE || record > leaves->max_record_size) {
		leaves->reader->is_full = true;
		return fail_as(FAILURE_UNSUPPORTED, error,
			       "does not fit, as the kernel takes only so much in one probe");
	}
	leaves->line_length = line;
	leaves->record_size = record;
	return true;
}

int formula_add_arg(struct leaves *leaves, const char *fetch, const char *type, GError **error)
{
	struct event_def *def = leaves->def;
	g_autofree char *name = g_strdup_printf("v%u", def->args->len);
	struct event_arg arg = { name, (char *)fetch, (char *)type };
	if (!take_room(leaves, &arg, error))
		return -1;
	definition_add_arg(def, name, fetch, type);
	return (int)def->args->len - 1;
}

static const struct formula *keep(struct leaves *leaves, struct formula formula)
{
	struct formula *copy = g_memdup2(&formula, sizeof(formula));

	g_ptr_array_add(leaves->formulas, copy);
	return copy;
}

static const struct formula *constant(struct leaves *leaves, uint64_t number)
{
	return keep(leaves, (struct formula){ .kind = FORMULA_CONSTANT, .number = number });
}

static const struct formula *operate(struct leaves *leaves, enum value_operation operation,
				     const struct formula *left, const struct formula *right)
{
	if (!left || !right)
		return NULL;
	return keep(leaves, (struct formula){ .kind = FORMULA_OPERATION,
					      .operation = operation,
					      .left = left,
					      .right = right });
}

static const struct formula *cut_bits(struct leaves *leaves, const struct formula *whole,
				      uint64_t shift, uint64_t width, bool is_signed)
{
	const struct formula *on_top =
		operate(leaves, OP_SHIFT_LEFT, whole, constant(leaves, 64 - shift - width));

	return operate(leaves, is_signed ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT, on_top,
		       constant(leaves, 64 - width));
}

/*
 * The kernel reports a failed read only of a string. For a number it leaves zeros, or whatever an
 * earlier hit left. So the pointer is fetched too, to see whether it could have led anywhere.
 */
const struct formula *formula_of_pointer(struct leaves *leaves, const struct value *address,
					 bool in_user_memory, GError **error)
{
	const struct machine *machine = leaves->reader->where.binary->machine;
	const struct value *base = value_base(address);
	struct formula guard = { .kind = FORMULA_WITHIN, .number = UNMAPPED_PAGE };

	/* The last page holds the kernel's error codes, and mmap's MAP_FAILED. */
	guard.last = (UINT64_MAX >> (64 - 8 * machine->word_size)) - UNMAPPED_PAGE;
	if (machine->user_end && (leaves->def->kind == EVENT_UPROBE || in_user_memory))
		guard.last = machine->user_end;
	else if (machine->user_end)
		guard.number = -machine->user_end;
	guard.left = formula_of(leaves, base, machine->word_size, false, error);
	if (!guard.left)
		return NULL;
	return operate(leaves, OP_ADD, keep(leaves, guard),
		       constant(leaves, base == address ? 0 : address->right->number));
}

static const struct formula *leaf(struct leaves *leaves, const struct value *value, unsigned size,
				  bool is_signed, GError **error);

/*
 * The kernel has no load of 3, 5, 6 or 7 bytes. A wider one could run off the end of a mapping, and
 * give zeros, so two narrower ones overlap.
 */
static const struct formula *odd_load(struct leaves *leaves, const struct value *load,
				      unsigned size, GError **error)
{
	unsigned part = size < 4 ? 2 : 4, rest = size - part;
	bool big_endian = leaves->reader->where.binary->machine->big_endian;
	struct value *end = value_load(value_add(value_ref(load->left), rest), part);
	g_autoptr(value) tail = load->in_user_memory ? value_in_user_memory(end) : end;
	const struct formula *first = leaf(leaves, load, part, false, error);
	const struct formula *last = first ? leaf(leaves, tail, part, false, error) : NULL;

	return operate(leaves, OP_OR, big_endian ? last : first,
		       operate(leaves, OP_SHIFT_LEFT, big_endian ? first : last,
			       constant(leaves, 8ULL * rest)));
}

static const struct formula *leaf(struct leaves *leaves, const struct value *value, unsigned size,
				  bool is_signed, GError **error)
{
	const struct lowering *where = &leaves->reader->where;
	struct formula whole = { .kind = FORMULA_ARG,
				 .size = 1U << g_bit_storage(2 * size - 1) >> 1 };

	if (value->kind == VALUE_LOAD && whole.size != size)
		return odd_load(leaves, value, size, error);

	g_autofree char *type = g_strdup_printf("%c%u", is_signed ? 's' : 'u', 8 * whole.size);
	g_autofree char *fetch = lower_fetch(where, value, error);

	if (!fetch)
		return NULL;
	if (value->kind == VALUE_LOAD && !read_is_certain(leaves->reader, value->left) &&
	    !(whole.left = formula_of_pointer(leaves, value->left, value->in_user_memory, error)))
		return NULL;
	whole.arg = find_arg(leaves->def, fetch, type);
	if (whole.arg < 0 && (whole.arg = formula_add_arg(leaves, fetch, type, error)) < 0)
		return NULL;
	if (whole.size == size)
		return keep(leaves, whole);
	return cut_bits(leaves, keep(leaves, whole),
			where->binary->machine->big_endian ? 8 * (whole.size - size) : 0, 8 * size,
			false);
}

static const struct formula *address_of(struct leaves *leaves, uint64_t linked, GError **error)
{
	uint64_t address;

	if (leaves->def->kind == EVENT_UPROBE)
		return keep(leaves,
			    (struct formula){ .kind = FORMULA_FROM_PROBE,
					      .number = linked - leaves->reader->where.address });
	return read_kernel_address(leaves->reader, linked, &address, error)
		       ? constant(leaves, address)
		       : NULL;
}

static const struct formula *whole_of(struct leaves *leaves, const struct value *value,
				      GError **error)
{
	return formula_of(leaves, value, sizeof(uint64_t), false, error);
}

static const struct formula *join_pieces(struct leaves *leaves, const GArray *pieces, unsigned size,
					 GError **error)
{
	const struct formula *joined = constant(leaves, 0);
	uint64_t start = 0;

	for (guint i = 0; joined && i < pieces->len && start < 8 * size; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);
		uint64_t width = MIN(piece->bit_size, 8 * size - start);
		uint64_t shift = leaves->reader->where.binary->machine->big_endian
					 ? 8 * size - start - width
					 : start;
		const struct formula *part =
			cut_bits(leaves, whole_of(leaves, piece->value, error), 0, width, false);

		joined = operate(leaves, OP_OR, joined,
				 operate(leaves, OP_SHIFT_LEFT, part, constant(leaves, shift)));
		start += width;
	}
	if (!joined || start == 8 * size)
		return joined;
	g_set_error(error, FAILURE, FAILURE_REFUSED, "is partly optimised out");
	return NULL;
}

static const struct formula *compute(struct leaves *leaves, const struct value *value,
				     GError **error)
{
	const struct formula *left = whole_of(leaves, value->left, error);

	if (value->kind == VALUE_BITS)
		return cut_bits(leaves, left, value->number, value->size, value->is_signed);
	return left ? operate(leaves, value->operation, left, whole_of(leaves, value->right, error))
		    : NULL;
}

const struct formula *formula_of(struct leaves *leaves, const struct value *value, unsigned size,
				 bool is_signed, GError **error)
{
	switch (value->kind) {
	case VALUE_CONSTANT:
		return constant(leaves, value->number);
	case VALUE_ADDRESS:
		return address_of(leaves, value->number, error);
	case VALUE_LOAD:
		if (value->size && value->size < size)
			return leaf(leaves, value, value->size, false, error);
		return leaf(leaves, value, size, is_signed, error);
	case VALUE_AT_ENTRY:
		return keep(leaves, (struct formula){ .kind = FORMULA_KEPT,
						      .kept = leaves->reader->kept,
						      .arg = read_kept_position(
							      leaves->reader->kept, value) });
	case VALUE_CONTEXT:
		return value->number == CONTEXT_TIME
			       ? keep(leaves, (struct formula){ .kind = FORMULA_TIME })
			       : leaf(leaves, value, size, is_signed, error);
	case VALUE_REGISTER:
	case VALUE_KERNEL_NAME:
		return leaf(leaves, value, size, is_signed, error);
	case VALUE_OPERATION:
	case VALUE_BITS:
		return compute(leaves, value, error);
	case VALUE_PIECES:
		return join_pieces(leaves, value->pieces, size, error);
	default:
		g_set_error(error, FAILURE, FAILURE_REFUSED, "%s",
			    value->reason ?: "points to something that has no address");
		return NULL;
	}
}

int formula_arg(const struct formula *formula)
{
	return formula && formula->kind == FORMULA_ARG ? formula->arg : -1;
}

bool formula_evaluate(const struct formula *formula, const struct record_form *form,
		      const struct record *record, uint64_t *result)
{
	uint64_t left = 0, right = 0;

	if (formula->left && !formula_evaluate(formula->left, form, record, &left))
		return false;
	if (formula->right && (left || formula->operation != OP_IF) &&
	    !formula_evaluate(formula->right, form, record, &right))
		return false;
	switch (formula->kind) {
	case FORMULA_CONSTANT:
		*result = formula->number;
		return true;
	case FORMULA_ARG:
		*result = layout_number(record, form->args[formula->arg], formula->size, 0);
		return true;
	case FORMULA_FROM_PROBE:
		*result = layout_number(record, form->address, form->address.size, 0) +
			  formula->number;
		return true;
	case FORMULA_TIME:
		*result = record->time;
		return true;
	case FORMULA_KEPT:
		if (formula->arg < 0 || !formula->kept->readings)
			return false;
		*result = formula->kept->readings[formula->arg].number;
		return formula->kept->readings[formula->arg].is_read;
	case FORMULA_WITHIN:
		*result = left;
		return left >= formula->number && left <= formula->last;
	default:
		return value_compute(formula->operation, left, right, result);
	}
}
