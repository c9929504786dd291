/* One argument of a spec: `[NAME=]a->b.c[i][0:n][:TYPE][@user]`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ARGUMENT_MAX_STEPS 32
#define ARGUMENT_MAX_NESTING 8

enum argument_kind {
	ARGUMENT_VARIABLE,
	ARGUMENT_RESULT, /* $retval */
	ARGUMENT_DURATION, /* $duration */
	ARGUMENT_PARAMETERS, /* $params */
	ARGUMENT_LOCALS, /* $vars */
	ARGUMENT_RESULTS, /* $results */
	ARGUMENT_GOROUTINE, /* $goid */
	ARGUMENT_RAW, /* the kernel's own fetch syntax */
	ARGUMENT_LENGTH, /* $len(`operand`) */
	ARGUMENT_CAST, /* (`cast`)`operand` */
	ARGUMENT_GROUP, /* (`operand`) */
};

/* An index, or an end of a slice: `2`, `n`, `p->len-1`. */
struct bound {
	struct argument *variable; /* may be NULL */
	int64_t constant;
};

struct step {
	char *member; /* NULL for an index or a slice */
	bool is_arrow, is_slice;
	struct bound index, end;
};

struct argument {
	enum argument_kind kind;
	char *name; /* NULL when none was given */
	char *root; /* the variable or the raw fetch; with an operand, all up to the steps */
	struct argument *operand; /* may be NULL */
	char *cast; /* a type as the program's language writes it, or NULL */
	GArray *steps; /* of struct step */
	unsigned dereferences; /* the `*`s in front */
	char *type; /* NULL when none was given */
	bool in_user_memory;
	bool is_at_entry; /* it is in `@entry()` */
};

/* Of the argument that `text` starts with: up to a space, unless that is within a cast. */
size_t argument_length(const char *text, const char *spaces);
struct argument *argument_parse(const char *text, GError **error);
void argument_free(struct argument *argument);
typedef struct argument argument;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(argument, argument_free)

/* Without its name and type: `a->b.c[2]`. */
char *argument_path(const struct argument *argument);
char *argument_format(const struct argument *argument);
