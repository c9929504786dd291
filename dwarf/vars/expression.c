#include "dwarf/vars/expression.h"

#include "dwarf/lang/access.h"
#include "dwarf/types/dietype.h"
#include "dwarf/values/arithmetic.h"
#include "dwarf/vars/frame.h"
#include "dwarf/vars/location.h"
#include "dwarf/vars/tls.h"

#define NOT_FOLLOWED "is computed in a way that probe cannot follow (DWARF operation 0x%x)"
#define MAX_STACK 64
#define MAX_DEPTH 6
#define MAX_PIECE_BYTES (1ULL << 32)

struct run {
	const struct site *site;
	Dwarf_Attribute *attribute;
	unsigned depth;
	struct value *stack[MAX_STACK];
	unsigned height;
	bool is_value; /* the top of the stack is the object, not its address */
	bool is_typed; /* its numbers have been converted to types of their own */
	struct type *integer; /* of the top of the stack, if the last operation has said; or NULL */
	struct value *failure;
};

static void give_up(struct run *run, struct value *why)
{
	if (run->failure)
		value_unref(why);
	else
		run->failure = why;
}

static struct value *malformed(void)
{
	return value_unavailable("has a damaged location");
}

static void push(struct run *run, struct value *value)
{
	if (run->height < MAX_STACK) {
		run->stack[run->height++] = value;
		return;
	}
	value_unref(value);
	give_up(run, malformed());
}

static struct value *pop(struct run *run)
{
	return run->height ? run->stack[--run->height] : malformed();
}

static struct value *peek(const struct run *run, uint64_t below)
{
	return below < run->height ? value_ref(run->stack[run->height - 1 - below]) : malformed();
}

struct value *expression_constant(const struct machine *machine, const uint8_t *bytes, size_t size)
{
	if (size <= 8)
		return value_constant(machine_read(machine, bytes, size));

	GArray *pieces = value_piece_array();

	for (size_t at = 0; at < MIN(size, 4096); at += 8)
		value_add_piece(
			pieces,
			value_constant(machine_read(machine, bytes + at, MIN(8, size - at))),
			8 * MIN(8, size - at));
	return value_pieces(pieces);
}

/* With split DWARF, the offset of a thread-local variable is kept among the addresses. */
static struct value *indexed_constant(const struct run *run, const Dwarf_Op *op)
{
	Dwarf_Attribute entry;
	Dwarf_Word number;

	return dwarf_getlocation_attr(run->attribute, op, &entry) ||
			       dwarf_formudata(&entry, &number)
		       ? malformed()
		       : tls_offset_from_table(run->site->binary, number);
}

static struct value *thread_local_address(struct run *run)
{
	g_autoptr(value) offset = pop(run);

	if (offset->kind == VALUE_UNAVAILABLE)
		return g_steal_pointer(&offset);
	return offset->kind == VALUE_CONSTANT ? tls_address(run->site->binary, offset->number)
					      : malformed();
}

static struct value *indexed_address(const struct run *run, const Dwarf_Op *op)
{
	Dwarf_Attribute entry;
	Dwarf_Addr address;

	if (dwarf_getlocation_attr(run->attribute, op, &entry) || dwarf_formaddr(&entry, &address))
		return malformed();
	return location_static_at(run->site, address);
}

static struct value *frame_base(const struct run *run)
{
	const struct site *site = run->site;
	Dwarf_Attribute base;
	Dwarf_Op *ops;
	size_t count;

	if (!site->function->root ||
	    !dwarf_attr_integrate(&site->function->root->die, DW_AT_frame_base, &base) ||
	    !location_expression_at(site, &base, NULL, &ops, &count) || !count)
		return value_unavailable(
			"is in a stack frame that the debug info does not describe");
	if (count == 1 && location_register_of(ops) >= 0)
		return frame_base_in(site, location_register_of(ops));

