/*
 * Where something lives at a site, as a tree. DWARF, BTF, SDT notes and stored definitions all
 * produce these. Adding lowers them to the kernel's fetch syntax, and each engine of --trace to
 * what it runs.
 *
 * Values are immutable and counted. Each constructor takes over the references that it is given,
 * folds what it can, and passes an unavailable operand on as its result.
 */
#pragma once

#include "dwarf/values/automaton.h"
#include "dwarf/values/operation.h"
#include "dwarf/values/type.h"

enum value_kind {
	VALUE_UNAVAILABLE, /* `reason` */
	VALUE_REGISTER, /* `number`, as DWARF counts */
	VALUE_CONSTANT, /* `number` */
	VALUE_ADDRESS, /* `number` in the ELF file, which moves with the binary when it is loaded */
	VALUE_LOAD, /* `size` bytes of memory at `left`: a whole struct, if that is its type */
	VALUE_OPERATION, /* `left` `operation` `right`, on 64 bits */
	VALUE_BITS, /* `size` bits of `left`, from bit `number` up */
	VALUE_PIECES, /* an object whose parts live in different places */
	VALUE_IMPLICIT_POINTER, /* points `number` bytes into `left`, which has no address */
	VALUE_SLICE, /* an array of `right` elements at `left`; empty if that is negative */
	VALUE_CONTEXT, /* `number`, an enum value_context */
	VALUE_CURSOR, /* variable `number` of the walks through containers: see iterator.h */
	VALUE_KERNEL_NAME, /* what only the kernel can find, by the name in `reason`: `%flags` */
	VALUE_AT_ENTRY, /* the low `size` bytes that `earlier` had when the call began */
	/* Only expressions have the rest. */
	VALUE_PARTNER, /* `earlier`, an object that the other probe of the call records whole */
	VALUE_LENT, /* value `number` of an earlier hit, at another place: see
		       probe/capture/lending.h */
	VALUE_MATCH, /* 1 if the text `left` fits `pattern`, or without one equals `right`; else 0
		      */
	VALUE_SHOWN, /* a list or a variant, which is no one place: see pretty_as_value() */
	VALUE_UNKNOWN, /* it has a value, but this hit does not get to see it */
	VALUE_INPUT, /* input `number` of whoever evaluates the tree */
};

/* What the thread that hits a probe brings with it, besides registers and memory. */
enum value_context {
	CONTEXT_THREAD_POINTER,
	CONTEXT_CPU,
	CONTEXT_COMM, /* the address of its name */
	CONTEXT_TIME, /* in nanoseconds, on the monotonic clock */
	CONTEXT_THREAD_ID,
	CONTEXT_PROCESS_ID,
	CONTEXT_USER_ID, /* the real one, in the first user namespace */
	CONTEXT_CGROUP, /* the id of that of version 2 */
	CONTEXT_TASK, /* the address of its struct task_struct */
	CONTEXT_CPU_TIME, /* a clock that stands still while the thread is off its CPU */
	CONTEXT_CLAIM, /* see probe/plan/claim.h */
	CONTEXT_WATCH_OLD, /* see probe/handler/watchpoint.h */
	CONTEXT_WATCH_NEW,
	CONTEXT_WATCH_PC,
	CONTEXT_SPAN_DURATION, /* see probe/plan/span.h, as for the rest */
	CONTEXT_SPAN_TAG,
	CONTEXT_SPAN_KEPT, /* the first number that the beginning has kept. The others follow */
};

struct piece {
	struct value *value;
	uint64_t bit_size;
};

