#include "probe/plan/lower.h"

#include "dwarf/lang/display.h"
#include "dwarf/lang/language.h"
#include "probe/plan/cast.h"
#include "probe/plan/regs.h"
#include "tracefs/fetch.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

/* The kernel allows 16 steps, of which the source, the store, a bit-field and the end take four. */
#define MAX_LOADS 12
#define MAX_PARTS_TRIED 64

static char *refuse(GError **error, const char *reason)
{
	g_set_error_literal(error, FAILURE, FAILURE_REFUSED, reason);
	return NULL;
}

/* For what the BPF engine can read, so that --trace knows to turn to it. */
static char *refuse_for_bpf(GError **error, const char *reason)
{
	g_set_error(error, FAILURE, FAILURE_UNSUPPORTED, "%s; that takes --trace, with BPF",
		    reason);
	return NULL;
}

/* A fetch loads every pointer on its way as the kernel's own `long`. */
bool lower_check_chain(const struct lowering *where, GError **error)
{
	const struct machine *machine = where->binary->machine;
	struct utsname system;

	if (!machine->wide_kernel || where->binary->kind != BINARY_USER || uname(&system) ||
	    !insn_is_listed(system.machine, machine->wide_kernel))
		return true;
	return refuse_for_bpf(
		error,
		"is behind a pointer in the memory of a 32-bit program, which a 64-bit kernel misreads");
}

static char *offset_from(const char *base, int64_t offset, bool in_user_memory, GError **error)
{
	/* The kernel keeps an offset in an int. */
	if (offset != (int32_t)offset)
		return refuse(error, "lies too far from its base for the kernel");
	return g_strdup_printf("%c%s%" PRId64 "(%s)", offset < 0 ? '-' : '+',
			       in_user_memory ? "u" : "", ABS(offset), base);
}

static bool is_plain_symbol(const char *name)
{
	return !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.")] &&
	       strlen(name) < DEFINITION_MAX_ARG_TEXT / 2;
}

static char *load_kernel_static(struct binary *binary, uint64_t address, GError **error)
{
	struct symtab *symtab = binary_symtab(binary);
	const struct symbol *symbol = symtab_data_at(symtab, address);
	unsigned count = 0;

	if (symbol && is_plain_symbol(symbol->name))
		symtab_named(symtab, symbol->name, &count);
	if (count != 1)
		symbol = binary->kind == BINARY_KERNEL ? symtab_named(symtab, "_text", NULL) : NULL;
	if (!symbol || address - symbol->address > INT32_MAX)
		return refuse(error, "has no symbol of its own by which the kernel could find it");
	return g_strdup_printf("@%s+%" PRIu64, symbol->name, address - symbol->address);
}

/* `@+OFFSET` would be simpler, but many kernels add the offset twice. */
static char *load_static(const struct lowering *where, uint64_t address, GError **error)
{
	const char *name = where->binary->machine->kernel_registers.program_counter;
	g_autofree char *counter = name ? g_strconcat("%", name, NULL) : NULL;

	if (where->binary->kind != BINARY_USER)
		return load_kernel_static(where->binary, address, error);
	if (counter && !where->is_return)
		return offset_from(counter, (int64_t)(address - where->address), false, error);
	if (where->binary->file->header.e_type == ET_EXEC)
		return g_strdup_printf("@0x%" PRIx64, address);
	return refuse(
		error,
		where->is_return
			? "is a global of a relocatable binary, which a return probe cannot find"
			: "is a global of a relocatable binary, which this processor's probes cannot find");
}

static char *fetch_word(const struct lowering *where, const struct value *value, unsigned loads,
			GError **error);

static bool is_checked(const struct value *node, const void *unused G_GNUC_UNUSED)
{
	return value_is_operation(node, OP_CHECKED);
}

/* The kernel fetches an element whatever the length. A trace sees to the check afterwards. */
static struct value *unchecked(const struct value *address)
{
	if (address->kind == VALUE_OPERATION && address->operation == OP_ADD &&
	    is_checked(address->left, NULL))
		return value_operate(OP_ADD, unchecked(address->left), value_ref(address->right));
	return is_checked(address, NULL) ? unchecked(address->left) : value_ref(address);
}

