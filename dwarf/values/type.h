/* The type of a value, whether DWARF, BTF or an SDT note described it. Its binary owns it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_BOOL,
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_REFERENCE,
	TYPE_ARRAY,
	TYPE_STRUCT, /* classes and unions too */
	TYPE_FUNCTION,
	TYPE_STRING, /* a pointer that stands for the text there, up to a NUL */
	TYPE_OTHER,
};

/* What a call does with it, beyond what follows from its size and members. */
enum type_passing {
	PASSING_PLAIN,
	PASSING_UNKNOWN,
	PASSING_BY_ADDRESS, /* a C++ class that is not trivial to copy or destroy */
};

/* How a cast asks for a value to be shown. */
enum type_display {
	DISPLAY_NATURAL,
	DISPLAY_HEX, /* a number in hex; an array of bytes as one text of hex digits */
	DISPLAY_TEXT, /* a byte, or all the bytes of an array, as characters */
	DISPLAY_DURATION, /* nanoseconds, in the unit that suits them */
	DISPLAY_SYMBOL, /* an address, by its name */
	DISPLAY_CGROUP, /* an id, by its path */
	DISPLAY_ERRNO,
	DISPLAY_FLAGS, /* an enumeration, as the names of its bits */
	DISPLAY_IPV4, /* of a number that holds the bytes in the processor's order */
	DISPLAY_IPV6, /* of an array of bytes */
	DISPLAY_BY_KERNEL, /* text that only the kernel can make, by the fetch type in `name` */
};

enum member_kind {
	MEMBER_FIELD,
	MEMBER_BASE,
	MEMBER_VIRTUAL_BASE, /* has no fixed offset: see `vtable_slot` */
	MEMBER_STATIC,
	MEMBER_DISCRIMINANT, /* of a Rust enum: says which of the variants after it is there */
	MEMBER_VARIANT,
};

struct member {
	enum member_kind kind;
	const char *name; /* NULL for bases, and anonymous structs and unions */
	struct type *type;
	uint64_t bit_offset; /* in memory order */
	uint64_t alignment; /* as for a type */
	unsigned bit_size; /* 0 unless it is a bit-field */
	/* How far from the object's vtable a virtual base's offset is kept; 0 when unknown. */
	int64_t vtable_slot;
	const void *origin; /* of a static member: see dietype_member_die() */
	uint64_t discriminant; /* of a variant */
	bool is_default; /* the variant for every discriminant that no other has */
};

struct enumerator {
	const char *name;
	uint64_t number;
};

/* What is seldom asked about a type from DWARF, and so is looked up only then. */
struct type_details {
	/* With its namespaces. Of a typedef that is its own, unless `of_definition`. */
	char *(*full_name)(const struct type *type, bool of_definition);
	struct type *(*parameter)(const struct type *type, unsigned position);
	/* Go's run-time types, in the binary of `type`. See godescriptor.h. */
	struct type *(*find_descriptor)(const struct type *type, const char *name,
					uint64_t *address);
	char *(*descriptor_name)(struct type *type, uint64_t address);
};

struct type {
	enum type_kind kind;
	char *name; /* NULL where it follows from the target, as for an unnamed pointer */
	uint64_t size;
	uint64_t alignment; /* where the source asks for one; else 0 */
	uint64_t count; /* of an array's elements; 0 when unknown */
	int64_t first_index; /* of an array */
	uint64_t stride; /* the bytes between an array's elements; 0 when that is their size */
	const char *unreadable; /* why no value of it can be had, completing "it ..."; or NULL */
	bool is_swapped; /* a number that is not stored in the processor's byte order */
	bool is_signed;
	bool is_char;
	bool is_wide_char; /* a unit of UTF-16 or UTF-32 */
	bool is_opaque; /* declared, with no definition that is certain to be the right one */
	const struct language *language; /* of a struct, array or pointer from DWARF; else NULL */
	const char *tag; /* a struct's own name, whichever typedef it goes by; may be NULL */
	const struct type_details *details; /* of a struct from DWARF; else NULL */
	enum type_passing passing;
	enum type_display display;
	bool in_user_memory; /* of a string that a kernel probe reads */

	/* Types refer to each other in cycles, so these are filled in on first use. */
	void (*expand)(struct type *type);
	void *source;
	struct type *target;
	GArray *members;
	GArray *enumerators;
};

/* `owner` is an array from type_array(), and frees the type. */
GPtrArray *type_array(void);
struct type *type_new(GPtrArray *owner, enum type_kind kind, uint64_t size);
/* A type that needs no owner. `size` is 1, 2, 4 or 8. */
struct type *type_integer(unsigned size, bool is_signed);
/* Nanoseconds. */
struct type *type_duration(void);

/* Likewise, one like `wanted`, which has no members. Equal ones are shared. */
struct type *type_intern(struct type wanted);
/* With a `count` of 0, that of a slice. */
struct type *type_array_of(struct type *element, uint64_t count, enum type_display display);
struct type *type_pointer_to(struct type *target, unsigned size);

/* What a pointer, reference or array is of. Never NULL. */
struct type *type_target(struct type *type);
const struct member *type_members(struct type *type, size_t *count);
const struct enumerator *type_enumerators(struct type *type, size_t *count);
/* NULL when there is none of this name. */
const struct enumerator *type_enumerator_named(struct type *type, const char *name);
/* NULL when no enumerator has this value. */
const char *type_enumerator(struct type *type, uint64_t number);

/* Whether it is the struct or template `name`, somewhere within `scope`, such as `std::`. */
bool type_is(const struct type *type, const char *scope, const char *name);
/* Of a template, counting only those that are types. NULL if there is none. */
struct type *type_parameter(const struct type *type, unsigned position);

bool type_is_scalar(const struct type *type);
/* A struct, or a Rust enum. */
bool type_has_members(const struct type *type);
/* `unsigned char` and `uint8_t` are mostly bytes, and so are not. */
bool type_is_character(const struct type *type);
/* As -V shows it: `struct item*`. */
char *type_name(struct type *type);
/* The same with namespaces, and without keywords. */
char *type_full_name(struct type *type);