struct value {
	enum value_kind kind;
	enum value_operation operation;
	struct type *type; /* of a whole expression; NULL in the nodes below it */
	uint64_t number;
	uint64_t size;
	struct value *left, *right;
	struct value
		*earlier; /* a tree of the function's entry, so no walk of this one enters it */
	GArray *pieces; /* of struct piece, in memory order */
	const struct automaton *pattern;
	GBytes *shown; /* holds a struct pretty, all of whose trees are in `pieces` */
	char *reason; /* completes "it ...": "is optimised out". Also see value_explained() */
	bool is_signed; /* bits that are a signed bit-field, whose top bit is the sign */
	bool in_user_memory; /* a load that a kernel probe must make from user space */
	uint8_t field_width; /* in bits, if it is a bit-field; else 0 */
	unsigned weight; /* the number of nodes, which is bounded */
};

struct value *value_ref(const struct value *value);
void value_unref(struct value *value);
typedef struct value value;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(value, value_unref)

struct value *value_unavailable(const char *format, ...) G_GNUC_PRINTF(1, 2);
struct value *value_register(uint64_t number);
struct value *value_constant(uint64_t number);
struct value *value_address(uint64_t address);
struct value *value_load(struct value *address, uint64_t size);
struct value *value_operate(enum value_operation operation, struct value *left,
			    struct value *right);
struct value *value_add(struct value *base, int64_t offset);
struct value *value_bits(struct value *whole, uint64_t shift, uint64_t width);
struct value *value_implicit_pointer(struct value *object, uint64_t offset);

struct value *value_slice(struct value *address, struct value *count);
/* Borrows `condition`. Only the one that is chosen has to be readable. */
struct value *value_choose(const struct value *condition, struct value *yes, struct value *no);
/* Borrows both. The typed object, all of which is a failed read while `condition` is 0. */
struct value *value_only_if(const struct value *object, const struct value *condition);
struct value *value_cursor(unsigned number);
struct value *value_context(enum value_context context);
struct value *value_kernel_name(const char *name);
struct value *value_at_entry(struct value *earlier, uint64_t size);
struct value *value_partner(struct value *object);
struct value *value_lent(unsigned number);
/* Either `other` or `pattern` is NULL. */
struct value *value_match(struct value *text, struct value *other, const struct automaton *pattern);
/* Takes over `shown`, and `trees` from value_piece_array(). */
struct value *value_shown(GBytes *shown, GArray *trees);
struct value *value_unknown(void);
struct value *value_input(unsigned number);
/* A read that always fails. */
struct value *value_failed(void);
bool value_is_failed(const struct value *value);
/* Borrows a VALUE_OPERATION, VALUE_BITS or VALUE_MATCH, and gives it other operands. */
struct value *value_with_operands(const struct value *node, struct value *left,
				  struct value *right);

/* A typed integer on all 64 bits, as its type extends it, for use in a tree. */
struct value *value_extended(const struct value *number);
/* The typed integer of which `tree` is that. NULL if it is no such tree. Borrowed. */
const struct value *value_unextended(const struct value *tree);
/* The low `size` bytes of `number`, in the other order. */
struct value *value_reversed(struct value *number, uint64_t size);

GArray *value_piece_array(void);
void value_add_piece(GArray *pieces, struct value *value, uint64_t bit_size);
struct value *value_pieces(GArray *pieces);

/* Only as many low bytes of a typed value count as its type has. */
struct value *value_typed(struct value *value, struct type *type);
struct value *value_signed_bits(struct value *bits, uint64_t width);
/* Says why a value is computed or in pieces, for whoever has to refuse it. */
struct value *value_explained(struct value *value, const char *reason);
struct value *value_in_user_memory(struct value *value);

bool value_is_operation(const struct value *value, enum value_operation operation);
/* `p` of `p + 8`. Borrowed. */
const struct value *value_base(const struct value *address);
/* And its 8. */
int64_t value_offset(const struct value *address);
/* Whether the two are the same tree, whatever their types. */
bool value_equal(const struct value *a, const struct value *b);
/* Whether `test` holds for any node of the tree. */
bool value_any(const struct value *value, bool (*test)(const struct value *node, const void *data),
	       const void *data);
bool value_has_kind(const struct value *value, enum value_kind kind);
bool value_has_register(const struct value *value, uint64_t number);