static char *load_from(const struct lowering *where, const struct value *checked,
		       bool in_user_memory, unsigned loads, GError **error)
{
	g_autoptr(value) address = unchecked(checked);
	bool has_offset = address->kind == VALUE_OPERATION && address->operation == OP_ADD &&
			  address->right->kind == VALUE_CONSTANT;

	if (loads == MAX_LOADS)
		return refuse_for_bpf(error, "is behind more pointers than the kernel follows");
	if (address->kind == VALUE_ADDRESS)
		return load_static(where, address->number, error);
	if (address->kind == VALUE_CONSTANT)
		return g_strdup_printf("@0x%" PRIx64, address->number);

	g_autofree char *base =
		fetch_word(where, has_offset ? address->left : address, loads + 1, error);

	return base ? offset_from(base, has_offset ? (int64_t)address->right->number : 0,
				  in_user_memory && where->binary->kind != BINARY_USER, error)
		    : NULL;
}

static bool is_context(const struct value *node, const void *context)
{
	return node->kind == VALUE_CONTEXT && node->number == *(const enum value_context *)context;
}

/* Why the value differs between threads or CPUs, if it does. */
static const char *context_of(const struct value *value)
{
	if (value_any(value, is_context, &(enum value_context){ CONTEXT_CPU }))
		return "is a per-CPU variable, and the kernel cannot fetch this CPU's copy";
	if (value_any(value, is_context, &(enum value_context){ CONTEXT_CPU_TIME }))
		return "needs the scheduler's switches, which the kernel's fetches do not see";
	if (value_any(value, is_context, &(enum value_context){ CONTEXT_TASK }))
		return "needs $task, which the kernel's fetches do not have";
	if (value_any(value, is_context, &(enum value_context){ CONTEXT_USER_ID }) ||
	    value_any(value, is_context, &(enum value_context){ CONTEXT_CGROUP }))
		return "needs the task's user or cgroup, which the kernel's fetches do not have";
	return value->kind == VALUE_CONTEXT ||
			       value_any(value, is_context,
					 &(enum value_context){ CONTEXT_THREAD_POINTER })
		       ? "is thread-local, which the kernel cannot fetch"
		       : NULL;
}

static char *fetch(const struct lowering *where, const struct value *value, unsigned loads,
		   GError **error)
{
	const struct machine *machine = where->binary->machine;

	switch (value->kind) {
	case VALUE_REGISTER:
		if (where->is_return && value->number == machine->return_register)
			return g_strdup("$retval");
		if (machine_vector(machine, value->number) >= 0)
			return refuse(
				error,
				"is in a vector register, which the kernel's fetches cannot read; --trace shows it, with BPF");
		return regs_name(machine, value->number)
			       ?: refuse(error,
					 "is in a floating-point register that no probe can read");
	case VALUE_CONSTANT:
		return g_strdup_printf("\\%" PRId64, (int64_t)value->number);
	case VALUE_LOAD:
		return load_from(where, value->left, value->in_user_memory, loads, error);
	case VALUE_ADDRESS:
		if (where->binary->kind == BINARY_USER &&
		    where->binary->file->header.e_type == ET_EXEC)
			return g_strdup_printf("\\0x%" PRIx64, value->number);
		return refuse(
			error,
			"is the address of a static, which the kernel cannot compute; what it points to can be recorded");
	case VALUE_SHOWN:
		return refuse(
			error,
			"is a list, a variant or a text, which the kernel has no type for; --trace shows it");
	case VALUE_OPERATION:
	case VALUE_BITS:
	case VALUE_MATCH:
		if (loads)
			return refuse_for_bpf(
				error,
				context_of(value)
					?: value->reason ?: "is at an address that must be computed, and the kernel's fetches do no arithmetic");
		return refuse(
			error,
			value->reason
				?: "is only computed from other values, and the kernel does no arithmetic; --trace shows it");
	case VALUE_CONTEXT:
		return refuse_for_bpf(error, context_of(value));
	case VALUE_AT_ENTRY:
		return refuse_for_bpf(
			error,
			"is behind a pointer from the function's entry, which the kernel's fetches cannot keep (@entry() reads it there)");
	case VALUE_SLICE:
		return refuse(error,
			      "is a slice, which the kernel has no type for; --trace shows it");
	case VALUE_KERNEL_NAME:
		return g_strdup(value->reason);
	case VALUE_PIECES:
		return refuse(error, "is in pieces; its members may be recorded one by one");
	case VALUE_IMPLICIT_POINTER:
		return refuse(
			error,
			"is a pointer that was optimised away; what it points to may be recorded");
	default:
		return refuse(error, value->reason ?: "is not known at the hit");
	}
}

