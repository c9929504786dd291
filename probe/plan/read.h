/*
 * What a trace reads at a site, in terms that every engine has. A decoder takes a typed value apart
 * into reads, an engine turns each into a reading at every hit, and the decoder puts the readings
 * together again. Neither knows the other.
 */
#pragma once

#include "dwarf/lang/iterator.h"
#include "dwarf/values/evaluate.h"
#include "dwarf/vars/shortcuts.h"
#include "probe/plan/lower.h"
#include "probe/plan/plan.h"
#include "tracefs/layout.h"

#define READ_MAX_BYTES 4095

enum read_kind {
	READ_NUMBER, /* the low `size` bytes of `value` */
	READ_BYTES, /* `size` bytes at the address `value`; with `count`, at most that many */
	READ_STRING, /* the bytes at the address `value`, up to a NUL */
	READ_BY_KERNEL, /* the text that the kernel makes of `value` for `kernel_type` */
	READ_EACH, /* its body, for up to `size` of the elements that `walk` comes to */
};

/* When a read is of use, such as that of one variant. An engine may skip it at other times. */
struct read_guard {
	bool is_set;
	int read; /* an earlier number */
	uint64_t first, last;
	bool is_outside; /* of that range, rather than within it */
};

struct read {
	enum read_kind kind;
	const struct value *value;
	const struct value *count; /* of elements, signed; may be NULL */
	unsigned size, element_size;
	bool is_signed, in_user_memory;
	bool is_of_call; /* it only tells calls apart, by memory that is in use and so resident */
	bool is_hidden; /* a condition or a key has asked for it first */
	const char *kernel_type;
	struct read_guard guard;
	unsigned depth; /* the number of READ_EACH in whose bodies it is */
	const struct iterator *walk;
	unsigned body_start, body_size; /* the reads that were added for it, just before it */
};

struct reading {
	bool is_read;
	bool is_cut; /* there is more than `bytes` */
	uint64_t number; /* extended to 64 bits */
	struct bytes bytes;
	unsigned elements; /* of a READ_EACH, whose number and bytes are the engine's own */
};

/* The reads of one site. Each engine puts one at the start of a struct of its own. */
struct reader {
	struct lowering where;
	const struct plan_site *place;
	const struct layout *layout; /* of an event that the kernel already has; else NULL */
	GArray *reads;
	struct kept *kept; /* NULL unless the site is paired with another */
	unsigned texts_left; /* how many fields of text are yet to come, to share the room out */
	const struct shortcut
		*shortcut; /* where its probe is, if that is not at the site; else NULL */
	unsigned watched_size; /* of its variable, if it is a watchpoint; else 0 */
	bool has_span; /* whose note takes room too */
	bool is_full; /* something was refused only for lack of room */
	/* Takes the read on. The error completes "it ...". */
	bool (*accept)(struct reader *reader, const struct read *read, GError **error);
	/* Fills in a reading for each read. False for a record that cannot be of this site. */
	bool (*unpack)(const struct reader *reader, const struct record *record,
		       struct reading *readings);
	/* Fills in those of the body of a READ_EACH. NULL in an engine that has no loops. */
	void (*unpack_element)(const struct reader *reader, int read, unsigned element,
			       struct reading *readings);
	void (*clear)(struct reader *reader); /* may be NULL */
};

#define READ_MAX_KEPT 25 /* with the witness of plan/note.h, which comes first */

/* The numbers that an entry reads for later sites of its call, whose readers all point to this. */
struct kept {
	struct reader *entry;
	unsigned count;
	int reads[READ_MAX_KEPT]; /* of `entry` */
	/* Where probe itself pairs them: one for each, of the call in hand. NULL if that is
	 * unknown. */
	const struct reading *readings;
};

/* Zeroed, and of `size` bytes in all. */
void *read_new_reader(size_t size, const struct lowering *where, const struct plan_site *place);
void read_free_reader(struct reader *reader);
/* The number of the read, which is that of its reading; or -1. */
int read_add(struct reader *reader, struct read read, GError **error);
/* An earlier one that always gives the same; or -1. One of the two has to be hidden. */
int read_find(const struct reader *reader, const struct read *read);
const struct read *read_at(const struct reader *reader, int number);
/* The most that it can give, of a number or bytes. */
unsigned read_most_bytes(const struct read *read);
/* False if it needs nothing but registers, and what the thread and its call bring with them. */
bool read_touches_memory(const struct reader *reader);
/* Whether `test` holds for any node of any tree that it reads by. */
bool read_any_node(const struct reader *reader,
		   bool (*test)(const struct value *node, const void *data), const void *data);
/* Whether the tree, which may be NULL, reads a vector register. */
bool read_has_vector(const struct reader *reader, const struct value *tree);
/* The same for one read, which is none if its number is -1; and for any. */
bool read_needs_vectors(const struct reader *reader, int number);
bool read_any_needs_vectors(const struct reader *reader);
/* Whether it needs to know where its binary is loaded. */
bool read_needs_bias(const struct reader *reader);
/* Whether the address is static or on the stack, so that no read of it fails. */
bool read_is_certain(const struct reader *reader, const struct value *address);
/* Whether it reads anything but a string from an address that may be bad. */
bool read_takes_number_through_pointer(const struct reader *reader);

/*
 * Where there is a `layout`, a VALUE_KERNEL_NAME is a field's number, or the address of its text or
 * elements. With this before the name, it is how many those are.
 */
#define READ_COUNT_MARK '#'
struct layout_field read_field(const struct reader *reader, const struct value *name);

/* Of a VALUE_AT_ENTRY, among the kept numbers; or -1. `kept` may be NULL. */
int read_kept_position(const struct kept *kept, const struct value *node);

/* Of struct reading, one for each read, with bytes of their own. */
GArray *read_copy_readings(const struct reader *reader, const struct reading *readings);
uint64_t read_extend(uint64_t number, unsigned size, bool is_signed);
/* Where a static variable of the kernel or a module is now. The error completes "it ...". */
bool read_kernel_address(const struct reader *reader, uint64_t linked, uint64_t *address,
			 GError **error);
/* Whether it is the thread's name, which every record has. */
bool read_is_comm(const struct read *read);
/* A VALUE_CONTEXT, from what every record has. */
enum outcome read_context(const struct record *record, const struct value *context,
			  uint64_t *number);