	g_autoptr(value) object = expression_evaluate(site, &base, ops, count, 0, run->depth + 1);

	return object->kind == VALUE_LOAD ? value_ref(object->left) : g_steal_pointer(&object);
}

static bool is_typed_register(const Dwarf_Op *op)
{
	return op->atom == DW_OP_regval_type || op->atom == DW_OP_GNU_regval_type;
}

/* NULL unless the operation gives a float or a double. On the stack, only those have a type. */
static struct type *real_type_of(Dwarf_Attribute *attribute, const Dwarf_Op *op)
{
	Dwarf_Die type;

	if (dwarf_getlocation_die(attribute, op, &type) || dwarf_tag(&type) != DW_TAG_base_type ||
	    die_number(&type, DW_AT_encoding) != DW_ATE_float)
		return NULL;

	uint64_t size = die_number(&type, DW_AT_byte_size);

	return size == sizeof(float) || size == sizeof(double) ? arithmetic_real_type(size) : NULL;
}

static bool is_real(const struct value *number)
{
	return number->type && number->type->kind == TYPE_FLOAT;
}

static struct value *entry_value(const struct run *run, const Dwarf_Op *op)
{
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;
	const struct site *site = run->site->looks_back ? run->site->entry : run->site;

	if (site->pc != site->function->entry)
		return value_unavailable(
			"is gone by here: only its value at the function's entry is described");
	if (dwarf_getlocation_attr(run->attribute, op, &inner) ||
	    dwarf_getlocation(&inner, &ops, &count))
		return malformed();

	g_autoptr(value) object = expression_evaluate(site, &inner, ops, count, 0, run->depth + 1);
	bool is_register = count == 1 && (location_register_of(ops) >= 0 || is_typed_register(ops));
	struct value *then =
		value_ref(!is_register && object->kind == VALUE_LOAD ? object->left : object);

	struct type *real = count ? real_type_of(&inner, &ops[count - 1]) : NULL;

	if (site != run->site)
		then = frame_keep(run->site, then, site->binary->machine->word_size);
	return real ? value_typed(then, real) : then;
}

static struct value *implicit_pointer(const struct run *run, const Dwarf_Op *op)
{
	Dwarf_Die target;

	if (dwarf_getlocation_die(run->attribute, op, &target))
		return malformed();
	return value_implicit_pointer(expression_locate(run->site, &target, run->depth + 1),
				      op->number2);
}

static struct value *implicit_value(const struct run *run, const Dwarf_Op *op)
{
	Dwarf_Block block;

	if (dwarf_getlocation_implicit_value(run->attribute, op, &block))
		return malformed();
	return expression_constant(run->site->binary->machine, block.data, block.length);
}

/* Leaves the number extended to 64 bits as its new type says, so that converting on is right. */
static struct value *convert(struct run *run, const Dwarf_Op *op, struct value *number)
{
	Dwarf_Die type;

	if (!op->number && !is_typed_register(op))
		return number;
	if (real_type_of(run->attribute, op))
		return value_typed(number, real_type_of(run->attribute, op));

	uint64_t bits = dwarf_getlocation_die(run->attribute, op, &type)
				? 0
				: 8 * die_number(&type, DW_AT_byte_size);
	uint64_t encoding = bits ? die_number(&type, DW_AT_encoding) : 0;