/* What is used as an address must fill a word: the kernel loads whole words on its way. */
static char *fetch_word(const struct lowering *where, const struct value *value, unsigned loads,
			GError **error)
{
	unsigned word = where->binary->machine->word_size;

	if (value->kind == VALUE_BITS && value->number == 0 && value->size >= 8ULL * word)
		value = value->left;
	if (value->kind == VALUE_LOAD && value->size != word)
		return refuse_for_bpf(error,
				      "is found through a number that is narrower than a pointer");
	if (value->kind == VALUE_LOAD && !lower_check_chain(where, error))
		return NULL;
	return fetch(where, value, loads, error);
}

char *lower_fetch(const struct lowering *where, const struct value *value, GError **error)
{
	return fetch(where, value, 0, error);
}

static bool is_fetch_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static char *number_type(char letter, uint64_t size)
{
	return g_strdup_printf("%c%u", letter, (unsigned)(8 * size));
}

static char natural_letter(const struct type *type)
{
	return type->is_signed ? 's' : 'x';
}

static bool lower_string(const struct lowering *where, const struct value *value,
			 struct lowered *lowered, GError **error)
{
	struct type *type = value->type;
	g_autofree char *name = type_name(type);
	g_auto(sequence) text = { 0 };

	if (language_find_sequence(where->binary->machine, value, &text)) {
		if (text.is_text && text.ends_in_nul)
			return lower_string(where, text.data, lowered, error);
		return fail(
			error,
			"is a %s, whose text has no final NUL for the kernel to stop at; --trace shows it",
			name);
	}
	if (!cast_check_string(where->binary->machine, type, error))
		return false;
	if (type->kind == TYPE_ARRAY && value->kind != VALUE_LOAD)
		return fail(error, "%s",
			    value->reason ?: "is not in memory, where the kernel reads strings");
	lowered->fetch = type->kind == TYPE_ARRAY
				 ? lower_fetch(where, value, error)
				 : load_from(where, value, value->in_user_memory, 0, error);
	return lowered->fetch;
}

static bool lower_bits(const struct lowering *where, const struct value *bits,
		       struct lowered *lowered, GError **error)
{
	const struct value *whole = bits->left;
	uint64_t size = whole->kind == VALUE_LOAD ? whole->size : where->binary->machine->word_size;

	if (!is_fetch_size(size) || bits->number + bits->size > 8 * size)
		return fail(error, "is in bits that the kernel cannot cut out");
	lowered->fetch = lower_fetch(where, whole, error);
	lowered->type = g_strdup_printf("b%u@%u/%u", (unsigned)bits->size, (unsigned)bits->number,
					(unsigned)(8 * size));
	if (bits->is_signed || (bits->type->is_signed && bits->size == 8 * bits->type->size))
		lowered->caveat =
			"is signed, but the kernel records its raw bits, so a negative value shows as a large one; --trace shows the sign";
	return lowered->fetch;
}

