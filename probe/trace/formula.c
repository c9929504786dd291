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

void formula_begin(struct leaves *leaves, struct reader *reader, struct event_def *def)
{
	g_autofree char *line = definition_format(def);

	*leaves = (struct leaves){ reader, def, strlen(line) + ROOM_FOR_NAMES, sizeof(uint32_t),
				   features_has_quirk(QUIRK_SMALL_PERF_RECORDS)
					   ? SMALL_RECORD
					   : DEFINITION_MAX_RECORD };
}

void formula_end(struct leaves *leaves)
{
	definition_free(leaves->def);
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

/* Takes over both, of which either may be NULL. Then so is the result. */
static struct value *operate(enum value_operation operation, struct value *left,
			     struct value *right)
{
	g_autoptr(value) first = left;
	g_autoptr(value) second = right;

	return left && right
		       ? value_operate(operation, g_steal_pointer(&first), g_steal_pointer(&second))
		       : NULL;
}

static struct value *cut_bits(struct value *whole, uint64_t shift, uint64_t width, bool is_signed)
{
	struct value *bits = whole ? value_bits(whole, shift, width) : NULL;

	return bits && is_signed && width < 64 ? value_signed_bits(bits, width) : bits;
}

/*
 * The kernel reports a failed read only of a string. For a number it leaves zeros, or whatever an
 * earlier hit left. So the pointer is fetched too, to see whether it could have led anywhere.
 */
struct value *formula_of_pointer(struct leaves *leaves, const struct value *address,
				 bool in_user_memory, GError **error)
{
	const struct machine *machine = leaves->reader->where.binary->machine;
	const struct value *base = value_base(address);
	/* The last page holds the kernel's error codes, and mmap's MAP_FAILED. */
	uint64_t first = UNMAPPED_PAGE,
		 last = (UINT64_MAX >> (64 - 8 * machine->word_size)) - UNMAPPED_PAGE;

	if (machine->user_end && (leaves->def->kind == EVENT_UPROBE || in_user_memory))
		last = machine->user_end;
	else if (machine->user_end)
		first = -machine->user_end;

	struct value *pointer = formula_of(leaves, base, machine->word_size, false, error);

	if (pointer && pointer->kind == VALUE_CONSTANT && pointer->number - first > last - first) {
		value_unref(pointer);
		return value_failed();
	}
	pointer = operate(OP_WITHIN, operate(OP_SUBTRACT, pointer, value_constant(first)),
			  value_constant(last - first + 1));
	return operate(OP_ADD, pointer,
		       value_constant(first + (base == address ? 0 : address->right->number)));
}

static struct value *leaf(struct leaves *leaves, const struct value *value, unsigned size,
			  bool is_signed, GError **error);

/*
 * The kernel has no load of 3, 5, 6 or 7 bytes. A wider one could run off the end of a mapping, and
 * give zeros, so two narrower ones overlap.
 */
static struct value *odd_load(struct leaves *leaves, const struct value *load, unsigned size,
			      GError **error)
{
	unsigned part = size < 4 ? 2 : 4, rest = size - part;
	bool big_endian = leaves->reader->where.binary->machine->big_endian;
	struct value *end = value_load(value_add(value_ref(load->left), rest), part);
	g_autoptr(value) tail = load->in_user_memory ? value_in_user_memory(end) : end;
	struct value *first = leaf(leaves, load, part, false, error);
	struct value *last = first ? leaf(leaves, tail, part, false, error) : NULL;

	return operate(
		OP_OR, big_endian ? last : first,
		operate(OP_SHIFT_LEFT, big_endian ? first : last, value_constant(8ULL * rest)));
}

static struct value *leaf(struct leaves *leaves, const struct value *value, unsigned size,
			  bool is_signed, GError **error)
{
	const struct lowering *where = &leaves->reader->where;
	unsigned whole = 1U << g_bit_storage(2 * size - 1) >> 1;

	if (value->kind == VALUE_LOAD && whole != size)
		return odd_load(leaves, value, size, error);

	g_autofree char *type = g_strdup_printf("%c%u", is_signed ? 's' : 'u', 8 * whole);
	g_autofree char *fetch = lower_fetch(where, value, error);

	if (!fetch)
		return NULL;

	bool is_certain = value->kind != VALUE_LOAD || read_is_certain(leaves->reader, value->left);
	g_autoptr(value) pointer =
		is_certain ? value_constant(0)
			   : formula_of_pointer(leaves, value->left, value->in_user_memory, error);
	int arg = find_arg(leaves->def, fetch, type);

	if (!pointer || (arg < 0 && (arg = formula_add_arg(leaves, fetch, type, error)) < 0))
		return NULL;

	struct value *fetched =
		value_operate(OP_CHECKED, value_input(arg), g_steal_pointer(&pointer));

	if (whole == size)
		return fetched;
	return value_bits(fetched, where->binary->machine->big_endian ? 8 * (whole - size) : 0,
			  8ULL * size);
}

static struct value *address_of(struct leaves *leaves, const struct value *linked, GError **error)
{
	uint64_t address;

	if (leaves->def->kind == EVENT_UPROBE)
		return value_ref(linked);
	return read_kernel_address(leaves->reader, linked->number, &address, error)
		       ? value_constant(address)
		       : NULL;
}

static struct value *whole_of(struct leaves *leaves, const struct value *value, GError **error)
{
	bool is_in_pieces = value->kind == VALUE_PIECES && value->type && value->type->size;

	return formula_of(leaves, value,
			  is_in_pieces ? MIN(value->type->size, sizeof(uint64_t))
				       : sizeof(uint64_t),
			  false, error);
}

static struct value *join_pieces(struct leaves *leaves, const GArray *pieces, unsigned size,
				 GError **error)
{
	g_autoptr(value) joined = value_constant(0);
	uint64_t start = 0;

	for (guint i = 0; joined && i < pieces->len && start < 8 * size; i++) {
		const struct piece *piece = &g_array_index(pieces, struct piece, i);
		uint64_t width = MIN(piece->bit_size, 8 * size - start);
		uint64_t shift = leaves->reader->where.binary->machine->big_endian
					 ? 8 * size - start - width
					 : start;

		if (width)
			joined = operate(OP_OR, joined,
					 operate(OP_SHIFT_LEFT,
						 cut_bits(whole_of(leaves, piece->value, error), 0,
							  width, false),
						 value_constant(shift)));
		start += width;
	}
	if (!joined || start == 8 * size)
		return g_steal_pointer(&joined);
	g_set_error(error, FAILURE, FAILURE_REFUSED, "is partly optimised out");
	return NULL;
}

static struct value *compute(struct leaves *leaves, const struct value *value, GError **error)
{
	g_autoptr(value) left = whole_of(leaves, value->left, error);
	struct value *right = left && value->right ? whole_of(leaves, value->right, error) : NULL;

	return left && (right || !value->right)
		       ? value_with_operands(value, g_steal_pointer(&left), right)
		       : NULL;
}

static struct value *translate(struct leaves *leaves, const struct value *value, unsigned size,
			       bool is_signed, GError **error)
{
	switch (value->kind) {
	case VALUE_CONSTANT:
	case VALUE_AT_ENTRY:
		return value_ref(value);
	case VALUE_ADDRESS:
		return address_of(leaves, value, error);
	case VALUE_LOAD:
		if (value->size && value->size < size)
			return leaf(leaves, value, value->size, false, error);
		return leaf(leaves, value, size, is_signed, error);
	case VALUE_CONTEXT:
		if (read_context(&(struct record){ 0 }, value, &(uint64_t){ 0 }) == OUTCOME_KNOWN)
			return value_ref(value);
		return leaf(leaves, value, size, is_signed, error);
	case VALUE_REGISTER:
	case VALUE_KERNEL_NAME:
		return leaf(leaves, value, size, is_signed, error);
	case VALUE_OPERATION:
	case VALUE_BITS:
		return compute(leaves, value, error);
	case VALUE_PIECES:
		return join_pieces(leaves, value->pieces, size, error);
	default:
		return value_unavailable(
			"%s", value->reason ?: "points to something that has no address");
	}
}

struct value *formula_of(struct leaves *leaves, const struct value *value, unsigned size,
			 bool is_signed, GError **error)
{
	g_autoptr(value) formula = translate(leaves, value, size, is_signed, error);

	if (!formula || formula->kind != VALUE_UNAVAILABLE)
		return g_steal_pointer(&formula);
	g_set_error_literal(error, FAILURE, FAILURE_REFUSED, formula->reason);
	return NULL;
}

int formula_arg(const struct value *formula)
{
	if (formula && value_is_operation(formula, OP_CHECKED))
		formula = formula->left;
	return formula && formula->kind == VALUE_INPUT ? (int)formula->number : -1;
}

struct fetched_hit {
	const struct reader *reader;
	const struct record_form *form;
	const struct record *record;
};

static enum outcome evaluate_leaf(const struct value *leaf, const void *context, uint64_t *number)
{
	const struct fetched_hit *hit = context;
	const struct kept *kept = hit->reader->kept;

	if (leaf->kind == VALUE_CONTEXT)
		return read_context(hit->record, leaf, number);
	if (leaf->kind == VALUE_AT_ENTRY) {
		int position = read_kept_position(kept, leaf);

		if (position < 0 || !kept->readings || !kept->readings[position].is_read)
			return OUTCOME_FAILED;
		*number = kept->readings[position].number;
		return OUTCOME_KNOWN;
	}

	struct layout_field field =
		leaf->kind == VALUE_INPUT ? hit->form->args[leaf->number] : hit->form->address;

	*number = layout_number(hit->record, field, field.size, 0);
	if (leaf->kind == VALUE_ADDRESS)
		*number += leaf->number - hit->reader->where.address;
	return OUTCOME_KNOWN;
}

bool formula_evaluate(const struct leaves *leaves, const struct value *formula,
		      const struct record_form *form, const struct record *record, uint64_t *result)
{
	return evaluate_tree(formula, evaluate_leaf,
			     &(struct fetched_hit){ leaves->reader, form, record },
			     result) == OUTCOME_KNOWN;
}