	run->is_typed = true;
	if (!bits || bits > 64 || encoding == DW_ATE_float) {
		value_unref(number);
		return value_unavailable("is computed with numbers of over 64 bits");
	}
	run->integer = type_integer(sizeof(uint64_t),
				    encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
	if (bits == 64 || !run->integer->is_signed)
		return value_bits(number, 0, bits);
	return value_operate(OP_SHIFT_RIGHT_SIGNED,
			     value_operate(OP_SHIFT_LEFT, number, value_constant(64 - bits)),
			     value_constant(64 - bits));
}

/* The operations that take nothing from the stack. NULL for any other. */
static struct value *leaf(struct run *run, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return value_constant(op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return value_constant(op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return value_add(value_register(op->atom - DW_OP_breg0), (int64_t)op->number);
	run->is_value |= location_register_of(op) >= 0 || op->atom == DW_OP_implicit_value ||
			 op->atom == DW_OP_implicit_pointer ||
			 op->atom == DW_OP_GNU_implicit_pointer;
	if (location_register_of(op) >= 0)
		return value_register(location_register_of(op));
	switch (op->atom) {
	case DW_OP_bregx:
		return value_add(value_register(op->number), (int64_t)op->number2);
	case DW_OP_fbreg:
		return value_add(frame_base(run), (int64_t)op->number);
	case DW_OP_call_frame_cfa:
		return frame_cfa(run->site);
	case DW_OP_addr:
		return location_static_at(run->site, op->number);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return indexed_address(run, op);
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return entry_value(run, op);
	case DW_OP_implicit_value:
		return implicit_value(run, op);
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
		return implicit_pointer(run, op);
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return convert(run, op, value_register(op->number));
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		return indexed_constant(run, op);
	case DW_OP_GNU_parameter_ref:
		return value_unavailable(
			"is optimised out: this clone of the function is not passed it");
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		return peek(run, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over);
	default:
		return NULL;
	}
}

static struct value *unary(struct run *run, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_deref:
		return value_load(pop(run), run->site->binary->machine->word_size);
	case DW_OP_deref_size:
		return value_load(pop(run), op->number);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return convert(run, op, value_load(pop(run), op->number));
	case DW_OP_plus_uconst:
		return value_add(pop(run), (int64_t)op->number);
	case DW_OP_neg:
		return value_operate(OP_SUBTRACT, value_constant(0), pop(run));
	case DW_OP_not:
		return value_operate(OP_XOR, pop(run), value_constant(UINT64_MAX));
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(run, op, pop(run));
	default:
		return NULL;
	}
}

static struct value *combine(struct run *run, const Dwarf_Op *op)
{
	static const struct {
		uint8_t atom;
		enum value_operation operation;
		bool swaps, negates;
		bool needs_type; /* gives another result on a number that has a type */
	} table[] = {
		{ DW_OP_plus, OP_ADD, false, false, false },
		{ DW_OP_minus, OP_SUBTRACT, false, false, false },
		{ DW_OP_mul, OP_MULTIPLY, false, false, false },
		{ DW_OP_div, OP_DIVIDE, false, false, true },
		{ DW_OP_mod, OP_MODULO, false, false, true },
		{ DW_OP_and, OP_AND, false, false, false },
		{ DW_OP_or, OP_OR, false, false, false },
		{ DW_OP_xor, OP_XOR, false, false, false },
		{ DW_OP_shl, OP_SHIFT_LEFT, false, false, false },
		{ DW_OP_shr, OP_SHIFT_RIGHT, false, false, true },
		{ DW_OP_shra, OP_SHIFT_RIGHT_SIGNED, false, false, true },
		{ DW_OP_eq, OP_EQUAL, false, false, true },
		{ DW_OP_ne, OP_EQUAL, false, true, true },
		{ DW_OP_lt, OP_LESS, false, false, true },
		{ DW_OP_gt, OP_LESS, true, false, true },
		{ DW_OP_ge, OP_LESS, false, true, true },
		{ DW_OP_le, OP_LESS, true, true, true },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		if (table[i].atom != op->atom || (table[i].needs_type && run->is_typed))
			continue;

		struct value *right = pop(run);
		struct value *left = pop(run);
		struct value *result = table[i].swaps
					       ? value_operate(table[i].operation, right, left)
					       : value_operate(table[i].operation, left, right);

		return table[i].negates ? value_operate(OP_XOR, result, value_constant(1)) : result;
	}
	return NULL;
}

/* Puts the top of the stack under the `count` - 1 below it. */
static void rotate(struct run *run, unsigned count)
{
	if (run->height < count)
		give_up(run, malformed());
	for (unsigned i = 1; i < count && !run->failure; i++) {
		struct value *upper = run->stack[run->height - i];

		run->stack[run->height - i] = run->stack[run->height - i - 1];
		run->stack[run->height - i - 1] = upper;
	}
}

static struct value *real_constant(const struct run *run, const Dwarf_Op *op, struct type *type)
{
	Dwarf_Attribute constant;
	Dwarf_Block block;

	if (dwarf_getlocation_attr(run->attribute, op, &constant) ||
	    dwarf_formblock(&constant, &block) || block.length != type->size)
		return malformed();
	return value_typed(
		expression_constant(run->site->binary->machine, block.data, block.length), type);
}

/* From a float, to one, or both. `integer` is the type of a number that is none, or NULL. */
static struct value *convert_real(struct run *run, const Dwarf_Op *op, struct type *integer)
{
	struct type *real = real_type_of(run->attribute, op);
	g_autoptr(value) number = pop(run);

	if (!is_real(number) && integer)
		number = value_typed(g_steal_pointer(&number), integer);
	else if (!is_real(number))
		return value_unavailable(NOT_FOLLOWED, op->atom);
	if (real)
		return arithmetic_convert(number, real);
	return convert(run, op, arithmetic_convert(number, type_integer(sizeof(uint64_t), true)));
}

/* NULL if the operation neither takes a float nor makes one of anything else. */
static struct value *on_reals(struct run *run, const Dwarf_Op *op, struct type *integer)
{
	static const struct {
		uint8_t atom;
		enum operator_kind kind;
	} table[] = { { DW_OP_plus, OPERATOR_ADD },
		      { DW_OP_minus, OPERATOR_SUBTRACT },
		      { DW_OP_mul, OPERATOR_MULTIPLY },
		      { DW_OP_div, OPERATOR_DIVIDE } };
	struct type *real = real_type_of(run->attribute, op);
	bool is_on_real = run->height && is_real(run->stack[run->height - 1]);

	if (real && (op->atom == DW_OP_const_type || op->atom == DW_OP_GNU_const_type))
		return real_constant(run, op, real);
	if ((real || is_on_real) && (op->atom == DW_OP_convert || op->atom == DW_OP_GNU_convert))
		return convert_real(run, op, integer);
	/* DWARF numbers these from DW_OP_abs on, and the operands of each have one type. */
	if (!is_on_real || op->atom < DW_OP_abs || op->atom > DW_OP_ne)
		return NULL;

	g_autoptr(value) right = pop(run);
	g_autoptr(value) left = op->atom == DW_OP_neg ? NULL : pop(run);

	if (!left)
		return arithmetic_unary(OPERATOR_NEGATE, right);
	for (size_t i = 0; i < G_N_ELEMENTS(table) && is_real(left); i++)
		if (table[i].atom == op->atom)
			return arithmetic_binary(table[i].kind, left, right);
	give_up(run, value_unavailable(NOT_FOLLOWED, op->atom));
	return malformed();
}

static void step(struct run *run, const Dwarf_Op *op)
{
	struct value *result = on_reals(run, op, g_steal_pointer(&run->integer));

	result = result ?: leaf(run, op) ?: unary(run, op) ?: combine(run, op);

	if (result)
		push(run, result);
	else if (op->atom == DW_OP_stack_value)
		run->is_value = true;
	else if (op->atom == DW_OP_drop)
		value_unref(pop(run));
	else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
		rotate(run, op->atom == DW_OP_swap ? 2 : 3);
	else if (op->atom == DW_OP_form_tls_address || op->atom == DW_OP_GNU_push_tls_address)
		push(run, thread_local_address(run));
	else if (op->atom == DW_OP_GNU_uninit)
		give_up(run, value_unavailable("is not initialised here"));
	else if (op->atom != DW_OP_nop)
		give_up(run, value_unavailable(NOT_FOLLOWED, op->atom));
}

/* What the operations so far describe. Clears the machine for the next piece. */
static struct value *finish(struct run *run, uint64_t size)
{
	struct value *object = g_steal_pointer(&run->failure);

	if (!object && !run->height)
		object = value_unavailable("is optimised out");
	else if (!object && !run->is_value)
		object = value_load(pop(run), size);
	else if (!object)
		object = pop(run);
	/* A computed value that ends in a load has only that many bytes, and is not the object's
	 * memory. */
	if (run->is_value && object->kind == VALUE_LOAD && object->size > size && size)
		object = value_bits(object, 0, 8 * size);
	while (run->height)
		value_unref(pop(run));
	run->is_value = run->is_typed = false;
	return object;
}

struct value *expression_evaluate(const struct site *site, Dwarf_Attribute *attribute,
				  const Dwarf_Op *ops, size_t count, uint64_t size, unsigned depth)
{
	struct run run = { .site = site, .attribute = attribute, .depth = depth };
	GArray *pieces = NULL;

	if (depth > MAX_DEPTH)
		return malformed();
	for (size_t i = 0; i < count; i++) {
		const Dwarf_Op *op = &ops[i];

		if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece) {
			step(&run, op);
			continue;
		}

		uint64_t bits =
			MIN(op->number, MAX_PIECE_BYTES) * (op->atom == DW_OP_piece ? 8 : 1);
		uint64_t shift = op->atom == DW_OP_bit_piece ? op->number2 : 0;
		struct value *part = finish(&run, (MIN(shift, 64) + bits + 7) / 8);

		pieces = pieces ?: value_piece_array();
		value_add_piece(pieces, shift ? value_bits(part, shift, bits) : part, bits);
	}

	g_autoptr(value) rest = finish(&run, size);

	return pieces ? value_pieces(pieces) : g_steal_pointer(&rest);
}

static struct value *constant_of(const struct machine *machine, Dwarf_Attribute *attribute)
{
	const char *text = dwarf_formstring(attribute);
	Dwarf_Block block;
	Dwarf_Word number;