static bool lower_number(const struct lowering *where, const struct value *typed, char letter,
			 uint64_t size, struct lowered *lowered, GError **error)
{
	const struct machine *machine = where->binary->machine;
	const struct value *source = typed;

	if (typed->kind == VALUE_BITS && (typed->number || typed->size < 8 * size ||
					  (typed->left->kind == VALUE_LOAD && machine->big_endian)))
		return lower_bits(where, typed, lowered, error);
	if (typed->kind == VALUE_BITS)
		source = typed->left;
	if (source->kind != VALUE_LOAD && size > machine->word_size &&
	    source->kind <= VALUE_CONSTANT && source->kind != VALUE_UNAVAILABLE)
		return fail(error, "is wider than the kernel's registers");
	/* DWARF zero-extends a narrow load. */
	if (source->kind == VALUE_LOAD && source->size < size) {
		size = source->size;
		letter = letter == 'x' ? 'x' : 'u';
	}
	if (!is_fetch_size(size))
		return fail(error, "%s",
			    typed->reason ?: "is of a size that the kernel has no type for");

	g_autoptr(value) low_part =
		source->kind == VALUE_LOAD && machine->big_endian && source->size > size
			? value_load(value_add(value_ref(source->left),
					       (int64_t)(source->size - size)),
				     size)
			: value_ref(source);

	lowered->fetch = lower_fetch(where, low_part, error);
	lowered->type = number_type(letter, size);
	return lowered->fetch;
}

static bool lower_array(const struct lowering *where, const struct value *value, char letter,
			struct lowered *lowered, GError **error)
{
	struct type *element = type_target(value->type);
	uint64_t count = value->type->count;

	/* The kernel's loop over an array reads only its own memory. */
	if (value->kind != VALUE_LOAD ||
	    (value->in_user_memory && where->binary->kind != BINARY_USER) ||
	    !type_is_scalar(element) || !is_fetch_size(element->size) || !count ||
	    count > DEFINITION_MAX_ARRAY)
		return fail(
			error, "%s",
			value->reason
				?: element->is_char
				   ? "is an array that cannot be recorded whole; add ':string', or an index"
				   : "is an array that cannot be recorded whole; add an index");

	g_autofree char *each = number_type(letter ?: natural_letter(element), element->size);

	lowered->fetch = lower_fetch(where, value, error);
	lowered->type = g_strdup_printf("%s[%u]", each, (unsigned)count);
	return lowered->fetch;
}

/* `letter` is the user's `s`, `u` or `x`, or 0. */
static bool lower_as_declared(const struct lowering *where, const struct value *value, char letter,
			      struct lowered *lowered, GError **error)
{
	const struct type *type = value->type;

	if (type->kind == TYPE_ARRAY)
		return lower_array(where, value, letter, lowered, error);
	if (type->kind == TYPE_FLOAT && !letter && value->kind != VALUE_REGISTER)
		return fail(
			error,
			"is a floating-point number, which the kernel has no type for; --trace shows it, and ':x' records its bits");
	if (type->kind == TYPE_STRUCT && !is_fetch_size(type->size))
		return fail(error, "is a struct; name one of its members, or use --trace");
	return lower_number(where, value, letter ?: natural_letter(type), type->size, lowered,
			    error);
}

/* An array type reads on from where a pointer points, as a string does. */
static bool lower_cast_array(const struct lowering *where, const struct value *value,
			     struct fetch_type cast, struct lowered *lowered, GError **error)
{
	if (value->type->kind == TYPE_POINTER)
		lowered->fetch = load_from(where, value, value->in_user_memory, 0, error);
	else if (value->kind != VALUE_LOAD)
		return fail(error, "is not in memory, where the kernel reads arrays");
	else if (cast.class == FETCH_NUMBER && value->type->size &&
		 (uint64_t)cast.size * cast.count > value->type->size)
		return fail(error, "is smaller than that array");
	else
		lowered->fetch = lower_fetch(where, value, error);
	return lowered->fetch;
}

static bool lower_cast(const struct lowering *where, const struct value *value, const char *text,
		       struct lowered *lowered, GError **error)
{
	const struct type *type = value->type;
	struct fetch_type cast;

