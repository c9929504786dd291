/*
 * An object as its language shows it, for --pretty: a tree whose leaves are typed values, each of
 * which is in turn shown as its own language does. It says nothing of engines or of output.
 */
#pragma once

#include "dwarf/arch/machine.h"
#include "dwarf/lang/iterator.h"

/* How parts are written in text: `open`, the parts with `separator` between them, `close`. */
struct notation {
	const char *open, *separator, *close;
	const char *binder; /* between a part's name and its value; NULL leaves the names out */
	bool first_is_title; /* the first part is a text, and goes before `open` */
};

enum pretty_kind {
	PRETTY_VALUE, /* `value` */
	PRETTY_RECORD, /* `parts`, by name */
	PRETTY_TUPLE, /* `parts`, by position */
	PRETTY_COLLECTION, /* the one part, for each element that `walk` comes to */
	PRETTY_CHOICE, /* the part whose `number` is `value`, or else the default one */
	PRETTY_WORD, /* `title`, such as `nil` or `Some`, with at most one part */
	PRETTY_TEXT, /* `title`, or the texts of the parts after each other */
	PRETTY_NAME, /* the text that `describe` has for `value` */
};

struct pretty {
	enum pretty_kind kind;
	const char *name; /* as a part */
	const char *title;
	const struct notation *notation; /* NULL for that of C */
	struct value *value;
	struct iterator *walk;
	GPtrArray *parts;
	uint64_t number;
	bool is_default;
	bool is_optional; /* a part that is left out where there is nothing to say */
	/* Runs at the hit. NULL where the number stands for nothing. */
	char *(*describe)(struct type *context, uint64_t number);
	struct type *context;
};

/* These take over the values, walks and parts that they are given, and borrow the texts. */
struct pretty *pretty_new(enum pretty_kind kind, const struct notation *notation);
void pretty_free(struct pretty *pretty);
typedef struct pretty pretty;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pretty, pretty_free)

struct pretty *pretty_value(struct value *value);
struct pretty *pretty_word(const char *title);
struct pretty *pretty_choice(struct value *discriminant);
struct pretty *pretty_collection(struct iterator *walk, struct pretty *element,
				 const struct notation *notation);
/* An element of a map. */
struct pretty *pretty_entry(struct value *key, struct value *value,
			    const struct notation *notation);
/* Both return the part. */
struct pretty *pretty_add(struct pretty *whole, const char *name, struct pretty *part);
struct pretty *pretty_add_case(struct pretty *choice, uint64_t number, struct pretty *part);

/* It shares the parts. */
struct pretty *pretty_copy(const struct pretty *pretty);
/* Takes over `pretty`. The VALUE_SHOWN stands for it where a value is expected. */
struct value *pretty_as_value(struct pretty *pretty);
const struct pretty *pretty_in_value(const struct value *shown);

/* These borrow the object. */

struct pretty *pretty_members(const struct machine *machine, const struct value *object,
			      enum pretty_kind kind, const struct notation *notation);
/* A pointer to it. */
struct pretty *pretty_address(const struct machine *machine, const struct value *object);