	if (text)
		return expression_constant(machine, (const uint8_t *)text, strlen(text) + 1);
	if (dwarf_formblock(attribute, &block) == 0)
		return expression_constant(machine, block.data, block.length);
	/* Compilers write a negative number in a signed form, or in all the bytes of its type. */
	if (dwarf_formudata(attribute, &number) == 0)
		return value_constant(number);
	return value_unavailable("has a damaged constant");
}

static struct value *untyped_location(const struct site *site, Dwarf_Die *variable, uint64_t size,
				      unsigned depth)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &attribute)) {
		if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
			return constant_of(site->binary->machine, &attribute);
		if (!dwarf_attr_integrate(variable, DW_AT_location, &attribute) ||
		    location_is_list(&attribute))
			return value_unavailable("is optimised out");
	}
	if (!location_expression_at(site, &attribute, variable, &ops, &count))
		return value_unavailable("is optimised out here");
	return expression_evaluate(site, &attribute, ops, count, size, depth);
}

/* What an implicit pointer points to may be bytes without a type, such as a string literal. */
static struct type *type_of(struct binary *binary, Dwarf_Die *variable)
{
	static struct type bytes = { .kind = TYPE_OTHER, .name = "?", .size = 4096 };

	return dwarf_tag(variable) == DW_TAG_dwarf_procedure ? &bytes
							     : dietype_of(binary, variable);
}

struct value *expression_locate(const struct site *site, Dwarf_Die *variable, unsigned depth)
{
	struct type *type = type_of(site->binary, variable);
	struct value *location = untyped_location(site, variable, type->size, depth);

	if (type->language && type->language->mend_location)
		location = type->language->mend_location(location, type);
	return access_whole(site->binary->machine, location, type);
}