	if (!fetch_parse_type(text, &cast, error))
		return false;
	if (cast.class == FETCH_NUMBER && !cast.count && strchr("sux", text[0]) &&
	    g_ascii_isdigit(text[1])) {
		/* The bytes beyond a variable are not its own, in a register or in memory. */
		bool is_wider = type->size && cast.size > type->size && is_fetch_size(type->size);

		if (is_wider)
			lowered->caveat =
				"is narrower than the type given, and is recorded at its own size";
		if (value->kind == VALUE_LOAD &&
		    (type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT) && !is_wider) {
			lowered->type = g_strdup(text);
			return (lowered->fetch = lower_fetch(where, value, error));
		}
		return lower_number(where, value,
				    is_wider && text[0] == 's' && !type->is_signed ? 'u' : text[0],
				    is_wider ? type->size : cast.size, lowered, error);
	}
	lowered->type = g_strdup(text);
	if (cast.count)
		return lower_cast_array(where, value, cast, lowered, error);
	if (cast.class == FETCH_STRING)
		return lower_string(where, value, lowered, error);
	return (lowered->fetch = lower_fetch(where, value, error));
}

static bool lower_any(const struct lowering *where, const struct value *value, const char *cast,
		      struct lowered *lowered, GError **error)
{
	bool is_of_kernel = where->binary->kind != BINARY_USER && g_strcmp0(cast, "symbol") == 0;

	if (value->kind == VALUE_UNAVAILABLE)
		return fail(error, "%s", value->reason);
	if (value->kind == VALUE_SLICE || value->kind == VALUE_SHOWN ||
	    value->kind == VALUE_MATCH) {
		g_free(fetch(where, value, 0, error)); /* which says why not */
		return false;
	}
	if (g_strcmp0(cast, "hex") == 0 || (display_named(cast) && !is_of_kernel))
		return fail(error, "cannot be recorded as ':%s', which only --trace has", cast);
	if (display_of(value->type) && !cast)
		return fail(error, "cannot be recorded as ':%s', which only --trace has",
			    display_of(value->type)->name);
	if (cast && cast[0] && cast[1])
		return lower_cast(where, value, cast, lowered, error);
	return lower_as_declared(where, value, (char)(cast ? cast[0] : 0), lowered, error);
}

bool lower_value(const struct lowering *where, const struct value *value, const char *cast,
		 struct lowered *lowered, GError **error)
{
	*lowered = (struct lowered){ 0 };

	bool is_done = lower_any(where, value, cast, lowered, error);

	if (is_done && strlen(lowered->fetch) + 1 + strlen(lowered->type) > DEFINITION_MAX_ARG_TEXT)
		is_done =
			fail(error,
			     "takes more than the %d characters that the kernel allows to reach it",
			     DEFINITION_MAX_ARG_TEXT);
	if (is_done && !lowered->caveat && value_any(value, is_checked, NULL))
		lowered->caveat =
			"is recorded even where the index is out of bounds, which only --trace checks";
	if (!is_done) {
		g_clear_pointer(&lowered->fetch, g_free);
		g_clear_pointer(&lowered->type, g_free);
	}
	return is_done;
}

static bool any_part(const struct lowering *where, const struct value *whole, unsigned *tries,
		     GError **error)
{
	const struct machine *machine = where->binary->machine;
	struct lowered lowered;
	size_t count;

	if (whole->kind == VALUE_LOAD &&
	    (whole->type->kind == TYPE_STRUCT || whole->type->kind == TYPE_ARRAY)) {
		g_autofree char *text = lower_fetch(where, whole, error);

		return text;
	}
	if (lower_value(where, whole, NULL, &lowered, error)) {
		g_free(lowered.fetch);
		g_free(lowered.type);
		return true;
	}

	const struct member *members = type_members(whole->type, &count);

	for (size_t i = 0; i < (count ?: whole->type->count) && whole->kind != VALUE_UNAVAILABLE &&
			   (*tries)++ < MAX_PARTS_TRIED;
	     i++) {
		if (count && members[i].kind > MEMBER_BASE)
			continue;

		g_autoptr(value) part = count ? access_member(machine, whole, &members[i])
					      : access_element(machine, whole, (int64_t)i);

		if (any_part(where, part, tries, NULL)) {
			g_clear_error(error);
			return true;
		}
	}
	return false;
}

bool lower_any_part(const struct lowering *where, const struct value *value, GError **error)
{
	unsigned tries = 0;

	return any_part(where, value, &tries, error);
}
