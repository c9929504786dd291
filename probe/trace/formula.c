#include "probe/trace/formula.h"

#include "dwarf/base/failure.h"
#include "tracefs/fetch.h"
#include "tracefs/kallsyms.h"

#include <string.h>

/* The definition is yet to get a private group and name, and perhaps a link for its path. */
#define ROOM_FOR_NAMES 256
#define UNMAPPED_PAGE 4096U

enum formula_kind {
	FORMULA_CONSTANT,
	FORMULA_ARG, /* valid where `left`, if any, is */
	FORMULA_FROM_PROBE, /* `number` bytes from the probe's address */
	FORMULA_OPERATION,
	FORMULA_WITHIN, /* `left`, if it is from `number` to `last` */
};

struct formula {
	enum formula_kind kind;
	enum value_operation operation;
	const struct formula *left, *right;
	uint64_t number, last;
	int arg;
	unsigned size, index;
};

void formula_begin(struct leaves *leaves)
{
	g_autofree char *line = definition_format(leaves->def);

	leaves->line_length = strlen(line) + ROOM_FOR_NAMES;
}

static int find_arg(const struct event_def *def, const struct event_arg *wanted)
{
	for (guint i = 0; i < def->args->len; i++) {
		const struct event_arg *arg = def->args->pdata[i];

		if (g_str_equal(arg->fetch, wanted->fetch) &&
		    g_strcmp0(arg->type, wanted->type) == 0)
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
	if (leaves->is_full || leaves->def->args->len >= DEFINITION_MAX_ARGS ||
	    line > DEFINITION_MAX_LINE || record > DEFINITION_MAX_RECORD) {
		leaves->is_full = true;
		return fail(error, "does not fit, as the kernel takes only so much in one probe");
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
	int found = find_arg(def, &arg);

	if (found >= 0 || !take_room(leaves, &arg, error))
		return found;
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

const struct formula *formula_element(struct leaves *leaves, int arg, unsigned size, unsigned index,
				      const struct formula *guard)
{
	if (arg < 0)
		return NULL;
	return keep(leaves, (struct formula){ .kind = FORMULA_ARG,
					      .left = guard,
					      .arg = arg,
					      .size = size,
					      .index = index });
}

/* The address in `+8(ADDRESS)`; NULL for any other fetch, and where it is certain to be good. */
static char *address_in(const char *fetch)
{
	static const char *const certain[] = { "%ip", "%sp", "$stack", NULL };
	const char *open = strchr("+-", *fetch) ? strchr(fetch, '(') : NULL;
	g_autofree char *address =
		open && open[1] ? g_strndup(open + 1, strlen(open + 1) - 1) : NULL;

	return address && !g_strv_contains(certain, address) ? g_steal_pointer(&address) : NULL;
}

/*
 * The kernel reports a failed read only of a string. For a number it leaves zeros, or whatever an
 * earlier hit left. So the pointer is fetched too, to see whether it could have led anywhere.
 */
static const struct formula *guard_load(struct leaves *leaves, const char *fetch)
{
	const struct machine *machine = leaves->where.binary->machine;
	g_autofree char *address = address_in(fetch);
	g_autofree char *type = g_strdup_printf("u%u", 8 * machine->word_size);
	struct formula guard = { .kind = FORMULA_WITHIN, .number = UNMAPPED_PAGE };

	if (!address)
		return NULL;
	/* The last page holds the kernel's error codes, and mmap's MAP_FAILED. */
	guard.last = (UINT64_MAX >> (64 - 8 * machine->word_size)) - UNMAPPED_PAGE;
	if (machine->user_end && (leaves->def->kind == EVENT_UPROBE || fetch[1] == 'u'))
		guard.last = machine->user_end;
	else if (machine->user_end)
		guard.number = -machine->user_end;

	const struct formula *inner = guard_load(leaves, address);

	guard.left = formula_element(leaves, formula_add_arg(leaves, address, type, NULL),
				     machine->word_size, 0, inner);
	return guard.left ? keep(leaves, guard) : NULL;
}

const struct formula *formula_guard(struct leaves *leaves, const struct event_arg *arg)
{
	struct fetch_type type;

	if (!fetch_type_of(arg, &type, NULL) || type.class != FETCH_STRING || type.count)
		return guard_load(leaves, arg->fetch);

	g_autofree char *address = address_in(arg->fetch);

	return address ? guard_load(leaves, address) : NULL;
}

static const struct formula *leaf(struct leaves *leaves, const struct value *value, unsigned size,
				  bool is_signed, GError **error)
{
	unsigned fetched = 1U << g_bit_storage(2 * size - 1) >> 1;
	g_autofree char *type = g_strdup_printf("%c%u", is_signed ? 's' : 'u', 8 * fetched);
	g_autofree char *fetch = lower_fetch(&leaves->where, value, error);
	const struct formula *guard = fetch ? guard_load(leaves, fetch) : NULL;
	int arg = fetch ? formula_add_arg(leaves, fetch, type, error) : -1;
	const struct formula *whole = formula_element(leaves, arg, fetched, 0, guard);

	if (fetched == size)
		return whole;
	return cut_bits(leaves, whole,
			leaves->where.binary->machine->big_endian ? 8 * (fetched - size) : 0,
			8 * size, false);
}

static const struct formula *address_of(struct leaves *leaves, uint64_t address, GError **error)
{
	const struct plan_site *site = leaves->site;
	uint64_t text;

	if (leaves->def->kind == EVENT_UPROBE)
		return keep(leaves, (struct formula){ .kind = FORMULA_FROM_PROBE,
						      .number = address - site->address });
	if (!site->has_text_offset) {
		g_set_error(error, FAILURE, FAILURE_REFUSED,
			    "is an address in a module, whose sections move apart");
		return NULL;
	}
	return kallsyms_text(&text, error)
		       ? constant(leaves, text + site->text_offset + address - site->address)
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
		uint64_t shift = leaves->where.binary->machine->big_endian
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
	case VALUE_REGISTER:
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
	return formula && formula->kind == FORMULA_ARG && !formula->index ? formula->arg : -1;
}

bool formula_evaluate(const struct formula *formula, const struct sample *sample, uint64_t *result)
{
	uint64_t left = 0, right = 0;

	if ((formula->left && !formula_evaluate(formula->left, sample, &left)) ||
	    (formula->right && !formula_evaluate(formula->right, sample, &right)))
		return false;
	switch (formula->kind) {
	case FORMULA_CONSTANT:
		*result = formula->number;
		return true;
	case FORMULA_ARG:
		*result = layout_number(sample->record, sample->args[formula->arg], formula->size,
					formula->index);
		return true;
	case FORMULA_FROM_PROBE:
		*result = sample->address + formula->number;
		return true;
	case FORMULA_WITHIN:
		*result = left;
		return left >= formula->number && left <= formula->last;
	default:
		return value_compute(formula->operation, left, right, result);
	}
}
